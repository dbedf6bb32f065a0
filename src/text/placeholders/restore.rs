//! Restoration of protected spans in the model output.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use super::enclosures::has_broken_enclosure;
use super::placement::{find_operand_offset, project_offset};
use super::syntax::find_placeholder_ranges;
use super::{PlaceholderMode, PreparedSentence, ProtectedSpan, append_text, is_punctuation};
use crate::sorting::CompactSort;
use crate::text::casing::capitalize;
use crate::text::names::retains_name;
use crate::text::spans::SpanKind;
use crate::text::words::find_whole_matches;

/// A translation with its protected spans restored.
#[derive(Debug, Default)]
pub struct RestoredTranslation {
    pub text: String,
    /// `text` without symbols and entities, which is the input of the output checks.
    pub plain_text: String,
    /// The kinds of the spans whose placeholders the model omitted or duplicated. A name that the
    /// model translated counts as a term.
    pub mismatched_spans: Vec<SpanKind>,
    /// Whether the model dropped a bracket, or one quotation mark of a pair.
    pub has_broken_enclosure: bool,
}

/// Replaces `range` of the model output with `span`, or deletes it if `span` is `None`.
struct Edit<'a> {
    range: Range<usize>,
    span: Option<&'a ProtectedSpan>,
}

impl Edit<'_> {
    fn has_span(&self, span: &ProtectedSpan) -> bool {
        self.span.is_some_and(|assigned| std::ptr::eq(assigned, span))
    }
}

impl PreparedSentence {
    /// Restores the spans in the model's `output`. Spans without a placeholder in `output` are
    /// inserted at an estimated position if `is_complete`, and omitted otherwise.
    pub fn restore(
        &self,
        output: &str,
        mode: PlaceholderMode,
        is_complete: bool,
    ) -> RestoredTranslation {
        let output =
            &if is_complete { self.edges.restore_ending(output) } else { output.to_owned() };
        let (source, offsets) = self.render_source(mode);
        let has_broken_enclosure = has_broken_enclosure(&source, output);
        let mut restored = RestoredTranslation { has_broken_enclosure, ..<_>::default() };
        // A lone "X" is a truncated placeholder, unless the source text contains an "X".
        let source_has_x = self.fragments.iter().any(|text| text.contains('X'));
        let partial_placeholders = find_whole_matches(output, "X")
            .filter(|_| !source_has_x && self.list_placeholders(mode).next().is_some());
        let mut edits = self.find_literal_spans(output, mode);
        let literal_count = edits.len();
        for range in find_placeholder_ranges(output).chain(partial_placeholders) {
            if is_unedited(&edits[..literal_count], &range) {
                edits.push(Edit { range, span: None });
            }
        }
        let mut missing_indices = Vec::new();
        for (index, (span, placeholder)) in self.assign_placeholders(mode).enumerate() {
            let kind = match &span.kind {
                SpanKind::Name => SpanKind::Term(span.text.clone()),
                kind => kind.clone(),
            };
            match placeholder {
                _ if edits[..literal_count].iter().any(|edit| edit.has_span(span)) => {}
                // The model may reformat a number, so the value check verifies it instead.
                Some(text) if span.is_literal_value(&text) => {
                    let is_lost = span.kind == SpanKind::Name && !retains_name(output, &text);
                    restored.mismatched_spans.extend(is_lost.then_some(kind));
                }
                Some(text) if match_placeholder(output, &mut edits, span, &text) => {}
                _ => {
                    restored.mismatched_spans.extend(placeholder.map(|_| kind));
                    missing_indices.push(index);
                }
            }
        }
        if edits.iter().any(|edit| edit.span.is_none()) {
            restored.mismatched_spans.push(SpanKind::InlineEntity);
        }
        self.remove_duplicates(output, &mut edits);
        if is_complete {
            let mut min_offset = 0;
            for index in missing_indices {
                let span = &self.spans[index];
                let offset = find_operand_offset(&source, offsets[index], &span.text, output)
                    .filter(|_| span.space_before)
                    .unwrap_or_else(|| {
                        project_offset(&source, offsets[index], span.attaches_to_next, output)
                    })
                    .max(min_offset);
                let overlapping =
                    edits.iter().find(|edit| edit.range.start < offset && offset < edit.range.end);
                min_offset = overlapping.map_or(offset, |edit| edit.range.end);
                edits.push(Edit { range: min_offset..min_offset, span: Some(span) });
            }
        }
        edits.compact_sort_by_key(|edit| (edit.range.start, edit.range.end));
        self.apply_edits(output, &edits, &mut restored);
        self.edges.enclose(&mut restored.text, is_complete);
        restored
    }

