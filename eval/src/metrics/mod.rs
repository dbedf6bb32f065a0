//! BLEU and chrF with sacreBLEU's default settings, register accuracy, and significance tests.

mod bleu;
mod chrf;
mod metric;
mod ngrams;
mod register;
mod significance;
mod tokenizer;

pub use metric::Metric;
pub use ngrams::NgramStatistics;
pub use register::{RegisterMatch, match_register, remove_phrase_markers};
pub use significance::{run_mcnemar_test, run_randomization_test};
pub use tokenizer::BleuTokenizer;

/// Returns the percentage of `true` values in `correct`.
pub fn compute_accuracy(correct: &[bool]) -> f64 {
    100.0 * correct.iter().filter(|&&is_correct| is_correct).count() as f64 / correct.len() as f64
}
