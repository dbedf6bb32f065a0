//! The limits and errors of search.

use std::ops::Range;

use crate::{GpuError, Interrupted, TokenId};

pub const MAX_BEAM_SIZE: usize = 32;
/// Maximum length of a source, and of a target including its start tokens and prefix.
pub const MAX_SEQUENCE_TOKENS: usize = 1024;
/// Bounds a multi-encoder's cost, which is proportional to this count times the source length.
pub(super) const MAX_CONTEXT_SENTENCES: usize = 96;

pub type SearchResult<T> = Result<T, SearchError>;

/// An error during search or scoring.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SearchError {
    /// The operation was cancelled, or its deadline passed.
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
    /// A source or target has more than 1,024 tokens.
    #[error("the sequence length ({0}) exceeds the limit of {MAX_SEQUENCE_TOKENS} tokens")]
    SequenceTooLong(usize),
    /// The beam size is 0 or greater than 32.
    #[error("the beam must be 1 to {MAX_BEAM_SIZE}, not {0}")]
    InvalidBeamSize(usize),
    /// An input token is the padding token, or is outside the vocabulary.
    #[error("the token id {} is padding or outside the vocabulary", .0.0)]
    InvalidToken(TokenId),
    /// An argument is invalid, or a decoder violated its contract.
    #[error(transparent)]
    Invalid(#[from] InvalidRequest),
    /// The model's output contains NaN or infinity.
    #[error("the model's output is not finite; the model file may be corrupt")]
    NotFinite,
    /// An explicitly selected GPU failed.
    #[error(transparent)]
    Gpu(#[from] GpuError),
}

/// The reason for [`SearchError::Invalid`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidRequest {
    #[error("max_tokens must be at least 1, not 0")]
    ZeroMaxTokens,
    #[error("min_tokens ({min_tokens}) must not exceed max_tokens ({max_tokens})")]
    MinExceedsMaxTokens { min_tokens: usize, max_tokens: usize },
    #[error("alternatives ({alternatives}) must be less than {MAX_BEAM_SIZE}")]
    TooManyAlternatives { alternatives: usize },
    #[error("source ({source_length} tokens) and start ({start_length} tokens) must not be empty")]
    EmptyPrompt { source_length: usize, start_length: usize },
    #[error("source {index} is empty")]
    EmptySource { index: usize },
    #[error("the constraints ban every token")]
    AllTokensBanned,
    #[error("an input has row {row}, but the batch has {row_count} rows")]
    RowOutOfRange { row: usize, row_count: usize },
    #[error("beam parent {index} (row {row}, length {length}) is not in the {row_count}-row batch")]
    BeamParentOutOfRange { index: usize, row: usize, length: usize, row_count: usize },
    #[error("row {row} is not in the batch, or has no attention for the tokens {tokens:?}")]
    AttentionOutOfRange { row: usize, tokens: Range<usize> },
    #[error("state {state} is out of range: the last decoder pass has {state_count} states")]
    StateOutOfRange { state: usize, state_count: usize },
    #[error("count ({count}) exceeds the vocabulary size ({vocabulary_size})")]
    TooManyCandidates { count: usize, vocabulary_size: usize },
    #[error("context ({context:?}) must be a proper subrange of the {source_length} source tokens")]
    ContextOutOfRange { context: Range<usize>, source_length: usize },
    #[error("the model's language list is empty")]
    NoLanguages,
    #[error("the model's vocabulary has only special tokens")]
    NoOrdinaryTokens,
    #[error("the decoder does not support precomputed encoder outputs")]
    EncoderOutputUnsupported,
    #[error("{method} returned {actual} results, expected {expected}")]
    ResultCount { method: &'static str, expected: usize, actual: usize },
    #[error("{sentence_count} separate context sentences require a multi-encoder model")]
    UnexpectedContext { sentence_count: usize },
    #[error("{sentence_count} context sentences exceed the limit of {MAX_CONTEXT_SENTENCES}")]
    TooManyContextSentences { sentence_count: usize },
    #[error("an encoder output has {length} values, expected {hidden_size} for each of its tokens")]
    EncoderOutputLength { length: usize, hidden_size: usize },
}

/// Checks the number of results that an `EncoderDecoder` method returned.
pub(super) fn check_result_count(
    method: &'static str,
    expected: usize,
    actual: usize,
) -> Result<(), InvalidRequest> {
    let error = InvalidRequest::ResultCount { method, expected, actual };
    (actual == expected).then_some(()).ok_or(error)
}
