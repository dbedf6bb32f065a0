//! Branch-and-bound top-k selection from per-tile summaries of exact or approximate logits.
//!
//! Each tile of 32 tokens has an upper bound on its scores. Exact logits are computed tile by tile
//! in descending order of bound, until the bound falls below the k-th best score. The approximation
//! thus determines only which tiles are read, never a token's rank within its row.

use std::collections::BinaryHeap;
use std::iter::zip;

use fearless_simd::dispatch;

use super::kernels::Kernels;
use super::tile_estimates::TileEstimate;
use super::vector;
use crate::TokenId;
use crate::format::blocks::TILE_ROWS;
use crate::search::{Candidate, LogitBias, SearchError};

/// Beams are compared by log-probability, so their denominators include the exact logits of each
/// tile whose bound exceeds this log-probability.
const MIN_EXACT_LOG_PROBABILITY: f32 = -3.0;
/// The number of tiles whose exact logits set the threshold for refining the other tiles' bounds.
const PROBED_TILE_COUNT: usize = 3;
/// Covers the rounding error of converting between a beam's total score and its logits.
const SCORE_TOLERANCE: f32 = 0.01;

/// Top-k selection for one hidden state, with reusable buffers.
#[derive(Default)]
pub(super) struct TopKSelector {
    bounds: Vec<f32>,
    /// Tile `i` adds `exp_sums[i] * exp(log_scales[i])` to the softmax denominator.
    log_scales: Vec<f32>,
    exp_sums: Vec<f32>,
    /// The tiles that have not been computed, ordered by bound.
    heap: BinaryHeap<u64>,
    biases: Vec<LogitBias>,
    /// Sorted by descending score. `log_probability` holds the unnormalized logit.
    best: Vec<Candidate>,
    log_normalizer: f32,
    is_approximate: bool,
    scratch: Vec<f32>,
}

impl TopKSelector {
    /// Starts a selection of `count` candidates. No tile is computed yet.
    pub fn start_selection(
        &mut self,
        estimates: &[TileEstimate],
        is_approximate: bool,
        biases: &[LogitBias],
        count: usize,
    ) {
        self.set_bounds(estimates, biases);
        let mut keys = std::mem::take(&mut self.heap).into_vec();
        keys.clear();
        keys.extend(zip(&self.bounds, 0..).map(|(&bound, tile)| to_sort_key(bound) << 32 | tile));
        (self.heap, self.is_approximate) = (keys.into(), is_approximate);
        self.best.clear();
        self.best.resize(count, Candidate::PADDING);
    }

    /// Computes the tiles that can contain one of the `count` best tokens with a score of at least
    /// `min_score`. `compute_tile` returns exact logits, with minus infinity past the vocabulary.
    pub fn find_best(
        &mut self,
        kernels: Kernels,
        compute_tile: impl FnMut(usize) -> [f32; TILE_ROWS],
        count: usize,
        min_score: f32,
    ) {
        let min_logit =
            if min_score.is_finite() { min_score + self.log_normalizer } else { min_score };
        self.compute_tiles(kernels, compute_tile, usize::MAX, |best| {
            best[..count].last().map_or(f32::INFINITY, |last| last.score.max(min_logit))
        });
    }

    /// Computes the few tiles with the highest bounds, which usually have the best token.
    pub fn probe_tiles(
        &mut self,
        kernels: Kernels,
        compute_tile: impl FnMut(usize) -> [f32; TILE_ROWS],
    ) {
        self.compute_tiles(kernels, compute_tile, PROBED_TILE_COUNT, |best| best[0].score);
    }

    /// Returns the best score so far, without normalization. The selection's `count` must not be 0.
    pub fn get_best_score(&self) -> f32 {
        self.best[0].score
    }

    /// Computes the tiles that contribute most to the error of an estimated softmax denominator.
    pub fn refine_normalizer(
        &mut self,
        kernels: Kernels,
        compute_tile: impl FnMut(usize) -> [f32; TILE_ROWS],
    ) {
        if self.is_approximate {
            let min_bound = self.log_normalizer + MIN_EXACT_LOG_PROBABILITY;
            self.compute_tiles(kernels, compute_tile, usize::MAX, |_| min_bound);
        }
    }

