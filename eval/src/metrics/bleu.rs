//! BLEU (Papineni et al. 2002).

use super::ngrams::NgramStatistics;
use super::tokenizer::BleuTokenizer;

const MAX_BLEU_ORDER: usize = 4;

pub(super) fn count_ngrams(
    tokenizer: BleuTokenizer,
    hypothesis: &str,
    reference: &str,
) -> NgramStatistics {
    NgramStatistics::count_ngrams(
        &tokenizer.tokenize(hypothesis),
        &tokenizer.tokenize(reference),
        MAX_BLEU_ORDER,
    )
}

pub(super) fn compute_score(statistics: &NgramStatistics) -> f64 {
    let overlaps = &statistics.0[..MAX_BLEU_ORDER];
    let unigrams = overlaps[0];
    if unigrams.matched == 0 || overlaps.iter().any(|overlap| overlap.hypothesis == 0) {
        return 0.0;
    }
    // Exponential smoothing: the k-th order without a match counts as 2^-k matches.
    let mut smoothed_count = 1.0;
    let log_precisions = overlaps.iter().map(|overlap| {
        if overlap.matched == 0 {
            smoothed_count /= 2.0;
        }
        let matched = if overlap.matched == 0 { smoothed_count } else { overlap.matched as f64 };
        (matched / overlap.hypothesis as f64).ln()
    });
    let log_brevity_penalty =
        (1.0 - unigrams.reference as f64 / unigrams.hypothesis as f64).min(0.0);
    100.0 * (log_brevity_penalty + log_precisions.sum::<f64>() / MAX_BLEU_ORDER as f64).exp()
}
