//! GGUF tensor types and header entries.

/// A tensor's element type. The discriminants are ggml's type ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TensorKind {
    F32 = 0,
    /// Blocks of 32 four-bit weights with a 16-bit scale.
    Q4_0 = 2,
    /// Blocks of 32 eight-bit weights with a 16-bit scale.
    Q8_0 = 8,
    I8 = 24,
    I32 = 26,
}

impl TensorKind {
    pub(super) fn from_type_id(type_id: u32) -> Option<Self> {
        [Self::F32, Self::Q4_0, Self::Q8_0, Self::I8, Self::I32]
            .into_iter()
            .find(|&kind| kind as u32 == type_id)
    }

    /// Returns a tensor's size in bytes, or `None` on overflow or if a row ends in a partial block.
    pub fn compute_byte_size(self, shape: &[usize]) -> Option<usize> {
        let (block_elements, block_bytes) = match self {
            Self::F32 | Self::I32 => (1, 4),
            Self::Q4_0 => (32, 18),
            Self::Q8_0 => (32, 34),
            Self::I8 => (1, 1),
        };
        let (&column_count, outer_dimensions) = shape.split_last()?;
        if !column_count.is_multiple_of(block_elements) {
            return None;
        }
        let row_bytes = (column_count / block_elements).checked_mul(block_bytes)?;
        outer_dimensions.iter().try_fold(row_bytes, |bytes, &length| bytes.checked_mul(length))
    }
}

/// A tensor's entry in the GGUF header.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorSpec {
    /// The name, which is unique within the file.
    pub name: String,
    pub kind: TensorKind,
    /// The dimensions, outermost first.
    pub shape: Vec<usize>,
}

impl TensorSpec {
    pub(crate) fn new(name: &str, kind: TensorKind, shape: &[usize]) -> Self {
        Self { name: name.to_owned(), kind, shape: shape.to_vec() }
    }
}
