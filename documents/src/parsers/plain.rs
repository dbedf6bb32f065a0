//! Plain-text parser. Each line is a translation unit, unless its paragraph is hard-wrapped.

use std::ops::{Range, RangeInclusive};

use super::lines::split_lines;
use super::timestamps::strip_timestamp;
use crate::unit::{LineBreakKind, UnitBuilder, ends_sentence};

/// The line widths, in characters, that are accepted as hard wrapping.
const WRAP_WIDTHS: RangeInclusive<usize> = 40..=132;
/// Minimum width of a wrapped line plus the next word, as a fraction of the paragraph's width.
const MIN_FILL_RATIO: f32 = 0.8;

pub fn parse_document(builder: &mut UnitBuilder<'_>) {
    let text = builder.source();
    let mut lines = split_lines(text, 0..text.len()).peekable();
    while lines.peek().is_some() {
        let paragraph = Vec::from_iter(lines.by_ref().take_while(|line| !line.is_empty()));
        let is_wrapped = is_wrapped(text, &paragraph);
        for mut line in paragraph {
            // A timestamp with words, such as a month's name, is translated with its line.
            let content = &text[line.clone()];
            let start = strip_timestamp(content).map(|body| line.end - body.len());
            if let Some(start) =
                start.filter(|&it| text[line.start..it].matches(char::is_alphabetic).count() <= 2)
            {
                builder.end_unit();
                line.start = start;
            }
            builder.add_text(line);
            if is_wrapped {
                builder.add_line_break(LineBreakKind::Wrap)
            } else {
                builder.end_unit()
            }
        }
        builder.end_unit();
    }
}

/// Whether every line that ends mid-sentence is full, and at least one continues in lower case.
fn is_wrapped(text: &str, paragraph: &[Range<usize>]) -> bool {
    let lines = || paragraph.iter().map(|line| &text[line.clone()]);
    // One line may be overlong, as after an edit, so a longer paragraph has the second largest width.
    let mut widths = Vec::from_iter(lines().map(measure_width));
    widths.sort_unstable();
    let width = widths.iter().rev().nth(usize::from(widths.len() > 2)).copied().unwrap_or(0);
    let iter_breaks = || lines().zip(lines().skip(1)).filter(|(line, _)| !ends_sentence(line));
    let is_full = |(line, next_line): (&str, &str)| {
        let word_length =
            next_line.chars().take_while(|character| !character.is_whitespace()).count();
        let is_list_item = word_length < 4 && !next_line.starts_with(char::is_alphabetic);
        !is_list_item
            && (measure_width(line) + 1 + word_length) as f32 >= MIN_FILL_RATIO * width as f32
    };
    // An unpunctuated list can also have full lines, but it has no final sentence terminator.
    WRAP_WIDTHS.contains(&width)
        && lines().next_back().is_some_and(|last| ends_sentence(last) || last.ends_with(':'))
        && iter_breaks().all(is_full)
        && iter_breaks().any(|(_, next_line)| next_line.starts_with(char::is_lowercase))
}

/// Counts the characters of `line`, except for the accents of decomposed letters.
fn measure_width(line: &str) -> usize {
    line.chars().filter(|character| !('\u{300}'..='\u{36f}').contains(character)).count()
}
