//! Measures how one turn of context changes a sentence-level model's chrF on built-in dialogues.

use std::iter::zip;

use sidetalk::internal::context::{TokenizedPair, build_window};
use sidetalk::internal::format::ContextLayout;

use super::trial::{DirectionTrial, ParallelLines, list_directions, run_trial};
use crate::Result;
use crate::progress::ProgressReporter;
use crate::samples::{ModelRunner, Sample};
use crate::text::{DIALOGUES, split_fields};

pub fn evaluate_directions(
    runner: &mut ModelRunner,
    progress: &mut ProgressReporter,
) -> Result<Vec<DirectionTrial>> {
    let directions = list_directions(DIALOGUES, &runner.model);
    progress.start_step("Trying context", directions.len());
    let trials = directions.iter().map(|lines| evaluate_direction(runner, lines));
    trials.inspect(|_| progress.advance(1)).collect()
}

fn evaluate_direction(runner: &mut ModelRunner, lines: &ParallelLines) -> Result<DirectionTrial> {
    let (model, direction @ [from, to]) = (runner.model.clone(), lines.direction);
    let (mut cases, mut samples) = (Vec::new(), Vec::new());
    for (source, target) in zip(&lines.sources, &lines.targets) {
        let [[previous_source, reply], [previous_target, reference]] =
            [source, target].map(|line| split_fields(line));
        let [source, target, reply_tokens] =
            [previous_source, previous_target, reply].map(|text| model.tokenizer().encode(text));
        let context = TokenizedPair { source, target, written_in_target: false };
        let window = build_window(ContextLayout::Sentence, &[context], &reply_tokens);
        let prompt = model.build_windowed_prompt(from, to, window)?;
        samples.push(Sample { prompt, ..Sample::new(&model, direction, reply)? });
        cases.push((reply, reference));
    }
    run_trial(runner, direction, &cases, |runner| runner.translate_samples(samples))
}
