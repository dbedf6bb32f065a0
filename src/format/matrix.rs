//! Zero-copy views of the matrices and vectors in a model file.

use std::num::NonZero;
use std::sync::Arc;

use super::WeightLayout::{Interleaved, Plain};
use super::blocks::{BLOCK_SIZE, BlockKind};
use super::{
    Bytes, Corruption, Encoding, Gguf, ModelError, Precision, Storage, TensorKind, TensorSpec,
};

const WEIGHT_STORAGES: [Storage; 7] = [
    Storage::Blocks(BlockKind::Q8, Interleaved),
    Storage::Blocks(BlockKind::Q4, Interleaved),
    Storage::Blocks(BlockKind::Q8, Plain),
    Storage::Blocks(BlockKind::Q4, Plain),
    Storage::Transposed(BlockKind::Q8),
    Storage::Transposed(BlockKind::Q4),
    Storage::Floats,
];

/// A matrix in a model file.
#[derive(Clone, Debug)]
pub struct Matrix {
    pub(crate) row_count: usize,
    pub(crate) column_count: usize,
    pub(crate) storage: Storage,
    pub(crate) data: Bytes,
    pub(crate) high_precision_rows: Option<Arc<HighPrecisionRows>>,
}

impl Matrix {
    /// Loads the matrix `name` in any weight encoding, and checks its shape.
    pub fn load(
        file: &Gguf,
        name: &str,
        row_count: usize,
        column_count: usize,
    ) -> Result<Self, ModelError> {
        let high_precision_rows = HighPrecisionRows::load(file, name, column_count)?.map(Arc::new);
        let matrix = Self::load_as(&WEIGHT_STORAGES, file, name, [row_count, column_count])?;
        Ok(Self { high_precision_rows, ..matrix })
    }

    pub(super) fn load_as(
        storages: &[Storage],
        file: &Gguf,
        name: &str,
        [row_count, column_count]: [usize; 2],
    ) -> Result<Self, ModelError> {
        let is_valid = |storage: &&Storage| match **storage {
            Storage::Floats => true,
            _ if !column_count.is_multiple_of(BLOCK_SIZE) => false,
            Storage::Blocks(..) => true,
            Storage::Transposed(kind) => is_transposable(name, kind, row_count),
        };
        for &storage in storages.iter().filter(is_valid) {
            let spec = storage.describe_tensor(name, row_count, column_count);
            if let Ok(data) = file.get_tensor_data(&spec) {
                let high_precision_rows = None;
                return Ok(Self { row_count, column_count, storage, data, high_precision_rows });
            }
        }
        Err(Corruption::MissingMatrix { name: name.to_owned(), row_count, column_count }.into())
    }

    /// Like [`read_row`](Self::read_row), but prefers the row's copy in [`HighPrecisionRows`].
    pub fn read_embedding(&self, row: usize, values: &mut [f32], scratch: &mut Vec<u8>) {
        let copy = self.high_precision_rows.as_ref().and_then(|rows| rows.find_copy(row));
        let (matrix, row) = copy.unwrap_or((self, row));
        matrix.read_row(row, values, scratch);
    }

    /// Dequantizes `row` into `values`. `scratch` is a reusable buffer.
    ///
    /// # Panics
    /// If `row` is out of range, or the length of `values` is not the column count.
    pub fn read_row(&self, row: usize, values: &mut [f32], scratch: &mut Vec<u8>) {
        assert!(row < self.row_count && values.len() == self.column_count);
        match self.storage {
            Storage::Floats => {
                values.copy_from_slice(&self.data.as_floats()[row * values.len()..][..values.len()])
            }
            Storage::Blocks(kind, _) | Storage::Transposed(kind) => {
                kind.dequantize(self.get_plain_row(row, scratch), values)
            }
        }
    }

    /// Returns the bytes of `row` in ggml's layout, which `scratch` holds if the file does not.
    pub(crate) fn get_plain_row<'a>(&'a self, row: usize, scratch: &'a mut Vec<u8>) -> &'a [u8] {
        match self.storage {
            Storage::Floats | Storage::Blocks(_, Plain) => {
                let row_bytes = self.data.len() / self.row_count;
                return &self.data[row * row_bytes..][..row_bytes];
            }
            Storage::Blocks(kind, Interleaved) => {
                kind.extract_row(&self.data, row, self.column_count, scratch)
            }
            Storage::Transposed(kind) => {
                kind.extract_transposed_row(&self.data, row, self.column_count, scratch)
            }
        }
        scratch
    }

