//! The network's sublayers on the CPU, evaluated eagerly and in place.

use super::activations::{Activations, Operand};
use super::attention::KvCache;
use super::epilogue::{Add, QuantizedRelu, Relu, Store};
use super::matmul::ComputeContext;
use crate::Interrupt;
use crate::backend::weights::{Attention, FeedForward, MappedWeights, Norm};
use crate::backend::{AttentionLog, Batch, Embedder, Projection, Result};
use crate::format::{Linear, Storage};
use crate::network::{Stack, Sublayers};
use crate::search::SearchError;

/// The cross-attention (`source`) and self-attention (`target`) caches of one decoder layer.
#[derive(Default)]
pub(super) struct LayerCache {
    pub layer: usize,
    pub source: KvCache,
    pub target: KvCache,
}

/// Buffers that are reused between passes, so that a decoding step does not allocate.
#[derive(Default)]
pub(super) struct Buffers {
    /// The hidden states of the last pass. The next pass reuses the allocation.
    pub states: Activations,
    pub input: Operand,
    pub hidden: Operand,
    pub projected: Activations,
    pub encoder_cache: KvCache,
    /// If set, each feed-forward sublayer appends the fraction of nonzero codes after its ReLU.
    pub relu_densities: Option<Vec<f32>>,
}

/// One forward pass of a batch's tokens through the encoder or the decoder.
pub(super) struct Pass<'a> {
    pub compute: &'a mut ComputeContext,
    pub buffers: &'a mut Buffers,
    pub embedder: &'a mut Embedder,
    pub batch: &'a Batch,
    pub log: &'a mut AttentionLog,
    pub interrupt: &'a Interrupt,
}

impl Pass<'_> {
    /// Writes the layer-normalized `states` to `buffers.input`.
    fn normalize_input(&mut self, states: &Activations, norm: &Norm) -> Result<()> {
        self.interrupt.check()?;
        self.compute.normalize(states, norm, &mut self.buffers.input.floats);
        self.compute.quantize_activations(&mut self.buffers.input);
        Ok(())
    }

    /// Copies `states` to `buffers.input` without normalization.
    pub fn load_input(&mut self, states: &Activations) -> Result<()> {
        self.interrupt.check()?;
        self.buffers.input.floats.assign(states.width(), [states.values()].into_iter());
        self.compute.quantize_activations(&mut self.buffers.input);
        Ok(())
    }

    /// Returns `states + fc2(relu(fc1(buffers.input)))`.
    pub fn run_feed_forward(&mut self, states: Activations, weights: &FeedForward) -> Activations {
        let Buffers { input, hidden, relu_densities, .. } = self.buffers;
        // `fc2` reads either the floats or the quantized blocks, so the other form stays empty.
        if weights.fc2.matrix.storage == Storage::Floats {
            self.compute.multiply::<Relu>(input, &[&weights.fc1], &mut hidden.floats);
            hidden.blocks.reshape(states.row_count(), 0);
        } else {
            self.compute.multiply::<QuantizedRelu>(input, &[&weights.fc1], &mut hidden.blocks);
            hidden.floats.reshape(states.row_count(), 0);
        }
        if let Some(densities) = relu_densities {
            densities.push(hidden.measure_density());
        }
        self.project_and_add(states, &weights.fc2)
    }

    /// Returns `states + linear(buffers.hidden)`.
    fn project_and_add(&mut self, mut states: Activations, linear: &Linear) -> Activations {
        self.compute.multiply::<Add>(&self.buffers.hidden, &[linear], &mut states);
        states
    }

    pub fn project_input(&mut self, linears: &[&Linear]) {
        self.compute.multiply::<Store>(&self.buffers.input, linears, &mut self.buffers.projected);
    }
}

impl Sublayers<MappedWeights> for Pass<'_> {
    type HiddenStates = Activations;
    type Cache = LayerCache;
    type Error = SearchError;

    fn embed(&mut self, _: Stack, Linear { matrix, .. }: &Linear) -> Result<Activations> {
        let mut states = std::mem::take(&mut self.buffers.states);
        let rows = states.reshape(self.batch.tokens.len(), matrix.column_count);
        self.embedder.embed(matrix, &self.batch.tokens, rows)?;
        Ok(states)
    }

    fn add_positions(&mut self, mut states: Activations) -> Result<Activations> {
        self.embedder.add_positions(&self.batch.tokens, states.values_mut());
        Ok(states)
    }

    fn apply_self_attention(
        &mut self,
        states: Activations,
        weights: &Attention,
        cache: Option<&mut LayerCache>,
    ) -> Result<Activations> {
        self.normalize_input(&states, &weights.norm)?;
        self.project_input(&[&weights.q_proj, &weights.k_proj, &weights.v_proj]);
        let Buffers { projected, hidden, encoder_cache, .. } = self.buffers;
        let (kv_cache, get_slots): (_, fn(&Batch, usize) -> &[u32]) = match cache {
            Some(cache) => (&mut cache.target, Batch::get_target_slots),
            None => {
                encoder_cache.clear();
                (encoder_cache, Batch::get_encoder_slots)
            }
        };
        let (batch, width) = (self.batch, states.width());
        kv_cache.append(self.compute, projected, width, weights.head_count);
        let token_slots = |token| get_slots(batch, token);
        kv_cache.attend(self.compute, projected, width, &token_slots, &mut hidden.floats);
        self.compute.quantize_activations(hidden);
        Ok(self.project_and_add(states, &weights.out_proj))
    }

    fn cache_cross_attention_kv(
        &mut self,
        source: &Activations,
        weights: &Attention,
        cache: &mut LayerCache,
    ) -> Result<()> {
        self.load_input(source)?;
        self.project_input(&[&weights.k_proj, &weights.v_proj]);
        let projected = &self.buffers.projected;
        self.log.append(cache.layer, Projection::Keys, projected.iter_rows());
        cache.source.append(self.compute, projected, source.width(), weights.head_count);
        Ok(())
    }

    fn apply_cross_attention(
        &mut self,
        states: Activations,
        weights: &Attention,
        cache: &LayerCache,
    ) -> Result<Activations> {
        self.normalize_input(&states, &weights.norm)?;
        self.project_input(&[&weights.q_proj]);
        let Buffers { projected, hidden, .. } = self.buffers;
        self.log.append(cache.layer, Projection::Queries, projected.iter_rows());
        let slots = |token| self.batch.get_source_slots(token);
        cache.source.attend(self.compute, projected, states.width(), &slots, &mut hidden.floats);
        self.compute.quantize_activations(hidden);
        Ok(self.project_and_add(states, &weights.out_proj))
    }

    fn apply_feed_forward(
        &mut self,
        states: Activations,
        weights: &FeedForward,
    ) -> Result<Activations> {
        self.normalize_input(&states, &weights.norm)?;
        Ok(self.run_feed_forward(states, weights))
    }

    fn apply_norm(&mut self, mut states: Activations, weights: &Norm) -> Result<Activations> {
        self.compute.normalize(&states, weights, &mut self.buffers.input.floats);
        std::mem::swap(&mut states, &mut self.buffers.input.floats);
        Ok(states)
    }
}
