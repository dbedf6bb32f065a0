//! Selects the number of threads.

use std::num::NonZero;
use std::{fs, thread};

/// A few cores saturate the memory bandwidth that limits decoding. More only consume power.
const MAX_DEFAULT_THREADS: usize =
    if cfg!(any(target_os = "android", target_os = "ios")) { 4 } else { 8 };

/// Returns `requested` or a default, limited to the cores available to the process.
pub(crate) fn resolve_thread_count(requested: Option<usize>) -> usize {
    let core_count = thread::available_parallelism().map_or(1, NonZero::get);
    let default = || count_fast_cores(&read_capacities(), core_count).min(MAX_DEFAULT_THREADS);
    requested.unwrap_or_else(default).clamp(1, core_count)
}

/// Reads each core's relative speed from sysfs. The result is empty except on Linux and Android.
fn read_capacities() -> Vec<u32> {
    let paths = (0..).map(|core| format!("/sys/devices/system/cpu/cpu{core}/cpu_capacity"));
    paths.map_while(|path| fs::read_to_string(path).ok()?.trim().parse().ok()).collect()
}

/// Excludes efficiency cores, because every matmul would wait for their last task.
fn count_fast_cores(capacities: &[u32], core_count: usize) -> usize {
    match capacities.iter().max() {
        Some(maximum) => capacities.iter().filter(|&&capacity| capacity > maximum / 5 * 3).count(),
        // Every iPhone since the iPhone 8 has two performance cores.
        None if cfg!(target_os = "ios") => 2,
        // Without capacities, assume that half of the cores are efficiency cores or SMT siblings.
        None => core_count.min(2).max(core_count / 2),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn efficiency_cores_are_excluded() {
        let cases: [(&[u32], usize, usize); 6] = [
            (&[280, 280, 280, 280, 850, 850, 850, 1024], 8, 4),
            (&[540, 540, 540, 540, 540, 540, 1024, 1024], 8, 2),
            (&[1024; 4], 4, 4),
            (&[], 1, 1),
            (&[], 2, 2),
            (&[], 12, 6),
        ];
        for (capacities, core_count, expected) in cases {
            assert_eq!(count_fast_cores(capacities, core_count), expected, "{capacities:?}");
        }
    }

    #[test]
    fn thread_count_is_limited_to_the_core_count() {
        let core_count = thread::available_parallelism().unwrap().get();
        assert_eq!(resolve_thread_count(Some(usize::MAX)), core_count);
    }
}
