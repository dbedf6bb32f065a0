//! The errors of `ModelStore`.

use std::io::{self, ErrorKind};

use sidetalk::ModelError;

pub(super) type Result<T, Error = ModelStoreError> = std::result::Result<T, Error>;

/// A failed call of `ModelStore`, classified by how the app can recover.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, uniffi::Error)]
#[uniffi(flat_error)]
pub enum ModelStoreError {
    /// The name, the URL or the SHA-256 is malformed.
    #[error("{0}")]
    InvalidArgument(String),
    /// The connection failed, or the server returned an error. The next download resumes.
    #[error("{0}")]
    DownloadFailed(String),
    /// The disk is too full. The next download resumes.
    #[error("{0}")]
    InsufficientSpace(String),
    /// The file's SHA-256 is not the expected one. The file was deleted.
    #[error("{0}")]
    HashMismatch(String),
    /// The file is not a model that this release can open. The file was deleted.
    #[error("{0}")]
    InvalidModel(String),
    /// The store's directory cannot be read or written.
    #[error("{0}")]
    StorageFailed(String),
}

impl From<io::Error> for ModelStoreError {
    fn from(error: io::Error) -> Self {
        let variant = match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Self::InsufficientSpace,
            _ => Self::StorageFailed,
        };
        variant(format!("cannot access the model store: {error}"))
    }
}

impl From<ModelError> for ModelStoreError {
    fn from(error: ModelError) -> Self {
        let variant = match error {
            ModelError::Open { .. } | ModelError::Map(_) => Self::StorageFailed,
            _ => Self::InvalidModel,
        };
        variant(error.to_string())
    }
}
