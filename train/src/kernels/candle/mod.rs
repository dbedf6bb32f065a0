//! The kernels as candle tensor operations, for CUDA and Metal.

mod attention;
mod operations;

use std::sync::{Mutex, PoisonError};

use candle_core::{DType, Device, Tensor};

use self::operations::{log_softmax, matmul, normalize_rows, scale_tensor};
use super::interface::*;

pub struct CandleKernels {
    device: Device,
    matmul_dtype: DType,
    /// A cached prefix of the dropout noise sequence, because candle cannot seed every device.
    noise: Mutex<Option<Tensor>>,
}

impl CandleKernels {
    pub fn new(device: Device, precision: Precision) -> Self {
        let matmul_dtype = match precision {
            Precision::F32 => DType::F32,
            Precision::Bf16 => DType::BF16,
        };
        Self { device, matmul_dtype, noise: Mutex::default() }
    }

    fn get_noise(&self, offset: usize, count: usize) -> Result<Tensor> {
        let mut cache = self.noise.lock().unwrap_or_else(PoisonError::into_inner);
        match &*cache {
            Some(noise) if noise.elem_count() >= offset + count => noise.narrow(0, offset, count),
            _ => {
                let values =
                    (0..DropoutMask::OFFSET_COUNT + 2 * count as u32).map(compute_uniform_noise);
                cache.insert(Tensor::from_iter(values, &self.device)?).narrow(0, offset, count)
            }
        }
    }
}

impl Kernels for CandleKernels {
    type Matrix = Tensor;
    type AttentionPlan = attention::AttentionPlan;

    fn max_concurrent_batches(&self) -> usize {
        1
    }

    fn upload_matrix(&self, values: Vec<f32>, column_count: usize) -> Result<Tensor> {
        Tensor::from_vec(values, ((), column_count), &self.device)
    }

    fn download_matrix(&self, matrix: &Tensor) -> Result<Vec<f32>> {
        matrix.flatten_all()?.to_vec1()
    }

    fn create_zeros(&self, shape: [usize; 2]) -> Result<Tensor> {
        Tensor::zeros(&shape, DType::F32, &self.device)
    }

    fn get_shape(&self, matrix: &Tensor) -> [usize; 2] {
        [matrix.dims()[0], matrix.dims()[1]]
    }

    fn compute_squared_norm(&self, matrices: &[&Tensor]) -> Result<f32> {
        if matrices.is_empty() {
            return Ok(0.0);
        }
        let sums = matrices.iter().map(|matrix| matrix.sqr()?.sum(1)?.sum_all());
        Tensor::stack(&sums.collect::<Result<Vec<_>>>()?, 0)?.sum_all()?.to_scalar()
    }

    fn accumulate_matmul(
        &self,
        sum: &mut Tensor,
        scale: f32,
        left: Operand<Tensor>,
        right: Operand<Tensor>,
    ) -> Result<()> {
        self.scale_and_add(sum, 1.0, &matmul(self.matmul_dtype, left, right)?, scale)
    }

    fn scale_and_add(&self, y: &mut Tensor, beta: f32, x: &Tensor, alpha: f32) -> Result<()> {
        *y = (scale_tensor(y, beta)? + scale_tensor(x, alpha)?)?;
        Ok(())
    }

    fn repeat_row(&self, vector: &Tensor, row_count: usize) -> Result<Tensor> {
        vector.broadcast_as((row_count, vector.dim(1)?))
    }

    fn accumulate_rows(&self, sum: &mut Tensor, matrix: &Tensor) -> Result<()> {
        self.scale_and_add(sum, 1.0, &matrix.sum_keepdim(0)?, 1.0)
    }

    fn gather_rows(&self, matrix: &Tensor, indices: &[u32]) -> Result<Tensor> {
        matrix.index_select(&Tensor::new(indices, &self.device)?, 0)
    }

    fn scatter_add(
        &self,
        sum: &mut Tensor,
        rows: &[u32],
        input: &Tensor,
        scale: f32,
    ) -> Result<()> {
        *sum = sum.index_add(&Tensor::new(rows, &self.device)?, &scale_tensor(input, scale)?, 0)?;
        Ok(())
    }

    fn apply_relu(&self, matrix: &mut Tensor) -> Result<()> {
        *matrix = matrix.relu()?;
        Ok(())
    }

    fn relu_backward(&self, gradient: &mut Tensor, output: &Tensor) -> Result<()> {
        *gradient = gradient.mul(&output.sign()?)?;
        Ok(())
    }

