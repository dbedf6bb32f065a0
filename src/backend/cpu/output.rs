//! The output layer: computes the top-k tokens, or the log-probabilities of given tokens.

use std::ops::Range;

use super::activations::{Activations, Operand};
use super::epilogue::Store;
use super::matmul::{ComputeContext, OperandRows};
use super::tile_estimates::TileEstimator;
use super::top_k::{TopKSelector, compute_beam_threshold};
use crate::TokenId;
use crate::backend::Result;
use crate::format::blocks::TILE_ROWS;
use crate::format::{ApproximateOutputLayer, ApproximateWeights, Linear};
use crate::search::{Candidate, SearchError, TopKRequests};

/// The number of hidden states in one matmul. A group is extended to the end of a beam search.
const GROUP_SIZE: usize = 96;
/// A smaller output layer stays in the CPU's cache, where several rows are compute-bound.
const MIN_BEAM_APPROXIMATION_BYTES: usize = 8 << 20;

/// Whether the approximation of `weights` selects `count` candidates faster than `weights` does.
/// Outside beam search, a long list does not, because it reaches the many tiles with similar bounds.
pub(super) fn benefits_from_approximation(
    weights: &Linear,
    requests: &TopKRequests,
    count: usize,
) -> bool {
    match requests.get_beam(0) {
        Some(_) => weights.matrix.data.len() >= MIN_BEAM_APPROXIMATION_BYTES,
        None => count == 1,
    }
}

#[derive(Default)]
pub(super) struct OutputBuffers {
    input: Operand,
    estimator: TileEstimator,
    selectors: Vec<TopKSelector>,
    /// The score below which each row's candidates are not needed.
    min_scores: Vec<f32>,
    beam_scores: Vec<f32>,
}

pub(super) struct OutputLayer<'a> {
    pub compute: &'a mut ComputeContext,
    pub buffers: &'a mut OutputBuffers,
    pub weights: &'a Linear,
    /// If set, only the tiles of `weights` that can contain a top-k token are read.
    pub approximation: Option<&'a ApproximateOutputLayer>,
    pub states: &'a Activations,
}

