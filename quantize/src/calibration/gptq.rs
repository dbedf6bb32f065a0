//! GPTQ quantization to Q4_0, which minimizes the error of a matrix's outputs.
//!
//! Columns are quantized in sequence, and each compensates for the error of those before it. Every
//! block evaluates several scales and selects the one with the lowest loss.

use std::array::from_fn;

use half::f16;
use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView2, Axis, s};
use rayon::prelude::*;
use sidetalk::internal::format::blocks::{BLOCK_SIZE, BlockKind, ROUNDING_SHIFT};

use super::statistics::ActivationStatistics;

/// The number of rows per parallel task.
const TASK_ROWS: usize = 128;
/// The number of rows that are processed in lockstep, so that the loops vectorize.
const LANES: usize = 32;
/// The candidate quantization levels for a block's largest-magnitude weight. Round-to-nearest uses
/// -8. Levels outside -8..=7 clip that weight in exchange for a smaller step size.
const CANDIDATE_LEVELS: [f32; 14] =
    [-8.0, -7.0, -7.35, -7.7, -8.3, -8.6, -9.0, -9.5, -10.5, -13.0, 6.7, 7.1, 7.5, 8.0];

type Lanes = [f32; LANES];

/// A matrix in Q4_0.
#[derive(Default)]
pub struct QuantizedMatrix {
    /// The blocks, in ggml's order.
    pub blocks: Vec<u8>,
    /// The value to add to each row's bias to preserve its mean output.
    pub bias_correction: Vec<f32>,
    error: f32,
    output_variance: f32,
}

impl QuantizedMatrix {
    /// Overwrites `rows` with the blocks of `other`, which contains exactly those rows.
    pub(super) fn replace_rows(&mut self, rows: &[usize], other: &Self) {
        let row_bytes = other.blocks.len() / rows.len();
        for (row, blocks) in rows.iter().zip(other.blocks.chunks(row_bytes)) {
            self.blocks[row * row_bytes..][..row_bytes].copy_from_slice(blocks);
        }
    }

    /// The approximate ratio of the output error's variance to the output's variance.
    pub fn relative_error(&self) -> f32 {
        self.error / self.output_variance.max(f32::MIN_POSITIVE)
    }
}

/// Quantizes `weights`, which has one column per channel of `inputs`.
pub fn quantize_gptq(weights: ArrayView2<f32>, inputs: &ActivationStatistics) -> QuantizedMatrix {
    let chunks = Vec::from_iter(weights.axis_chunks_iter(Axis(0), TASK_ROWS));
    let chunks: Vec<_> = chunks.into_par_iter().map(|chunk| quantize_rows(chunk, inputs)).collect();
    let mut matrix = QuantizedMatrix::default();
    for chunk in chunks {
        matrix.blocks.extend(chunk.blocks);
        matrix.bias_correction.extend(chunk.bias_correction);
        matrix.error += chunk.error;
        matrix.output_variance += chunk.output_variance;
    }
    matrix
}

fn quantize_rows(weights: ArrayView2<f32>, inputs: &ActivationStatistics) -> QuantizedMatrix {
    let ((rows, column_count), kind) = (weights.dim(), BlockKind::Q4);
    let row_bytes = kind.row_bytes(column_count);
    let mut quantized = QuantizedMatrix { blocks: vec![0; rows * row_bytes], ..Default::default() };
    // The transposed, permuted weights. Each row is replaced by its errors once it is quantized.
    let mut columns = Array2::zeros((column_count, rows.next_multiple_of(LANES)));
    for (mut ordered, &column) in columns.rows_mut().into_iter().zip(&inputs.order) {
        ordered.slice_mut(s![..rows]).assign(&weights.column(column));
        quantized.output_variance += inputs.variance[column] * ordered.dot(&ordered);
    }
    for start in (0..column_count).step_by(BLOCK_SIZE).rev() {
        let end = start + BLOCK_SIZE;
        let (mut block_columns, errors) =
            columns.slice_mut(s![start.., ..]).split_at(Axis(0), BLOCK_SIZE);
        let mut targets = block_columns.to_owned();
        let feedback = inputs.feedback.slice(s![start..end, end..]);
        general_mat_mul(1.0, &feedback, &errors, 1.0, &mut targets);
        let feedback = from_fn(|k| from_fn(|j| inputs.feedback[[start + k, start + j]]));
        let (order, cost) = (&inputs.order[start..end], &inputs.cost[start..end]);
        for first_row in (0..rows).step_by(LANES) {
            let load_lanes = |values: ArrayView2<f32>| {
                from_fn(|k| from_fn(|lane| values[[k, first_row + lane]]))
            };
            let [weights, targets] = [block_columns.view(), targets.view()].map(load_lanes);
            let block = Block { weights, targets, feedback: &feedback, cost };
            let scales = block.find_best_scales();
            let QuantizedBlock { levels, errors, costs } = block.quantize_with_scales(&scales);
            let lanes = s![.., first_row..first_row + LANES];
            block_columns.slice_mut(lanes).assign(&ArrayView2::from(&errors));
            quantized.error += costs.iter().sum::<f32>();
            for (lane, row) in (first_row..rows).take(LANES).enumerate() {
                let mut codes = [0; BLOCK_SIZE];
                for (levels, column) in levels.iter().zip(order) {
                    codes[column % BLOCK_SIZE] = (levels[lane] + 8.0) as u8;
                }
                let offset = row * row_bytes + kind.row_bytes(order[0]);
                let output = &mut quantized.blocks[offset..][..kind.block_bytes()];
                kind.pack_block(scales[lane], &codes, output);
            }
        }
    }
    let mean = inputs.mean.select(Axis(0), &inputs.order);
    quantized.bias_correction = mean.dot(&columns.slice(s![.., ..rows])).to_vec();
    quantized
}

