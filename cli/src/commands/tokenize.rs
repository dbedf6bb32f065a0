use std::path::PathBuf;

use anyhow::{Context, Result};
use sidetalk::{Language, MAX_MESSAGE_BYTES};

use crate::input::{Line, LineReader};
use crate::model::{ModelArguments, resolve_language};
use crate::output::print_json;

/// Print the encoder's input ids for each line, as a JSON array
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sidetalk tokenize --lang en < lines.txt")]
pub struct Arguments {
    /// The input file [default: standard input]
    file: Option<PathBuf>,
    /// The text's language
    #[arg(long, value_name = "LANGUAGE")]
    lang: Language,
    /// Print the pieces instead of their ids
    #[arg(long)]
    pieces: bool,
    #[command(flatten)]
    model: ModelArguments,
}

pub fn run_command(arguments: Arguments) -> Result<()> {
    let model = arguments.model.load_model()?;
    let language = resolve_language(&model, arguments.lang)?;
    let tokenizer = model.tokenizer();
    for line in LineReader::open(arguments.file.as_deref(), MAX_MESSAGE_BYTES)? {
        let Line { number, text } = line?;
        let text = text.with_context(|| format!("line {number}"))?;
        let tokens = model.build_prompt(language, language, &tokenizer.encode(&text))?.source;
        if arguments.pieces {
            print_json(&Vec::from_iter(tokens.iter().map(|&token| tokenizer.get_piece(token))))?;
        } else {
            print_json(&tokens)?;
        }
    }
    Ok(())
}
