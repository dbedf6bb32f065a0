//! The attention plans of a batch.

use sidetalk::internal::network::Stack;

use super::example::{Example, iter_inputs};
use crate::kernels::{AttentionLayout, Kernels, Result};

pub(super) struct AttentionPlans<K: Kernels> {
    pub encoder: K::AttentionPlan,
    pub decoder: K::AttentionPlan,
    pub cross: K::AttentionPlan,
    pub context: Option<ContextPlan<K>>,
}

impl<K: Kernels> AttentionPlans<K> {
    pub fn new(kernels: &K, examples: &[Example]) -> Result<Self> {
        let plan_self_attention = |stack| {
            let lengths = iter_inputs(examples, stack).map(|(_, input)| [input.len(); 2]).collect();
            kernels.plan_attention(AttentionLayout { lengths, is_causal: stack == Stack::Decoder })
        };
        let inputs = iter_inputs(examples, Stack::Decoder);
        let lengths = inputs.map(|(source, tokens)| [tokens.len(), source.len()]).collect();
        Ok(Self {
            encoder: plan_self_attention(Stack::Encoder)?,
            decoder: plan_self_attention(Stack::Decoder)?,
            cross: kernels.plan_attention(AttentionLayout { lengths, is_causal: false })?,
            context: ContextPlan::new(kernels, examples)?,
        })
    }
}

/// The attention of the context module. It covers only the examples that have context sentences.
pub(super) struct ContextPlan<K: Kernels> {
    /// The encoder output rows of those examples' sources.
    pub source_rows: Vec<u32>,
    /// Word level: a source is repeated as one query sequence per context sentence.
    pub word_level: K::AttentionPlan,
    pub word_queries: Vec<u32>,
    /// Sentence level: each token is a sequence whose keys are its word-level outputs.
    pub sentence_level: K::AttentionPlan,
    pub sentence_keys: Vec<u32>,
}

impl<K: Kernels> ContextPlan<K> {
    /// Returns `None` if no example has context sentences.
    pub fn new(kernels: &K, examples: &[Example]) -> Result<Option<Self>> {
        let (mut source_rows, mut word_queries, mut sentence_keys) = (vec![], vec![], vec![]);
        let (mut word_lengths, mut sentence_lengths, mut row) = (Vec::new(), Vec::new(), 0);
        for Example { source, context_sentences: context, .. } in examples {
            let length = source.len();
            if !context.is_empty() {
                let (first_row, first_output) =
                    (source_rows.len() as u32, word_queries.len() as u32);
                source_rows.extend((row..).take(length));
                for sentence in context {
                    word_lengths.push([length, sentence.len()]);
                    word_queries.extend((first_row..).take(length));
                }
                for output_row in (first_output..).take(length) {
                    sentence_lengths.push([1, context.len()]);
                    sentence_keys.extend((output_row..).step_by(length).take(context.len()));
                }
            }
            row += length as u32;
        }
        if source_rows.is_empty() {
            return Ok(None);
        }
        let [word_level, sentence_level] = [word_lengths, sentence_lengths]
            .map(|lengths| kernels.plan_attention(AttentionLayout { lengths, is_causal: false }));
        let (word_level, sentence_level) = (word_level?, sentence_level?);
        Ok(Some(Self { source_rows, word_level, word_queries, sentence_level, sentence_keys }))
    }
}
