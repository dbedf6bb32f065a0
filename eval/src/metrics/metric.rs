//! The common interface of BLEU and chrF.

use sidetalk::Language;

use super::ngrams::NgramStatistics;
use super::tokenizer::BleuTokenizer;
use super::{bleu, chrf};

/// A corpus-level score from 0 to 100.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// Word 4-grams, case-sensitive, with exponential smoothing.
    Bleu(BleuTokenizer),
    /// Character 6-grams without whitespace, with beta = 2.
    Chrf,
}

impl Metric {
    /// Returns BLEU with the conventional tokenizer for the `target` language.
    pub fn bleu(target: Language) -> Self {
        Self::Bleu(BleuTokenizer::for_language(target))
    }

    /// Returns the corpus-level score of `(hypothesis, reference)` pairs.
    pub fn score_corpus<'a>(self, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> f64 {
        let statistics = pairs
            .into_iter()
            .map(|(hypothesis, reference)| self.count_ngrams(hypothesis, reference));
        self.compute_score(&statistics.sum())
    }

    /// Returns the n-gram statistics of one segment.
    pub fn count_ngrams(self, hypothesis: &str, reference: &str) -> NgramStatistics {
        match self {
            Self::Bleu(tokenizer) => bleu::count_ngrams(tokenizer, hypothesis, reference),
            Self::Chrf => chrf::count_ngrams(hypothesis, reference),
        }
    }

    /// Returns the score of `statistics`, which may be a sum over segments.
    pub fn compute_score(self, statistics: &NgramStatistics) -> f64 {
        match self {
            Self::Bleu(_) => bleu::compute_score(statistics),
            Self::Chrf => chrf::compute_score(statistics),
        }
    }
}
