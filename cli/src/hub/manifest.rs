//! Lists the files of a model: from the catalog, or in any repository by probing for known names.

use std::fs;
use std::path::{Path, PathBuf};

use sidetalk::internal::format::PromptLayout;
use sidetalk::internal::network::Parameter;
use sidetalk_checkpoint::{CheckpointError, listing};
use sidetalk_store::Origin;
use sidetalk_store::catalog::{CatalogEntry, ModelSize, NLLB_LICENCE, RemoteFile};

use super::client::HubClient;
use super::download::Transfer;
use super::error::{PullError, Result};
use super::lookup::HubFile;

const CARD_FILE: &str = "README.md";
/// The file that records the commit of a download directory.
const COMMIT_FILE: &str = "commit";
const DEFAULT_BRANCH: &str = "main";
/// The model's file name in the download directory, until it is verified.
pub const UNVERIFIED_FILE: &str = "unverified.gguf";
/// Size limit for files other than weights, which are read into memory.
const MAX_SMALL_FILE_BYTES: u64 = 64 << 20;
/// The text that precedes the repository and commit in a model card.
pub const PROVENANCE: &str = "Converted from ";

/// The files that remain to be downloaded.
pub struct Manifest {
    pub transfers: Vec<Transfer>,
    /// `None` for a model file, which needs no conversion.
    pub checkpoint: Option<CheckpointMetadata>,
}

pub struct CheckpointMetadata {
    pub size: ModelSize,
    pub licences: Vec<String>,
    pub card: String,
    pub prompt_layout: Option<PromptLayout>,
    /// The directory of an adapter's base model.
    pub base_directory: Option<PathBuf>,
}

/// Builds the manifest of `origin`, for which it downloads small files into `directory`.
pub struct ManifestBuilder<'a> {
    pub hub: &'a HubClient,
    pub origin: Origin<'a>,
    pub directory: &'a Path,
}

