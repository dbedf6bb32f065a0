//! Idle time tracking for a connection.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// The start of a connection's idle period, or `None` while a request is queued or running.
#[derive(Clone, Default)]
pub struct IdleTimer(Arc<Mutex<Option<Instant>>>);

impl IdleTimer {
    pub fn mark_busy(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    pub fn mark_idle(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    pub fn get_idle_time(&self) -> Duration {
        let idle_start = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        idle_start.map_or(Duration::ZERO, |idle_start| idle_start.elapsed())
    }
}
