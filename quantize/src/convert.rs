//! Converts a checkpoint to a model file.

use std::fmt;
use std::io::{self, BufWriter};
use std::path::Path;

use sidetalk::internal::format::{
    ContextLayout, Encoding, GgufWriter, ModelPrecision, Precision, TensorSpec, TransposedMatrix,
    WeightLayout,
};
use sidetalk::internal::network::Parameter;
use sidetalk::{Model, ModelInfo};
use sidetalk_checkpoint::Checkpoint;
use sidetalk_terminal::{AtomicWriteFile, OutputGuard};

use crate::approximate_output::{self, ApproximationCheck};
use crate::check::comparison::MAX_DIVERGENCE;
use crate::encoding::{self, Tensor};
use crate::mixed_precision::{SearchResult, search_mixed_precision};
use crate::progress::{Progress, ProgressReporter};
use crate::{ConvertError, ConvertOptions, Measurements, Report, Result, SparsityCheck};

/// Large writes let the OS cache the file in huge pages, which are faster to map and read.
const WRITE_BUFFER_BYTES: usize = 16 << 20;
/// Mixed precision is labelled q4 up to this many bits per weight.
const MAX_Q4_BITS: f32 = 5.0;
/// Above this divergence at q8, `auto` selects f32. A smaller one does not justify 4x the size.
const F32_FALLBACK_DIVERGENCE: f32 = 4.0 * MAX_DIVERGENCE;

/// The result of a conversion.
#[derive(Clone, Debug)]
pub struct ConversionSummary {
    /// The file's size in bytes.
    pub size: usize,
    /// The model's precision.
    pub precision: ModelPrecision,
    /// The self-check report, if the check ran. It is also stored in the file.
    pub report: Option<Report>,
    /// The check of the approximate output layer, if one was built. The layer is stored only if the
    /// check passed.
    pub approximation_check: Option<ApproximationCheck>,
    /// The measurement of ReLU sparsity, if the weights are quantized and interleaved.
    pub sparsity_check: Option<SparsityCheck>,
    /// The settings measured on the model. They are also stored in the file.
    pub measurements: Measurements,
}

/// A model's tensors, excluding the approximate output layer.
struct ModelTensors {
    encoded: Vec<Tensor>,
    /// If set, the network's weights are encoded while the file is written.
    stream_encoding: Option<Encoding>,
    /// Replacements for some of those tensors.
    transposed: Vec<TransposedMatrix>,
}

