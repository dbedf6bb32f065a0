//! The output layer. The device applies the biases and returns only the requested logits.

use sidetalk_ggml::{Graph, Node, Result};

use super::inputs::{GraphInput, LogitRequest};
use super::recorder::GraphRecorder;
use crate::format::Linear;
use crate::search::{Candidate, LogitBias};
use crate::{GpuError, TokenId};

/// The top k tokens are in the k blocks of this size that have the largest maxima. Searching those
/// avoids CUDA's `top_k`, which sorts a whole row.
pub(super) const LOGIT_BLOCK_SIZE: usize = 128;
/// Above 0 to allow for rounding errors.
const MAX_LOG_PROBABILITY: f32 = 0.01;

pub(super) struct LogitResult {
    /// The candidates for the request's biased tokens, sorted by token.
    pub biased: Vec<Candidate>,
    /// The top-k candidates, sorted by descending score.
    pub best: Vec<Candidate>,
}

/// The sizes that determine the graph of the output layer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct OutputSizes {
    pub vocabulary_size: usize,
    /// The padded total of all rows.
    pub biases: usize,
    pub top_k: usize,
}

pub(super) fn find_candidate(sorted: &[Candidate], token: TokenId) -> Option<Candidate> {
    sorted.binary_search_by_key(&token, |candidate| candidate.token).ok().map(|index| sorted[index])
}

impl OutputSizes {
    fn searches_blocks(self) -> bool {
        self.top_k > 1 && self.top_k * LOGIT_BLOCK_SIZE < self.vocabulary_size
    }

    /// Records the output layer for `states`, and returns the indices of the top k tokens.
    ///
    /// It appends to `outputs`: each row's largest logit and its probability, the logits of the
    /// biased tokens, and if `top_k > 0`, the searched blocks and the top indices with their logits.
    pub fn record_selection(
        self,
        recorder: &mut GraphRecorder<'_>,
        weights: &Linear,
        states: Node,
        outputs: &mut Vec<Node>,
    ) -> Result<Option<Node>> {
        let Self { vocabulary_size, biases, top_k } = self;
        let rows = recorder.builder.shape(states)?[1];
        let content = GraphInput::BiasIndices { vocabulary_size };
        let indices = recorder.add_indices(content, biases, rows * vocabulary_size)?;
        let amounts = recorder.add_floats(GraphInput::BiasAmounts, [1, biases])?;
        let logits = recorder.multiply(states, &[weights])?;

        // The likeliest token's probability cannot underflow, so it gives the softmax denominator.
        let probabilities = recorder.builder.softmax(logits, 1.0, None)?;
        let likeliest = recorder.builder.top_k(logits, 1)?;
        outputs.push(gather_columns(recorder, logits, likeliest)?);
        outputs.push(gather_columns(recorder, probabilities, likeliest)?);

        let flat_logits = recorder.builder.reshape(logits, [1, rows * vocabulary_size, 1])?;
        let biased = recorder.builder.gather(flat_logits, indices)?;
        outputs.push(biased);
        if top_k == 0 {
            return Ok(None);
        }
        let adjusted = recorder.add(biased, amounts)?;
        let flat_scores = recorder.builder.scatter(flat_logits, adjusted, indices)?;
        let mut scores = recorder.builder.reshape(flat_scores, [vocabulary_size, rows, 1])?;
        if self.searches_blocks() {
            let block_count = vocabulary_size / LOGIT_BLOCK_SIZE + 1;
            let shape = [block_count * LOGIT_BLOCK_SIZE - vocabulary_size, rows];
            let padding = recorder.add_floats(GraphInput::LogitPadding, shape)?;
            let builder = &mut recorder.builder;
            let padded = builder.concat(scores, padding)?;
            let maxima = builder.find_block_maxima(padded, LOGIT_BLOCK_SIZE)?;
            let blocks = builder.top_k(maxima, top_k)?;
            outputs.push(blocks);
            let by_block = builder.reshape(padded, [LOGIT_BLOCK_SIZE, block_count, rows])?;
            let searched = builder.gather(by_block, blocks)?;
            scores = builder.reshape(searched, [LOGIT_BLOCK_SIZE * top_k, rows, 1])?;
        }
        let best = recorder.builder.top_k(scores, top_k)?;
        outputs.extend([best, gather_columns(recorder, scores, best)?]);
        Ok(Some(best))
    }

    /// Reads and validates one step's outputs from `next_output`, and advances that index.
    pub fn read_results(
        self,
        graph: &mut Graph,
        next_output: &mut usize,
        requests: &[LogitRequest],
    ) -> crate::backend::Result<Vec<LogitResult>> {
        let top_k = self.top_k;
        let mut take_index = || std::mem::replace(next_output, *next_output + 1);
        let max_logits = graph.read_floats(take_index())?;
        let max_probabilities = graph.read_floats(take_index())?;
        let mut biased_logits = graph.read_floats(take_index())?.into_iter();
        let blocks =
            self.searches_blocks().then(|| graph.read_indices(take_index())).transpose()?;
        let (indices, logits) = match top_k {
            0 => Default::default(),
            _ => (graph.read_indices(take_index())?, graph.read_floats(take_index())?),
        };
        // A faulty device can return any index. The result is then outside the vocabulary.
        let get_token = |row: usize, index: u32| {
            let Some(blocks) = &blocks else { return TokenId(index) };
            let size = LOGIT_BLOCK_SIZE as u32;
            let block = blocks[row * top_k..][..top_k].get((index / size) as usize);
            TokenId(block.map_or(u32::MAX, |block| block.saturating_mul(size) | (index % size)))
        };
        let build_result = |(row, request): (usize, &LogitRequest)| {
            let log_normalizer = max_logits[row] - max_probabilities[row].ln();
            let build_candidate = |LogitBias { token, amount }, logit: f32| {
                let log_probability = logit - log_normalizer;
                Candidate { token, log_probability, score: log_probability + amount }
            };
            let biased = request.biased.iter().zip(&mut biased_logits);
            let biased = Vec::from_iter(biased.map(|(&bias, logit)| build_candidate(bias, logit)));
            let mut best = Vec::from_iter((row * top_k..(row + 1) * top_k).map(|index| {
                let token = get_token(row, indices[index]);
                let unbiased = build_candidate(LogitBias { token, amount: 0.0 }, logits[index]);
                find_candidate(&biased, token).unwrap_or(unbiased)
            }));
            best.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.token.cmp(&b.token)));
            biased
                .iter()
                .chain(&best)
                .try_for_each(|candidate| self.validate_candidate(candidate))?;
            Ok(LogitResult { biased, best })
        };
        requests.iter().enumerate().map(build_result).collect()
    }

    fn validate_candidate(self, candidate: &Candidate) -> std::result::Result<(), GpuError> {
        let is_valid = candidate.token.index() < self.vocabulary_size
            && candidate.log_probability.is_finite()
            && candidate.log_probability <= MAX_LOG_PROBABILITY;
        let create_error = || GpuError::ValidationFailed(format!("{candidate:?} is out of range"));
        is_valid.then_some(()).ok_or_else(create_error)
    }
}

/// Selects from each row of `matrix` the columns in the same row of `indices`.
fn gather_columns(recorder: &mut GraphRecorder<'_>, matrix: Node, indices: Node) -> Result<Node> {
    let [columns, rows, _] = recorder.builder.shape(matrix)?;
    let by_plane = recorder.builder.reshape(matrix, [1, columns, rows])?;
    recorder.builder.gather(by_plane, indices)
}
