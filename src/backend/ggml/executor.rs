//! Runs forward passes on a ggml device: sizes each pass, reserves memory and selects its graph.

use super::graphs::GraphKind;
use super::inputs::{LogitRequest, StepData};
use super::output::{LOGIT_BLOCK_SIZE, LogitResult, OutputSizes, find_candidate};
use super::padding::{MAX_DECODER_TOKENS, pad_key_count, pad_row_count, pad_slot_count};
use super::queue::GraphQueue;
use super::recorder::PassSizes;
use crate::backend::{AttentionLog, Backend, Batch, PassKind, Result};
use crate::network::AttentionLevel;
use crate::search::{Candidate, LogitBias, SearchError, TopKRequests};
use crate::{GpuError, Interrupt, TokenId};

/// The maximum number of hidden states in one run of the output layer.
const MAX_OUTPUT_ROWS: usize = 64;
/// With more rows, a round trip is cheap in comparison with the steps wasted on finished rows.
const MAX_LOOKAHEAD_ROWS: usize = 4;

pub(super) struct GgmlBackend {
    queue: GraphQueue,
    encoder_output: Vec<f32>,
}

impl GgmlBackend {
    pub fn new(queue: GraphQueue) -> Self {
        Self { queue, encoder_output: Vec::new() }
    }

    fn decode(
        &mut self,
        batch: &Batch,
        log: &mut AttentionLog,
        interrupt: &Interrupt,
    ) -> Result<()> {
        let queue = &mut self.queue;
        let (count, decoder) = (batch.tokens.len(), queue.model.network.config.decoder);
        let (slots, is_launch_bound) = (pad_slot_counts(batch), queue.device.is_launch_bound);
        let scores = slots.source_slots.max(slots.target_slots) * decoder.head_count;
        let row_bytes = scores.max(decoder.feed_forward_size) * size_of::<f32>();
        let chunk_size = queue.device.get_max_rows(row_bytes, MAX_DECODER_TOKENS);
        let pad_chunk = |length: usize| pad_row_count(length, is_launch_bound).min(chunk_size);
        let last_start = (count - 1) / chunk_size * chunk_size;
        let padded_count = last_start + pad_chunk(count - last_start);
        let first_slot = batch.target_slot_count() - count;
        queue.reserve_states(padded_count, log)?;
        let slot_count = slots.target_slots.max(first_slot + padded_count);
        queue.reserve_slots(|cache| &mut cache.target, slot_count, log)?;
        for first in (0..count).step_by(chunk_size) {
            interrupt.check()?;
            let tokens = first..count.min(first + chunk_size);
            let (row_count, sizes) =
                (tokens.len(), PassSizes { tokens: pad_chunk(tokens.len()), ..slots });
            let step = StepData { tokens, first_slot, ..StepData::new(batch) };
            let recorded = queue.start_logged_run((GraphKind::Decode, sizes), &[step], log)?;
            queue.finish_run(recorded, row_count);
        }
        Ok(())
    }

    /// Evaluates each of `requests`, with up to `count` top tokens.
    fn evaluate(&mut self, requests: &[LogitRequest], count: usize) -> Result<Vec<LogitResult>> {
        let row_bytes = (self.get_vocabulary_size() + LOGIT_BLOCK_SIZE) * size_of::<f32>();
        let group_size = self.queue.device.get_max_rows(row_bytes, MAX_OUTPUT_ROWS);
        let (batch, mut results) = (Batch::default(), Vec::with_capacity(requests.len()));
        for requests in requests.chunks(group_size) {
            let tokens =
                pad_row_count(requests.len(), self.queue.device.is_launch_bound).min(group_size);
            let steps = [StepData { requests, ..StepData::new(&batch) }];
            let output = self.compute_output_sizes(&steps, count);
            let key = (
                GraphKind::Select { output, step_count: 1 },
                PassSizes { tokens, ..PassSizes::default() },
            );
            let mut recorded = self.queue.start_run(key, &steps)?;
            results.extend(output.read_results(&mut recorded.graph, &mut 0, requests)?);
            self.queue.finish_run(recorded, requests.len());
        }
        Ok(results)
    }

    fn compute_output_sizes(&self, steps: &[StepData<'_>], count: usize) -> OutputSizes {
        let vocabulary_size = self.get_vocabulary_size();
        let biases = steps.iter().map(StepData::count_biases).max().unwrap_or_default();
        OutputSizes {
            vocabulary_size,
            biases: pad_slot_count(biases),
            top_k: count.min(vocabulary_size),
        }
    }

    fn convert_requests(&self, requests: &TopKRequests) -> Vec<LogitRequest> {
        let convert = |(state, biases): (_, &[_])| {
            LogitRequest::new(state, biases.to_vec(), self.get_vocabulary_size())
        };
        requests.iter().map(convert).collect()
    }

    fn get_vocabulary_size(&self) -> usize {
        self.queue.model.network.config.vocabulary_size
    }
}

fn pad_slot_counts(batch: &Batch) -> PassSizes {
    PassSizes {
        source_slots: pad_slot_count(batch.source_slot_count()),
        target_slots: pad_slot_count(batch.target_slot_count()),
        ..PassSizes::default()
    }
}

impl Backend for GgmlBackend {
    /// Attention between sources is masked, not skipped, so its cost is quadratic in this value.
    const MAX_ENCODER_TOKENS: usize = 512;

