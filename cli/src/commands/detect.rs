use std::path::PathBuf;

use anyhow::{Context, Result};
use sidetalk::text::{LanguagePrior, detect_language};
use sidetalk::{Language, MAX_MESSAGE_BYTES};

use crate::input::{Line, LineReader};
use crate::model::open_model;
use crate::output::print_line;

/// Print the language code of each line, or "und" if it is undetermined
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sidetalk detect < lines.txt
  sidetalk detect --languages de,tr --model m2m100-418m lines.txt")]
pub struct Arguments {
    /// The input file [default: standard input]
    file: Option<PathBuf>,
    /// The languages that the lines are likely to be in
    #[arg(long, value_name = "LANGUAGES", value_delimiter = ',')]
    languages: Vec<Language>,
    /// Detect only the languages of this model [default: all of M2M100's]
    #[arg(long, value_name = "FILE|NAME")]
    model: Option<PathBuf>,
}

pub fn run_command(arguments: Arguments) -> Result<()> {
    let model = arguments.model.as_deref().map(open_model).transpose()?;
    let prior = LanguagePrior {
        likely: &arguments.languages,
        supported: model.as_ref().map(|model| &model.info().languages[..]),
        ..LanguagePrior::default()
    };
    for line in LineReader::open(arguments.file.as_deref(), MAX_MESSAGE_BYTES)? {
        let Line { number, text } = line?;
        let text = text.with_context(|| format!("line {number}"))?;
        let language = detect_language(&text, &prior).and_then(|language| match &model {
            Some(model) => model.resolve_language(language).ok(),
            None => Some(language),
        });
        print_line(language.as_ref().map_or("und", Language::as_str))?;
    }
    Ok(())
}