    /// Builds a transposed tensor for this matrix `name`, if it is interleaved and products are
    /// faster that way when the fraction `input_density` of their inputs is nonzero.
    pub fn transpose_if_faster(&self, name: &str, input_density: f32) -> Option<TransposedMatrix> {
        let Self { row_count, column_count, storage, .. } = *self;
        let Storage::Blocks(kind, Interleaved) = storage else { return None };
        (is_transposable(name, kind, row_count) && input_density <= kind.max_input_density()).then(
            || TransposedMatrix {
                replaced_name: storage.describe_tensor(name, row_count, column_count).name,
                spec: Storage::Transposed(kind).describe_tensor(name, row_count, column_count),
                data: kind.transpose(&self.data, column_count).into(),
            },
        )
    }
}

/// A tensor in the transposed layout, and the name of the interleaved tensor that it replaces.
pub struct TransposedMatrix {
    pub replaced_name: String,
    pub spec: TensorSpec,
    pub data: Bytes,
}

/// Only `fc2` follows a ReLU. The CPU relies on it being neither fused nor an output layer.
fn is_transposable(name: &str, kind: BlockKind, row_count: usize) -> bool {
    name.ends_with(".fc2.weight") && row_count.is_multiple_of(kind.group_rows())
}

/// 8-bit copies of the most frequent rows of a 4-bit embedding, used only for input lookups.
///
/// An input embedding's quantization error propagates through every layer, and a few tokens
/// account for most text.
#[derive(Debug)]
pub struct HighPrecisionRows {
    /// Sorted in ascending order.
    row_indices: Bytes,
    copies: Matrix,
}

impl HighPrecisionRows {
    const ENCODING: Encoding = Encoding { precision: Precision::Q8, layout: Plain };

    /// Builds the tensors for the sorted row `indices` of the matrix `name`, given their `values`.
    pub fn build_tensors(name: &str, indices: &[u32], values: &[f32]) -> [(TensorSpec, Bytes); 2] {
        let [indices_name, copies_name] = Self::format_tensor_names(name);
        let column_count = values.len() / indices.len().max(1);
        let indices_spec = TensorSpec::new(&indices_name, TensorKind::I32, &[indices.len()]);
        let copies_spec = Self::ENCODING.describe_tensor(&copies_name, indices.len(), column_count);
        let copies = NonZero::new(column_count).map(|count| Self::ENCODING.encode(values, count));
        [
            (indices_spec, bytemuck::cast_slice(indices).to_vec().into()),
            (copies_spec, copies.unwrap_or_default().into()),
        ]
    }

    fn format_tensor_names(name: &str) -> [String; 2] {
        [format!("{name}.finer_rows"), format!("{name}.finer")]
    }

    fn load(file: &Gguf, name: &str, column_count: usize) -> Result<Option<Self>, ModelError> {
        let [indices_name, copies_name] = Self::format_tensor_names(name);
        let Some(indices) = file.get_tensor(&indices_name) else { return Ok(None) };
        let storage = Self::ENCODING.select_storage(column_count);
        let shape = [indices.data.as_words().len(), column_count];
        let copies = Matrix::load_as(&[storage], file, &copies_name, shape)?;
        Ok(Some(Self { row_indices: indices.data, copies }))
    }

    /// Returns the matrix of copies, and the index of `row` in it.
    pub(crate) fn find_copy(&self, row: usize) -> Option<(&Matrix, usize)> {
        let index = self.row_indices.as_words().binary_search(&row.try_into().ok()?).ok()?;
        Some((&self.copies, index))
    }
}

/// A linear layer: `scales * (matrix * input) + bias`.
pub(crate) struct Linear {
    pub matrix: Matrix,
    /// Per-row scales, for blocks that have no scale.
    pub scales: Option<Bytes>,
    pub bias: Option<Bytes>,
}

/// Loads an f32 vector, and checks its length.
pub(crate) fn load_vector(file: &Gguf, name: &str, length: usize) -> Result<Bytes, ModelError> {
    load_floats(file, name, &[length])
}

/// Loads an f32 tensor, and checks its shape.
pub(crate) fn load_floats(file: &Gguf, name: &str, shape: &[usize]) -> Result<Bytes, ModelError> {
    file.get_tensor_data(&TensorSpec::new(name, TensorKind::F32, shape))
}
