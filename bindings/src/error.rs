//! The errors of all bindings.

use std::panic::{AssertUnwindSafe, catch_unwind};

use sidetalk::{
    Interrupted, InvalidLanguage, MessageError, ModelError, SearchError, SnapshotError,
    TranslateError, WorkerError,
};

pub(crate) type Result<T, Error = SidetalkError> = std::result::Result<T, Error>;

/// A failed call, classified by how the app can recover. It never contains message text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, uniffi::Error)]
#[uniffi(flat_error)]
pub enum SidetalkError {
    /// The model file is missing or cannot be read.
    #[error("{0}")]
    UnreadableModel(String),
    /// The file is not a model or is corrupt. Download it again.
    #[error("{0}")]
    InvalidModel(String),
    /// The model does not support a requested language.
    #[error("{0}")]
    UnsupportedLanguage(String),
    /// An argument is malformed or exceeds a limit.
    #[error("{0}")]
    InvalidArgument(String),
    /// A snapshot is corrupt or from a later release. Restore the messages instead.
    #[error("{0}")]
    InvalidSnapshot(String),
    /// The translation exceeded `timeLimitMs`.
    #[error("the translation exceeded timeLimitMs")]
    TimedOut,
    /// The message was edited or deleted before the call completed. The app can ignore this.
    #[error("the message was edited or deleted")]
    Superseded,
    /// The translator or the conversation is closed.
    #[error("the translator or the conversation is closed")]
    Closed,
    /// The requested GPU is missing or has failed. Use the automatic device, or call `leaveGpu`.
    #[error("{0}")]
    GpuFailed(String),
    /// A bug in sidetalk or an OS error. Later calls may succeed.
    #[error("{0}")]
    Internal(String),
    /// Another thread cancelled the call. Kotlin and Swift use their own cancellation errors.
    #[cfg(feature = "blocking")]
    #[error("the call was cancelled")]
    Cancelled,
}

/// Runs `operation`, and converts a panic into `Internal`.
pub fn catch_panic<T>(operation: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(operation)).unwrap_or_else(|payload| {
        // A formatted payload may contain message text, so report only string literals.
        let reason = payload.downcast_ref::<&str>().unwrap_or(&"assertion failed");
        Err(SidetalkError::Internal(format!("sidetalk panicked: {reason}")))
    })
}

/// Validates the parameter `name`. The packages use signed counts, by Kotlin convention.
pub(crate) fn convert_count(name: &str, value: i32) -> Result<usize> {
    usize::try_from(value)
        .map_err(|_| SidetalkError::InvalidArgument(format!("{name} ({value}) is negative")))
}

impl From<ModelError> for SidetalkError {
    fn from(error: ModelError) -> Self {
        let variant = match error {
            ModelError::Open { .. } | ModelError::Map(_) => Self::UnreadableModel,
            ModelError::Misaligned(_) => Self::InvalidArgument,
            _ => Self::InvalidModel,
        };
        variant(error.to_string())
    }
}

impl From<WorkerError> for SidetalkError {
    fn from(error: WorkerError) -> Self {
        let variant = match error {
            WorkerError::NoThreads => Self::InvalidArgument,
            WorkerError::Gpu(_) => Self::GpuFailed,
            WorkerError::Model(_) => Self::InvalidModel,
            _ => Self::Internal,
        };
        variant(error.to_string())
    }
}

impl From<TranslateError> for SidetalkError {
    fn from(error: TranslateError) -> Self {
        match error {
            TranslateError::Language(cause) => Self::UnsupportedLanguage(cause.to_string()),
            TranslateError::Message(cause) => cause.into(),
            TranslateError::Interrupted(Interrupted::DeadlinePassed) => Self::TimedOut,
            TranslateError::Search(cause) => cause.into(),
            TranslateError::ModelChanged => Self::InvalidModel(error.to_string()),
            // This includes cancellation, which the queue never reports to a listener.
            other => Self::Internal(other.to_string()),
        }
    }
}

impl From<SearchError> for SidetalkError {
    fn from(error: SearchError) -> Self {
        let variant = match error {
            SearchError::InvalidBeamSize(_)
            | SearchError::Invalid(_)
            | SearchError::SequenceTooLong(_) => Self::InvalidArgument,
            SearchError::NotFinite => Self::InvalidModel,
            SearchError::Gpu(_) => Self::GpuFailed,
            _ => Self::Internal,
        };
        variant(error.to_string())
    }
}

impl From<MessageError> for SidetalkError {
    fn from(error: MessageError) -> Self {
        Self::InvalidArgument(error.to_string())
    }
}

impl From<InvalidLanguage> for SidetalkError {
    fn from(error: InvalidLanguage) -> Self {
        Self::InvalidArgument(error.to_string())
    }
}

impl From<SnapshotError> for SidetalkError {
    fn from(error: SnapshotError) -> Self {
        Self::InvalidSnapshot(error.to_string())
    }
}
