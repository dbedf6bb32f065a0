//! Punctuation that is copied instead of translated: that at the ends of a sentence, and escapes.

use unicode_normalization::UnicodeNormalization;

use super::enclosures::{Enclosure, MarkKind, find_enclosures};
use crate::text::casing::infer_missing_terminator;
use crate::text::lexicon::Lexicon;
use crate::text::sentences::is_sentence_terminator;

const QUESTION_MARKS: [char; 3] = ['?', '？', '؟'];
const EXCLAMATION_MARKS: [char; 2] = ['!', '！'];
/// The distance up to which the other mark of a quotation is searched.
const MAX_QUOTATION_LENGTH: usize = 2000;

#[derive(Debug)]
pub struct Edges {
    /// A bracket that encloses the sentence, or a mark whose counterpart is in a later sentence.
    opening: String,
    /// The closing mark, with any punctuation after it.
    closing: String,
    /// The final punctuation that `terminator` replaces, such as `?!` or a comma. It may be empty.
    ending: String,
    /// The conventional terminator that the model reads.
    terminator: Option<char>,
    /// The quotation marks that the source escapes with a backslash, as in a string resource.
    escaped_quotes: Vec<char>,
}

impl Edges {
    /// Removes the edges from `fragments`, the texts around the spans of a sentence. `plain_text`
    /// is the sentence without symbols and entities, and `neighbors` is the text before and after
    /// it. Without a `lexicon`, no terminator is added.
    pub fn extract(
        fragments: &mut [String],
        plain_text: &str,
        neighbors: [&str; 2],
        lexicon: Option<&Lexicon>,
    ) -> Self {
        let escaped_quotes = unescape_quotes(fragments);
        // Each span is represented by a letter, so that no edge extends over a span.
        let text = fragments.join("X");
        let (start, end) = find_enclosed_range(&text, neighbors);
        let body = text[start..end].trim_end();
        let is_final_mark =
            |last| QUESTION_MARKS.contains(&last) || EXCLAMATION_MARKS.contains(&last);
        let final_marks = &body[body.trim_end_matches(is_final_mark).len()..];
        let (ending, terminator) = if final_marks.contains(QUESTION_MARKS) {
            (final_marks, final_marks.chars().find(|mark| QUESTION_MARKS.contains(mark)))
        } else if body.ends_with(',') {
            (",", Some('.'))
        } else {
            let plain_text =
                plain_text.strip_suffix(&text[body.len() + start..]).unwrap_or(plain_text);
            ("", infer_missing_terminator(plain_text, lexicon))
        };

        if let Some(last) = fragments.last_mut() {
            let removed_length = text.len() - (start + body.len() - ending.len());
            last.truncate(last.len().saturating_sub(removed_length));
        }
        let first = &mut fragments[0];
        first.drain(..start.min(first.len()));
        let to_ascii = |text: &str| text.replace('؟', "?").replace('。', ".").nfkc().collect();
        let (opening, closing) = (to_ascii(&text[..start]), to_ascii(&text[end..]));
        Self { opening, closing, ending: to_ascii(ending), terminator, escaped_quotes }
    }

    /// Returns the final character of the model input.
    pub fn get_terminator(&self, as_typed: bool) -> Option<char> {
        self.terminator.filter(|_| !as_typed || self.ending.contains('?'))
    }

    /// Returns the model's `output` with the source's final punctuation.
    pub fn restore_ending(&self, output: &str) -> String {
        let Some(terminator) = self.terminator else { return output.to_owned() };
        let is_removable = |last: char| {
            matches!(last, '.' | '。') || last == terminator || self.ending.starts_with(last)
        };
        if !self.ending.contains('?') {
            let body = output.strip_suffix(is_removable).unwrap_or(output).trim_end();
            return [body, if body.ends_with(is_sentence_terminator) { "" } else { &self.ending }]
                .concat();
        }
        let body = output.trim_end_matches(['.', '!', '?']);
        let is_question = match &output[body.len()..] {
            // Other final punctuation is the target's own, as in Greek, or ends a quotation.
            "" => !body.ends_with(char::is_alphanumeric) || self.ending == "?",
            "?" => self.ending == "?",
            ending => ending.contains('?') || self.ending == "?" && body.contains('?'),
        };
        if is_question { output.to_owned() } else { [body, &self.ending].concat() }
    }

    /// Escapes the quotation marks of `text` like those of the source.
    pub fn escape_quotes(&self, text: String) -> String {
        self.escaped_quotes
            .iter()
            .fold(text, |text, &quote| text.replace(quote, &format!("\\{quote}")))
    }

    /// Adds each enclosing mark to `translation`, unless it already has a mark of that kind there.
    pub fn enclose(&self, translation: &mut String, is_complete: bool) {
        let has_kind_of = |edge: &str, text: &str| {
            let kind = edge.chars().find_map(MarkKind::classify);
            kind.is_some_and(|kind| text.contains(|character| kind.matches(character)))
        };
        let is_punctuation = |character: char| !character.is_alphanumeric();
        let head = &translation
            [..translation.len() - translation.trim_start_matches(is_punctuation).len()];
        let tail = &translation[translation.trim_end_matches(is_punctuation).len()..];
        let [has_opening, has_closing] =
            [has_kind_of(&self.opening, head), has_kind_of(&self.closing, tail)];
        if is_complete && !has_closing {
            if self.closing.ends_with(is_sentence_terminator) {
                translation.truncate(translation.trim_end_matches('.').len());
            }
            *translation += &self.escape_quotes(self.closing.clone());
        }
        if !has_opening {
            translation.insert_str(0, &self.escape_quotes(self.opening.clone()));
        }
    }
}

/// Removes the backslashes before quotation marks, and returns the marks that had one.
fn unescape_quotes(fragments: &mut [String]) -> Vec<char> {
    let mut quotes = Vec::new();
    for (quote, escaped) in [('"', "\\\""), ('\'', "\\'")] {
        if fragments.iter().any(|text| text.contains(escaped)) {
            fragments.iter_mut().for_each(|text| *text = text.replace(escaped, &escaped[1..]));
            quotes.push(quote);
        }
    }
    quotes
}

/// Returns the start and end of `text` without the marks that enclose all of it. One of the two may
/// be in the text `before` or `after`. A complete quotation keeps its marks, for the model to adapt.
fn find_enclosed_range(text: &str, [before, after]: [&str; 2]) -> (usize, usize) {
    let end = text.trim_end_matches(is_sentence_terminator).len();
    if let [Enclosure { kind, range, content }] = &find_enclosures(text)[..]
        && range.start == 0
        && range.end >= end
    {
        let has_mark =
            |text: &str| text.chars().take(MAX_QUOTATION_LENGTH).any(|mark| kind.matches(mark));
        let before =
            &before[before.ceil_char_boundary(before.len().saturating_sub(MAX_QUOTATION_LENGTH))..];
        let continues_quotation =
            content.start == 0 && has_mark(before) || content.end == text.len() && has_mark(after);
        if *kind == MarkKind::Bracket || continues_quotation {
            return (content.start, content.end);
        }
    }
    (0, text.len())
}
