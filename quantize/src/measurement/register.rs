//! Measures how register steering changes a sentence-level model's chrF. Each sentence is steered to
//! both registers, and compared with the reference in that register.

use std::iter::zip;

use sidetalk::internal::text::detect_register;
use sidetalk::{Formality, TranslationOptions, Translator};

use super::trial::{DirectionTrial, ParallelLines, list_directions, run_trial};
use crate::Result;
use crate::progress::ProgressReporter;
use crate::samples::ModelRunner;
use crate::text::{REGISTERS, split_fields};

/// The order of the fields in [`REGISTERS`].
const FORMALITIES: [Formality; 2] = [Formality::Informal, Formality::Formal];

pub fn evaluate_directions(
    runner: &mut ModelRunner,
    progress: &mut ProgressReporter,
) -> Result<Vec<DirectionTrial>> {
    let mut directions = list_directions(REGISTERS, &runner.model);
    // The library steers only into languages whose register it detects.
    directions.retain(|ParallelLines { direction: [_, to], targets, .. }| {
        targets.iter().any(|line| detect_register(split_fields(line)[0], *to).is_some())
    });
    progress.start_step("Trying register steering", directions.len());
    let ModelRunner { model, worker } = ModelRunner::new(runner.model.clone())?;
    let translator = &mut Translator::with_decoder(&model, worker);
    let trials = directions.iter().map(|lines| evaluate_direction(runner, translator, lines));
    trials.inspect(|_| progress.advance(1)).collect()
}

fn evaluate_direction(
    runner: &mut ModelRunner,
    translator: &mut Translator,
    ParallelLines { direction, sources, targets }: &ParallelLines,
) -> Result<DirectionTrial> {
    let select_fields = |lines: &[&'static str]| {
        [0, 1].map(|field| Vec::from_iter(lines.iter().map(|line| split_fields(line)[field])))
    };
    let (sources, [from, to]) = (select_fields(sources), *direction);
    let cases = Vec::from_iter(zip(sources.concat(), select_fields(targets).concat()));
    run_trial(runner, *direction, &cases, |_| {
        let mut texts = Vec::new();
        for (sources, formality) in zip(&sources, FORMALITIES) {
            let options = TranslationOptions { formality, ..TranslationOptions::default() };
            let translations = translator.translate_texts(sources, from, to, &options)?;
            texts.extend(translations.into_iter().map(|translation| translation.text));
        }
        Ok(texts)
    })
}
