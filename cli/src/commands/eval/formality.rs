use std::iter::zip;
use std::path::PathBuf;

use serde_json::json;
use sidetalk::Language;
use sidetalk::context::Policy;
use sidetalk_eval::corpus::{Corpus, CorpusFormat, Dialogue, Turn};
use sidetalk_eval::formality::{Baseline, FormalityResults};
use sidetalk_eval::raw::RawTranslationOptions;

use super::files::LineOutput;
use super::report::Report;
use super::window::WindowArguments;
use crate::model::ModelArguments;

/// Measure du/Sie accuracy without register control on Formality-BConTrasT, with baselines
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sidetalk eval formality dev.json --model mine.gguf")]
pub struct Arguments {
    /// One of BConTrasT's JSON files
    file: PathBuf,
    /// The random seed that selects the informal dialogues
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The speakers whose previous turns are used as context
    #[arg(long, value_name = "none|own|other|both", default_value = "both")]
    context: Policy,
    /// The output file for the rewritten corpus, as JSON Lines
    #[arg(long, value_name = "FILE")]
    corpus: Option<PathBuf>,
    #[command(flatten)]
    window: WindowArguments,
    #[command(flatten)]
    model: ModelArguments,
}

pub fn run_command(arguments: Arguments) -> anyhow::Result<Vec<Report>> {
    let Arguments { file, seed, .. } = arguments;
    let dialogues =
        Corpus { seed: Some(seed), ..Corpus::new(CorpusFormat::FormalityBcontrast, &file) }
            .read()?;
    if let Some(path) = &arguments.corpus {
        let guard = arguments.model.create_output_guard(&[]).with_sources([file]);
        LineOutput::create(&guard, path)?.write_lines(format_json_lines(&dialogues))?;
    }
    let model = arguments.model.load_model()?;
    let mut worker = arguments.model.create_worker(&model)?;
    let mut translator = arguments.window.create_translator(&model, &mut worker)?;
    let mut translate = |policy| {
        let options = RawTranslationOptions { policy, ..Default::default() };
        translator.translate_dialogues(&dialogues, options)
    };
    let (with_context, without_context) = (translate(arguments.context)?, translate(Policy::None)?);

    let baselines = [
        ("always-sie", Baseline::Formal),
        ("always-du", Baseline::Informal),
        ("random", Baseline::Random { seed }),
        ("rules", Baseline::Rules { turn_count: translator.context_turn_count() }),
    ];
    let baselines = baselines.map(|(name, baseline)| {
        (name, baseline.rewrite_translations(&dialogues, &without_context))
    });
    let systems =
        [("model", with_context), ("no-context", without_context)].into_iter().chain(baselines);
    let german: Language = "de".parse()?;
    let reports = systems.map(|(name, translations)| {
        let turns = zip(dialogues.iter().flat_map(|dialogue| &dialogue.turns), &translations);
        let replies = turns.filter(|(turn, _)| turn.to == german);
        let pairs = Vec::from_iter(replies.map(|(turn, text)| (&**text, &*turn.target)));
        let results = FormalityResults::new(&dialogues, &translations);
        let mut report = Report::new("turns", results.correct.len()).with_label("system", name);
        report.add_metric("decided", results.decided_count);
        report.add_metric("matched_accuracy", results.compute_matched_accuracy());
        report.add_accuracy(&results.correct, None);
        report.add_scores(german, &pairs);
        report
    });
    Ok(reports.collect())
}

fn format_json_lines(dialogues: &[Dialogue]) -> impl Iterator<Item = String> {
    zip(dialogues, 1_usize..).flat_map(|(dialogue, number)| {
        dialogue.turns.iter().map(move |Turn { speaker, from, to, source, target }| {
            let line = json!({
                "conversation": number.to_string(), "speaker": speaker, "from": from, "to": to,
                "text": source, "translation": target,
            });
            line.to_string()
        })
    })
}
