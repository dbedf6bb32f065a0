//! The results and errors of a translation call.

use serde::Serialize;

use crate::search::SearchError;
use crate::{
    AlignedRanges, Interrupted, Language, MessageError, MessageId, TranslatedEntity,
    UnsupportedLanguage, Warning,
};

/// The result for one message.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Translation {
    /// Whether the message was translated.
    pub status: Status,
    /// The text to display. Unless `status` is `Translated`, this is the source text.
    pub text: String,
    /// The message's language, if it was stated or detected.
    pub from: Option<Language>,
    /// The model's code for the target language.
    pub to: Language,
    /// The checks that `text` fails.
    pub warnings: Vec<Warning>,
    /// The estimated quality of the worst sentence, from 0 to 1. It is 1 if none was translated.
    pub confidence: f32,
    /// The turns that were used as context, most relevant first.
    pub context: Vec<MessageId>,
    /// Other translations that pass the checks equally well, if the options request any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub alternatives: Vec<String>,
    /// The ranges of the message's entities in `text`, sorted by start. An entity has several if
    /// its words are apart in the translation.
    #[serde(skip)]
    pub entities: Vec<TranslatedEntity>,
    /// The `entities` of each of the `alternatives`.
    #[serde(skip)]
    pub alternative_entities: Vec<Vec<TranslatedEntity>>,
    /// The words of the message and of `text` that correspond, if the options request them.
    #[serde(skip)]
    pub alignment: Vec<AlignedRanges>,
}

/// The outcome of a translation call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// The message was translated.
    Translated,
    /// The message has no translatable text, or is already in the target language.
    Unchanged,
    /// Language detection failed, and the message was not stored. Resend it with `from` set.
    NeedsLanguage,
}

/// A partial translation. Display `settled` followed by `tentative`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The committed sentences. Later updates only append to this text. In a message of more than
    /// 32 sentences, it may grow by several sentences at once.
    pub settled: &'a str,
    /// The ranges of the message's entities in `settled`.
    pub entities: &'a [TranslatedEntity],
    /// The sentence that is being decoded, without its formatting. Later updates may replace it
    /// entirely. It is empty for a sentence with a spoiler.
    pub tentative: &'a str,
}

/// The error from a translation call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TranslateError {
    /// The model does not support the source or the target language.
    #[error(transparent)]
    Language(#[from] UnsupportedLanguage),
    /// The message is too large or malformed.
    #[error(transparent)]
    Message(#[from] MessageError),
    /// The call was cancelled, or its deadline passed.
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
    /// The options are out of range, or the model failed.
    #[error(transparent)]
    Search(SearchError),
    /// The model's file was overwritten or truncated while it was mapped.
    #[error("the model file was modified after it was opened; open it again")]
    ModelChanged,
}

impl From<SearchError> for TranslateError {
    fn from(error: SearchError) -> Self {
        match error {
            SearchError::Interrupted(cause) => Self::Interrupted(cause),
            other => Self::Search(other),
        }
    }
}

impl Translation {
    pub(super) fn new(status: Status, text: &str, from: Option<Language>, to: Language) -> Self {
        Self {
            status,
            text: text.to_owned(),
            from,
            to,
            warnings: Vec::new(),
            confidence: 1.0,
            context: Vec::new(),
            alternatives: Vec::new(),
            entities: Vec::new(),
            alternative_entities: Vec::new(),
            alignment: Vec::new(),
        }
    }
}
