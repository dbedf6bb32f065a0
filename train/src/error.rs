//! The errors of the trainer.

use std::io;
use std::path::{Path, PathBuf};

use sidetalk::internal::format::ConfigError;
use sidetalk::{Language, ModelError, TranslateError, WorkerError};
use sidetalk_checkpoint::CheckpointError;
use sidetalk_eval::ReadError;
use sidetalk_quantize::ConvertError;

use crate::validation::RecipeError;

/// An error that prevents or aborts training.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TrainError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Checkpoint(#[from] CheckpointError),
    #[error(transparent)]
    Convert(#[from] ConvertError),
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Worker(#[from] WorkerError),
    #[error(transparent)]
    Translate(#[from] TranslateError),
    #[error("{}: {cause}", path.display())]
    InvalidRecipe { path: PathBuf, cause: RecipeError },
    #[error("`{key}` is invalid: {cause}")]
    InvalidNetwork { key: &'static str, cause: ConfigError },
    #[error("`device` is \"{0}\", which requires a build with --features {0}; or use --device cpu")]
    UnsupportedDevice(&'static str),
    #[error("`precision` is \"bf16\", but this CPU lacks AVX-512 BF16; use \"f32\"")]
    UnsupportedPrecision,
    #[error("`{key}` is {name:?}, which cannot be opened: {cause:#}")]
    InvalidModel { key: &'static str, name: PathBuf, cause: anyhow::Error },
    #[error("the context settings of `model.base` are unusable, so set `context`: {0}")]
    InvalidBaseContext(RecipeError),
    #[error("corpus {0:?}: none of the teacher's translations passes the checks; verify `from`")]
    NoAcceptedTranslations(String),
    #[error("`context.layout` is \"multi-encoder\", but `model.base` requires segment encodings")]
    BaseRequiresSegments,
    #[error("`context.layout` requires a separator, but the vocabulary has no spare token")]
    MissingSeparator,
    #[error(
        "stage {0}: \"multi-encoder\" needs chats, documents or `derive = \"split\"` in `train`"
    )]
    MissingContext(usize),
    #[error("corpus {0:?} yields no examples")]
    EmptyCorpus(String),
    #[error("corpus {corpus:?}: the model has no tag for the language {language}")]
    UnsupportedLanguage { corpus: String, language: Language },
    #[error("`mask` names the language {0}, but the corpus has no source text in {0}")]
    MissingMaskLanguage(Language),
    #[error("`output` is {0:?}, which contains a run of another recipe, base or corpus; change it")]
    RunMismatch(PathBuf),
    #[error("`output` is {0:?}, which is not empty and contains no run; change `output`")]
    OutputNotEmpty(PathBuf),
    #[error("`output` is {0:?}, which is locked by another trainer")]
    OutputLocked(PathBuf),
    #[error("the tokenizer of `{key}` failed: {cause}")]
    Tokenizer { key: &'static str, cause: tokenizers::Error },
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("the device failed: {0}")]
    Device(candle_core::Error),
    #[error("the loss or a gradient is not finite at step {0}; lower `rate`, or raise `warmup`")]
    Diverged(usize),
}

pub type Result<T, E = TrainError> = std::result::Result<T, E>;

/// Converts an error to [`TrainError::Io`].
pub(crate) trait WithPath<T> {
    fn with_path(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> WithPath<T> for Result<T, E> {
    fn with_path(self, path: &Path) -> Result<T> {
        self.map_err(|cause| TrainError::Io { path: path.to_owned(), cause: cause.into() })
    }
}

impl TrainError {
    pub(crate) fn wrap_recipe_error(path: &Path) -> impl Fn(RecipeError) -> Self {
        move |cause| Self::InvalidRecipe { path: path.to_owned(), cause }
    }
}

// Not `#[from]`, which would also report the error as a source and print it twice.
impl From<candle_core::Error> for TrainError {
    fn from(error: candle_core::Error) -> Self {
        Self::Device(error)
    }
}
