//! Division of a translation among the lines or cues of its source.

use std::ops::Range;

use sidetalk::internal::text::find_spaced_words;

use super::types::{TranslationUnit, is_word_character};

/// The distance in bytes by which a line break moves to follow punctuation, if the source's does.
const PUNCTUATION_REACH: usize = 16;

impl TranslationUnit {
    /// Returns a range of `translation` for each segment, in proportion to the segment's length.
    /// A range is empty only if the translation has too few words.
    pub(super) fn split_lines(&self, translation: &str) -> Vec<Range<usize>> {
        let words = find_spaced_words(translation);
        // Each break is the whitespace between two words, which may be empty.
        let breaks = Vec::from_iter(words.windows(2).map(|pair| {
            let gap = &translation[pair[0].end..pair[1].start];
            let start = gap.rfind(char::is_whitespace).unwrap_or(gap.len());
            pair[0].end + gap[..start].trim_end().len()
                ..pair[1].start - gap[start..].trim_start().len()
        }));
        let ends_in_punctuation = |text: &str| !text.ends_with(is_word_character);
        let (mut lines, mut start, mut first) = (Vec::new(), 0, 0);
        for (index, segment) in self.segments.iter().enumerate() {
            let expected = segment.range.end * translation.len() / self.text.len();
            let prefers_punctuation = ends_in_punctuation(&self.text[..segment.range.end]);
            let compute_cost = |&index: &usize| {
                let end = breaks[index].start;
                let is_preferred = prefers_punctuation && ends_in_punctuation(&translation[..end]);
                end.abs_diff(expected) + if is_preferred { 0 } else { PUNCTUATION_REACH }
            };
            // One word is reserved for each later segment, as far as there are enough.
            let later_count = self.segments.len() - index - 1;
            let limit = (breaks.len() + 1).saturating_sub(later_count).max(first + 1);
            let best = (first..limit.min(breaks.len())).min_by_key(compute_cost);
            let best = best.filter(|_| later_count > 0);
            let line_break =
                best.map_or(translation.len()..translation.len(), |it| breaks[it].clone());
            lines.push(start..line_break.start);
            (start, first) = (line_break.end, best.map_or(breaks.len(), |best| best + 1));
        }
        lines
    }
}
