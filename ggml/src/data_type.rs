//! Tensor data types.

use llama_cpp_sys_2 as sys;

const BLOCK_SIZE: usize = 32;

/// The storage format of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataType {
    /// 32-bit floats.
    F32,
    /// 16-bit floats.
    F16,
    /// Blocks of 32 8-bit weights with a scale.
    Q8_0,
    /// Blocks of 32 4-bit weights with a scale.
    Q4_0,
    /// 32-bit indices.
    I32,
}

impl DataType {
    /// Returns the size of a row, or `None` if `columns` is not a multiple of the block size.
    pub fn row_bytes(self, columns: usize) -> Option<usize> {
        let (elements, bytes) = match self {
            Self::F32 | Self::I32 => (1, 4),
            Self::F16 => (1, 2),
            Self::Q8_0 => (BLOCK_SIZE, 34),
            Self::Q4_0 => (BLOCK_SIZE, 18),
        };
        (columns / elements).checked_mul(bytes).filter(|_| columns.is_multiple_of(elements))
    }

    pub(crate) fn raw(self) -> sys::ggml_type {
        match self {
            Self::F32 => sys::GGML_TYPE_F32,
            Self::F16 => sys::GGML_TYPE_F16,
            Self::Q8_0 => sys::GGML_TYPE_Q8_0,
            Self::Q4_0 => sys::GGML_TYPE_Q4_0,
            Self::I32 => sys::GGML_TYPE_I32,
        }
    }
}
