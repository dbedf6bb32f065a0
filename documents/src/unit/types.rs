//! The data of a translation unit.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use sidetalk::{EntityKind, TranslatedEntity, Warning};

use super::syntax::Syntax;
use crate::summary::SkipReason;

/// Private-use code points that replace protected content, such as code.
pub const PLACEHOLDER_RANGE: Range<u32> = 0xF_0000..0xF_FFFE;

/// The units of a document, and the counts of the passages that its parser skipped.
#[derive(Default)]
pub struct UnitList {
    pub units: Vec<TranslationUnit>,
    pub skipped: BTreeMap<SkipReason, usize>,
}

impl UnitList {
    pub fn count_skipped(&mut self, reason: SkipReason, passage_count: usize) {
        if passage_count > 0 {
            *self.skipped.entry(reason).or_default() += passage_count;
        }
    }
}

#[derive(Default)]
pub struct TranslationUnit {
    /// The byte range in the document that the translation replaces.
    pub range: Range<usize>,
    pub speaker: Arc<str>,
    /// Index of the unit that this one replies to.
    pub reply_to: Option<usize>,
    /// Whether the preceding units belong to another chat.
    pub starts_chat: bool,
    /// The translator's input.
    pub text: String,
    /// Sorted by descending score.
    pub translations: Vec<UnitTranslation>,
    /// Why the translation equals the source, if it was not translated.
    pub skip_reason: Option<SkipReason>,
    pub warnings: Vec<Warning>,
    pub segments: Vec<Segment>,
    /// The source ranges of the protected content, by placeholder index.
    pub protected_ranges: Vec<Range<usize>>,
    /// The entity or escape sequence that the source used for a character.
    pub escapes: Vec<(char, String)>,
    pub syntax: Syntax,
}

/// A translation, with the ranges of the entities from `TranslationUnit::list_entities`.
#[derive(Clone)]
pub struct UnitTranslation {
    pub text: String,
    pub entities: Vec<TranslatedEntity>,
}

/// One source line of a unit.
#[derive(Default)]
pub struct Segment {
    /// The source range between the previous segment and this one.
    pub separator: Range<usize>,
    pub line_break: LineBreakKind,
    /// Byte range in `TranslationUnit::text`.
    pub range: Range<usize>,
    pub tags: Vec<InlineTag>,
}

/// Returns the index into `protected_ranges` if `character` is a placeholder.
pub fn get_placeholder_index(character: char) -> Option<usize> {
    let code_point = u32::from(character);
    PLACEHOLDER_RANGE.contains(&code_point).then(|| (code_point - PLACEHOLDER_RANGE.start) as usize)
}

pub fn is_placeholder(character: char) -> bool {
    get_placeholder_index(character).is_some()
}

/// Whether `character` is alphanumeric or a placeholder.
pub fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || is_placeholder(character)
}

impl TranslationUnit {
    /// Returns translation `rank`, or else the best one, unless it equals the source text.
    pub fn get_changed_translation(&self, rank: usize) -> Option<&UnitTranslation> {
        let translation = self.translations.get(rank).or(self.translations.first());
        translation.filter(|translation| translation.text != self.text)
    }

    pub fn remove_placeholders(&self) -> String {
        self.text.replace(is_placeholder, "")
    }

    /// Returns the byte ranges of the placeholders in `text`.
    pub fn find_placeholders(&self) -> impl Iterator<Item = Range<usize>> {
        let matches = self.text.match_indices(is_placeholder);
        matches.map(|(start, placeholder)| start..start + placeholder.len())
    }
}

/// The kind of line break between two segments of a unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum LineBreakKind {
    /// A soft wrap, which is dropped if the translation has too few words.
    Wrap,
    /// A forced break, such as `<br>`, which may leave a line empty.
    Hard,
    /// A structural break, such as a cue's timing line.
    #[default]
    Required,
}

/// Inline markup that is excluded from the translator's input.
pub struct InlineTag {
    /// Byte offset in `TranslationUnit::text`.
    pub offset: usize,
    /// The source range of the tag.
    pub markup: Range<usize>,
    pub kind: TagKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TagKind {
    Open(EntityKind),
    /// The start of character formatting, which may be written any number of times.
    OpenRun(EntityKind),
    Close,
    /// An unpaired tag that attaches to the next word.
    Before,
    /// An unpaired tag that attaches to the previous word.
    After,
}

impl TagKind {
    /// Returns the entity kind of an opening tag.
    pub fn get_entity_kind(self) -> Option<EntityKind> {
        match self {
            Self::Open(kind) | Self::OpenRun(kind) => Some(kind),
            Self::Close | Self::Before | Self::After => None,
        }
    }

    pub fn is_repeatable(self) -> bool {
        matches!(self, Self::OpenRun(_) | Self::Open(EntityKind::Spoiler))
    }
}
