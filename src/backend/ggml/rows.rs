//! Converts the model file's matrices to rows in ggml's formats.

use sidetalk_ggml::DataType;

use crate::format::blocks::BlockKind;
use crate::format::{Matrix, Storage, WeightLayout};

/// The encoding of a row on the device. `None` is f32.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct RowEncoding(pub Option<BlockKind>);

impl RowEncoding {
    pub fn of_matrix(matrix: &Matrix) -> Self {
        match matrix.storage {
            Storage::Floats => Self(None),
            Storage::Blocks(kind, _) | Storage::Transposed(kind) => Self(Some(kind)),
        }
    }

    /// Returns the encoding that all `matrices` have, or else one that is as precise as each.
    pub fn find_common<'a>(matrices: impl Iterator<Item = &'a Matrix>) -> Self {
        let combine = |a: Self, b: Self| if a == b { a } else { Self(a.0.and(b.0)).widen() };
        matrices.map(Self::of_matrix).reduce(combine).unwrap_or(Self(None))
    }

    /// Returns the encoding for values that are quantized a second time.
    pub fn widen(self) -> Self {
        Self(self.0.and(Some(BlockKind::Q8)))
    }

    pub fn dtype(self) -> DataType {
        match self.0 {
            None => DataType::F32,
            Some(BlockKind::Q8) => DataType::Q8_0,
            Some(_) => DataType::Q4_0,
        }
    }

    pub fn get_row_bytes(self, column_count: usize) -> usize {
        self.0.map_or(column_count * size_of::<f32>(), |kind| kind.row_bytes(column_count))
    }

    pub fn append_values(self, values: &[f32], bytes: &mut Vec<u8>) {
        match self.0 {
            Some(kind) => kind.quantize(values, bytes),
            None => bytes.extend_from_slice(bytemuck::cast_slice(values)),
        }
    }

    /// Appends `row` of `matrix`, which is copied exactly if the matrix has this encoding.
    pub fn append_row(self, matrix: &Matrix, row: usize, bytes: &mut Vec<u8>) {
        if self == Self::of_matrix(matrix) {
            return bytes.extend_from_slice(matrix.get_plain_row(row, &mut Vec::new()));
        }
        let mut values = vec![0.0; matrix.column_count];
        matrix.read_row(row, &mut values, &mut Vec::new());
        self.append_values(&values, bytes);
    }
}

/// Returns whether the file stores `matrix` as ggml does.
pub(super) fn is_mappable(matrix: &Matrix) -> bool {
    matches!(matrix.storage, Storage::Floats | Storage::Blocks(_, WeightLayout::Plain))
}
