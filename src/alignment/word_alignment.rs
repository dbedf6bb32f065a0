//! Soft word alignments, and the links derived from them.

use std::ops::Range;

/// A target word that is no source word's best match is linked only from this score on.
const MIN_LINK_SCORE: f32 = 0.5;

/// A soft alignment between two texts, each with at least one word.
#[derive(Clone, Debug, PartialEq)]
pub struct WordAlignment {
    /// The byte range of each source word.
    pub source_words: Vec<Range<usize>>,
    /// The byte range of each target word.
    pub target_words: Vec<Range<usize>>,
    /// Indexed by target word and then by source word. Each row sums to 1.
    pub scores: Vec<Vec<f32>>,
}

impl WordAlignment {
    /// Returns the sorted `(source word, target word)` index pairs. Every source word has one.
    pub fn list_links(&self) -> Vec<(usize, usize)> {
        let forward =
            (0..self.source_words.len()).map(|source| (source, self.find_best_target(source)));
        let backward = (0..self.scores.len())
            .map(|target| (self.find_best_source(target), target))
            .filter(|&(source, target)| self.scores[target][source] >= MIN_LINK_SCORE);
        let mut links = Vec::from_iter(forward.chain(backward));
        links.sort_unstable();
        links.dedup();
        links
    }

    fn find_best_target(&self, source: usize) -> usize {
        find_max_index(self.scores.iter().map(|row| row[source]))
    }

    fn find_best_source(&self, target: usize) -> usize {
        find_max_index(self.scores[target].iter().copied())
    }
}

pub(super) fn find_max_index(values: impl Iterator<Item = f32>) -> usize {
    values.enumerate().max_by(|(_, a), (_, b)| a.total_cmp(b)).map_or(0, |(index, _)| index)
}
