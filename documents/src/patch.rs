//! A text in which ranges are replaced, from the innermost to the outermost.

use std::collections::BTreeMap;
use std::ops::Range;

pub struct PatchedText<'a> {
    source: &'a str,
    /// The end offset and the replacement of each range, by start offset. They do not overlap.
    patches: BTreeMap<usize, (usize, String)>,
}

impl<'a> PatchedText<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { source, patches: BTreeMap::new() }
    }

    /// Replaces `range` of the source, including the earlier patches that start in it.
    pub fn replace_range(&mut self, range: Range<usize>, replacement: String) {
        self.patches.extract_if(range.clone(), |_, _| true).for_each(drop);
        self.patches.insert(range.start, (range.end, replacement));
    }

    /// Returns `range` of the source with the patches that start in it.
    pub fn read_range(&self, range: Range<usize>) -> String {
        let (mut text, mut cursor) = (String::with_capacity(range.len()), range.start);
        for (&start, (end, replacement)) in self.patches.range(range.clone()) {
            text.extend([self.source.get(cursor..start).unwrap_or_default(), replacement]);
            cursor = *end;
        }
        text + self.source.get(cursor..range.end).unwrap_or_default()
    }

    /// Returns the whole text.
    pub fn finish(mut self) -> String {
        let suffix = self.patches.remove(&self.source.len()).unwrap_or_default().1;
        self.read_range(0..self.source.len()) + &suffix
    }
}
