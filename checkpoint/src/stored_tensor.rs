//! Reads a tensor from its location in a checkpoint file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;

use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use half::{bf16, f16};
use ndarray::Array2;

use crate::{CheckpointError, Result};

/// The supported element types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ElementType {
    F32,
    F16,
    Bf16,
}

impl ElementType {
    pub fn size_in_bytes(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F16 | Self::Bf16 => 2,
        }
    }
}

/// The location of a contiguous row-major tensor in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredTensor {
    pub path: PathBuf,
    pub offset: u64,
    pub shape: Vec<usize>,
    /// The element type, or the reason that the tensor is unreadable. The error is deferred because
    /// the network may not use this tensor.
    pub element_type: Result<ElementType, String>,
}

/// Returns `values`, or an error if any is NaN or infinite.
pub fn check_finite(name: &str, values: Vec<f32>) -> Result<Vec<f32>> {
    // `fold` has no early exit, so the compiler can vectorize it.
    if values.iter().fold(false, |has_non_finite, value| has_non_finite | !value.is_finite()) {
        return Err(CheckpointError::tensor(name, "contains NaN or infinity"));
    }
    Ok(values)
}

impl StoredTensor {
    /// Checks that the tensor is readable and has the `expected` shape.
    pub fn check_shape(&self, name: &str, expected: &[usize]) -> Result<()> {
        let reason = match (&self.shape, &self.element_type) {
            (shape, _) if shape != expected => {
                format!("has the shape {shape:?}, but the configuration implies {expected:?}")
            }
            (_, Err(reason)) => reason.clone(),
            (_, Ok(_)) => return Ok(()),
        };
        Err(CheckpointError::tensor(name, reason))
    }

    pub fn read_values(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        self.check_shape(name, shape)?;
        check_finite(name, self.read_range(0..shape.iter().product())?)
    }

    pub fn read_matrix(&self, name: &str, shape: [usize; 2]) -> Result<Array2<f32>> {
        Ok(Array2::from_shape_vec(shape, self.read_values(name, &shape)?)
            .expect("the shape was checked"))
    }

    pub fn read_range(&self, elements: Range<usize>) -> Result<Vec<f32>> {
        self.read_file(elements).map_err(CheckpointError::read(&self.path))
    }

    /// Opens a new file handle on each call, so that threads can read concurrently.
    fn read_file(&self, elements: Range<usize>) -> io::Result<Vec<f32>> {
        let element_type = self.element_type.clone().map_err(io::Error::other)?;
        let mut file = File::open(&self.path)?;
        let start = elements.start * element_type.size_in_bytes();
        file.seek(SeekFrom::Start(self.offset + start as u64))?;
        if element_type == ElementType::F32 {
            let mut values = vec![0.0; elements.len()];
            file.read_exact(bytemuck::cast_slice_mut(&mut values))?;
            return Ok(values);
        }
        let mut bits = vec![0_u16; elements.len()];
        file.read_exact(bytemuck::cast_slice_mut(&mut bits))?;
        Ok(match element_type {
            ElementType::Bf16 => bits.reinterpret_cast::<bf16>().to_f32_vec(),
            _ => bits.reinterpret_cast::<f16>().to_f32_vec(),
        })
    }
}
