//! The interface between search and a back end.

use std::iter::zip;
use std::ops::Range;
use std::sync::Arc;

use super::error::{MAX_CONTEXT_SENTENCES, check_result_count};
use super::{InvalidRequest, LogitBias, MAX_SEQUENCE_TOKENS, SearchResult};
use crate::format::{Config, Extension};
use crate::{Interrupt, TokenId};

/// A model with the decoding state of one batch.
///
/// A *row* is a source with the target tokens decoded so far. A *state* is the decoder output for
/// one input of the last `decode_tokens` call, and predicts the next token. Results must not depend
/// on the other rows of the batch, or on how inputs are split across calls. After an error, only
/// `encode`, `compute_encoder_output` and `start_from_encoder_output` may be called.
pub trait EncoderDecoder {
    /// Starts a batch with one empty row for each source.
    fn encode(&mut self, sources: &[&[TokenId]], interrupt: &Interrupt) -> SearchResult<()>;

    /// Discards the batch, and returns each sentence's encoder output. For multi-encoders only.
    fn compute_encoder_output(
        &mut self,
        _sentences: &[&[TokenId]],
        _interrupt: &Interrupt,
    ) -> SearchResult<Vec<EncoderOutput>> {
        Err(InvalidRequest::EncoderOutputUnsupported.into())
    }

    /// Like [`encode`](Self::encode), with precomputed encoder outputs. For multi-encoders only.
    fn start_from_encoder_output(
        &mut self,
        _sources: &[EncodedSource],
        _interrupt: &Interrupt,
    ) -> SearchResult<()> {
        Err(InvalidRequest::EncoderOutputUnsupported.into())
    }

    /// Appends `inputs` to their rows in one decoder pass. State `i` corresponds to `inputs[i]`.
    fn decode_tokens(&mut self, inputs: &[DecoderInput], interrupt: &Interrupt)
    -> SearchResult<()>;

    /// Overwrites `candidates` with exactly `count` per request, sorted by descending score. If
    /// fewer tokens are allowed, the remaining candidates score negative infinity. See
    /// [`BeamScore`] for the candidates that may be omitted.
    fn select_top_k(
        &mut self,
        requests: &TopKRequests,
        count: usize,
        candidates: &mut Vec<Candidate>,
    ) -> SearchResult<()>;

    /// Returns whether [`look_ahead`](Self::look_ahead) pays off for a batch of `row_count` rows.
    fn supports_lookahead(&self, _row_count: usize) -> bool {
        false
    }

    /// Takes several greedy steps without returning to the caller, which saves a GPU round trips.
    ///
    /// `requests` has one request per row for each step, and only the first step's states are used.
    /// The result has the best candidate of each request, for as many whole steps as were taken.
    /// Unless it is empty, the tokens of all steps but the last are appended to their rows, and the
    /// states are discarded.
    fn look_ahead(
        &mut self,
        _requests: &TopKRequests,
        _interrupt: &Interrupt,
    ) -> SearchResult<Vec<Candidate>> {
        Ok(Vec::new())
    }

    /// Returns the log-probability of each `(state, token)`, normalized over the full vocabulary.
    fn score_tokens(&mut self, tokens: &[(usize, TokenId)]) -> SearchResult<Vec<f32>>;

    /// Returns the cross-attention of the inputs of `row` with the indices `tokens`, as one matrix
    /// per alignment layer. The default is for decoders without attention.
    fn compute_attention(
        &mut self,
        _row: usize,
        _tokens: Range<usize>,
    ) -> SearchResult<Vec<AttentionMatrix>> {
        Ok(Vec::new())
    }

    /// Replaces the rows with one for each of `parents`. An old row may have zero or more children.
    fn reorder_rows(&mut self, parents: &[BeamParent]) -> SearchResult<()>;
}

/// Calls [`EncoderDecoder::select_top_k`], and checks the number of candidates.
pub(super) fn select_top_k(
    decoder: &mut dyn EncoderDecoder,
    requests: &TopKRequests,
    count: usize,
    candidates: &mut Vec<Candidate>,
) -> SearchResult<()> {
    decoder.select_top_k(requests, count, candidates)?;
    Ok(check_result_count("select_top_k", requests.len() * count, candidates.len())?)
}

/// Calls [`EncoderDecoder::score_tokens`], and checks the number of scores.
pub(super) fn score_tokens(
    decoder: &mut dyn EncoderDecoder,
    tokens: &[(usize, TokenId)],
) -> SearchResult<Vec<f32>> {
    let scores = decoder.score_tokens(tokens)?;
    check_result_count("score_tokens", tokens.len(), scores.len())?;
    Ok(scores)
}

/// Attention weights, with one row per target token and one column per source token.
#[derive(Clone, Debug, PartialEq)]
pub struct AttentionMatrix {
    /// The number of columns.
    pub source_length: usize,
    /// The weights in row-major order.
    pub weights: Vec<f32>,
}

