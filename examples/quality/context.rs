//! The effects of context, quantization and letter case on translation quality.

use sidetalk::context::Policy;
use sidetalk::internal::text::split_sentences;
use sidetalk::{Translation, TranslationOptions, Translator};
use sidetalk_eval::corpus::Turn;
use sidetalk_eval::metrics::Metric;

use crate::evaluation::Target::{self, AtLeast, AtMost};
use crate::evaluation::{
    Evaluation, compute_chrf, to_percentage, translate_dialogues, translate_texts,
};

/// The number of turns per direction that are recased.
const CASING_TURN_COUNT: usize = 500;

pub fn measure_context(evaluation: &mut Evaluation) -> anyhow::Result<()> {
    let dialogues = evaluation.datasets.read_bcontrast()?;
    let turns: Vec<&Turn> = dialogues.iter().flat_map(|dialogue| &dialogue.turns).collect();
    let options = TranslationOptions::default();
    let without_context = TranslationOptions { context: Policy::None, ..options.clone() };
    let outputs = translate_dialogues(&mut evaluation.translator, &dialogues, &options)?;
    let baseline = translate_dialogues(&mut evaluation.translator, &dialogues, &without_context)?;
    let f32_outputs = match &evaluation.full_precision_model {
        Some(model) => {
            Some(translate_dialogues(&mut Translator::new(model)?, &dialogues, &options)?)
        }
        None => None,
    };

    for [from, to] in evaluation.datasets.list_directions() {
        let indices = (0..turns.len()).filter(|&index| turns[index].from == from);
        let score_outputs = |metric: Metric, outputs: &[Translation]| {
            let get_pair = |index: usize| (&*outputs[index].text, &*turns[index].target);
            metric.score_corpus(indices.clone().map(get_pair))
        };
        let count_turns =
            |predicate: &dyn Fn(&usize) -> bool| indices.clone().filter(predicate).count();
        let mut report_metric = |label, value, target| {
            evaluation.report_metric(&format!("BConTrasT {from}-{to}: {label}"), value, target)
        };
        let chrf = score_outputs(Metric::Chrf, &outputs);
        let baseline_chrf = score_outputs(Metric::Chrf, &baseline);
        report_metric("BLEU", score_outputs(Metric::bleu(to), &outputs), Target::None);
        report_metric("chrF without context", baseline_chrf, Target::None);
        report_metric("chrF", chrf, AtLeast(baseline_chrf - 0.3));
        if let Some(f32_outputs) = &f32_outputs {
            let chrf_loss = score_outputs(Metric::Chrf, f32_outputs) - chrf;
            report_metric("chrF lost against f32", chrf_loss, AtMost(0.3));
        }
        let context_count = count_turns(&|&index| !outputs[index].context.is_empty());
        let context_rate = to_percentage(context_count, indices.clone().count());
        report_metric("% of turns with context", context_rate, AtLeast(10.0));
        let empty_count = count_turns(&|&index| outputs[index].text.trim().is_empty());
        report_metric("empty outputs", empty_count as f64, AtMost(0.0));
        let leak_count = count_turns(&|&index| has_leak(&turns, &outputs, &baseline, index));
        report_metric("outputs that leak context", leak_count as f64, AtMost(0.0));
    }
    let warning_count = outputs.iter().filter(|output| !output.warnings.is_empty()).count();
    let warning_rate = to_percentage(warning_count, outputs.len());
    evaluation.report_metric("BConTrasT: % of turns with a warning", warning_rate, AtMost(4.0));
    Ok(())
}

/// Whether output `index` adds a sentence of the two previous turns to its context-free `baseline`.
fn has_leak(
    turns: &[&Turn],
    outputs: &[Translation],
    baseline: &[Translation],
    index: usize,
) -> bool {
    let (to, text, baseline) = (turns[index].to, &outputs[index].text, &baseline[index].text);
    let previous_texts = (index.saturating_sub(2)..index).map(|index| {
        if turns[index].to == to { &outputs[index].text } else { &turns[index].source }
    });
    previous_texts.flat_map(|text| split_sentences(text, to)).any(|sentence| {
        sentence.contains(' ')
            && text.contains(sentence)
            && !baseline.contains(sentence)
            && text.len() > baseline.len() + sentence.len() / 2
    })
}

fn trim_terminators(text: &str) -> String {
    text.trim_end_matches(['.', '?', '!']).to_owned()
}

pub fn measure_casing(evaluation: &mut Evaluation) -> anyhow::Result<()> {
    type Transform = fn(&str) -> String;
    let transforms: [(&str, Transform); 4] = [
        ("unchanged", str::to_owned),
        ("lower case", str::to_lowercase),
        ("capitals", str::to_uppercase),
        ("lower case, no last mark", |text| trim_terminators(&text.to_lowercase())),
    ];
    let options = TranslationOptions::default();
    let fold_case = |text: &String| trim_terminators(&text.to_uppercase());
    for [from, to] in evaluation.datasets.list_directions() {
        let mut turns = evaluation.datasets.read_bcontrast_turns()?;
        turns.retain(|turn| turn.from == from);
        turns.truncate(CASING_TURN_COUNT);
        let references: Vec<String> = turns.iter().map(|turn| fold_case(&turn.target)).collect();
        for (name, transform) in transforms {
            let sources: Vec<String> = turns.iter().map(|turn| transform(&turn.source)).collect();
            let outputs =
                translate_texts(&mut evaluation.translator, &sources, [from, to], &options)?;
            let chrf = compute_chrf(&Vec::from_iter(outputs.iter().map(fold_case)), &references);
            let label = format!("BConTrasT {from}-{to}: caseless chrF, {name}");
            evaluation.report_metric(&label, chrf, Target::None);
        }
    }
    Ok(())
}