    /// Iterates over the symbols and entities whose text does not also occur outside the spans.
    fn iter_distinct_spans(&self) -> impl Iterator<Item = &ProtectedSpan> {
        self.spans.iter().filter(|span| {
            let lowercase = span.text.to_lowercase();
            !span.kind.is_content()
                && !self.fragments.iter().any(|text| text.to_lowercase().contains(&lowercase))
        })
    }

    /// Finds the symbols and entities that the model wrote itself, which keep their position.
    fn find_literal_spans(&self, output: &str, mode: PlaceholderMode) -> Vec<Edit<'_>> {
        let mut edits = Vec::new();
        if mode.replace_entities && find_placeholder_ranges(output).next().is_some() {
            return edits;
        }
        for span in self.iter_distinct_spans() {
            let normalized = String::from_iter(span.text.nfkc());
            let range =
                find_whole_matches(output, &normalized).find(|range| is_unedited(&edits, range));
            edits.extend(range.map(|range| Edit { range, span: Some(span) }));
        }
        edits
    }

    /// Deletes model-generated text that duplicates a symbol or entity.
    fn remove_duplicates(&self, output: &str, edits: &mut Vec<Edit<'_>>) {
        for span in self.iter_distinct_spans() {
            for range in find_whole_matches(output, &span.text) {
                if is_unedited(edits, &range) {
                    edits.push(Edit { range, span: None });
                }
            }
        }
    }

    fn apply_edits(&self, output: &str, edits: &[Edit<'_>], restored: &mut RestoredTranslation) {
        let RestoredTranslation { text, plain_text, .. } = restored;
        let sentinel = Edit { range: output.len()..output.len(), span: None };
        let (mut start, mut separate_words, mut needs_space) = (0, false, false);
        for edit in edits.iter().chain([&sentinel]) {
            let mut fragment = &output[start..edit.range.start];
            if separate_words {
                // A hyphen would join the next word to the preceding link or mention.
                fragment = fragment.strip_prefix('-').unwrap_or(fragment);
            }
            if text.is_empty() || text.ends_with(' ') {
                fragment = fragment.trim_start();
            }
            append_text(plain_text, fragment, true);
            let starts_word = fragment.starts_with(|first| first != ' ' && !is_punctuation(first));
            text.extend((needs_space && starts_word).then_some(' '));
            append_text(
                text,
                &self.edges.escape_quotes(self.casing.apply(fragment)),
                separate_words,
            );
            start = edit.range.end;
            (separate_words, needs_space) = (false, false);
            let Some(span) = edit.span else { continue };

            let is_word = span.kind != SpanKind::Symbol;
            if edit.range.is_empty() {
                let is_separated = text.is_empty()
                    || text.ends_with(|last: char| {
                        last == ' ' || span.attaches_to_next && !last.is_alphanumeric()
                    });
                text.extend((!is_separated && (span.space_before || is_word)).then_some(' '));
                needs_space = span.space_after || is_word;
            }
            let is_literal = output[edit.range.clone()].nfkc().eq(span.text.nfkc());
            // A code such as "H5N1" may take an affix, which would corrupt a link or mention.
            let is_code = !edit.range.is_empty() && span.text.chars().all(char::is_alphanumeric);
            separate_words = span.kind == SpanKind::InlineEntity && !is_literal && !is_code;
            append_text(text, &span.text, separate_words);
            if span.kind.is_content() {
                append_text(plain_text, &span.text, true);
            }
        }
        if edits.last().is_some_and(|edit| edit.span.is_none()) {
            text.truncate(text.trim_end_matches(' ').len());
        }
    }
}

fn is_unedited(edits: &[Edit<'_>], range: &Range<usize>) -> bool {
    edits.iter().all(|edit| edit.range.end <= range.start || range.end <= edit.range.start)
}

/// Assigns `span` to the first free occurrence of `placeholder`. Returns whether there is one.
fn match_placeholder<'a>(
    output: &str,
    edits: &mut Vec<Edit<'a>>,
    span: &'a ProtectedSpan,
    placeholder: &str,
) -> bool {
    if !span.is_encodable || placeholder != span.text {
        let mut unassigned = edits.iter_mut().filter(|edit| edit.span.is_none());
        let edit = unassigned.find(|edit| output[edit.range.clone()] == *placeholder);
        return edit.map(|edit| edit.span = Some(span)).is_some();
    }
    let mut occurrences =
        output.match_indices(placeholder).map(|(start, _)| start..start + placeholder.len());
    let Some(range) = occurrences.find(|range| is_unedited(edits, range)) else {
        return output.starts_with(&capitalize(placeholder))
            && !placeholder.starts_with(char::is_uppercase);
    };
    edits.push(Edit { range, span: Some(span) });
    true
}
