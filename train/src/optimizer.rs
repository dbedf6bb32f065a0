//! AdamW and Muon.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sidetalk::internal::network::ParameterKind;

use crate::kernels::Operand::{Plain, Transposed};
use crate::kernels::{ADAM_BETAS, AdamStep, Kernels, Result};
use crate::network::{Gradients, Model, Parameter};

const MUON_MOMENTUM: f32 = 0.95;
/// RMS of a typical AdamW update. Muon updates are scaled to it to share the learning rate.
const MUON_UPDATE_RMS: f32 = 0.2;
/// Coefficients of the odd polynomial that moves singular values towards 1 (Jordan et al. 2024).
const NEWTON_SCHULZ: [f32; 3] = [3.4445, -4.7750, 2.0315];
const NEWTON_SCHULZ_STEPS: usize = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OptimizerKind {
    #[default]
    Adamw,
    /// Muon for the weight matrices of linear layers, and AdamW for all other parameters.
    Muon,
}

#[derive(Clone, Copy, Debug)]
pub struct UpdateConfig {
    /// The step number within the stage, starting at 1.
    pub step: usize,
    pub learning_rate: f32,
    /// Decoupled weight decay: matrices are multiplied by `1 - learning_rate * weight_decay`.
    pub weight_decay: f32,
    /// Gradients are clipped to this global L2 norm.
    pub max_gradient_norm: f32,
}

pub struct Optimizer<K: Kernels> {
    /// The moments of each parameter: two for AdamW, one for Muon, none if it is frozen.
    pub moments: Vec<Vec<K::Matrix>>,
}

impl<K: Kernels> Optimizer<K> {
    pub fn new(Model { kernels, parameters, .. }: &Model<K>, kind: OptimizerKind) -> Result<Self> {
        let moments = parameters.iter().map(|parameter| {
            let moment_count = match (parameter.trainable, kind, parameter.spec.kind) {
                (false, ..) => 0,
                (true, OptimizerKind::Muon, ParameterKind::Matrix) => 1,
                _ => 2,
            };
            (0..moment_count).map(|_| kernels.zeros_like(&parameter.value)).collect()
        });
        Ok(Self { moments: moments.collect::<Result<_>>()? })
    }

    /// Returns `false`, and updates nothing, if the gradient norm is not finite.
    pub fn update_parameters(
        &mut self,
        model: &mut Model<K>,
        gradients: Gradients<K>,
        config: UpdateConfig,
    ) -> Result<bool> {
        let UpdateConfig { step, learning_rate, weight_decay, max_gradient_norm } = config;
        let Model { kernels, parameters, .. } = model;
        let kernels = &*kernels;
        let matrices = Vec::from_iter(gradients.iter().flatten());
        let gradient_norm = kernels.compute_squared_norm(&matrices)?.sqrt();
        if !gradient_norm.is_finite() {
            return Ok(false);
        }
        let gradient_scale = (max_gradient_norm / gradient_norm).min(1.0);
        let corrections = ADAM_BETAS.map(|beta| 1.0 - beta.powf(step as f32));
        let chunk_size = if kernels.max_concurrent_batches() == 1 { parameters.len() } else { 1 };
        let tasks = (parameters, &mut self.moments, gradients).into_par_iter();
        tasks.with_min_len(chunk_size).try_for_each(|(parameter, moments, gradient)| {
            let Parameter { spec, value, .. } = parameter;
            let is_exempt = matches!(spec.kind, ParameterKind::NormWeight | ParameterKind::Bias);
            let decay = if is_exempt { 1.0 } else { 1.0 - learning_rate * weight_decay };
            match (&mut moments[..], gradient) {
                ([first, second], Some(gradient)) => {
                    let step = AdamStep { gradient_scale, corrections, learning_rate, decay };
                    kernels.apply_adam_step(value, [first, second], &gradient, step)
                }
                ([momentum], Some(mut update)) => {
                    kernels.scale_and_add(momentum, MUON_MOMENTUM, &update, gradient_scale)?;
                    kernels.scale_and_add(&mut update, gradient_scale, momentum, MUON_MOMENTUM)?;
                    let [row_count, column_count] = kernels.get_shape(value);
                    let scale = MUON_UPDATE_RMS * (row_count.max(column_count) as f32).sqrt();
                    let update = orthogonalize_matrix(kernels, update)?;
                    kernels.scale_and_add(value, decay, &update, -learning_rate * scale)
                }
                _ => Ok(()),
            }
        })?;
        Ok(true)
    }
}

/// Returns a matrix with the singular vectors of `gradient` and singular values near 1.
fn orthogonalize_matrix<K: Kernels>(kernels: &K, gradient: K::Matrix) -> Result<K::Matrix> {
    let multiply_by_scalar = |matrix: &K::Matrix, factor| {
        let mut result = kernels.zeros_like(matrix)?;
        kernels.scale_and_add(&mut result, 1.0, matrix, factor).map(|()| result)
    };
    let [row_count, column_count] = kernels.get_shape(&gradient);
    let [linear, cubic, quintic] = NEWTON_SCHULZ;
    let norm = kernels.compute_squared_norm(&[&gradient])?.sqrt();
    let mut matrix = multiply_by_scalar(&gradient, (norm + 1e-12).recip())?;
    for _ in 0..NEWTON_SCHULZ_STEPS {
        // The Gram matrix is computed over the smaller dimension.
        let order_operands = |a, b| if row_count <= column_count { (a, b) } else { (b, a) };
        let mut gram = kernels.create_zeros([row_count.min(column_count); 2])?;
        let (left, right) = order_operands(Plain(&matrix), Transposed(&matrix));
        kernels.accumulate_matmul(&mut gram, 1.0, left, right)?;
        let mut polynomial = multiply_by_scalar(&gram, cubic)?;
        kernels.accumulate_matmul(&mut polynomial, quintic, Plain(&gram), Plain(&gram))?;
        let mut next = multiply_by_scalar(&matrix, linear)?;
        let (left, right) = order_operands(Plain(&polynomial), Plain(&matrix));
        kernels.accumulate_matmul(&mut next, 1.0, left, right)?;
        matrix = next;
    }
    Ok(matrix)
}
