//! The host memory arena for ggml's tensor and graph metadata.

use std::ptr;

use llama_cpp_sys_2 as sys;

use crate::error::ensure;
use crate::{DataType, Result};

/// The numbers of columns, rows and planes.
pub type Shape = [usize; 3];

/// GPU kernels use 32-bit element and row indices.
const MAX_ELEMENTS: usize = i32::MAX as usize;

/// A fixed-capacity arena that owns the tensor metadata created in it.
pub(crate) struct Context {
    raw: *mut sys::ggml_context,
    remaining_capacity: usize,
}

impl Context {
    pub fn new(max_tensors: usize, extra_bytes: usize) -> Self {
        // SAFETY: neither function dereferences a pointer argument.
        let raw = unsafe {
            sys::ggml_init(sys::ggml_init_params {
                mem_size: max_tensors * sys::ggml_tensor_overhead() + extra_bytes,
                mem_buffer: ptr::null_mut(),
                no_alloc: true,
            })
        };
        Self { raw, remaining_capacity: max_tensors }
    }

    pub fn raw(&self) -> *mut sys::ggml_context {
        self.raw
    }

    /// Returns the raw context for a call that creates exactly one tensor in it.
    pub fn reserve_tensor(&mut self) -> Result<*mut sys::ggml_context> {
        ensure!(self.remaining_capacity > 0, "the graph exceeds max_nodes");
        self.remaining_capacity -= 1;
        Ok(self.raw)
    }

    /// Creates a tensor's metadata without allocating its data.
    pub fn create_tensor(
        &mut self,
        dtype: DataType,
        shape: Shape,
    ) -> Result<*mut sys::ggml_tensor> {
        let is_valid = is_valid_shape(shape) && dtype.row_bytes(shape[0]).is_some();
        ensure!(is_valid, "a {dtype:?} tensor cannot have shape {shape:?}");
        let [columns, rows, planes] = shape.map(|size| size as i64);
        // SAFETY: capacity is reserved, the shape is valid, and rows consist of whole blocks.
        Ok(unsafe {
            sys::ggml_new_tensor_3d(self.reserve_tensor()?, dtype.raw(), columns, rows, planes)
        })
    }
}

/// Returns whether `shape` has 1 to `MAX_ELEMENTS` elements.
pub(crate) fn is_valid_shape(shape: Shape) -> bool {
    let elements = shape.into_iter().try_fold(1, usize::checked_mul);
    elements.is_some_and(|elements| (1..=MAX_ELEMENTS).contains(&elements))
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the owner holds no more pointers into the context.
        unsafe { sys::ggml_free(self.raw) }
    }
}
