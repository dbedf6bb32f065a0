//! Trains and evaluates the selected methods.

use std::path::Path;

use sidetalk::WorkerOptions;
use sidetalk::context::Policy;
use sidetalk_checkpoint::Checkpoint;

use super::error::CompareError;
use super::measure::EvaluationData;
use super::plan::{BASE_NAME, ComparedMethod, Comparison};
use super::table::{Column, format_results};
use crate::device::Device;
use crate::error::{TrainError, WithPath};
use crate::inference::convert_to_q8;
use crate::markdown::format_markdown;
use crate::recipe::LayoutKind;
use crate::run::{Event, read_loss_endpoints, train};

/// Selects the methods, the split and the hardware for a [`Comparison`].
#[derive(Clone, Debug, Default)]
pub struct CompareOptions {
    /// The names of the methods to run. An empty list selects all.
    pub only: Vec<String>,
    /// The baseline for significance tests. The default is the first method.
    pub against: Option<String>,
    /// Evaluates on the test split instead of the development split.
    pub use_test_split: bool,
    /// Overrides the recipe's device.
    pub device: Option<Device>,
    /// The number of inference threads.
    pub thread_count: Option<usize>,
}

/// A progress event of a comparison.
pub enum CompareEvent<'a> {
    /// Training of a method starts or resumes.
    Training(&'a ComparedMethod),
    /// An event from training or masking.
    Progress(Event<'a>),
    /// Evaluation of the named model starts.
    Measuring(&'a str),
}

/// Runs `comparison`, and returns its result tables as Markdown.
pub fn compare_methods(
    comparison: &Comparison,
    options: &CompareOptions,
    observer: &mut dyn FnMut(CompareEvent),
) -> Result<String, CompareError> {
    let methods = select_methods(comparison, options)?;
    let (split_name, split) = match (options.use_test_split, &comparison.test) {
        (false, _) => ("development", &comparison.development),
        (true, Some(split)) => ("test", split),
        (true, None) => return Err(CompareError::MissingTestSplit),
    };
    let first_recipe = &methods[0].recipe;
    let mut on_masking = |event| observer(CompareEvent::Progress(Event::Masking(event)));
    let data = EvaluationData::read(split, first_recipe.device, &mut on_masking)?;
    let worker = WorkerOptions { threads: options.thread_count, ..WorkerOptions::default() };
    let measure_model = |name: &str, checkpoint: &Checkpoint, directory: &Path, policy| {
        let path = directory.join("model.gguf");
        convert_to_q8(checkpoint, &path)?;
        let cache_path = directory.join(format!("{split_name}.json"));
        let outputs = data.load_or_compute_outputs((&path, policy), &worker, &cache_path)?;
        let mut column = Column::new(name, &data, outputs);
        if let Some(percentage) = data.measure_attention((&path, policy), &worker)? {
            column.add_metric("Attention on the sentence", percentage);
        }
        column.add_metric("Time of a turn, ms", data.measure_latency(&path, policy)?);
        Ok::<_, CompareError>(column)
    };

    let (mut columns, mut losses) = (Vec::new(), Vec::new());
    for method @ ComparedMethod { name, is_short, recipe } in &methods {
        observer(CompareEvent::Training(method));
        train(recipe, &mut |event| observer(CompareEvent::Progress(event)))?;
        let steps: usize = recipe.stages.iter().map(|stage| stage.steps).sum();
        let [first, last] = read_loss_endpoints(&recipe.output)?.map(|loss| format!("{loss:.3}"));
        losses.push(vec![name.clone(), steps.to_string(), first, last]);
        if !is_short {
            observer(CompareEvent::Measuring(name));
            let context = recipe.context.unwrap_or_default();
            let has_context = context.layout != LayoutKind::Sentence;
            let policy = if has_context { context.policy } else { Policy::None };
            let checkpoint = Checkpoint::open(&recipe.output).map_err(TrainError::from)?;
            columns.push(measure_model(name, &checkpoint, &recipe.output, policy)?);
        }
    }
    let losses = format_markdown(&["", "Steps", "First loss", "Last loss"], losses.into_iter());
    if columns.is_empty() {
        return Ok(losses);
    }
    if let Some(base) = &first_recipe.open_base()? {
        observer(CompareEvent::Measuring(BASE_NAME));
        let directory = comparison.output.join(BASE_NAME);
        first_recipe
            .create_output_guard()
            .create_exclusive_directory(&directory)
            .with_path(&directory)?;
        columns.push(measure_model(BASE_NAME, base, &directory, Policy::None)?);
    }
    let against = columns.iter().find(|column| options.against.as_ref() == Some(&column.name));
    Ok(format!("{}\n{losses}", format_results(&columns, against.unwrap_or(&columns[0]))))
}

/// Returns the methods that `options.only` selects, of which there is at least one.
fn select_methods(
    comparison: &Comparison,
    options: &CompareOptions,
) -> Result<Vec<ComparedMethod>, CompareError> {
    let mut methods = comparison.resolve_methods()?;
    check_names("--only", &options.only, methods.iter().map(|method| &*method.name))?;
    methods.retain(|method| options.only.is_empty() || options.only.contains(&method.name));
    for ComparedMethod { recipe, .. } in &mut methods {
        recipe.device = options.device.unwrap_or(recipe.device);
    }
    let measured = methods.iter().filter(|method| !method.is_short).map(|method| &*method.name);
    let base = methods[0].recipe.model.base.as_ref().map(|_| BASE_NAME);
    check_names("--against", options.against.as_slice(), measured.chain(base))?;
    Ok(methods)
}

fn check_names<'a>(
    option: &'static str,
    names: &[String],
    expected: impl Iterator<Item = &'a str>,
) -> Result<(), CompareError> {
    let expected = Vec::from_iter(expected.map(str::to_owned));
    let Some(name) = names.iter().find(|name| !expected.contains(name)) else { return Ok(()) };
    Err(CompareError::UnknownMethod { option, name: name.clone(), expected })
}
