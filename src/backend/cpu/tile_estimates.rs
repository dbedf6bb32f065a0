//! Estimates each tile's largest logit and softmax mass, from the output layer or its approximation.

use std::iter::zip;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use super::activations::{Activations, Operand, Scaling};
use super::bit_planes::{SumTables, multiply_signs};
use super::epilogue::{Epilogue, LogitSummary};
use super::matmul::ComputeContext;
use super::pool::OutputTile;
use super::vector::{dot_products, load_pair};
use crate::format::{ApproximateOutputLayer, ApproximateWeights, BitPlane, Linear};

/// The error margin of a bound, in standard deviations of the tile's least accurate token.
const BOUND_STANDARD_DEVIATIONS: f32 = 4.0;
/// Gaussian noise of variance v multiplies the mean of an exponential by exp(v / 2). The estimated
/// tiles need less of a correction, because a tile's variance is that of its least accurate token,
/// and the most overestimated tiles are among those that are computed exactly.
const VARIANCE_CORRECTION: f32 = 0.3;
/// A row's scale is at most about 3.5 times its error. The tables' rounding error is proportional to
/// the scale, so its variance counts like this multiple of the input's squared norm.
const ROUNDING_VARIANCE_FACTOR: f32 = 12.0;
/// The number of input rows that share one read of a tile. More do not fit in AVX2's registers.
const MAX_KERNEL_ROWS: usize = 3;
const TILES_PER_TASK: usize = 16;

/// What is known about one tile of a row's logits before they are computed.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TileEstimate {
    /// An upper bound on the logits.
    pub bound: f32,
    /// The tile adds about `exp_sum * exp(log_scale)` to the softmax denominator.
    pub log_scale: f32,
    pub exp_sum: f32,
}

impl TileEstimate {
    /// `summary` describes logits that are too low by `shift`, with a standard error of `deviation`.
    #[inline(always)]
    pub fn new(summary: LogitSummary, shift: f32, deviation: f32) -> Self {
        let max_logit = summary.max_logit + shift;
        Self {
            bound: max_logit + BOUND_STANDARD_DEVIATIONS * deviation,
            log_scale: max_logit - VARIANCE_CORRECTION * deviation * deviation,
            exp_sum: summary.exp_sum,
        }
    }
}

/// The values that the approximate output layer derives from one hidden state.
#[derive(Default)]
struct ApproximateInput {
    tables: SumTables,
    /// The factor from a tile's noise to the standard error of its logits.
    norm: f32,
    /// The offset to add to every approximate logit.
    shift: f32,
}

/// Computes a [`TileEstimate`] for each hidden state and tile, with reusable buffers.
#[derive(Default)]
pub(super) struct TileEstimator {
    estimates: Activations<TileEstimate>,
    summaries: Activations<LogitSummary>,
    transformed: Operand,
    inputs: Vec<ApproximateInput>,
}

impl TileEstimator {
    pub fn get_estimates(&self, row: usize) -> &[TileEstimate] {
        self.estimates.row(row)
    }

    /// Computes estimates without error from the output layer `weights`.
    pub fn summarize_logits(
        &mut self,
        compute: &mut ComputeContext,
        states: &Operand,
        weights: &Linear,
    ) {
        compute.multiply::<LogitSummary>(states, &[weights], &mut self.summaries);
        convert_summaries(compute, &self.summaries, &mut self.estimates, |_, _| [0.0; 2]);
    }

    /// Computes estimates from the first `plane_count` bit planes of `layer`, or from all its weights
    /// if it has no planes.
    pub fn estimate_logits(
        &mut self,
        compute: &mut ComputeContext,
        states: &Activations,
        layer: &ApproximateOutputLayer,
        plane_count: usize,
    ) {
        let Self { estimates, summaries, transformed, inputs } = self;
        let (level, row_count, width) =
            (compute.kernels.level(), states.row_count(), states.width());
        let rows = transformed.floats.reshape(row_count, width).chunks_exact_mut(width);
        zip(states.iter_rows(), rows).for_each(|(state, row)| layer.transform_input(state, row));
        inputs.resize_with(row_count.max(inputs.len()), ApproximateInput::default);
        compute.pool.for_each(&mut inputs[..row_count], MAX_KERNEL_ROWS, |row, input, _| {
            let (values, mean) = (transformed.floats.row(row), layer.mean.as_floats());
            let [squared_norm, shift] = dispatch!(level, simd => {
                input.tables.assign(simd, values);
                dot_products(simd, values, [values, mean])
            });
            let rounding = ROUNDING_VARIANCE_FACTOR * input.tables.compute_rounding_variance();
            (input.norm, input.shift) = ((squared_norm + rounding).sqrt(), shift);
        });
        match &layer.weights {
            ApproximateWeights::Planes(planes) => {
                estimates.reshape(row_count, planes[0].tile_count());
                self.update_estimates(compute, &planes[..plane_count], None);
            }
            ApproximateWeights::Blocks { linear, noise } => {
                compute.quantize_with_scaling(transformed, Scaling::PerRow);
                compute.multiply::<LogitSummary>(transformed, &[linear], summaries);
                let noise = noise.as_floats();
                convert_summaries(compute, summaries, estimates, |row, tile| {
                    [inputs[row].shift, inputs[row].norm * noise[tile]]
                });
            }
        }
    }

