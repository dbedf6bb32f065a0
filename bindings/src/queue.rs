//! The priority queue of the inference thread.
//!
//! A job stays queued while it runs, and only the thread that removes it notifies its listener. So
//! a job completes at most once, and an interrupted job restarts automatically.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::{mem, ptr};

use sidetalk::{CancelHandle, Translator};

use crate::error::{Result, SidetalkError};
use crate::request::MessageRequest;
use crate::sync::lock_mutex;

/// A unit of work for the inference thread.
pub(crate) trait Job: Send + Sync {
    /// Backfill jobs are preempted by other jobs, and paused while the app is in the background.
    fn is_backfill(&self) -> bool;

    fn get_request(&self) -> Option<&MessageRequest> {
        None
    }

    /// May store or deliver a result only after [`Execution::claim_job`] returns true.
    fn run(&self, translator: &mut Translator, execution: &Execution<'_>) -> Result<()>;

    fn report_error(&self, error: SidetalkError);
}

#[derive(Default)]
pub(crate) struct Queue {
    state: Mutex<State>,
    state_changed: Condvar,
}

#[derive(Default)]
struct State {
    /// In submission order.
    jobs: Vec<Arc<dyn Job>>,
    running_job: Option<(Arc<dyn Job>, CancelHandle)>,
    in_background: bool,
    should_release_memory: bool,
    is_closed: bool,
}

pub(crate) enum Command<'a> {
    Run(Execution<'a>),
    ReleaseMemory,
}

/// One run of a job.
pub(crate) struct Execution<'a> {
    queue: &'a Queue,
    pub job: Arc<dyn Job>,
    pub cancel_handle: CancelHandle,
}

/// Dequeued jobs whose listeners must be notified after all locks are released.
#[must_use]
pub(crate) struct RemovedJobs(Vec<Arc<dyn Job>>);

impl Queue {
    pub fn push_job(&self, job: Arc<dyn Job>) -> Result<()> {
        self.update_state(|state| {
            state.check_open()?;
            if !job.is_backfill() {
                state.interrupt_job_if(|running_job| running_job.is_backfill());
            }
            state.jobs.push(job);
            Ok(())
        })
    }

    /// Removes the jobs that match `predicate`, and interrupts the running job if it matches.
    pub fn remove_jobs(&self, predicate: impl Fn(&dyn Job) -> bool) -> RemovedJobs {
        let mut state = lock_mutex(&self.state);
        state.interrupt_job_if(&predicate);
        RemovedJobs(state.jobs.extract_if(.., |job| predicate(&**job)).collect())
    }

    pub fn restart_job_if(&self, predicate: impl Fn(&dyn Job) -> bool) {
        lock_mutex(&self.state).interrupt_job_if(predicate);
    }

    /// Frees the working memory before the next job.
    pub fn release_memory(&self) {
        self.update_state(|state| state.should_release_memory = true);
    }

    pub fn set_background(&self, in_background: bool) {
        self.update_state(|state| {
            state.in_background = in_background;
            if in_background {
                state.should_release_memory = true;
                state.interrupt_job_if(|job| job.is_backfill());
            }
        });
    }

    pub fn check_open(&self) -> Result<()> {
        lock_mutex(&self.state).check_open()
    }

    pub fn close(&self) {
        self.update_state(|state| state.is_closed = true);
        self.remove_jobs(|_| true).report_error(SidetalkError::Closed);
    }

    /// Blocks until a command is ready. Returns `None` once the queue is closed.
    pub fn wait_for_command(&self) -> Option<Command<'_>> {
        let mut state = lock_mutex(&self.state);
        while !state.is_closed {
            if mem::take(&mut state.should_release_memory) {
                return Some(Command::ReleaseMemory);
            }
            let priority_job = state.jobs.iter().find(|job| !job.is_backfill());
            if let Some(job) = priority_job.or(state.jobs.first().filter(|_| !state.in_background))
            {
                let (job, cancel_handle) = (job.clone(), CancelHandle::new());
                state.running_job = Some((job.clone(), cancel_handle.clone()));
                // The OS terminates the background apps that use the most memory first.
                state.should_release_memory = state.in_background;
                return Some(Command::Run(Execution { queue: self, job, cancel_handle }));
            }
            state = self.state_changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        None
    }

    fn update_state<T>(&self, update: impl FnOnce(&mut State) -> T) -> T {
        let result = update(&mut lock_mutex(&self.state));
        self.state_changed.notify_one();
        result
    }
}

impl State {
    fn interrupt_job_if(&self, predicate: impl Fn(&dyn Job) -> bool) {
        if let Some((_, handle)) = self.running_job.as_ref().filter(|(job, _)| predicate(&**job)) {
            handle.cancel();
        }
    }

    fn check_open(&self) -> Result<()> {
        if self.is_closed { Err(SidetalkError::Closed) } else { Ok(()) }
    }
}

impl Execution<'_> {
    /// Dequeues the job. Returns false if this execution was interrupted or has already claimed it.
    pub fn claim_job(&self) -> bool {
        let mut state = lock_mutex(&self.queue.state);
        let index = state.jobs.iter().position(|job| ptr::addr_eq(&**job, &*self.job));
        let index = index.filter(|_| !self.cancel_handle.is_cancelled());
        index.map(|index| state.jobs.remove(index)).is_some()
    }
}

impl Drop for Execution<'_> {
    fn drop(&mut self) {
        lock_mutex(&self.queue.state).running_job = None;
    }
}

impl RemovedJobs {
    pub fn report_error(self, error: SidetalkError) {
        self.0.iter().for_each(|job| job.report_error(error.clone()));
    }
}
