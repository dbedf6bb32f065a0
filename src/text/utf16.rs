//! Conversion between byte ranges and the UTF-16 ranges of JSON, Kotlin and Swift clients.

use std::ops::Range;

/// The offsets of a text's characters in both units.
pub struct Utf16Offsets {
    /// `[bytes, UTF-16 units]` before each character and before the end, ascending.
    boundaries: Vec<[usize; 2]>,
}

/// The error for a UTF-16 range that does not select whole characters of a text.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the range {range:?} is out of bounds or splits a surrogate pair; the text has {length} UTF-16 \
     code units"
)]
pub struct InvalidUtf16Range {
    range: Range<i64>,
    length: usize,
}

impl Utf16Offsets {
    /// Indexes `text`.
    pub fn new(text: &str) -> Self {
        let mut end = [0, 0];
        let ends = text.chars().map(|character| {
            end = [end[0] + character.len_utf8(), end[1] + character.len_utf16()];
            end
        });
        Self { boundaries: [[0, 0]].into_iter().chain(ends).collect() }
    }

    /// Converts a client's UTF-16 `range` to bytes.
    pub fn to_byte_range(&self, range: Range<i64>) -> Result<Range<usize>, InvalidUtf16Range> {
        let find_byte_offset = |offset: i64| {
            let index = self.boundaries.binary_search_by_key(&offset, |&[_, units]| units as i64);
            index.map(|index| self.boundaries[index][0])
        };
        match (find_byte_offset(range.start), find_byte_offset(range.end)) {
            (Ok(start), Ok(end)) if start <= end => Ok(start..end),
            _ => Err(InvalidUtf16Range { range, length: self.to_utf16_offset(usize::MAX) }),
        }
    }

    /// Converts a byte `range` to UTF-16 `[start, end]`.
    pub fn to_utf16_range(&self, range: &Range<usize>) -> [usize; 2] {
        [range.start, range.end].map(|offset| self.to_utf16_offset(offset))
    }

    fn to_utf16_offset(&self, byte_offset: usize) -> usize {
        self.boundaries[self.boundaries.partition_point(|&[bytes, _]| bytes <= byte_offset) - 1][1]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_convert_in_both_directions() {
        let text = "😀é👍🏽 ab";
        let offsets = Utf16Offsets::new(text);
        for (start, end, expected) in
            [(0, 2, "😀"), (2, 3, "é"), (3, 7, "👍🏽"), (8, 10, "ab"), (10, 10, "")]
        {
            let range = offsets.to_byte_range(start..end).unwrap();
            assert_eq!(offsets.to_utf16_range(&range), [start as usize, end as usize]);
            assert_eq!(&text[range], expected);
        }
        for (start, end) in [(1, 2), (3, 4), (8, 11), (9, 8), (-1, 2)] {
            let expected = InvalidUtf16Range { range: start..end, length: 10 };
            assert_eq!(offsets.to_byte_range(start..end), Err(expected));
        }
    }
}
