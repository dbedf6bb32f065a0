//! Device selection.

use serde::Deserialize;
use sidetalk::{Device, GpuSwitch, Placement, WorkerOptions};

use crate::error::{Result, SidetalkError, catch_panic, convert_count};

/// The device to run the model on.
#[uniffi::remote(Enum)]
#[non_exhaustive]
pub enum Device {
    /// The CPU.
    Cpu,
    /// The first GPU that passes validation. Falls back to the CPU if there is none or it fails.
    Auto,
    /// An NVIDIA GPU. Neither package supports it.
    Cuda,
    /// An Android GPU, in the Vulkan variant of the AAR.
    Vulkan,
    /// An Apple GPU, in the Metal variant of the XCFramework.
    Metal,
    /// The GPU compute graphs on ggml's CPU back end, for testing either variant.
    GgmlCpu,
}

/// The part of the network that runs on the GPU.
#[uniffi::remote(Enum)]
#[non_exhaustive]
pub enum Placement {
    /// The encoder and the decoder.
    Whole,
    /// Only the encoder. The decoder, whose matrix multiplications are small, runs on the CPU.
    Split,
}

/// A GPU in this device.
#[derive(Clone, Debug, PartialEq, Eq, uniffi::Record)]
pub struct Gpu {
    /// The back end that drives this GPU.
    pub device: Device,
    /// The name that the driver reports.
    pub name: String,
    /// The total memory, in megabytes.
    pub memory_mb: u64,
    /// Whether it shares that memory with the CPU.
    pub is_integrated: bool,
}

/// The execution parameters of `Translator.open`.
#[derive(Clone, Copy, Debug, Default, Deserialize, uniffi::Record)]
#[serde(default, deny_unknown_fields)]
pub struct RuntimeOptions {
    /// The thread count. Defaults to the number of performance cores.
    pub threads: Option<i32>,
    /// The device to run the model on.
    pub device: Device,
    /// The part of the network that runs on the GPU.
    pub placement: Placement,
}

/// The device that currently runs the model.
#[derive(Clone, Debug, PartialEq, Eq, uniffi::Enum)]
pub enum DeviceStatus {
    /// The translator was opened with the CPU device.
    OnCpu,
    /// On a GPU.
    OnGpu {
        /// The GPU in use.
        gpu: Gpu,
    },
    /// The next message initializes and validates the GPU.
    Opening,
    /// On the CPU, because the app called `leaveGpu` or is in the background.
    Left,
    /// On the CPU, because the GPU is missing or has failed.
    FellBack {
        /// The error message.
        reason: String,
    },
}

/// Lists the GPUs that this variant of the library can use.
#[uniffi::export]
pub fn list_gpus() -> Result<Vec<Gpu>> {
    catch_panic(|| match sidetalk::Gpu::list() {
        Ok(gpus) => Ok(gpus.into_iter().map(Gpu::from).collect()),
        Err(error) => Err(SidetalkError::GpuFailed(error.to_string())),
    })
}

impl From<sidetalk::Gpu> for Gpu {
    fn from(sidetalk::Gpu { device, name, memory_mb, is_integrated, .. }: sidetalk::Gpu) -> Self {
        Self { device, name, memory_mb, is_integrated }
    }
}

impl TryFrom<RuntimeOptions> for WorkerOptions {
    type Error = SidetalkError;

    fn try_from(RuntimeOptions { threads, device, placement }: RuntimeOptions) -> Result<Self> {
        let threads = threads.map(|threads| convert_count("threads", threads)).transpose()?;
        Ok(Self { threads, device, placement, ..Self::default() })
    }
}

/// The GPU is used only while `is_allowed` is true and `in_background` is false.
pub(crate) struct GpuPolicy {
    pub is_allowed: bool,
    pub in_background: bool,
    switch: GpuSwitch,
}

impl GpuPolicy {
    pub fn new(switch: GpuSwitch) -> Self {
        Self { is_allowed: true, in_background: false, switch }
    }

    pub fn update_flags(&mut self, update: impl FnOnce(&mut Self)) {
        update(self);
        if self.is_allowed && !self.in_background {
            self.switch.resume()
        } else {
            self.switch.leave()
        }
    }

    pub fn get_status(&self) -> DeviceStatus {
        match self.switch.status() {
            sidetalk::DeviceStatus::Cpu => DeviceStatus::OnCpu,
            sidetalk::DeviceStatus::Gpu(gpu) => DeviceStatus::OnGpu { gpu: gpu.into() },
            sidetalk::DeviceStatus::Opening => DeviceStatus::Opening,
            sidetalk::DeviceStatus::Suspended => DeviceStatus::Left,
            sidetalk::DeviceStatus::FellBack(error) => {
                DeviceStatus::FellBack { reason: error.to_string() }
            }
            other => DeviceStatus::FellBack { reason: format!("{other:?}") },
        }
    }
}
