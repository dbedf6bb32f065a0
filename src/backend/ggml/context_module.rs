//! Records the multi-encoder's context sublayers as graph nodes.

use sidetalk_ggml::{BinaryOp, Node, Result, UnaryOp};

use super::inputs::{GraphInput, MaskKind};
use super::recorder::GraphRecorder;
use crate::backend::weights::{Attention, FeedForward, Gate, MappedWeights};
use crate::network::{AttentionLevel, ContextSublayers, Sublayers};

impl ContextSublayers<MappedWeights> for GraphRecorder<'_> {
    fn attend_to_context(
        &mut self,
        level: AttentionLevel,
        source: &Node,
        keys: &Node,
        weights: &Attention,
    ) -> Result<Node> {
        let output_count = match level {
            AttentionLevel::Word => self.sizes.sentence_summaries,
            AttentionLevel::Sentence => self.sizes.tokens,
        };
        let keys = self.apply_linears(*keys, None, &[&weights.k_proj, &weights.v_proj])?;
        let keys = self.select_columns(keys, 0)?;
        let queries = self.apply_linears(*source, None, &[&weights.q_proj])?;
        let indices =
            self.add_indices(GraphInput::QueryIndices(level), output_count, self.sizes.tokens)?;
        let queries = self.builder.gather(queries, indices)?;
        let attended = self.apply_attention(queries, keys, MaskKind::Context(level), weights)?;
        self.apply_norm(attended, &weights.norm)
    }

    fn apply_context_feed_forward(&mut self, states: Node, weights: &FeedForward) -> Result<Node> {
        let output = self.add_feed_forward(states, None, weights)?;
        self.apply_norm(output, &weights.norm)
    }

    fn apply_gate(&mut self, source: Node, context: Node, weights: &Gate) -> Result<Node> {
        let source_term = self.apply_linears(source, None, &[&weights.source])?;
        let context_term = self.apply_linears(context, None, &[&weights.context])?;
        let logits = self.add(source_term, context_term)?;
        let gate = self.builder.apply_unary(UnaryOp::Sigmoid, logits)?;
        let difference = self.builder.apply_binary(context, BinaryOp::Subtract, source)?;
        let gated = self.builder.apply_binary(difference, BinaryOp::Multiply, gate)?;
        self.add(gated, source)
    }
}
