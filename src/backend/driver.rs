//! Implements [`EncoderDecoder`] as forward passes on any [`Backend`].

use std::ops::Range;

use super::{AttentionLog, Batch, MappedModel, Result};
use crate::network::Config;
use crate::search::{
    AttentionMatrix, BeamParent, Candidate, DecoderInput, EncodedSource, EncoderDecoder,
    EncoderOutput, InvalidRequest, MAX_BEAM_SIZE, TopKRequests, count_fitting_sequences,
};
use crate::{Interrupt, TokenId};

/// A kind of forward pass, with its input.
#[derive(Clone, Copy)]
pub(crate) enum PassKind<'a> {
    /// Runs the encoder and fills the cross-attention caches.
    Encode(&'a [&'a [TokenId]]),
    /// Runs the encoder and keeps its [output](Backend::encoder_output).
    EncodeOnly(&'a [&'a [TokenId]]),
    /// Fills the cross-attention caches. Either all sources have context or none has.
    FillCaches(&'a [EncodedSource]),
    /// Runs the decoder and keeps its hidden states.
    Decode(&'a [DecoderInput]),
}

/// Executes forward passes. [`Driver`] validates all row and state indices first.
pub(crate) trait Backend {
    /// The token limit for grouping sources into one encoder pass.
    const MAX_ENCODER_TOKENS: usize;

    /// Runs a pass, and appends its cross-attention keys or queries to `log`.
    fn run_pass(
        &mut self,
        kind: PassKind<'_>,
        batch: &Batch,
        log: &mut AttentionLog,
        interrupt: &Interrupt,
    ) -> Result<()>;

    /// Returns the output of the last [`PassKind::EncodeOnly`] pass, possibly with padding rows.
    fn encoder_output(&self) -> &[f32];

    /// Prepares for a new batch, whose slots start at 0.
    fn clear_caches(&mut self);

    /// Frees the caches and working memory.
    fn release_memory(&mut self);

    /// Like [`EncoderDecoder::select_top_k`], but appends to `candidates`.
    fn select_top_k(
        &mut self,
        requests: &TopKRequests,
        count: usize,
        candidates: &mut Vec<Candidate>,
    ) -> Result<()>;

    fn score_tokens(&mut self, tokens: &[(usize, TokenId)]) -> Result<Vec<f32>>;

    /// Completes `log`, for a backend whose passes return before they have run.
    fn update_attention_log(&mut self, _log: &mut AttentionLog) -> Result<()> {
        Ok(())
    }

    fn supports_lookahead(&self, _row_count: usize) -> bool {
        false
    }

    /// Runs every step of [`EncoderDecoder::look_ahead`]. `batch` has a placeholder for each input.
    fn look_ahead(
        &mut self,
        _batch: &Batch,
        _requests: &TopKRequests,
        _row_count: usize,
        _log: &mut AttentionLog,
    ) -> Result<Vec<Candidate>> {
        Ok(Vec::new())
    }
}

/// Validates the calls from search and splits them into passes.
pub(crate) struct Driver<B> {
    pub backend: B,
    config: Config,
    batch: Batch,
    attention_log: AttentionLog,
    /// The number of hidden states from the last decoder pass.
    state_count: usize,
}

impl<B: Backend> Driver<B> {
    pub fn new(model: &MappedModel, backend: B) -> Self {
        let config = model.network.config;
        let attention_log = AttentionLog::new(&config, model.alignment_layers);
        Self { backend, config, batch: Batch::default(), attention_log, state_count: 0 }
    }

    pub fn end_batch(&mut self) {
        self.batch.clear();
        self.attention_log.clear();
        self.state_count = 0;
        self.backend.clear_caches();
    }

    pub fn release_memory(&mut self) {
        (self.batch, self.state_count) = Default::default();
        self.attention_log.release_memory();
        self.backend.release_memory();
    }

    pub fn validate_state(&self, state: usize) -> Result<()> {
        let error = InvalidRequest::StateOutOfRange { state, state_count: self.state_count };
        if state < self.state_count { Ok(()) } else { Err(error.into()) }
    }

    /// Adds the pass's input to the batch and runs it. An error ends the batch, because the caches
    /// are then partially filled.
    fn run_pass(&mut self, kind: PassKind<'_>, interrupt: &Interrupt) -> Result<()> {
        let Self { batch, config, .. } = self;
        match kind {
            PassKind::Encode(sources) | PassKind::EncodeOnly(sources) => {
                batch.add_sources(config, sources)
            }
            PassKind::FillCaches(sources) => batch.add_encoded(config, sources),
            PassKind::Decode(inputs) => batch.add_targets(config, inputs),
        }
        .and_then(|()| self.backend.run_pass(kind, &self.batch, &mut self.attention_log, interrupt))
        .inspect_err(|_| self.end_batch())
    }

    /// Splits `items` into consecutive groups that each fit in one encoder pass.
    fn split_groups<T>(
        mut items: &[T],
        length: impl Fn(&T) -> usize,
    ) -> impl Iterator<Item = &[T]> {
        std::iter::from_fn(move || {
            let size = count_fitting_sequences(items.iter().map(&length), B::MAX_ENCODER_TOKENS);
            items.split_off(..size)
        })
    }
}

impl<B: Backend> EncoderDecoder for Driver<B> {
    fn encode(&mut self, sources: &[&[TokenId]], interrupt: &Interrupt) -> Result<()> {
        self.end_batch();
        Self::split_groups(sources, |source| source.len())
            .try_for_each(|group| self.run_pass(PassKind::Encode(group), interrupt))
    }

    fn compute_encoder_output(
        &mut self,
        sentences: &[&[TokenId]],
        interrupt: &Interrupt,
    ) -> Result<Vec<EncoderOutput>> {
        let mut outputs = Vec::with_capacity(sentences.len());
        for group in Self::split_groups(sentences, |sentence| sentence.len()) {
            self.run_pass(PassKind::EncodeOnly(group), interrupt)?;
            let mut remaining = self.backend.encoder_output();
            let take_output =
                |sentence: &&[_]| remaining.split_off(..sentence.len() * self.config.hidden_size);
            outputs.extend(group.iter().filter_map(take_output).map(EncoderOutput::from));
        }
        self.end_batch();
        Ok(outputs)
    }

    fn start_from_encoder_output(
        &mut self,
        sources: &[EncodedSource],
        interrupt: &Interrupt,
    ) -> Result<()> {
        self.end_batch();
        let hidden_size = self.config.hidden_size;
        let count_tokens = |EncodedSource { tokens, context, .. }: &EncodedSource| {
            tokens.len() + context.iter().map(|rows| rows.len() / hidden_size).sum::<usize>()
        };
        sources
            .chunk_by(|a, b| a.context.is_empty() == b.context.is_empty())
            .flat_map(|sources| Self::split_groups(sources, count_tokens))
            .try_for_each(|group| self.run_pass(PassKind::FillCaches(group), interrupt))
    }

    fn decode_tokens(&mut self, inputs: &[DecoderInput], interrupt: &Interrupt) -> Result<()> {
        if !inputs.is_empty() {
            self.run_pass(PassKind::Decode(inputs), interrupt)?;
        }
        self.state_count = inputs.len();
        Ok(())
    }

    fn select_top_k(
        &mut self,
        requests: &TopKRequests,
        count: usize,
        candidates: &mut Vec<Candidate>,
    ) -> Result<()> {
        let vocabulary_size = self.config.vocabulary_size;
        if count > vocabulary_size.max(2 * MAX_BEAM_SIZE) {
            return Err(InvalidRequest::TooManyCandidates { count, vocabulary_size }.into());
        }
        requests.iter().try_for_each(|(state, _)| self.validate_state(state))?;
        candidates.clear();
        self.backend.select_top_k(requests, count, candidates)
    }

    fn supports_lookahead(&self, row_count: usize) -> bool {
        self.backend.supports_lookahead(row_count)
    }

    fn look_ahead(
        &mut self,
        requests: &TopKRequests,
        interrupt: &Interrupt,
    ) -> Result<Vec<Candidate>> {
        let row_count = self.batch.row_count();
        if requests.is_empty()
            || !requests.len().is_multiple_of(row_count)
            || !self.supports_lookahead(row_count)
        {
            return Ok(Vec::new());
        }
        interrupt.check()?;
        requests.iter().take(row_count).try_for_each(|(state, _)| self.validate_state(state))?;
        self.state_count = 0;
        let rows = (row_count..requests.len()).map(|index| index % row_count);
        let inputs = Vec::from_iter(rows.map(|row| DecoderInput { row, token: TokenId::PAD }));
        let Self { backend, batch, config, attention_log, .. } = self;
        let mut candidates = batch
            .add_targets(config, &inputs)
            .and_then(|()| backend.look_ahead(batch, requests, row_count, attention_log))
            .inspect_err(|_| self.end_batch())?;
        // A separator moves the following positions, which the placeholders did not anticipate.
        let separator = self.config.segments().map(|segments| segments.separator);
        if let Some(index) = candidates.iter().position(|best| Some(best.token) == separator) {
            candidates.truncate((index / row_count + 1) * row_count);
            self.batch.remove_last_targets((requests.len() - candidates.len()) / row_count);
        }
        Ok(candidates)
    }

    fn score_tokens(&mut self, tokens: &[(usize, TokenId)]) -> Result<Vec<f32>> {
        tokens.iter().try_for_each(|&(state, _)| self.validate_state(state))?;
        self.backend.score_tokens(tokens)
    }

    fn compute_attention(
        &mut self,
        row: usize,
        tokens: Range<usize>,
    ) -> Result<Vec<AttentionMatrix>> {
        self.backend.update_attention_log(&mut self.attention_log)?;
        let slots = self.batch.get_row_slots(row).and_then(|(source_slots, target_slots)| {
            let start = self.attention_log.get_attending_index(tokens.start)?;
            Some((source_slots, target_slots.get(start..)?.get(..tokens.len())?))
        });
        let (source_slots, target_slots) =
            slots.ok_or(InvalidRequest::AttentionOutOfRange { row, tokens })?;
        Ok(self.attention_log.compute_attention(source_slots, target_slots))
    }

    fn reorder_rows(&mut self, parents: &[BeamParent]) -> Result<()> {
        self.batch.reorder_rows(parents)
    }
}
