//! Matmul epilogues: operations applied to the results while they are still in registers.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::kernels::ActivationBlock;
use super::vector::{self, LANES};
use crate::format::blocks::TILE_ROWS;

/// One input row's results for a weight tile, with bias. Lanes past the matrix are minus infinity.
pub(super) type TileResults<S> = [f32x16<S>; TILE_ROWS / LANES];

pub(super) trait Epilogue {
    /// The element type of the output matrix.
    type Element: Clone + Default + Send;
    /// The result columns per output element: 1 or `TILE_ROWS`.
    const COLUMNS: usize;

    /// Computes the `reduction` that `apply` receives. It runs for several rows before `apply`
    /// does, because one dependency chain through both would leave the CPU idle.
    #[inline(always)]
    fn reduce<S: Simd>(_: TileResults<S>) -> f32 {
        0.0
    }

    fn apply<S: Simd>(results: TileResults<S>, reduction: f32, output: &mut [Self::Element]);
}

/// Optionally applies ReLU, then overwrites the output or adds to it.
pub(super) struct Elementwise<const RELU: bool, const ADD: bool>;
pub(super) type Store = Elementwise<false, false>;
pub(super) type Relu = Elementwise<true, false>;
pub(super) type Add = Elementwise<false, true>;
/// Applies ReLU and quantizes the results to the input format of the next matmul.
pub(super) struct QuantizedRelu;

/// The softmax statistics of one tile of logits. The logits are recomputed when needed.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct LogitSummary {
    pub max_logit: f32,
    /// The sum of `exp(logit - max_logit)`.
    pub exp_sum: f32,
}

#[inline(always)]
fn combine<S: Simd>(add: bool, previous: f32x16<S>, results: f32x16<S>) -> f32x16<S> {
    if add { previous + results } else { results }
}

impl<const RELU: bool, const ADD: bool> Epilogue for Elementwise<RELU, ADD> {
    type Element = f32;
    const COLUMNS: usize = 1;

    #[inline(always)]
    fn apply<S: Simd>(results: TileResults<S>, _: f32, output: &mut [f32]) {
        let (simd, results) = (results[0].simd, if RELU { relu(results) } else { results });
        if let ([first, second], _) = output.as_chunks_mut::<LANES>() {
            combine(ADD, f32x16::load_array_ref(simd, first), results[0]).store_array(first);
            combine(ADD, f32x16::load_array_ref(simd, second), results[1]).store_array(second);
        } else {
            for (output, results) in output.chunks_mut(LANES).zip(results) {
                let combined = combine(ADD, vector::load_padded(simd, output, 0.0), results);
                output.copy_from_slice(&combined.as_slice()[..output.len()]);
            }
        }
    }
}

impl Epilogue for QuantizedRelu {
    type Element = ActivationBlock;
    const COLUMNS: usize = TILE_ROWS;

    #[inline(always)]
    fn reduce<S: Simd>(results: TileResults<S>) -> f32 {
        ActivationBlock::find_min_scale(relu(results))
    }

    #[inline(always)]
    fn apply<S: Simd>(results: TileResults<S>, scale: f32, output: &mut [ActivationBlock]) {
        output[0] = ActivationBlock::new(relu(results), scale);
    }
}

impl Epilogue for LogitSummary {
    type Element = Self;
    const COLUMNS: usize = TILE_ROWS;

    #[inline(always)]
    fn reduce<S: Simd>([low, high]: TileResults<S>) -> f32 {
        low.max(high).reduce_max()
    }

    #[inline(always)]
    fn apply<S: Simd>([low, high]: TileResults<S>, max_logit: f32, output: &mut [Self]) {
        let exp_sum = (vector::exp(low - max_logit) + vector::exp(high - max_logit)).reduce_sum();
        output[0] = Self { max_logit, exp_sum };
    }
}

/// Unlike `max`, this propagates NaN, which the output layer then reports as an error.
#[inline(always)]
fn relu<S: Simd>([low, high]: TileResults<S>) -> TileResults<S> {
    let zero = f32x16::splat(low.simd, 0.0);
    [low.simd_lt(zero).select(zero, low), high.simd_lt(zero).select(zero, high)]
}
