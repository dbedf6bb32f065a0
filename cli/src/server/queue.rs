//! The bounded request queue and the model threads.
//!
//! A model call cannot be preempted, so each size class of requests has its own thread and
//! translator, and the operating system shares the cores between them. A request therefore waits
//! only for requests of a similar cost.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::{io, thread};

use hyper::StatusCode;
use sidetalk::{CancelHandle, Interrupt, Model, TranslationOptions, Translator};
use sidetalk_terminal::print_status;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::idle::IdleTimer;
use super::response::{HttpError, HttpResult};

/// The maximum cost of each size class but the last, which is unbounded. They are a chat message
/// and a page of text.
const CLASS_COST_LIMITS: [usize; 2] = [512, 4096];

type Work = Box<dyn FnOnce(&mut Translator) + Send>;

pub struct RequestQueue {
    model: Model,
    options: TranslationOptions,
    /// One per size class. Unbounded, but each `RequestPermit` has at most one pending item.
    work_senders: Arc<[mpsc::Sender<Work>]>,
    slots: Arc<Semaphore>,
    queue_size: usize,
    next_request_number: AtomicU64,
}

/// A request's slot in the queue. Dropping it, as on client disconnect, cancels its work.
pub struct RequestPermit {
    /// The 1-based sequence number of the request.
    pub number: u64,
    pub model: Model,
    pub options: TranslationOptions,
    work_senders: Arc<[mpsc::Sender<Work>]>,
    size_class: usize,
    /// Shared with pending work, which occupies the slot until it is dequeued.
    slot: Arc<OwnedSemaphorePermit>,
    cancel: CancelHandle,
    idle_timer: IdleTimer,
}

impl RequestQueue {
    /// `translator` serves the smallest requests. `queue_size` is the maximum number of queued or
    /// running requests.
    pub fn start(
        translator: Translator,
        create_translator: impl Fn() -> anyhow::Result<Translator>,
        options: TranslationOptions,
        queue_size: usize,
    ) -> io::Result<Self> {
        let model = translator.model().clone();
        let mut work_senders = vec![spawn_model_thread(translator)?];
        for (class, limit) in CLASS_COST_LIMITS.into_iter().enumerate() {
            work_senders.push(match create_translator() {
                Ok(translator) => spawn_model_thread(translator)?,
                // A GPU may lack the memory for another copy of the weights.
                Err(error) => {
                    print_status(format_args!(
                        "warning: requests over {limit} bytes will delay smaller ones: {error:#}"
                    ));
                    work_senders[class].clone()
                }
            });
        }
        let work_senders = work_senders.into();
        let (slots, next_request_number) =
            (Arc::new(Semaphore::new(queue_size)), AtomicU64::new(1));
        Ok(Self { model, options, work_senders, slots, queue_size, next_request_number })
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    /// `cost` is the request's size in bytes times the number of translations that it asks for.
    pub fn acquire_permit(&self, cost: usize, idle_timer: &IdleTimer) -> HttpResult<RequestPermit> {
        let slot = self.slots.clone().try_acquire_owned().map_err(|_| {
            let message =
                format!("the queue is at its limit of {} requests; try again", self.queue_size);
            HttpError::new(StatusCode::TOO_MANY_REQUESTS, message)
        })?;
        idle_timer.mark_busy();
        let cancel = CancelHandle::new();
        let interrupt = Interrupt { cancel: Some(cancel.clone()), deadline: None };
        Ok(RequestPermit {
            number: self.next_request_number.fetch_add(1, Ordering::Relaxed),
            model: self.model.clone(),
            options: TranslationOptions { interrupt, ..self.options.clone() },
            work_senders: self.work_senders.clone(),
            size_class: CLASS_COST_LIMITS.partition_point(|&limit| limit < cost),
            slot: Arc::new(slot),
            cancel,
            idle_timer: idle_timer.clone(),
        })
    }
}

fn spawn_model_thread(mut translator: Translator) -> io::Result<mpsc::Sender<Work>> {
    let (sender, receiver) = mpsc::channel::<Work>();
    thread::Builder::new().name("model".to_owned()).spawn(move || {
        for work in receiver {
            // Catch panics, so that one fails only its own request.
            if catch_unwind(AssertUnwindSafe(|| work(&mut translator))).is_err() {
                translator.release_memory();
            }
        }
    })?;
    Ok(sender)
}

impl RequestPermit {
    /// Runs `work` on the model thread of the request's size class, in FIFO order.
    pub async fn run_on_model_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Translator) -> HttpResult<T> + Send + 'static,
    ) -> HttpResult<T> {
        let (sender, result) = oneshot::channel();
        let slot = self.slot.clone();
        // A send error drops `sender`, so it is reported when `result` is awaited.
        let _ = self.work_senders[self.size_class].send(Box::new(move |translator| {
            if !sender.is_closed() {
                let result = work(translator);
                drop(slot);
                let _ = sender.send(result);
            }
        }));
        result.await.map_err(|_| HttpError::internal_error())?
    }

    /// Makes every model thread free its working memory, which is derived from recent messages.
    pub fn release_memory(&self) {
        for sender in self.work_senders.iter() {
            let _ = sender.send(Box::new(Translator::release_memory));
        }
    }
}

impl Drop for RequestPermit {
    fn drop(&mut self) {
        self.cancel.cancel();
        self.idle_timer.mark_idle();
    }
}
