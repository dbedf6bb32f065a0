//! Fused CPU kernels that run on the rayon thread pool.

mod attention;
#[cfg(target_arch = "x86_64")]
mod bf16;
mod matmul;
mod matrix;
mod rows;

use std::iter::zip;

use rayon::prelude::*;

use self::matrix::Matrix;
use super::interface::*;

#[derive(Clone, Copy)]
pub struct CpuKernels {
    accumulate_matmul: matmul::MatmulFn,
}

impl CpuKernels {
    /// Returns `None` if this CPU lacks the instructions for `precision`.
    pub fn new(precision: Precision) -> Option<Self> {
        let accumulate_matmul = match precision {
            Precision::F32 => matmul::add_matmul_parallel,
            #[cfg(target_arch = "x86_64")]
            Precision::Bf16 => bf16::select_matmul()?,
            #[cfg(not(target_arch = "x86_64"))]
            Precision::Bf16 => return None,
        };
        Some(Self { accumulate_matmul })
    }
}

impl Kernels for CpuKernels {
    type Matrix = Matrix;
    type AttentionPlan = AttentionLayout;

    fn max_concurrent_batches(&self) -> usize {
        rayon::current_num_threads()
    }

    fn upload_matrix(&self, values: Vec<f32>, column_count: usize) -> Result<Matrix> {
        Ok(Matrix { values, column_count })
    }

    fn download_matrix(&self, matrix: &Matrix) -> Result<Vec<f32>> {
        Ok(matrix.values.clone())
    }

    fn create_zeros(&self, shape: [usize; 2]) -> Result<Matrix> {
        Ok(Matrix::zeros(shape))
    }

    fn get_shape(&self, matrix: &Matrix) -> [usize; 2] {
        matrix.shape()
    }

    fn compute_squared_norm(&self, matrices: &[&Matrix]) -> Result<f32> {
        let rows = matrices.iter().flat_map(|matrix| matrix.rows());
        Ok(rows.map(|row| f64::from(rows::compute_dot_product(row, row))).sum::<f64>() as f32)
    }

    fn accumulate_matmul(
        &self,
        sum: &mut Matrix,
        scale: f32,
        left: Operand<Matrix>,
        right: Operand<Matrix>,
    ) -> Result<()> {
        let [left, right] = [left, right].map(|operand| match operand {
            Operand::Plain(matrix) => matrix.view(),
            Operand::Transposed(matrix) => matrix.view().transposed(),
        });
        assert_eq!(sum.shape(), [left.shape()[0], right.shape()[1]]);
        (self.accumulate_matmul)(&mut sum.values, scale, left, right);
        Ok(())
    }

    fn scale_and_add(&self, y: &mut Matrix, beta: f32, x: &Matrix, alpha: f32) -> Result<()> {
        rows::scale_and_add(&mut y.values, beta, &x.values, alpha);
        Ok(())
    }

    fn repeat_row(&self, vector: &Matrix, row_count: usize) -> Result<Matrix> {
        self.upload_matrix(vector.values.repeat(row_count), vector.column_count)
    }

    fn accumulate_rows(&self, sum: &mut Matrix, matrix: &Matrix) -> Result<()> {
        matrix.rows().for_each(|row| rows::scale_and_add(&mut sum.values, 1.0, row, 1.0));
        Ok(())
    }

    fn gather_rows(&self, matrix: &Matrix, indices: &[u32]) -> Result<Matrix> {
        let Matrix { ref values, column_count } = *matrix;
        let get_row = |&index: &u32| &values[index as usize * column_count..][..column_count];
        self.upload_matrix(Vec::from_iter(indices.iter().map(get_row)).concat(), column_count)
    }

    fn scatter_add(
        &self,
        sum: &mut Matrix,
        rows: &[u32],
        input: &Matrix,
        scale: f32,
    ) -> Result<()> {
        for (&index, row) in zip(rows, input.rows()) {
            let destination = &mut sum.values[index as usize * row.len()..][..row.len()];
            rows::scale_and_add(destination, 1.0, row, scale);
        }
        Ok(())
    }

    fn apply_relu(&self, matrix: &mut Matrix) -> Result<()> {
        rows::apply_relu(&mut matrix.values);
        Ok(())
    }

    fn relu_backward(&self, gradient: &mut Matrix, output: &Matrix) -> Result<()> {
        rows::relu_backward(&mut gradient.values, &output.values);
        Ok(())
    }

    fn apply_sigmoid(&self, matrix: &mut Matrix) -> Result<()> {
        rows::apply_sigmoid(&mut matrix.values);
        Ok(())
    }

    fn multiply_elementwise(&self, matrix: &mut Matrix, factors: &Matrix) -> Result<()> {
        zip(&mut matrix.values, &factors.values).for_each(|(value, factor)| *value *= factor);
        Ok(())
    }

    fn apply_dropout(&self, matrix: &mut Matrix, mask: DropoutMask) -> Result<()> {
        rows::apply_dropout(&mut matrix.values, mask);
        Ok(())
    }

    fn apply_layer_norm(&self, input: &Matrix, [weight, bias]: [&Matrix; 2]) -> Result<Matrix> {
        let mut output = input.clone();
        output.rows_mut().for_each(|row| rows::apply_layer_norm(row, &weight.values, &bias.values));
        Ok(output)
    }

    fn layer_norm_backward(
        &self,
        gradient: &mut Matrix,
        input: &Matrix,
        weight: &Matrix,
    ) -> Result<Matrix> {
        let mut weight_gradient = Matrix::zeros(weight.shape());
        for (gradient, input) in zip(gradient.rows_mut(), input.rows()) {
            rows::layer_norm_backward(gradient, input, &weight.values, &mut weight_gradient.values);
        }
        Ok(weight_gradient)
    }

    fn plan_attention(&self, layout: AttentionLayout) -> Result<AttentionLayout> {
        Ok(layout)
    }

    fn compute_attention(
        &self,
        plan: &AttentionLayout,
        head_count: usize,
        inputs: [&Matrix; 3],
    ) -> Result<Matrix> {
        Ok(attention::forward(plan, head_count, inputs))
    }

    fn attention_backward(
        &self,
        plan: &AttentionLayout,
        head_count: usize,
        inputs: [&Matrix; 3],
        gradient: &Matrix,
    ) -> Result<[Matrix; 3]> {
        Ok(attention::backward(plan, head_count, inputs, gradient))
    }

    fn compute_cross_entropy(
        &self,
        logits: &mut Matrix,
        labels: &[Label],
        smoothing: f32,
    ) -> Result<Vec<Prediction>> {
        let rows = logits.values.par_chunks_exact_mut(logits.column_count).zip(labels);
        Ok(rows.map(|(row, &label)| rows::compute_cross_entropy(row, label, smoothing)).collect())
    }

    fn apply_adam_step(
        &self,
        weights: &mut Matrix,
        [first, second]: [&mut Matrix; 2],
        gradient: &Matrix,
        step: AdamStep,
    ) -> Result<()> {
        let moments = [&mut *first.values, &mut second.values];
        rows::apply_adam_step(&mut weights.values, moments, &gradient.values, step);
        Ok(())
    }
}
