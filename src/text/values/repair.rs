//! Writes a source's value in the target language, in place of a wrong one.

use std::ops::Range;

use super::comparison::ParsedText;
use super::locale::{Locale, TermKind};
use super::numerals::parse_digit;
use super::times::MINUTES_PER_HALF_DAY;
use super::tokens::has_no_word_boundaries;
use super::units::Unit;
use super::value::{Value, ValueKind};

/// A replacement of some bytes of a translation.
#[derive(Clone, Debug, PartialEq)]
pub struct Repair {
    pub range: Range<usize>,
    pub text: String,
}

pub struct RepairWriter<'a> {
    pub source: &'a ParsedText<'a>,
    pub target: &'a ParsedText<'a>,
}

impl RepairWriter<'_> {
    /// Returns the repair that turns `actual` into `expected`, unless the reading of either is in
    /// doubt.
    pub fn repair_value(&self, expected: &Value, actual: &Value) -> Option<Repair> {
        use ValueKind::{Code, Name, Quantity, Time};
        // A number may be part of an idiom for a time that the tables lack.
        let has_time_idioms = |text: &ParsedText<'_>| text.locale.has_terms(TermKind::Clock);
        let is_dotted_time = |value: &Value| {
            value.units.is_empty()
                && value.parts.len() == 2
                && value.numeral.as_ref().is_some_and(|numeral| numeral.hours.is_some())
        };
        let (range, text) = match (expected.kind, actual.kind) {
            _ if !self.source.is_reliable(expected) || !self.target.is_reliable(actual) => None,
            _ if self.target.is_in_compound(actual) => None,
            (Code, Code | Quantity) => {
                Some((actual.amount_range.clone(), self.copy_digits(expected)))
            }
            // "15.28" may be a time or a decimal, so its separator is kept.
            (Quantity, Quantity) if is_dotted_time(expected) && is_dotted_time(actual) => {
                Some((actual.amount_range.clone(), self.copy_digits(expected)))
            }
            (Time, Quantity)
                if actual.times.is_empty() || self.target.may_be_part_of_time(actual) =>
            {
                None
            }
            (Time, Quantity) if has_time_idioms(self.target) => self.repair_time(expected, actual),
            (Quantity, Time) if has_time_idioms(self.source) => self.repair_time(expected, actual),
            (Time, Time) => self.repair_time(expected, actual),
            (Quantity | Name, Name) if expected.shares_unit(actual) => {
                self.repair_name(expected, actual)
            }
            (Quantity, Quantity)
                if may_be_converted(self.source, expected, actual)
                    || may_be_converted(self.target, actual, expected) =>
            {
                None
            }
            (Quantity | Name, Quantity | Code) => self.repair_quantity(expected, actual),
            _ => None,
        }?;
        Some(Repair { range, text })
    }

    /// Whether `actual`, which has the number of `expected`, lacks its unit or adds a currency sign.
    pub fn has_wrong_affix(&self, expected: &Value, actual: &Value) -> bool {
        let is_equivalent = expected.is_equivalent(actual, false);
        let has_added_sign = actual.has_conflicting_sign && !expected.has_conflicting_sign;
        is_equivalent && (self.has_lost_unit(expected, actual) || has_added_sign)
    }

    /// Whether `actual` adds "pm" to digits that a 24-hour clock shows in the morning: "6:05 Uhr".
    pub fn has_added_afternoon(&self, expected: &Value, actual: &Value) -> bool {
        let has_minutes = expected.numeral.as_ref().is_some_and(|numeral| numeral.hours.is_some());
        let uses_half_days = |text: &ParsedText<'_>| !text.locale.half_day_names.is_empty();
        [expected, actual].iter().all(|value| value.kind == ValueKind::Time)
            && matches!(expected.times[..], [60..MINUTES_PER_HALF_DAY, afternoon] if actual.times == [afternoon])
            && has_minutes
            && self.source.locale.is_complete
            && uses_half_days(self.target)
            && !uses_half_days(self.source)
            && !self.source.has_day_period()
    }

    /// Whether `actual` lacks the unit of `expected`. A measure before a word in a script other
    /// than Latin is exempt, since those have many abbreviations that the tables lack.
    fn has_lost_unit(&self, expected: &Value, actual: &Value) -> bool {
        let Some(unit_range) = expected.unit_range.clone() else { return false };
        let written = &self.source.text[unit_range];
        let is_symbol = Locale::is_symbol(written);
        // Shorter abbreviations are often other words.
        let is_known_name = written.chars().count() > 2
            && self.source.locale.is_complete
            && self.target.locale.is_complete;
        let next = self.target.get_next_character(actual);
        actual.units.is_empty()
            && self.target.lacks_unit(expected)
            && expected.units.iter().any(|&unit| self.find_unit_name(unit).is_some())
            && (is_symbol || is_known_name)
            && (is_symbol && expected.is_money() || next.is_ascii())
    }

    /// Returns the number of `value` as the source writes it, but with ASCII digits.
    fn copy_digits(&self, value: &Value) -> String {
        let characters = self.source.text[value.amount_range.clone()].chars();
        characters.map(|character| parse_digit(character).unwrap_or(character)).collect()
    }

    fn repair_name(&self, expected: &Value, actual: &Value) -> Option<(Range<usize>, String)> {
        let name = self.target.locale.find_spelling(|term| {
            term.kind == TermKind::Name
                && term.unit.as_slice() == actual.units
                && expected.has_amount(term.amount)
        })?;
        Some((actual.range.clone(), name.to_owned()))
    }

    fn repair_time(&self, expected: &Value, actual: &Value) -> Option<(Range<usize>, String)> {
        let time = *expected.times.first()?;
        let is_ambiguous = expected.times.iter().any(|other| *other != time);
        let half_day =
            self.target.locale.half_day_names.get((time / MINUTES_PER_HALF_DAY) as usize);
        let hour =
            if is_ambiguous || half_day.is_some() { (time / 60 + 11) % 12 + 1 } else { time / 60 };
        let digits = format!("{hour}:{:02}", time % 60);
        let text = match half_day.filter(|_| !is_ambiguous) {
            Some(name) => format!("{digits} {name}"),
            None => self.target.locale.time_pattern.unwrap_or("{}").replace("{}", &digits),
        };
        // The model may copy the first word of an idiom: "Halb six" for "halb acht".
        let first_word = self.source.text[expected.range.clone()].split(' ').next()?;
        let before = self.target.text[..actual.range.start].strip_suffix(' ').unwrap_or_default();
        let last_word = before.rsplit(' ').next()?;
        let is_copied = expected.numeral.is_none() && last_word.eq_ignore_ascii_case(first_word);
        let start = if is_copied { before.len() - last_word.len() } else { actual.range.start };
        Some((start..actual.range.end, text))
    }

    fn repair_quantity(&self, expected: &Value, actual: &Value) -> Option<(Range<usize>, String)> {
        let is_amount_right = !actual.has_trailing_part
            && actual.amounts.first().is_some_and(|&amount| expected.has_amount(amount));
        let number = match expected.amounts[..] {
            _ if is_amount_right => self.target.text[actual.amount_range.clone()].to_owned(),
            [amount] if actual.amounts.len() <= 1 => self.format_number(amount, expected),
            _ => return None,
        };
        let needs_unit = match actual.unit_range {
            // A unit that is inferred or doubtful is never replaced.
            None => self.has_lost_unit(expected, actual),
            Some(_) => {
                let is_singular =
                    actual.numeral.is_none() && actual.amounts.iter().any(|amount| *amount <= 1.0);
                actual.has_trailing_part
                    || actual.has_conflicting_sign
                    || !expected.units.is_empty() && (is_singular || !expected.shares_unit(actual))
            }
        };
        if !needs_unit {
            let has_right_unit =
                expected.may_lack_unit() || actual.may_lack_unit() || expected.shares_unit(actual);
            return (has_right_unit && !is_amount_right)
                .then(|| self.update_ordinal_suffix(actual.amount_range.clone(), number));
        }
        // The next word may be a wrong unit, as in "10 drops" for "10 ml".
        let can_precede_word =
            actual.unit_range.is_some() || expected.is_money() && self.target.locale.is_complete;
        let text = self.attach_unit(&number, expected)?;
        (can_precede_word || !self.target.get_next_character(actual).is_alphanumeric())
            .then(|| (actual.range.clone(), text))
    }

    /// Formats `amount` with the precision and grouping that `value` has in the source.
    fn format_number(&self, amount: f64, value: &Value) -> String {
        let text = match &value.numeral {
            Some(numeral) => format!("{:.*}", numeral.decimal_count, amount.abs()),
            None => format!("{:.3}", amount.abs()).trim_end_matches('0').to_owned(),
        };
        let (integer, decimals) = text.split_once('.').unwrap_or((&text, ""));
        let is_grouped = value.numeral.as_ref().map_or(integer.len() > 4, |numeral| {
            numeral.groups.len() > 1 + usize::from(numeral.decimal_count > 0)
        });
        let mut number = String::from(if amount < 0.0 { "-" } else { "" });
        for (index, digit) in integer.char_indices() {
            if is_grouped && index > 0 && (integer.len() - index) % 3 == 0 {
                number += self.target.locale.group_separator.unwrap_or("\u{A0}");
            }
            number.push(digit);
        }
        if !decimals.is_empty() {
            number += self.target.locale.decimal_separators.first().unwrap_or(&".");
        }
        number + decimals
    }

    /// Extends the replacement of `range` by `number` over an ordinal suffix: "2nd" becomes "3rd".
    fn update_ordinal_suffix(&self, range: Range<usize>, number: String) -> (Range<usize>, String) {
        let suffixes = &self.target.locale.ordinal_suffixes;
        let old_suffix =
            suffixes.iter().find(|suffix| self.target.text[range.end..].starts_with(**suffix));
        let (Some(old_suffix), Ok(ordinal)) = (old_suffix, number.parse::<usize>()) else {
            return (range, number);
        };
        let suffix =
            suffixes.get(ordinal % 10).filter(|_| ordinal / 10 % 10 != 1).unwrap_or(&suffixes[0]);
        (range.start..range.end + old_suffix.len(), number + suffix)
    }

    /// Writes `number` with the unit of `value`: its symbol if the source has one, else its name.
    fn attach_unit(&self, number: &str, value: &Value) -> Option<String> {
        let written = &self.source.text[value.unit_range.clone()?];
        let unit = value.units[0];
        if Locale::is_symbol(written) {
            let is_prefix = value.is_money()
                && self.target.locale.is_currency_first
                && !written.ends_with(char::is_alphabetic);
            return Some(if is_prefix {
                format!("{written}{number}")
            } else {
                format!("{number} {written}")
            });
        }
        // The tables' first form is a plural.
        let name = self.find_unit_name(unit).filter(|_| !value.has_amount(1.0))?;
        // "Pounds" are a weight or a currency, which the target language may name differently.
        let is_unambiguous = value
            .units
            .iter()
            .all(|&other| self.find_unit_name(other) == Some(name) || other.is_compatible(unit));
        let space = if name.starts_with(has_no_word_boundaries) { "" } else { " " };
        is_unambiguous.then(|| format!("{number}{space}{name}"))
    }

    fn find_unit_name(&self, unit: Unit) -> Option<&'static str> {
        self.target
            .locale
            .find_spelling(|term| term.kind == TermKind::Unit && term.unit == Some(unit))
    }
}

/// Whether `value` of `text` may be a correct conversion of `other` that the tables cannot verify:
/// "2 cups" for "480 ml", or a number with an unknown scale word.
fn may_be_converted(text: &ParsedText<'_>, value: &Value, other: &Value) -> bool {
    let has_written_unit = other.unit_range.is_some() || other.has_doubtful_unit;
    let has_unknown_unit = match (&value.unit_range, value.units.first(), other.units.first()) {
        (Some(_), Some(unit), Some(other_unit)) => {
            unit.dimension != other_unit.dimension || value.is_money()
        }
        (Some(_), ..) => false,
        (None, ..) => text.get_next_character(value).is_alphabetic() || value.has_doubtful_unit,
    };
    let is_same_number =
        value.shares_digits(other) || value.amounts.iter().any(|&amount| other.has_amount(amount));
    has_written_unit && has_unknown_unit && !value.shares_unit(other) && !is_same_number
        || !text.locale.is_complete && value.scale.is_none() && other.scale.is_some()
}
