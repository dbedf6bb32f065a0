//! Keeps the cross-attention keys and queries of the alignment layers on the host, so that attention
//! weights are computed only on request, and by the same code for every backend.

use std::iter::zip;

use crate::format::{AlignmentLayers, AlignmentStep, Config};
use crate::search::AttentionMatrix;

/// The number of partial sums in a dot product, which lets the compiler vectorize it.
const LANES: usize = 8;

#[derive(Clone, Copy)]
pub(crate) enum Projection {
    /// One row per source slot.
    Keys,
    /// One row per target slot.
    Queries,
}

pub(crate) struct AttentionLog {
    layers: AlignmentLayers,
    width: usize,
    head_count: usize,
    /// The rows of each alignment layer, indexed by [`Projection`].
    rows: Vec<[Vec<f32>; 2]>,
}

impl AttentionLog {
    pub fn new(config: &Config, layers: AlignmentLayers) -> Self {
        let (width, head_count) = (config.hidden_size, config.decoder.head_count);
        Self { layers, width, head_count, rows: vec![Default::default(); layers.count] }
    }

    pub fn clear(&mut self) {
        self.rows.iter_mut().flatten().for_each(Vec::clear);
    }

    pub fn release_memory(&mut self) {
        self.rows.fill_with(Default::default);
    }

    /// Returns the index of the decoder input whose attention belongs to the input at `index`.
    pub fn get_attending_index(&self, index: usize) -> Option<usize> {
        index.checked_sub(usize::from(self.layers.step == AlignmentStep::Output))
    }

    /// Appends the first `width` values of each of `rows`, if `layer` is an alignment layer.
    pub fn append<'a>(
        &mut self,
        layer: usize,
        projection: Projection,
        rows: impl Iterator<Item = &'a [f32]>,
    ) {
        if self.layers.indices().contains(&layer) {
            let log = &mut self.rows[layer - self.layers.first][projection as usize];
            rows.for_each(|row| log.extend_from_slice(&row[..self.width]));
        }
    }

    /// Returns each layer's attention from `target_slots` to `source_slots`, averaged over heads.
    pub fn compute_attention(
        &self,
        source_slots: &[u32],
        target_slots: &[u32],
    ) -> Vec<AttentionMatrix> {
        let (source_length, head_size) = (source_slots.len(), self.width / self.head_count);
        let scale = (head_size as f32).sqrt().recip();
        let get_columns = |slot: u32, head: usize| {
            let start = slot as usize * self.width + head * head_size;
            start..start + head_size
        };
        let mut scores = vec![0.0; source_length];
        let compute_layer = |[keys, queries]: &[Vec<f32>; 2]| {
            let mut weights = vec![0.0; target_slots.len() * source_length];
            for (row, &target_slot) in zip(weights.chunks_mut(source_length), target_slots) {
                for head in 0..self.head_count {
                    let query = &queries[get_columns(target_slot, head)];
                    for (score, &slot) in zip(&mut scores, source_slots) {
                        *score = scale * compute_dot_product(query, &keys[get_columns(slot, head)]);
                    }
                    let max_score = scores.iter().copied().fold(f32::MIN, f32::max);
                    scores.iter_mut().for_each(|score| *score = (*score - max_score).exp());
                    let factor = (scores.iter().sum::<f32>() * self.head_count as f32).recip();
                    zip(&mut *row, &scores).for_each(|(weight, score)| *weight += factor * score);
                }
            }
            AttentionMatrix { source_length, weights }
        };
        self.rows.iter().map(compute_layer).collect()
    }
}

#[inline(always)]
fn compute_dot_product(first: &[f32], second: &[f32]) -> f32 {
    let [(first, first_tail), (second, second_tail)] =
        [first.as_chunks::<LANES>(), second.as_chunks()];
    let mut sums = [0.0; LANES];
    for (first, second) in zip(first, second) {
        (0..LANES).for_each(|lane| sums[lane] += first[lane] * second[lane]);
    }
    let [a, b, c, d] = std::array::from_fn(|lane| sums[lane] + sums[lane + LANES / 2]);
    zip(first_tail, second_tail).fold((a + c) + (b + d), |sum, (a, b)| sum + a * b)
}
