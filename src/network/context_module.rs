//! The multi-encoder's context module: hierarchical attention over context sentences, and a gate
//! (Miculicich et al. 2018, trained as in Lupo, Dinarelli and Besacier 2022).
//!
//! The published module's final layer norm is omitted, so that a zero gate is the identity.

use std::ops::Range;

use super::{Attention, FeedForward, Loader, Sublayers, Weights};
use crate::format::StackConfig;

/// The prefix of the module's tensor names.
pub const CONTEXT_MODULE: &str = "encoder.context";

/// The weights that combine context sentences with the encoder output. Its sublayers are post-norm.
pub struct ContextModule<W: Weights> {
    /// Computes a summary of each context sentence for each source token.
    pub word_attention: Attention<W>,
    /// Attends over a source token's sentence summaries.
    pub sentence_attention: Attention<W>,
    /// Transforms the attention output into the context vector.
    pub feed_forward: FeedForward<W>,
    /// Interpolates per channel between the source state and the context vector.
    pub gate: Gate<W>,
}

/// A linear layer over the concatenated source state and context vector, split into two matrices.
pub struct Gate<W: Weights> {
    pub source: W::Linear,
    pub context: W::Linear,
}

/// A level of the hierarchical attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttentionLevel {
    /// Attends over one context sentence. It has an output per source token and context sentence.
    Word,
    /// Attends over a source token's word-level outputs. It has an output per source token.
    Sentence,
}

/// The context module's sublayers. The implementer tracks each source's context sentences.
pub trait ContextSublayers<W: Weights>: Sublayers<W> {
    /// Returns `norm(attention(source, keys))`.
    fn attend_to_context(
        &mut self,
        level: AttentionLevel,
        source: &Self::HiddenStates,
        keys: &Self::HiddenStates,
        weights: &Attention<W>,
    ) -> Result<Self::HiddenStates, Self::Error>;

    /// Returns `norm(states + fc2(relu(fc1(states))))`.
    fn apply_context_feed_forward(
        &mut self,
        states: Self::HiddenStates,
        weights: &FeedForward<W>,
    ) -> Result<Self::HiddenStates, Self::Error>;

    /// Returns `source + g * (context_vector - source)`. `g` is the sigmoid of the gate's output.
    fn apply_gate(
        &mut self,
        source: Self::HiddenStates,
        context_vector: Self::HiddenStates,
        weights: &Gate<W>,
    ) -> Result<Self::HiddenStates, Self::Error>;
}

impl<W: Weights> ContextModule<W> {
    pub(super) fn load<L: Loader<W>>(
        loader: &mut L,
        hidden_size: usize,
        stack: StackConfig,
    ) -> Result<Self, L::Error> {
        let load_attention = |loader: &mut L, name: &str| {
            Attention::load(loader, &format!("{CONTEXT_MODULE}.{name}"), hidden_size, stack)
        };
        let load_gate = |loader: &mut L, name: &str| {
            loader.load_linear(&format!("{CONTEXT_MODULE}.gate.{name}"), hidden_size, hidden_size)
        };
        Ok(Self {
            word_attention: load_attention(loader, "word_attn")?,
            sentence_attention: load_attention(loader, "sentence_attn")?,
            feed_forward: FeedForward::load(loader, CONTEXT_MODULE, hidden_size, stack)?,
            gate: Gate {
                source: load_gate(loader, "source")?,
                context: load_gate(loader, "context")?,
            },
        })
    }

    /// Combines the encoder outputs `context` and `source`. Every source must have at least one
    /// context sentence: a source without context bypasses the module.
    pub fn apply_context<S: ContextSublayers<W>>(
        &self,
        sublayers: &mut S,
        source: S::HiddenStates,
        context: &S::HiddenStates,
    ) -> Result<S::HiddenStates, S::Error> {
        use AttentionLevel::{Sentence, Word};
        let Self { word_attention, sentence_attention, feed_forward, gate } = self;
        let summaries = sublayers.attend_to_context(Word, &source, context, word_attention)?;
        let attended =
            sublayers.attend_to_context(Sentence, &source, &summaries, sentence_attention)?;
        let context_vector = sublayers.apply_context_feed_forward(attended, feed_forward)?;
        sublayers.apply_gate(source, context_vector, gate)
    }
}

/// The query row and the key rows of one attention output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AttentionSpan {
    /// The index of a source token.
    pub query: usize,
    /// Indices of context tokens (word level), or of word-level outputs (sentence level).
    pub keys: Range<usize>,
}

/// The spans of both levels, for sources and context sentences that are packed without padding.
#[derive(Clone, Debug, Default)]
pub struct AttentionSpans {
    word_spans: Vec<AttentionSpan>,
    sentence_spans: Vec<AttentionSpan>,
    context_token_count: usize,
}

impl AttentionSpans {
    /// Appends a source of `token_count` tokens, given the lengths of its context sentences.
    pub fn add_source(
        &mut self,
        token_count: usize,
        context_lengths: impl IntoIterator<Item = usize>,
    ) {
        let key_ranges = context_lengths.into_iter().map(|length| {
            self.context_token_count += length;
            self.context_token_count - length..self.context_token_count
        });
        let key_ranges: Vec<_> = key_ranges.collect();
        for query in (self.sentence_spans.len()..).take(token_count) {
            let start = self.word_spans.len();
            let spans = key_ranges.iter().map(|keys| AttentionSpan { query, keys: keys.clone() });
            self.word_spans.extend(spans);
            self.sentence_spans.push(AttentionSpan { query, keys: start..self.word_spans.len() });
        }
    }

    /// Returns the span of each output of `level`, in order.
    pub fn get_spans(&self, level: AttentionLevel) -> &[AttentionSpan] {
        match level {
            AttentionLevel::Word => &self.word_spans,
            AttentionLevel::Sentence => &self.sentence_spans,
        }
    }
}
