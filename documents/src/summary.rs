//! The counts of translated and skipped passages.

use std::collections::BTreeMap;

use serde::Serialize;

/// The reason why text in a document is not translated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SkipReason {
    /// The model does not support the passage's language.
    UnsupportedLanguage,
    /// The passage is already in the target language.
    TargetLanguage,
    /// The passage has only protected spans, such as a URL.
    NoProse,
    /// The document excludes it, as with `translate="no"`.
    MarkedUntranslatable,
    /// A block of code or math.
    Code,
    /// An attachment or a notice of the chat app.
    Notice,
    /// A deletion that is recorded as a tracked change.
    TrackedDeletion,
    /// An embedded document, such as a spreadsheet.
    EmbeddedObject,
}

impl SkipReason {
    fn get_description(self) -> &'static str {
        match self {
            Self::UnsupportedLanguage => "in a language that the model lacks",
            Self::TargetLanguage => "already in the target language",
            Self::NoProse => "without prose",
            Self::MarkedUntranslatable => "marked as not translatable",
            Self::Code => "as code",
            Self::Notice => "as an attachment or a notice",
            Self::TrackedDeletion => "as a tracked deletion",
            Self::EmbeddedObject => "as an embedded object",
        }
    }
}

/// The passage counts of a document. A passage is a line, cue, paragraph, message or block.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Summary {
    /// The number of passages, including skipped ones.
    pub total: usize,
    /// The number of translated passages.
    pub translated: usize,
    /// The number of skipped passages for each reason.
    pub skipped: BTreeMap<SkipReason, usize>,
}

impl Summary {
    /// Returns a phrase such as "2 as code, 1 without prose", or `None` if nothing was skipped.
    pub fn describe_skipped(&self) -> Option<String> {
        let entries = self.skipped.iter();
        let phrases =
            entries.map(|(reason, count)| format!("{count} {}", reason.get_description()));
        phrases.reduce(|list, phrase| format!("{list}, {phrase}"))
    }
}
