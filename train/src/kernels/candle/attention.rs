//! Attention on a packed batch. Sequences are padded only here, for batched matrix multiplication.

use candle_core::{D, DType, Device, Tensor};

use super::operations::{log_softmax, matmul, scale_tensor};
use crate::kernels::Operand::{Plain, Transposed};
use crate::kernels::{AttentionLayout, Result};

/// Added to the scores of masked keys. It is finite, so that a padding row produces no NaN.
const MASKED_SCORE: f32 = -1e9;

/// The padding and the attention mask of a batch.
pub struct AttentionPlan {
    queries: Padding,
    keys: Padding,
    /// `[sequences, 1, queries, keys]`: zero or [`MASKED_SCORE`].
    mask: Tensor,
    matmul_dtype: DType,
}

struct Padding {
    max_length: usize,
    /// The packed row index of each padded position. Padding refers to an appended row of zeros.
    packed_indices: Tensor,
    /// The padded position of each packed row.
    padded_indices: Tensor,
}

impl Padding {
    fn new(lengths: &[usize], device: &Device) -> Result<Self> {
        let max_length = lengths.iter().copied().max().unwrap_or_default();
        let starts = (0..).step_by(max_length.max(1));
        let indices = starts.zip(lengths).flat_map(|(start, &length)| start..start + length as u32);
        let indices: Vec<u32> = indices.collect();
        let mut packed_indices = vec![indices.len() as u32; lengths.len() * max_length];
        indices.iter().zip(0..).for_each(|(&index, row)| packed_indices[index as usize] = row);
        let packed_indices = Tensor::new(packed_indices, device)?;
        Ok(Self { max_length, packed_indices, padded_indices: Tensor::new(indices, device)? })
    }

    /// Converts `[tokens, hidden_size]` to `[sequences, head_count, max_length, head_size]`.
    fn pad_rows(&self, packed: &Tensor, head_count: usize) -> Result<Tensor> {
        let padded =
            packed.pad_with_zeros(0, 0, 1)?.contiguous()?.index_select(&self.packed_indices, 0)?;
        let head_size = packed.dim(1)? / head_count;
        padded.reshape(((), self.max_length, head_count, head_size))?.transpose(1, 2)?.contiguous()
    }

    fn pack_rows(&self, padded: &Tensor) -> Result<Tensor> {
        let rows = padded.transpose(1, 2)?.reshape((self.packed_indices.elem_count(), ()))?;
        rows.index_select(&self.padded_indices, 0)
    }
}

impl AttentionPlan {
    pub(super) fn new(layout: &AttentionLayout, device: &Device, dtype: DType) -> Result<Self> {
        let get_lengths =
            |side: usize| Vec::from_iter(layout.lengths.iter().map(|pair| pair[side]));
        let queries = Padding::new(&get_lengths(0), device)?;
        let keys = Padding::new(&get_lengths(1), device)?;
        let mut mask = Vec::new();
        for &[_, length] in &layout.lengths {
            for query in 0..queries.max_length {
                let end = if layout.is_causal { length.min(query + 1) } else { length };
                mask.extend(
                    (0..keys.max_length).map(|key| if key < end { 0.0 } else { MASKED_SCORE }),
                );
            }
        }
        let mask = Tensor::from_vec(mask, ((), 1, queries.max_length, keys.max_length), device)?;
        Ok(Self { queries, keys, mask, matmul_dtype: dtype })
    }

    pub(super) fn forward(&self, head_count: usize, inputs: [&Tensor; 3]) -> Result<Tensor> {
        let [queries, keys, values] = self.pad_inputs(head_count, inputs)?;
        let weights = self.compute_weights(&queries, &keys)?;
        self.queries.pack_rows(&matmul(self.matmul_dtype, Plain(&weights), Plain(&values))?)
    }

    pub(super) fn backward(
        &self,
        head_count: usize,
        inputs: [&Tensor; 3],
        gradient: &Tensor,
    ) -> Result<[Tensor; 3]> {
        let [queries, keys, values] = self.pad_inputs(head_count, inputs)?;
        let dtype = self.matmul_dtype;
        let gradient = self.queries.pad_rows(gradient, head_count)?;
        let weights = self.compute_weights(&queries, &keys)?;
        let scores = matmul(dtype, Plain(&gradient), Transposed(&values))?;
        let mean = scores.mul(&weights)?.sum_keepdim(D::Minus1)?;
        let scores = scale_scores(&scores.broadcast_sub(&mean)?.mul(&weights)?, &keys)?;
        Ok([
            self.queries.pack_rows(&matmul(dtype, Plain(&scores), Plain(&keys))?)?,
            self.keys.pack_rows(&matmul(dtype, Transposed(&scores), Plain(&queries))?)?,
            self.keys.pack_rows(&matmul(dtype, Transposed(&weights), Plain(&gradient))?)?,
        ])
    }

    fn pad_inputs(&self, head_count: usize, inputs: [&Tensor; 3]) -> Result<[Tensor; 3]> {
        let [keys, values] = [1, 2].map(|index| self.keys.pad_rows(inputs[index], head_count));
        Ok([self.queries.pad_rows(inputs[0], head_count)?, keys?, values?])
    }

    fn compute_weights(&self, queries: &Tensor, keys: &Tensor) -> Result<Tensor> {
        let scores = matmul(self.matmul_dtype, Plain(queries), Transposed(keys))?;
        log_softmax(&scale_scores(&scores, keys)?.broadcast_add(&self.mask)?)?.exp()
    }
}

fn scale_scores(scores: &Tensor, keys: &Tensor) -> Result<Tensor> {
    scale_tensor(scores, (keys.dim(D::Minus1)? as f32).sqrt().recip())
}
