//! In-app benchmarks.

use sidetalk::internal::benchmark::{MemoryUse, Report, Workload};
use sidetalk::{Interrupt, Placement, Translator};

use crate::error::{Result, SidetalkError};
use crate::queue::{Execution, Job};

/// A benchmark workload. Each message generates 16 tokens.
#[uniffi::remote(Enum)]
pub enum Workload {
    /// A chat message of 16 tokens.
    Message,
    /// A message with its context, 48 source tokens in total.
    Context,
    /// Like `Context`, with beam size 5.
    Beam,
    /// A batch of 32 messages.
    Bulk,
}

/// The measurements of one workload.
#[derive(Clone, Debug, uniffi::Record)]
pub struct Timing {
    /// The workload.
    pub workload: Workload,
    /// What one run of the workload computes.
    pub description: String,
    /// The duration of the first run, which includes page faults in the model file.
    pub first_ms: f64,
    /// The median duration of the later runs.
    pub median_ms: f64,
    /// The maximum duration of the later runs.
    pub slowest_ms: f64,
    /// The generation rate at the median duration.
    pub tokens_per_second: f64,
    /// The process memory after the runs, on Android and Linux.
    pub memory: Option<MemoryUse>,
    /// The conditions of the measurement.
    pub environment: BenchmarkEnvironment,
    /// One line of JSON. `sidetalk bench --compare` reads files of such lines.
    pub json: String,
}

/// The conditions of a measurement.
#[derive(Clone, Debug, uniffi::Record)]
pub struct BenchmarkEnvironment {
    /// The version of the library.
    pub version: String,
    /// The name of the CPU or SoC.
    pub cpu: String,
    /// The number of logical cores available to the process.
    pub cores: i32,
    /// The SIMD kernel set.
    pub kernels: String,
    /// The number of inference threads.
    pub threads: i32,
    /// The model's name.
    pub model: String,
    /// The model's precision.
    pub precision: String,
    /// The name of the GPU, if one was used.
    pub gpu: Option<String>,
}

/// The memory use of the process, in megabytes.
#[uniffi::remote(Record)]
pub struct MemoryUse {
    /// Anonymous memory, which the OS cannot reclaim.
    pub private_mb: f64,
    /// Anonymous memory plus the resident pages of mapped files.
    pub resident_mb: f64,
}

/// Receives the result of a benchmark, on any thread.
#[uniffi::export(callback_interface)]
pub trait TimingListener: Send + Sync {
    /// Called on success.
    fn on_timing(&self, timing: Timing);
    /// Called on failure.
    fn on_error(&self, error: SidetalkError);
}

impl Timing {
    /// `report` must have one workload.
    fn from_report(mut report: Report) -> Result<Self> {
        let json = serde_json::to_string(&report);
        let (timing, environment) = (report.workloads.remove(0), report.environment);
        Ok(Self {
            workload: timing.workload,
            description: timing.description,
            first_ms: timing.first_ms,
            median_ms: timing.median_ms,
            slowest_ms: timing.slowest_ms,
            tokens_per_second: timing.tokens_per_second,
            memory: timing.memory,
            environment: BenchmarkEnvironment {
                version: environment.version.to_owned(),
                cpu: environment.cpu,
                cores: environment.cores as i32,
                kernels: environment.kernels.to_owned(),
                threads: environment.threads as i32,
                model: environment.model,
                precision: environment.precision.to_string(),
                gpu: environment.gpu.map(|gpu| gpu.name),
            },
            json: json.map_err(|error| SidetalkError::Internal(error.to_string()))?,
        })
    }
}

pub(crate) struct BenchmarkJob {
    pub workload: Workload,
    pub run_count: usize,
    pub placement: Placement,
    pub listener: Box<dyn TimingListener>,
}

impl Job for BenchmarkJob {
    fn is_backfill(&self) -> bool {
        true
    }

    fn run(&self, translator: &mut Translator, execution: &Execution<'_>) -> Result<()> {
        let model = translator.model().clone();
        let worker = translator.worker_mut();
        let interrupt = Interrupt { cancel: Some(execution.cancel_handle.clone()), deadline: None };
        // Exclude earlier jobs' buffers from the measurement, and free the benchmark's afterwards.
        worker.release_memory();
        let timing = self.workload.measure_latency(&model, worker, self.run_count, &interrupt);
        worker.release_memory();
        let report = Report::new(&model, worker, self.placement);
        let timing = Timing::from_report(Report { workloads: vec![timing?], ..report })?;
        if execution.claim_job() {
            self.listener.on_timing(timing);
        }
        Ok(())
    }

    fn report_error(&self, error: SidetalkError) {
        self.listener.on_error(error);
    }
}