    /// Computes up to `max_count` tiles in descending order of bound, down to `get_min_bound` of the
    /// best candidates.
    fn compute_tiles(
        &mut self,
        kernels: Kernels,
        mut compute_tile: impl FnMut(usize) -> [f32; TILE_ROWS],
        max_count: usize,
        get_min_bound: impl Fn(&[Candidate]) -> f32,
    ) {
        let min_remaining = self.heap.len().saturating_sub(max_count);
        while self.heap.len() > min_remaining
            && let Some(tile) = self.heap.peek().map(|&key| key as u32 as usize)
            && self.bounds[tile] >= get_min_bound(&self.best)
        {
            self.heap.pop();
            let mut logits = compute_tile(tile);
            self.insert_candidates(tile * TILE_ROWS, &logits);
            if self.is_approximate {
                self.log_scales[tile] = log_sum_exp(kernels, &mut logits, &[1.0; TILE_ROWS]);
                self.exp_sums[tile] = 1.0;
            }
        }
        self.scratch.clone_from(&self.log_scales);
        self.log_normalizer = log_sum_exp(kernels, &mut self.scratch, &self.exp_sums);
    }

    /// Returns the logarithm of the softmax denominator.
    pub fn log_normalizer(&self) -> Result<f32, SearchError> {
        self.log_normalizer.is_finite().then_some(self.log_normalizer).ok_or(SearchError::NotFinite)
    }

    pub fn iter_candidates(&self) -> Result<impl Iterator<Item = Candidate>, SearchError> {
        let log_normalizer = self.log_normalizer()?;
        Ok(self.best.iter().map(move |best| Candidate {
            token: best.token,
            log_probability: best.log_probability - log_normalizer,
            score: best.score - log_normalizer,
        }))
    }

    fn set_bounds(&mut self, estimates: &[TileEstimate], biases: &[LogitBias]) {
        self.bounds.clear();
        self.bounds.extend(estimates.iter().map(|estimate| estimate.bound));
        self.log_scales.clear();
        self.log_scales.extend(estimates.iter().map(|estimate| estimate.log_scale));
        self.exp_sums.clear();
        self.exp_sums.extend(estimates.iter().map(|estimate| estimate.exp_sum));
        self.biases.clear();
        for &bias in biases {
            if let Some(bound) = self.bounds.get_mut(bias.token.index() / TILE_ROWS) {
                *bound += bias.amount.max(0.0);
                self.biases.push(bias);
            }
        }
        self.biases.sort_unstable_by_key(|bias| bias.token);
    }

    /// Merges consecutive tokens from `first_token` into `best`. The lower id wins a tie.
    fn insert_candidates(&mut self, first_token: usize, logits: &[f32; TILE_ROWS]) {
        let mut scores = *logits;
        let start = self.biases.partition_point(|bias| bias.token.index() < first_token);
        for bias in &self.biases[start..] {
            let Some(score) = scores.get_mut(bias.token.index() - first_token) else { break };
            *score += bias.amount;
        }
        for ((token, &logit), score) in (first_token as u32..).map(TokenId).zip(logits).zip(scores)
        {
            let ranks_above = |other: &Candidate| {
                score > other.score || (score == other.score && token < other.token)
            };
            if score > f32::NEG_INFINITY && self.best.last().is_some_and(ranks_above) {
                self.best.pop();
                let index = self.best.partition_point(|other| !ranks_above(other));
                self.best.insert(index, Candidate { token, log_probability: logit, score });
            }
        }
    }
}

/// Returns a lower bound on the total score of the last candidate that a beam search keeps, from
/// the candidates found so far. `beams` has each beam's selector and score. `scores` is a buffer.
pub(super) fn compute_beam_threshold<'a>(
    beams: impl Iterator<Item = (&'a TopKSelector, f32)>,
    beam_size: usize,
    scores: &mut Vec<f32>,
) -> f32 {
    scores.clear();
    for (TopKSelector { best, log_normalizer, .. }, beam_score) in beams {
        let continuations = best.iter().filter(|candidate| candidate.token != TokenId::END);
        scores.extend(continuations.map(|candidate| beam_score + candidate.score - log_normalizer));
    }
    scores.sort_unstable_by(|a, b| b.total_cmp(a));
    let last_score = beam_size.checked_sub(1).and_then(|index| scores.get(index));
    last_score.map_or(f32::NEG_INFINITY, |score| score - SCORE_TOLERANCE)
}

