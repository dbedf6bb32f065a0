//! Errors in a model file or a network configuration.

use std::io;
use std::path::PathBuf;

use super::{FORMAT_VERSION, TensorKind};
use crate::Language;

/// An error while loading or verifying a model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The file is missing or cannot be opened.
    #[error("cannot open the model {}: {cause}", path.display())]
    Open {
        /// The path of the model file.
        path: PathBuf,
        /// The underlying I/O error.
        cause: io::Error,
    },
    /// Memory-mapping the file failed.
    #[error("cannot map the model file: {0}")]
    Map(io::Error),
    /// The model's offset within a larger file is not 4-byte aligned.
    #[error("the model's offset ({0}) must be a multiple of 4 bytes")]
    Misaligned(u64),
    /// The file has another format, or was written for another runtime.
    #[error("not a sidetalk model: {0}; use sidetalk-quantize to convert a checkpoint")]
    UnrecognizedFormat(FormatMismatch),
    /// This library does not support the file's format version.
    #[error("the model has format version {0}, but this sidetalk supports 1 to {FORMAT_VERSION}")]
    UnsupportedVersion(u32),
    /// The file is shorter than its header specifies.
    #[error("the model file is truncated; download or convert it again")]
    Truncated,
    /// The file's content is invalid or inconsistent.
    #[error("the model file is corrupt: {0}")]
    Corrupt(Corruption),
}

/// The reason for [`ModelError::UnrecognizedFormat`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FormatMismatch {
    #[error("the file is empty")]
    EmptyFile,
    #[error("the file does not start with the GGUF magic number")]
    Magic,
    #[error("GGUF version {0} is not supported")]
    GgufVersion(u32),
    #[error("the GGUF file has the architecture {0:?}")]
    Architecture(String),
}

/// The reason for [`ModelError::Corrupt`].
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Corruption {
    #[error("the content does not match its checksum")]
    ChecksumMismatch,
    #[error("the {field} ({value}) exceeds the limit of {limit}")]
    LimitExceeded { field: &'static str, value: usize, limit: usize },
    #[error("the name at byte offset {offset} is too long or not UTF-8")]
    InvalidName { offset: usize },
    #[error("a metadata value has the unknown GGUF type {0}")]
    UnknownValueType(u32),
    #[error("the key {0} is missing or has the wrong type")]
    MissingKey(String),
    #[error("the key {key} has an unsupported value: {reason:.200}")]
    InvalidValue { key: String, reason: String },
    #[error("the tensor {name:?} has the unknown ggml type {type_id}")]
    UnknownTensorType { name: String, type_id: u32 },
    #[error("the tensor {name:?} has the offset {actual}, expected {expected}")]
    TensorOffset { name: String, actual: usize, expected: usize },
    #[error("the tensor {name:?} has the shape {shape:?}, which is invalid for its type or data")]
    TensorShape { name: String, shape: Vec<usize> },
    #[error("the tensor {0:?} is defined twice")]
    DuplicateTensor(String),
    #[error("the tensor {name} of type {kind:?} and shape {shape:?} is missing")]
    MissingTensor { name: String, kind: TensorKind, shape: Vec<usize> },
    #[error("the matrix {name} of shape [{row_count}, {column_count}] is missing")]
    MissingMatrix { name: String, row_count: usize, column_count: usize },
    #[error("the tokenizer table {0} is missing or inconsistent")]
    TokenizerTable(&'static str),
    #[error("the vocabulary has no tag for the language {0}")]
    MissingLanguageTag(Language),
    #[error(transparent)]
    Config(ConfigError),
}

/// An invalid network configuration or context method.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    #[error("the {parameter} must be {min} to {max}, not {value}")]
    OutOfRange { parameter: &'static str, value: usize, min: usize, max: usize },
    #[error("the {parameter} must be even, not {value}")]
    OddSize { parameter: &'static str, value: usize },
    #[error("the hidden size ({hidden_size}) is not divisible by {head_count} heads")]
    HeadCount { head_count: usize, hidden_size: usize },
    #[error("the embedding scale must be finite, not {0}")]
    EmbeddingScale(f32),
    #[error("sentence positions need the layout \"k-to-k\" or \"k-to-1\"")]
    PositionsWithoutSeparator,
    #[error("sentence positions support at most {max} context turns, not {turn_count}")]
    TooManyTurns { turn_count: usize, max: usize },
    #[error("`segment_width` ({0}) needs `segments`")]
    SegmentWidthWithoutSegments(usize),
    #[error("{segment_count} one-hot segments do not fit in {channel_count} channels")]
    OneHotSegments { segment_count: usize, channel_count: usize },
    #[error("the learned segment table has {actual} values, expected {expected}")]
    SegmentTableLength { actual: usize, expected: usize },
}

// Not `#[from]`: that also sets `source()`, and error reports would print the reason twice.
impl From<Corruption> for ModelError {
    fn from(corruption: Corruption) -> Self {
        Self::Corrupt(corruption)
    }
}

impl From<ConfigError> for ModelError {
    fn from(error: ConfigError) -> Self {
        Corruption::Config(error).into()
    }
}

pub(super) fn check_range(
    parameter: &'static str,
    value: usize,
    min: usize,
    max: usize,
) -> Result<(), ConfigError> {
    let error = ConfigError::OutOfRange { parameter, value, min, max };
    (min..=max).contains(&value).then_some(()).ok_or(error)
}
