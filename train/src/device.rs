//! The compute device.

use serde::Deserialize;

use crate::error::{Result, TrainError};

/// The compute device for training.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Device {
    /// The CPU
    #[default]
    Cpu,
    /// The first NVIDIA GPU, in a build with the `cuda` feature
    Cuda,
    /// Apple's GPU, in a build with the `metal` feature
    Metal,
}

impl Device {
    pub(crate) fn open(self) -> Result<candle_core::Device> {
        match self {
            Self::Cpu => Ok(candle_core::Device::Cpu),
            Self::Cuda if cfg!(feature = "cuda") => Ok(candle_core::Device::new_cuda(0)?),
            Self::Metal if cfg!(feature = "metal") => Ok(candle_core::Device::new_metal(0)?),
            Self::Cuda => Err(TrainError::UnsupportedDevice("cuda")),
            Self::Metal => Err(TrainError::UnsupportedDevice("metal")),
        }
    }
}
