//! Texts that are built from ranges of another text, and the mapping of ranges between the two.

use crate::sorting::CompactSort;
use std::ops::Range;

/// Builds a text from ranges of `original`, in any order, and from inserted strings.
pub struct MappedText<'a> {
    original: &'a str,
    text: String,
    pieces: Vec<Piece>,
}

/// Maps ranges of an original text to the ranges that a [`MappedText`] copied them to.
pub struct OffsetMap(Vec<Piece>);

/// The bytes in `original` were copied to the offset `start`.
struct Piece {
    original: Range<usize>,
    start: usize,
}

impl<'a> MappedText<'a> {
    /// Creates an empty text.
    pub fn new(original: &'a str) -> Self {
        Self { original, text: String::new(), pieces: Vec::new() }
    }

    /// Appends the `range` of the original text, and returns its new range.
    pub fn copy_range(&mut self, range: Range<usize>) -> Range<usize> {
        let start = self.text.len();
        if !range.is_empty() {
            self.text += &self.original[range.clone()];
            self.pieces.push(Piece { original: range, start });
        }
        start..self.text.len()
    }

    /// Appends `text`, which corresponds to no original range, and returns its range.
    pub fn insert_text(&mut self, text: &str) -> Range<usize> {
        self.text += text;
        self.text.len() - text.len()..self.text.len()
    }

    /// Returns the text so far.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Returns the text and its map.
    pub fn finish(self) -> (String, OffsetMap) {
        (self.text, OffsetMap::new(self.pieces))
    }
}

impl OffsetMap {
    fn new(mut pieces: Vec<Piece>) -> Self {
        pieces.compact_sort_by_key(|piece| piece.original.start);
        Self(pieces)
    }

    /// Returns the new ranges of the copied parts of `range`, in their original order.
    pub fn map_range(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> + '_ {
        let first = self.0.partition_point(|piece| piece.original.end <= range.start);
        self.0[first..].iter().map_while(move |Piece { original, start }| {
            let overlap = range.start.max(original.start)..range.end.min(original.end);
            let map_offset = |offset: usize| start + offset - original.start;
            (!overlap.is_empty()).then(|| map_offset(overlap.start)..map_offset(overlap.end))
        })
    }

    /// Returns the smallest range that contains all of [`map_range`](Self::map_range).
    pub fn map_extent(&self, range: Range<usize>) -> Option<Range<usize>> {
        self.map_range(range).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }

    pub(super) fn invert(&self) -> Self {
        let invert_piece = |Piece { original, start }: &Piece| Piece {
            original: *start..start + original.len(),
            start: original.start,
        };
        Self::new(self.0.iter().map(invert_piece).collect())
    }
}

/// Whether `left` and `right` have a byte in common.
pub fn overlaps(left: &Range<usize>, right: &Range<usize>) -> bool {
    left.start.max(right.start) < left.end.min(right.end)
}

/// Returns `range` of `text` without leading and trailing whitespace.
pub fn trim_range(text: &str, range: Range<usize>) -> Range<usize> {
    let part = text[range.clone()].trim_start();
    let start = range.end - part.len();
    start..start + part.trim_end().len()
}

/// Trims and sorts `ranges`, and merges those that overlap or have only whitespace between them.
pub fn merge_ranges(
    text: &str,
    ranges: impl IntoIterator<Item = Range<usize>>,
) -> Vec<Range<usize>> {
    let trimmed = ranges.into_iter().map(|range| trim_range(text, range));
    merge_ranges_if(trimmed, |gap| text[gap].trim_start().is_empty())
}

/// Sorts the non-empty `ranges`, and merges each two whose gap satisfies `predicate`. The gap of
/// overlapping ranges is empty.
pub fn merge_ranges_if(
    ranges: impl Iterator<Item = Range<usize>>,
    predicate: impl Fn(Range<usize>) -> bool,
) -> Vec<Range<usize>> {
    let mut ranges = Vec::from_iter(ranges.filter(|range| !range.is_empty()));
    ranges.compact_sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let is_adjacent = predicate(last.end.min(next.start)..next.start);
        last.end = if is_adjacent { last.end.max(next.end) } else { last.end };
        is_adjacent
    });
    ranges
}
