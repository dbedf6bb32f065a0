//! The crate's error type.

use std::io;
use std::path::{Path, PathBuf};

use sidetalk::internal::search::SearchError;
use sidetalk::{ModelError, TranslateError, UnsupportedLanguage, WorkerError};
use sidetalk_checkpoint::CheckpointError;

/// The result type of this crate.
pub type Result<T, E = ConvertError> = std::result::Result<T, E>;

/// An error from converting a checkpoint.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConvertError {
    /// The checkpoint is unreadable, invalid or incompatible with the options.
    #[error(transparent)]
    Checkpoint(#[from] CheckpointError),
    /// The model does not support the language of a calibration text.
    #[error(transparent)]
    UnsupportedLanguage(#[from] UnsupportedLanguage),
    /// The options conflict.
    #[error("{0}")]
    InvalidOptions(String),
    /// The smallest possible file, whose size in bytes is given, exceeds `max_size`.
    #[error(
        "the model needs {:.2} MB at this precision, which exceeds --max-size; --languages can \
         reduce the size",
        *.0 as f64 / 1e6
    )]
    TooLarge(u64),
    /// The model file cannot be written.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// The output path.
        path: PathBuf,
        /// The I/O error.
        cause: io::Error,
    },
    /// The runtime cannot load the converted model.
    #[error("cannot load the converted model")]
    ModelLoad(#[from] ModelError),
    /// Inference with the converted model failed.
    #[error("inference with the quantized model failed; try --precision f32")]
    Inference(#[from] SearchError),
    /// The converted model failed to translate the built-in text.
    #[error("translation with the converted model failed")]
    Translation(#[from] TranslateError),
    /// A worker for the converted model cannot be created.
    #[error(transparent)]
    Worker(#[from] WorkerError),
}

impl ConvertError {
    pub(crate) fn write(path: &Path) -> impl Fn(io::Error) -> Self + Copy {
        move |cause| Self::Write { path: path.to_owned(), cause }
    }
}