impl OutputLayer<'_> {
    pub fn compute_logits(&mut self, state: usize) -> Vec<f32> {
        let mut logits = Activations::default();
        self.gather_states([state].into_iter());
        self.compute.multiply::<Store>(&self.buffers.input, &[self.weights], &mut logits);
        logits.values().to_vec()
    }

    /// Appends `count` candidates per request to `candidates`.
    pub fn select_top_k(
        &mut self,
        requests: &TopKRequests,
        count: usize,
        candidates: &mut Vec<Candidate>,
    ) -> Result<()> {
        let mut start = 0;
        while start < requests.len() {
            let group = start..find_search_end(requests, requests.len().min(start + GROUP_SIZE));
            let has_beams = requests.get_beam(start).is_some();
            self.estimate_tiles(requests, group.clone(), has_beams);
            self.select_in_rows(requests, group.clone(), count);
            if has_beams {
                self.select_across_beams(requests, group.clone(), count);
            }
            for selector in &self.buffers.selectors[..group.len()] {
                candidates.extend(selector.iter_candidates()?);
            }
            start = group.end;
        }
        Ok(())
    }

    /// Estimates the logits of the requests in `group`. Without beams, whose normalizers need more
    /// accuracy, only the tiles that the first bit plane cannot exclude get the second.
    fn estimate_tiles(&mut self, requests: &TopKRequests, group: Range<usize>, has_beams: bool) {
        let (kernels, matrix) = (self.compute.kernels, &self.weights.matrix);
        let get_request = |row| requests.get(group.start + row).unwrap_or_default();
        self.gather_states((0..group.len()).map(|row| get_request(row).0));
        let OutputBuffers { input, estimator, selectors, min_scores, .. } = self.buffers;
        selectors.resize_with(group.len().max(selectors.len()), TopKSelector::default);
        let Some(layer) = self.approximation else {
            return estimator.summarize_logits(self.compute, input, self.weights);
        };
        estimator.estimate_logits(
            self.compute,
            &input.floats,
            layer,
            if has_beams { 2 } else { 1 },
        );
        let (ApproximateWeights::Planes(planes), false) = (&layer.weights, has_beams) else {
            return;
        };
        let selectors = &mut selectors[..group.len()];
        self.compute.pool.for_each(selectors, 1, |row, selector, scratch| {
            let state = OperandRows::new(input, row..row + 1);
            selector.start_selection(estimator.get_estimates(row), true, get_request(row).1, 1);
            selector.probe_tiles(kernels, |tile| {
                state.compute_logits(kernels, matrix, tile, &mut scratch.bytes)
            });
        });
        min_scores.clear();
        min_scores.extend(selectors.iter().map(TopKSelector::get_best_score));
        estimator.update_estimates(self.compute, planes, Some(min_scores));
    }

    /// Selects the candidates of each request in `group`. For a beam, it finds only the best one.
    fn select_in_rows(&mut self, requests: &TopKRequests, group: Range<usize>, count: usize) {
        let (kernels, matrix) = (self.compute.kernels, &self.weights.matrix);
        let OutputBuffers { input, estimator, selectors, .. } = self.buffers;
        self.compute.pool.for_each(&mut selectors[..group.len()], 1, |row, selector, scratch| {
            let (_, biases) = requests.get(group.start + row).unwrap_or_default();
            selector.start_selection(
                estimator.get_estimates(row),
                self.approximation.is_some(),
                biases,
                count,
            );
            let state = OperandRows::new(input, row..row + 1);
            let mut compute_tile =
                |tile| state.compute_logits(kernels, matrix, tile, &mut scratch.bytes);
            if requests.get_beam(group.start + row).is_some() {
                selector.find_best(kernels, &mut compute_tile, count.min(1), f32::NEG_INFINITY);
                selector.refine_normalizer(kernels, compute_tile);
            } else {
                selector.find_best(kernels, compute_tile, count, f32::NEG_INFINITY);
            }
        });
    }

    /// Finds the remaining candidates that can enter the beam searches in `group`. This reads far
    /// fewer tiles than a top-k per beam, since most of a weak beam's candidates cannot.
    fn select_across_beams(&mut self, requests: &TopKRequests, group: Range<usize>, count: usize) {
        let (kernels, matrix) = (self.compute.kernels, &self.weights.matrix);
        let OutputBuffers { input, selectors, min_scores, beam_scores, .. } = self.buffers;
        let get_score = |index| requests.get_beam(index).map_or(0.0, |beam| beam.score);
        min_scores.clear();
        while min_scores.len() < group.len() {
            let start = group.start + min_scores.len();
            let search = start..find_search_end(requests, start + 1);
            let beams = selectors[min_scores.len()..].iter().zip(search.clone().map(get_score));
            let threshold = compute_beam_threshold(beams, count.saturating_sub(1), beam_scores);
            min_scores.extend(search.map(|index| threshold - get_score(index)));
        }
        self.compute.pool.for_each(&mut selectors[..group.len()], 1, |row, selector, scratch| {
            let state = OperandRows::new(input, row..row + 1);
            let compute_tile =
                |tile| state.compute_logits(kernels, matrix, tile, &mut scratch.bytes);
            selector.find_best(kernels, compute_tile, count, min_scores[row]);
        });
    }

    pub fn score_tokens(&mut self, tokens: &[(usize, TokenId)]) -> Result<Vec<f32>> {
        let (kernels, matrix) = (self.compute.kernels, &self.weights.matrix);
        let tokens_by_state: Vec<_> = tokens.chunk_by(|a, b| a.0 == b.0).collect();
        let (mut scores, mut selector, mut scratch): (Vec<f32>, TopKSelector, _) =
            Default::default();
        for group in tokens_by_state.chunks(GROUP_SIZE) {
            self.gather_states(group.iter().map(|tokens| tokens[0].0));
            let OutputBuffers { input, estimator, .. } = self.buffers;
            estimator.summarize_logits(self.compute, input, self.weights);
            for (row, tokens) in group.iter().enumerate() {
                let state = OperandRows::new(input, row..row + 1);
                let mut compute_tile =
                    |tile| state.compute_logits(kernels, matrix, tile, &mut scratch);
                selector.start_selection(estimator.get_estimates(row), false, &[], 0);
                selector.find_best(kernels, &mut compute_tile, 0, f32::NEG_INFINITY);
                for &(_, token) in *tokens {
                    if token.index() >= matrix.row_count {
                        return Err(SearchError::InvalidToken(token));
                    }
                    let logit = compute_tile(token.index() / TILE_ROWS)[token.index() % TILE_ROWS];
                    scores.push(logit - selector.log_normalizer()?);
                }
            }
        }
        Ok(scores)
    }

    fn gather_states(&mut self, state_indices: impl ExactSizeIterator<Item = usize>) {
        let width = self.states.width();
        let rows = self.buffers.input.floats.reshape(state_indices.len(), width);
        for (row, state) in state_indices.enumerate() {
            rows[row * width..][..width].copy_from_slice(self.states.row(state));
        }
        self.compute.quantize_activations(&mut self.buffers.input);
    }
}

/// Returns the first index from `start` at which no beam search continues.
fn find_search_end(requests: &TopKRequests, start: usize) -> usize {
    (start..requests.len())
        .find(|&index| !requests.continues_search(index))
        .unwrap_or(requests.len())
}
