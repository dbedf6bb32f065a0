//! Readers for JSON dialogue formats.

use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use sidetalk::Language;

use super::dialogue::{Dialogue, Turn, group_turns, parse_languages};
use crate::file::{ReadError, parse_json, read_json_records, read_text};

#[derive(Deserialize)]
struct Utterance {
    speaker: String,
    source: String,
    target: String,
}

/// Validated during deserialization, so that an error includes the line number.
#[derive(Deserialize)]
#[serde(try_from = "Utterance")]
struct BcontrastTurn(Turn);

impl TryFrom<Utterance> for BcontrastTurn {
    type Error = String;

    fn try_from(Utterance { speaker, source, target }: Utterance) -> Result<Self, Self::Error> {
        let speaker = speaker.trim().to_lowercase();
        let codes = match speaker.as_str() {
            "agent" => ["en", "de"],
            "customer" => ["de", "en"],
            _ => return Err(format!("speaker {speaker:?} is neither \"agent\" nor \"customer\"")),
        };
        Turn::try_new(&speaker, parse_languages(codes), &source, &target).map(Self)
    }
}

pub(super) fn read_bcontrast(path: &Path) -> Result<Vec<Dialogue>, ReadError> {
    let dialogues: IndexMap<String, Vec<BcontrastTurn>> = parse_json(path, 1, &read_text(path)?)?;
    let dialogues = dialogues.into_values().filter(|turns| !turns.is_empty());
    Ok(dialogues
        .map(|turns| Dialogue { turns: turns.into_iter().map(|turn| turn.0).collect() })
        .collect())
}

#[derive(Deserialize)]
struct Message {
    conversation: Option<Value>,
    speaker: Value,
    text: String,
    translation: String,
    from: Language,
    to: Language,
}

pub(super) fn read_json_lines(path: &Path) -> Result<Vec<Dialogue>, ReadError> {
    let turns = read_json_records(path)?.into_iter().map(|(line_number, message)| {
        let Message { conversation, speaker, text, translation, from, to } = message;
        let turn = Turn::try_new(&format_id(&Some(speaker)), [from, to], &text, &translation)
            .map_err(|reason| ReadError::at_line(path, line_number, reason))?;
        Ok((format_id(&conversation), turn))
    });
    turns.collect::<Result<_, _>>().map(group_turns)
}

/// Formats an identifier, which is a JSON string or number.
pub(super) fn format_id(id: &Option<Value>) -> String {
    match id {
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
        None => String::new(),
    }
}