    fn run_pass(
        &mut self,
        kind: PassKind<'_>,
        batch: &Batch,
        log: &mut AttentionLog,
        interrupt: &Interrupt,
    ) -> Result<()> {
        let (kind, encoded) = match kind {
            PassKind::Decode(_) => return self.decode(batch, log, interrupt),
            PassKind::Encode(_) => (GraphKind::Encode, &[][..]),
            PassKind::EncodeOnly(_) => (GraphKind::EncodeOnly, &[][..]),
            PassKind::FillCaches(encoded) => (GraphKind::FillCaches, encoded),
        };
        interrupt.check()?;
        let queue = &mut self.queue;
        let (count, width) = (batch.tokens.len(), queue.model.network.config.hidden_size);
        let pad_keys = |count| pad_key_count(count, queue.device.is_launch_bound);
        let mut sizes = PassSizes { tokens: pad_keys(count), ..PassSizes::default() };
        if encoded.iter().any(|source| !source.context.is_empty()) {
            let context = encoded.iter().flat_map(|source| &source.context);
            sizes.context_tokens = pad_keys(context.map(|rows| rows.len() / width).sum());
            sizes.sentence_summaries =
                pad_keys(batch.attention_spans.get_spans(AttentionLevel::Word).len());
        }
        let first_slot = batch.source_slot_count() - count;
        if kind != GraphKind::EncodeOnly {
            queue.reserve_slots(|cache| &mut cache.source, first_slot + sizes.tokens, log)?;
        }
        let step = StepData { tokens: 0..count, first_slot, encoded, ..StepData::new(batch) };
        let mut recorded = queue.start_logged_run((kind, sizes), &[step], log)?;
        if kind == GraphKind::EncodeOnly {
            self.encoder_output = recorded.graph.read_floats(0)?;
            if let Some(value) = self.encoder_output.iter().find(|value| !value.is_finite()) {
                let reason = format!("the encoder output contains {value}");
                return Err(GpuError::ValidationFailed(reason).into());
            }
        }
        queue.finish_run(recorded, count);
        Ok(())
    }

    fn encoder_output(&self) -> &[f32] {
        &self.encoder_output
    }

    /// The caches stay as they are, because slots are overwritten before they are read.
    fn clear_caches(&mut self) {
        self.queue.discard_unlogged_runs();
    }

    fn release_memory(&mut self) {
        self.encoder_output = Vec::new();
        self.queue.release_memory();
    }

    fn update_attention_log(&mut self, log: &mut AttentionLog) -> Result<()> {
        self.queue.update_log(log)
    }

    fn select_top_k(
        &mut self,
        requests: &TopKRequests,
        count: usize,
        candidates: &mut Vec<Candidate>,
    ) -> Result<()> {
        for mut result in self.evaluate(&self.convert_requests(requests), count)? {
            result.best.resize(count, Candidate::PADDING);
            candidates.extend(result.best);
        }
        Ok(())
    }

    /// Only a launch-bound device gains. Its embedding must be one tensor to be indexed there.
    fn supports_lookahead(&self, row_count: usize) -> bool {
        let GraphQueue { model, device, .. } = &self.queue;
        device.is_launch_bound
            && row_count <= MAX_LOOKAHEAD_ROWS
            && device.count_parts(model.network.target_embedding()) == 1
    }

    fn look_ahead(
        &mut self,
        batch: &Batch,
        requests: &TopKRequests,
        row_count: usize,
        log: &mut AttentionLog,
    ) -> Result<Vec<Candidate>> {
        let requests = self.convert_requests(requests);
        let first_slot = batch.target_slot_count() - batch.tokens.len();
        let build_step = |(index, requests): (usize, _)| {
            let tokens = index.saturating_sub(1) * row_count..index * row_count;
            StepData { tokens, first_slot, requests, ..StepData::new(batch) }
        };
        let steps = Vec::from_iter(requests.chunks(row_count).enumerate().map(build_step));
        let output = self.compute_output_sizes(&steps, 1);
        let kind = GraphKind::Select { output, step_count: steps.len() };
        let sizes = PassSizes { tokens: row_count, ..pad_slot_counts(batch) };
        self.queue.reserve_slots(|cache| &mut cache.target, sizes.target_slots, log)?;
        let mut recorded = self.queue.start_logged_run((kind, sizes), &steps, log)?;
        let (mut next_output, mut candidates) = (recorded.logged_layers.len(), Vec::new());
        for step in &steps {
            let results =
                output.read_results(&mut recorded.graph, &mut next_output, step.requests)?;
            candidates.extend(results.into_iter().flat_map(|result| result.best));
        }
        self.queue.finish_run(recorded, row_count);
        Ok(candidates)
    }

    fn score_tokens(&mut self, tokens: &[(usize, TokenId)]) -> Result<Vec<f32>> {
        let vocabulary_size = self.get_vocabulary_size();
        let groups = Vec::from_iter(tokens.chunk_by(|a, b| a.0 == b.0));
        let requests = groups.iter().map(|group| {
            let biases = group.iter().map(|&(_, token)| LogitBias { token, amount: 0.0 });
            LogitRequest::new(group[0].0, biases.collect(), vocabulary_size)
        });
        let results = self.evaluate(&Vec::from_iter(requests), 0)?;
        let scores = groups.iter().zip(&results).flat_map(|(group, result)| {
            group.iter().map(|&(_, token)| {
                let candidate = find_candidate(&result.biased, token);
                Ok(candidate.ok_or(SearchError::InvalidToken(token))?.log_probability)
            })
        });
        scores.collect()
    }
}
