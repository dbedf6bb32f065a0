//! Enumerates and opens devices.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::{mem, ptr};

use llama_cpp_sys_2 as sys;

use crate::context::Context;
use crate::guard::{self, get_last_error};
use crate::{DataType, Error, Result, Statistics};

/// Applies even if the device allows larger buffers.
const MAX_TENSOR_BYTES: usize = 1 << 30;

static DRIVER_ERROR: OnceLock<Error> = OnceLock::new();

/// The API through which ggml accesses a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    /// NVIDIA's CUDA.
    Cuda,
    /// Apple's Metal.
    Metal,
    /// Vulkan 1.2 or later.
    Vulkan,
    /// ggml's own CPU kernels.
    Cpu,
}

/// A device that this build supports.
#[derive(Clone, Debug)]
pub struct Device {
    /// The API through which it is accessed.
    pub api: Api,
    /// The name that the driver reports.
    pub name: String,
    /// The total device memory.
    pub memory_bytes: usize,
    /// Whether the memory is shared with the CPU.
    pub is_integrated: bool,
    pub(crate) maps_host_memory: bool,
    pub(crate) raw: sys::ggml_backend_dev_t,
}

// SAFETY: ggml never frees a device, and `guard::call` serializes all calls.
unsafe impl Send for Device {}
// SAFETY: as above.
unsafe impl Sync for Device {}

/// Lists the supported devices, except those whose driver fails to report their properties.
pub fn list_devices() -> Result<Vec<Device>> {
    let count = guard::call(ptr::null_mut(), || guard::guarded_backend_dev_count())?;
    if guard::has_logged_error() {
        DRIVER_ERROR.get_or_init(|| get_last_error("driver initialization failed"));
    }
    // SAFETY: the registry is initialized, and `index < count`.
    let raw_devices = (0..count).map(|index| unsafe { sys::ggml_backend_dev_get(index) });
    Ok(raw_devices.filter_map(Device::from_raw).collect())
}

/// Returns the error of a driver that failed to initialize in the first [`list_devices`] call.
pub fn get_driver_error() -> Option<Error> {
    DRIVER_ERROR.get().cloned()
}

impl Device {
    fn from_raw(raw: sys::ggml_backend_dev_t) -> Option<Self> {
        // SAFETY: `raw` is in the registry, all-zero properties are valid, and ggml's strings live
        // as long as their device.
        unsafe {
            let registry = sys::ggml_backend_dev_backend_reg(raw);
            let api = match read_c_string(sys::ggml_backend_reg_name(registry)).as_str() {
                "CUDA" => Api::Cuda,
                "MTL" => Api::Metal,
                "Vulkan" => Api::Vulkan,
                "CPU" => Api::Cpu,
                _ => return None,
            };
            let mut properties: sys::ggml_backend_dev_props = mem::zeroed();
            guard::call(raw, || guard::guarded_backend_dev_get_props(raw, &mut properties)).ok()?;
            Some(Self {
                api,
                name: read_c_string(properties.description),
                memory_bytes: properties.memory_total,
                // ggml reports every Metal device as discrete.
                is_integrated: properties.type_ != sys::GGML_BACKEND_DEVICE_TYPE_GPU
                    || api == Api::Metal && cfg!(target_arch = "aarch64"),
                maps_host_memory: properties.caps.buffer_from_host_ptr,
                raw,
            })
        }
    }

