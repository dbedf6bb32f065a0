//! Adds the readings that depend on a value's neighbors: dates, ranges, and multi-part numbers.

use std::ops::Range;

use super::amounts::MINUS_SIGNS;
use super::cursor::TokenCursor;
use super::locale::TermKind;
use super::parser::parse_values;
use super::times::{MINUTES_PER_HALF_DAY, list_half_day_times};
use super::tokens::Token;
use super::units::{DAY, Dimension, HOUR, MINUTE, MONTH};
use super::value::{Certainty, Value, ValueKind};
use crate::sorting::CompactSort;
use crate::text::words::find_word_ranges;

/// The maximum distance in bytes between the parts of a date or a range: "th of ", " hasta ".
const MAX_GAP_BYTES: usize = 7;

/// Returns the values of the cursor's text: first those that it states, in order, then further
/// readings of them.
pub fn find_values(cursor: TokenCursor<'_>) -> Vec<Value> {
    let mut values = parse_values(cursor);
    mark_numeric_dates(&cursor, &mut values);
    let mut readings: Vec<Value> = Vec::new();
    for index in 1..values.len() {
        let [left, right] = &mut values[index - 1..=index] else { continue };
        let Some(gap) = cursor.text.get(left.range.end..right.range.start) else { continue };
        if gap.len() <= MAX_GAP_BYTES {
            mark_named_date(left, right);
            mark_named_date(right, left);
            readings.extend(complete_range_start(left, right));
        }
        // A reading that ends with `left` continues: "1 9 8 4".
        let previous = readings.iter().rfind(|reading| {
            reading.range.end == left.range.end && reading.get_integer().is_some()
        });
        let extended = previous.and_then(|previous| concatenate_words(&cursor, previous, right));
        readings.extend(extended.into_iter().chain(concatenate_words(&cursor, left, right)));
        readings.extend(add_measures(&cursor, left, right));
        if let Some(mut time) = combine_time(&cursor, left, right) {
            if time.kind == ValueKind::Time {
                time.certainty = left.certainty.max(Certainty::Probable);
                // The numbers in "ten past seven" are no counterparts of "ten to seven".
                (*left, *right) = (Value { range: left.range.clone(), ..Value::default() }, time);
            } else {
                readings.push(time);
            }
        }
        readings.extend(divide_fraction(&cursor, &values[..=index]));
    }
    readings.extend(
        values
            .iter()
            .filter(|value| value.is_stated())
            .flat_map(|value| list_variants(&cursor, value)),
    );
    readings.extend(find_roman_numerals(cursor.text));
    values.extend(readings);
    values
}

/// Returns the token between two values, or `Some(None)` if they are adjacent. Returns `None` if
/// other words are between them.
fn get_connector<'a>(
    cursor: &TokenCursor<'a>,
    left: &Value,
    right: &Value,
) -> Option<Option<&'a Token>> {
    let gap = cursor.text.get(left.range.end..right.range.start)?;
    let word = gap.trim_matches([' ', '-', ':']);
    let index = cursor.tokens.partition_point(|token| token.range.start < left.range.end);
    let token = cursor.tokens.get(index).filter(|token| cursor.text[token.range.clone()] == *word);
    (word.is_empty() || token.is_some() || cursor.locale.clitics.contains(&word)).then_some(token)
}

fn join_ranges(left: &Value, right: &Value) -> Range<usize> {
    left.range.start..right.range.end
}

/// Gives the day and the month of each date such as "24.12." or "2025-12-24" their units, unless
/// their order is ambiguous.
fn mark_numeric_dates(cursor: &TokenCursor<'_>, values: &mut [Value]) {
    for index in 1..values.len() {
        let get_gap = |index: usize| {
            cursor.text.get(values.get(index)?.range.end..values.get(index + 1)?.range.start)
        };
        let is_year = |index: usize| {
            let numeral = values.get(index).and_then(|value| value.numeral.as_ref());
            numeral.is_some_and(|numeral| numeral.digits.len() == 4 && numeral.groups.len() == 1)
        };
        let Some(separator @ ("." | "/" | "-")) = get_gap(index - 1) else { continue };
        let previous_gap = index.checked_sub(2).and_then(get_gap);
        let rest = &cursor.text[values[index].range.end..];
        let has_year = get_gap(index) == Some(separator) && is_year(index + 1);
        let has_period = separator == "." && rest.starts_with('.') && get_gap(index) != Some(".");
        let (day, month) = match previous_gap == Some(separator) {
            true if is_year(index - 2) => (index, index - 1),
            false if has_year && values[index].get_integer() > Some(12.0) => (index, index - 1),
            false if cursor.locale.is_day_first && (has_year || has_period) => (index - 1, index),
            false if has_year && values[index - 1].get_integer() > Some(12.0) => (index - 1, index),
            _ => continue,
        };
        if is_day(&values[day]) && is_day(&values[month]) && values[month].amounts[0] <= 12.0 {
            values[day].units.push(DAY);
            values[month].units.push(MONTH);
        }
    }
}

