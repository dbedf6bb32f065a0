//! Estimation of the target position of a span that is absent from the model output.

use std::ops::Range;

use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

use crate::text::sentences::find_clause_starts;
use crate::text::words::{compute_weighted_length, find_word_ranges, is_unspaced};

/// Maps `offset` in `source` to the same relative position in `target`: within the corresponding
/// clause if the clause counts are equal, and within the sentence otherwise. The result is a word
/// start if `attaches_to_next`, and a word end otherwise.
pub fn project_offset(source: &str, offset: usize, attaches_to_next: bool, target: &str) -> usize {
    let (source_clauses, target_clauses) = (find_clause_ranges(source), find_clause_ranges(target));
    let (source_range, target_range) = if source_clauses.len() == target_clauses.len() {
        // At a clause start, a span attached to the previous word belongs to the previous clause.
        let limit = offset + usize::from(attaches_to_next);
        let index = source_clauses.partition_point(|clause| clause.start < limit).saturating_sub(1);
        (source_clauses[index].clone(), target_clauses[index].clone())
    } else {
        (0..source.len(), 0..target.len())
    };
    let to_fraction = |text: &str, offset: usize| {
        compute_weighted_length(&text[..offset]) / compute_weighted_length(text).max(1.0)
    };
    let clause_offset = offset.min(source_range.end) - source_range.start;
    let source_fraction = to_fraction(&source[source_range], clause_offset);

    let clause = &target[target_range.clone()];
    let distance = |&offset: &usize| (to_fraction(clause, offset) - source_fraction).abs();
    let nearest = find_word_ranges(clause)
        .map(|word| if attaches_to_next { word.start } else { word.end })
        .filter(|&offset| is_insertion_point(clause, offset, attaches_to_next))
        .min_by(|left, right| distance(left).total_cmp(&distance(right)));
    target_range.start + nearest.unwrap_or(if attaches_to_next { 0 } else { clause.len() })
}

/// If `symbol` is an operator, such as `<`, and a number follows it at `offset` of `source`, returns
/// the start of the only word of `target` that has the same digits.
pub fn find_operand_offset(
    source: &str,
    offset: usize,
    symbol: &str,
    target: &str,
) -> Option<usize> {
    let get_digits = |word: &str| String::from_iter(word.matches(char::is_numeric));
    let is_operator =
        symbol.chars().all(|sign| sign.general_category() == GeneralCategory::MathSymbol);
    let digits = get_digits(source[offset..].split_whitespace().next()?);
    if !is_operator || digits.is_empty() {
        return None;
    }
    let mut word_start = 0;
    let mut starts = target.split_inclusive(char::is_whitespace).filter_map(|word| {
        word_start += word.len();
        (get_digits(word) == digits && !word.contains(is_unspaced))
            .then_some(word_start - word.len())
    });
    starts.next().filter(|_| starts.next().is_none())
}

fn find_clause_ranges(text: &str) -> Vec<Range<usize>> {
    let starts =
        Vec::from_iter([0].into_iter().chain(find_clause_starts(text)).chain([text.len()]));
    starts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

/// Whether the word boundary at `offset` is outside tokens like "don't", "E-Mail" or "19:30".
fn is_insertion_point(text: &str, offset: usize, attaches_to_next: bool) -> bool {
    let is_relevant = |character: &char| character.is_whitespace() || character.is_alphanumeric();
    let (mut before, mut after) = (text[..offset].chars().rev(), text[offset..].chars());
    let (inner, outer) = match attaches_to_next {
        true => (after.next(), before.find(is_relevant)),
        false => (before.next(), after.find(is_relevant)),
    };
    inner.is_some_and(is_unspaced)
        || outer.is_none_or(|outer| outer.is_whitespace() || is_unspaced(outer))
}
