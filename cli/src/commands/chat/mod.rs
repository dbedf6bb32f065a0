mod interactive;
mod snapshot;

use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use sidetalk::context::Policy;
use sidetalk::{Language, TranslationOptions, Translator};

use self::snapshot::{ChatState, open_snapshot_output};
use crate::input::LineReader;
use crate::output::print_json;
use crate::protocol::{Request, Response};
use crate::translation::TranslationArguments;

/// Fits a maximum-size message and its translation, with every character JSON-escaped.
const MAX_LINE_BYTES: usize = 16 << 20;

/// Translate a conversation, using each speaker's history as context
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sidetalk chat --languages en de
  sidetalk chat conversation.jsonl
  sidetalk chat more.jsonl --load chats.snapshot --save chats.snapshot
  echo '{\"speaker\":\"ana\",\"text\":\"Hast du Zeit?\",\"to\":\"en\"}' | sidetalk chat")]
pub struct Arguments {
    /// A JSON Lines file with one message per line [default: standard input; on a terminal, an
    /// interactive chat]
    file: Option<PathBuf>,
    /// The speakers whose previous turns are used as context
    #[arg(long, value_name = "none|own|other|both", default_value = "both")]
    context: Policy,
    /// The languages of the two speakers in an interactive chat
    #[arg(long, num_args = 2, value_name = "CODE", default_values = ["en", "de"])]
    languages: Vec<Language>,
    /// Start from a snapshot that --save or the library wrote
    #[arg(long, value_name = "FILE")]
    load: Option<PathBuf>,
    /// Save a snapshot of all conversations when the input ends. It contains message text
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// The maximum number of conversations. Above it, the least recently used one is evicted and
    /// named in the response's `evicted` field
    #[arg(long, value_name = "N", default_value = "10000")]
    max_conversations: NonZeroUsize,
    #[command(flatten)]
    translation: TranslationArguments,
}

pub fn run_command(arguments: Arguments) -> Result<()> {
    let lines = LineReader::open(arguments.file.as_deref(), MAX_LINE_BYTES)?;
    let max_conversations = arguments.max_conversations.get();
    let mut state = match &arguments.load {
        Some(path) => ChatState::load(path, max_conversations)
            .with_context(|| format!("cannot load {}", path.display()))?,
        None => ChatState::new(max_conversations),
    };
    // Open the output first, so that an invalid path fails before any state accumulates.
    let describe_save_error =
        || format!("cannot save {}", arguments.save.clone().unwrap_or_default().display());
    let inputs = Vec::from_iter(arguments.file.as_deref());
    let guard = arguments.translation.model.create_output_guard(&inputs);
    let output = arguments.save.as_deref().map(|path| open_snapshot_output(&guard, path));
    let output = output.transpose().with_context(describe_save_error)?;

    let (translator, options) = arguments.translation.create_translator()?;
    let options = TranslationOptions { context: arguments.context, ..options };
    let result = if arguments.file.is_none() && io::stdin().is_terminal() {
        let languages = [arguments.languages[0], arguments.languages[1]];
        interactive::run_chat(translator, &options, languages, lines, &mut state)
    } else {
        execute_requests(translator, &options, lines, &mut state)
    };
    // The state is valid after a failed line too.
    output.map(|file| state.save(file)).transpose().with_context(describe_save_error)?;
    result
}

fn execute_requests(
    mut translator: Translator,
    options: &TranslationOptions,
    lines: LineReader,
    state: &mut ChatState,
) -> Result<()> {
    let (mut failure_count, mut first_error) = (0, None);
    for line in lines {
        let (line, default_id) = (line?, state.generate_message_id());
        if line.text.as_ref().is_ok_and(|text| text.trim().is_empty()) {
            continue;
        }
        let text = line.text.map_err(|error| Response::from_error(error.into()));
        let request = text.and_then(|text| Request::parse(&text, &default_id, &[]));
        let response = match request {
            Ok(request) => {
                request.execute(&mut translator, options, &mut state.conversations, None)
            }
            Err(error_response) => *error_response,
        };
        if let Some(error) = response.error() {
            failure_count += 1;
            first_error.get_or_insert_with(|| format!("line {}: {error}", line.number));
        }
        print_json(&response)?;
    }
    match first_error {
        Some(first) if failure_count > 1 => {
            bail!("{failure_count} lines failed; the first is {first}")
        }
        Some(error) => bail!(error),
        None => Ok(()),
    }
}
