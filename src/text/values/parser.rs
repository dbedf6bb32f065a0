//! Parses the values of a text: numbers with their units, times of day, and calendar names.

use super::amounts::parse_amount;
use super::cursor::TokenCursor;
use super::locale::TermKind;
use super::times::{parse_minutes, resolve_times};
use super::tokens::Token;
use super::units::{Dimension, HOUR, MINUTE, MONTH, SECOND};
use super::value::{Certainty, Value, ValueKind};

/// The words around a number.
#[derive(Default)]
struct Affixes<'a> {
    period: Option<&'a Token>,
    prefix_unit: Option<&'a Token>,
    offset: Option<f64>,
    /// A unit, a clock word, or a word that is both.
    suffix: Option<&'a Token>,
}

/// Returns the values from `cursor` to the end of its text, in order.
pub fn parse_values(mut cursor: TokenCursor<'_>) -> Vec<Value> {
    let mut values = Vec::new();
    while let Some(token) = cursor.tokens.get(cursor.index) {
        cursor.start_index = cursor.index;
        let number = cursor.try_parse(|cursor| {
            let period = cursor.accept_term(TermKind::Period);
            let prefix_unit = cursor.accept_term(TermKind::PrefixUnit);
            let offset = cursor.accept_amount(TermKind::PrefixOffset);
            parse_number(cursor, Affixes { period, prefix_unit, offset, suffix: None })
        });
        // A prefix may be a number itself: "half".
        let number =
            number.or_else(|| cursor.try_parse(|cursor| parse_number(cursor, Affixes::default())));
        cursor.index += usize::from(number.is_none());
        // So may a name: Hebrew "שני" is Monday and two.
        values.extend(parse_single_word(token).filter(|_| cursor.index == cursor.start_index + 1));
        values.extend(number);
    }
    values
}

/// Parses a quantity or a time that follows the prefixes in `affixes`.
fn parse_number<'a>(cursor: &mut TokenCursor<'a>, mut affixes: Affixes<'a>) -> Option<Value> {
    let (mut value, is_cardinal) =
        parse_amount(cursor, affixes.offset, affixes.prefix_unit.is_some())?;
    let hours = value.numeral.as_ref().and_then(|numeral| numeral.hours);
    let hours =
        hours.or(value.amounts.first().copied().filter(|hours| (0.0..=24.0).contains(hours)));
    affixes.suffix =
        cursor.try_parse(|cursor| parse_suffix(cursor, hours.is_some(), affixes.prefix_unit));
    let suffix_unit = affixes.suffix.filter(|token| token.has_kind(TermKind::Unit));
    if let Some(token) = suffix_unit.or(affixes.prefix_unit) {
        let kind = if suffix_unit.is_some() { TermKind::Unit } else { TermKind::PrefixUnit };
        value.units.extend(token.list_units(kind));
        value.unit_range = (!token.is_doubtful()).then(|| token.range.clone());
        value.has_doubtful_unit = token.is_doubtful();
        value.has_conflicting_sign = affixes.prefix_unit.is_some_and(|prefix| {
            !prefix.list_units(TermKind::PrefixUnit).any(|unit| value.units.contains(&unit))
        });
    }
    // "100 yards/meters" has either unit.
    if let Some(dimension) = value.units.first().map(|unit| unit.dimension)
        && cursor.get_gap(cursor.index) == Some("/")
    {
        let units = cursor.tokens[cursor.index].list_units(TermKind::Unit);
        value.units.extend(units.filter(|unit| unit.dimension == dimension));
    }
    let fraction = affixes.suffix.and_then(|_| cursor.accept_amount(TermKind::SuffixOffset));
    if let Some(fraction) = fraction {
        value.add_amount(fraction);
    }
    if let Some(hours) = hours {
        parse_time(cursor, &mut value, hours + fraction.unwrap_or(0.0), &affixes);
    }

    let has_unused_period = affixes.period.is_some() && value.kind != ValueKind::Time;
    value.range = cursor.get_range_from(cursor.start_index + usize::from(has_unused_period));
    value.range.start = value.range.start.min(value.amount_range.start);
    if cursor.tokens[cursor.index - 1].is_inexact {
        value.range.end = value.amount_range.end;
    }
    let is_confirmed = value.unit_range.is_some() || value.kind == ValueKind::Time;
    // "A second" and "a minute" are interchangeable idioms.
    let is_idiom =
        value.has_amount(1.0) && value.units.iter().any(|unit| [SECOND, MINUTE].contains(unit));
    if is_cardinal && is_confirmed && !is_idiom && !value.is_stated() {
        value.certainty = Certainty::Probable;
    }
    Some(value)
}

