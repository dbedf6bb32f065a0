//! The store's directory. A model is `NAME.SHA256.gguf`, and `NAME.SHA256.partial` until it is
//! verified, so that one rename installs the content and its metadata.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::error::{ModelStoreError, Result};

const MAX_NAME_LENGTH: usize = 100;
const INSTALLED_EXTENSION: &str = "gguf";
const PARTIAL_EXTENSION: &str = "partial";

/// A complete and verified model file.
#[derive(Clone, Debug, PartialEq, Eq, uniffi::Record)]
pub struct InstalledModel {
    /// The name that the app passed to `download`.
    pub name: String,
    /// The path for `Translator.open`.
    pub path: String,
    /// The file's SHA-256, in lowercase hexadecimal.
    pub sha256: String,
    /// The file's size.
    pub size_bytes: i64,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ModelFile {
    pub directory: PathBuf,
    pub name: String,
    pub sha256: String,
    pub is_partial: bool,
}

impl ModelFile {
    /// Validates `name` and `sha256`, and returns the file that they identify once installed.
    pub fn new(directory: &Path, name: &str, sha256: &str) -> Result<Self> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        if !(1..=MAX_NAME_LENGTH).contains(&name.len()) || !name.bytes().all(is_allowed) {
            return Err(ModelStoreError::InvalidArgument(format!(
                "name ({name:?}) must be 1 to {MAX_NAME_LENGTH} ASCII letters, digits, '.', '_' or '-'"
            )));
        }
        if sha256.len() != 64 || !sha256.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(ModelStoreError::InvalidArgument(format!(
                "sha256 ({sha256:?}) must be 64 hexadecimal digits"
            )));
        }
        let (name, sha256) = (name.to_owned(), sha256.to_ascii_lowercase());
        Ok(Self { directory: directory.to_owned(), name, sha256, is_partial: false })
    }

    /// Returns `None` for a file that the store did not create.
    fn parse_name(directory: &Path, file_name: &str) -> Option<Self> {
        let (stem, extension) = file_name.rsplit_once('.')?;
        let (name, sha256) = stem.rsplit_once('.')?;
        let is_partial = extension == PARTIAL_EXTENSION;
        let file = Self { is_partial, ..Self::new(directory, name, sha256).ok()? };
        file.get_path().ends_with(file_name).then_some(file)
    }

    pub fn to_partial(&self) -> Self {
        Self { is_partial: true, ..self.clone() }
    }

    pub fn get_path(&self) -> PathBuf {
        let extension = if self.is_partial { PARTIAL_EXTENSION } else { INSTALLED_EXTENSION };
        self.directory.join(format!("{}.{}.{extension}", self.name, self.sha256))
    }

    pub fn read_metadata(&self) -> Result<InstalledModel> {
        let path = self.get_path();
        Ok(InstalledModel {
            name: self.name.clone(),
            sha256: self.sha256.clone(),
            size_bytes: path.metadata()?.len().cast_signed(),
            path: path.display().to_string(),
        })
    }
}

/// Returns the installed and partial files, sorted by name.
pub(super) fn list_files(directory: &Path) -> Result<Vec<ModelFile>> {
    let mut files = Vec::new();
    if directory.try_exists()? {
        for entry in fs::read_dir(directory)? {
            files.extend(ModelFile::parse_name(directory, &entry?.file_name().to_string_lossy()));
        }
    }
    files.sort();
    Ok(files)
}

/// Unlinks the files that match `predicate`. An open translator keeps its mapping.
pub(super) fn remove_files(directory: &Path, predicate: impl Fn(&ModelFile) -> bool) -> Result<()> {
    for file in list_files(directory)?.into_iter().filter(predicate) {
        match fs::remove_file(file.get_path()) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
            _ => {}
        }
    }
    Ok(())
}
