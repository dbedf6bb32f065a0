//! Significance tests for the difference between two systems.

use super::metric::Metric;
use super::ngrams::NgramStatistics;

const TRIAL_COUNT: usize = 10_000;
/// Fixed, so that reports are reproducible.
const SEED: u64 = 12345;

/// Returns the two-sided p-value of the difference in `metric`, by approximate randomization
/// (Riezler and Maxwell 2005). Each of `segments` has the statistics of both systems.
pub fn run_randomization_test(metric: Metric, segments: &[[NgramStatistics; 2]]) -> f64 {
    let compute_difference = |swap: &mut dyn FnMut() -> bool| {
        let mut sums = [NgramStatistics::default(); 2];
        for segment in segments {
            let first = usize::from(swap());
            sums[0].add(&segment[first]);
            sums[1].add(&segment[1 - first]);
        }
        (metric.compute_score(&sums[0]) - metric.compute_score(&sums[1])).abs()
    };
    let observed = compute_difference(&mut || false);
    let mut rng = fastrand::Rng::with_seed(SEED);
    let extreme_count =
        (0..TRIAL_COUNT).filter(|_| compute_difference(&mut || rng.bool()) >= observed).count();
    (extreme_count + 1) as f64 / (TRIAL_COUNT + 1) as f64
}

/// Returns the exact two-sided p-value of McNemar's test. Each of `items` states whether the first
/// and the second system were correct.
pub fn run_mcnemar_test(items: impl IntoIterator<Item = (bool, bool)>) -> f64 {
    let mut wins = [0_u32; 2];
    for (first, _) in items.into_iter().filter(|(first, second)| first != second) {
        wins[usize::from(first)] += 1;
    }
    let total = f64::from(wins[0] + wins[1]);
    // Use logarithms, because the first binomial term underflows at 1,075 discordant items.
    let mut log_term = -total * 2_f64.ln();
    let mut tail = 0.0;
    for count in (0..=wins[0].min(wins[1])).map(f64::from) {
        tail += log_term.exp();
        log_term += ((total - count) / (count + 1.0)).ln();
    }
    (2.0 * tail).min(1.0)
}
