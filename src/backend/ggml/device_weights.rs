//! The weights on the device. Each is uploaded on first use, so a device that only runs the encoder
//! never stores the decoder.

use std::collections::HashMap;
use std::iter::zip;
use std::ops::Range;

use half::f16;
use sidetalk_ggml::{Backend, DataType, Result, Tensor};

use super::folding::{BIAS_INPUT, RowFolder, are_gains_uniform};
use super::padding::{MAX_DECODER_TOKENS, ROW_ALIGNMENT};
use super::rows::{RowEncoding, is_mappable};
use crate::backend::weights::Norm;
use crate::format::blocks::TILE_ROWS;
use crate::format::{Bytes, Linear, Matrix};

pub(super) struct DeviceWeights {
    pub backend: Backend,
    pub max_tensor_bytes: usize,
    /// True for a discrete GPU, where a kernel launch costs more than extra arithmetic or reads.
    pub is_launch_bound: bool,
    tensors: HashMap<TensorKey, Vec<Tensor>>,
}

/// Weights are identified by the address of their bytes in the model file.
#[derive(PartialEq, Eq, Hash)]
enum TensorKey {
    Vector(Vec<usize>),
    Matrix(Vec<usize>),
    FoldedMatrix(Vec<usize>, Option<usize>),
    EmbeddingCorrections(usize),
    BiasInputs,
    /// The field is the width of the input.
    InputRow(usize),
}

fn get_address(bytes: &Bytes) -> usize {
    bytes.as_ptr().addr()
}

fn list_addresses(linears: &[&Linear]) -> Vec<usize> {
    linears.iter().map(|linear| get_address(&linear.matrix.data)).collect()
}

impl DeviceWeights {
    pub fn new(backend: Backend, max_tensor_bytes: usize, is_launch_bound: bool) -> Self {
        Self { backend, max_tensor_bytes, is_launch_bound, tensors: HashMap::new() }
    }

    /// Returns the concatenation of `vectors` as a tensor with one row.
    pub fn get_vector(&mut self, vectors: &[&Bytes]) -> Result<Tensor> {
        let key = TensorKey::Vector(vectors.iter().copied().map(get_address).collect());
        self.get_single(key, |backend| {
            let bytes = Vec::from_iter(vectors.iter().map(|vector| &vector[..])).concat();
            backend.upload(DataType::F32, bytes.len() / size_of::<f32>(), &bytes)
        })
    }

    /// Returns the matrices of `linears` stacked, and split by rows into tensors of at most
    /// `max_tensor_bytes`. The last is padded to a multiple of [`ROW_ALIGNMENT`] rows.
    pub fn get_matrix(&mut self, linears: &[&Linear]) -> Result<Vec<Tensor>> {
        self.get_or_upload(TensorKey::Matrix(list_addresses(linears)), |this| {
            let encoding = RowEncoding::find_common(linears.iter().map(|linear| &linear.matrix));
            let column_count = linears[0].matrix.column_count;
            let row_bytes = encoding.get_row_bytes(column_count);
            let upload_part = |rows: Range<usize>| {
                if let [Linear { matrix, .. }] = linears
                    && is_mappable(matrix)
                    && rows.len().is_multiple_of(ROW_ALIGNMENT)
                    && let Some(mapped) =
                        matrix.data.slice(rows.start * row_bytes..rows.end * row_bytes)
                {
                    return this.backend.map_or_upload(encoding.dtype(), column_count, mapped);
                }
                this.upload_rows(linears, rows, encoding, column_count, |linear, row, bytes| {
                    encoding.append_row(&linear.matrix, row, bytes)
                })
            };
            this.split_rows(linears, row_bytes).map(upload_part).collect()
        })
    }

    /// Returns whether [`get_folded_matrix`](Self::get_folded_matrix) includes the gains of `norm`.
    /// Quantized rows then have 8 bits, so that the second rounding adds little error.
    pub fn folds_gains(&self, norm: &Norm, linears: &[&Linear]) -> bool {
        let encoding = RowEncoding::find_common(linears.iter().map(|linear| &linear.matrix));
        let may_widen = self.is_launch_bound || encoding == encoding.widen();
        encoding.0.is_none() || may_widen && are_gains_uniform(norm.weight.as_floats())
    }

    /// Like [`get_matrix`](Self::get_matrix), with `norm` and the biases [folded](super::folding) in.
    pub fn get_folded_matrix(
        &mut self,
        norm: Option<&Norm>,
        linears: &[&Linear],
    ) -> Result<Vec<Tensor>> {
        let norm_address = norm.map(|norm| get_address(&norm.weight));
        self.get_or_upload(TensorKey::FoldedMatrix(list_addresses(linears), norm_address), |this| {
            let folds_gains = norm.is_some_and(|norm| this.folds_gains(norm, linears));
            let stored = RowEncoding::find_common(linears.iter().map(|linear| &linear.matrix));
            let encoding = if folds_gains { stored.widen() } else { stored };
            let folder = RowFolder { encoding, norm, folds_gains };
            let column_count = linears[0].matrix.column_count + BIAS_INPUT.len();
            let upload_part = |rows| {
                this.upload_rows(linears, rows, encoding, column_count, |linear, row, bytes| {
                    folder.append_row(linear, row, bytes)
                })
            };
            this.split_rows(linears, encoding.get_row_bytes(column_count))
                .map(upload_part)
                .collect()
        })
    }

