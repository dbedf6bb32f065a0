//! The timestamps that start the lines of chat exports, logs and diaries, in any locale.

use std::ops::RangeInclusive;

/// iOS prefixes system-generated text with one of these characters.
const DIRECTION_MARKS: [char; 2] = ['\u{200e}', '\u{200f}'];
/// Limits on a timestamp: numeric fields, letters (month names, "p.m.") and bytes.
const TIMESTAMP_FIELD_COUNTS: RangeInclusive<usize> = 4..=6;
const MAX_TIMESTAMP_LETTERS: usize = 14;
const MAX_TIMESTAMP_BYTES: usize = 80;
/// Terminators of an unbracketed timestamp. iOS used the colon until 2018.
const TIMESTAMP_TERMINATORS: [char; 3] = ['-', '–', ':'];

/// Returns the rest of `line` if it starts with a date and a time.
pub fn strip_timestamp(line: &str) -> Option<&str> {
    let line = line.trim_start_matches(DIRECTION_MARKS);
    let start = &line[..line.floor_char_boundary(MAX_TIMESTAMP_BYTES)];
    let bracketed = start.strip_prefix('[').and_then(|content| content.split_once(']'));
    let terminated =
        start.match_indices(TIMESTAMP_TERMINATORS).filter_map(|(offset, terminator)| {
            let (timestamp, suffix) = (&start[..offset], &start[offset + terminator.len()..]);
            suffix.starts_with(char::is_whitespace).then_some((timestamp.trim_end(), suffix))
        });
    let mut splits = bracketed.into_iter().chain(terminated);
    let (_, suffix) = splits.find(|(timestamp, _)| is_timestamp(timestamp))?;
    Some(line[start.len() - suffix.len()..].trim_start())
}

fn is_timestamp(text: &str) -> bool {
    let numbers =
        text.split(|character: char| !character.is_numeric()).filter(|number| !number.is_empty());
    text.starts_with(char::is_numeric)
        && TIMESTAMP_FIELD_COUNTS.contains(&numbers.clone().count())
        && numbers.clone().all(|number| number.chars().count() <= 4)
        && text.matches(char::is_alphabetic).count() <= MAX_TIMESTAMP_LETTERS
        && text.contains(char::is_whitespace)
}
