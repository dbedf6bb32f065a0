//! The errors of a comparison.

use sidetalk::{ModelError, TranslateError, WorkerError};
use sidetalk_eval::raw::RawTranslationError;

use crate::error::TrainError;

/// An error that prevents or aborts a comparison.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CompareError {
    #[error("--test requires a `test` table in the comparison file")]
    MissingTestSplit,
    #[error("{option} is {name:?}, but must be one of {}", expected.join(", "))]
    UnknownMethod { option: &'static str, name: String, expected: Vec<String> },
    #[error(transparent)]
    Train(#[from] TrainError),
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Worker(#[from] WorkerError),
    #[error(transparent)]
    RawTranslation(#[from] RawTranslationError),
    #[error(transparent)]
    Translate(#[from] TranslateError),
}
