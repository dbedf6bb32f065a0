//! Numbers that are written in digits, in any script and with any separators.

use std::ops::Range;

use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

use super::locale::Locale;

/// The number of digits that an `f64` holds exactly. A longer number is a code.
const MAX_AMOUNT_DIGITS: usize = 15;
/// Bengali and Amharic write a similar sign of their own script.
const COLONS: [char; 4] = [':', '：', 'ঃ', '፡'];
const GROUPING_ONLY_SEPARATORS: &str = " '’\u{A0}\u{2009}\u{202F}\u{66C}";

/// Which side of a translation a text is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// The writer's text. It has every reading that the writer may have meant.
    Source,
    /// The translation. It has only the readings that its reader would choose.
    Target,
}

#[derive(Clone, Debug, Default)]
pub struct Numeral {
    /// The possible values, the most probable first. Codes, times with a colon and numbers with
    /// misleading separators have none.
    pub amounts: Vec<f64>,
    /// The hours since midnight, if it can be read as a time: "7:30", "7.30" or "0730".
    pub hours: Option<f64>,
    /// The digits without separators, in ASCII.
    pub digits: String,
    /// The value of each run of digits.
    pub groups: Vec<f64>,
    pub decimal_count: usize,
    /// Whether every digit counts, leading zeros included, as in a phone number.
    pub is_code: bool,
}

pub fn parse_digit(character: char) -> Option<char> {
    if character.is_ascii() || !character.is_numeric() {
        return character.is_ascii_digit().then_some(character);
    }
    let is_digit = |code: &u32| {
        char::from_u32(*code)
            .is_some_and(|digit| digit.general_category() == GeneralCategory::DecimalNumber)
    };
    // Unicode encodes each script's digits contiguously, starting at zero.
    let rank = (0..=u32::from(character)).rev().take_while(is_digit).count();
    char::from_digit(rank.checked_sub(1)? as u32 % 10, 10)
}

pub fn is_digit(character: char) -> bool {
    parse_digit(character).is_some()
}

fn count_digit_bytes(text: &str) -> usize {
    text.len() - text.trim_start_matches(is_digit).len()
}

/// Returns the length in bytes of the number at the start of `text`, with its separators.
fn measure_number(text: &str) -> usize {
    let mut end = count_digit_bytes(text);
    while let Some(separator) = text[end..].chars().next() {
        let start = end + separator.len_utf8();
        let group = &text[start..start + count_digit_bytes(&text[start..])];
        let is_grouping =
            GROUPING_ONLY_SEPARATORS.contains(separator) && group.chars().count() == 3;
        if group.is_empty()
            || !(is_grouping || COLONS.contains(&separator) || ".,．\u{66B}".contains(separator))
        {
            break;
        }
        end = start + group.len();
    }
    end
}

/// Returns the byte range of each number in `text`, including its internal separators.
pub fn find_number_ranges(text: &str) -> impl Iterator<Item = Range<usize>> + '_ {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text[end..].find(is_digit)?;
        end = start + measure_number(&text[start..]);
        Some(start..end)
    })
}

fn split_groups(text: &str) -> Vec<String> {
    let groups = text.split(|next| !is_digit(next)).filter(|group| !group.is_empty());
    groups.map(|group| group.chars().filter_map(parse_digit).collect()).collect()
}

/// Returns the length in bytes of the phone number or grouped code at the start of `text`.
fn measure_code(text: &str, has_plus_sign: bool) -> Option<usize> {
    let mut end = count_digit_bytes(text);
    loop {
        let rest = text[end..].trim_start_matches([' ', '-', '/', '(', ')']);
        let (start, length) = (text.len() - rest.len(), count_digit_bytes(rest));
        let starts_other_number = rest[length..]
            .strip_prefix([':', '.', ','])
            .is_some_and(|next| next.starts_with(is_digit));
        if length == 0 || start - end > 2 || starts_other_number {
            break;
        }
        end = start + length;
    }
    let groups = split_groups(&text[..end]);
    let digit_count: usize = groups.iter().map(String::len).sum();
    let has_prefix = has_plus_sign || groups[0].starts_with('0') && groups[0].len() > 2;
    let is_grouped = groups[0].starts_with('0') || groups.len() > 2 && !text[..end].contains(' ');
    (has_prefix && digit_count >= 7 || is_grouped && digit_count >= 9).then_some(end)
}