impl AttentionMatrix {
    /// Returns the element-wise mean of `matrices`, or `None` if there are none.
    pub fn compute_mean(matrices: &[Self]) -> Option<Self> {
        let (first, others) = matrices.split_first()?;
        let mut mean = first.clone();
        for other in others {
            zip(&mut mean.weights, &other.weights).for_each(|(sum, weight)| *sum += weight);
        }
        mean.weights.iter_mut().for_each(|sum| *sum /= matrices.len() as f32);
        Some(mean)
    }

    pub fn iter_rows(&self) -> impl Iterator<Item = &[f32]> {
        self.weights.chunks(self.source_length.max(1))
    }
}

/// A sentence's encoder output, in row-major order with shape `[token_count, hidden_size]`.
pub type EncoderOutput = Arc<[f32]>;

/// A source with its precomputed encoder output.
#[derive(Clone, Debug, PartialEq)]
pub struct EncodedSource {
    pub tokens: Vec<TokenId>,
    pub encoder_output: EncoderOutput,
    /// The encoder output of each context sentence.
    pub context: Vec<EncoderOutput>,
}

impl EncodedSource {
    /// Checks the context and the output lengths against `config`.
    pub fn validate(&self, config: &Config) -> SearchResult<()> {
        let (hidden_size, sentence_count) = (config.hidden_size, self.context.len());
        let is_invalid = |length: &usize| {
            !length.is_multiple_of(hidden_size)
                || !(1..=MAX_SEQUENCE_TOKENS).contains(&(length / hidden_size))
        };
        let invalid_length = Some(self.encoder_output.len())
            .filter(|&length| length != self.tokens.len() * hidden_size)
            .or_else(|| self.context.iter().map(|output| output.len()).find(is_invalid));
        if sentence_count > 0 && config.extension != Extension::ContextModule {
            Err(InvalidRequest::UnexpectedContext { sentence_count }.into())
        } else if sentence_count > MAX_CONTEXT_SENTENCES {
            Err(InvalidRequest::TooManyContextSentences { sentence_count }.into())
        } else if let Some(length) = invalid_length {
            Err(InvalidRequest::EncoderOutputLength { length, hidden_size }.into())
        } else {
            Ok(())
        }
    }
}

/// A target token to append to a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DecoderInput {
    pub row: usize,
    pub token: TokenId,
}

/// The existing row that a new row continues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BeamParent {
    /// The index of the existing row.
    pub row: usize,
    /// Number of its target tokens to keep.
    pub length: usize,
}

/// A candidate for the next token.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Candidate {
    pub token: TokenId,
    pub log_probability: f32,
    /// The log-probability plus the token's biases.
    pub score: f32,
}

impl Candidate {
    /// Pads a top-k list when fewer than k tokens are allowed.
    pub(crate) const PADDING: Self =
        Self { token: TokenId::PAD, log_probability: f32::NEG_INFINITY, score: f32::NEG_INFINITY };
}

/// The beam that a top-k request extends. A search's beams have consecutive requests.
///
/// The candidates of all beams of a search compete by `score` plus their own score. A back end may
/// omit a candidate that ranks below `count - 1` others, not counting end tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BeamScore {
    pub search_index: usize,
    pub score: f32,
}

/// The states for which to select top-k tokens, each with its logit biases.
#[derive(Clone, Debug, Default)]
pub struct TopKRequests {
    states: Vec<(usize, Range<usize>, Option<BeamScore>)>,
    biases: Vec<LogitBias>,
}

impl TopKRequests {
    pub fn clear(&mut self) {
        self.states.clear();
        self.biases.clear();
    }

    pub fn push(&mut self, state: usize, biases: impl IntoIterator<Item = LogitBias>) {
        self.push_with_beam(state, biases, None);
    }

    pub fn push_with_beam(
        &mut self,
        state: usize,
        biases: impl IntoIterator<Item = LogitBias>,
        beam: Option<BeamScore>,
    ) {
        let start = self.biases.len();
        self.biases.extend(biases);
        self.states.push((state, start..self.biases.len(), beam));
    }

    /// Returns the beam of the request at `index`, if it has one.
    pub fn get_beam(&self, index: usize) -> Option<BeamScore> {
        self.states.get(index)?.2
    }

    /// Whether the request at `index` belongs to the same beam search as the previous request.
    pub fn continues_search(&self, index: usize) -> bool {
        let beams =
            index.checked_sub(1).and_then(|index| self.get_beam(index)).zip(self.get_beam(index));
        beams.is_some_and(|(previous, beam)| previous.search_index == beam.search_index)
    }

    pub fn len(&self) -> usize {
        self.states.len()
    }

    pub fn is_empty(&self) -> bool {
        self.states.is_empty()
    }

    /// Returns the state and biases of the request at `index`.
    pub fn get(&self, index: usize) -> Option<(usize, &[LogitBias])> {
        let (state, bias_range, _) = self.states.get(index)?;
        Some((*state, &self.biases[bias_range.clone()]))
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &[LogitBias])> {
        (0..self.len()).filter_map(|index| self.get(index))
    }
}
