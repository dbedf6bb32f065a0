//! Resolution of a model argument to a catalog entry, a Hub repository or a model file in one.

use crate::catalog::{self, CatalogEntry};

/// Whether `segment` has only characters that are safe in URLs and paths.
fn is_valid_segment(segment: &str) -> bool {
    let is_valid = |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
    segment.starts_with(char::is_alphanumeric) && segment.chars().all(is_valid)
}

/// The source of a pulled model.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    Catalog(CatalogEntry<'a>),
    /// `OWNER/NAME`.
    Repository(&'a str),
    /// `OWNER/NAME/PATH.gguf`.
    ModelFile(&'a str),
}

impl<'a> Origin<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        catalog::find_entry(text).map(Self::Catalog).or(match text.split('/').count() {
            _ if !text.split('/').all(is_valid_segment) => None,
            2 => Some(Self::Repository(text)),
            3.. if text.ends_with(".gguf") => Some(Self::ModelFile(text)),
            _ => None,
        })
    }

    /// The repository, followed by the model file's path if there is one.
    pub fn identifier(self) -> &'a str {
        match self {
            Self::Catalog(entry) => entry.repository,
            Self::Repository(identifier) | Self::ModelFile(identifier) => identifier,
        }
    }

    pub fn repository(self) -> &'a str {
        let identifier = self.identifier();
        identifier.match_indices('/').nth(1).map_or(identifier, |(end, _)| &identifier[..end])
    }

    /// The model file's path in the repository.
    pub fn file_path(self) -> Option<&'a str> {
        self.identifier().splitn(3, '/').nth(2)
    }

    /// Returns the default local name of the model.
    pub fn to_local_name(self) -> String {
        let name = match self {
            Self::Catalog(entry) => entry.name,
            Self::Repository(identifier) => identifier,
            Self::ModelFile(identifier) => identifier.trim_end_matches(".gguf"),
        };
        name.to_lowercase().replace('/', "--")
    }
}
