use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use sidetalk::{Formality, Language};
use sidetalk_eval::metrics::{RegisterMatch, match_register};
use sidetalk_eval::read_lines;
use sidetalk_terminal::create_item_progress_bar;

use super::files::{LineOutput, read_aligned_lines};
use super::report::Report;
use crate::translation::{TranslationArguments, explain_error};

/// Measure how often translations match --formality, on files in CoCoA-MT's format
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sidetalk eval register test.en formal.de informal.de --from en --to de --formality informal"
)]
pub struct Arguments {
    /// The source sentences, one per line
    sources: PathBuf,
    /// The formal references, with register-specific phrases between [F] and [/F]
    formal: PathBuf,
    /// The informal references, annotated in the same way
    informal: PathBuf,
    /// The source language
    #[arg(long, value_name = "LANGUAGE")]
    from: Language,
    /// The target language
    #[arg(long, value_name = "LANGUAGE")]
    to: Language,
    /// The output file for the translations
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Another system's translations, for a significance test
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    #[command(flatten)]
    translation: TranslationArguments,
}

pub fn run_command(arguments: Arguments) -> Result<Report> {
    let Arguments { from, to, .. } = arguments;
    let sources = read_lines(&arguments.sources)?;
    let read_references = |path: &PathBuf| read_aligned_lines(path, sources.len());
    let (formal, informal) =
        (read_references(&arguments.formal)?, read_references(&arguments.informal)?);
    for (path, lines) in [(&arguments.formal, &formal), (&arguments.informal, &informal)] {
        let has_markers = lines.iter().any(|line| line.contains("[F]"));
        ensure!(has_markers, "{} marks no phrase with [F]", path.display());
    }
    let against = arguments.against.as_ref().map(read_references).transpose()?;
    let references = [&arguments.formal, &arguments.informal].into_iter().chain(&arguments.against);
    let references = Vec::from_iter(references.map(PathBuf::as_path));
    let guard = arguments.translation.model.create_output_guard(&references);
    let guard = guard.with_sources([&arguments.sources]);
    let output = arguments.output.map(|path| LineOutput::create(&guard, &path)).transpose()?;
    let (mut translator, options) = arguments.translation.create_translator()?;
    let expected = match options.formality {
        Formality::Formal => RegisterMatch::Formal,
        Formality::Informal => RegisterMatch::Informal,
        Formality::Auto => {
            bail!("the expected register is missing; set --formality formal or informal")
        }
    };

    let mut translations = Vec::new();
    for source in create_item_progress_bar("Translating", sources.len()).wrap_iter(sources.iter()) {
        let texts =
            translator.translate_texts(&[source], from, to, &options).map_err(explain_error)?;
        translations.extend(texts.into_iter().map(|translation| translation.text));
    }
    if let Some(output) = output {
        output.write_lines(translations.iter())?;
    }

    let match_registers = |texts: &[String]| -> Vec<_> {
        let rows = texts.iter().zip(&formal).zip(&informal);
        rows.map(|((text, formal), informal)| match_register(text, formal, informal)).collect()
    };
    let check_registers = |texts: &[String]| {
        Vec::from_iter(match_registers(texts).into_iter().map(|actual| actual == expected))
    };
    let mut report = Report::new("lines", sources.len()).with_direction(from, to);
    let registers = match_registers(&translations);
    let count_matches = |kind| registers.iter().filter(|&&actual| actual == kind).count();
    let decided_count =
        count_matches(RegisterMatch::Formal) + count_matches(RegisterMatch::Informal);
    report.add_metric("decided", decided_count);
    let matched_accuracy = 100.0 * count_matches(expected) as f64 / decided_count as f64;
    report.add_metric("matched_accuracy", matched_accuracy);
    let baseline = against.map(|texts| check_registers(&texts));
    report.add_accuracy(&check_registers(&translations), baseline.as_deref());
    Ok(report)
}
