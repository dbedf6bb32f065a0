//! Parser for Telegram's JSON export of a chat or an account.
//!
//! A message's `text` is a string or an array of strings and entities, and `text_entities`
//! duplicates it. All messages are extracted into one string, with NUL-delimited tags at entity
//! boundaries. Only those two fields of changed messages are reserialized.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::Range;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};
use sidetalk::EntityKind;

use crate::error::DocumentError;
use crate::patch::PatchedText;
use crate::unit::{TagKind, UnitBuilder};

/// Entity types that are translated. All others, such as mentions and code, are protected.
const TRANSLATED_ENTITY_TYPES: [&str; 8] =
    ["plain", "bold", "italic", "underline", "strikethrough", "spoiler", "text_link", "blockquote"];
const ENTITY_END: &str = "\0\0";
const MESSAGE_END: &str = "\0.\0\n";

pub struct TelegramExport {
    json: String,
    messages: Vec<Message>,
}

#[derive(Default)]
struct Message {
    /// Byte range in the extracted text.
    range: Range<usize>,
    id: Option<i64>,
    reply_to: Option<i64>,
    speaker: String,
    starts_chat: bool,
    /// Byte ranges of the `text` and `text_entities` values in the JSON.
    text: Range<usize>,
    text_entities: Option<Range<usize>>,
    entities: Vec<Entity>,
}

struct Entity {
    /// Byte ranges of the entity object and its `text` value in the JSON.
    object: Range<usize>,
    text: Range<usize>,
    kind: EntityKind,
}

/// A value in valid JSON. Serde has no spans, so `range` derives from the deserializer's offset.
#[derive(Clone)]
struct JsonNode<'a> {
    json: &'a str,
    range: Range<usize>,
}

impl<'a> JsonNode<'a> {
    /// Iterates over an array's elements, or alternately over an object's keys and values.
    fn iter_children(&self) -> impl Iterator<Item = Self> + use<'a> {
        let (json, end) = (self.json, self.range.end - 1);
        let is_container = json[self.range.clone()].starts_with(['[', '{']);
        let mut start = if is_container { self.range.start + 1 } else { end };
        std::iter::from_fn(move || {
            let remainder =
                json.get(start..end)?.trim_start_matches([',', ':', ' ', '\t', '\r', '\n']);
            let mut values = Deserializer::from_str(remainder).into_iter::<IgnoredAny>();
            values.next()?.ok()?;
            start = end - remainder.len() + values.byte_offset();
            Some(Self { json, range: end - remainder.len()..start })
        })
    }

    fn get(&self, key: &str) -> Option<Self> {
        let mut children = self.iter_children();
        let mut members = std::iter::from_fn(|| Some((children.next()?, children.next()?)));
        members
            .find(|(name, _)| name.json[name.range.clone()].trim_matches('"') == key)
            .map(|member| member.1)
    }

    /// Returns the text fields of a message, each with its object. A poll has several.
    fn list_text_fields(&self) -> Vec<(Self, Self)> {
        let mut objects = vec![(self.clone(), "text")];
        if let Some(poll) = self.get("poll") {
            let answers = poll.get("answers").into_iter().flat_map(|list| list.iter_children());
            objects.push((poll, "question"));
            objects.extend(answers.map(|answer| (answer, "text")));
        }
        let fields = objects.into_iter().map(|(object, key)| (object.get(key), object));
        fields.filter_map(|(field, object)| Some((object, field?))).collect()
    }

    fn parse<T: Deserialize<'a>>(&self) -> Option<T> {
        serde_json::from_str(&self.json[self.range.clone()]).ok()
    }
}

impl TelegramExport {
    /// Parses `json`, and also returns the extracted text of all messages.
    pub fn parse(json: String) -> Result<(String, Self), DocumentError> {
        serde_json::from_str::<IgnoredAny>(&json)
            .map_err(|error| DocumentError::NotTelegram(error.to_string()))?;
        let range = json.len() - json.trim_start().len()..json.trim_end().len();
        let root = JsonNode { json: &json, range };
        let chat_lists =
            ["chats", "left_chats"].into_iter().filter_map(|key| root.get(key)?.get("list"));
        let account_chats = chat_lists
            .flat_map(|list| list.iter_children())
            .filter_map(|chat| chat.get("messages"));
        let mut chats =
            root.get("messages").map_or_else(|| account_chats.collect(), |chat| vec![chat]);
        if chats.is_empty() {
            return Err(DocumentError::NotTelegram("the field \"messages\" is missing".to_owned()));
        }
        chats.sort_by_key(|chat| chat.range.start);
        let (mut text, mut messages) = (String::new(), Vec::new());
        for chat in chats {
            let fields = chat.iter_children().flat_map(|node| node.list_text_fields());
            let extracted =
                fields.filter_map(|(node, field)| Message::extract_text(&node, field, &mut text));
            for (index, message) in extracted.enumerate() {
                messages.push(Message { starts_chat: index == 0, ..message });
            }
        }
        Ok((text, Self { json, messages }))
    }

    pub fn json(&self) -> &String {
        &self.json
    }

    /// Maps `offset` in the extracted text to the JSON offset of the message that contains it.
    pub fn map_to_json_offset(&self, offset: usize) -> usize {
        self.messages[self.messages.partition_point(|message| message.range.end < offset)]
            .text
            .start
    }

