//! Interactive two-speaker chat on a terminal.

use std::io::{self, Write};

use anyhow::{Result, bail};
use sidetalk::{Language, Message, TranslationOptions, Translator};

use super::snapshot::ChatState;
use crate::input::LineReader;
use crate::model;
use crate::output::print_line;
use crate::translation::{explain_error, format_warnings};

/// Alternates between the two `languages` after each input line. An empty line skips a turn.
pub fn run_chat(
    mut translator: Translator,
    options: &TranslationOptions,
    languages: [Language; 2],
    mut lines: LineReader,
    state: &mut ChatState,
) -> Result<()> {
    let [first, second] =
        languages.map(|language| model::resolve_language(translator.model(), language));
    let (mut from, mut to) = (first?, second?);
    if from == to {
        bail!("--languages needs two different languages, but both are {from}");
    }
    let mut stderr = io::stderr();
    writeln!(
        stderr,
        "Take turns in {from} and {to}. An empty line passes the turn, and Ctrl-D ends the chat."
    )?;
    loop {
        write!(stderr, "{from}> ")?;
        let Some(line) = lines.next().transpose()? else { return Ok(writeln!(stderr)?) };
        let text = line.text?;
        if !text.trim().is_empty() {
            let mut message = Message::new(state.generate_message_id(), from.as_str(), text);
            message.from = Some(from);
            let (result, report) = state.conversations.update_conversation(None, |conversation| {
                translator.translate(conversation, &message, to, options)
            });
            for name in report.evicted.iter().flatten() {
                writeln!(stderr, "warning: --max-conversations evicted the conversation {name:?}")?;
            }
            let translation = result.map_err(explain_error)?;
            print_line(format!("{to}: {}", translation.text))?;
            if !translation.warnings.is_empty() {
                writeln!(stderr, "warning: {}", format_warnings(&translation.warnings))?;
            }
        }
        (from, to) = (to, from);
    }
}