    /// Recomputes estimates from `planes`: all, or those that reach their row's `min_bounds` entry.
    pub fn update_estimates(
        &mut self,
        compute: &mut ComputeContext,
        planes: &[BitPlane],
        min_bounds: Option<&[f32]>,
    ) {
        let Self { estimates, inputs, .. } = self;
        let (level, row_count, width) =
            (compute.kernels.level(), estimates.row_count(), estimates.width());
        compute.pool.fill(estimates.values_mut(), width, [row_count, TILES_PER_TASK], |mut output, _| {
            for (column, tile) in output.columns().enumerate() {
                // The next tile is prefetched only if it is certain to be read.
                let next_tile = (tile + usize::from(min_bounds.is_none())).min(width - 1);
                let task = TileTask { inputs, planes, tile, next_tile, column };
                let mut remaining = 0..row_count;
                while !remaining.is_empty() {
                    let is_selected = |&row: &usize| min_bounds.is_none_or(|bounds| output.row(row)[column].bound >= bounds[row]);
                    let mut selected = remaining.by_ref().filter(is_selected);
                    let rows: [_; MAX_KERNEL_ROWS] = std::array::from_fn(|_| selected.next());
                    match rows {
                        [Some(a), Some(b), Some(c)] => dispatch!(level, simd => task.estimate_rows(simd, [a, b, c], &mut output)),
                        [Some(a), Some(b), _] => dispatch!(level, simd => task.estimate_rows(simd, [a, b], &mut output)),
                        [Some(a), ..] => dispatch!(level, simd => task.estimate_rows(simd, [a], &mut output)),
                        _ => {}
                    }
                }
            }
        });
    }
}

/// `get_error` returns the shift and the standard error of a row's tile.
fn convert_summaries(
    compute: &mut ComputeContext,
    summaries: &Activations<LogitSummary>,
    estimates: &mut Activations<TileEstimate>,
    get_error: impl Fn(usize, usize) -> [f32; 2] + Sync,
) {
    let width = summaries.width();
    compute.pool.fill(
        estimates.reshape(summaries.row_count(), width),
        width,
        [1, width],
        |mut output, _| {
            let row = output.rows().start;
            for (tile, (estimate, &summary)) in zip(output.row(row), summaries.row(row)).enumerate()
            {
                let [shift, deviation] = get_error(row, tile);
                *estimate = TileEstimate::new(summary, shift, deviation);
            }
        },
    );
}

/// One tile of the bit planes, whose estimates are at `column` of the task's output.
#[derive(Clone, Copy)]
struct TileTask<'a> {
    inputs: &'a [ApproximateInput],
    planes: &'a [BitPlane],
    tile: usize,
    next_tile: usize,
    column: usize,
}

impl TileTask<'_> {
    #[inline(always)]
    fn estimate_rows<S: Simd, const ROWS: usize>(
        self,
        simd: S,
        rows: [usize; ROWS],
        output: &mut OutputTile<'_, TileEstimate>,
    ) {
        let Self { inputs, planes, tile, next_tile, column } = self;
        let (first, last) = (&planes[0], &planes[planes.len() - 1]);
        let tables = rows.map(|row| &inputs[row].tables);
        let next_signs = first.get_signs(next_tile);
        let following = planes.get(1).map_or(next_signs, |second| second.get_signs(tile));
        let mut products = multiply_signs(simd, tables, [first.get_signs(tile), following]);
        if planes.len() > 1 {
            let corrections = multiply_signs(simd, tables, [following, next_signs]);
            for (product, &correction) in
                zip(products.as_flattened_mut(), corrections.as_flattened())
            {
                *product += correction * 0.5;
            }
        }
        let scales = load_pair(simd, &last.scales.as_floats().as_chunks().0[tile]);
        let bias = load_pair(simd, &last.bias.as_floats().as_chunks().0[tile]);
        let noise = last.noise.as_floats()[tile];
        for (row, [low, high]) in zip(rows, products) {
            let logits = [low * scales[0] + bias[0], high * scales[1] + bias[1]];
            let mut summary = [LogitSummary::default()];
            LogitSummary::apply(logits, LogitSummary::reduce(logits), &mut summary);
            let ApproximateInput { shift, norm, .. } = inputs[row];
            output.row(row)[column] = TileEstimate::new(summary[0], shift, norm * noise);
        }
    }
}