    fn apply_sigmoid(&self, matrix: &mut Tensor) -> Result<()> {
        *matrix = (matrix.neg()?.exp()? + 1.0)?.recip()?;
        Ok(())
    }

    fn multiply_elementwise(&self, matrix: &mut Tensor, factors: &Tensor) -> Result<()> {
        *matrix = matrix.mul(factors)?;
        Ok(())
    }

    fn apply_dropout(&self, matrix: &mut Tensor, mask: DropoutMask) -> Result<()> {
        let noise = self.get_noise(mask.offset as usize, matrix.elem_count())?;
        let keep_mask = noise.reshape(matrix.shape())?.ge(mask.rate)?.to_dtype(DType::F32)?;
        *matrix = scale_tensor(&matrix.mul(&keep_mask)?, (1.0 - mask.rate).recip())?;
        Ok(())
    }

    fn apply_layer_norm(&self, input: &Tensor, [weight, bias]: [&Tensor; 2]) -> Result<Tensor> {
        normalize_rows(input)?.0.broadcast_mul(weight)?.broadcast_add(bias)
    }

    fn layer_norm_backward(
        &self,
        gradient: &mut Tensor,
        input: &Tensor,
        weight: &Tensor,
    ) -> Result<Tensor> {
        let (normalized, deviation) = normalize_rows(input)?;
        let weight_gradient = gradient.mul(&normalized)?.sum_keepdim(0)?;
        let weighted = gradient.broadcast_mul(weight)?;
        let slope = weighted.mul(&normalized)?.mean_keepdim(1)?;
        let centered = weighted.broadcast_sub(&weighted.mean_keepdim(1)?)?;
        *gradient = (centered - normalized.broadcast_mul(&slope)?)?.broadcast_div(&deviation)?;
        Ok(weight_gradient)
    }

    fn plan_attention(&self, layout: AttentionLayout) -> Result<Self::AttentionPlan> {
        attention::AttentionPlan::new(&layout, &self.device, self.matmul_dtype)
    }

    fn compute_attention(
        &self,
        plan: &Self::AttentionPlan,
        head_count: usize,
        inputs: [&Tensor; 3],
    ) -> Result<Tensor> {
        plan.forward(head_count, inputs)
    }

    fn attention_backward(
        &self,
        plan: &Self::AttentionPlan,
        head_count: usize,
        inputs: [&Tensor; 3],
        gradient: &Tensor,
    ) -> Result<[Tensor; 3]> {
        plan.backward(head_count, inputs, gradient)
    }

    fn compute_cross_entropy(
        &self,
        logits: &mut Tensor,
        labels: &[Label],
        smoothing: f32,
    ) -> Result<Vec<Prediction>> {
        let tokens = labels.iter().map(|label| label.token);
        let tokens = Tensor::from_iter(tokens, &self.device)?.unsqueeze(1)?;
        let weights = self.upload_matrix(labels.iter().map(|label| label.weight).collect(), 1)?;
        let log_probabilities = log_softmax(logits)?;
        let smoothing_offset = f64::from(smoothing) / logits.dim(1)? as f64;
        let gradient = (log_probabilities.exp()? - smoothing_offset)?.broadcast_mul(&weights)?;
        *logits = gradient.scatter_add(&tokens, &scale_tensor(&weights, smoothing - 1.0)?, 1)?;
        let label_scores = self.download_matrix(&log_probabilities.gather(&tokens, 1)?)?;
        let means = self.download_matrix(&log_probabilities.mean(1)?)?;
        let pairs = label_scores.into_iter().zip(means);
        Ok(pairs.map(|(label_score, mean_score)| Prediction { label_score, mean_score }).collect())
    }

    fn apply_adam_step(
        &self,
        weights: &mut Tensor,
        [first, second]: [&mut Tensor; 2],
        gradient: &Tensor,
        step: AdamStep,
    ) -> Result<()> {
        let AdamStep { gradient_scale, corrections, learning_rate, decay } = step;
        let gradient = scale_tensor(gradient, gradient_scale)?;
        self.scale_and_add(first, ADAM_BETAS[0], &gradient, 1.0 - ADAM_BETAS[0])?;
        self.scale_and_add(second, ADAM_BETAS[1], &gradient.sqr()?, 1.0 - ADAM_BETAS[1])?;
        let deviation = scale_tensor(second, corrections[1].recip())?.sqrt()?;
        let update = first.div(&(deviation + f64::from(ADAM_EPSILON))?)?;
        self.scale_and_add(weights, decay, &update, -learning_rate / corrections[0])
    }
}