fn is_day(value: &Value) -> bool {
    value.units.is_empty() && value.get_integer().is_some_and(|day| (1.0..=31.0).contains(&day))
}

/// Marks a number beside a month's name as its day, and the name as a month rather than a word.
fn mark_named_date(month: &mut Value, number: &mut Value) {
    if month.kind == ValueKind::Name
        && month.units == [MONTH]
        && number.certainty == Certainty::Certain
    {
        if month.unit_range.is_some() {
            month.certainty = Certainty::Probable;
        }
        if is_day(number) {
            (number.units, number.times) = (vec![DAY], vec![]);
        }
    }
}

/// Adds the scale of a range's `end` to the readings of its `start`: "4 to 5 million". Returns
/// `start` with the unit of `end`: "328 to 820 feet".
fn complete_range_start(start: &mut Value, end: &Value) -> Option<Value> {
    if start.scale.is_none() && (start.units.is_empty() || start.shares_unit(end)) {
        start
            .amounts
            .extend(start.amounts.first().zip(end.scale).map(|(amount, scale)| amount * scale));
    }
    // "10:00-11:00 pm" starts at 22:00, and "9:00-5:00 pm" at 9:00.
    if let (ValueKind::Time, &[morning, afternoon], Some(end_time)) =
        (start.kind, &start.times[..], end.times.iter().min())
        && afternoon == morning + MINUTES_PER_HALF_DAY
        && afternoon < *end_time
    {
        start.times = vec![afternoon];
    }
    let value = Value::create_possible(start.range.clone(), start.amounts.clone());
    (start.units.is_empty() && end.unit_range.is_some())
        .then(|| Value { units: end.units.clone(), ..value })
}

/// Reads two numbers in words as the digits of one: "nineteen eighty-four", "two point five".
fn concatenate_words(cursor: &TokenCursor<'_>, left: &Value, right: &Value) -> Option<Value> {
    let (integer, suffix) =
        (left.get_integer()?, right.get_integer()? / right.scale.unwrap_or(1.0));
    let concatenation: f64 = format!("{integer}{suffix}").parse().ok()?;
    let decimal: f64 = format!("{integer}.{suffix}").parse().ok()?;
    let amounts = match get_connector(cursor, left, right)? {
        _ if left.numeral.is_some() || right.numeral.is_some() || !left.units.is_empty() => {
            return None;
        }
        Some(token) if token.has_kind(TermKind::DecimalPoint) => {
            vec![decimal * right.scale.unwrap_or(1.0)]
        }
        Some(token) if !token.has_kind(TermKind::Conjunction) => return None,
        _ if !cursor.locale.is_complete => vec![integer + suffix, concatenation],
        _ => vec![concatenation, decimal],
    };
    Some(Value::create_derived(join_ranges(left, right), amounts))
}

/// Reads "1 hour and 30 minutes" or "3 euros 50" as one quantity.
fn add_measures(cursor: &TokenCursor<'_>, left: &Value, right: &Value) -> Option<Value> {
    get_connector(cursor, left, right)?;
    let (&unit, &amount) = (left.units.first()?, right.amounts.first()?);
    let addend = match right.units.first() {
        Some(other) => other.convert_amount(amount, unit).filter(|addend| *addend < 1.0)?,
        None if unit.dimension == Dimension::Duration => return None,
        None => amount / 100.0,
    };
    let sum = Value::create_derived(join_ranges(left, right), vec![left.amounts.first()? + addend]);
    Some(Value { units: vec![unit], ..sum })
}

