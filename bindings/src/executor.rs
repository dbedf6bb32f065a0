//! The inference thread.

use std::sync::{Arc, Weak};
use std::{process, ptr, thread};

use sidetalk::{Translator, WorkerError};

use crate::error::{Result, SidetalkError, catch_panic};
use crate::queue::{Command, Job, Queue};

/// Handle to the inference thread, shared by translators, conversations and calls. Dropping it
/// closes the queue.
pub(crate) struct Executor {
    pub queue: Arc<Queue>,
    /// The process that has the thread. In a forked child, a job would never run.
    process_id: u32,
}

/// A pending call. Dropping it cancels the call.
#[derive(uniffi::Object)]
pub struct NativeCall {
    executor: Arc<Executor>,
    job: Weak<dyn Job>,
}

impl Executor {
    /// The thread owns `translator`, so closing the queue frees the model even if handles remain.
    pub fn spawn(translator: Translator) -> Result<Arc<Self>> {
        let queue = Arc::<Queue>::default();
        let executor = Arc::new(Self { queue: queue.clone(), process_id: process::id() });
        let builder = thread::Builder::new().name("sidetalk".to_owned());
        builder.spawn(move || process_queue(translator, &queue)).map_err(WorkerError::Thread)?;
        Ok(executor)
    }

    pub fn submit_job(self: &Arc<Self>, job: Arc<dyn Job>) -> Result<Arc<NativeCall>> {
        if self.process_id != process::id() {
            let reason = "the translator belongs to the parent process; open one after the fork";
            return Err(SidetalkError::InvalidArgument(reason.to_owned()));
        }
        self.queue.push_job(job.clone())?;
        Ok(Arc::new(NativeCall { executor: self.clone(), job: Arc::downgrade(&job) }))
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        self.queue.close();
    }
}

fn process_queue(mut translator: Translator, queue: &Queue) {
    while let Some(command) = queue.wait_for_command() {
        match command {
            Command::ReleaseMemory => translator.release_memory(),
            Command::Run(execution) => {
                if let Err(error) = catch_panic(|| execution.job.run(&mut translator, &execution))
                    && execution.claim_job()
                {
                    // An exception in `on_error` cannot be reported, and must not end the thread.
                    let _ = catch_panic(|| {
                        execution.job.report_error(error);
                        Ok(())
                    });
                }
            }
        }
    }
}

#[uniffi::export]
impl NativeCall {
    /// Cancels the job. The listener gets no result, unless delivery has already started.
    pub fn cancel(&self) {
        if let Some(job) = self.job.upgrade() {
            drop(self.executor.queue.remove_jobs(|queued| ptr::addr_eq(queued, &*job)));
        }
    }
}

impl Drop for NativeCall {
    fn drop(&mut self) {
        self.cancel();
    }
}