/// Returns `ln(sum(exp_sums * exp(log_scales)))`. Overwrites `log_scales`.
fn log_sum_exp(kernels: Kernels, log_scales: &mut [f32], exp_sums: &[f32]) -> f32 {
    dispatch!(kernels.level(), simd => {
            let maximum = vector::exp_minus_max(simd, log_scales);
    maximum + vector::dot_products(simd, log_scales, [exp_sums])[0].ln()
        })
}

/// Maps `value` to an integer with the same total order.
fn to_sort_key(value: f32) -> u64 {
    let bits = value.to_bits();
    u64::from(if value.is_sign_negative() { !bits } else { bits | 1 << 31 })
}

#[cfg(test)]
mod tests {
    use super::super::epilogue::LogitSummary;
    use super::*;

    /// Returns 100 tiles of logits with an exponential distribution.
    fn generate_logits(rng: &mut fastrand::Rng) -> Vec<f32> {
        (0..100 * TILE_ROWS).map(|_| -2.0 * rng.f32().max(1e-9).ln()).collect()
    }

    /// `error` has the shift and the standard error of `logits`, if they are approximate.
    fn estimate_tiles(logits: &[f32], error: Option<[f32; 2]>) -> Vec<TileEstimate> {
        let [shift, deviation] = error.unwrap_or_default();
        let summarize = |logits: &[f32]| {
            let max_logit = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
            let exp_sum = logits.iter().map(|logit| (logit - max_logit).exp()).sum();
            TileEstimate::new(LogitSummary { max_logit, exp_sum }, shift, deviation)
        };
        logits.chunks(TILE_ROWS).map(summarize).collect()
    }

    fn read_tile(logits: &[f32], tile: usize) -> [f32; TILE_ROWS] {
        vector::pad_array(&logits[tile * TILE_ROWS..], f32::NEG_INFINITY)
    }

    /// Selects from `logits` with bounds from `estimates`, and counts the computed tiles.
    fn run_selector(
        logits: &[f32],
        estimates: &[f32],
        error: Option<[f32; 2]>,
        biases: &[LogitBias],
        count: usize,
    ) -> (TopKSelector, usize) {
        let (mut selector, mut computed_count) = (TopKSelector::default(), 0);
        let compute_tile = |tile| {
            computed_count += 1;
            read_tile(logits, tile)
        };
        selector.start_selection(&estimate_tiles(estimates, error), error.is_some(), biases, count);
        selector.find_best(Kernels::default(), compute_tile, count, f32::NEG_INFINITY);
        (selector, computed_count)
    }

    #[test]
    fn approximate_logits_give_the_exact_top_token_from_few_tiles() {
        let mut rng = fastrand::Rng::with_seed(8);
        let error = [3.0, 0.2];
        for _ in 0..50 {
            let logits = generate_logits(&mut rng);
            let estimates: Vec<f32> =
                logits.iter().map(|logit| logit - 3.0 + 0.7 * (rng.f32() - 0.5)).collect();
            let (selector, computed_count) = run_selector(&logits, &estimates, Some(error), &[], 1);
            let (exact, _) = run_selector(&logits, &logits, None, &[], 1);
            assert_eq!(selector.best, exact.best);
            assert!((selector.log_normalizer - exact.log_normalizer).abs() < 0.1);
            assert!(computed_count < 15);
        }
    }

