//! Model loading, and operations that apply to all conversations.

use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex};

use sidetalk::internal::benchmark::Workload;
use sidetalk::text::{LanguagePrior, detect_language};
use sidetalk::{Conversation, Model, ModelError, Placement, Translator, Worker};

use crate::batch::BatchJob;
use crate::benchmark::{BenchmarkJob, TimingListener};
use crate::conversation::NativeConversation;
use crate::device::{DeviceStatus, GpuPolicy, RuntimeOptions};
use crate::error::{Result, SidetalkError, catch_panic, convert_count};
use crate::executor::{Executor, NativeCall};
use crate::message::{Options, parse_languages, parse_targets};
use crate::sync::lock_mutex;
use crate::translation::BatchListener;

/// Implements the packages' `Translator`. Not for use by apps.
#[derive(uniffi::Object)]
pub struct NativeTranslator {
    pub(crate) executor: Arc<Executor>,
    info: ModelInfo,
    placement: Placement,
    gpu_policy: Mutex<GpuPolicy>,
}

/// The model's metadata and runtime configuration.
#[derive(Clone, Debug, serde::Serialize, uniffi::Record)]
pub struct ModelInfo {
    /// A short name, such as `m2m100-418m`.
    pub name: String,
    /// The licence of the weights, as an SPDX expression.
    pub licence: String,
    /// The model card: description, training data and limitations.
    pub card: String,
    /// The codes of the supported languages.
    pub languages: Vec<String>,
    /// `f32`, `q8` or `q4`.
    pub precision: String,
    /// The SIMD kernel set in use.
    pub kernels: String,
    /// The number of inference threads.
    pub threads: i32,
}

#[uniffi::export]
impl NativeTranslator {
    /// Memory-maps the model file at `path`, and verifies it on first use.
    #[uniffi::constructor]
    pub fn from_path(path: String, options: RuntimeOptions) -> Result<Self> {
        catch_panic(|| Self::from_model(&Model::open(path)?, options))
    }

    /// Memory-maps a range of an open file. The caller may close `descriptor` afterwards.
    #[uniffi::constructor]
    pub fn from_descriptor(
        descriptor: i32,
        offset: i64,
        length: i64,
        options: RuntimeOptions,
    ) -> Result<Self> {
        let (0.., Ok(offset), Ok(length)) = (descriptor, offset.try_into(), length.try_into())
        else {
            return Err(SidetalkError::InvalidArgument(format!(
                "descriptor ({descriptor}), offset ({offset}) and length ({length}) must be >= 0"
            )));
        };
        let file = duplicate_descriptor(descriptor).map_err(ModelError::Map)?;
        catch_panic(|| Self::from_model(&Model::from_file_range(&file, offset, length)?, options))
    }

    /// Returns the model's metadata and runtime configuration.
    pub fn get_info(&self) -> ModelInfo {
        self.info.clone()
    }

    /// Returns the model's code for the language of `text`, or `None` if it is unknown or
    /// unsupported. Prefers the `likely` languages.
    pub fn detect_language(&self, text: String, likely: Vec<String>) -> Result<Option<String>> {
        let (likely, supported) =
            (parse_languages(&likely)?, parse_languages(&self.info.languages)?);
        let prior =
            LanguagePrior { likely: &likely, supported: Some(&supported), ..<_>::default() };
        let detected = catch_panic(|| Ok(detect_language(&text, &prior)))?;
        let language = detected
            .and_then(|language| language.list_fallbacks().find(|code| supported.contains(code)));
        Ok(language.map(String::from))
    }

    /// Queues the translation of independent `texts` into each of `targets`. The language of each
    /// text is detected if `from` is `None`.
    pub fn submit_texts(
        &self,
        texts: Vec<String>,
        from: Option<String>,
        targets: Vec<String>,
        options: Options,
        listener: Box<dyn BatchListener>,
    ) -> Result<Arc<NativeCall>> {
        let from = from.as_deref().map(str::parse).transpose()?;
        let (targets, options) = (parse_targets(&targets)?, options.try_into()?);
        self.executor.submit_job(Arc::new(BatchJob::new(texts, from, targets, options, listener)))
    }

