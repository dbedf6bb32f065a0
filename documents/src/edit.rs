//! Changes to markup that accompany a translation, such as a new language tag.

use std::collections::BTreeSet;
use std::ops::Range;

use sidetalk::Language;

use crate::patch::PatchedText;

pub struct Edit {
    pub range: Range<usize>,
    pub kind: EditKind,
}

pub enum EditKind {
    Replace(String),
    /// Writes the target language in place of `declared`. Unless `is_default`, it applies only if
    /// `declared` is the source language.
    Language {
        declared: Option<Language>,
        field: LanguageField,
        is_default: bool,
    },
}

/// The part of a language code that an attribute holds.
#[derive(Clone, Copy)]
pub enum LanguageField {
    Tag,
    Primary,
    Region,
}

/// The languages of a translated document.
#[derive(Default)]
pub struct LanguageChange {
    pub from: Option<Language>,
    pub to: Option<Language>,
    /// The primary languages of the passages that stay untranslated.
    pub kept: BTreeSet<Language>,
}

impl Edit {
    /// Returns an edit of the language tag at `range` of `source`.
    pub fn for_language_tag(source: &str, range: Range<usize>, is_default: bool) -> Self {
        let declared = source[range.clone()].trim().parse().ok();
        Self { range, kind: EditKind::Language { declared, field: LanguageField::Tag, is_default } }
    }

    fn resolve_replacement(&self, change: &LanguageChange) -> Option<String> {
        let (declared, field, is_default) = match self.kind {
            EditKind::Replace(ref replacement) => return Some(replacement.clone()),
            EditKind::Language { declared, field, is_default } => (declared, field, is_default),
        };
        let (to, declared) = (change.to?, declared.map(Language::primary));
        // "zxx" marks content without a language, and disables spell checking.
        let is_kept = declared.is_some_and(|declared| {
            declared == to || declared.as_str() == "zxx" || change.kept.contains(&declared)
        });
        let is_source = declared == change.from.map(Language::primary);
        let region = to.as_str().split('-').skip(1).find(|subtag| subtag.len() == 2);
        (!is_kept && (is_default || is_source)).then(|| match field {
            LanguageField::Tag => to.to_string(),
            LanguageField::Primary => to.primary().to_string(),
            LanguageField::Region => region.unwrap_or("none").to_owned(),
        })
    }
}

/// Returns `source` with `edits` applied.
pub fn apply_edits<'a>(
    source: &'a str,
    edits: &[Edit],
    change: &LanguageChange,
) -> PatchedText<'a> {
    let mut text = PatchedText::new(source);
    for edit in edits {
        if let Some(replacement) = edit.resolve_replacement(change) {
            text.replace_range(edit.range.clone(), replacement);
        }
    }
    text
}
