//! The `Kernels` trait and the types of its arguments.

use serde::{Deserialize, Serialize};

/// The result of a kernel. Only candle's kernels can fail.
pub type Result<T, E = candle_core::Error> = std::result::Result<T, E>;

/// The operand type of matrix multiplications. Weights and accumulators are always f32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    #[default]
    F32,
    Bf16,
}

/// An operand of a matrix multiplication.
pub enum Operand<'a, M> {
    Plain(&'a M),
    Transposed(&'a M),
}

/// The sequence boundaries of a packed batch, which has no padding.
#[derive(Clone, Debug)]
pub struct AttentionLayout {
    /// The number of queries and of keys in each sequence.
    pub lengths: Vec<[usize; 2]>,
    /// Whether a query attends only to keys up to its own position.
    pub is_causal: bool,
}

/// A pseudorandom dropout mask. The backward pass applies the same mask to the gradient.
#[derive(Clone, Copy, Debug)]
pub struct DropoutMask {
    /// The probability of zeroing a value. Other values are scaled by `1 / (1 - rate)`.
    pub rate: f32,
    /// The index of the mask's first value in the noise sequence; below [`Self::OFFSET_COUNT`].
    pub offset: u32,
}

impl DropoutMask {
    pub const OFFSET_COUNT: u32 = 1 << 22;
}

/// Returns element `index` of a fixed, counter-based sequence that is uniform in `[0, 1)`.
#[inline(always)]
pub fn compute_uniform_noise(index: u32) -> f32 {
    let bits = index.wrapping_mul(0x9e37_79b1);
    let bits = (bits ^ bits >> 16).wrapping_mul(0x85eb_ca6b);
    let bits = (bits ^ bits >> 13).wrapping_mul(0xc2b2_ae35);
    (bits >> 8) as f32 / (1 << 24) as f32
}

/// The target of one row of logits.
#[derive(Clone, Copy, Debug)]
pub struct Label {
    pub token: u32,
    /// The weight of the row in the loss.
    pub weight: f32,
}

/// The log-probabilities of one row of logits.
#[derive(Clone, Copy, Debug, Default)]
pub struct Prediction {
    pub label_score: f32,
    /// The mean log-probability of all tokens, which label smoothing mixes in.
    pub mean_score: f32,
}

/// The decay rates of the first and the second moment.
pub const ADAM_BETAS: [f32; 2] = [0.9, 0.98];
pub const ADAM_EPSILON: f32 = 1e-6;

#[derive(Clone, Copy, Debug)]
pub struct AdamStep {
    /// The gradient multiplier from norm clipping.
    pub gradient_scale: f32,
    /// The divisors that correct both moments for their zero initialization.
    pub corrections: [f32; 2],
    pub learning_rate: f32,
    /// The weight multiplier from weight decay.
    pub decay: f32,
}

/// Operations on row-major f32 matrices. A vector is a matrix of one row.
pub trait Kernels: Sync {
    type Matrix: Clone + Send + Sync;
    /// An [`AttentionLayout`] in the representation that the attention kernels need.
    type AttentionPlan;

    fn max_concurrent_batches(&self) -> usize;
    fn upload_matrix(&self, values: Vec<f32>, column_count: usize) -> Result<Self::Matrix>;
    fn download_matrix(&self, matrix: &Self::Matrix) -> Result<Vec<f32>>;
    fn create_zeros(&self, shape: [usize; 2]) -> Result<Self::Matrix>;
    /// Returns `[row_count, column_count]`.
    fn get_shape(&self, matrix: &Self::Matrix) -> [usize; 2];
    fn zeros_like(&self, matrix: &Self::Matrix) -> Result<Self::Matrix> {
        self.create_zeros(self.get_shape(matrix))
    }
    /// Returns the sum of the squares of all values in `matrices`.
    fn compute_squared_norm(&self, matrices: &[&Self::Matrix]) -> Result<f32>;

    /// `sum += scale * left * right`.
    fn accumulate_matmul(
        &self,
        sum: &mut Self::Matrix,
        scale: f32,
        left: Operand<Self::Matrix>,
        right: Operand<Self::Matrix>,
    ) -> Result<()>;
    /// `y = beta * y + alpha * x`, as in BLAS `axpby`.
    fn scale_and_add(
        &self,
        y: &mut Self::Matrix,
        beta: f32,
        x: &Self::Matrix,
        alpha: f32,
    ) -> Result<()>;
    fn repeat_row(&self, vector: &Self::Matrix, row_count: usize) -> Result<Self::Matrix>;
    /// Adds every row of `matrix` to the vector `sum`.
    fn accumulate_rows(&self, sum: &mut Self::Matrix, matrix: &Self::Matrix) -> Result<()>;
    fn gather_rows(&self, matrix: &Self::Matrix, indices: &[u32]) -> Result<Self::Matrix>;
    /// Adds `scale` times row `i` of `input` to row `rows[i]` of `sum`.
    fn scatter_add(
        &self,
        sum: &mut Self::Matrix,
        rows: &[u32],
        input: &Self::Matrix,
        scale: f32,
    ) -> Result<()>;

    fn apply_relu(&self, matrix: &mut Self::Matrix) -> Result<()>;
    /// Zeroes `gradient` where the ReLU's `output` is zero.
    fn relu_backward(&self, gradient: &mut Self::Matrix, output: &Self::Matrix) -> Result<()>;
    fn apply_sigmoid(&self, matrix: &mut Self::Matrix) -> Result<()>;
    fn multiply_elementwise(&self, left: &mut Self::Matrix, right: &Self::Matrix) -> Result<()>;
    /// Applies `mask` to `matrix`. This is also the backward pass of dropout.
    fn apply_dropout(&self, matrix: &mut Self::Matrix, mask: DropoutMask) -> Result<()>;
    /// Normalizes each row of `input`, with `weights` as `[weight, bias]`.
    fn apply_layer_norm(
        &self,
        input: &Self::Matrix,
        weights: [&Self::Matrix; 2],
    ) -> Result<Self::Matrix>;
    /// Converts the output `gradient` to the input gradient in place. Returns the weight gradient.
    fn layer_norm_backward(
        &self,
        gradient: &mut Self::Matrix,
        input: &Self::Matrix,
        weight: &Self::Matrix,
    ) -> Result<Self::Matrix>;

    fn plan_attention(&self, layout: AttentionLayout) -> Result<Self::AttentionPlan>;
    /// Computes scaled dot-product attention, with `inputs` as `[queries, keys, values]`.
    fn compute_attention(
        &self,
        plan: &Self::AttentionPlan,
        head_count: usize,
        inputs: [&Self::Matrix; 3],
    ) -> Result<Self::Matrix>;
    /// Returns the gradients of the queries, keys and values.
    fn attention_backward(
        &self,
        plan: &Self::AttentionPlan,
        head_count: usize,
        inputs: [&Self::Matrix; 3],
        gradient: &Self::Matrix,
    ) -> Result<[Self::Matrix; 3]>;

    /// Scores `labels`, and overwrites `logits` with the gradient of the label-smoothed loss.
    fn compute_cross_entropy(
        &self,
        logits: &mut Self::Matrix,
        labels: &[Label],
        smoothing: f32,
    ) -> Result<Vec<Prediction>>;
    /// Updates `weights` and their first and second `moments` with AdamW.
    fn apply_adam_step(
        &self,
        weights: &mut Self::Matrix,
        moments: [&mut Self::Matrix; 2],
        gradient: &Self::Matrix,
        step: AdamStep,
    ) -> Result<()>;
}
