//! Matrices stored on a device.

use std::ops::Deref;
use std::ptr;
use std::sync::Arc;

use llama_cpp_sys_2 as sys;

use crate::context::Context;
use crate::error::ensure;
use crate::guard::{self, get_last_error};
use crate::{Backend, DataType, Error, Result};

/// The alignment that ggml requires of external memory.
const ALIGNMENT: usize = 32;

/// A matrix in its own buffer, which is freed when no clone or graph references it.
#[derive(Clone)]
pub struct Tensor(pub(crate) Arc<TensorStorage>);

pub(crate) struct TensorStorage {
    pub backend: Backend,
    pub raw: *mut sys::ggml_tensor,
    buffer: sys::ggml_backend_buffer_t,
    dtype: DataType,
    columns: usize,
    rows: usize,
    pub is_writable: bool,
    /// For a table of indices, the exclusive upper bound of the values.
    pub index_bound: usize,
    context: Context,
    /// Keeps alive the host memory that `buffer` maps.
    mapped: Option<Box<dyn Deref<Target = [u8]> + Send + Sync>>,
}

// SAFETY: the metadata is immutable, and `guard::call` serializes access to the data.
unsafe impl Send for TensorStorage {}
// SAFETY: as above.
unsafe impl Sync for TensorStorage {}

impl Backend {
    /// Allocates a zeroed matrix that graphs can write to.
    pub fn allocate_zeros(&self, dtype: DataType, columns: usize, rows: usize) -> Result<Tensor> {
        ensure!(dtype != DataType::I32, "a writable tensor cannot have type {dtype:?}");
        let mut storage = TensorStorage::new(self, dtype, columns, rows)?;
        storage.allocate()?;
        storage.is_writable = true;
        // SAFETY: the buffer is allocated.
        self.call(|| unsafe { guard::guarded_backend_buffer_clear(storage.buffer, 0) })?;
        Ok(Tensor(Arc::new(storage)))
    }

    /// Copies `bytes`, a whole number of rows, to a read-only matrix.
    pub fn upload(&self, dtype: DataType, columns: usize, bytes: &[u8]) -> Result<Tensor> {
        TensorStorage::for_bytes(self, dtype, columns, bytes)?.upload(bytes)
    }

    /// Copies `values` to a matrix with one row, which graphs can write to.
    pub fn upload_writable(&self, values: &[f32]) -> Result<Tensor> {
        let mut storage = TensorStorage::new(self, DataType::F32, values.len(), 1)?;
        storage.is_writable = true;
        storage.upload(bytemuck::cast_slice(values))
    }

    /// Copies `indices` to a read-only matrix with one column.
    pub fn upload_indices(&self, indices: &[u32]) -> Result<Tensor> {
        let mut storage = TensorStorage::new(self, DataType::I32, 1, indices.len())?;
        storage.index_bound = indices.iter().max().map_or(0, |&index| index as usize + 1);
        storage.upload(bytemuck::cast_slice(indices))
    }

    /// Like [`upload`](Self::upload), but without a copy if the device can map host memory.
    pub fn map_or_upload(
        &self,
        dtype: DataType,
        columns: usize,
        owner: impl Deref<Target = [u8]> + Send + Sync + 'static,
    ) -> Result<Tensor> {
        let owner = Box::new(owner);
        let bytes: &[u8] = &owner;
        let device = &self.handle.device;
        if !device.maps_host_memory || !bytes.as_ptr().addr().is_multiple_of(ALIGNMENT) {
            return self.upload(dtype, columns, bytes);
        }
        let mut storage = TensorStorage::for_bytes(self, dtype, columns, bytes)?;
        let (data, size) = (bytes.as_ptr().cast_mut().cast(), bytes.len());
        storage.mapped = Some(owner);
        // SAFETY: `bytes` is aligned and outlives the buffer, and the tensor is read-only.
        let status = unsafe {
            storage.create_buffer(|| {
                guard::guarded_backend_dev_buffer_from_host_ptr(device.raw, data, size, size)
            })?;
            self.call(|| guard::guarded_backend_tensor_alloc(storage.buffer, storage.raw, data))?
        };
        let is_mapped = status == sys::GGML_STATUS_SUCCESS;
        is_mapped.then(|| Tensor(Arc::new(storage))).ok_or_else(|| get_last_error("mapping failed"))
    }
}

