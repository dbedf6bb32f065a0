//! Compares the values of a sentence and its translation by meaning, and repairs wrong ones.
//!
//! Each text is read in its own language: `tokens` finds the numerals and the terms of its
//! `locale`, and `parser` and `phrases` turn them into values. An ambiguous form keeps all its
//! readings, so a value is wrong only if none of them has a counterpart.

mod amounts;
mod comparison;
mod cursor;
mod locale;
mod numerals;
mod parser;
mod phrases;
mod repair;
#[cfg(test)]
mod tests;
mod times;
mod tokens;
mod units;
mod value;

pub use numerals::find_number_ranges;
pub use repair::Repair;

use crate::language::Language;
use crate::sorting::CompactSort;
use comparison::ParsedText;
use numerals::{Role, parse_digit};
use repair::RepairWriter;
use times::MINUTES_PER_HALF_DAY;
use value::{Certainty, Value, ValueKind};

/// The maximum length of a text whose values are compared by meaning, which takes quadratic time.
/// Longer texts only need the same digits. A sentence from the translator is far shorter.
const MAX_TEXT_BYTES: usize = 4096;

/// The tests that pair a source's value with its wrong translation, the most reliable first.
const PAIRING_RULES: [fn(&Value, &Value) -> bool; 6] = [
    // Wrong separators.
    |left, right| left.shares_digits(right) && left.amounts != right.amounts,
    // The wrong half of the day.
    |left, right| {
        let get_clock_time = |value: &Value| Some(value.times.first()? % MINUTES_PER_HALF_DAY);
        left.kind == ValueKind::Time && get_clock_time(left) == get_clock_time(right)
    },
    Value::shares_unit,
    |left, right| left.amounts.iter().any(|&amount| right.has_amount(amount)),
    |left, right| left.kind == ValueKind::Time && right.kind == ValueKind::Time,
    // A number word is too often part of an idiom to be paired with a value of another dimension.
    |left, right| {
        let get_dimension = |value: &Value| value.units.first().map(|unit| unit.dimension);
        [left, right].iter().all(|value| value.certainty == Certainty::Certain)
            || get_dimension(left) == get_dimension(right)
    },
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReconciledValues {
    /// Sorted and disjoint.
    pub repairs: Vec<Repair>,
    /// Whether a value is still missing, added or wrong after the repairs.
    pub has_mismatch: bool,
}

impl ReconciledValues {
    /// Returns `output`, which must be the text that was reconciled, with the repairs.
    pub fn apply(&self, output: &str) -> String {
        let mut text = output.to_owned();
        for repair in self.repairs.iter().rev() {
            text.replace_range(repair.range.clone(), &repair.text);
        }
        text
    }

    /// Records `repair`, or a mismatch if there is none or it overlaps another.
    fn add_repair(&mut self, repair: Option<Repair>) {
        let is_disjoint = |new: &Repair| {
            self.repairs
                .iter()
                .all(|old| old.range.end <= new.range.start || new.range.end <= old.range.start)
        };
        match repair.filter(is_disjoint) {
            Some(repair) => self.repairs.push(repair),
            None => self.has_mismatch = true,
        }
    }
}

/// Compares the numbers, times, dates, units and codes of `source` and its translation `output`.
pub fn reconcile_values(
    source: &str,
    from: Language,
    output: &str,
    to: Language,
) -> ReconciledValues {
    let mut result = ReconciledValues::default();
    if source.len().max(output.len()) > MAX_TEXT_BYTES {
        let [source, output] = [source, output].map(|text| text.chars().filter_map(parse_digit));
        result.has_mismatch = source.ne(output);
        return result;
    }
    let source = &ParsedText::new(source, from, Role::Source);
    let target = &ParsedText::new(output, to, Role::Target);
    let mut missing = source.list_unmatched_values(target);
    let mut surplus = target.list_unmatched_values(source);
    if missing.len() == 1 {
        merge_adjacent_values(&mut surplus, output);
    }
    let writer = RepairWriter { source, target };
    for is_pair in PAIRING_RULES {
        while let Some((expected, actual)) = remove_unique_pair(&mut missing, &mut surplus, is_pair)
        {
            result.add_repair(writer.repair_value(&expected, &actual));
        }
    }
    // A translation may add a number in words: "both" for "the".
    surplus.retain(|value| value.certainty == Certainty::Certain);
    result.has_mismatch |= !missing.is_empty() && !surplus.is_empty()
        || missing.iter().any(|value| !target.may_paraphrase(value, source))
        || surplus.iter().any(|value| !source.may_paraphrase(value, target));

    for expected in source.list_stated_values() {
        // The model's guess may be right, so it is flagged rather than rewritten.
        result.has_mismatch |=
            target.list_stated_values().any(|actual| writer.has_added_afternoon(expected, actual));
        let has_wrong_affix = |actual: &&Value| writer.has_wrong_affix(expected, actual);
        if let Some(actual) = target.list_stated_values().find(has_wrong_affix) {
            result.add_repair(writer.repair_value(expected, actual));
        }
    }
    result.repairs.compact_sort_by_key(|repair| repair.range.start);
    result
}

/// Merges `values` if they are the fragments of one garbled number: "12.99,99".
fn merge_adjacent_values(values: &mut Vec<Value>, text: &str) {
    let is_adjacent = |pair: &[Value]| {
        let gap = text.get(pair[0].amount_range.end..pair[1].amount_range.start);
        gap.is_some_and(|gap| matches!(gap, "." | "," | ":" | " " | ", " | ". "))
    };
    if let [first, .., last] = &values[..]
        && values.windows(2).all(is_adjacent)
    {
        let unit_value = if last.units.is_empty() { first } else { last };
        *values = vec![Value {
            range: first.range.start..last.range.end,
            amount_range: first.amount_range.start..last.amount_range.end,
            amounts: Vec::new(),
            ..unit_value.clone()
        }];
    }
}

/// Removes a value from each list, where `is_pair` holds for the two and for no other pair with
/// either.
fn remove_unique_pair(
    left_values: &mut Vec<Value>,
    right_values: &mut Vec<Value>,
    is_pair: fn(&Value, &Value) -> bool,
) -> Option<(Value, Value)> {
    let (left_index, right_index) = left_values.iter().enumerate().find_map(|(index, left)| {
        let mut candidates =
            right_values.iter().enumerate().filter(|(_, right)| is_pair(left, right));
        let (right_index, right) = candidates.next()?;
        let is_unique = candidates.next().is_none()
            && left_values.iter().filter(|left| is_pair(left, right)).count() == 1;
        is_unique.then_some((index, right_index))
    })?;
    Some((left_values.remove(left_index), right_values.remove(right_index)))
}
