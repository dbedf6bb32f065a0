//! Calls whose results the caller waits for, which C and Python use instead of listeners.
//!
//! The inference thread never enters the caller's runtime, so it needs no interpreter lock, and
//! every update is received on the thread that waits.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use sidetalk::internal::benchmark::Workload;

use crate::benchmark::{Timing, TimingListener};
use crate::conversation::NativeConversation;
use crate::error::{Result, SidetalkError};
use crate::executor::NativeCall;
use crate::message::{Message, Options};
use crate::request::RequestMode;
use crate::sync::lock_mutex;
use crate::translation::{BatchListener, Translation, Update, UpdateListener};
use crate::translator::NativeTranslator;

/// The progress or the result of a [`BlockingCall`].
#[derive(Clone, Debug, uniffi::Enum)]
pub enum CallEvent {
    /// The partial text of a stream.
    Partial {
        /// The validated sentences, which no longer change.
        settled: String,
        /// The sentence that is being decoded.
        tentative: String,
    },
    /// The result of a translation call.
    Translated {
        /// One translation for each target language per text.
        translations: Vec<Translation>,
    },
    /// The result of a benchmark.
    Measured {
        /// The measurements.
        timing: Box<Timing>,
    },
}

/// A pending call. Dropping it cancels the call.
#[derive(uniffi::Object)]
pub struct BlockingCall {
    channel: Channel,
    call: Arc<NativeCall>,
}

/// Holds the latest event, which replaces a partial text that was not received.
#[derive(Clone, Default)]
struct Channel(Arc<(Mutex<ChannelState>, Condvar)>);

#[derive(Default)]
struct ChannelState {
    event: Option<Result<CallEvent>>,
    is_finished: bool,
    notifier: Option<Box<dyn Fn() + Send>>,
}

#[uniffi::export]
impl BlockingCall {
    /// Starts [`NativeTranslator::submit_texts`].
    #[uniffi::constructor]
    pub fn submit_texts(
        translator: &NativeTranslator,
        texts: Vec<String>,
        from: Option<String>,
        targets: Vec<String>,
        options: Options,
    ) -> Result<Self> {
        Self::start_call(|listener| {
            translator.submit_texts(texts, from, targets, options, listener)
        })
    }

    /// Starts [`NativeConversation::submit_request`].
    #[uniffi::constructor]
    pub fn submit_request(
        conversation: &NativeConversation,
        mode: RequestMode,
        message: Message,
        to: String,
        options: Options,
    ) -> Result<Self> {
        Self::start_call(|listener| {
            conversation.submit_request(mode, message, to, options, listener)
        })
    }

    /// Starts [`NativeConversation::submit_to_languages`].
    #[uniffi::constructor]
    pub fn submit_to_languages(
        conversation: &NativeConversation,
        message: Message,
        targets: Vec<String>,
        options: Options,
    ) -> Result<Self> {
        Self::start_call(|listener| {
            conversation.submit_to_languages(message, targets, options, listener)
        })
    }

    /// Starts [`NativeTranslator::run_benchmark`].
    #[uniffi::constructor]
    pub fn run_benchmark(
        translator: &NativeTranslator,
        workload: Workload,
        run_count: i32,
    ) -> Result<Self> {
        Self::start_call(|listener| translator.run_benchmark(workload, run_count, listener))
    }

    /// Removes and returns the next event, or `None` after `timeout_ms`. Once the result or the
    /// error has been received, it fails with `InvalidArgument`.
    pub fn wait_for_event(&self, timeout_ms: u64) -> Result<Option<CallEvent>> {
        let (state, event_arrived) = &*self.channel.0;
        let is_waiting = |state: &mut ChannelState| state.event.is_none() && !state.is_finished;
        let (mut state, _) = event_arrived
            .wait_timeout_while(lock_mutex(state), Duration::from_millis(timeout_ms), is_waiting)
            .unwrap_or_else(PoisonError::into_inner);
        match state.event.take() {
            None if state.is_finished => {
                Err(SidetalkError::InvalidArgument("the call has already finished".to_owned()))
            }
            event => event.transpose(),
        }
    }

    /// Cancels the job. Unless the call has finished, it fails with `Cancelled`.
    pub fn cancel(&self) {
        self.call.cancel();
        self.channel.send_event(Err(SidetalkError::Cancelled));
    }
}

impl BlockingCall {
    /// Sets the function that signals each event, including one that is already pending. It runs
    /// under the channel's lock, so the previous function is not called after this returns.
    pub fn set_notifier(&self, notifier: Option<Box<dyn Fn() + Send>>) {
        let mut state = lock_mutex(&self.channel.0.0);
        state.notifier = notifier;
        state.notify_if_pending();
    }

    fn start_call(submit: impl FnOnce(Box<Channel>) -> Result<Arc<NativeCall>>) -> Result<Self> {
        let channel = Channel::default();
        Ok(Self { call: submit(Box::new(channel.clone()))?, channel })
    }
}

impl Channel {
    fn send_event(&self, event: Result<CallEvent>) {
        let (state, event_arrived) = &*self.0;
        let mut state = lock_mutex(state);
        if !state.is_finished {
            state.is_finished = !matches!(event, Ok(CallEvent::Partial { .. }));
            state.event = Some(event);
            state.notify_if_pending();
            drop(state);
            event_arrived.notify_all();
        }
    }
}

impl ChannelState {
    fn notify_if_pending(&self) {
        if let (Some(notifier), Some(_)) = (&self.notifier, &self.event) {
            notifier();
        }
    }
}

impl UpdateListener for Channel {
    fn on_update(&self, update: Update) {
        self.send_event(Ok(match update {
            Update::Partial { settled, tentative } => CallEvent::Partial { settled, tentative },
            Update::Done { translation } => {
                CallEvent::Translated { translations: vec![translation] }
            }
        }));
    }

    fn on_error(&self, error: SidetalkError) {
        self.send_event(Err(error));
    }
}

impl BatchListener for Channel {
    fn on_translations(&self, translations: Vec<Translation>) {
        self.send_event(Ok(CallEvent::Translated { translations }));
    }

    fn on_error(&self, error: SidetalkError) {
        self.send_event(Err(error));
    }
}

impl TimingListener for Channel {
    fn on_timing(&self, timing: Timing) {
        self.send_event(Ok(CallEvent::Measured { timing: Box::new(timing) }));
    }

    fn on_error(&self, error: SidetalkError) {
        self.send_event(Err(error));
    }
}
