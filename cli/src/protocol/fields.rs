//! Parsing of a request's JSON fields into a command.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use sidetalk::{Glossary, Language, Message, MessageId, SpeakerId, Warning};

use super::ranges::{parse_entities, parse_keep_ranges};

const MAX_NAME_BYTES: usize = 1024;
const KNOWN_FIELDS: [&str; 22] = [
    "alignment",
    "alternatives",
    "conversation",
    "delete",
    "draft",
    "entities",
    "forget",
    "formality",
    "from",
    "glossary",
    "id",
    "keep",
    "keep_ranges",
    "languages",
    "preview",
    "reply_to",
    "seq",
    "speaker",
    "text",
    "to",
    "translation",
    "warnings",
];

/// The fields of a request. A `null` value counts as missing.
pub struct Fields(Map<String, Value>);

impl Fields {
    pub fn parse(line: &str) -> Result<Self> {
        let Value::Object(mut fields) = serde_json::from_str(line).map_err(|error| {
            let cause = error.to_string().replace(" line 1", "");
            anyhow!("the line is not JSON: {cause}")
        })?
        else {
            bail!("the line is not a JSON object");
        };
        fields.retain(|_, value| !value.is_null());
        Ok(Self(fields))
    }

    pub fn get(&self, key: &str) -> Option<Value> {
        self.0.get(key).cloned()
    }

    /// Returns the names of the fields that are neither in the protocol nor in `extra_fields`.
    pub fn list_unknown(&self, extra_fields: &[&str]) -> Vec<String> {
        let is_known = |name: &str| KNOWN_FIELDS.contains(&name) || extra_fields.contains(&name);
        self.0.keys().filter(|name| !is_known(name)).cloned().collect()
    }

    pub fn parse_conversation_name(&self) -> Result<Option<String>> {
        let name = self.get_identifier("conversation")?;
        let length = name.as_ref().map_or(0, String::len);
        ensure!(
            length <= MAX_NAME_BYTES,
            "\"conversation\" has {length} bytes, over the limit of {MAX_NAME_BYTES}"
        );
        Ok(name)
    }

    /// Returns the identifier at `key`, which may be a JSON string or number.
    fn get_identifier(&self, key: &str) -> Result<Option<String>> {
        match self.0.get(key) {
            None => Ok(None),
            Some(Value::String(name)) => Ok(Some(name.clone())),
            Some(Value::Number(number)) => Ok(Some(number.to_string())),
            Some(_) => bail!("\"{key}\" must be a string or a number"),
        }
    }

    pub fn parse_optional<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.0.get(key).map(T::deserialize).transpose().with_context(|| format!("\"{key}\""))
    }

    fn parse_required<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        self.parse_optional(key)?.with_context(|| format!("\"{key}\" is missing"))
    }

    /// Builds the command. `default_id` is used for a message without an `id`.
    pub fn parse_command(&self, default_id: &str) -> Result<Command> {
        let has_field = |key: &str| self.0.contains_key(key);
        if ["delete", "forget", "text"].into_iter().filter(|key| has_field(key)).count() > 1 {
            bail!("a line takes only one of \"text\", \"delete\" and \"forget\"");
        }
        if let Some(id) = self.get_identifier("delete")? {
            return Ok(Command::Delete(id.into()));
        }
        if let Some(speaker) = self.get_identifier("forget")? {
            return Ok(Command::Forget(speaker.into()));
        }
        let is_message = has_field("text") || has_field("speaker");
        if has_field("glossary") && !is_message {
            let (to, glossary) = (self.parse_required("to")?, self.parse_required("glossary")?);
            return Ok(Command::SetGlossary { to, glossary });
        }
        if has_field("languages") && !is_message {
            return Ok(Command::SetLanguages);
        }
        let entities: Option<Vec<Value>> = self.parse_optional("entities")?;
        let message = self.parse_message(default_id, entities.as_deref().unwrap_or_default())?;
        let to = self.parse_required("to")?;
        if let Some(translation) = self.parse_optional("translation")? {
            let warnings = self.parse_optional("warnings")?.unwrap_or_default();
            return Ok(Command::Restore { message, to, translation, warnings });
        }
        Ok(Command::Translate(TranslateCommand {
            message,
            to,
            entities,
            alignment: self.parse_optional("alignment")?.unwrap_or_default(),
            alternatives: self.parse_optional("alternatives")?.unwrap_or_default(),
            preview: self.parse_optional("preview")?.unwrap_or_default(),
        }))
    }

    fn parse_message(&self, default_id: &str, entities: &[Value]) -> Result<Message> {
        let speaker = self.get_identifier("speaker")?.context("\"speaker\" is missing")?;
        let text: String = self.parse_required("text")?;
        let keep_ranges: Vec<Value> = self.parse_optional("keep_ranges")?.unwrap_or_default();
        Ok(Message {
            id: self.get_identifier("id")?.as_deref().unwrap_or(default_id).into(),
            speaker: speaker.into(),
            from: self.parse_optional("from")?,
            seq: self.parse_optional("seq")?,
            reply_to: self.get_identifier("reply_to")?.map(MessageId),
            formality: self
                .parse_optional("formality")?
                .map(|name: String| name.parse())
                .transpose()?,
            glossary: self.parse_optional("glossary")?.unwrap_or_default(),
            keep: self.parse_optional("keep")?.unwrap_or_default(),
            draft: self.parse_optional("draft")?,
            keep_ranges: parse_keep_ranges(&keep_ranges, &text)?,
            entities: parse_entities(entities, &text)?,
            text,
        })
    }
}

/// The operation that a request specifies.
pub enum Command {
    Translate(TranslateCommand),
    Restore {
        message: Message,
        to: Language,
        translation: String,
        warnings: Vec<Warning>,
    },
    SetGlossary {
        to: Language,
        glossary: Glossary,
    },
    /// The request has only `languages`, which may also accompany any other command.
    SetLanguages,
    Delete(MessageId),
    Forget(SpeakerId),
}

pub struct TranslateCommand {
    pub message: Message,
    pub to: Language,
    /// The request's `entities`, whose other fields the response repeats.
    pub entities: Option<Vec<Value>>,
    pub alignment: bool,
    pub alternatives: usize,
    pub preview: bool,
}
