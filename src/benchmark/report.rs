//! The JSON report that the command and the packages share.

use std::num::NonZero;
use std::thread;

use serde::Serialize;

use super::cpu_name::read_cpu_name;
use super::workload::{SustainedTiming, Timing};
use crate::format::ModelPrecision;
use crate::{DeviceStatus, Gpu, Model, Placement, Worker};

/// The conditions of a measurement.
#[derive(Clone, Debug, Serialize)]
pub struct Environment {
    /// The version of this library.
    pub version: &'static str,
    /// The name of the CPU or SoC.
    pub cpu: String,
    /// The number of logical cores available to the process.
    pub cores: usize,
    /// The SIMD kernel set.
    pub kernels: &'static str,
    /// The number of inference threads.
    pub threads: usize,
    /// The model's name.
    pub model: String,
    /// The model's precision.
    pub precision: ModelPrecision,
    /// The GPU, if one is in use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu: Option<Gpu>,
    /// The part of the network that runs on `gpu`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement: Option<Placement>,
}

/// The measurements in one environment.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// The conditions.
    #[serde(flatten)]
    pub environment: Environment,
    /// The time to open the model and start the worker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load_ms: Option<f64>,
    /// The latency of each measured workload.
    pub workloads: Vec<Timing>,
    /// The latency under continuous load.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sustained: Option<SustainedTiming>,
}

impl Report {
    /// Creates a report without measurements for `worker`, which was created with `placement`.
    pub fn new(model: &Model, worker: &Worker, placement: Placement) -> Self {
        let status = worker.gpu_switch().status();
        let gpu = if let DeviceStatus::Gpu(gpu) = status { Some(gpu) } else { None };
        let environment = Environment {
            version: env!("CARGO_PKG_VERSION"),
            cpu: read_cpu_name().unwrap_or_else(|| std::env::consts::ARCH.to_owned()),
            cores: thread::available_parallelism().map_or(1, NonZero::get),
            kernels: worker.kernels().name(),
            threads: worker.thread_count(),
            model: model.info().name.clone(),
            precision: model.info().precision,
            placement: gpu.as_ref().map(|_| placement),
            gpu,
        };
        Self { environment, load_ms: None, workloads: Vec::new(), sustained: None }
    }
}
