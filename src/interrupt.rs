//! Cancellation and deadlines.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

/// A thread-safe cancellation flag, shared by all its clones.
#[derive(Clone, Debug, Default)]
pub struct CancelHandle(Arc<AtomicBool>);

impl CancelHandle {
    /// Creates a handle that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stops the operation at the next network layer. The flag cannot be reset.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) was called on any clone.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// The conditions that abort an operation. The default has none.
#[derive(Clone, Debug, Default)]
pub struct Interrupt {
    /// Abort once this handle is cancelled.
    pub cancel: Option<CancelHandle>,
    /// Abort at this time.
    pub deadline: Option<Instant>,
}

/// The reason why an operation was aborted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Interrupted {
    /// [`CancelHandle::cancel`] was called.
    #[error("the operation was cancelled")]
    Cancelled,
    /// [`Interrupt::deadline`] passed.
    #[error("the deadline passed")]
    DeadlinePassed,
}

impl Interrupt {
    /// Returns an error if `cancel` is cancelled or `deadline` has passed.
    pub fn check(&self) -> Result<(), Interrupted> {
        if self.cancel.as_ref().is_some_and(CancelHandle::is_cancelled) {
            Err(Interrupted::Cancelled)
        } else if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Err(Interrupted::DeadlinePassed)
        } else {
            Ok(())
        }
    }
}
