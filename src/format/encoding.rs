//! Matrix encodings: precision, weight layout, and the resulting tensors.

use std::fmt;
use std::num::NonZero;

use serde::{Deserialize, Serialize};

use super::blocks::{BLOCK_SIZE, BlockKind, PANEL_ROWS, TILE_ROWS};
use super::{TensorKind, TensorSpec};

/// The precision of a matrix's weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// Unquantized.
    F32,
    /// ggml's Q8_0, with 8.5 bits per weight.
    Q8,
    /// ggml's Q4_0, with 4.5 bits per weight.
    Q4,
}

impl fmt::Display for Precision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// The memory layout of a quantized matrix. Both layouts store the same values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WeightLayout {
    /// Panels of 16 rows, which the CPU kernels read without copying.
    #[default]
    Interleaved,
    /// ggml's layout, for GPUs that map memory. The CPU must interleave it on every use.
    Plain,
}

/// The requested encoding of a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    /// The precision. A matrix stays f32 unless its column count is a multiple of the block size.
    pub precision: Precision,
    /// The layout, which applies to quantized matrices only.
    pub layout: WeightLayout,
}

impl Encoding {
    /// A matrix may be encoded in chunks whose row count is a multiple of this.
    pub const ROW_GROUP_SIZE: usize = TILE_ROWS;

    pub fn describe_tensor(self, name: &str, row_count: usize, column_count: usize) -> TensorSpec {
        self.select_storage(column_count).describe_tensor(name, row_count, column_count)
    }

    /// Encodes complete rows. A `column_count` of zero does not compile:
    ///
    /// ```compile_fail,E0308
    /// # fn encode(encoding: sidetalk::internal::format::Encoding) {
    /// encoding.encode(&[1.0; 32], 0);
    /// # }
    /// ```
    pub fn encode(self, values: &[f32], column_count: NonZero<usize>) -> Vec<u8> {
        let column_count = column_count.get();
        let Storage::Blocks(kind, _) = self.select_storage(column_count) else {
            return bytemuck::cast_slice(values).to_vec();
        };
        let mut plain = Vec::with_capacity(kind.row_bytes(values.len()));
        kind.quantize(values, &mut plain);
        self.arrange_blocks(plain, column_count)
    }

    /// Converts complete rows of plain-layout blocks to this encoding's layout.
    pub fn arrange_blocks(self, plain: Vec<u8>, column_count: usize) -> Vec<u8> {
        let Storage::Blocks(kind, WeightLayout::Interleaved) = self.select_storage(column_count)
        else {
            return plain;
        };
        let mut panels = Vec::new();
        kind.interleave(&plain, column_count, &mut panels);
        panels
    }

    pub(super) fn select_storage(self, column_count: usize) -> Storage {
        let is_quantizable = column_count > 0 && column_count.is_multiple_of(BLOCK_SIZE);
        match self.precision {
            Precision::Q8 if is_quantizable => Storage::Blocks(BlockKind::Q8, self.layout),
            Precision::Q4 if is_quantizable => Storage::Blocks(BlockKind::Q4, self.layout),
            _ => Storage::Floats,
        }
    }
}

/// The actual representation of a matrix's data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    Floats,
    Blocks(BlockKind, WeightLayout),
    /// See [`transposed`](super::transposed). The rows are a whole number of groups.
    Transposed(BlockKind),
}

impl Storage {
    pub(super) fn describe_tensor(
        self,
        name: &str,
        row_count: usize,
        column_count: usize,
    ) -> TensorSpec {
        let kind = match self {
            Self::Floats => TensorKind::F32,
            Self::Blocks(BlockKind::Q8, WeightLayout::Plain) => TensorKind::Q8_0,
            Self::Blocks(BlockKind::Q4, WeightLayout::Plain) => TensorKind::Q4_0,
            // Raw bytes with a name suffix, so that other readers do not assume ggml's layout.
            Self::Blocks(kind, _) => {
                let name = format!("{name}.q{}_0x{PANEL_ROWS}", kind.bits());
                let panel_count = row_count.next_multiple_of(TILE_ROWS) / PANEL_ROWS;
                let panel_bytes = PANEL_ROWS * kind.row_bytes(column_count);
                return TensorSpec::new(&name, TensorKind::I8, &[panel_count, panel_bytes]);
            }
            Self::Transposed(kind) => {
                let name = format!("{name}.q{}_0t{}", kind.bits(), kind.group_rows());
                let shape = [
                    row_count / kind.group_rows(),
                    kind.group_rows() * kind.row_bytes(column_count),
                ];
                return TensorSpec::new(&name, TensorKind::I8, &shape);
            }
        };
        TensorSpec::new(name, kind, &[row_count, column_count])
    }
}
