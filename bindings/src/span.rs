//! Ranges of text, which the bindings count in UTF-16 code units.

use std::ops::Range;

use serde::{Deserialize, Deserializer, Serialize};
use sidetalk::EntityKind;
use sidetalk::internal::text::Utf16Offsets;

use crate::error::{Result, SidetalkError};

/// A range of a text, in UTF-16 code units.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, uniffi::Record)]
pub struct TextSpan {
    /// The start offset, inclusive.
    pub start: i32,
    /// The end offset, exclusive.
    pub end: i32,
}

/// A formatted range of a message, such as bold text, a link or a spoiler.
#[derive(Clone, Copy, Debug, Deserialize, uniffi::Record)]
pub struct TextEntity {
    /// The range in the message's text.
    pub span: TextSpan,
    /// How the range is translated.
    #[serde(deserialize_with = "deserialize_entity_kind")]
    pub kind: EntityKind,
}

/// The effect of an entity on the translation.
#[uniffi::remote(Enum)]
#[non_exhaustive]
pub enum EntityKind {
    /// Formatting that follows its words, such as bold text or a link's label.
    Style,
    /// Hidden text. It covers every word that may translate it, up to the whole sentence.
    Spoiler,
    /// Retracted text, which is translated apart from its sentence.
    Strikethrough,
    /// Text that is left untranslated, such as code, a URL or a mention.
    Verbatim,
}

/// A range of a translation that corresponds to an entity of the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, uniffi::Record)]
pub struct TranslatedEntity {
    /// The range in the translation.
    pub span: TextSpan,
    /// The entity's index in the message's `entities`.
    pub source_index: i32,
}

/// A word of a message and a word that translates it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, uniffi::Record)]
pub struct AlignedSpans {
    /// The range in the message's text.
    pub source: TextSpan,
    /// The range in the translation.
    pub target: TextSpan,
}

/// Returns the kind of a Telegram entity type, a Signal style or a Matrix tag. An unknown `name` is
/// a style.
#[uniffi::export]
pub fn parse_entity_kind(name: &str) -> EntityKind {
    EntityKind::from_name(name)
}

fn deserialize_entity_kind<'de, D: Deserializer<'de>>(input: D) -> Result<EntityKind, D::Error> {
    Ok(parse_entity_kind(&String::deserialize(input)?))
}

impl TextSpan {
    pub(crate) fn from_byte_range(range: &Range<usize>, offsets: &Utf16Offsets) -> Self {
        let [start, end] = offsets.to_utf16_range(range).map(|offset| offset as i32);
        Self { start, end }
    }

    /// `field` is the name that an error reports.
    pub(crate) fn to_byte_range(self, offsets: &Utf16Offsets, field: &str) -> Result<Range<usize>> {
        let range = offsets.to_byte_range(self.start.into()..self.end.into());
        range.map_err(|error| SidetalkError::InvalidArgument(format!("{field}: {error}")))
    }
}

pub(crate) fn convert_entities(
    entities: &[sidetalk::TranslatedEntity],
    text: &str,
) -> Vec<TranslatedEntity> {
    let offsets = Utf16Offsets::new(text);
    let convert_entity = |entity: &sidetalk::TranslatedEntity| TranslatedEntity {
        span: TextSpan::from_byte_range(&entity.range, &offsets),
        source_index: entity.source_index as i32,
    };
    entities.iter().map(convert_entity).collect()
}

pub(crate) fn convert_alignment(
    alignment: &[sidetalk::AlignedRanges],
    source: &str,
    target: &str,
) -> Vec<AlignedSpans> {
    let [source, target] = [source, target].map(Utf16Offsets::new);
    let convert_pair = |pair: &sidetalk::AlignedRanges| AlignedSpans {
        source: TextSpan::from_byte_range(&pair.source, &source),
        target: TextSpan::from_byte_range(&pair.target, &target),
    };
    alignment.iter().map(convert_pair).collect()
}
