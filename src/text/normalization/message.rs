//! A normalized message text, with the mapping of its offsets to the original text.

use std::borrow::Cow;
use std::ops::Range;

use super::characters::{get_ascii_punctuation, get_replacement};
use super::spelling::find_respellings;
use crate::language::Language;
use crate::sorting::CompactSort;
use crate::text::sentences::find_sentence_ranges;
use crate::text::spans::{Span, SpanKind, find_overlapping_spans, iter_gaps};
use crate::text::vocabulary::VocabularyLookup;

/// A text that is rewritten in passes. Protected spans keep their bytes.
pub struct NormalizedMessage<'a> {
    pub text: Cow<'a, str>,
    /// The sorted, disjoint protected spans of `text`.
    pub spans: Vec<Span>,
    /// The sorted edits of each pass.
    passes: Vec<Vec<Edit>>,
}

/// The ranges of a replaced substring in the input and in the output of a pass.
struct Edit {
    input: Range<usize>,
    output: Range<usize>,
}

impl<'a> NormalizedMessage<'a> {
    /// Normalizes the characters outside `spans`, and replaces each delimiter with a line break,
    /// so that the texts on its two sides are translated separately.
    pub fn new(text: &'a str, spans: Vec<Span>, vocabulary: &dyn VocabularyLookup) -> Self {
        let mut replacements = Vec::new();
        for gap in iter_gaps(&spans, 0..text.len()) {
            for (offset, character) in text[gap.clone()].char_indices() {
                let range = gap.start + offset..gap.start + offset + character.len_utf8();
                let replacement = get_replacement(text, range.start).or_else(|| {
                    get_ascii_punctuation(character)
                        .filter(|_| !vocabulary.can_encode(&text[range.clone()]))
                });
                replacements.extend(replacement.map(|replacement| (range, replacement)));
            }
        }
        let (delimiters, spans): (Vec<_>, Vec<_>) =
            spans.into_iter().partition(|span| span.kind == SpanKind::Delimiter);
        replacements.extend(delimiters.into_iter().map(|span| (span.range, "\n")));
        replacements.compact_sort_by_key(|(range, _)| range.start);

        let mut message = Self { text: text.into(), spans, passes: Vec::new() };
        message.apply_replacements(replacements);
        message
    }

    /// Replaces ambiguous abbreviations and nonstandard spellings of `language`, except in spans
    /// and in the sentences for which `is_foreign` is true.
    pub fn standardize_spelling(&mut self, language: Language, is_foreign: impl Fn(&str) -> bool) {
        let mut replacements = find_respellings(&self.text, language);
        replacements.retain(|(range, _)| find_overlapping_spans(&self.spans, range).is_empty());
        if replacements.is_empty() {
            return;
        }
        let mut foreign = find_sentence_ranges(&self.text, &self.spans, language);
        let is_mixed = foreign.len() > 1;
        foreign.retain(|sentence| is_mixed && is_foreign(&self.text[sentence.clone()]));
        replacements.retain(|(range, _)| {
            let index = foreign.partition_point(|sentence| sentence.end <= range.start);
            foreign.get(index).is_none_or(|sentence| range.start < sentence.start)
        });
        self.apply_replacements(replacements);
    }

    /// Maps `range` to the original text. The result includes adjacent deleted characters.
    pub fn to_original_range(&self, range: Range<usize>) -> Range<usize> {
        self.passes.iter().rev().fold(range, |Range { start, end }, edits| {
            let map_offset = |offset: usize, preceding_count: usize| {
                edits[..preceding_count]
                    .last()
                    .map_or(offset, |edit| edit.input.end + offset.saturating_sub(edit.output.end))
            };
            let before_start = edits.partition_point(|edit| edit.output.start < start);
            let before_end =
                edits.partition_point(|edit| edit.output.start < end || edit.output.end == end);
            map_offset(start, before_start)..map_offset(end, before_end)
        })
    }

    /// Applies the sorted, disjoint `replacements`, none of which overlaps a span.
    fn apply_replacements(&mut self, replacements: Vec<(Range<usize>, impl AsRef<str>)>) {
        if replacements.is_empty() {
            return;
        }
        let (mut text, mut edits) = (String::with_capacity(self.text.len()), Vec::new());
        let mut previous_end = 0;
        for (input, replacement) in replacements {
            text += &self.text[previous_end..input.start];
            previous_end = input.end;
            let start = text.len();
            text += replacement.as_ref();
            edits.push(Edit { input, output: start..text.len() });
        }
        self.text = Cow::Owned(text + &self.text[previous_end..]);
        for Span { range, .. } in &mut self.spans {
            let preceding_count = edits.partition_point(|edit| edit.input.end <= range.start);
            if let Some(edit) = edits[..preceding_count].last() {
                let start = edit.output.end + (range.start - edit.input.end);
                *range = start..start + range.len();
            }
        }
        self.passes.push(edits);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_sentence_is_not_respelled_and_ranges_map_to_the_original() {
        let text = "im here. Ich bin im Haus. I dont go.";
        let mut message =
            NormalizedMessage { text: text.into(), spans: Vec::new(), passes: Vec::new() };
        message.standardize_spelling("en".parse().unwrap(), |sentence| sentence.starts_with("Ich"));
        assert_eq!(message.text, "I'm here. Ich bin im Haus. I don't go.");
        assert_eq!(&text[message.to_original_range(27..message.text.len())], "I dont go.");
    }
}
