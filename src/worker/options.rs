//! The configuration of a worker.

use std::path::PathBuf;

use crate::backend::cpu::Kernels;
use crate::{Device, Placement};

/// The configuration of a [`Worker`](crate::Worker). On the CPU, no option changes the selected
/// tokens. A GPU rounds differently, so it can break a near tie differently.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WorkerOptions {
    /// The thread count, including the calling thread and limited to the core count. The default is
    /// the number of performance cores, at most 4 on a phone and 8 elsewhere.
    pub threads: Option<usize>,
    /// The SIMD kernels for the CPU.
    pub kernels: Kernels,
    /// Computes the exact output layer at every step, even if the model has an approximate one.
    pub full_output_layer: bool,
    /// The device that runs the model.
    pub device: Device,
    /// Which part of the network runs on the GPU. [`Device::Auto`] may run less there.
    pub placement: Placement,
    /// The maximum size of a GPU buffer in bytes. The driver's limit also applies.
    pub gpu_buffer_limit: Option<usize>,
    /// A directory in which [`Device::Auto`] keeps its measurements for later processes.
    pub probe_cache: Option<PathBuf>,
}
