//! Graph inputs, which the host computes for each run.

use std::iter::repeat;
use std::ops::Range;

use half::f16;
use sidetalk_ggml::InputData::{self, Floats, Halves, Indices};

use crate::backend::{Batch, Embedder, Result};
use crate::format::Matrix;
use crate::network::AttentionLevel;
use crate::search::{EncodedSource, LogitBias};

/// Replaces minus infinity, which some kernels use as their padding value.
const BAN_BIAS: f32 = -1e30;

pub(super) struct InputSpec {
    pub content: GraphInput,
    /// The padded numbers of columns and rows.
    pub shape: [usize; 2],
    /// The index of the graph's step that the input belongs to.
    pub step: usize,
}

/// The content of a graph input.
pub(super) enum GraphInput {
    /// The embedding plus positional encoding of each token.
    Embedded(Matrix),
    /// The positional encoding of each token.
    Positions,
    /// The precomputed encoder output of the sources.
    Sources,
    /// The precomputed encoder output of their context sentences.
    Context,
    /// An additive attention mask: 0 for attended keys, otherwise minus infinity.
    Mask(MaskKind),
    /// The cache slot of each token.
    Slots,
    /// The index of each token within the pass.
    TokenIndices,
    /// The query token of each output of the context module's attention.
    QueryIndices(AttentionLevel),
    /// The hidden state of each request.
    StateIndices,
    /// The index of each biased token in the logits of all requests.
    BiasIndices {
        vocabulary_size: usize,
    },
    BiasAmounts,
    /// Scores below those of banned tokens.
    LogitPadding,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MaskKind {
    Encoder,
    Source,
    Target,
    Context(AttentionLevel),
}

/// A hidden state and its biased tokens, sorted and unique. A bias of 0 only requests a score.
pub(super) struct LogitRequest {
    state: usize,
    pub biased: Vec<LogitBias>,
}

impl LogitRequest {
    /// Sums duplicates in `biased` and ignores tokens outside the vocabulary.
    pub fn new(state: usize, mut biased: Vec<LogitBias>, vocabulary_size: usize) -> Self {
        biased.retain(|bias| bias.token.index() < vocabulary_size);
        biased.sort_by_key(|bias| bias.token);
        biased.dedup_by(|duplicate, first| {
            let is_duplicate = duplicate.token == first.token;
            first.amount += if is_duplicate { duplicate.amount } else { 0.0 };
            is_duplicate
        });
        Self { state, biased }
    }
}

/// What one step of a graph run processes.
pub(super) struct StepData<'a> {
    pub batch: &'a Batch,
    /// A range of the pass's tokens.
    pub tokens: Range<usize>,
    /// The slot of the first token of the whole pass.
    pub first_slot: usize,
    pub encoded: &'a [EncodedSource],
    pub requests: &'a [LogitRequest],
}

impl<'a> StepData<'a> {
    pub fn new(batch: &'a Batch) -> Self {
        Self { batch, tokens: 0..0, first_slot: 0, encoded: &[], requests: &[] }
    }

    pub fn count_biases(&self) -> usize {
        self.requests.iter().map(|request| request.biased.len()).sum()
    }

    pub fn build_input(&self, input: &InputSpec, embedder: &mut Embedder) -> Result<InputData> {
        let [columns, rows] = input.shape;
        let tokens = &self.batch.tokens[self.tokens.clone()];
        let list_from = |first: usize| Indices((first as u32..).take(columns).collect());
        let create_zeros = || vec![0.0; columns * rows];
        Ok(match &input.content {
            GraphInput::Embedded(matrix) => {
                let mut floats = create_zeros();
                embedder.embed(matrix, tokens, &mut floats)?;
                Floats(floats)
            }
            GraphInput::Positions => {
                let mut floats = create_zeros();
                embedder.add_positions(tokens, &mut floats);
                Floats(floats)
            }
            GraphInput::Sources => {
                let values = self.encoded.iter().flat_map(|source| &*source.encoder_output);
                Floats(pad_with_zeros(values.copied(), columns * rows))
            }
            GraphInput::Context => {
                let context = self.encoded.iter().flat_map(|source| &source.context);
                Floats(pad_with_zeros(
                    context.flat_map(|states| &**states).copied(),
                    columns * rows,
                ))
            }
            GraphInput::Mask(kind) => Halves(self.build_mask(*kind, input.shape)),
            // Padding is written to the next free slots, which are overwritten before use.
            GraphInput::Slots => list_from(self.first_slot + self.tokens.start),
            GraphInput::TokenIndices => list_from(self.tokens.start),
            GraphInput::QueryIndices(level) => {
                let spans = self.batch.attention_spans.get_spans(*level);
                Indices(pad_with_zeros(spans.iter().map(|span| span.query as u32), columns))
            }
            GraphInput::StateIndices => Indices(pad_with_zeros(
                self.requests.iter().map(|request| request.state as u32),
                columns,
            )),
            GraphInput::BiasIndices { vocabulary_size } => {
                Indices(self.list_biases(columns, |row, bias| {
                    (row * vocabulary_size) as u32 + bias.token.0
                }))
            }
            GraphInput::BiasAmounts => {
                Floats(self.list_biases(rows, |_, bias| bias.amount.max(BAN_BIAS)))
            }
            GraphInput::LogitPadding => Floats(vec![2.0 * BAN_BIAS; columns * rows]),
        })
    }

    /// Padding repeats the last bias, so duplicate scatter indices write the same value.
    fn list_biases<T: Copy + Default>(
        &self,
        length: usize,
        convert: impl Fn(usize, &LogitBias) -> T,
    ) -> Vec<T> {
        let mut values = Vec::with_capacity(length);
        for (row, request) in self.requests.iter().enumerate() {
            values.extend(request.biased.iter().map(|bias| convert(row, bias)));
        }
        values.resize(length, values.last().copied().unwrap_or_default());
        values
    }

    /// Padding rows stay unmasked, because the softmax of a fully masked row is NaN.
    fn build_mask(&self, kind: MaskKind, [key_count, query_count]: [usize; 2]) -> Vec<u16> {
        const MASKED: u16 = f16::NEG_INFINITY.to_bits();
        let mut mask = vec![0; key_count * query_count];
        let rows = mask.chunks_exact_mut(key_count);
        let get_slots: fn(&Batch, usize) -> &[u32] = match kind {
            MaskKind::Encoder => Batch::get_encoder_slots,
            MaskKind::Source => Batch::get_source_slots,
            MaskKind::Target => Batch::get_target_slots,
            MaskKind::Context(level) => {
                for (span, row) in self.batch.attention_spans.get_spans(level).iter().zip(rows) {
                    row.fill(MASKED);
                    row[span.keys.clone()].fill(0);
                }
                return mask;
            }
        };
        for (token, row) in self.tokens.clone().zip(rows) {
            row.fill(MASKED);
            get_slots(self.batch, token).iter().for_each(|&slot| row[slot as usize] = 0);
        }
        mask
    }
}

fn pad_with_zeros<T: Copy + Default>(values: impl Iterator<Item = T>, length: usize) -> Vec<T> {
    values.chain(repeat(T::default())).take(length).collect()
}
