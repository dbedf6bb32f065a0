//! The crate's error type.

use std::io;
use std::path::{Path, PathBuf};

use sidetalk::Language;

/// The result type of this crate.
pub type Result<T, E = CheckpointError> = std::result::Result<T, E>;

/// An error from reading, validating or overriding a checkpoint.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckpointError {
    /// A file is missing or unreadable.
    #[error("cannot read {}: {cause}", path.display())]
    Read {
        /// The file path.
        path: PathBuf,
        /// The I/O error.
        cause: io::Error,
    },
    /// A file is corrupt, or describes an unsupported model.
    #[error("cannot use {}: {reason}", path.display())]
    Invalid {
        /// The file path.
        path: PathBuf,
        /// The failed check.
        reason: String,
    },
    /// A tensor is missing or unusable.
    #[error("the checkpoint's tensor {name} {reason}")]
    Tensor {
        /// The tensor name.
        name: String,
        /// The failed check.
        reason: String,
    },
    /// The vocabulary has no tag for a requested language.
    #[error("the checkpoint has no tag for the language \"{0}\"")]
    MissingLanguageTag(Language),
    /// An override is incompatible with the checkpoint.
    #[error("{0}")]
    InvalidOverride(String),
}

impl CheckpointError {
    pub(crate) fn read(path: &Path) -> impl Fn(io::Error) -> Self + Copy {
        move |cause| Self::Read { path: path.to_owned(), cause }
    }

    pub(crate) fn invalid(path: &Path, reason: impl ToString) -> Self {
        Self::Invalid { path: path.to_owned(), reason: reason.to_string() }
    }

    pub(crate) fn tensor(name: &str, reason: impl ToString) -> Self {
        Self::Tensor { name: name.to_owned(), reason: reason.to_string() }
    }
}
