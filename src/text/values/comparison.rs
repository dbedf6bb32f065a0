//! Finds the values of one text that the other text lacks.

use std::ops::Range;

use super::cursor::TokenCursor;
use super::locale::{Locale, TermKind};
use super::numerals::Role;
use super::phrases::find_values;
use super::tokens::{Token, split_tokens};
use super::units::{Dimension, MONTH};
use super::value::{Certainty, Value, ValueKind};
use crate::language::Language;
use crate::text::words::is_unspaced;

/// The largest number that a translation may paraphrase without a number word: "both", "a".
const MAX_IMPLICIT_NUMBER: f64 = 2.0;
/// The largest number in words whose absence is not reported: "the three of us", "a dozen".
const MAX_OMISSIBLE_WORD_NUMBER: f64 = 12.0;
/// The largest number that is assumed to be spelled out in a language without number words.
const MAX_UNKNOWN_WORD_NUMBER: f64 = 100.0;

/// A source or its translation, with its values.
pub struct ParsedText<'a> {
    pub text: &'a str,
    pub locale: &'static Locale,
    tokens: Vec<Token>,
    values: Vec<Value>,
}

impl<'a> ParsedText<'a> {
    pub fn new(text: &'a str, language: Language, role: Role) -> Self {
        let locale = Locale::for_language(language);
        let tokens = split_tokens(text, locale, role);
        let cursor = TokenCursor { text, tokens: &tokens, locale, role, start_index: 0, index: 0 };
        Self { text, locale, values: find_values(cursor), tokens }
    }

    pub fn list_stated_values(&self) -> impl Iterator<Item = &Value> {
        self.values.iter().filter(|value| value.is_stated())
    }

    /// Returns the first character after `value` and its spacing, or a period at the text's end.
    pub fn get_next_character(&self, value: &Value) -> char {
        self.text[value.range.end..].trim_start_matches([' ', '-']).chars().next().unwrap_or('.')
    }

    fn has_time(&self) -> bool {
        let indicates_time = |token: &Token| {
            !token.is_inexact
                && (token.has_kind(TermKind::Clock) || token.has_kind(TermKind::TimeZone))
        };
        self.values.iter().any(|value| value.kind == ValueKind::Time)
            || self.tokens.iter().any(indicates_time)
    }

    /// Lists the stated values that have no counterpart in `other`. A counterpart may serve several
    /// values, since a translation may repeat a number or state it once.
    pub fn list_unmatched_values(&self, other: &Self) -> Vec<Value> {
        let has_time = self.has_time() || other.has_time();
        let has_counterpart = |value: &&Value| {
            let is_counterpart = |candidate: &Value| {
                (value.certainty > Certainty::Derived || candidate.certainty > Certainty::Derived)
                    && value.is_equivalent(candidate, has_time)
            };
            other.values.iter().any(is_counterpart) || other.find_parts(value).is_some()
        };
        let mut ranges =
            Vec::from_iter(other.values.iter().filter_map(|value| self.find_parts(value)));
        ranges.extend(self.values.iter().filter(has_counterpart).map(|value| value.range.clone()));
        let is_unmatched = |value: &&Value| !ranges.iter().any(|range| value.is_within(range));
        self.list_stated_values().filter(is_unmatched).cloned().collect()
    }

    /// Returns the bytes of the consecutive numbers that are the parts of `whole`. A day and a
    /// month may be in either order.
    fn find_parts(&self, whole: &Value) -> Option<Range<usize>> {
        if whole.parts.is_empty() {
            return None;
        }
        let values = Vec::from_iter(self.list_stated_values());
        let is_part = |(value, &part): (&&Value, &f64)| {
            value.kind != ValueKind::Time && value.has_amount(part)
        };
        let window = values.windows(whole.parts.len()).find(|window| {
            let is_date = window.iter().any(|value| value.units.contains(&MONTH));
            window.iter().zip(&whole.parts).all(is_part)
                || is_date && window.iter().rev().zip(&whole.parts).all(is_part)
        })?;
        Some(window.first()?.range.start..window.last()?.range.end)
    }

    /// Whether this text may express `value` of `other` in a way that the tables lack.
    pub fn may_paraphrase(&self, value: &Value, other: &Self) -> bool {
        let has_all_words = self.locale.is_complete && other.locale.is_complete;
        // Chinese and Japanese add a counted "2" to pairs and duals.
        let uses_spaces = !other.text.contains(is_unspaced);
        let max_amount = match value.certainty {
            // The complete tables list the words for two, such as "both".
            Certainty::Certain if has_all_words && uses_spaces => 1.0,
            Certainty::Certain if self.locale.has_terms(TermKind::Number) => MAX_IMPLICIT_NUMBER,
            Certainty::Certain => MAX_UNKNOWN_WORD_NUMBER,
            _ if !has_all_words || value.has_amount(0.5) => return true,
            _ if value.kind == ValueKind::Name => 0.0,
            _ => MAX_OMISSIBLE_WORD_NUMBER,
        };
        value.get_integer().is_some_and(|amount| amount <= max_amount)
    }

    /// Whether this text names a period of the day, or has a time that fixes one.
    pub fn has_day_period(&self) -> bool {
        let is_period = |token: &Token| {
            token.has_kind(TermKind::Period) || token.has_kind(TermKind::PeriodHint)
        };
        self.tokens.iter().any(is_period)
            || self
                .values
                .iter()
                .any(|value| value.kind == ValueKind::Time && value.times.len() == 1)
    }

    /// Whether a hyphen joins `value` of this text to a preceding number word, which a repair would
    /// leave behind: "three-quarter hour".
    pub fn is_in_compound(&self, value: &Value) -> bool {
        let is_joined = |token: &Token| {
            token.get_word_amount().is_some()
                && self.text.get(token.range.end..value.range.start) == Some("-")
        };
        self.tokens.iter().any(is_joined)
    }

    /// Whether `value` of this text is read reliably enough for a repair.
    pub fn is_reliable(&self, value: &Value) -> bool {
        value.certainty == Certainty::Certain
            || value.kind == ValueKind::Name
            || self.locale.is_complete
    }

    /// Whether `value` of this text may be only the hour of a longer phrase: "four before seven".
    pub fn may_be_part_of_time(&self, value: &Value) -> bool {
        let contains_value =
            |other: &Value| other.range != value.range && value.is_within(&other.range);
        self.text[value.range.end..].starts_with('-')
            || self.values.iter().any(|other| !other.times.is_empty() && contains_value(other))
    }

    /// Whether this text names no unit of the kind that `value` of the other text has. Durations
    /// are exempt, since ages and dates often have a unit in only one language.
    pub fn lacks_unit(&self, value: &Value) -> bool {
        let mut units =
            self.tokens.iter().flat_map(|token| token.terms).filter_map(|term| term.unit);
        value.unit_range.is_some()
            && value
                .units
                .iter()
                .all(|unit| !matches!(unit.dimension, Dimension::Duration | Dimension::Weekday))
            && !units.any(|unit| {
                value
                    .units
                    .iter()
                    .any(|other| other.dimension == unit.dimension || other.is_compatible(unit))
            })
    }
}
