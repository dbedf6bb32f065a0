//! Counts the work that is given to devices.

use std::cell::Cell;

thread_local! {
    static STATISTICS: Cell<Statistics> = Cell::default();
}

/// The calls that one thread has made to any device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// The number of graphs that were built.
    pub graph_builds: usize,
    /// The number of graph runs. Each has one upload.
    pub graph_runs: usize,
    /// The number of executed nodes other than views. A device may fuse several into one kernel.
    pub kernel_nodes: usize,
    /// The number of times that the host waited for queued runs.
    pub round_trips: usize,
    /// The number of copies to the host.
    pub downloads: usize,
}

impl Statistics {
    /// Returns the calling thread's counts, and resets them.
    pub fn take() -> Self {
        STATISTICS.take()
    }

    pub(crate) fn update(change: impl FnOnce(&mut Self)) {
        let mut statistics = STATISTICS.get();
        change(&mut statistics);
        STATISTICS.set(statistics);
    }
}
