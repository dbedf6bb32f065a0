//! The public types for formatting that is stored as ranges.

use std::ops::Range;

const SPOILER_NAMES: &str = "spoiler tgspoiler datamxspoiler";
const STRIKETHROUGH_NAMES: &str = "strikethrough strike s del";
const VERBATIM_NAMES: &str = "verbatim code pre monospace tt kbd url email phone phonenumber \
    mention mentionname textmention hashtag cashtag botcommand bankcard customemoji";

/// A formatted range of a message, such as bold text, a link or a spoiler.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entity {
    /// The byte range in [`Message::text`](crate::Message::text).
    pub range: Range<usize>,
    /// How the range is translated.
    pub kind: EntityKind,
}

/// The effect of an [`Entity`] on the translation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum EntityKind {
    /// Formatting that follows its words, such as bold text or a link's label.
    #[default]
    Style,
    /// Hidden text. It covers every word that may translate it, up to the whole sentence.
    Spoiler,
    /// Retracted text, which is translated apart from its sentence.
    Strikethrough,
    /// Text that is left untranslated, such as code, a URL or a mention.
    Verbatim,
}

/// A range of a translation that corresponds to an [`Entity`] of the message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TranslatedEntity {
    /// The byte range in the translation.
    pub range: Range<usize>,
    /// The entity's index in [`Message::entities`](crate::Message::entities).
    pub source_index: usize,
}

/// A word of a message and a word that translates it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AlignedRanges {
    /// The byte range in the message.
    pub source: Range<usize>,
    /// The byte range in the translation.
    pub target: Range<usize>,
}

impl EntityKind {
    /// Returns the kind of a Telegram entity type, a Signal style or a Matrix (HTML) tag. Letter
    /// case and separators are ignored. An unknown `name` is a [`Style`](Self::Style).
    pub fn from_name(name: &str) -> Self {
        let name = name.replace(['_', '-'], "").to_ascii_lowercase();
        // The prefixes of Telegram's TDLib and MTProto constructors.
        let name = name.trim_start_matches("textentitytype").trim_start_matches("messageentity");
        let kinds = [
            (SPOILER_NAMES, Self::Spoiler),
            (STRIKETHROUGH_NAMES, Self::Strikethrough),
            (VERBATIM_NAMES, Self::Verbatim),
        ];
        let entry =
            kinds.into_iter().find(|(names, _)| names.split(' ').any(|known| known == name));
        entry.map_or(Self::Style, |(_, kind)| kind)
    }

    /// Returns the kind of the HTML element `name`. Matrix and Telegram declare a spoiler in an
    /// attribute of `start_tag`.
    #[doc(hidden)]
    pub fn from_tag(name: &str, start_tag: &str) -> Self {
        let is_spoiler = name.eq_ignore_ascii_case("span") && start_tag.contains("spoiler");
        if is_spoiler { Self::Spoiler } else { Self::from_name(name) }
    }
}