impl TensorStorage {
    fn new(backend: &Backend, dtype: DataType, columns: usize, rows: usize) -> Result<Self> {
        let limit = backend.max_tensor_bytes();
        let bytes = dtype.row_bytes(columns).map(|row_bytes| row_bytes.saturating_mul(rows));
        if let Some(bytes) = bytes.filter(|&bytes| bytes > limit) {
            return Err(Error::TooLarge { bytes, limit });
        }
        let mut context = Context::new(1, 0);
        let raw = context.create_tensor(dtype, [columns, rows, 1])?;
        // SAFETY: `raw` was just created. It gets a name because a graph would otherwise write one.
        unsafe { sys::ggml_set_name(raw, c"stored".as_ptr()) };
        Ok(Self {
            backend: backend.clone(),
            raw,
            buffer: ptr::null_mut(),
            dtype,
            columns,
            rows,
            is_writable: false,
            index_bound: 0,
            context,
            mapped: None,
        })
    }

    fn for_bytes(backend: &Backend, dtype: DataType, columns: usize, bytes: &[u8]) -> Result<Self> {
        ensure!(dtype != DataType::I32, "indices must be uploaded by upload_indices");
        let (size, row_bytes) = (bytes.len(), dtype.row_bytes(columns).unwrap_or(0));
        let has_whole_rows = row_bytes > 0 && size.is_multiple_of(row_bytes);
        ensure!(has_whole_rows, "{size} bytes are not whole rows of {columns} {dtype:?} values");
        Self::new(backend, dtype, columns, size / row_bytes)
    }

    /// `bytes` must have the tensor's size.
    fn upload(mut self, bytes: &[u8]) -> Result<Tensor> {
        self.allocate()?;
        // SAFETY: the tensor is allocated, and ggml checks the range.
        self.backend.call(|| unsafe {
            guard::guarded_backend_tensor_set(self.raw, bytes.as_ptr(), 0, bytes.len());
        })?;
        Ok(Tensor(Arc::new(self)))
    }

    /// Makes the bytes from `offset` the memory of the unallocated `node`.
    ///
    /// # Safety
    /// `node` must be alive, and must not be executed after this tensor is dropped.
    pub unsafe fn bind_node(&self, node: *mut sys::ggml_tensor, offset: usize) -> Result<()> {
        // SAFETY: guaranteed by the caller. ggml checks that `node` fits in the buffer.
        let status = self.backend.call(|| unsafe {
            let address = (*self.raw).data.wrapping_byte_add(offset);
            guard::guarded_backend_tensor_alloc(self.buffer, node, address)
        })?;
        let is_bound = status == sys::GGML_STATUS_SUCCESS;
        is_bound.then_some(()).ok_or_else(|| get_last_error("tensor initialization failed"))
    }

    fn allocate(&mut self) -> Result<()> {
        let (context, buffer_type) = (self.context.raw(), self.backend.handle.buffer_type);
        // SAFETY: the context contains one tensor, which fits in a buffer.
        self.create_buffer(|| unsafe {
            guard::guarded_backend_alloc_ctx_tensors_from_buft(context, buffer_type)
        })
    }

    fn create_buffer(&mut self, buffer: impl FnOnce() -> sys::ggml_backend_buffer_t) -> Result<()> {
        self.buffer = self.backend.call(buffer)?;
        if guard::has_logged_error() {
            // After a failed mapping, Metal returns a buffer that cannot be used or freed.
            self.buffer = ptr::null_mut();
        }
        (!self.buffer.is_null()).then_some(()).ok_or_else(|| get_last_error("out of device memory"))
    }
}

impl Drop for TensorStorage {
    fn drop(&mut self) {
        // SAFETY: no graph references the buffer. ggml ignores a null buffer.
        let _ = self.backend.call(|| unsafe { guard::guarded_backend_buffer_free(self.buffer) });
    }
}

impl Tensor {
    /// Returns the storage format.
    pub fn dtype(&self) -> DataType {
        self.0.dtype
    }

    /// Returns the number of columns.
    pub fn columns(&self) -> usize {
        self.0.columns
    }

    /// Returns the number of rows.
    pub fn rows(&self) -> usize {
        self.0.rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failed_assertion_is_an_error_and_disables_the_device() {
        let devices = crate::list_devices().unwrap();
        let device = devices.iter().find(|device| device.api == crate::Api::Cpu).unwrap();
        let backend = device.open(1).unwrap();
        let tensor = backend.allocate_zeros(DataType::F32, 4, 1).unwrap();
        // SAFETY: ggml checks the range before it accesses memory.
        let write =
            || unsafe { guard::guarded_backend_tensor_set(tensor.0.raw, [0; 4].as_ptr(), 16, 4) };
        let error = backend.call(write).unwrap_err();
        assert!(error.to_string().starts_with("ggml-backend.cpp:"), "{error}");
        assert!(error.to_string().contains("out of bounds"), "{error}");
        assert_eq!(backend.allocate_zeros(DataType::F32, 4, 1).err(), Some(error));
    }
}
