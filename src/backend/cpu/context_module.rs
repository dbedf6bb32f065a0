//! The multi-encoder's context sublayers on the CPU.

use std::iter::zip;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};

use super::activations::Activations;
use super::epilogue::{Add, Store};
use super::pass::{Buffers, Pass};
use super::vector;
use crate::backend::Result;
use crate::backend::weights::{Attention, FeedForward, Gate, MappedWeights};
use crate::network::{AttentionLevel, ContextSublayers, Sublayers};

impl ContextSublayers<MappedWeights> for Pass<'_> {
    fn attend_to_context(
        &mut self,
        level: AttentionLevel,
        source: &Activations,
        keys: &Activations,
        weights: &Attention,
    ) -> Result<Activations> {
        let (spans, width) = (self.batch.attention_spans.get_spans(level), source.width());
        self.load_input(keys)?;
        self.project_input(&[&weights.k_proj, &weights.v_proj]);
        let Buffers { projected, encoder_cache, .. } = self.buffers;
        encoder_cache.clear();
        encoder_cache.append(self.compute, projected, width, weights.head_count);

        self.load_input(source)?;
        self.project_input(&[&weights.q_proj]);
        let Buffers { projected, encoder_cache, hidden, .. } = self.buffers;
        let mut queries = Activations::default();
        queries.assign(width, spans.iter().map(|span| projected.row(span.query)));
        let slots = Vec::from_iter(0..keys.row_count() as u32);
        let key_slots = |row: usize| &slots[spans[row].keys.clone()];
        encoder_cache.attend(self.compute, &queries, width, &key_slots, &mut hidden.floats);
        self.compute.quantize_activations(hidden);
        self.compute.multiply::<Store>(hidden, &[&weights.out_proj], &mut queries);
        self.apply_norm(queries, &weights.norm)
    }

    fn apply_context_feed_forward(
        &mut self,
        states: Activations,
        weights: &FeedForward,
    ) -> Result<Activations> {
        self.load_input(&states)?;
        let states = self.run_feed_forward(states, weights);
        self.apply_norm(states, &weights.norm)
    }

    fn apply_gate(
        &mut self,
        mut source: Activations,
        context: Activations,
        weights: &Gate,
    ) -> Result<Activations> {
        self.load_input(&source)?;
        self.project_input(&[&weights.source]);
        self.load_input(&context)?;
        let Buffers { input, projected, .. } = self.buffers;
        self.compute.multiply::<Add>(input, &[&weights.context], projected);
        let width = source.width();
        dispatch!(self.compute.kernels.level(), simd => {
            for (row, values) in zip(0.., source.values_mut().chunks_exact_mut(width)) {
                vector::update(
                    simd,
                    values,
                    [context.row(row), projected.row(row)],
                    #[inline(always)]
                    |values, [context, logit]| values + sigmoid(logit) * (context - values),
                );
            }
        });
        Ok(source)
    }
}

#[inline(always)]
fn sigmoid<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let exponential = vector::exp(-x.abs());
    x.simd_lt(0.0).select(exponential, f32x16::splat(x.simd, 1.0)) / (exponential + 1.0)
}
