//! Records the sublayers of the runtime's network on a tape, for one batch.

use candle_core::Error;
use fastrand::Rng;
use sidetalk::internal::network::{Attention, FeedForward, PositionalEncoding, Stack, Sublayers};

use super::example::{Example, iter_inputs};
use super::parameters::{Model, Norm, WeightIds};
use super::plans::AttentionPlans;
use super::tape::{Tape, Value};
use crate::kernels::{DropoutMask, Kernels, Result};

/// The stochastic regularization of a forward pass; see [`Objective`](super::Objective).
pub(super) struct DropoutConfig {
    pub dropout: f32,
    pub layer_drop: f32,
    pub rng: Rng,
}

pub(super) struct ForwardPass<'a, K: Kernels> {
    pub model: &'a Model<K>,
    pub examples: &'a [Example],
    pub plans: &'a AttentionPlans<K>,
    pub tape: Tape<'a, K>,
    pub config: DropoutConfig,
    /// The positional encodings of the current stack.
    positions: Option<Value<K>>,
    /// Sampled at each self-attention, which is the first sublayer of every layer.
    skips_layer: bool,
}

impl<'a, K: Kernels> ForwardPass<'a, K> {
    pub fn new(
        model: &'a Model<K>,
        examples: &'a [Example],
        plans: &'a AttentionPlans<K>,
        config: DropoutConfig,
    ) -> Self {
        let tape = Tape::new(&model.kernels, &model.parameters);
        Self { model, examples, plans, tape, config, positions: None, skips_layer: false }
    }

    pub fn apply_dropout(&mut self, value: Value<K>, rate: f32) -> Result<Value<K>> {
        if rate == 0.0 {
            return Ok(value);
        }
        let offset = self.config.rng.u32(..DropoutMask::OFFSET_COUNT);
        self.tape.apply_dropout(value, DropoutMask { rate, offset })
    }

    /// Returns `rate`, or 0 for a multi-encoder, whose encoder and decoder stacks are frozen.
    fn get_stack_rate(&self, rate: f32) -> f32 {
        if self.model.network.context_module.is_some() { 0.0 } else { rate }
    }

    /// Attends from projected `queries` to `source`, and applies the output projection.
    pub fn compute_attention(
        &mut self,
        plan: &'a K::AttentionPlan,
        weights: &Attention<WeightIds>,
        queries: Value<K>,
        source: &Value<K>,
    ) -> Result<Value<K>> {
        let keys = self.tape.apply_linear(source, &weights.k_proj)?;
        let values = self.tape.apply_linear(source, &weights.v_proj)?;
        let output =
            self.tape.compute_attention(plan, weights.head_count, [queries, keys, values])?;
        self.tape.apply_linear(&output, &weights.out_proj)
    }

    /// Applies both linear layers of a feed-forward sublayer, without norm or residual.
    pub fn compute_feed_forward(
        &mut self,
        input: &Value<K>,
        weights: &FeedForward<WeightIds>,
    ) -> Result<Value<K>> {
        let hidden = self.tape.apply_linear(input, &weights.fc1)?;
        let hidden = self.tape.apply_relu(hidden)?;
        self.tape.apply_linear(&hidden, &weights.fc2)
    }

    /// Returns the positional encoding of each input token of `stack`.
    fn encode_positions(&mut self, stack: Stack) -> Result<Value<K>> {
        let config = self.model.config();
        let inputs = iter_inputs(self.examples, stack);
        let list_positions = |(source, tokens)| config.list_positions(stack, source, tokens);
        let (positions, mut values) = (Vec::from_iter(inputs.flat_map(list_positions)), Vec::new());
        let mut encoding = PositionalEncoding::new(&config, None).map_err(Error::wrap)?;
        positions.iter().for_each(|&position| values.extend(encoding.compute_vector(position)));
        let matrix = self.model.kernels.upload_matrix(values, config.hidden_size)?;
        let fixed_encodings = self.tape.add_constant(matrix)?;
        let Some((table, segments)) = self.model.network.segments.zip(config.segments()) else {
            return Ok(fixed_encodings);
        };
        let rows = positions.iter().map(|&position| segments.get_encoding_index(position) as u32);
        let table = self.tape.pad_table(table, config.hidden_size)?;
        let learned_encodings = self.tape.gather_rows(&table, &Vec::from_iter(rows))?;
        self.tape.add_values(learned_encodings, fixed_encodings)
    }

