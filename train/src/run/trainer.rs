//! Prepares the model and the data of a run, and runs its remaining stages.

use std::collections::BTreeSet;
use std::path::Path;

use sidetalk::Language;
use sidetalk::internal::format::ContextMethod;
use sidetalk::internal::network::Extension;
use sidetalk_checkpoint::Checkpoint;
use sidetalk_terminal::OutputGuard;

use super::event::Event;
use super::history::TRAINING_LOSS;
use super::identity::RunIdentity;
use super::stage::StageRun;
use super::state::RunState;
use super::store::RunStore;
use crate::checkpoint::{self, Capabilities};
use crate::data::{ExampleBuilder, Mixture, Stream};
use crate::device::Device;
use crate::distillation::{DistillationEvent, translate_corpora};
use crate::error::{Result, TrainError};
use crate::kernels::{CandleKernels, CpuKernels, Kernels};
use crate::network::Model;
use crate::recipe::{Corpora, Recipe};
use crate::review::{Review, Reviewer, hold_out_data, select_validation_data};
use crate::rng::{SHUFFLE_DOMAIN, WEIGHT_DOMAIN, create_rng};

/// Runs `recipe` exactly as written, or resumes it if its output directory contains a saved run.
pub fn train(recipe: &Recipe, observer: &mut dyn FnMut(Event)) -> Result<()> {
    Run::open(recipe, false, observer)?.run_stages(observer).map(drop)
}

/// Like [`train`], but then compares the result with its base, and restricts the checkpoint's
/// context settings and languages to those that work. Fine-tuning without validation data holds
/// out a part of the training data for this.
pub fn train_and_review(recipe: &Recipe, observer: &mut dyn FnMut(Event)) -> Result<Review> {
    let has_validation = recipe.stages.iter().any(|stage| !stage.validate.is_empty());
    let mut run = Run::open(recipe, recipe.model.base.is_some() && !has_validation, observer)?;
    let (mut capabilities, trained_directions) = run.run_stages(observer)?;
    observer(Event::ReviewStarted);
    let mut evaluation_data = select_validation_data(recipe, &run.corpora);
    evaluation_data.append(&mut run.held_out);
    let reviewer = Reviewer {
        recipe,
        base: &run.base,
        corpora: &run.corpora,
        evaluation_data: &evaluation_data,
        trained_directions: &trained_directions,
        scratch_directory: run.store.directory(),
    };
    let review = reviewer.review_result(&mut capabilities)?;
    checkpoint::write_config_files(&run.base, &recipe.output, &capabilities)?;
    Ok(review)
}

/// Returns the first and the last training loss logged by the run in `output`.
pub fn read_loss_endpoints(output: &Path) -> Result<[f32; 2]> {
    let points = RunStore::open(output, &OutputGuard::default())?
        .read_state()?
        .unwrap_or_default()
        .history
        .points;
    let losses = Vec::from_iter(points.iter().filter(|point| point.series == TRAINING_LOSS));
    Ok([losses.first(), losses.last()].map(|point| point.map_or(f32::NAN, |point| point.value)))
}

/// The capabilities of a trained checkpoint, and the directions of its training data.
type Outcome = (Capabilities, BTreeSet<[Language; 2]>);

/// The inputs of a new or resumed run.
struct Run<'a> {
    recipe: &'a Recipe,
    store: RunStore,
    state: RunState,
    /// The initial checkpoint.
    base: Checkpoint,
    corpora: Corpora,
    held_out: Corpora,
}

impl<'a> Run<'a> {
    /// `needs_holdout` applies only to a new run, since a resumed run must have the same data.
    fn open(
        recipe: &'a Recipe,
        needs_holdout: bool,
        observer: &mut dyn FnMut(Event),
    ) -> Result<Self> {
        let (mut corpora, base) = (recipe.read_corpora()?, recipe.open_base()?);
        let store = RunStore::open(&recipe.output, &recipe.create_output_guard())?;
        let new_state = RunState { has_holdout: needs_holdout, ..RunState::default() };
        let state = store.read_state()?.unwrap_or(new_state);
        if let Some(teacher) = &recipe.teacher {
            let observer = &mut |event: DistillationEvent| observer(Event::Distillation(event));
            corpora.append(&mut translate_corpora(teacher, store.directory(), observer)?);
        }
        let held_out = state.has_holdout.then(|| hold_out_data(recipe, &mut corpora));
        let base = base.map_or_else(|| open_new_model(recipe, &corpora, &store, &state), Ok)?;
        Ok(Self { recipe, store, state, base, corpora, held_out: held_out.unwrap_or_default() })
    }

