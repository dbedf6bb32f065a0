use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use sidetalk::{TranslationOptions, Translator};
use sidetalk_eval::contrastive::{ContrastiveSet, is_correct};
use sidetalk_terminal::create_item_progress_bar;

use super::files::{LineOutput, read_aligned_lines};
use super::report::Report;
use super::window::WindowArguments;
use crate::model::{ModelArguments, resolve_language};
use crate::translation::explain_error;

/// Measure how often the correct translation outscores all contrastive ones; a tie is an error
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sidetalk eval contrastive contrapro --context other-document")]
pub struct Arguments {
    /// The ContraPro directory, or one of the JSON files of Voita et al.
    set: PathBuf,
    /// The source of the target-side context
    #[arg(long, value_enum, ignore_case = true, default_value_t = TargetContext::Reference)]
    context: TargetContext,
    /// The output file for each group's scores, with the correct translation first
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Another system's scores file, for a significance test
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    #[command(flatten)]
    window: WindowArguments,
    #[command(flatten)]
    model: ModelArguments,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum TargetContext {
    /// The reference translations
    Reference,
    /// The model's own translations
    Translated,
    /// No context
    None,
    /// Another group's sentences with their references, as a control
    OtherDocument,
}

pub fn run_command(arguments: Arguments) -> Result<Report> {
    let mut set = ContrastiveSet::read(&arguments.set)?;
    let (from, to, group_count) = (set.from, set.to, set.groups.len());
    let guard = arguments.model.create_output_guard(&Vec::from_iter(arguments.against.as_deref()));
    let guard = guard.with_sources(ContrastiveSet::list_files(&arguments.set));
    let output = arguments.output.map(|path| LineOutput::create(&guard, &path)).transpose()?;
    let against = arguments.against.map(|path| read_results(&path, group_count)).transpose()?;
    let model = arguments.model.load_model()?;
    let mut worker = arguments.model.create_worker(&model)?;
    let mut translator = arguments.window.create_translator(&model, &mut worker)?;
    for language in [from, to] {
        resolve_language(&model, language)?;
    }

    match arguments.context {
        TargetContext::Reference => {}
        TargetContext::None => set = set.without_context(),
        TargetContext::OtherDocument => set = set.with_other_context(),
        TargetContext::Translated => {
            let mut translator =
                Translator::with_decoder(&model, arguments.model.create_worker(&model)?);
            let contexts = set.groups.iter_mut().map(|group| &mut group.context);
            for (source, target) in
                create_item_progress_bar("Translating", group_count).wrap_iter(contexts).flatten()
            {
                let translations =
                    translator.translate_texts(&[source], from, to, &TranslationOptions::default());
                *target = translations.map_err(explain_error)?.remove(0).text;
            }
        }
    }

    let scores =
        create_item_progress_bar("Scoring", group_count).wrap_iter(translator.score_groups(&set));
    let scores = scores.collect::<Result<Vec<_>, _>>()?;
    if let Some(output) = output {
        let format_scores =
            |scores: &Vec<f32>| Vec::from_iter(scores.iter().map(f32::to_string)).join(" ");
        output.write_lines(scores.iter().map(format_scores))?;
    }
    let correct = Vec::from_iter(scores.iter().map(|scores| is_correct(scores)));
    let mut report = Report::new("groups", group_count).with_direction(from, to);
    report.add_accuracy(&correct, against.as_deref());
    for (category, accuracy) in set.compute_accuracy_by_category(&correct) {
        report.add_metric(&category, accuracy);
    }
    Ok(report)
}

fn read_results(path: &Path, group_count: usize) -> Result<Vec<bool>> {
    let parse_result = |(line, number): (&String, usize)| {
        let scores = line.split_whitespace().map(str::parse).collect::<Result<Vec<f32>, _>>();
        let scores = scores.ok().filter(|scores| scores.len() > 1);
        let scores = scores.ok_or_else(|| {
            anyhow!("{}, line {number}: expected two or more scores", path.display())
        })?;
        Ok(is_correct(&scores))
    };
    read_aligned_lines(path, group_count)?.iter().zip(1..).map(parse_result).collect()
}
