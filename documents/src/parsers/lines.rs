//! Line splitting for the line-oriented parsers.

use std::ops::Range;

/// Returns the range of each line in `range`, without surrounding whitespace or the leading
/// byte-order mark of a concatenated file.
pub fn split_lines(text: &str, range: Range<usize>) -> impl Iterator<Item = Range<usize>> + Clone {
    text[range.clone()].split_inclusive('\n').scan(range.start, |start, line| {
        let end = *start + line.trim_end().len();
        *start += line.len();
        let remainder = line.trim_start_matches(|character: char| {
            character.is_whitespace() || character == '\u{feff}'
        });
        Some((*start - remainder.len()).min(end)..end)
    })
}
