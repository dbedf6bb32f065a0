//! Preservation of protected spans that are inserted into corpus messages.

use std::iter::zip;

use sidetalk::internal::testing::TinyModel;
use sidetalk::{TranslationOptions, Translator};

use crate::evaluation::Target::{self, AtLeast, AtMost};
use crate::evaluation::{Evaluation, compute_chrf, translate_texts};

/// One example of each span type per line.
const SPANS: &str = include_str!("../../tests/data/spans.txt");

/// Inserts one to three distinct spans at random word boundaries. Returns the text and the spans.
fn insert_spans(rng: &mut fastrand::Rng, text: &str) -> (String, Vec<&'static str>) {
    let mut words: Vec<&str> = text.split(' ').collect();
    let span_count = rng.usize(1..=3);
    let spans = rng.choose_multiple(SPANS.lines().filter(|span| !text.contains(span)), span_count);
    for span in &spans {
        words.insert(rng.usize(..=words.len()), span);
    }
    (words.join(" "), spans)
}

/// Prints and counts the `outputs` that do not contain each of their `spans` exactly once.
fn count_failures(outputs: &[String], spans: &[Vec<&str>]) -> f64 {
    zip(outputs, spans)
        .filter(|(text, spans)| spans.iter().any(|span| text.matches(span).count() != 1))
        .inspect(|(text, spans)| eprintln!("{spans:?} in {text:?}"))
        .count() as f64
}

pub fn measure_span_preservation(evaluation: &mut Evaluation) -> anyhow::Result<()> {
    let count = if evaluation.datasets.is_dev { 500 } else { 1500 };
    let mut rng = fastrand::Rng::with_seed(evaluation.datasets.is_dev.into());
    let mut untrained = Translator::new(&TinyModel::default().load()?)?;
    let options = TranslationOptions::default();
    let short_options = TranslationOptions { max_tokens: Some(24), ..options.clone() };
    let all_turns = evaluation.datasets.read_bcontrast_turns()?;
    for direction @ [from, to] in evaluation.datasets.list_directions() {
        let turns = all_turns.iter().filter(|turn| turn.from == from).take(count);
        let sources = Vec::from_iter(turns.clone().map(|turn| &turn.source));
        let references = Vec::from_iter(turns.map(|turn| &turn.target).cycle().take(count));
        let baseline = translate_texts(&mut evaluation.translator, &sources, direction, &options)?;
        let baseline = Vec::from_iter(baseline.iter().cycle().take(count));
        let (messages, spans): (Vec<String>, Vec<Vec<&str>>) =
            sources.iter().cycle().take(count).map(|text| insert_spans(&mut rng, text)).unzip();

        let outputs = translate_texts(&mut evaluation.translator, &messages, direction, &options)?;
        let random_outputs = translate_texts(&mut untrained, &messages, direction, &short_options)?;
        let stripped = Vec::from_iter(zip(&outputs, &spans).map(|(text, spans)| {
            spans.iter().fold(text.clone(), |text, span| text.replace(span, ""))
        }));
        let baseline_chrf = compute_chrf(&baseline, &references);
        for (label, value, target) in [
            ("with one lost, doubled or altered", count_failures(&outputs, &spans), AtMost(0.0)),
            ("the same on random weights", count_failures(&random_outputs, &spans), AtMost(0.0)),
            ("chrF without spans", baseline_chrf, Target::None),
            (
                "chrF of the rest",
                compute_chrf(&stripped, &references),
                AtLeast(baseline_chrf - 2.0),
            ),
        ] {
            let label = format!("Spans, {count} messages {from}-{to}: {label}");
            evaluation.report_metric(&label, value, target);
        }
    }
    Ok(())
}
