//! Folds biases and a layer norm's affine transform into a matrix, which saves a kernel for each.
//!
//! `W * (gain * x + shift) + bias` equals `[W * gain | W * shift + bias] * [x | 1]`. The last
//! column is a block of its own, so its scale stores the bias with the precision of f16.

use std::iter::zip;

use super::rows::RowEncoding;
use crate::backend::weights::Norm;
use crate::format::Linear;
use crate::format::blocks::BLOCK_SIZE;

/// The columns that follow each input row of a folded matrix.
pub(super) const BIAS_INPUT: [f32; BLOCK_SIZE] = build_bias_block(1.0);

/// The largest accepted factor on the rounding error of a matrix's quantized input.
const MAX_ERROR_GROWTH: f32 = 1.5;

const fn build_bias_block(value: f32) -> [f32; BLOCK_SIZE] {
    let mut block = [0.0; BLOCK_SIZE];
    block[0] = value;
    block
}

/// Returns whether the input of a quantized matrix may be rounded before `gains` are applied.
///
/// Trained models use small gains to suppress channels with large values. Without its gain, such a
/// channel would coarsen the rounding of its whole block, by about `gain / min_gain`.
pub(super) fn are_gains_uniform(gains: &[f32]) -> bool {
    let estimate_variance_growth = |block: &[f32]| {
        let squares = block.iter().map(|gain| gain * gain);
        squares.clone().sum::<f32>() / squares.fold(f32::INFINITY, f32::min)
    };
    let sum: f32 = gains.chunks(BLOCK_SIZE).map(estimate_variance_growth).sum();
    (sum / gains.len() as f32).sqrt() <= MAX_ERROR_GROWTH
}

/// Writes the rows of a folded matrix.
pub(super) struct RowFolder<'a> {
    pub encoding: RowEncoding,
    pub norm: Option<&'a Norm>,
    pub folds_gains: bool,
}

impl RowFolder<'_> {
    pub fn append_row(
        &self,
        Linear { matrix, bias, .. }: &Linear,
        row: usize,
        bytes: &mut Vec<u8>,
    ) {
        let mut bias = bias.as_ref().map_or(0.0, |bias| bias.as_floats()[row]);
        let mut values = Vec::new();
        if let Some(norm) = self.norm {
            values.resize(matrix.column_count, 0.0);
            matrix.read_row(row, &mut values, &mut Vec::new());
            bias += zip(&values, norm.bias.as_floats()).map(|(a, b)| a * b).sum::<f32>();
            zip(&mut values, norm.weight.as_floats()).for_each(|(value, gain)| *value *= gain);
        }
        match self.folds_gains {
            true => self.encoding.append_values(&values, bytes),
            false => self.encoding.append_row(matrix, row, bytes),
        }
        self.encoding.append_values(&build_bias_block(bias), bytes);
    }
}
