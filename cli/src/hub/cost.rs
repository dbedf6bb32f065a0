//! Estimates the time, memory and disk space of a conversion, before its download.
//!
//! The constants fit the times and memory of the 418M shape in research/quantization.md.

use std::fmt;
use std::time::Duration;

use indicatif::{DecimalBytes, HumanDuration};
use sidetalk::internal::format::Precision;
use sidetalk_quantize::ConvertOptions;
use sidetalk_store::catalog::ModelSize;
use sysinfo::{MemoryRefreshKind, System};

/// The CPU time per parameter, with and without calibration.
const CALIBRATED_CPU_SECONDS: f64 = 680e-9;
const UNCALIBRATED_CPU_SECONDS: f64 = 12e-9;
/// The memory per parameter. Calibration holds a q8 and a q4 copy, and also the embedding in f32.
const CALIBRATED_MEMORY_BYTES: f64 = 3.2;
const UNCALIBRATED_MEMORY_BYTES: f64 = 1.7;
/// The file size per parameter at q8, with the approximate output layer.
const Q8_FILE_BYTES: f64 = 1.2;
/// The upper end of the time estimate allows for a CPU this many times slower.
const SLOW_CPU_FACTOR: u32 = 4;
/// More threads than this are not assumed to save time.
const MAX_USEFUL_THREADS: usize = 8;

/// The resources that a conversion may use.
#[derive(Clone, Copy)]
pub struct Resources {
    pub thread_count: usize,
    pub memory_bytes: u64,
}

impl Resources {
    /// Measures the available memory, within the limits of the container and of `ulimit -v`.
    pub fn measure(thread_count: usize) -> Self {
        let mut system = System::new();
        system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
        let container = system.cgroup_limits().map(|limits| limits.total_memory);
        let limits = [system.available_memory()].into_iter().chain(container);
        #[cfg(target_os = "linux")]
        let limits = limits.chain(rlimit::Resource::AS.get_soft());
        // An unsupported platform reports 0.
        Self {
            thread_count,
            memory_bytes: limits.filter(|&bytes| bytes > 0).min().unwrap_or(u64::MAX),
        }
    }
}

pub struct ConversionCost {
    min_duration: Duration,
    memory_bytes: u64,
    /// An upper bound on the size of the model file.
    pub file_bytes: u64,
}

impl ConversionCost {
    pub fn estimate(size: ModelSize, options: &ConvertOptions, resources: Resources) -> Self {
        let (parameter_count, value_bytes) = (size.parameter_count as f64, size_of::<f32>() as f64);
        let is_slow = options.uses_calibration() || options.measure;
        let cpu_seconds = if is_slow { CALIBRATED_CPU_SECONDS } else { UNCALIBRATED_CPU_SECONDS };
        let thread_count = resources.thread_count.clamp(1, MAX_USEFUL_THREADS) as f64;
        let memory_bytes = match options.uses_calibration() {
            true => {
                CALIBRATED_MEMORY_BYTES * parameter_count
                    + value_bytes * size.embedding_count as f64
            }
            false => UNCALIBRATED_MEMORY_BYTES * parameter_count,
        };
        let is_f32 = options.precision == Some(Precision::F32);
        Self {
            min_duration: Duration::from_secs_f64(
                (cpu_seconds * parameter_count / thread_count).max(1.0),
            ),
            memory_bytes: memory_bytes as u64,
            file_bytes: (parameter_count * if is_f32 { value_bytes } else { Q8_FILE_BYTES }) as u64,
        }
    }
}

impl fmt::Display for ConversionCost {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [min, max] =
            [1, SLOW_CPU_FACTOR].map(|factor| HumanDuration(self.min_duration * factor));
        write!(formatter, "{min} to {max} and about {} of memory", DecimalBytes(self.memory_bytes))
    }
}

/// If calibration would exceed the available memory, selects q8 unless that conflicts with
/// `options`, and returns a notice.
pub fn fit_to_memory(
    size: ModelSize,
    options: &mut ConvertOptions,
    resources: Resources,
) -> Option<String> {
    let required_bytes = ConversionCost::estimate(size, options, resources).memory_bytes;
    if !options.uses_calibration() || required_bytes <= resources.memory_bytes {
        return None;
    }
    let is_unconstrained = options.precision.is_none()
        && options.max_size.is_none()
        && options.calibration_text.is_empty();
    let remedy = if is_unconstrained {
        options.precision = Some(Precision::Q8);
        "using --precision q8, whose file is larger"
    } else {
        "if the conversion fails, use --precision q8, or q4 with --no-calibration"
    };
    let [required, available] = [required_bytes, resources.memory_bytes].map(DecimalBytes);
    Some(format!(
        "warning: calibration needs about {required} of memory, but {available} is available; {remedy}"
    ))
}

#[cfg(test)]
mod tests {
    use sidetalk_store::catalog::CATALOG;

    use super::*;

    const RESOURCES: Resources = Resources { thread_count: 2, memory_bytes: 3_000_000_000 };

    #[test]
    fn estimate_matches_the_measured_conversion() {
        let cost = ConversionCost::estimate(CATALOG[0].size, &ConvertOptions::default(), RESOURCES);
        assert_eq!(cost.to_string(), "3 minutes to 11 minutes and about 2.07 GB of memory");
    }

    #[test]
    fn only_the_default_precision_changes_if_memory_is_short() {
        let [small, large] = [CATALOG[0].size, CATALOG[1].size];
        for (size, precision, max_size, has_notice, expected) in [
            (small, None, None, false, None),
            (large, None, None, true, Some(Precision::Q8)),
            (large, Some(Precision::Q4), None, true, Some(Precision::Q4)),
            (large, None, Some(800_000_000), true, None),
        ] {
            let mut options = ConvertOptions { precision, max_size, ..ConvertOptions::default() };
            assert_eq!(fit_to_memory(size, &mut options, RESOURCES).is_some(), has_notice);
            assert_eq!(options.precision, expected);
        }
    }
}