/// Converts `checkpoint`, and writes the model file to `output` atomically.
pub fn convert(
    checkpoint: &Checkpoint,
    output: &Path,
    options: &ConvertOptions,
    progress: &mut dyn FnMut(Progress),
) -> Result<ConversionSummary> {
    options.validate()?;
    let (checkpoint, progress) =
        (&options.apply_overrides(checkpoint)?, &mut ProgressReporter::new(progress));
    let mut info = build_model_info(checkpoint, options);
    let streamed_tensors = |precision| ModelTensors {
        encoded: encoding::list_tokenizer_tensors(checkpoint),
        stream_encoding: Some(Encoding { precision, layout: options.layout }),
        transposed: Vec::new(),
    };
    let is_within_limit = |size| options.max_size.is_none_or(|max_size| size <= max_size);
    // Check the size limit and the output path before calibration, which takes minutes.
    let mut tensors = streamed_tensors(options.precision.unwrap_or(Precision::Q4));
    if !is_within_limit(tensors.estimate_size(&info, &[])) {
        return Err(ConvertError::TooLarge(tensors.estimate_size(&info, &[])));
    }
    let guard = OutputGuard::new(&options.input_files).with_sources(checkpoint.weight_files());
    let output = &ModelOutput { path: output, guard };
    output.create_file()?;

    // A trimmed output layer is already small, and trimming implies that file size has priority.
    let is_f32 = options.precision == Some(Precision::F32);
    let mut approximation = Vec::new();
    if !(options.full_output_layer || options.languages.is_some() || is_f32) {
        approximation = approximate_output::build_tensors(checkpoint)?;
    }
    let mut report = None;
    if options.uses_calibration() {
        // A mix that fills the size limit would otherwise never leave room for the approximation.
        let total_size = tensors.estimate_size(&info, &approximation);
        let reserved_bytes = match options.fill_max_size && is_within_limit(total_size) {
            true => total_size - tensors.estimate_size(&info, &[]),
            false => 0,
        };
        let result = search_mixed_precision(checkpoint, &info, options, reserved_bytes, progress)?;
        info.precision = classify_precision(&result, options);
        tensors =
            ModelTensors { encoded: result.tensors, stream_encoding: None, transposed: Vec::new() };
        let f32_tensors = streamed_tensors(Precision::F32);
        if info.precision == ModelPrecision::Q8
            && result.report.overall.divergence > F32_FALLBACK_DIVERGENCE
            && is_within_limit(f32_tensors.estimate_size(&info, &[]))
        {
            (info.precision, tensors, approximation) =
                (ModelPrecision::F32, f32_tensors, Vec::new());
        }
        report = Some(result.report);
    }
    if !is_within_limit(tensors.estimate_size(&info, &approximation)) {
        approximation.clear();
    }

    // The checks run on a provisional file, which is rewritten only if they change its content.
    let mut measurements = Measurements::default();
    store_results(&mut info, &measurements, report.as_mut());
    let (mut model, mut output_file) =
        tensors.write_file(checkpoint, &info, &approximation, output, progress)?;
    let approximation_check = ApproximationCheck::measure(&model)?;
    let has_failed_check = approximation_check.is_some_and(|check| !check.has_passed());
    if has_failed_check {
        approximation.clear();
    }
    let mut sparsity_check = None;
    if options.layout == WeightLayout::Interleaved && info.precision != ModelPrecision::F32 {
        let (check, transposed) = SparsityCheck::measure(&model)?;
        (sparsity_check, tensors.transposed) = (Some(check), transposed);
    }
    let uses_measurements = options.uses_measurements(info.config);
    if uses_measurements {
        let needs_trials =
            info.context == ContextLayout::Sentence && checkpoint.context_directions().is_none();
        measurements = Measurements::from_model(&model, needs_trials, progress)?;
        store_results(&mut info, &measurements, report.as_mut());
    }
    if has_failed_check || uses_measurements || !tensors.transposed.is_empty() {
        drop((model, output_file));
        (model, output_file) =
            tensors.write_file(checkpoint, &info, &approximation, output, progress)?;
    }
    let (size, precision) = (model.file_size(), info.precision);
    drop(model);
    output_file.commit().map_err(ConvertError::write(output.path))?;
    Ok(ConversionSummary {
        size,
        precision,
        report,
        approximation_check,
        sparsity_check,
        measurements,
    })
}

/// Stores `measurements` and `report` in `info`, and adds the trials to `report`.
fn store_results(info: &mut ModelInfo, measurements: &Measurements, report: Option<&mut Report>) {
    measurements.store_in(info);
    if let Some(report) = report {
        report.context.clone_from(&measurements.context);
        report.register.clone_from(&measurements.register);
        // Round-trip through a string, so that each f32 keeps its shortest decimal form.
        info.report =
            serde_json::to_string(report).and_then(|text| text.parse()).unwrap_or_default();
    }
}

fn build_model_info(checkpoint: &Checkpoint, options: &ConvertOptions) -> ModelInfo {
    let name = options.name.clone().unwrap_or_else(|| checkpoint.name().to_owned());
    let precision = options.precision.map_or(ModelPrecision::Mixed, ModelPrecision::from);
    let mut info = ModelInfo::new(name, checkpoint.config(), precision);
    // NOASSERTION is the SPDX value for an unspecified licence.
    info.licence = options.licence.clone().unwrap_or_else(|| "NOASSERTION".to_owned());
    info.description = options.description.trim().to_owned();
    info.languages = checkpoint.languages().to_vec();
    info.prompt_layout = checkpoint.prompt_layout();
    info.context = checkpoint.context_layout();
    // The trainer's directions take precedence. A sentence-level model has none until it is tried.
    let default_directions = (info.context == ContextLayout::Sentence).then(Vec::new);
    info.context_on = checkpoint.context_directions().map(<[_]>::to_vec).or(default_directions);
    info.register_on.clone_from(&info.context_on);
    info
}

fn classify_precision(result: &SearchResult, options: &ConvertOptions) -> ModelPrecision {
    match options.precision {
        Some(explicit) => explicit.into(),
        None if result.is_q8 => ModelPrecision::Q8,
        None if result.report.bits_per_weight <= MAX_Q4_BITS => ModelPrecision::Q4,
        None => ModelPrecision::Mixed,
    }
}