/// The same block of `LANES` consecutive rows.
struct Block<'a> {
    weights: [Lanes; BLOCK_SIZE],
    /// The weights, adjusted for the errors of the blocks that are already quantized.
    targets: [Lanes; BLOCK_SIZE],
    feedback: &'a [[f32; BLOCK_SIZE]; BLOCK_SIZE],
    cost: &'a [f32],
}

struct QuantizedBlock {
    levels: [Lanes; BLOCK_SIZE],
    errors: [Lanes; BLOCK_SIZE],
    costs: Lanes,
}

impl Block<'_> {
    fn find_best_scales(&self) -> Lanes {
        let max_magnitude =
            |current: f32, value: f32| if value.abs() > current.abs() { value } else { current };
        let extremes: Lanes =
            from_fn(|lane| self.targets.iter().map(|column| column[lane]).fold(0.0, max_magnitude));
        let (mut best_scales, mut min_costs) = ([0.0; LANES], [f32::INFINITY; LANES]);
        for level in CANDIDATE_LEVELS {
            let scales = extremes.map(|extreme| f16::from_f32(extreme / level).to_f32());
            for (lane, cost) in self.quantize_with_scales(&scales).costs.into_iter().enumerate() {
                if cost < min_costs[lane] {
                    (best_scales[lane], min_costs[lane]) = (scales[lane], cost);
                }
            }
        }
        best_scales
    }

    fn quantize_with_scales(&self, scales: &Lanes) -> QuantizedBlock {
        let inverses = scales.map(|scale| if scale == 0.0 { 0.0 } else { scale.recip() });
        let zeros = [[0.0; LANES]; BLOCK_SIZE];
        let mut block = QuantizedBlock { levels: zeros, errors: zeros, costs: [0.0; LANES] };
        for k in (0..BLOCK_SIZE).rev() {
            let mut targets = self.targets[k];
            for (errors, gain) in block.errors[k + 1..].iter().zip(&self.feedback[k][k + 1..]) {
                targets.iter_mut().zip(errors).for_each(|(target, error)| *target += gain * error);
            }
            let cost = self.cost[k];
            for lane in 0..LANES {
                let level = (targets[lane] * inverses[lane]).clamp(-8.0, 7.0) + ROUNDING_SHIFT
                    - ROUNDING_SHIFT;
                let value = level * scales[lane];
                block.levels[k][lane] = level;
                block.errors[k][lane] = self.weights[k][lane] - value;
                block.costs[lane] += cost * (targets[lane] - value) * (targets[lane] - value);
            }
        }
        block
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array1;

    use super::*;

    fn dequantize_matrix(blocks: &[u8], template: &Array2<f32>) -> Array2<f32> {
        let mut matrix = template.clone();
        BlockKind::Q4.dequantize(blocks, matrix.as_slice_mut().unwrap());
        matrix
    }

    #[test]
    fn gptq_has_less_output_error_than_round_to_nearest() {
        let mut rng = fastrand::Rng::with_seed(2);
        let mut matrix =
            |rows, columns| Array2::from_shape_simple_fn((rows, columns), || rng.f32() - 0.5);
        let (weights, mixing) = (matrix(150, 96), matrix(24, 96));
        let mut generate_inputs = || matrix(800, 24).dot(&mixing) + matrix(800, 96) * 0.3 + 1.0;
        let (calibration_inputs, test_inputs) = (generate_inputs(), generate_inputs());
        let error = |blocks: &[u8], bias: Array1<f32>| {
            let weight_error = dequantize_matrix(blocks, &weights) - &weights;
            (test_inputs.dot(&weight_error.t()) + bias).pow2().sum()
        };
        let inputs = ActivationStatistics::from_layer_inputs(calibration_inputs.view());
        let (quantized, mut nearest) = (quantize_gptq(weights.view(), &inputs), Vec::new());
        BlockKind::Q4.quantize(weights.as_slice().unwrap(), &mut nearest);
        let error_ratio = error(&quantized.blocks, quantized.bias_correction.into())
            / error(&nearest, Array1::zeros(150));
        assert!(error_ratio < 0.1, "{error_ratio}");
    }

    #[test]
    fn zero_weights_quantize_to_zero_without_inputs() {
        let zeros = Array2::zeros((3, 64));
        let quantized = quantize_gptq(zeros.view(), &ActivationStatistics::without_inputs(64));
        assert_eq!(dequantize_matrix(&quantized.blocks, &zeros), zeros);
    }
}