/// Parses the unit or the clock word after a number.
fn parse_suffix<'a>(
    cursor: &mut TokenCursor<'a>,
    can_be_hour: bool,
    prefix_unit: Option<&Token>,
) -> Option<&'a Token> {
    cursor.accept_token(|token| token.has_kind(TermKind::Link));
    let token = cursor.accept_token(|_| true)?;
    let is_clock = token.has_kind(TermKind::Clock) && !token.is_inexact;
    // The sign in "3 $5 bills" belongs to the second number, and the one in "3$ 5" to the first.
    let is_next_prefix = token.has_kind(TermKind::PrefixUnit)
        && cursor.peek_token(0).is_some_and(|next| next.get_number().is_some())
        && (cursor.get_gap(cursor.index - 1) != Some("")
            || cursor.get_gap(cursor.index) == Some(""));
    let is_currency = |token: &Token, kind| {
        !token.is_doubtful()
            && token.list_units(kind).any(|unit| unit.dimension == Dimension::Currency)
    };
    let is_unit = match prefix_unit {
        // In "₹500 Euro", the reader sees the name.
        Some(prefix) => {
            is_currency(prefix, TermKind::PrefixUnit) && is_currency(token, TermKind::Unit)
        }
        None => token.has_kind(TermKind::Unit),
    };
    (can_be_hour && is_clock || is_unit && !is_next_prefix).then_some(token)
}

/// Adds the readings of `value` as the time `hours`, with the minutes and period that follow it.
/// Makes it a `Time` if its form shows that it is one.
fn parse_time<'a>(
    cursor: &mut TokenCursor<'a>,
    value: &mut Value,
    mut hours: f64,
    affixes: &Affixes<'a>,
) {
    let get_suffix = |kind| affixes.suffix.filter(|token| token.has_kind(kind));
    // A unit may also be a period: Russian "2 дня" is two days, or 2 pm.
    let (has_clock_word, unit_period) =
        (get_suffix(TermKind::Clock).is_some(), get_suffix(TermKind::Period));
    if !(has_clock_word
        || unit_period.is_some()
        || value.may_lack_unit()
        || value.units.contains(&HOUR))
    {
        return;
    }
    let mut has_minutes = value.numeral.as_ref().is_some_and(|numeral| numeral.hours.is_some());
    if has_clock_word
        && !has_minutes
        && let Some(minutes) = cursor.try_parse(parse_minutes)
    {
        value.parts = vec![hours, minutes];
        value.add_amount(minutes / 60.0);
        (hours, has_minutes) = (hours + minutes / 60.0, true);
    }
    let period = affixes.period.or_else(|| cursor.accept_term(TermKind::Period));
    let has_leading_zero = cursor.text[value.amount_range.clone()].starts_with('0');
    value.times = resolve_times(cursor, hours, period.or(unit_period), has_leading_zero);

    let has_period = period.is_some_and(|token| has_clock_word || !token.is_doubtful());
    let has_colon = value.parts.len() == 2 && value.amounts.is_empty() && has_minutes;
    // An hour without a unit cannot be a duration, as "7 heures" can.
    if has_period
        || has_colon
        || has_clock_word && value.units.is_empty() && affixes.offset.is_none()
    {
        (value.kind, value.amounts, value.units) = (ValueKind::Time, vec![], vec![]);
    } else if has_clock_word && has_minutes || affixes.offset.is_some() && value.units.is_empty() {
        value.kind = ValueKind::Time;
    }
}

/// Parses a word that is a value on its own: a name, a word for a time, or a duration.
fn parse_single_word(token: &Token) -> Option<Value> {
    let create_value = |amounts| Value::create_possible(token.range.clone(), amounts);
    if let Some(name) = token.list_terms(TermKind::Name).next() {
        // A month's name is often another word too, unless a number is beside it: "may", "mars".
        let is_probable =
            name.unit != Some(MONTH) && !token.is_doubtful() && token.get_word_amount().is_none();
        return Some(Value {
            kind: ValueKind::Name,
            certainty: if is_probable { Certainty::Probable } else { Certainty::Possible },
            units: Vec::from_iter(name.unit),
            unit_range: (!token.is_inexact).then(|| token.range.clone()),
            ..create_value(vec![name.amount])
        });
    }
    if token.has_kind(TermKind::Time) {
        let times =
            token.list_terms(TermKind::Time).map(|time| (time.amount * 60.0) as u32).collect();
        return Some(Value { times, ..create_value(vec![]) });
    }
    let unit =
        token.list_units(TermKind::Unit).find(|unit| unit.dimension == Dimension::Duration)?;
    Some(Value { units: vec![unit], ..create_value(vec![1.0]) })
}
