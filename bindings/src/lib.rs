//! The native side of the Kotlin, Swift, C and Python packages.
//!
//! A [`NativeTranslator`] owns one inference thread. A call queues a job for that thread, returns a
//! [`NativeCall`] immediately, and delivers its result to a listener. The packages only adapt
//! listeners to coroutines and tasks, or wait on a `BlockingCall`.
//!
//! Lock order: conversation, then queue. Neither lock is held during inference or a listener
//! callback, so listeners may call back into the API.

mod batch;
mod benchmark;
#[cfg(feature = "blocking")]
mod blocking;
mod conversation;
mod device;
mod error;
mod executor;
mod integrity;
mod message;
mod queue;
mod request;
mod span;
mod store;
mod sync;
#[cfg(feature = "testing")]
mod testing;
mod translation;
mod translator;

pub use benchmark::{BenchmarkEnvironment, Timing, TimingListener};
#[cfg(feature = "blocking")]
pub use blocking::{BlockingCall, CallEvent};
pub use conversation::NativeConversation;
pub use device::{DeviceStatus, Gpu, RuntimeOptions, list_gpus};
pub use error::{SidetalkError, catch_panic};
pub use executor::NativeCall;
pub use integrity::{set_cache_directory, verify_model};
pub use message::{ContextPolicy, Message, Options};
pub use request::RequestMode;
pub use span::{AlignedSpans, TextEntity, TextSpan, TranslatedEntity, parse_entity_kind};
pub use store::{
    DownloadProgress, InstalledModel, ModelStoreError, NativeDownload, NativeModelStore,
};
pub use translation::{BatchListener, Translation, Update, UpdateListener};
pub use translator::{ModelInfo, NativeTranslator};

uniffi::setup_scaffolding!("sidetalk");
