//! The input statistics that GPTQ needs for one matrix.

use ndarray::{Array1, Array2, ArrayView2, Axis};
use sidetalk::internal::format::blocks::BLOCK_SIZE;

use crate::algebra;

/// Each channel's variance is inflated by this times `channel_count / sample_count`. This discounts
/// the spurious correlations of a small sample.
const SHRINKAGE: f32 = 0.5;
/// Keeps the Cholesky factorization stable in f32 at any sample count.
const MIN_SHRINKAGE: f32 = 0.01;
/// The fraction of the typical variance that is added to every channel. A channel that is inactive
/// on the calibration text can be active in another language.
const DAMPING: f32 = 0.1;
/// The damping for an output layer that is tied to an embedding, whose channels matter equally.
const EMBEDDING_DAMPING: f32 = 2.0;

/// The factorized covariance of a matrix's inputs, for [`quantize_gptq`](super::quantize_gptq).
///
/// The loss of an error `e` in a row is `Σ cost[k] * (e[k] + Σ feedback[k, j] * e[j])²` over `j >
/// k`, with columns indexed by `order`. The last column is therefore quantized first, and each
/// earlier column compensates for the accumulated errors.
pub struct ActivationStatistics {
    /// The column permutation, which keeps blocks intact. High-variance columns come last, so that
    /// the most columns can compensate for them.
    pub(super) order: Vec<usize>,
    pub(super) feedback: Array2<f32>,
    pub(super) cost: Vec<f32>,
    /// The variance of each column, in the original column order.
    pub(super) variance: Vec<f32>,
    /// The input mean, whose effect on the error is removed by bias correction.
    pub(super) mean: Array1<f32>,
}

impl ActivationStatistics {
    /// For a layer with a bias. `inputs` has one row per token, and whole blocks of columns.
    pub fn from_layer_inputs(inputs: ArrayView2<f32>) -> Self {
        let mean = inputs.sum_axis(Axis(0)) / inputs.nrows().max(1) as f32;
        Self::new((&inputs - &mean).view(), mean, DAMPING)
    }

    /// For an output layer, which has no bias.
    pub fn from_output_inputs(states: ArrayView2<f32>, is_embedding: bool) -> Self {
        let damping = if is_embedding { EMBEDDING_DAMPING } else { DAMPING };
        Self::new(states, Array1::zeros(states.ncols()), damping)
    }

    /// For an embedding that is only used for lookups, and so has no inputs.
    pub(crate) fn without_inputs(channel_count: usize) -> Self {
        Self::from_layer_inputs(Array2::zeros((1, channel_count)).view())
    }

    fn new(inputs: ArrayView2<f32>, mean: Array1<f32>, damping: f32) -> Self {
        let (sample_count, channel_count) = inputs.dim();
        let moments = algebra::compute_second_moments(inputs);
        let variance = moments.diag().to_vec();
        let order = order_by_variance(&variance);
        let mut factor = Array2::zeros((channel_count, channel_count));
        for (index, (mut row, &first)) in factor.rows_mut().into_iter().zip(&order).enumerate() {
            for (value, &second) in row.iter_mut().zip(&order[..=index]) {
                *value = moments[[first.max(second), first.min(second)]];
            }
        }
        drop(moments);
        let inflation =
            1.0 + MIN_SHRINKAGE + SHRINKAGE * channel_count as f32 / sample_count.max(1) as f32;
        let damping = damping * compute_trimmed_mean(&variance);
        factor.diag_mut().mapv_inplace(|variance| variance * inflation + damping);
        algebra::compute_cholesky(&mut factor);
        let diagonal = factor.diag().to_owned();
        factor /= &diagonal;
        let cost = diagonal.iter().map(|value| value * value).collect();
        Self { order, feedback: factor.reversed_axes(), cost, variance, mean }
    }
}

fn order_by_variance(variance: &[f32]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..variance.len());
    let blocks = order.as_chunks_mut::<BLOCK_SIZE>().0;
    let block_variance =
        |block: &[usize; BLOCK_SIZE]| block.iter().map(|&column| variance[column]).sum::<f32>();
    blocks.sort_by(|first, second| block_variance(first).total_cmp(&block_variance(second)));
    for block in blocks {
        block.sort_by(|&first, &second| variance[first].total_cmp(&variance[second]));
    }
    order
}

/// Returns the mean of `variance` without its largest values, which can be extreme outliers.
fn compute_trimmed_mean(variance: &[f32]) -> f32 {
    let mut sorted = variance.to_vec();
    sorted.sort_by(f32::total_cmp);
    let inliers = &sorted[..sorted.len() - sorted.len() / BLOCK_SIZE];
    let mean = inliers.iter().sum::<f32>() / inliers.len() as f32;
    if mean > 1e-20 { mean } else { 1.0 }
}
