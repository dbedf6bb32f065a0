//! chrF (Popović 2015).

use super::ngrams::{MAX_ORDER, NgramStatistics};
use super::tokenizer::is_python_whitespace;

const BETA_SQUARED: f64 = 4.0;

pub(super) fn count_ngrams(hypothesis: &str, reference: &str) -> NgramStatistics {
    let [hypothesis, reference] = [hypothesis, reference].map(|text| {
        text.chars().filter(|&character| !is_python_whitespace(character)).collect::<Vec<_>>()
    });
    // N-grams longer than the reference do not count against the hypothesis.
    NgramStatistics::count_ngrams(&hypothesis, &reference, reference.len().min(MAX_ORDER))
}

pub(super) fn compute_score(statistics: &NgramStatistics) -> f64 {
    let (mut precision, mut recall, mut order_count) = (0.0, 0.0, 0.0);
    for overlap in statistics.0.iter().filter(|overlap| overlap.hypothesis > 0) {
        precision += overlap.matched as f64 / overlap.hypothesis as f64;
        recall += overlap.matched as f64 / overlap.reference as f64;
        order_count += 1.0;
    }
    if precision == 0.0 {
        return 0.0;
    }
    100.0 * (1.0 + BETA_SQUARED) * precision * recall
        / (BETA_SQUARED * precision + recall)
        / order_count
}
