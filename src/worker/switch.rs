//! Thread-safe control of whether a worker uses its GPU.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{Gpu, GpuError};

/// The device on which a [`Worker`](crate::Worker) currently runs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceStatus {
    /// The CPU, as requested by [`Device::Cpu`](crate::Device::Cpu).
    Cpu,
    /// The given GPU.
    Gpu(Gpu),
    /// The GPU will be opened and validated at the start of the next batch.
    Opening,
    /// The CPU, because [`GpuSwitch::leave`] was called.
    Suspended,
    /// The CPU, because the GPU failed with the given error.
    FellBack(GpuError),
}

/// Controls one worker's GPU use. Calls do not block, and have no effect on a CPU worker.
#[derive(Clone, Debug)]
pub struct GpuSwitch(Arc<Mutex<SwitchState>>);

#[derive(Debug)]
pub(super) struct SwitchState {
    pub status: DeviceStatus,
    /// Whether GPU use was suspended since the GPU was opened. The system may have rejected work
    /// during the suspension, so an error then does not indicate a faulty device.
    pub was_suspended: bool,
}

impl GpuSwitch {
    pub(super) fn new(status: DeviceStatus) -> Self {
        Self(Arc::new(Mutex::new(SwitchState { status, was_suspended: false })))
    }

    /// Returns the worker's current device.
    pub fn status(&self) -> DeviceStatus {
        self.lock().status.clone()
    }

    /// Suspends GPU use: from its next step, the worker continues the current batch on the CPU. GPU
    /// memory is freed at that step or by [`release_memory`](crate::Worker::release_memory).
    pub fn leave(&self) {
        let mut state = self.lock();
        if matches!(state.status, DeviceStatus::Gpu(_) | DeviceStatus::Opening) {
            *state = SwitchState { status: DeviceStatus::Suspended, was_suspended: true };
        }
    }

    /// Reopens the GPU at the next batch, after a suspension or a fallback.
    pub fn resume(&self) {
        let mut state = self.lock();
        if matches!(state.status, DeviceStatus::Suspended | DeviceStatus::FellBack(_)) {
            state.status = DeviceStatus::Opening;
        }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, SwitchState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
