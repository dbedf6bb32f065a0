//! Measures the metrics of docs/quality.md, and exits with an error if one misses its target.
//! A goal, such as a timing, is reported without affecting the exit status.
//!
//! ```text
//! cargo run --release --example quality -- DATA [--dev] [--model FILE] [--f32 FILE] [GROUP...]
//! ```
//!
//! `DATA` is the directory of the public corpora. `--dev` selects the development splits, which
//! are the ones to tune on. `--f32` is the same model at full precision, for comparison.

mod checks;
mod confidence;
mod context;
mod cost;
mod datasets;
mod detection;
mod evaluation;
mod references;
mod register;
mod spans;

use std::process::ExitCode;

use anyhow::{Context, bail};
use sidetalk::{Model, Translator};

use crate::datasets::Datasets;
use crate::evaluation::Evaluation;

type Measurement = fn(&mut Evaluation) -> anyhow::Result<()>;

const GROUPS: [(&str, Measurement); 13] = [
    ("context", context::measure_context),
    ("casing", context::measure_casing),
    ("spans", spans::measure_span_preservation),
    ("register", register::measure_replies),
    ("formality", register::measure_forced_register),
    ("recognition", register::measure_register_detection),
    ("detection", detection::measure_language_detection),
    ("checks", checks::measure_recall),
    ("references", references::measure_damage),
    ("corruptions", references::measure_corruptions),
    ("confidence", confidence::measure_confidence),
    ("cost", cost::measure_time),
    ("memory", cost::measure_memory),
];

fn main() -> anyhow::Result<ExitCode> {
    let mut arguments = std::env::args().skip(1);
    let data_directory = arguments.next().context("missing DATA, the directory of the corpora")?;
    let (mut model, mut full_precision_model) = (sidetalk_starter::model()?, None);
    let (mut is_dev, mut selected_groups) = (false, Vec::new());
    while let Some(argument) = arguments.next() {
        let mut take_path = || arguments.next().context(format!("{argument} requires a file"));
        match argument.as_str() {
            "--dev" => is_dev = true,
            "--model" => model = Model::open(take_path()?)?,
            "--f32" => full_precision_model = Some(Model::open(take_path()?)?),
            group if GROUPS.iter().any(|(name, _)| *name == group) => {
                selected_groups.push(argument)
            }
            _ => bail!("{argument} is neither an option nor a group"),
        }
    }
    let mut evaluation = Evaluation {
        datasets: Datasets::new(data_directory.into(), is_dev)?,
        translator: Translator::new(&model)?,
        full_precision_model,
        missed_target_count: 0,
    };
    for (name, measure) in GROUPS {
        if selected_groups.is_empty() || selected_groups.iter().any(|group| group == name) {
            measure(&mut evaluation)?;
        }
    }
    Ok(if evaluation.missed_target_count == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