    /// Creates an empty conversation.
    pub fn create_conversation(&self) -> NativeConversation {
        NativeConversation::new(&self.executor, Conversation::new())
    }

    /// Restores a conversation from `snapshot`.
    pub fn resume_conversation(&self, snapshot: String) -> Result<NativeConversation> {
        self.executor.queue.check_open()?;
        catch_panic(|| {
            Ok(NativeConversation::new(&self.executor, Conversation::from_snapshot(&snapshot)?))
        })
    }

    /// Runs `workload` once, then `run_count` more times.
    pub fn run_benchmark(
        &self,
        workload: Workload,
        run_count: i32,
        listener: Box<dyn TimingListener>,
    ) -> Result<Arc<NativeCall>> {
        let run_count = convert_count("runs", run_count)?;
        let job = BenchmarkJob { workload, run_count, placement: self.placement, listener };
        self.executor.submit_job(Arc::new(job))
    }

    /// Frees the working memory after the running job completes.
    pub fn release_memory(&self) {
        self.executor.queue.release_memory();
    }

    /// Returns the device that currently runs the model.
    pub fn get_device_status(&self) -> DeviceStatus {
        lock_mutex(&self.gpu_policy).get_status()
    }

    /// False releases the GPU at the next decoding step. True reopens it for the next message.
    pub fn set_gpu_allowed(&self, is_allowed: bool) {
        lock_mutex(&self.gpu_policy).update_flags(|policy| policy.is_allowed = is_allowed);
        self.release_memory();
    }

    /// In the background, backfill pauses, and the GPU and the working memory are released.
    pub fn set_background(&self, in_background: bool) {
        lock_mutex(&self.gpu_policy).update_flags(|policy| policy.in_background = in_background);
        self.executor.queue.set_background(in_background);
    }

    /// Fails pending and future calls, and frees the threads and the model. Does not block.
    pub fn shut_down(&self) {
        self.executor.queue.close();
    }
}

#[cfg(feature = "starter")]
#[uniffi::export]
impl NativeTranslator {
    /// Loads the embedded English-German model.
    #[uniffi::constructor]
    pub fn from_starter(options: RuntimeOptions) -> Result<Self> {
        catch_panic(|| Self::from_model(&sidetalk_starter::model()?, options))
    }
}

impl NativeTranslator {
    fn from_model(model: &Model, options: RuntimeOptions) -> Result<Self> {
        let worker = Worker::new(model, &options.try_into()?)?;
        let gpu_policy = GpuPolicy::new(worker.gpu_switch()).into();
        let metadata = model.info();
        let info = ModelInfo {
            name: metadata.name.clone(),
            licence: metadata.licence.clone(),
            card: metadata.description.clone(),
            languages: metadata.languages.iter().map(ToString::to_string).collect(),
            precision: metadata.precision.to_string(),
            kernels: worker.kernels().name().to_owned(),
            threads: worker.thread_count() as i32,
        };
        let translator = Translator::with_decoder(model, worker);
        Ok(Self {
            executor: Executor::spawn(translator)?,
            info,
            placement: options.placement,
            gpu_policy,
        })
    }
}

#[cfg(unix)]
fn duplicate_descriptor(descriptor: i32) -> io::Result<File> {
    #[allow(unsafe_code)]
    // SAFETY: `descriptor` is not -1, and the caller keeps it open during the call. It is only
    // duplicated, which fails cleanly if it is not open.
    let borrowed = unsafe { std::os::fd::BorrowedFd::borrow_raw(descriptor) };
    Ok(borrowed.try_clone_to_owned()?.into())
}

#[cfg(not(unix))]
fn duplicate_descriptor(_: i32) -> io::Result<File> {
    Err(io::Error::other("this platform has no file descriptors; open the model by its path"))
}
