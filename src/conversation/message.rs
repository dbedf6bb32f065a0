//! The input message, and the ids of messages and speakers.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Entity, Glossary, Language, Register};

/// The size limit for a message's text and for a restored translation.
pub const MAX_MESSAGE_BYTES: usize = 1 << 20;
const MAX_ID_BYTES: usize = 1024;
/// The length limit for [`Message::keep`]. Each entry costs one scan of the text.
const MAX_KEEP_ENTRIES: usize = 1000;
/// The limit for [`Message::entities`], together with the pairs of inline markup.
const MAX_ENTITIES: usize = 10_000;

macro_rules! define_id {
    ($(#[$documentation:meta])* $name:ident) => {
        $(#[$documentation])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub String);

        impl<Text: Into<String>> From<Text> for $name {
            fn from(text: Text) -> Self {
                Self(text.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(&self.0)
            }
        }
    };
}

define_id! {
    /// An app-defined message id, unique within its conversation.
    MessageId
}
define_id! {
    /// An app-defined speaker id.
    SpeakerId
}

/// A message to translate. Create it with [`Message::new`], then set any optional fields.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message {
    /// A message that reuses an id is an edit or a duplicate of the earlier message.
    pub id: MessageId,
    /// The message's author.
    pub speaker: SpeakerId,
    /// The source text.
    pub text: String,
    /// The source language. It is detected if `None`.
    pub from: Option<Language>,
    /// The sort key in the conversation, such as a timestamp. If `None`, the message is appended.
    pub seq: Option<f64>,
    /// The parent message of a reply.
    pub reply_to: Option<MessageId>,
    /// Overrides [`TranslationOptions::formality`](crate::TranslationOptions::formality).
    pub formality: Option<Formality>,
    /// Terms for this message, which override the conversation's.
    pub glossary: Glossary,
    /// Strings that are left untranslated wherever they occur as whole words.
    pub keep: Vec<String>,
    /// Byte ranges of `text` that are left untranslated.
    pub keep_ranges: Vec<Range<usize>>,
    /// Formatted ranges of `text`, which may overlap. Their ranges in the translation are in
    /// [`Translation::entities`](crate::Translation::entities).
    pub entities: Vec<Entity>,
    /// The translation of an earlier version, such as the last preview. It affects only latency.
    pub draft: Option<String>,
}

/// The register in which a translation addresses its reader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Formality {
    /// The register detected in the conversation, if any.
    #[default]
    Auto,
    /// Formal pronouns, such as Sie, vous and usted.
    Formal,
    /// Informal pronouns, such as du, tu and tú.
    Informal,
}

/// The error from parsing an invalid [`Formality`] name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("formality ({0:?}) must be auto, formal or informal")]
pub struct UnknownFormality(String);

/// The error for an invalid [`Message`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MessageError {
    /// A field exceeds its size limit.
    #[error("the {field} is {size}, over the limit of {limit}")]
    TooLarge {
        /// The field and its unit.
        field: &'static str,
        /// The actual size.
        size: usize,
        /// The maximum size.
        limit: usize,
    },
    /// An entry of `keep_ranges` is out of bounds or splits a character.
    #[error("the byte range {0:?} in keep_ranges is out of bounds or splits a character")]
    InvalidKeepRange(Range<usize>),
    /// The range of an entry of `entities` is out of bounds or splits a character.
    #[error("the byte range {0:?} in entities is out of bounds or splits a character")]
    InvalidEntity(Range<usize>),
    /// `seq` is infinite or NaN.
    #[error("seq must be a finite number")]
    NonFiniteSeq,
}

impl Message {
    /// Creates a message with all optional fields unset.
    pub fn new(
        id: impl Into<MessageId>,
        speaker: impl Into<SpeakerId>,
        text: impl Into<String>,
    ) -> Self {
        Self { id: id.into(), speaker: speaker.into(), text: text.into(), ..Self::default() }
    }

    pub(crate) fn validate(&self) -> Result<(), MessageError> {
        check_size("text's length in bytes", self.text.len(), MAX_MESSAGE_BYTES)?;
        check_size("id's length in bytes", self.id.0.len(), MAX_ID_BYTES)?;
        check_size("speaker's length in bytes", self.speaker.0.len(), MAX_ID_BYTES)?;
        check_size("number of entries in keep", self.keep.len(), MAX_KEEP_ENTRIES)?;
        check_size("number of entities", self.entities.len(), MAX_ENTITIES)?;
        let is_invalid = |range: &&Range<usize>| self.text.get((*range).clone()).is_none();
        if let Some(range) = self.keep_ranges.iter().find(is_invalid) {
            return Err(MessageError::InvalidKeepRange(range.clone()));
        }
        if let Some(range) = self.entities.iter().map(|entity| &entity.range).find(is_invalid) {
            return Err(MessageError::InvalidEntity(range.clone()));
        }
        if self.seq.is_none_or(f64::is_finite) { Ok(()) } else { Err(MessageError::NonFiniteSeq) }
    }
}

pub(super) fn check_size(
    field: &'static str,
    size: usize,
    limit: usize,
) -> Result<(), MessageError> {
    if size <= limit { Ok(()) } else { Err(MessageError::TooLarge { field, size, limit }) }
}

impl Formality {
    pub(crate) fn to_register(self) -> Option<Register> {
        match self {
            Self::Auto => None,
            Self::Formal => Some(Register::Formal),
            Self::Informal => Some(Register::Informal),
        }
    }
}

impl FromStr for Formality {
    type Err = UnknownFormality;

    fn from_str(name: &str) -> Result<Self, UnknownFormality> {
        match name.trim().to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "formal" => Ok(Self::Formal),
            "informal" => Ok(Self::Informal),
            _ => Err(UnknownFormality(name.to_owned())),
        }
    }
}
