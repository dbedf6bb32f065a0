//! Pulls a model: downloads it, converts it if it is a checkpoint, verifies it and stores it.

mod cache;
mod client;
mod cost;
mod download;
mod error;
mod lookup;
mod manifest;

#[cfg(test)]
mod tests;

pub use client::HubClient;
pub use cost::Resources;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use indicatif::DecimalBytes;
use sidetalk::Model;
use sidetalk_checkpoint::Checkpoint;
use sidetalk_quantize::{ConvertOptions, convert, create_progress_listener};
use sidetalk_store::{Origin, Store};
use sidetalk_terminal::print_status;

use self::cost::{ConversionCost, fit_to_memory};
use self::download::Transfer;
use self::error::{PullError, Result};
use self::manifest::{CheckpointMetadata, Manifest, ManifestBuilder, PROVENANCE, UNVERIFIED_FILE};
use crate::output::strip_control_characters;
use crate::verification;

/// The parameters of one pull.
pub struct Pull<'a> {
    pub hub: &'a HubClient,
    pub store: &'a Store,
    pub origin: Origin<'a>,
    /// The local name of the model.
    pub name: &'a str,
    /// If `None`, an intact existing model is reused.
    pub options: Option<ConvertOptions>,
    pub resources: Resources,
}

impl Pull<'_> {
    /// Returns the path of the model file.
    pub fn install_model(&self) -> Result<PathBuf> {
        let Self { store, name, .. } = *self;
        let (path, directory) = (store.get_model_path(name), store.get_download_directory(name));
        let store_error = PullError::from_io(store.directory());
        fs::create_dir_all(store.directory()).map_err(store_error)?;
        let _lock = acquire_lock(&store.get_lock_path(name))?;
        let existing = Model::open(&path).ok().filter(|model| model.verify().is_ok());
        if let Some(model) = &existing {
            self.check_origin(&model.info().description)?;
        }
        if existing.filter(|_| self.options.is_none()).is_some() {
            verify_file(&path)?;
        } else {
            let is_resumed = directory.exists();
            let unverified_path = self.fetch_model(&directory).inspect_err(|error| {
                // An earlier pull's partial download survives a refusal, such as an expired token.
                if matches!(error, PullError::Unsupported { .. })
                    || error.is_refusal() && !is_resumed
                {
                    let _ = fs::remove_dir_all(&directory);
                }
            })?;
            // An existing model with this name is replaced only after the new one passes verification.
            verify_file(&unverified_path)?;
            fs::rename(&unverified_path, &path).map_err(PullError::from_io(&path))?;
            store.set_origin(name, self.origin).map_err(store_error)?;
        }
        if directory.exists() {
            fs::remove_dir_all(&directory).map_err(PullError::from_io(&directory))?;
        }
        store.set_default_if_unset(name).map_err(store_error)?;
        Ok(path)
    }

    /// Downloads or converts the model in `directory`, and returns its path.
    fn fetch_model(&self, directory: &Path) -> Result<PathBuf> {
        let Self { hub, origin, name, .. } = *self;
        let Manifest { transfers, checkpoint } =
            ManifestBuilder { hub, origin, directory }.build_manifest()?;
        let (path, origin) = (directory.join(UNVERIFIED_FILE), origin.identifier().to_owned());
        match checkpoint {
            Some(metadata) => self.convert_checkpoint(metadata, &transfers, directory, &path)?,
            None if self.options.is_some() => return Err(PullError::AlreadyConverted(origin)),
            None => {
                self.download_files(&transfers, None)?;
                let to_error =
                    |error| PullError::Unsupported { origin, reason: format!("{error}") };
                print_licence_notice(name, &Model::open(&path).map_err(to_error)?.info().licence);
            }
        }
        Ok(path)
    }

    fn convert_checkpoint(
        &self,
        metadata: CheckpointMetadata,
        transfers: &[Transfer],
        directory: &Path,
        output: &Path,
    ) -> Result<()> {
        let CheckpointMetadata { size, licences, card, prompt_layout, base_directory } = metadata;
        licences.iter().for_each(|licence| print_licence_notice(self.name, licence));
        let options = self.options.clone().unwrap_or_default();
        let mut options = ConvertOptions {
            name: Some(self.name.to_owned()),
            licence: Some(licences.join(" AND ")).filter(|licence| !licence.is_empty()),
            description: card,
            prompt_layout: options.prompt_layout.or(prompt_layout),
            ..options
        };
        if let Some(notice) = fit_to_memory(size, &mut options, self.resources) {
            print_status(notice);
        }
        self.download_files(
            transfers,
            Some(ConversionCost::estimate(size, &options, self.resources)),
        )?;
        let checkpoint = Checkpoint::open_with_base(directory, base_directory.as_deref())?;
        print_status(convert(&checkpoint, output, &options, &mut create_progress_listener())?);
        Ok(())
    }

    /// Checks the disk space and prints the cost first.
    fn download_files(&self, transfers: &[Transfer], cost: Option<ConversionCost>) -> Result<()> {
        let sizes = transfers.iter().map(|transfer| transfer.count_missing_bytes(self.hub));
        let download_bytes = sizes.fold(0, u64::saturating_add);
        let required_bytes =
            download_bytes.saturating_add(cost.as_ref().map_or(0, |cost| cost.file_bytes));
        let directory = self.store.directory().to_owned();
        let free_bytes =
            fs4::available_space(&directory).map_err(PullError::from_io(&directory))?;
        if free_bytes < required_bytes {
            return Err(PullError::InsufficientSpace { directory, required_bytes, free_bytes });
        }
        let [download, disk] = [download_bytes, required_bytes].map(DecimalBytes);
        print_status(match cost {
            Some(cost) => format!(
                "Downloading {download}. The conversion takes {cost}, and needs {disk} of disk space with the download"
            ),
            None => format!("Downloading {download}. The model needs no conversion"),
        });
        transfers.iter().try_for_each(|transfer| transfer.download_file(self.hub))
    }

    /// Fails if the stored model has another origin. Earlier releases recorded it only in `card`.
    fn check_origin(&self, card: &str) -> Result<()> {
        let parse_card = || Some(card.split_once(PROVENANCE)?.1.split_once(" at ")?.0.to_owned());
        match self.store.read_origin(self.name).ok().flatten().or_else(parse_card) {
            Some(actual) if !actual.eq_ignore_ascii_case(self.origin.identifier()) => {
                let repository = strip_control_characters(&actual);
                Err(PullError::NameConflict { name: self.name.to_owned(), repository })
            }
            _ => Ok(()),
        }
    }
}

fn verify_file(path: &Path) -> Result<()> {
    let result = Model::open(path).map_err(Into::into).and_then(|model| {
        verification::verify_model(&model, &mut |line| {
            print_status(line);
            Ok(())
        })
    });
    result.map_err(|cause| PullError::VerificationFailed { path: path.to_owned(), cause })
}

/// Prints a notice if `licence` forbids commercial use.
fn print_licence_notice(name: &str, licence: &str) {
    if licence.split('-').any(|part| part.eq_ignore_ascii_case("nc")) {
        let licence = strip_control_characters(licence);
        print_status(format!(
            "{name} is under the licence {licence}: it is for non-commercial use only"
        ));
    }
}

/// Blocks until the lock at `path` is acquired. The OS releases it if the process is killed.
fn acquire_lock(path: &Path) -> Result<File> {
    let to_pull_error = PullError::from_io(path);
    let file = File::create(path).map_err(to_pull_error)?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::Error(cause)) => return Err(to_pull_error(cause)),
        Err(TryLockError::WouldBlock) => {
            print_status("Waiting for another pull of this model");
            file.lock().map_err(to_pull_error)?;
        }
    }
    Ok(file)
}