/// Reads "ten past seven", "las ocho menos diez" or "seven thirty" as a time. Its kind is `Time`
/// only if the phrase has no other meaning.
fn combine_time(cursor: &TokenCursor<'_>, left: &Value, right: &Value) -> Option<Value> {
    let connector = get_connector(cursor, left, right)?;
    let minutes_first = connector.and_then(|token| token.get_amount(TermKind::MinutesFirst));
    let (minutes, hour, sign) = match (connector, minutes_first) {
        (_, Some(sign)) => (left, right, sign),
        (Some(token), None) => (right, left, token.get_amount(TermKind::HourFirst)?),
        (None, None) => (right, left, 1.0),
    };
    let has_minute_unit = minutes.units.contains(&MINUTE);
    let count = minutes
        .get_integer()
        .filter(|count| *count < 60.0 && (has_minute_unit || minutes.units.is_empty()))?;
    let add_minutes = |&time: &u32| (f64::from(time) + sign * count).rem_euclid(24.0 * 60.0) as u32;
    let is_idiom = minutes_first.is_some()
        && connector.is_some_and(|token| !token.is_doubtful())
        && (count % 5.0 == 0.0 && count < 30.0 || has_minute_unit)
        && hour.units.is_empty();
    (!hour.times.is_empty()).then(|| Value {
        kind: if is_idiom { ValueKind::Time } else { ValueKind::Quantity },
        times: hour.times.iter().map(add_minutes).collect(),
        ..Value::create_derived(join_ranges(left, right), vec![])
    })
}

/// Reads the last of `values` as the denominator of "3/4", "29 3/4" or "three fourths".
fn divide_fraction(cursor: &TokenCursor<'_>, values: &[Value]) -> Option<Value> {
    let [preceding @ .., numerator, denominator] = values else { return None };
    let gap = cursor.text.get(numerator.range.end..denominator.range.start)?;
    let is_spelled = denominator.certainty == Certainty::Possible && matches!(gap, " " | "-");
    let fraction = numerator.get_integer()? / denominator.get_integer()?;
    let whole = preceding.last().filter(|whole| get_connector(cursor, whole, numerator).is_some());
    let amount = whole.and_then(Value::get_integer).map(|whole| whole + fraction);
    let mut value =
        Value::create_derived(join_ranges(whole.unwrap_or(numerator), denominator), vec![fraction]);
    value.amounts.extend(amount);
    ((gap == "/" || is_spelled) && fraction < 1.0).then_some(value)
}

/// Lists the other numbers that a translation may write for `value`.
fn list_variants(cursor: &TokenCursor<'_>, value: &Value) -> Vec<Value> {
    let create_variant = |amounts| Value::create_derived(value.range.clone(), amounts);
    let exact_tokens = cursor.tokens.iter().filter(|token| !token.is_inexact);
    let mut variants = Vec::new();
    let mut origins =
        Vec::from_iter(exact_tokens.clone().flat_map(|token| token.list_terms(TermKind::Origin)));
    origins.compact_sort_by(|left, right| left.amount.total_cmp(&right.amount));
    origins.dedup();
    for origin in origins {
        variants.push(if origin.unit == Some(HOUR) {
            let hours = value.times.iter().map(|&time| f64::from(time) / 60.0 + origin.amount);
            let times = hours.flat_map(list_half_day_times).collect();
            Value { times, ..create_variant(vec![]) }
        } else {
            create_variant(value.amounts.iter().map(|amount| amount + origin.amount).collect())
        });
    }
    let Some(&amount) = value.amounts.first() else { return variants };
    // A dash that was read as a hyphen may be a minus sign.
    let follows_dash = cursor.text[..value.amount_range.start].ends_with(MINUS_SIGNS);
    if follows_dash || exact_tokens.clone().any(|token| token.has_kind(TermKind::Minus)) {
        variants.push(create_variant(vec![-amount]));
    }
    // The 1980s are also the 80s of the 20th century.
    if value.is_year() && amount % 100.0 > 0.0 {
        variants.push(create_variant(vec![amount % 100.0]));
    }
    if value.is_year() && amount % 10.0 == 0.0 {
        variants.push(create_variant(vec![(amount / 100.0).floor() + 1.0]));
    }
    variants
}

fn find_roman_numerals(text: &str) -> impl Iterator<Item = Value> + '_ {
    find_word_ranges(text).filter_map(|range| {
        let parse_letter = |letter| match letter {
            'I' | 'І' => Some(1.0),
            'V' => Some(5.0),
            'X' | 'Х' => Some(10.0),
            _ => None,
        };
        let word = text[range.clone()].trim_end_matches(char::is_lowercase);
        let digits: Vec<f64> = word.chars().map(parse_letter).collect::<Option<_>>()?;
        let signed = digits.iter().enumerate().map(|(index, &digit)| {
            if digits.get(index + 1).is_some_and(|&next| next > digit) { -digit } else { digit }
        });
        // A short suffix is allowed, as in French "XIXe". "I" and "In" are words.
        (word != "I" && range.len() - word.len() < 2 * digits.len())
            .then(|| Value::create_possible(range, vec![signed.sum()]))
    })
}
