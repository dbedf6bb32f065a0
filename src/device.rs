//! Types that select and describe compute devices.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The kind of device that runs a model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Device {
    /// The CPU, which reads the memory-mapped weights in place.
    #[default]
    Cpu,
    /// The first GPU that passes validation, for the work at which it is measurably faster than the
    /// CPU. Falls back to the CPU if there is none or it fails.
    Auto,
    /// An NVIDIA GPU. Requires the cargo feature `cuda`.
    Cuda,
    /// A GPU with Vulkan 1.2. Requires the cargo feature `vulkan`.
    Vulkan,
    /// An Apple GPU. Requires the cargo feature `metal`.
    Metal,
    /// The GPU backend on ggml's CPU kernels, for tests. Requires the cargo feature `ggml`.
    GgmlCpu,
}

/// Which part of the network runs on the GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Placement {
    /// The encoder and the decoder.
    #[default]
    Whole,
    /// Only the encoder. The decoder's small steps run on the CPU.
    Split,
}

/// A detected GPU.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Gpu {
    /// The API through which it is accessed.
    pub device: Device,
    /// The name that the driver reports.
    pub name: String,
    /// Total memory in MB (1,000,000 bytes).
    pub memory_mb: u64,
    /// Whether the memory is shared with the CPU.
    pub is_integrated: bool,
}

/// The reason why a GPU cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GpuError {
    /// The device's cargo feature is disabled.
    #[error("this build has no {} back end", .0.display_name())]
    NotCompiledIn(Device),
    /// No such device or driver is installed.
    #[error("no {} device was found", .0.display_name())]
    NotFound(Device),
    /// The driver is missing or too old. The string is its error message.
    #[error("no {} device was found: {}", .0.display_name(), .1)]
    NoDriver(Device, String),
    /// [`Device::Auto`] measured no gain from the named GPU.
    #[error("{0} is not faster than the CPU with this model")]
    NotFaster(String),
    /// The driver reported an error, or a device limit was exceeded.
    #[error("the GPU failed: {0}")]
    Failed(String),
    /// The GPU's output differs from the CPU's on a test input, or is out of range.
    #[error("GPU validation failed: {0}")]
    ValidationFailed(String),
}

impl Device {
    /// All variants, including those that are not compiled in.
    pub const ALL: [Self; 6] =
        [Self::Cpu, Self::Auto, Self::Cuda, Self::Vulkan, Self::Metal, Self::GgmlCpu];

    /// Returns the lowercase name, as accepted by `--device`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Auto => "auto",
            Self::Cuda => "cuda",
            Self::Vulkan => "vulkan",
            Self::Metal => "metal",
            Self::GgmlCpu => "ggml-cpu",
        }
    }

    /// Returns whether this build includes the backend, or any GPU backend for [`Self::Auto`].
    pub fn is_compiled_in(self) -> bool {
        match self {
            Self::Cpu => true,
            Self::Auto => {
                [Self::Cuda, Self::Vulkan, Self::Metal].into_iter().any(Self::is_compiled_in)
            }
            Self::Cuda => cfg!(feature = "cuda"),
            Self::Vulkan => cfg!(feature = "vulkan"),
            Self::Metal => cfg!(feature = "metal"),
            Self::GgmlCpu => cfg!(feature = "ggml"),
        }
    }

    fn display_name(self) -> &'static str {
        if self == Self::Auto { "GPU" } else { self.name() }
    }
}

impl Placement {
    /// All variants.
    pub const ALL: [Self; 2] = [Self::Whole, Self::Split];

    /// Returns the lowercase name, as accepted by `--placement`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Whole => "whole",
            Self::Split => "split",
        }
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({})", self.name, self.device.name())
    }
}
