//! Reads the input and the corrected output of `sidetalk chat` as a corpus.

use std::collections::HashMap;
use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use sidetalk::Language;
use sidetalk::internal::text::check_translation;

use super::chats::format_id;
use super::dialogue::{Dialogue, Turn, group_turns};
use crate::file::{ReadError, read_json_records};

/// An identifier is a JSON string or number.
#[derive(Deserialize)]
struct Request {
    conversation: Option<Value>,
    id: Option<Value>,
    speaker: Option<Value>,
    text: Option<String>,
    preview: Option<bool>,
    delete: Option<Value>,
    forget: Option<Value>,
}

#[derive(Deserialize)]
struct Response {
    conversation: Option<Value>,
    id: Option<Value>,
    status: Status,
    text: Option<String>,
    from: Option<Language>,
    to: Option<Language>,
    #[serde(default)]
    warnings: Vec<IgnoredAny>,
}

/// An unknown status is an error, since a typo in an edited log would silently drop its message.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Status {
    has_translation: bool,
}

impl TryFrom<String> for Status {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.trim().to_lowercase().as_str() {
            "translated" | "remembered" => Ok(Self { has_translation: true }),
            "unchanged" | "deleted" | "needs_language" | "error" => {
                Ok(Self { has_translation: false })
            }
            _ => Err(format!("`status` is {name:?}, which `sidetalk chat` does not write")),
        }
    }
}

/// The conversation and the id of a message.
type MessageKey = (String, String);

struct Message {
    speaker: String,
    text: String,
}

/// Pairs the last version of each message with its last translation. Omits deleted messages,
/// messages without a translation, and translations with warnings that still fail the checks.
pub(super) fn read_chat_log(input: &Path, output: &Path) -> Result<Vec<Dialogue>, ReadError> {
    let responses = read_json_records::<Response>(output)?.into_iter().map(|(_, response)| {
        ((format_id(&response.conversation), format_id(&response.id)), response)
    });
    let responses: HashMap<MessageKey, Response> = responses.collect();
    let turns = read_messages(input)?.into_iter().filter_map(|(key, Message { speaker, text })| {
        let Response { status, text: target, from, to, warnings, .. } = responses.get(&key)?;
        let (target, from, to) = (target.as_ref()?, (*from)?, (*to)?);
        let is_usable = status.has_translation
            && (warnings.is_empty() || check_translation(&text, from, target, to).is_empty());
        let turn = Turn::try_new(&speaker, [from, to], &text, target).ok()?;
        is_usable.then_some((key.0, turn))
    });
    Ok(group_turns(turns.collect()))
}

/// Replays the requests at `path`, and returns the remaining messages in order.
fn read_messages(path: &Path) -> Result<IndexMap<MessageKey, Message>, ReadError> {
    // A deleted message leaves `None`, because removal from an ordered map takes linear time.
    let mut conversations: IndexMap<String, IndexMap<String, Option<Message>>> = IndexMap::new();
    for (line_number, request) in read_json_records::<Request>(path)? {
        let messages = conversations.entry(format_id(&request.conversation)).or_default();
        if request.delete.is_some() {
            messages.entry(format_id(&request.delete)).and_modify(|message| *message = None);
        } else if request.forget.is_some() {
            let speaker = format_id(&request.forget);
            messages
                .retain(|_, message| message.as_ref().is_some_and(|kept| kept.speaker != speaker));
        } else if let Some(text) = request.text.filter(|_| request.preview != Some(true)) {
            let id = request.id.or_else(|| Some(format!("line-{line_number}").into()));
            let speaker = format_id(&request.speaker);
            messages.insert(format_id(&id), Some(Message { speaker, text }));
        }
    }
    let messages = conversations.into_iter().flat_map(|(conversation, messages)| {
        let messages = messages.into_iter();
        messages.filter_map(move |(id, message)| Some(((conversation.clone(), id), message?)))
    });
    Ok(messages.collect())
}
