//! Reads a number as a time of day.

use super::amounts::parse_amount;
use super::cursor::TokenCursor;
use super::locale::TermKind;
use super::numerals::Role;
use super::tokens::Token;
use super::units::MINUTE;

pub const MINUTES_PER_HALF_DAY: u32 = 12 * 60;

/// Parses the minutes after a clock word: "30" in "19 Uhr 30" and "7時30分".
pub fn parse_minutes(cursor: &mut TokenCursor<'_>) -> Option<f64> {
    let is_attached = cursor.get_gap(cursor.index).filter(|gap| gap.trim().is_empty())?.is_empty();
    let (minutes, is_cardinal) = parse_amount(cursor, None, false)?;
    let count = minutes.get_integer().filter(|count| *count < 60.0)?;
    if cursor
        .accept_token(|token| token.list_units(TermKind::Unit).any(|unit| unit == MINUTE))
        .is_some()
    {
        return Some(count);
    }
    // In "9 Uhr 10 km", the second number is a value of its own.
    let has_other_unit = (!is_attached || cursor.get_gap(cursor.index) == Some(""))
        && [TermKind::Unit, TermKind::Clock]
            .iter()
            .any(|&kind| cursor.clone().accept_term(kind).is_some());
    let has_two_digits = minutes.numeral.is_some_and(|numeral| numeral.digits.len() == 2);
    (!has_other_unit && (has_two_digits || is_cardinal && count >= 5.0)).then_some(count)
}

/// Returns the minutes since midnight of the two times at which a clock face shows `hours`.
pub fn list_half_day_times(hours: f64) -> [u32; 2] {
    let morning = (hours * 60.0).round() as u32 % MINUTES_PER_HALF_DAY;
    [morning, morning + MINUTES_PER_HALF_DAY]
}

/// Returns the times that `hours` with the word `period` may mean, in minutes since midnight.
pub fn resolve_times(
    cursor: &TokenCursor<'_>,
    hours: f64,
    period: Option<&Token>,
    has_leading_zero: bool,
) -> Vec<u32> {
    let [morning, afternoon] = list_half_day_times(hours);
    let literal = if (12.0..24.0).contains(&hours) { afternoon } else { morning };
    let select_times = |token: &Token, kind| {
        token.list_terms(kind).map(move |period| {
            let distance = (f64::from(morning) / 60.0 - period.amount).rem_euclid(24.0);
            match period.amount {
                // Words for the morning, afternoon and evening apply to any hour from 1 to 11.
                4.0..12.0 if morning >= 60 => morning,
                14.0..22.0 if morning >= 60 => afternoon,
                _ if (6.0..18.0).contains(&distance) => afternoon,
                _ => morning,
            }
        })
    };
    match period {
        Some(token) if hours < 13.0 => select_times(token, TermKind::Period).collect(),
        _ if hours >= 13.0 || has_leading_zero => vec![literal],
        // "Halb eins" is computed as 0:30, but means 12:30 as well.
        _ if cursor.role == Role::Source || hours < 1.0 => vec![morning, afternoon],
        // A translation has lost "pm" unless another word of the sentence expresses it.
        _ => {
            let hinted_times = cursor.tokens.iter().flat_map(|token| {
                select_times(token, TermKind::PeriodHint)
                    .chain(select_times(token, TermKind::Period))
            });
            [literal].into_iter().chain(hinted_times).collect()
        }
    }
}
