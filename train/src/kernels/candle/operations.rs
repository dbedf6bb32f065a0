//! Tensor operations that several kernels share.

use candle_core::{D, DType, Tensor};
use sidetalk::internal::network::NORM_EPSILON;

use crate::kernels::{Operand, Result};

/// Multiplies over the last two dimensions, with both operands cast to `dtype`.
pub fn matmul(dtype: DType, left: Operand<Tensor>, right: Operand<Tensor>) -> Result<Tensor> {
    let [left, right] = [left, right].map(|operand| match operand {
        Operand::Plain(tensor) => tensor.to_dtype(dtype),
        Operand::Transposed(tensor) => tensor.to_dtype(dtype)?.t(),
    });
    left?.matmul(&right?)?.to_dtype(DType::F32)
}

pub fn scale_tensor(tensor: &Tensor, factor: f32) -> Result<Tensor> {
    if factor == 1.0 { Ok(tensor.clone()) } else { tensor * f64::from(factor) }
}

/// Returns `input` with each row at mean 0 and variance 1, and each row's standard deviation.
pub fn normalize_rows(input: &Tensor) -> Result<(Tensor, Tensor)> {
    let centered = input.broadcast_sub(&input.mean_keepdim(1)?)?;
    let deviation = (centered.sqr()?.mean_keepdim(1)? + f64::from(NORM_EPSILON))?.sqrt()?;
    Ok((centered.broadcast_div(&deviation)?, deviation))
}

pub fn log_softmax(scores: &Tensor) -> Result<Tensor> {
    let shifted = scores.broadcast_sub(&scores.max_keepdim(D::Minus1)?)?;
    shifted.broadcast_sub(&shifted.exp()?.sum_keepdim(D::Minus1)?.log()?)
}
