//! Measures the fraction of encoder self-attention within the current sentence.

use std::ops::Range;

use fearless_simd::dispatch;

use super::activations::Activations;
use super::kernels::Kernels;
use super::vector;

/// Returns the attention weight among tokens outside `context`, averaged over those tokens and all
/// heads. Each row of `projected` holds a token's query, key and value.
pub(super) fn measure_attention_outside(
    kernels: Kernels,
    projected: &Activations,
    head_count: usize,
    context: &Range<usize>,
) -> f32 {
    let (token_count, width) = (projected.row_count(), projected.width() / 3);
    let head_size = width / head_count;
    let (mut weights, mut total) = (vec![0.0; token_count], 0.0);
    dispatch!(kernels.level(), simd => {
        for token in (0..token_count).filter(|token| !context.contains(token)) {
            for (head, query) in projected.row(token)[..width].chunks(head_size).enumerate() {
                for (key_index, weight) in weights.iter_mut().enumerate() {
                    let key = &projected.row(key_index)[width + head * head_size..];
                    *weight = vector::dot_products(simd, query, [key])[0] / (head_size as f32).sqrt();
                }
                vector::exp_minus_max(simd, &mut weights);
                total += 1.0 - vector::sum(simd, &weights[context.clone()]) / vector::sum(simd, &weights);
            }
        }
    });
    total / ((token_count - context.len()) * head_count) as f32
}
