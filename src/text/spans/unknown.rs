//! Words and symbols that a model's vocabulary cannot encode.

use std::ops::Range;

use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

use super::cursor::{limit_lookahead, measure_prefix, starts_with_escaped_quote};
use crate::text::vocabulary::VocabularyLookup;
use crate::text::words::{find_word_ranges, is_latin_letter};

/// The out-of-vocabulary ranges of a text.
#[derive(Default)]
pub(super) struct UnknownRanges {
    pub words: Vec<Range<usize>>,
    pub symbols: Vec<Range<usize>>,
    /// Numbers with an unknown currency or degree sign, which must not be separated from it.
    pub amounts: Vec<Range<usize>>,
}

impl UnknownRanges {
    /// Adds the out-of-vocabulary ranges within `range` of `text`.
    pub fn scan_range(
        &mut self,
        text: &str,
        range: Range<usize>,
        vocabulary: &dyn VocabularyLookup,
    ) {
        if vocabulary.can_encode(&text[range.clone()]) {
            return;
        }
        let is_script_known = is_script_known(&text[range.clone()], vocabulary);
        let mut previous_end = range.start;
        for word in
            find_compounds(text, range.clone()).into_iter().chain(Some(range.end..range.end))
        {
            for (offset, character) in text[previous_end..word.start].char_indices() {
                let symbol = previous_end + offset..previous_end + offset + character.len_utf8();
                if vocabulary.can_encode(&text[symbol.clone()])
                    || starts_with_escaped_quote(&text[symbol.start..])
                {
                    continue;
                }
                let start =
                    self.amounts.last().map_or(0, |last| last.end).clamp(range.start, symbol.start);
                match extend_over_amount(text, start..range.end, &symbol) {
                    Some(amount) => self.amounts.push(amount),
                    None => self.symbols.push(symbol),
                }
            }
            previous_end = word.end;
            let is_translatable = is_script_known && !text[word.clone()].contains(is_latin_letter);
            if !is_translatable && !vocabulary.can_encode(&text[word.clone()]) {
                self.words.push(word);
            }
        }
    }
}

/// Whether `vocabulary` has most of the non-Latin letters of `text`. A word with a rare syllable or
/// ideograph is then translated from its other letters, since the reader cannot read a copy.
fn is_script_known(text: &str, vocabulary: &dyn VocabularyLookup) -> bool {
    let letters = text.matches(|letter: char| letter.is_alphabetic() && !is_latin_letter(letter));
    let (known, unknown): (Vec<_>, Vec<_>) =
        letters.partition(|letter| vocabulary.can_encode(letter));
    known.len() > 2 * unknown.len()
}

/// If `symbol` is the sign of an amount within `bounds`, returns the amount's range.
fn extend_over_amount(
    text: &str,
    bounds: Range<usize>,
    symbol: &Range<usize>,
) -> Option<Range<usize>> {
    let is_sign =
        |sign: char| sign == '°' || sign.general_category() == GeneralCategory::CurrencySymbol;
    let is_digit = |character: char| character.is_ascii_digit();
    let is_numeric = |character: char| is_digit(character) || ".,".contains(character);
    if !text[symbol.clone()].starts_with(is_sign) {
        return None;
    }
    let (before, after) =
        (&text[bounds.start..symbol.start], limit_lookahead(&text[symbol.end..bounds.end]));
    let preceding =
        before.strip_suffix(char::is_whitespace).filter(|_| !after.starts_with(is_digit));
    let (preceding, following) =
        (preceding.unwrap_or(before), after.strip_prefix(' ').unwrap_or(after));
    if preceding.ends_with(is_digit) && !before.ends_with('\n') {
        let number = preceding[preceding.trim_end_matches(is_numeric).len()..]
            .trim_start_matches(['.', ',']);
        let scale_length = usize::from(after.starts_with(['C', 'F']));
        return Some(bounds.start + preceding.len() - number.len()..symbol.end + scale_length);
    }
    let number = following[..measure_prefix(following, is_numeric)].trim_end_matches(['.', ',']);
    let end = symbol.end + after.len() - following.len() + number.len();
    number.starts_with(is_digit).then_some(symbol.start..end)
}

/// Returns the word ranges within `range` of `text`, with hyphenated words merged.
fn find_compounds(text: &str, range: Range<usize>) -> Vec<Range<usize>> {
    let mut compounds: Vec<Range<usize>> = Vec::new();
    for word in find_word_ranges(&text[range.clone()]) {
        let word = range.start + word.start..range.start + word.end;
        match compounds.last_mut() {
            Some(last) if &text[last.end..word.start] == "-" => last.end = word.end,
            _ => compounds.push(word),
        }
    }
    compounds
}
