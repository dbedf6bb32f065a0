//! Measures the settings that depend on the model: its alignment layers, its confidence calibration,
//! and the directions in which context and register steering are harmless.

mod alignment;
mod context;
mod register;
mod trial;

use std::fmt;

use sidetalk::internal::format::{AlignmentLayers, ConfidenceCalibration};
use sidetalk::{Language, Model, ModelInfo};
use sidetalk_eval::confidence::calibrate_confidence;

pub use trial::{DirectionTrial, MAX_DIRECTIONS};

use crate::progress::ProgressReporter;
use crate::samples::{DirectedSentence, ModelRunner};
use crate::{Result, text};

/// The number of sentences for each measurement.
const ALIGNMENT_SENTENCES: usize = 64;
const CONFIDENCE_SENTENCES: usize = 240;

/// The settings measured on a converted model. The default has no measurement.
#[derive(Clone, Debug, Default)]
pub struct Measurements {
    /// The layers that give the word alignment.
    pub alignment_layers: Option<AlignmentLayers>,
    /// The calibration of the confidence.
    pub confidence: Option<ConfidenceCalibration>,
    /// The effect of context in each evaluated direction, for a sentence-level model.
    pub context: Vec<DirectionTrial>,
    /// The effect of register steering in each evaluated direction, for a sentence-level model.
    pub register: Vec<DirectionTrial>,
}

impl Measurements {
    /// Each measurement runs on a model that has the results of the previous ones.
    pub(crate) fn from_model(
        model: &Model,
        needs_trials: bool,
        progress: &mut ProgressReporter,
    ) -> Result<Self> {
        let (mut info, sentences) = (model.info().clone(), list_directed_sentences(model));
        // The trials must not depend on the defaults that they determine.
        (info.context_on, info.register_on) = (None, None);
        let take_sentences = |count: usize| &sentences[..count.min(sentences.len())];
        progress.start_step("Calibrating alignment and confidence", 2);
        info.alignment_layers =
            alignment::select_layers(model, take_sentences(ALIGNMENT_SENTENCES))?;
        progress.advance(1);
        let ModelRunner { model, mut worker } = ModelRunner::new(model.with_info(info.clone())?)?;
        let calibration =
            calibrate_confidence(&model, &mut worker, take_sentences(CONFIDENCE_SENTENCES))?;
        drop(worker);
        // JSON has no value for NaN, so the file would not load.
        let is_finite =
            calibration.weights.values().chain([&calibration.bias]).all(|value| value.is_finite());
        info.confidence = is_finite.then_some(calibration);
        progress.advance(1);

        let (mut context, mut register) = (Vec::new(), Vec::new());
        if needs_trials {
            let runner = &mut ModelRunner::new(model.with_info(info.clone())?)?;
            context = context::evaluate_directions(runner, progress)?;
            register = register::evaluate_directions(runner, progress)?;
        }
        let ModelInfo { alignment_layers, confidence, .. } = info;
        Ok(Self { alignment_layers, confidence, context, register })
    }

    /// Stores the settings. After trials, context and register steering are on only in the
    /// directions that passed. Older libraries read only `context_off`.
    pub(crate) fn store_in(&self, info: &mut ModelInfo) {
        info.alignment_layers = self.alignment_layers;
        info.confidence.clone_from(&self.confidence);
        if !self.context.is_empty() {
            info.context_off = list_directions(&self.context, true);
            info.context_on = Some(list_directions(&self.context, false));
            info.register_on = Some(list_directions(&self.register, false));
        }
    }
}

fn list_directions(trials: &[DirectionTrial], may_degrade_quality: bool) -> Vec<[Language; 2]> {
    let selected = trials.iter().filter(|trial| trial.may_degrade_quality == may_degrade_quality);
    selected.map(|trial| [trial.from, trial.to]).collect()
}

/// Gives each built-in sentence a direction that includes the pivot, which is English if the model
/// supports it. Most use, and the best quality, is in these directions.
fn list_directed_sentences(model: &Model) -> Vec<DirectedSentence> {
    let sentences =
        [text::CALIBRATION, text::CHECK].map(|text| text::select_sources(text, model)).concat();
    let languages = &model.info().languages;
    let english = languages.iter().find(|language| language.as_str() == "en");
    let Some(&pivot) = english.or(languages.first()) else { return Vec::new() };
    let mut others = Vec::from_iter(
        sentences.iter().map(|&(language, _)| language).filter(|&language| language != pivot),
    );
    if others.is_empty() {
        others.extend(languages.iter().filter(|&&language| language != pivot));
    }
    let mut targets = others.into_iter().cycle();
    let add_direction =
        |(from, text)| Some((text, [from, if from == pivot { targets.next()? } else { pivot }]));
    sentences.into_iter().filter_map(add_direction).collect()
}

impl fmt::Display for Measurements {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if self.alignment_layers.is_none() && self.confidence.is_none() && self.context.is_empty() {
            return writeln!(formatter, "The model's settings were not measured (see --measure)");
        }
        for (feature, trials) in [("Context", &self.context), ("Register steering", &self.register)]
        {
            let passed = list_directions(trials, false);
            if !trials.is_empty() {
                let (passed_count, trial_count) = (passed.len(), trials.len());
                write!(
                    formatter,
                    "{feature} is on by default in {passed_count} of {trial_count} "
                )?;
                write!(formatter, "evaluated directions")?;
                for (index, [from, to]) in passed.into_iter().enumerate() {
                    write!(formatter, "{} {from}→{to}", if index == 0 { ':' } else { ',' })?;
                }
                writeln!(formatter)?;
            }
        }
        Ok(())
    }
}