    #[test]
    fn selection_matches_a_full_sort() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..300 {
            let logits =
                Vec::from_iter((0..rng.usize(1..200)).map(|_| rng.i32(-40..40) as f32 / 4.0));
            let amounts = [f32::NEG_INFINITY, -3.0, 7.0];
            let biases = Vec::from_iter((0..rng.usize(0..40)).map(|_| LogitBias {
                token: TokenId(rng.u32(0..210)),
                amount: amounts[rng.usize(0..3)],
            }));
            let count = rng.usize(1..12);
            let (selector, _) = run_selector(&logits, &logits, None, &biases, count);

            let mut expected = Vec::from_iter((0..).map(TokenId).zip(logits.iter().copied()));
            for bias in biases.iter().filter(|bias| bias.token.index() < logits.len()) {
                expected[bias.token.index()].1 += bias.amount;
            }
            expected.retain(|(_, score)| score.is_finite());
            expected.sort_by(|a, b| b.1.total_cmp(&a.1));
            expected.truncate(count);
            let log_normalizer = logits.iter().map(|logit| logit.exp()).sum::<f32>().ln();
            let actual: Vec<_> = selector.iter_candidates().unwrap().collect();
            assert_eq!(actual.len(), count);
            assert!(actual[expected.len()..].iter().all(|&actual| actual == Candidate::PADDING));
            for (actual, (token, score)) in actual.iter().zip(expected) {
                assert_eq!(actual.token, token);
                assert!((actual.score - (score - log_normalizer)).abs() < 1e-4);
                let log_probability = logits[token.index()] - log_normalizer;
                assert!((actual.log_probability - log_probability).abs() < 1e-4);
            }
        }
    }

    #[test]
    fn beam_threshold_keeps_the_best_continuations_of_all_beams() {
        const BEAM_SIZE: usize = 4;
        let (mut rng, kernels) = (fastrand::Rng::with_seed(9), Kernels::default());
        let error = [0.0, 0.2];
        let rank_continuations = |selectors: &[TopKSelector], scores: &[f32]| {
            let mut ranking = Vec::new();
            for (beam, selector) in selectors.iter().enumerate() {
                let candidates =
                    selector.iter_candidates().unwrap().filter(|it| it.token != TokenId::END);
                ranking.extend(candidates.map(|it| (scores[beam] + it.score, beam, it.token)));
            }
            ranking.sort_by(|a, b| b.0.total_cmp(&a.0));
            ranking[..BEAM_SIZE].to_vec()
        };
        for _ in 0..30 {
            let scores = [0.0, -0.7, -1.9, -6.0];
            let rows = scores.map(|_| {
                let mut logits = generate_logits(&mut rng);
                logits[TokenId::END.index()] += 20.0 * rng.f32();
                logits
            });
            let mut selectors = rows.each_ref().map(|logits| {
                let estimates =
                    Vec::from_iter(logits.iter().map(|logit| logit + 0.7 * (rng.f32() - 0.5)));
                let mut selector = TopKSelector::default();
                selector.start_selection(
                    &estimate_tiles(&estimates, Some(error)),
                    true,
                    &[],
                    BEAM_SIZE + 1,
                );
                selector.find_best(kernels, |tile| read_tile(logits, tile), 1, f32::NEG_INFINITY);
                selector.refine_normalizer(kernels, |tile| read_tile(logits, tile));
                selector
            });
            let threshold =
                compute_beam_threshold(zip(&selectors, scores), BEAM_SIZE, &mut Vec::new());
            for ((selector, logits), score) in zip(&mut selectors, &rows).zip(scores) {
                selector.find_best(
                    kernels,
                    |tile| read_tile(logits, tile),
                    BEAM_SIZE + 1,
                    threshold - score,
                );
            }
            let exact =
                rows.each_ref().map(|row| run_selector(row, row, None, &[], BEAM_SIZE + 1).0);
            let [actual, expected] = [&selectors, &exact].map(|it| rank_continuations(it, &scores));
            for (actual, expected) in zip(actual, expected) {
                assert!((actual.0 - expected.0).abs() < 0.03, "{actual:?}, {expected:?}");
            }
            let remaining_count: usize = selectors.iter().map(|selector| selector.heap.len()).sum();
            assert!(remaining_count > 300, "{remaining_count}");
        }
    }

    #[test]
    fn non_finite_logit_is_an_error() {
        for non_finite in [f32::NAN, f32::INFINITY] {
            let logits = [0.0, non_finite, 1.0];
            let (selector, _) = run_selector(&logits, &logits, None, &[], 1);
            assert!(selector.iter_candidates().is_err());
        }
    }
}
