use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sidetalk::Language;
use sidetalk::context::Policy;
use sidetalk_eval::corpus::{Corpus, CorpusFormat, Dialogue, Turn};
use sidetalk_eval::raw::{ContextSource, RawTranslationOptions};
use sidetalk_eval::translate_chat;
use sidetalk_terminal::{OutputGuard, create_item_progress_bar};

use super::files::LineOutput;
use super::report::Report;
use super::window::WindowArguments;
use crate::translation::{TranslationArguments, explain_error};

/// Translate a corpus as `chat` does, and report BLEU and chrF for each direction
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sidetalk eval corpus dev.json --format bcontrast --output results"
)]
#[command(mut_arg("turns", |turns| turns.requires("raw")))]
pub struct Arguments {
    /// The corpus file; for parallel text, the source side
    file: PathBuf,
    /// The corpus format
    #[arg(long, value_name = "bcontrast|formality-bcontrast|wmt-chat|bmeld|parallel|tsv|jsonl|chat", value_parser = parse_format)]
    format: CorpusFormat,
    /// The target side of parallel text
    #[arg(long, value_name = "FILE")]
    target: Option<PathBuf>,
    /// For parallel text without document markers, a file with each line's document id
    #[arg(long, value_name = "FILE")]
    documents: Option<PathBuf>,
    /// The source language of parallel text and TSV
    #[arg(long, value_name = "LANGUAGE")]
    from: Option<Language>,
    /// The target language of parallel text and TSV
    #[arg(long, value_name = "LANGUAGE")]
    to: Option<Language>,
    /// For formality-bcontrast, the random seed that selects the informal dialogues [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Swap the source and target sides
    #[arg(long)]
    reverse: bool,
    /// The speakers whose previous turns are used as context
    #[arg(long, value_name = "none|own|other|both", default_value = "both")]
    context: Policy,
    /// Use each turn's reference as context, instead of the model's translation
    #[arg(long)]
    reference_context: bool,
    /// Decode greedily with the raw model: no placeholders, validation, retries or register control
    #[arg(long, conflicts_with_all = ["beam", "formality", "min_tokens", "max_tokens"])]
    raw: bool,
    /// With --raw, give each turn the context of another dialogue, as a control
    #[arg(long, requires = "raw", conflicts_with = "reference_context")]
    other_document: bool,
    #[command(flatten)]
    window: WindowArguments,
    /// The output directory for each direction's sources, translations and references, in COMET's
    /// input format
    #[arg(long, value_name = "DIRECTORY")]
    output: Option<PathBuf>,
    #[command(flatten)]
    translation: TranslationArguments,
}

fn parse_format(name: &str) -> serde_json::Result<CorpusFormat> {
    serde_json::from_value(name.to_lowercase().into())
}

pub fn run_command(arguments: Arguments) -> Result<Vec<Report>> {
    let Arguments { format, from, to, seed, .. } = arguments;
    let (target, documents) = (arguments.target.clone(), arguments.documents.clone());
    let path = arguments.file.clone();
    let corpus = Corpus { format, path, target, documents, from, to, seed };
    let mut dialogues = corpus.read()?;
    for Dialogue { turns } in dialogues.iter_mut().filter(|_| arguments.reverse) {
        *turns = turns.drain(..).map(Turn::into_reversed).collect();
    }
    let mut outputs = match &arguments.output {
        Some(output_directory) => {
            let guard = arguments.translation.model.create_output_guard(&[]);
            create_outputs(&guard.with_sources(corpus.list_files()), output_directory, &dialogues)?
        }
        None => BTreeMap::new(),
    };

    let translate = if arguments.raw { translate_raw } else { translate_corpus };
    let translations = translate(&arguments, &dialogues)?;
    let turns = dialogues.into_iter().flat_map(|dialogue| dialogue.turns);
    let mut directions: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (Turn { from, to, source, target, .. }, translation) in turns.zip(translations) {
        directions.entry((from, to)).or_default().push([source, translation, target]);
    }

    let mut reports = Vec::new();
    for ((from, to), rows) in directions {
        for (column, output) in outputs.remove(&(from, to)).into_iter().flatten().enumerate() {
            output.write_lines(rows.iter().map(|row| &row[column]))?;
        }
        let pairs: Vec<_> =
            rows.iter().map(|[_, translation, target]| (&**translation, &**target)).collect();
        let mut report = Report::new("turns", rows.len()).with_direction(from, to);
        report.add_scores(to, &pairs);
        reports.push(report);
    }
    Ok(reports)
}

/// Opens the files for the sources, translations and references of each direction in `dialogues`.
fn create_outputs(
    guard: &OutputGuard,
    output_directory: &Path,
    dialogues: &[Dialogue],
) -> Result<BTreeMap<(Language, Language), Vec<LineOutput>>> {
    fs::create_dir_all(output_directory)
        .with_context(|| format!("cannot create {}", output_directory.display()))?;
    let turns = dialogues.iter().flat_map(|dialogue| &dialogue.turns);
    let directions = BTreeSet::from_iter(turns.map(|turn| (turn.from, turn.to)));
    let outputs = directions.into_iter().map(|(from, to)| {
        let paths = ["sources", "translations", "references"]
            .map(|name| output_directory.join(format!("{from}-{to}.{name}.txt")));
        let outputs = paths.iter().map(|path| LineOutput::create(guard, path));
        Ok(((from, to), outputs.collect::<Result<_>>()?))
    });
    outputs.collect()
}

fn translate_corpus(arguments: &Arguments, dialogues: &[Dialogue]) -> Result<Vec<String>> {
    let (mut translator, mut options) = arguments.translation.create_translator()?;
    options.context = arguments.context;
    let mut translations = Vec::new();
    let progress = create_item_progress_bar("Translating", dialogues.len());
    for Dialogue { turns } in progress.wrap_iter(dialogues.iter()) {
        for text in translate_chat(&mut translator, &options, turns, arguments.reference_context) {
            translations.push(text.map_err(explain_error)?);
        }
    }
    Ok(translations)
}

fn translate_raw(arguments: &Arguments, dialogues: &[Dialogue]) -> Result<Vec<String>> {
    let model = arguments.translation.model.load_model()?;
    let mut worker = arguments.translation.model.create_worker(&model)?;
    let context_source = match (arguments.other_document, arguments.reference_context) {
        (true, _) => ContextSource::OtherDialogue,
        (_, true) => ContextSource::Reference,
        _ => ContextSource::Translated,
    };
    let options = RawTranslationOptions { policy: arguments.context, context_source, masks: None };
    let mut translator = arguments.window.create_translator(&model, &mut worker)?;
    Ok(translator.translate_dialogues(dialogues, options)?)
}
