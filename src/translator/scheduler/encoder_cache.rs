//! Prevents encoding a sentence twice, as context or for several target languages.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::iter::zip;
use std::ops::Range;

use crate::search::{
    AttentionMatrix, BeamParent, Candidate, DecoderInput, EncodedSource, EncoderDecoder,
    EncoderOutput, InvalidRequest, SearchError, TopKRequests,
};
use crate::{Interrupt, TokenId};

/// The capacity for outputs that later sentences and retries of the same call reuse: 4 MB on
/// M2M100-418M, which exceeds a chat batch with its context.
const MAX_RECENT_TOKENS: usize = 1024;

/// The outputs that outlive a call, keyed by encoder input. A value is `None` until it is computed.
#[derive(Default)]
pub struct EncoderOutputs(pub HashMap<Vec<TokenId>, Option<EncoderOutput>>);

impl EncoderOutputs {
    pub fn get(&self, tokens: &[TokenId]) -> Option<&EncoderOutput> {
        self.0.get(tokens)?.as_ref()
    }
}

/// Omits the tokens, because message text must not reach logs.
impl fmt::Debug for EncoderOutputs {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("EncoderOutputs").finish_non_exhaustive()
    }
}

/// Wraps a decoder, and runs its encoder only on cache misses.
pub struct CachingEncoderDecoder<'a> {
    inner: &'a mut dyn EncoderDecoder,
    retained: &'a mut EncoderOutputs,
    /// Most recently used first.
    recent: VecDeque<(Vec<TokenId>, EncoderOutput)>,
}

impl<'a> CachingEncoderDecoder<'a> {
    /// Reads and fills the values of `retained`, but adds no keys to it.
    pub fn new(inner: &'a mut dyn EncoderDecoder, retained: &'a mut EncoderOutputs) -> Self {
        Self { inner, retained, recent: VecDeque::new() }
    }

    fn find_output(&self, sentence: &[TokenId]) -> Option<EncoderOutput> {
        let recent = self.recent.iter().find(|(tokens, _)| tokens == sentence);
        recent.map(|(_, output)| output).or_else(|| self.retained.get(sentence)).cloned()
    }

    fn store_output(&mut self, sentence: &[TokenId], output: &EncoderOutput) {
        if let Some(value) = self.retained.0.get_mut(sentence) {
            *value = Some(output.clone());
        }
        let mut token_count = 0;
        self.recent.retain(|(tokens, _)| {
            token_count += tokens.len();
            token_count <= MAX_RECENT_TOKENS && tokens != sentence
        });
        self.recent.push_front((sentence.to_vec(), output.clone()));
    }
}

impl EncoderDecoder for CachingEncoderDecoder<'_> {
    /// Also caches sources without context, since they are the context of later sentences.
    fn encode(&mut self, sources: &[&[TokenId]], interrupt: &Interrupt) -> Result<(), SearchError> {
        let outputs = self.compute_encoder_output(sources, interrupt)?;
        let sources = zip(sources, outputs).map(|(tokens, encoder_output)| EncodedSource {
            tokens: tokens.to_vec(),
            encoder_output,
            context: Vec::new(),
        });
        self.start_from_encoder_output(&Vec::from_iter(sources), interrupt)
    }

    fn compute_encoder_output(
        &mut self,
        sentences: &[&[TokenId]],
        interrupt: &Interrupt,
    ) -> Result<Vec<EncoderOutput>, SearchError> {
        let cached = Vec::from_iter(sentences.iter().map(|sentence| self.find_output(sentence)));
        let misses = zip(sentences, &cached).filter(|(_, output)| output.is_none());
        let mut misses = Vec::from_iter(misses.map(|(sentence, _)| *sentence));
        misses.sort_unstable();
        misses.dedup();
        let computed = self.inner.compute_encoder_output(&misses, interrupt)?;
        let (method, expected, actual) = ("compute_encoder_output", misses.len(), computed.len());
        if actual != expected {
            return Err(InvalidRequest::ResultCount { method, expected, actual }.into());
        }
        let outputs = zip(sentences, cached).map(|(sentence, cached)| {
            let find_computed = || computed[misses.partition_point(|miss| miss < sentence)].clone();
            let output = cached.unwrap_or_else(find_computed);
            self.store_output(sentence, &output);
            output
        });
        Ok(outputs.collect())
    }

    fn start_from_encoder_output(
        &mut self,
        sources: &[EncodedSource],
        interrupt: &Interrupt,
    ) -> Result<(), SearchError> {
        self.inner.start_from_encoder_output(sources, interrupt)
    }

    fn decode_tokens(
        &mut self,
        inputs: &[DecoderInput],
        interrupt: &Interrupt,
    ) -> Result<(), SearchError> {
        self.inner.decode_tokens(inputs, interrupt)
    }

    fn select_top_k(
        &mut self,
        requests: &TopKRequests,
        count: usize,
        candidates: &mut Vec<Candidate>,
    ) -> Result<(), SearchError> {
        self.inner.select_top_k(requests, count, candidates)
    }

    fn supports_lookahead(&self, row_count: usize) -> bool {
        self.inner.supports_lookahead(row_count)
    }

    fn look_ahead(
        &mut self,
        requests: &TopKRequests,
        interrupt: &Interrupt,
    ) -> Result<Vec<Candidate>, SearchError> {
        self.inner.look_ahead(requests, interrupt)
    }

    fn score_tokens(&mut self, tokens: &[(usize, TokenId)]) -> Result<Vec<f32>, SearchError> {
        self.inner.score_tokens(tokens)
    }

    fn reorder_rows(&mut self, parents: &[BeamParent]) -> Result<(), SearchError> {
        self.inner.reorder_rows(parents)
    }

    fn compute_attention(
        &mut self,
        row: usize,
        tokens: Range<usize>,
    ) -> Result<Vec<AttentionMatrix>, SearchError> {
        self.inner.compute_attention(row, tokens)
    }
}