impl ManifestBuilder<'_> {
    /// A repository's checkpoint takes precedence over its model file.
    pub fn build_manifest(&self) -> Result<Manifest> {
        let mut transfers = Vec::new();
        let configs = [listing::ADAPTER_CONFIG_FILE, listing::CONFIG_FILE];
        let checkpoint = self.add_checkpoint(&configs, &mut transfers)?;
        if checkpoint.is_none() {
            let file = self.find_model_file()?;
            self.prepare_directory(&file.commit)?;
            transfers.push(Transfer { file, path: self.directory.join(UNVERIFIED_FILE) });
        }
        Ok(Manifest { transfers, checkpoint })
    }

    fn find_model_file(&self) -> Result<HubFile> {
        if let Some(path) = self.origin.file_path() {
            return self
                .find_file(DEFAULT_BRANCH, path)?
                .ok_or_else(|| self.build_missing_error(path));
        }
        let name = self.origin.repository().rsplit('/').next().unwrap_or_default();
        let file =
            self.find_first_file(DEFAULT_BRANCH, &["model.gguf", &format!("{name}.gguf")])?;
        let description = "config.json or model.gguf (select another file as OWNER/NAME/FILE.gguf)";
        file.ok_or_else(|| self.build_missing_error(description))
    }

    /// Appends the checkpoint's files to `transfers`. Returns `None` if it has none of `configs`.
    fn add_checkpoint(
        &self,
        configs: &[&str],
        transfers: &mut Vec<Transfer>,
    ) -> Result<Option<CheckpointMetadata>> {
        match self.origin {
            Origin::Catalog(entry) => self.add_catalog_entry(entry, transfers).map(Some),
            Origin::Repository(_) => {
                let config = self.find_first_file(DEFAULT_BRANCH, configs)?;
                config.map(|config| self.add_repository(config, transfers)).transpose()
            }
            Origin::ModelFile(_) => Ok(None),
        }
    }

    fn add_catalog_entry(
        &self,
        entry: CatalogEntry<'_>,
        transfers: &mut Vec<Transfer>,
    ) -> Result<CheckpointMetadata> {
        let CatalogEntry { repository, commit, licence, card, prompt_layout, size, files, .. } =
            entry;
        self.prepare_directory(commit)?;
        transfers.extend(files.iter().map(|&RemoteFile { name, bytes, sha256 }| {
            let [repository, commit, name] = [repository, commit, name].map(String::from);
            self.create_transfer(HubFile {
                repository,
                commit,
                name,
                bytes,
                sha256: sha256.map(String::from),
            })
        }));
        Ok(CheckpointMetadata {
            size,
            licences: vec![licence.to_owned()],
            card: format!("{card}\n\n{PROVENANCE}{repository} at {commit}."),
            prompt_layout: Some(prompt_layout),
            base_directory: None,
        })
    }

    /// Validates `config` first, so that another architecture fails before a long download.
    fn add_repository(
        &self,
        config: HubFile,
        transfers: &mut Vec<Transfer>,
    ) -> Result<CheckpointMetadata> {
        let (directory, commit) = (self.directory, &config.commit.clone());
        self.prepare_directory(commit)?;
        self.download_small_file(config)?;
        let to_error = |error| self.build_unsupported_error(error);
        let base_name = listing::read_adapter_base(directory).map_err(to_error)?;
        let mut metadata = match &base_name {
            Some(base_name) => self.add_base(base_name, transfers)?,
            None => {
                let config = listing::read_config(directory).map_err(to_error)?;
                let parameters = Parameter::list_all(config).into_iter();
                let size = ModelSize {
                    parameter_count: parameters
                        .map(|weight| weight.row_count() * weight.column_count())
                        .sum(),
                    embedding_count: config.vocabulary_size * config.hidden_size,
                };
                let (licences, card) = Default::default();
                CheckpointMetadata {
                    size,
                    licences,
                    card,
                    prompt_layout: None,
                    base_directory: None,
                }
            }
        };

        for name in listing::TOKENIZER_FILES.into_iter().chain([CARD_FILE]) {
            self.find_file(commit, name)?.map_or(Ok(()), |file| self.download_small_file(file))?;
        }
        let card = fs::read_to_string(directory.join(CARD_FILE)).unwrap_or_default();
        let is_nllb = base_name.is_none() && !directory.join(listing::VOCAB_FILE).exists();
        let licences = parse_licence(&card).into_iter().chain(is_nllb.then_some(NLLB_LICENCE));
        metadata.licences.splice(..0, licences.map(String::from));
        metadata.licences.dedup_by(|left, right| left.eq_ignore_ascii_case(right));
        metadata
            .card
            .insert_str(0, &format!("{PROVENANCE}{} at {commit}.", self.origin.repository()));

        let weights = match base_name {
            Some(_) => {
                Vec::from_iter(self.find_first_file(commit, &listing::ADAPTER_WEIGHT_FILES)?)
            }
            None => self.find_weights(commit)?,
        };
        if weights.is_empty() {
            return Err(self.build_missing_error("weights as .safetensors or .bin"));
        }
        transfers.extend(weights.into_iter().map(|file| self.create_transfer(file)));
        Ok(metadata)
    }

    /// Adds an adapter's base, which must be a full model.
    fn add_base(&self, name: &str, transfers: &mut Vec<Transfer>) -> Result<CheckpointMetadata> {
        let origin =
            Origin::parse(name).ok_or_else(|| self.build_missing_error("base model on the Hub"))?;
        let directory = self.directory.join("base");
        let builder = ManifestBuilder { hub: self.hub, origin, directory: &directory };
        let base = builder.add_checkpoint(&[listing::CONFIG_FILE], transfers)?;
        let base = base.ok_or_else(|| builder.build_missing_error(listing::CONFIG_FILE))?;
        let card = format!(" Its base:\n\n{}", base.card);
        Ok(CheckpointMetadata { card, base_directory: Some(directory), ..base })
    }

    fn find_weights(&self, commit: &str) -> Result<Vec<HubFile>> {
        for name in listing::WEIGHT_FILES {
            let index_name = format!("{name}.index.json");
            if let Some(weights) = self.find_file(commit, name)? {
                return Ok(vec![weights]);
            } else if let Some(index) = self.find_file(commit, &index_name)? {
                self.download_small_file(index)?;
                let find_shard = |shard: PathBuf| {
                    let file = self.find_file(commit, &shard.to_string_lossy())?;
                    file.ok_or_else(|| self.build_missing_error(shard.display()))
                };
                let shards = listing::list_shards(&self.directory.join(index_name));
                let shards = shards.map_err(|error| self.build_unsupported_error(error))?;
                return shards.into_iter().map(find_shard).collect();
            }
        }
        Ok(Vec::new())
    }

    fn find_file(&self, revision: &str, name: &str) -> Result<Option<HubFile>> {
        self.hub.find_file(self.origin.repository(), revision, name)
    }

    fn find_first_file(&self, revision: &str, names: &[&str]) -> Result<Option<HubFile>> {
        names.iter().find_map(|name| self.find_file(revision, name).transpose()).transpose()
    }

    fn create_transfer(&self, file: HubFile) -> Transfer {
        Transfer { path: self.directory.join(&file.name), file }
    }

    fn download_small_file(&self, file: HubFile) -> Result<()> {
        if file.bytes > MAX_SMALL_FILE_BYTES {
            return Err(self.build_missing_error(format!("{} of 64 MiB or less", file.name)));
        }
        self.create_transfer(file).download_file(self.hub)
    }

    /// Creates the directory, and clears it if its partial files belong to another commit or file.
    fn prepare_directory(&self, commit: &str) -> Result<()> {
        let (directory, io_error) = (self.directory, PullError::from_io(self.directory));
        let expected = format!("{commit}{}", self.origin.file_path().unwrap_or_default());
        // Earlier releases recorded no commit for the catalog, whose files all have a hash.
        let is_current = match fs::read_to_string(directory.join(COMMIT_FILE)) {
            Ok(actual) => actual == expected,
            Err(_) => matches!(self.origin, Origin::Catalog(_)) || !directory.exists(),
        };
        if !is_current {
            fs::remove_dir_all(directory).map_err(io_error)?;
        }
        fs::create_dir_all(directory).map_err(io_error)?;
        fs::write(directory.join(COMMIT_FILE), expected).map_err(io_error)
    }

    fn build_missing_error(&self, description: impl ToString) -> PullError {
        let (repository, file) = (self.origin.repository().to_owned(), description.to_string());
        match self.hub.is_offline {
            true => PullError::Offline { repository, file },
            false => PullError::MissingFile { repository, file },
        }
    }

    /// Names the repository instead of the file's temporary path.
    fn build_unsupported_error(&self, error: CheckpointError) -> PullError {
        let CheckpointError::Invalid { path, reason } = &error else { return error.into() };
        let reason = format!("{}: {reason}", path.file_name().unwrap_or_default().display());
        PullError::Unsupported { origin: self.origin.identifier().to_owned(), reason }
    }
}

/// Parses the licence identifier from a model card's YAML front matter.
fn parse_licence(card: &str) -> Option<&str> {
    let front_matter =
        card.trim_start_matches('\u{feff}').strip_prefix("---")?.split("\n---").next()?;
    let value =
        front_matter.split_once("\nlicense:")?.1.split_whitespace().find(|word| *word != "-")?;
    let is_identifier = |name: &&str| {
        name.chars().all(|character| character.is_ascii_alphanumeric() || "-.+".contains(character))
    };
    Some(value.trim_matches(['"', '\''])).filter(is_identifier)
}
