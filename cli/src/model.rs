//! Command-line options for model selection and worker configuration.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use sidetalk::{
    Device, GpuError, Kernels, Language, Model, Placement, UnsupportedLanguage, Worker,
    WorkerOptions,
};
pub use sidetalk_store::open_model;
use sidetalk_store::{ModelLocation, Store};
use sidetalk_terminal::{OutputGuard, print_status};

#[derive(clap::Args)]
pub struct ModelArguments {
    /// A model file, a pulled model's name, or "starter" [default: the first model pulled, or else
    /// the starter]
    #[arg(long, value_name = "FILE|NAME")]
    model: Option<PathBuf>,
    /// The number of threads [default: chosen for this machine]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// The compute device; auto selects a working GPU where it is faster than the CPU
    #[arg(long, ignore_case = true, default_value = "cpu")]
    #[arg(value_parser = build_enum_parser(Device::ALL, Device::name, |device| device != Device::GgmlCpu))]
    device: Device,
    /// The layers that run on the GPU; split runs the decoder on the CPU [default: whole]
    #[arg(long, ignore_case = true, value_parser = build_enum_parser(Placement::ALL, Placement::name, |_| true))]
    pub placement: Option<Placement>,
    /// The SIMD kernels, such as avx2 or neon [default: the fastest that the CPU supports]
    #[arg(long, value_name = "NAME", value_parser = parse_kernels, hide_short_help = true)]
    kernels: Option<Kernels>,
    /// Compute the full output layer at every step, even if the model has an approximate one
    #[arg(long, hide_short_help = true)]
    full_output_layer: bool,
}

/// The options of a command that inspects a model, which may also be a positional argument.
#[derive(clap::Args)]
pub struct InspectedModel {
    /// The model, as for --model
    #[arg(value_name = "FILE|NAME", conflicts_with = "model")]
    file: Option<PathBuf>,
    #[command(flatten)]
    arguments: ModelArguments,
}

impl InspectedModel {
    pub fn load_model(self) -> Result<Model> {
        let Self { file, arguments } = self;
        ModelArguments { model: file.or(arguments.model), ..arguments }.load_model()
    }
}

fn parse_kernels(name: &str) -> Result<Kernels> {
    let kernels = Kernels::available().find(|kernels| kernels.name().eq_ignore_ascii_case(name));
    let names = Vec::from_iter(Kernels::available().map(Kernels::name));
    kernels.with_context(|| format!("this CPU supports {}", names.join(", ")))
}

/// Builds a case-insensitive parser for `values`. Help lists only those for which `is_visible`
/// holds.
fn build_enum_parser<T: Copy + Send + Sync + 'static, const COUNT: usize>(
    values: [T; COUNT],
    get_name: fn(T) -> &'static str,
    is_visible: fn(T) -> bool,
) -> impl TypedValueParser<Value = T> {
    let names = values.map(|value| PossibleValue::new(get_name(value)).hide(!is_visible(value)));
    PossibleValuesParser::new(names).try_map(move |argument| {
        let is_match = |value: &T| get_name(*value).eq_ignore_ascii_case(&argument);
        values.into_iter().find(is_match).ok_or("unknown")
    })
}

impl ModelArguments {
    pub fn load_model(&self) -> Result<Model> {
        if self.device != Device::Auto && !self.device.is_compiled_in() {
            bail!("{}; use --device cpu", GpuError::NotCompiledIn(self.device));
        }
        let model = self.locate_model().and_then(|location| location.open_model());
        if self.model.is_some() { model } else { model.context("the default model") }
    }

    /// Returns a guard that keeps outputs from replacing the model or `other_inputs`.
    pub fn create_output_guard(&self, other_inputs: &[&Path]) -> OutputGuard {
        let model = self.locate_model().ok().and_then(ModelLocation::into_path);
        OutputGuard::new(other_inputs.iter().copied().chain(model.as_deref()))
    }

    fn locate_model(&self) -> Result<ModelLocation> {
        self.model.as_deref().map_or_else(ModelLocation::find_default, ModelLocation::from_argument)
    }

    pub fn build_worker_options(&self) -> WorkerOptions {
        WorkerOptions {
            threads: self.threads.map(NonZeroUsize::get),
            kernels: self.kernels.unwrap_or_default(),
            full_output_layer: self.full_output_layer,
            device: self.device,
            placement: self.placement.unwrap_or_default(),
            probe_cache: Store::locate().map(|store| store.directory().join("probes")),
            ..WorkerOptions::default()
        }
    }

    pub fn create_worker(&self, model: &Model) -> Result<Worker> {
        start_worker(model, &self.build_worker_options())
    }
}

/// Creates a worker that prints the reason for any fallback from the GPU to the CPU.
pub fn start_worker(model: &Model, options: &WorkerOptions) -> Result<Worker> {
    let mut worker = Worker::new(model, options)?;
    worker.on_fallback(|reason| print_status(format!("running on the CPU: {reason}")));
    Ok(worker)
}

/// Maps `language` to the model's language code.
pub fn resolve_language(model: &Model, language: Language) -> Result<Language> {
    model.resolve_language(language).map_err(explain_language_error)
}

/// Converts `error`, adding a hint about `sidetalk pull` if the model is the starter.
pub fn explain_language_error(error: UnsupportedLanguage) -> anyhow::Error {
    match error.model.as_str() {
        sidetalk_starter::NAME => {
            anyhow!("{error}; `sidetalk pull m2m100-418m` gets 100 languages")
        }
        _ => error.into(),
    }
}