    /// Opens the device. `thread_count` applies only to [`Api::Cpu`].
    pub fn open(&self, thread_count: u16) -> Result<Backend> {
        let device = self.raw;
        // SAFETY: `device` is in the registry, and `raw` is checked for null before use.
        let mut handle = unsafe {
            let buffer_type =
                guard::call(device, || guard::guarded_backend_dev_buffer_type(device))?;
            let raw = guard::call(device, || guard::guarded_backend_dev_init(device, ptr::null()))?;
            if raw.is_null() {
                return Err(get_last_error("backend initialization failed"));
            }
            if self.api == Api::Cpu {
                sys::ggml_backend_cpu_set_n_threads(raw, thread_count.clamp(1, 64).into());
            }
            let max_tensor_bytes =
                sys::ggml_backend_buft_get_max_size(buffer_type).min(MAX_TENSOR_BYTES);
            let wait_count = AtomicUsize::new(0);
            BackendHandle { device: self.clone(), raw, buffer_type, max_tensor_bytes, wait_count }
        };
        // ggml exposes Vulkan's shader addressing limit only by rejecting operations.
        while !handle.can_address(handle.max_tensor_bytes)? {
            handle.max_tensor_bytes = handle.max_tensor_bytes.next_power_of_two() / 2;
        }
        Ok(Backend { handle: Arc::new(handle) })
    }
}

/// # Safety
/// `string` must be NUL-terminated.
pub(crate) unsafe fn read_c_string(string: *const c_char) -> String {
    // SAFETY: guaranteed by the caller.
    unsafe { CStr::from_ptr(string) }.to_string_lossy().trim().to_owned()
}

/// An opened device. It is closed when its last clone, tensor and graph are dropped.
#[derive(Clone)]
pub struct Backend {
    pub(crate) handle: Arc<BackendHandle>,
}

pub(crate) struct BackendHandle {
    pub device: Device,
    pub raw: sys::ggml_backend_t,
    pub buffer_type: sys::ggml_backend_buffer_type_t,
    max_tensor_bytes: usize,
    /// Changes only inside `guard::call`, so it orders waits and queued runs.
    pub wait_count: AtomicUsize,
}

// SAFETY: ggml backends have no thread affinity, and `guard::call` serializes all calls.
unsafe impl Send for BackendHandle {}
// SAFETY: as above.
unsafe impl Sync for BackendHandle {}

impl BackendHandle {
    fn can_address(&self, bytes: usize) -> Result<bool> {
        let mut context = Context::new(2, 0);
        let tensor = context.create_tensor(DataType::F32, [bytes / size_of::<f32>(), 1, 1])?;
        // SAFETY: `context` owns both tensors, and no data is accessed.
        unsafe { self.supports(sys::ggml_add(context.reserve_tensor()?, tensor, tensor)) }
    }

    /// # Safety
    /// `node` and its sources must be alive.
    pub unsafe fn supports(&self, node: *mut sys::ggml_tensor) -> Result<bool> {
        let device = self.device.raw;
        // SAFETY: guaranteed by the caller.
        guard::call(device, || unsafe { guard::guarded_backend_dev_supports_op(device, node) })
    }
}

impl Drop for BackendHandle {
    fn drop(&mut self) {
        // SAFETY: this was the last reference to the backend.
        let _ = guard::call(self.device.raw, || unsafe { guard::guarded_backend_free(self.raw) });
    }
}

impl Backend {
    /// Returns the maximum tensor size in bytes, which is 128 MiB on many phones.
    pub fn max_tensor_bytes(&self) -> usize {
        self.handle.max_tensor_bytes
    }

    /// Waits for all queued runs, unless there has been a wait since `wait_count` was read.
    pub(crate) fn wait_for_runs(&self, wait_count: usize) -> Result<()> {
        let handle = &self.handle;
        self.call(|| {
            if handle.wait_count.load(Ordering::Relaxed) == wait_count {
                // SAFETY: the backend is open.
                unsafe { guard::guarded_backend_synchronize(handle.raw) };
                handle.wait_count.fetch_add(1, Ordering::Relaxed);
                Statistics::update(|statistics| statistics.round_trips += 1);
            }
        })?;
        // Metal only logs an error when it rejects work, as it does for a background app.
        if guard::has_logged_error() { Err(get_last_error("a graph run failed")) } else { Ok(()) }
    }

    pub(crate) fn call<T>(&self, guarded_call: impl FnOnce() -> T) -> Result<T> {
        guard::call(self.handle.device.raw, guarded_call)
    }
}
