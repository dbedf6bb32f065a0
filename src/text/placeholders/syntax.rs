//! The textual form of a placeholder.

use std::ops::Range;

/// Returns the placeholder with the zero-based `index` in its sentence.
///
/// Input text of this form is protected as an identifier, so it cannot collide with a placeholder.
pub fn format_placeholder(index: usize) -> String {
    format!("X{}", index + 1)
}

/// Returns the ranges of placeholders in `output`. A particle may follow one without a space.
pub fn find_placeholder_ranges(output: &str) -> impl Iterator<Item = Range<usize>> + '_ {
    output.match_indices('X').filter_map(|(start, _)| {
        let rest = output[start + 1..].trim_start_matches(|next: char| next.is_ascii_digit());
        let end = output.len() - rest.len();
        (end > start + 1).then_some(start..end)
    })
}
