//! Reads monolingual text as dialogues whose turns have no target yet.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use sidetalk::Language;
use sidetalk::text::{LanguagePrior, detect_language};
use sidetalk_documents::{Document, Format};
use sidetalk_eval::corpus::{Dialogue, Turn};
use sidetalk_eval::{ReadError, read_text};

use crate::recipe::MonolingualCorpus;

/// The number of lines that distinguish a WhatsApp export from plain text.
const DETECTION_LINE_COUNT: usize = 50;

/// Plain text has one message per line. Its lines are independent, unless empty lines separate
/// dialogues or documents. Other formats are selected by their extension.
pub fn read_dialogues(corpus: &MonolingualCorpus) -> Result<Vec<Dialogue>, ReadError> {
    let MonolingualCorpus { ref path, from, to } = *corpus;
    let format = Format::from_path(path).unwrap_or(Format::Auto);
    let text = (format == Format::Auto).then(|| read_text(path)).transpose()?;
    let is_chat = |text: &str| {
        let first_lines = text.split_inclusive('\n').take(DETECTION_LINE_COUNT).collect();
        Document::parse(first_lines, format).is_ok_and(|start| start.is_chat())
    };
    let dialogues = match text.filter(|text| !is_chat(text)) {
        Some(text) => split_plain_text(&text, [from, to]),
        None => {
            read_document(path, format, [from, to]).map_err(|error| ReadError::new(path, error))?
        }
    };
    let dialogues = dialogues.into_iter().filter(|turns| !turns.is_empty());
    let dialogues = Vec::from_iter(dialogues.map(|turns| Dialogue { turns }));
    if dialogues.is_empty() {
        return Err(ReadError::new(path, format!("the file contains no text in {from} or {to}")));
    }
    Ok(dialogues)
}

fn create_turn(speaker: &str, [from, to]: [Language; 2], text: &str) -> Turn {
    Turn { speaker: speaker.to_owned(), from, to, source: text.to_owned(), target: String::new() }
}

fn split_plain_text(text: &str, direction: [Language; 2]) -> Vec<Vec<Turn>> {
    let lines = Vec::from_iter(text.trim().lines().map(str::trim));
    let max_turns = if lines.contains(&"") { usize::MAX } else { 1 };
    let groups = lines.split(|line| line.is_empty()).flat_map(|group| group.chunks(max_turns));
    let to_turns =
        |lines: &[&str]| lines.iter().map(|line| create_turn("", direction, line)).collect();
    groups.map(to_turns).collect()
}

/// A chat may mix languages: its messages in `to` are translated into `from`, and those in any
/// third language are omitted.
fn read_document(
    path: &Path,
    format: Format,
    [from, to]: [Language; 2],
) -> anyhow::Result<Vec<Vec<Turn>>> {
    format.check_size(path.metadata()?.len())?;
    let document = Document::from_bytes(fs::read(path)?, format, None)?;
    let (mut dialogues, mut turns) = (Vec::new(), Vec::new());
    let (likely, mut speaker_languages) = (&[from.primary(), to.primary()], HashMap::new());
    for (speaker, text, starts_chat) in document.list_messages() {
        dialogues.extend(starts_chat.then(|| std::mem::take(&mut turns)));
        let mut language = Some(from);
        if document.is_chat() {
            let previous = speaker_languages.get(speaker).copied();
            let prior = LanguagePrior { speaker: previous, likely, ..LanguagePrior::default() };
            language = detect_language(&text, &prior);
            speaker_languages.extend(language.map(|language| (speaker, language)));
        }
        let is_match =
            |[source, _]: &[Language; 2]| language.map(Language::primary) == Some(source.primary());
        let direction = [[from, to], [to, from]].into_iter().find(is_match);
        turns.extend(direction.map(|direction| create_turn(speaker, direction, &text)));
    }
    dialogues.push(turns);
    Ok(dialogues)
}
