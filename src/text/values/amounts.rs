//! Parses a number from digits, number words and scale words.

use super::cursor::TokenCursor;
use super::locale::TermKind;
use super::numerals::is_digit;
use super::tokens::{Token, has_no_word_boundaries};
use super::value::{Certainty, Value, ValueKind};

pub const MINUS_SIGNS: [char; 3] = ['-', '−', '–'];

/// One summand of a number: "two hundred" in "two hundred and five".
#[derive(Clone, Copy)]
struct Summand {
    amount: f64,
    /// The last scale word's multiplier, or 1.
    scale: f64,
}

/// Parses a number, of which `offset` changes the first word. Also returns whether its words are
/// a cardinal number, provided that they are a number at all.
pub fn parse_amount(
    cursor: &mut TokenCursor<'_>,
    offset: Option<f64>,
    has_prefix_unit: bool,
) -> Option<(Value, bool)> {
    let start_index = cursor.index;
    let first = cursor.accept_token(|token| {
        token.numeral.is_some()
            || token.get_word_amount().is_some()
            || token.has_kind(TermKind::Scale)
    })?;
    let mut summands = Vec::from_iter(parse_first_summand(cursor, first));
    if let Some(offset) = offset {
        let is_hour = |hour: &&mut Summand| hour.amount <= 24.0 && hour.amount.fract() == 0.0;
        summands.first_mut().filter(is_hour)?.amount += offset;
    }
    let doubtful_sum =
        (!first.is_inexact).then(|| parse_summands(cursor, &mut summands, has_prefix_unit));

    let tokens = &cursor.tokens[start_index..cursor.index];
    let mut value = Value {
        amount_range: cursor.get_range_from(start_index - usize::from(offset.is_some())),
        scale: summands.last().map(|last| last.scale).filter(|scale| *scale > 1.0),
        ..Value::default()
    };
    match (&first.numeral, tokens.len(), offset) {
        (Some(numeral), 1, None) => {
            value.kind = if numeral.is_code { ValueKind::Code } else { ValueKind::Quantity };
            value.amounts.clone_from(&numeral.amounts);
            value.parts.extend(numeral.groups.iter().filter(|_| numeral.groups.len() > 1));
            value.numeral = Some(numeral.clone());
        }
        _ => value.amounts = list_sums(cursor, first, &summands),
    }
    value.amounts.extend(doubtful_sum.flatten());

    let is_ordinal =
        |token: &Token| token.has_kind(TermKind::Ordinal) && !token.has_kind(TermKind::Number);
    let is_cardinal = !tokens.iter().any(|token| token.is_inexact || is_ordinal(token))
        && !tokens.iter().all(|token| token.has_kind(TermKind::Scale));
    let is_unambiguous = |token: &Token| {
        let word = &cursor.text[token.range.clone()];
        !token.is_doubtful() && word.strip_prefix(has_no_word_boundaries) != Some("")
    };
    if tokens.iter().any(|token| token.numeral.is_some()) {
        value.certainty = Certainty::Certain;
        apply_minus_sign(cursor, &mut value);
    } else if is_cardinal && tokens.iter().any(is_unambiguous) && value.amounts[0] > 1.0 {
        value.certainty = Certainty::Probable;
    }
    Some((value, is_cardinal))
}

/// Returns the summand that starts with the consumed token `first`. A code has none.
fn parse_first_summand(cursor: &mut TokenCursor<'_>, first: &Token) -> Option<Summand> {
    let Some(scale) = first.get_amount(TermKind::Scale) else {
        return Some(Summand { amount: first.get_number()?, scale: 1.0 });
    };
    let is_scale_first = cursor.locale.is_scale_first;
    let multiplier = cursor.try_parse(|cursor| {
        cursor.accept_token(|token| is_scale_first && !token.is_inexact)?.get_number()
    });
    Some(Summand { amount: multiplier.unwrap_or(1.0) * scale, scale })
}

/// Parses the rest of a number. If it ends before a word that may or may not be part of it, returns
/// the sum with that word.
fn parse_summands(
    cursor: &mut TokenCursor<'_>,
    summands: &mut Vec<Summand>,
    has_prefix_unit: bool,
) -> Option<f64> {
    loop {
        let (mut next_cursor, mut next_summands) = (*cursor, summands.clone());
        let token = extend_number(&mut next_cursor, &mut next_summands, has_prefix_unit)?;
        // After digits, the reading without a doubtful scale word comes first: "10k".
        let follows_digits = cursor.tokens[cursor.index - 1].numeral.is_some();
        if token.is_inexact
            || follows_digits && token.is_doubtful() && token.has_kind(TermKind::Scale)
        {
            return Some(compute_sum(&next_summands));
        }
        (*cursor, *summands) = (next_cursor, next_summands);
    }
}

