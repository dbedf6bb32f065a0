//! Calls into the driver. `guard.cpp` catches their exceptions and failed assertions.

use std::ffi::{CStr, c_char, c_void};
use std::sync::{Mutex, PoisonError};

use llama_cpp_sys_2 as sys;

use crate::{Error, Result};

type Tensor = *mut sys::ggml_tensor;
type Device = sys::ggml_backend_dev_t;
type Buffer = sys::ggml_backend_buffer_t;

unsafe extern "C" {
    safe fn guard_reset();
    safe fn guard_has_thrown() -> bool;
    safe fn guard_error_message() -> *const c_char;

    pub safe fn guarded_backend_dev_count() -> usize;
    pub fn guarded_backend_dev_get_props(
        device: Device,
        properties: *mut sys::ggml_backend_dev_props,
    );
    pub fn guarded_backend_dev_init(device: Device, options: *const c_char) -> sys::ggml_backend_t;
    pub fn guarded_backend_dev_buffer_type(device: Device) -> sys::ggml_backend_buffer_type_t;
    pub fn guarded_backend_dev_supports_op(device: Device, node: Tensor) -> bool;
    pub fn guarded_backend_dev_buffer_from_host_ptr(
        device: Device,
        data: *mut c_void,
        size: usize,
        largest: usize,
    ) -> Buffer;
    pub fn guarded_backend_alloc_ctx_tensors_from_buft(
        context: *mut sys::ggml_context,
        memory: sys::ggml_backend_buffer_type_t,
    ) -> Buffer;
    pub fn guarded_backend_tensor_alloc(
        buffer: Buffer,
        tensor: Tensor,
        address: *mut c_void,
    ) -> sys::ggml_status;
    pub fn guarded_backend_buffer_clear(buffer: Buffer, info: u8);
    pub fn guarded_backend_tensor_set(tensor: Tensor, data: *const u8, offset: usize, size: usize);
    pub fn guarded_backend_tensor_get(tensor: Tensor, data: *mut u8, offset: usize, size: usize);
    pub fn guarded_gallocr_alloc_graph(
        allocator: sys::ggml_gallocr_t,
        graph: *mut sys::ggml_cgraph,
    ) -> bool;
    pub fn guarded_backend_graph_compute_async(
        backend: sys::ggml_backend_t,
        graph: *mut sys::ggml_cgraph,
    ) -> sys::ggml_status;
    pub fn guarded_backend_synchronize(backend: sys::ggml_backend_t);
    pub fn guarded_gallocr_free(allocator: sys::ggml_gallocr_t);
    pub fn guarded_backend_buffer_free(buffer: Buffer);
    pub fn guarded_backend_free(backend: sys::ggml_backend_t);
}

/// The devices that have thrown an exception, with the error. The lock also serializes all calls,
/// because ggml shares a device's state among its backends.
static FAILED_DEVICES: Mutex<Vec<(usize, Error)>> = Mutex::new(Vec::new());

/// Runs `guarded_call` for `device` and converts an exception into an error.
///
/// After an exception ggml's state is undefined, and CUDA's destructors would abort the process. So
/// the device is never called again, not even to free memory.
pub(crate) fn call<T>(device: Device, guarded_call: impl FnOnce() -> T) -> Result<T> {
    let mut failed_devices = FAILED_DEVICES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, error)) = failed_devices.iter().find(|(address, _)| *address == device.addr()) {
        return Err(error.clone());
    }
    guard_reset();
    let result = guarded_call();
    if guard_has_thrown() {
        let error = get_last_error("the driver threw an exception");
        failed_devices.push((device.addr(), error.clone()));
        return Err(error);
    }
    Ok(result)
}

/// Returns whether ggml logged an error during this thread's last guarded call.
pub(crate) fn has_logged_error() -> bool {
    // SAFETY: the pointer refers to a thread-local, NUL-terminated string.
    unsafe { *guard_error_message() != 0 }
}

/// Returns the error of this thread's last guarded call, or `default_message` if none was logged.
pub(crate) fn get_last_error(default_message: &str) -> Error {
    // SAFETY: the pointer refers to a thread-local, NUL-terminated string.
    let error_message = unsafe { CStr::from_ptr(guard_error_message()) }.to_string_lossy();
    let line = error_message.lines().next().unwrap_or(default_message);
    // Strip the build machine's directory from an assertion's source location.
    let (location, _) = line.split_once(": ").unwrap_or_default();
    let start = location.rfind(['/', '\\']).map_or(0, |separator| separator + 1);
    Error::Driver(line[start..].to_owned())
}