    pub fn add_units(&self, builder: &mut UnitBuilder<'_>) {
        let mut unit_indices = HashMap::new();
        for message in &self.messages {
            if message.starts_chat {
                builder.start_chat();
                unit_indices.clear();
            }
            let parent =
                message.reply_to.and_then(|parent| unit_indices.get(&Some(parent)).copied());
            unit_indices.insert(message.id, builder.start_turn(&message.speaker, parent));
            message.add_units(builder);
        }
    }

    /// Returns the JSON, with each message replaced whose `translation` differs from `original`.
    pub fn serialize_translation(&self, original: &str, translation: &str) -> String {
        let mut json = PatchedText::new(&self.json);
        for (message, translation) in self.messages.iter().zip(translation.split(MESSAGE_END)) {
            if *translation == original[message.range.clone()] {
                continue;
            }
            let text_entities = message.text_entities.clone().map(|range| (range, true));
            for (range, is_entities) in
                text_entities.into_iter().chain([(message.text.clone(), false)])
            {
                json.replace_range(
                    range,
                    message.serialize_field(&self.json, translation, is_entities),
                );
            }
        }
        json.finish()
    }
}

impl Message {
    /// Appends the text in `field` of the object `node` to `extracted_text`, if it is valid.
    fn extract_text(
        node: &JsonNode<'_>,
        field: JsonNode<'_>,
        extracted_text: &mut String,
    ) -> Option<Self> {
        let (mut entities, mut text) = (Vec::new(), String::new());
        let parse_string =
            |node: &JsonNode<'_>| node.parse::<String>().filter(|text| !text.contains('\0'));
        let is_list = field.json[field.range.clone()].starts_with('[');
        for element in if is_list { field.iter_children().collect() } else { vec![field.clone()] } {
            let Some(content) = element.get("text") else {
                text += &parse_string(&element)?;
                continue;
            };
            write!(text, "\0{}\0{}{ENTITY_END}", entities.len(), parse_string(&content)?).ok()?;
            let name = element.get("type")?.parse()?;
            let is_translated = TRANSLATED_ENTITY_TYPES.contains(&name);
            let kind =
                if is_translated { EntityKind::from_name(name) } else { EntityKind::Verbatim };
            entities.push(Entity { object: element.range, text: content.range, kind });
        }
        let range = extracted_text.len()..extracted_text.len() + text.len();
        extracted_text.extend([&text, MESSAGE_END]);
        Some(Self {
            range,
            id: node.get("id").and_then(|id| id.parse()),
            reply_to: node.get("reply_to_message_id").and_then(|id| id.parse()),
            speaker: node.get("from").and_then(|name| name.parse()).unwrap_or_default(),
            starts_chat: false,
            text: field.range,
            text_entities: node.get("text_entities").map(|field| field.range),
            entities,
        })
    }

    fn add_units(&self, builder: &mut UnitBuilder<'_>) {
        let text = builder.source();
        let parse_lines = |builder: &mut UnitBuilder<'_>, range: Range<usize>| {
            let mut start = range.start;
            for line in text[range].split_inclusive('\n') {
                builder.add_text(start..start + line.trim_end_matches('\n').len());
                start += line.len();
                if line.ends_with('\n') {
                    builder.end_unit();
                }
            }
        };
        let mut nul_offsets = text[self.range.clone()]
            .match_indices('\0')
            .map(|(offset, _)| self.range.start + offset);
        let mut cursor = self.range.start;
        for entity in &self.entities {
            let [Some(start), Some(open_tag_end), Some(close_tag_start), Some(end)] =
                std::array::from_fn(|_| nul_offsets.next())
            else {
                break;
            };
            parse_lines(builder, cursor..start);
            cursor = end + 1;
            if entity.kind != EntityKind::Verbatim {
                builder.add_tag(start..open_tag_end + 1, TagKind::Open(entity.kind));
                builder.add_text(open_tag_end + 1..close_tag_start);
                builder.add_tag(close_tag_start..cursor, TagKind::Close);
            } else {
                builder.add_protected(start..cursor);
            }
        }
        parse_lines(builder, cursor..self.range.end);
    }

    /// Serializes `text`, or `text_entities` if `is_entities`, where plain text is also an object.
    fn serialize_field(&self, json: &str, translation: &str, is_entities: bool) -> String {
        let mut pieces = translation.split('\0');
        let (mut elements, mut open_entities) = (Vec::new(), Vec::<&Entity>::new());
        while let Some(text) = pieces.next() {
            let string = Value::from(text);
            // The format has no nesting, so a spoiler replaces any entity that it overlaps.
            let entity = open_entities.iter().max_by_key(|it| it.kind == EntityKind::Spoiler);
            elements.extend(match entity {
                _ if text.is_empty() => None,
                Some(Entity { object, text, .. }) => Some(format!(
                    "{}{string}{}",
                    &json[object.start..text.start],
                    &json[text.end..object.end]
                )),
                None if is_entities => Some(format!(r#"{{"type": "plain", "text": {string}}}"#)),
                None => Some(string.to_string()),
            });
            match pieces.next().and_then(|tag| self.entities.get(tag.parse::<usize>().ok()?)) {
                Some(entity) => open_entities.push(entity),
                None => drop(open_entities.pop()),
            }
        }
        let is_list = is_entities || json[self.text.clone()].starts_with('[');
        if is_list {
            format!("[{}]", elements.join(", "))
        } else {
            Value::from(translation).to_string()
        }
    }
}