/// Adds the next token to `summands` and returns it, if it continues their number.
fn extend_number<'a>(
    cursor: &mut TokenCursor<'a>,
    summands: &mut Vec<Summand>,
    has_prefix_unit: bool,
) -> Option<&'a Token> {
    let (previous, last) = (&cursor.tokens[cursor.index - 1], *summands.last()?);
    if let Some(token) = cursor.accept_term(TermKind::SuffixOffset) {
        summands.last_mut()?.amount += token.get_amount(TermKind::SuffixOffset)? * last.scale;
        return Some(token);
    }
    // Chinese joins summands with a zero: "一百零五".
    let is_conjunction = |token: &Token| {
        token.has_kind(TermKind::Conjunction) || token.get_word_amount() == Some(0.0)
    };
    let has_conjunction = last.amount >= 100.0 && cursor.accept_token(is_conjunction).is_some();
    // "m" is a million in "$5m", and a meter in "5m".
    let token = cursor.accept_token(|token| {
        (has_prefix_unit || !token.has_kind(TermKind::Unit)) && !token.has_kind(TermKind::Name)
    })?;
    if let Some(scale) = token.get_amount(TermKind::Scale) {
        let larger_count = summands.iter().take_while(|summand| summand.scale >= scale).count();
        let factors = summands.split_off(larger_count);
        let multiplier = if factors.is_empty() { 1.0 } else { compute_sum(&factors) };
        summands.push(Summand { amount: multiplier * scale, scale });
        return (scale != last.scale && (factors.is_empty() || !has_conjunction)).then_some(token);
    }

    let next_scale = cursor.peek_token(0).and_then(|next| next.get_amount(TermKind::Scale));
    let can_follow = match token.numeral {
        // "3万5000" and "2 million 500 thousand" are one number, but "5 million 2019" is not.
        Some(_) => {
            (next_scale.is_some()
                || cursor.text[..previous.range.end].ends_with(has_no_word_boundaries))
                && last.scale > 1.0
                && cursor.index > cursor.start_index + 2
                && !has_conjunction
                && cursor.get_gap(cursor.index - 1) != Some("-")
        }
        None => previous.numeral.is_none(),
    };
    let min_divisor = if cursor.locale.is_tens_first && last.amount >= 20.0 { 10.0 } else { 100.0 };
    let divisor = [last.scale, 1000.0, 100.0, min_divisor].into_iter().find(|divisor| {
        last.scale > 1.0 || *divisor > 1.0 && last.amount > 0.0 && last.amount % divisor == 0.0
    })?;
    let amount = token.get_number().filter(|amount| *amount < divisor)?;
    summands.push(Summand { amount, scale: 1.0 });
    // An article is no summand, and "one hundred and two hundred" are two numbers.
    let is_article = amount == 1.0 && token.is_doubtful();
    (can_follow && !is_article && next_scale != Some(last.scale)).then_some(token)
}

fn compute_sum(summands: &[Summand]) -> f64 {
    summands.iter().map(|summand| summand.amount).sum()
}

/// Lists the readings of the number that starts with `first` and ends at `cursor`.
fn list_sums(cursor: &TokenCursor<'_>, first: &Token, summands: &[Summand]) -> Vec<f64> {
    let sum = compute_sum(summands);
    let mut sums = vec![sum];
    // "1,500 million" keeps both readings of its digits.
    if let Some(&[used, other]) = first.numeral.as_ref().map(|numeral| &numeral.amounts[..]) {
        sums.push(sum / used * other);
    }
    // "Quatre cents" is 400, or four cents.
    let last = &cursor.tokens[cursor.index - 1];
    sums.extend(
        last.get_amount(TermKind::Scale).filter(|_| last.is_doubtful()).map(|scale| sum / scale),
    );
    // Chinese omits the last scale word: "一万五" is 15,000.

    if let [.., scaled, Summand { amount: digit @ 1.0..10.0, .. }] = summands
        && scaled.scale > 1.0
        && cursor.text[..last.range.start].ends_with(has_no_word_boundaries)
    {
        sums.push(sum + digit * (scaled.scale / 10.0 - 1.0));
    }
    sums
}

/// Negates `value` if a minus sign precedes it that is neither a hyphen nor the dash of a range.
fn apply_minus_sign(cursor: &TokenCursor<'_>, value: &mut Value) {
    // Languages with clitics attach them to digits with a hyphen, even after a space.
    if let Some(before) = cursor.text[..value.amount_range.start].strip_suffix(MINUS_SIGNS)
        && (before.is_empty() || before.ends_with([' ', '(', '"', '„', '“']))
        && !before.trim_end().ends_with(is_digit)
        && cursor.locale.clitics.is_empty()
        && !value.amounts.is_empty()
    {
        value.amount_range.start = before.len();
        value.amounts.iter_mut().for_each(|amount| *amount = -*amount);
    }
}
