//! Entry points for the Kotlin and Swift tests. Release builds exclude them.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use sidetalk::{Conversation, Model, TranslationOptions, Translator};

use crate::error::{Result, SidetalkError};
use crate::executor::NativeCall;
use crate::message::Message;
use crate::queue::{Execution, Job};
use crate::sync::lock_mutex;
use crate::translation::UpdateListener;
use crate::translator::NativeTranslator;

struct PanickingJob(Box<dyn UpdateListener>);

impl Job for PanickingJob {
    fn is_backfill(&self) -> bool {
        false
    }

    fn run(&self, _: &mut Translator, _: &Execution<'_>) -> Result<()> {
        panic!("panic triggered by a test")
    }

    fn report_error(&self, error: SidetalkError) {
        self.0.on_error(error);
    }
}

/// Panics on the inference thread.
#[uniffi::export]
fn trigger_panic(
    translator: &NativeTranslator,
    listener: Box<dyn UpdateListener>,
) -> Result<Arc<NativeCall>> {
    translator.executor.submit_job(Arc::new(PanickingJob(listener)))
}

/// Calls the Rust library directly, as a baseline for the overhead of the bindings.
#[derive(uniffi::Object)]
struct Baseline(Mutex<(Translator, Conversation)>);

#[uniffi::export]
impl Baseline {
    #[uniffi::constructor]
    fn new(path: String) -> Result<Self> {
        Ok(Self((Translator::new(&Model::open(path)?)?, Conversation::new()).into()))
    }

    /// Translates `message`, and returns the duration in milliseconds.
    fn time_translation(&self, message: Message, to: String) -> Result<f64> {
        let (translator, conversation) = &mut *lock_mutex(&self.0);
        let (message, to) = (message.try_into()?, to.parse()?);
        let start = Instant::now();
        translator.translate(conversation, &message, to, &TranslationOptions::default())?;
        Ok(start.elapsed().as_secs_f64() * 1e3)
    }
}