struct ModelOutput<'a> {
    path: &'a Path,
    guard: OutputGuard,
}

impl ModelOutput<'_> {
    /// Opens a temporary file that replaces `path` on commit.
    fn create_file(&self) -> Result<AtomicWriteFile> {
        // A mistyped path must not overwrite any other file of the checkpoint.
        let is_other_file = self.path.canonicalize().is_ok_and(|existing| {
            existing.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0)
                && existing.extension().is_none_or(|extension| extension != "gguf")
                && Model::open(existing).is_err()
        });
        let result = match is_other_file {
            true => {
                Err(io::Error::other("the existing file is not a model, so it is not replaced"))
            }
            false => self.guard.create_file(self.path),
        };
        result.map_err(ConvertError::write(self.path))
    }
}

impl ModelTensors {
    fn list_specs(&self, info: &ModelInfo, approximation: &[Tensor]) -> Vec<TensorSpec> {
        let encoded = self.encoded.iter().chain(approximation).map(|(spec, _)| spec.clone());
        let parameters = Parameter::list_all(info.config).into_iter();
        let streamed =
            parameters.filter_map(|weight| Some(weight.describe_tensor(self.stream_encoding?)));
        let transposed = self.transposed.iter().map(|matrix| matrix.spec.clone());
        encoded
            .chain(streamed)
            .filter(|spec| !self.is_replaced(&spec.name))
            .chain(transposed)
            .collect()
    }

    fn is_replaced(&self, name: &str) -> bool {
        self.transposed.iter().any(|matrix| matrix.replaced_name == name)
    }

    fn estimate_size(&self, info: &ModelInfo, approximation: &[Tensor]) -> u64 {
        encoding::estimate_file_size(info, self.list_specs(info, approximation))
    }

    /// Writes the uncommitted output file, and loads it as a model.
    fn write_file(
        &self,
        checkpoint: &Checkpoint,
        info: &ModelInfo,
        approximation: &[Tensor],
        output: &ModelOutput,
        progress: &mut ProgressReporter,
    ) -> Result<(Model, AtomicWriteFile)> {
        let write_error = ConvertError::write(output.path);
        let output_file = output.create_file()?;
        let file = BufWriter::with_capacity(WRITE_BUFFER_BYTES, output_file.as_file());
        let specs = self.list_specs(info, approximation);
        let mut writer = GgufWriter::new(file, info.to_metadata(), &specs).map_err(write_error)?;
        let mut write = |name: &_, data: &_| match self.is_replaced(name) {
            true => Ok(()),
            false => writer.write_tensor(name, data).map_err(write_error),
        };
        for (spec, data) in self.encoded.iter().chain(approximation) {
            write(&spec.name, data)?;
        }
        if let Some(encoding) = self.stream_encoding {
            encoding::encode_weights(checkpoint, encoding, progress, &mut write)?;
        }
        self.transposed.iter().try_for_each(|matrix| write(&matrix.spec.name, &matrix.data))?;
        writer.finish().map_err(write_error)?;
        let size = output_file.metadata().map_err(write_error)?.len();
        Ok((Model::from_file_range(&output_file, 0, size)?, output_file))
    }
}

impl fmt::Display for ConversionSummary {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Some(report) = &self.report {
            writeln!(formatter, "{report}")?;
            let warning = match self.precision {
                ModelPrecision::F32 => "even q8 changes this model too much, so it is kept at f32",
                ModelPrecision::Q8 => "even q8 fails the self-check; --precision f32 is exact",
                _ => {
                    "this file fails the self-check; --precision auto without --max-size takes the bits that it needs"
                }
            };
            if !report.passed {
                writeln!(formatter, "warning: {warning}")?;
            }
        }
        self.approximation_check.map_or(Ok(()), |check| writeln!(formatter, "{check}"))?;
        self.sparsity_check.iter().try_for_each(|check| writeln!(formatter, "{check}"))?;
        write!(formatter, "{}", self.measurements)?;
        let (megabytes, precision) = (self.size as f64 / 1e6, self.precision);
        write!(formatter, "The model takes {megabytes:.1} MB, and its precision is {precision}")
    }
}