/// Parses the number at `start` of `text`, which must be a digit. Returns one numeral, or one for
/// each run of digits if the separators fit no format, as in a version or a date.
pub fn parse_numerals(
    text: &str,
    start: usize,
    locale: &Locale,
    role: Role,
) -> Vec<(Range<usize>, Numeral)> {
    let rest = &text[start..];
    if let Some(length) = measure_code(rest, text[..start].ends_with('+')) {
        let numeral = Numeral::from_groups(&split_groups(&rest[..length]));
        return vec![(start..start + length, Numeral { is_code: true, ..numeral })];
    }
    let (number, suffix) = rest.split_at(measure_number(rest));
    let whole = Numeral::parse(number, locale, role).filter(|numeral| {
        // "24.12." is a day and a month where the period is not the decimal separator.
        let is_date = matches!(numeral.groups[..], [..=31.0, 1.0..=12.0])
            && numeral.digits.len() <= 4
            && number.contains('.')
            && suffix.starts_with('.');
        !is_date || locale.decimal_separators.contains(&".")
    });
    if let Some(numeral) = whole {
        return vec![(start..start + number.len(), numeral)];
    }
    let mut end = 0;
    Vec::from_iter(std::iter::from_fn(|| {
        let offset = end + number[end..].find(is_digit)?;
        end = offset + count_digit_bytes(&number[offset..]);
        Some((start + offset..start + end, Numeral::parse(&number[offset..end], locale, role)?))
    }))
}

impl Numeral {
    fn from_groups(groups: &[String]) -> Self {
        let values = groups.iter().filter_map(|group| group.parse().ok()).collect();
        Self { digits: groups.concat(), groups: values, ..Self::default() }
    }

    fn parse(text: &str, locale: &Locale, role: Role) -> Option<Self> {
        let groups = split_groups(text);
        let mut numeral = Self::from_groups(&groups);
        let separators = Vec::from_iter(text.matches(|next| !is_digit(next)));
        let digits = &numeral.digits;
        let integer: f64 = digits.parse().ok()?;
        let last_length = groups.last()?.len();
        let is_time_format = match separators[..] {
            [] => last_length == 4,
            [separator] => last_length == 2 && (separator == "." || separator.contains(COLONS)),
            _ => false,
        };
        let (hour, minute) = ((integer / 100.0).floor(), integer % 100.0);
        numeral.hours =
            (is_time_format && hour <= 24.0 && minute < 60.0).then(|| hour + minute / 60.0);
        let Some((&last, grouping)) = separators.split_last() else {
            numeral.is_code =
                digits.len() > MAX_AMOUNT_DIGITS || digits.len() > 2 && digits.starts_with('0');
            numeral.amounts.extend((!numeral.is_code).then_some(integer));
            return Some(numeral);
        };
        if text.contains(COLONS) {
            return numeral.hours.is_some().then_some(numeral);
        }

        let is_uniform = grouping.iter().all(|separator| *separator == separators[0]);
        let mut can_be_integer = is_uniform && last == separators[0] && is_grouped(&groups);
        let mut can_be_decimal = !GROUPING_ONLY_SEPARATORS.contains(last)
            && (grouping.is_empty()
                || is_uniform && last != separators[0] && is_grouped(&groups[..groups.len() - 1]));
        // A reader is misled by digits that are grouped with the decimal separator, and by "0,750".
        let is_misleading = match locale.decimal_separators[..] {
            [decimal] => {
                separators[0] == decimal
                    && !grouping.is_empty()
                    && (can_be_integer || can_be_decimal)
                    || groups[0] == "0" && last_length == 3 && last != decimal
            }
            _ => false,
        };
        if role == Role::Target && is_misleading {
            return Some(numeral);
        }
        let mut is_decimal_first = can_be_decimal;
        // Only the form "1,250" depends on the language.
        if can_be_integer && can_be_decimal && !locale.decimal_separators.is_empty() {
            is_decimal_first = locale.decimal_separators[0] == last || last == "\u{66B}";
            // A writer who types three zeros means thousands, whichever the separator.
            let is_round = role == Role::Source && digits.ends_with("000");
            can_be_decimal = is_decimal_first || locale.decimal_separators.contains(&last);
            can_be_integer = !is_decimal_first
                || is_round
                || locale.decimal_separators.iter().any(|separator| *separator != last);
        }
        let decimal = integer / 10_f64.powi(last_length as i32);
        numeral.amounts.extend(can_be_integer.then_some(integer));
        if can_be_decimal {
            numeral
                .amounts
                .insert(if is_decimal_first { 0 } else { numeral.amounts.len() }, decimal);
        }
        numeral.decimal_count = if is_decimal_first { last_length } else { 0 };
        (!numeral.amounts.is_empty() && decimal.is_finite()).then_some(numeral)
    }
}

/// Whether `groups` are the thousands groups of an integer, or its Indian groups: "12,50,000".
fn is_grouped(groups: &[String]) -> bool {
    let [first, middle @ .., last] = groups else { return false };
    let has_length = |length| middle.iter().all(|group| group.len() == length);
    let is_ip_address =
        groups.len() == 4 && groups.iter().all(|group| ("100"..="255").contains(&group.as_str()));
    !is_ip_address
        && first.len() <= 3
        && !first.starts_with('0')
        && last.len() == 3
        && (has_length(3) || has_length(2))
}
