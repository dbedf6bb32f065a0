use std::iter::zip;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use sidetalk::Language;
use sidetalk_eval::metrics::run_randomization_test;
use sidetalk_eval::read_lines;

use super::files::read_aligned_lines;
use super::report::{Report, list_metrics};

/// Compute BLEU and chrF for a file of translations from any system
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sidetalk eval text ours.txt references.txt --to de --against theirs.txt"
)]
pub struct Arguments {
    /// The translations, one per line
    translations: PathBuf,
    /// The references, one per line
    references: PathBuf,
    /// The target language, which selects the BLEU tokenizer
    #[arg(long, value_name = "LANGUAGE")]
    to: Language,
    /// Another system's translations, for a significance test
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
}

pub fn run_command(arguments: Arguments) -> Result<Report> {
    let references = read_lines(&arguments.references)?;
    ensure!(!references.is_empty(), "{} is empty", arguments.references.display());
    let translations = read_aligned_lines(&arguments.translations, references.len())?;
    let pairs: Vec<_> =
        zip(&translations, &references).map(|(text, reference)| (&**text, &**reference)).collect();
    let mut report = Report::new("lines", pairs.len());
    report.add_scores(arguments.to, &pairs);

    let Some(path) = &arguments.against else { return Ok(report) };
    let baseline = read_aligned_lines(path, pairs.len())?;
    for (name, metric) in list_metrics(arguments.to) {
        let segments: Vec<_> = zip(&pairs, &baseline)
            .map(|(&(first, reference), second)| {
                [first, second].map(|text| metric.count_ngrams(text, reference))
            })
            .collect();
        let baseline_statistics = segments.iter().map(|&[_, second]| second).sum();
        report.add_metric(&format!("{name}_against"), metric.compute_score(&baseline_statistics));
        report.add_metric(&format!("{name}_p"), run_randomization_test(metric, &segments));
    }
    Ok(report)
}
