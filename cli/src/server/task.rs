//! An async task that is aborted on drop.

use tokio::task::JoinHandle;

/// Owns a spawned task and aborts it when dropped.
pub struct AbortOnDrop<T>(pub JoinHandle<T>);

impl<T: Send + 'static> AbortOnDrop<T> {
    pub fn spawn(work: impl Future<Output = T> + Send + 'static) -> Self {
        Self(tokio::spawn(work))
    }
}

impl<T> Drop for AbortOnDrop<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}
