//! The files of the packages' `ModelStore`. The packages make the HTTP requests, and pass each
//! response to a [`NativeDownload`].

mod download;
mod error;
mod files;

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;

pub use download::{DownloadProgress, NativeDownload};
pub use error::ModelStoreError;
pub use files::InstalledModel;
use fs4::{FileExt, TryLockError};

use error::Result;
use files::{ModelFile, list_files, remove_files};

/// Implements the packages' `ModelStore`. Not for use by apps.
#[derive(uniffi::Object)]
pub struct NativeModelStore {
    directory: PathBuf,
}

#[uniffi::export]
impl NativeModelStore {
    /// The first download creates `directory`.
    #[uniffi::constructor]
    pub fn new(directory: String) -> Self {
        Self { directory: directory.into() }
    }

    /// Returns the installed models, sorted by name.
    pub fn list_models(&self) -> Result<Vec<InstalledModel>> {
        let files = list_files(&self.directory)?;
        let installed = files.iter().filter(|file| !file.is_partial);
        // Another thread may have removed a file since the directory was read.
        Ok(installed.filter_map(|file| file.read_metadata().ok()).collect())
    }

    /// Removes the model `name` and its partial download.
    pub fn remove_model(&self, name: String) -> Result<()> {
        remove_files(&self.directory, |file| file.name == name)
    }

    /// Returns `None` while another thread or process downloads `name`.
    pub fn try_start_download(
        &self,
        name: String,
        sha256: String,
    ) -> Result<Option<Arc<NativeDownload>>> {
        let target = ModelFile::new(&self.directory, &name, &sha256)?;
        fs::create_dir_all(&self.directory)?;
        // The lock file is never removed, so all processes lock the same inode.
        let lock = File::create(self.directory.join(format!("{name}.lock")))?;
        // `File::try_lock` is unsupported on Android.
        match FileExt::try_lock(&lock) {
            Ok(()) => Ok(Some(NativeDownload::new(target, lock)?.into())),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }
}
