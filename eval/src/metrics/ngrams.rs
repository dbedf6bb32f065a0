//! Clipped n-gram counts, the sufficient statistics of BLEU and chrF.

use std::collections::HashMap;
use std::hash::Hash;

/// The maximum n-gram order of any metric.
pub(super) const MAX_ORDER: usize = 6;

/// The n-gram counts of one or more segments, indexed by order minus 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NgramStatistics(pub(super) [Overlap; MAX_ORDER]);

/// The n-gram counts of one order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Overlap {
    pub hypothesis: usize,
    pub reference: usize,
    pub matched: usize,
}

impl NgramStatistics {
    pub(super) fn count_ngrams<T: Eq + Hash>(
        hypothesis: &[T],
        reference: &[T],
        max_order: usize,
    ) -> Self {
        let mut statistics = Self::default();
        for (overlap, order) in statistics.0.iter_mut().zip(1..=max_order) {
            let mut unmatched: HashMap<&[T], usize> = HashMap::new();
            for ngram in reference.windows(order) {
                *unmatched.entry(ngram).or_default() += 1;
                overlap.reference += 1;
            }
            for ngram in hypothesis.windows(order) {
                overlap.hypothesis += 1;
                if let Some(remaining @ 1..) = unmatched.get_mut(ngram) {
                    *remaining -= 1;
                    overlap.matched += 1;
                }
            }
        }
        statistics
    }

    pub(super) fn add(&mut self, other: &Self) {
        for (sum, overlap) in self.0.iter_mut().zip(&other.0) {
            sum.hypothesis += overlap.hypothesis;
            sum.reference += overlap.reference;
            sum.matched += overlap.matched;
        }
    }
}

impl std::iter::Sum for NgramStatistics {
    fn sum<I: Iterator<Item = Self>>(segments: I) -> Self {
        let mut sum = Self::default();
        segments.for_each(|segment| sum.add(&segment));
        sum
    }
}
