//! Enumerates the GPUs of the compiled-in backends.

use super::GpuCandidate;
use crate::sorting::CompactSort;
use crate::{Device, Gpu, GpuError};

/// Returns at least one GPU of kind `requested`: discrete before integrated, CUDA before Vulkan.
pub(crate) fn find_gpus(requested: Device) -> Result<Vec<GpuCandidate>, GpuError> {
    if !requested.is_compiled_in() {
        return Err(GpuError::NotCompiledIn(requested));
    }
    #[cfg(feature = "ggml")]
    let mut candidates = super::ggml::list_devices()?;
    #[cfg(not(feature = "ggml"))]
    let mut candidates = Vec::<GpuCandidate>::new();
    candidates.retain(|GpuCandidate { gpu, .. }| match requested {
        Device::Auto => gpu.device != Device::GgmlCpu,
        device => gpu.device == device,
    });
    candidates.compact_sort_by_key(|GpuCandidate { gpu, .. }| {
        (gpu.is_integrated, gpu.device == Device::Vulkan)
    });
    #[cfg(feature = "cuda")]
    if candidates.is_empty()
        && matches!(requested, Device::Auto | Device::Cuda)
        && let Some(error) = sidetalk_ggml::get_driver_error()
    {
        return Err(GpuError::NoDriver(requested, error.to_string()));
    }
    if candidates.is_empty() { Err(GpuError::NotFound(requested)) } else { Ok(candidates) }
}

impl Gpu {
    /// Lists the usable GPUs in order of preference. The first call initializes their drivers.
    pub fn list() -> Result<Vec<Self>, GpuError> {
        match find_gpus(Device::Auto) {
            Err(GpuError::NotCompiledIn(_) | GpuError::NotFound(_) | GpuError::NoDriver(..)) => {
                Ok(Vec::new())
            }
            result => Ok(result?.into_iter().map(|candidate| candidate.gpu).collect()),
        }
    }
}
