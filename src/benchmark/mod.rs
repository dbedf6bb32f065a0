//! Measures a model's latency on this device, in reports that can be compared between devices.

mod cpu_name;
mod report;
mod workload;

pub use report::{Environment, Report};
pub use workload::{MemoryUse, OUTPUT_TOKENS, Period, SustainedTiming, Timing, Workload};