    fn run_stages(&mut self, observer: &mut dyn FnMut(Event)) -> Result<Outcome> {
        let Recipe { device, precision, .. } = *self.recipe;
        if device != Device::Cpu {
            return self.run_with_kernels(CandleKernels::new(device.open()?, precision), observer);
        }
        let kernels = CpuKernels::new(precision).ok_or(TrainError::UnsupportedPrecision)?;
        self.run_with_kernels(kernels, observer)
    }

    fn run_with_kernels<K: Kernels>(
        &mut self,
        kernels: K,
        observer: &mut dyn FnMut(Event),
    ) -> Result<Outcome> {
        let Self { recipe, ref store, ref mut state, ref base, ref corpora, .. } = *self;
        let context = recipe.resolve_context(base)?;
        let identity = &RunIdentity::new(recipe, context, base, corpora)?;
        if state.is_saved() && identity.serialize_started_stages(state) != state.identity {
            return Err(TrainError::RunMismatch(recipe.output.clone()));
        }
        let builder = ExampleBuilder::new(base, context)?;
        let method = ContextMethod::new(builder.layout, context.positions);
        let wrap_error = |cause| TrainError::InvalidNetwork { key: "context.positions", cause };
        let config = method.apply_to_config(base.config()).map_err(wrap_error)?;

        // The data of all stages is prepared up front, so that errors in later stages surface early.
        let mut stages = Vec::new();
        for (index, stage) in recipe.stages.iter().enumerate() {
            let seed = create_rng(&[recipe.seed, SHUFFLE_DOMAIN, index as u64]).u64(..);
            let mut create_streams = |sources| {
                let mut streams = Stream::create_all(sources, corpora, &builder, seed)?;
                for stream in &mut streams {
                    stream.select_masks(recipe.device, &mut |event| {
                        observer(Event::Masking(event))
                    })?;
                }
                Ok::<_, TrainError>(streams)
            };
            let streams = create_streams(&stage.train)?;
            if config.extension == Extension::ContextModule && !streams.iter().any(has_context) {
                return Err(TrainError::MissingContext(index + 1));
            }
            stages.push((Mixture::new(stage, streams), create_streams(&stage.validate)?));
        }
        let streams = stages.iter().flat_map(|(mixture, _)| mixture.streams());
        let directions = BTreeSet::from_iter(streams.map(|(stream, _)| stream.languages()));
        let languages = recipe.model.languages.clone().unwrap_or_else(|| {
            let trained = directions.iter().flatten().map(|language| language.primary());
            let inherited = if recipe.model.new.is_some() { &[] } else { base.languages() };
            Vec::from_iter(BTreeSet::from_iter(trained.chain(inherited.iter().copied())))
        });
        let capabilities = Capabilities { method, context_directions: None, languages };
        checkpoint::write_config_files(base, &recipe.output, &capabilities)?;

        let rng = create_rng(&[recipe.seed, WEIGHT_DOMAIN]);
        let model = &mut Model::new(kernels, base, config.extension, recipe.model.lora, rng)?;
        if state.is_saved() {
            store.load_weights(model)?;
        }
        for (mixture, validation) in stages.into_iter().skip(state.stage_index) {
            StageRun { identity, store, model, state, mixture, validation, observer }.run()?;
        }
        Ok((capabilities, directions))
    }
}

/// Whether any of the first 1,000 examples, which are a random sample, has context sentences.
fn has_context(stream: &Stream) -> bool {
    stream.iter_clean_examples().take(1000).any(|example| !example.context_sentences.is_empty())
}

/// Opens the initial checkpoint of a model that is trained from scratch. A new run creates it.
fn open_new_model(
    recipe: &Recipe,
    corpora: &Corpora,
    store: &RunStore,
    state: &RunState,
) -> Result<Checkpoint> {
    let directory = store.directory().join("base");
    if let Some(new_model) = recipe.model.new.filter(|_| !state.is_saved()) {
        let sources = recipe.stages.iter().flat_map(|stage| &stage.train);
        let names: BTreeSet<_> = sources.map(|source| &source.corpus).collect();
        let turns =
            names.into_iter().flat_map(|name| &corpora[name]).flat_map(|dialogue| &dialogue.turns);
        let texts = turns.flat_map(|turn| [turn.source.as_str(), &turn.target]);
        let rng = create_rng(&[recipe.seed, WEIGHT_DOMAIN]);
        checkpoint::write_new_model(&directory, new_model, texts, rng)?;
    }
    Ok(Checkpoint::open(directory)?)
}