    /// Returns [`MAX_DECODER_TOKENS`] rows of [`BIAS_INPUT`].
    pub fn get_bias_inputs(&mut self) -> Result<Tensor> {
        self.get_single(TensorKey::BiasInputs, |backend| {
            let values = BIAS_INPUT.repeat(MAX_DECODER_TOKENS);
            backend.upload(DataType::F32, BIAS_INPUT.len(), bytemuck::cast_slice(&values))
        })
    }

    /// Returns a writable row of `width` values that is followed by [`BIAS_INPUT`].
    pub fn get_input_row(&mut self, width: usize) -> Result<Tensor> {
        self.get_single(TensorKey::InputRow(width), |backend| {
            backend.upload_writable(&[&vec![0.0; width][..], &BIAS_INPUT].concat())
        })
    }

    /// Returns the difference between each high-precision row of `embedding` and its stored row,
    /// after the table that maps a token to its difference. Row 0 is for all other tokens.
    pub fn get_embedding_corrections(&mut self, embedding: &Matrix) -> Result<Vec<Tensor>> {
        let Some(copies) = &embedding.high_precision_rows else { return Ok(Vec::new()) };
        self.get_or_upload(TensorKey::EmbeddingCorrections(get_address(&embedding.data)), |this| {
            let width = embedding.column_count;
            let (mut precise, mut stored) = (vec![0.0; width], vec![0.0; width]);
            let (mut indices, mut differences) = (vec![0; embedding.row_count], vec![0; width]);
            for row in (0..embedding.row_count).filter(|&row| copies.find_copy(row).is_some()) {
                embedding.read_embedding(row, &mut precise, &mut Vec::new());
                embedding.read_row(row, &mut stored, &mut Vec::new());
                indices[row] = (differences.len() / width) as u32;
                differences
                    .extend(zip(&precise, &stored).map(|(a, b)| f16::from_f32(a - b).to_bits()));
            }
            Ok(vec![
                this.backend.upload_indices(&indices)?,
                this.backend.upload(DataType::F16, width, bytemuck::cast_slice(&differences))?,
            ])
        })
    }

    /// Returns the largest power of two up to `limit` whose rows of `row_bytes` fit in a tensor.
    pub fn get_max_rows(&self, row_bytes: usize, limit: usize) -> usize {
        1 << (self.max_tensor_bytes / row_bytes).clamp(1, limit).ilog2()
    }

    /// Returns the number of tensors that [`get_matrix`](Self::get_matrix) returns for `linear`.
    pub fn count_parts(&self, linear: &Linear) -> usize {
        let matrix = &linear.matrix;
        let row_bytes = RowEncoding::of_matrix(matrix).get_row_bytes(matrix.column_count);
        self.split_rows(&[linear], row_bytes).count()
    }

    fn split_rows(
        &self,
        linears: &[&Linear],
        row_bytes: usize,
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        // A multiple of `TILE_ROWS` keeps each part aligned, so that the device can map it.
        let max_rows = (self.max_tensor_bytes / row_bytes / TILE_ROWS).max(1) * TILE_ROWS;
        let end: usize = linears.iter().map(|linear| linear.matrix.row_count).sum();
        (0..end).step_by(max_rows).map(move |row| row..end.min(row + max_rows))
    }

    /// Uploads the range `rows` of the stacked `linears`, as `append_row` encodes them.
    fn upload_rows(
        &self,
        linears: &[&Linear],
        rows: Range<usize>,
        encoding: RowEncoding,
        column_count: usize,
        append_row: impl Fn(&Linear, usize, &mut Vec<u8>),
    ) -> Result<Tensor> {
        let size =
            rows.len().next_multiple_of(ROW_ALIGNMENT) * encoding.get_row_bytes(column_count);
        let mut bytes = Vec::with_capacity(size);
        let stacked = linears
            .iter()
            .flat_map(|&linear| (0..linear.matrix.row_count).map(move |row| (linear, row)));
        for (linear, row) in stacked.take(rows.end).skip(rows.start) {
            append_row(linear, row, &mut bytes);
        }
        bytes.resize(size, 0);
        self.backend.upload(encoding.dtype(), column_count, &bytes)
    }

    fn get_single(
        &mut self,
        key: TensorKey,
        upload: impl FnOnce(&Backend) -> Result<Tensor>,
    ) -> Result<Tensor> {
        Ok(self.get_or_upload(key, |this| Ok(vec![upload(&this.backend)?]))?.remove(0))
    }

    fn get_or_upload(
        &mut self,
        key: TensorKey,
        upload: impl FnOnce(&Self) -> Result<Vec<Tensor>>,
    ) -> Result<Vec<Tensor>> {
        if let Some(tensors) = self.tensors.get(&key) {
            return Ok(tensors.clone());
        }
        let tensors = upload(self)?;
        self.tensors.insert(key, tensors.clone());
        Ok(tensors)
    }
}