    fn add_residual(&mut self, states: Value<K>, output: Value<K>) -> Result<Value<K>> {
        let output = self.apply_dropout(output, self.get_stack_rate(self.config.dropout))?;
        self.tape.add_values(output, states)
    }

    /// Applies cross-attention to `source`, or self-attention if it is `None`.
    fn apply_attention(
        &mut self,
        states: Value<K>,
        weights: &Attention<WeightIds>,
        plan: &'a K::AttentionPlan,
        source: Option<&Value<K>>,
    ) -> Result<Value<K>> {
        if self.skips_layer {
            return Ok(states);
        }
        let input = self.tape.apply_layer_norm(&states, &weights.norm)?;
        let queries = self.tape.apply_linear(&input, &weights.q_proj)?;
        let output = self.compute_attention(plan, weights, queries, source.unwrap_or(&input))?;
        self.add_residual(states, output)
    }
}

impl<K: Kernels> Sublayers<WeightIds> for ForwardPass<'_, K> {
    type HiddenStates = Value<K>;
    /// The encoder output. Teacher forcing decodes all positions at once, so no KV cache is needed.
    type Cache = Option<Value<K>>;
    type Error = Error;

    fn embed(&mut self, stack: Stack, &embedding: &usize) -> Result<Value<K>> {
        let tokens = iter_inputs(self.examples, stack).flat_map(|(_, tokens)| tokens);
        let tokens = tokens.map(|token| token.0).collect();
        let (positions, scale) =
            (self.encode_positions(stack)?, self.model.config().embedding_scale);
        let states = self.tape.embed_tokens(embedding, tokens, scale, &positions)?;
        self.positions = Some(positions);
        self.apply_dropout(states, self.get_stack_rate(self.config.dropout))
    }

    fn add_positions(&mut self, states: Value<K>) -> Result<Value<K>> {
        let positions = self.positions.as_ref().expect("`embed` runs first");
        self.tape.add_values(states, positions.clone())
    }

    fn apply_self_attention(
        &mut self,
        states: Value<K>,
        weights: &Attention<WeightIds>,
        cache: Option<&mut Self::Cache>,
    ) -> Result<Value<K>> {
        self.skips_layer = self.config.rng.f32() < self.get_stack_rate(self.config.layer_drop);
        let plan = if cache.is_some() { &self.plans.decoder } else { &self.plans.encoder };
        self.apply_attention(states, weights, plan, None)
    }

    fn cache_cross_attention_kv(
        &mut self,
        source: &Value<K>,
        _: &Attention<WeightIds>,
        cache: &mut Self::Cache,
    ) -> Result<()> {
        *cache = Some(source.clone());
        Ok(())
    }

    fn apply_cross_attention(
        &mut self,
        states: Value<K>,
        weights: &Attention<WeightIds>,
        cache: &Self::Cache,
    ) -> Result<Value<K>> {
        self.apply_attention(states, weights, &self.plans.cross, cache.as_ref())
    }

    fn apply_feed_forward(
        &mut self,
        states: Value<K>,
        weights: &FeedForward<WeightIds>,
    ) -> Result<Value<K>> {
        if self.skips_layer {
            return Ok(states);
        }
        let normalized = self.tape.apply_layer_norm(&states, &weights.norm)?;
        let output = self.compute_feed_forward(&normalized, weights)?;
        self.add_residual(states, output)
    }

    fn apply_norm(&mut self, states: Value<K>, weights: &Norm) -> Result<Value<K>> {
        self.tape.apply_layer_norm(&states, weights)
    }
}
