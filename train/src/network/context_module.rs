//! Records the sublayers of the multi-encoder's context module on the tape.

use sidetalk::internal::network::{
    Attention, AttentionLevel, ContextModule, ContextSublayers, FeedForward, Gate,
};

use super::parameters::WeightIds;
use super::pass::ForwardPass;
use super::tape::Value;
use crate::kernels::{Kernels, Result};

impl<K: Kernels> ForwardPass<'_, K> {
    /// Converts `encoded`, the encoder output for all sources followed by all context sentences, to
    /// the decoder's cross-attention input. The encoder is frozen, so this clears the tape.
    pub fn apply_context_module(
        &mut self,
        module: &ContextModule<WeightIds>,
        encoded: &K::Matrix,
    ) -> Result<Value<K>> {
        let kernels = &self.model.kernels;
        let rows = Vec::from_iter(0..kernels.get_shape(encoded)[0] as u32);
        let source_length = self.examples.iter().map(|example| example.source.len()).sum();
        let (source_rows, context_rows) = rows.split_at(source_length);
        let mut bypassed = kernels.gather_rows(encoded, source_rows)?;
        self.tape.clear();
        let Some(plan) = &self.plans.context else { return self.tape.add_constant(bypassed) };

        let source = self.tape.add_constant(kernels.gather_rows(encoded, &plan.source_rows)?)?;
        let context = self.tape.add_constant(kernels.gather_rows(encoded, context_rows)?)?;
        kernels.scatter_add(&mut bypassed, &plan.source_rows, &source.matrix, -1.0)?;
        let output = module.apply_context(self, source, &context)?;
        self.tape.scatter_add(bypassed, &plan.source_rows, &output)
    }
}

impl<K: Kernels> ContextSublayers<WeightIds> for ForwardPass<'_, K> {
    fn attend_to_context(
        &mut self,
        level: AttentionLevel,
        source: &Value<K>,
        keys: &Value<K>,
        weights: &Attention<WeightIds>,
    ) -> Result<Value<K>> {
        let plan = self.plans.context.as_ref().expect("the batch has context sentences");
        let queries = self.tape.apply_linear(source, &weights.q_proj)?;
        let (plan, queries, keys) = match level {
            AttentionLevel::Word => (
                &plan.word_level,
                self.tape.gather_rows(&queries, &plan.word_queries)?,
                keys.clone(),
            ),
            AttentionLevel::Sentence => {
                (&plan.sentence_level, queries, self.tape.gather_rows(keys, &plan.sentence_keys)?)
            }
        };
        let output = self.compute_attention(plan, weights, queries, &keys)?;
        self.tape.apply_layer_norm(&output, &weights.norm)
    }

    fn apply_context_feed_forward(
        &mut self,
        states: Value<K>,
        weights: &FeedForward<WeightIds>,
    ) -> Result<Value<K>> {
        let output = self.compute_feed_forward(&states, weights)?;
        let output = self.apply_dropout(output, self.config.dropout)?;
        let sum = self.tape.add_values(output, states)?;
        self.tape.apply_layer_norm(&sum, &weights.norm)
    }

    fn apply_gate(
        &mut self,
        source: Value<K>,
        context_vector: Value<K>,
        weights: &Gate<WeightIds>,
    ) -> Result<Value<K>> {
        let source_logits = self.tape.apply_linear(&source, &weights.source)?;
        let context_logits = self.tape.apply_linear(&context_vector, &weights.context)?;
        let logits = self.tape.add_values(source_logits, context_logits)?;
        self.tape.apply_gate(&source.matrix, context_vector, logits)
    }
}
