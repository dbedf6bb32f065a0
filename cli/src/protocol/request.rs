//! A request line and its execution.

use std::iter::zip;

use anyhow::Result;
use serde_json::{Map, Value, json};
use sidetalk::{Conversation, Language, TranslationOptions, Translator};

use super::cache::{ConversationCache, ConversationName};
use super::fields::{Command, Fields, TranslateCommand};
use super::ranges::{format_alignment, format_entities};
use super::response::{EchoedFields, Payload, Response, RestoredTurn};
use crate::translation::explain_error;

/// A parsed request line.
pub struct Request {
    /// The conversation id, if the request has one.
    pub conversation: ConversationName,
    echo: EchoedFields,
    likely_languages: Option<Vec<Language>>,
    command: Command,
}

/// The callback for progress lines during streaming.
pub type Listener<'a> = &'a mut dyn FnMut(Value);

impl Request {
    /// Parses `line`, or returns an error response. `default_id` is used for a message without an
    /// `id`. The caller handles `extra_fields`, so they are not reported as ignored.
    pub fn parse(
        line: &str,
        default_id: &str,
        extra_fields: &[&str],
    ) -> Result<Self, Box<Response>> {
        let fields = Fields::parse(line).map_err(Response::from_error)?;
        let generated_id = fields.get("text").map(|_| default_id.into());
        let echo = EchoedFields {
            id: fields.get("delete").or(fields.get("id")).or(generated_id),
            conversation: fields.get("conversation"),
            ignored_fields: fields.list_unknown(extra_fields),
        };
        let parts = fields.parse_conversation_name().and_then(|name| {
            Ok((name, fields.parse_optional("languages")?, fields.parse_command(default_id)?))
        });
        match parts {
            Ok((conversation, likely_languages, command)) => {
                Ok(Self { conversation, echo, likely_languages, command })
            }
            Err(error) => Err(Box::new(Response::new(echo, Err(error)))),
        }
    }

    /// Executes the request on its conversation in `conversations`.
    pub fn execute(
        self,
        translator: &mut Translator,
        options: &TranslationOptions,
        conversations: &mut ConversationCache,
        listener: Option<Listener<'_>>,
    ) -> Response {
        let (response, evictions) = conversations
            .update_conversation(self.conversation.clone(), |conversation| {
                self.execute_on(translator, options, conversation, listener)
            });
        response.with_evictions(evictions)
    }

    /// Executes the request on `conversation`.
    pub(crate) fn execute_on(
        self,
        translator: &mut Translator,
        options: &TranslationOptions,
        conversation: &mut Conversation,
        listener: Option<Listener<'_>>,
    ) -> Response {
        if let Some(languages) = self.likely_languages {
            conversation.set_languages(languages);
        }
        let result = execute_command(self.command, translator, options, conversation, listener);
        let response = Response::new(self.echo, result);
        if response.is_deletion() {
            translator.release_memory();
        }
        response
    }
}

fn execute_command(
    command: Command,
    translator: &mut Translator,
    options: &TranslationOptions,
    conversation: &mut Conversation,
    listener: Option<Listener<'_>>,
) -> Result<Payload> {
    Ok(match command {
        Command::Translate(command) => {
            translate_message(command, translator, options, conversation, listener)?
        }
        Command::Restore { message, to, translation: text, warnings } => {
            let from = conversation.restore(&message, to, &text, &warnings)?;
            let confidence = f32::from(warnings.is_empty());
            let turn = RestoredTurn { text, from, to, warnings, context: [], confidence };
            Payload::Remembered { turn: Some(turn) }
        }
        Command::SetGlossary { to, glossary } => {
            conversation.set_glossary(to, glossary);
            Payload::Remembered { turn: None }
        }
        Command::SetLanguages => Payload::Remembered { turn: None },
        Command::Delete(id) => Payload::Deleted { removed: conversation.delete(&id) },
        Command::Forget(speaker) => Payload::Deleted { removed: conversation.forget(&speaker) },
    })
}

fn translate_message(
    command: TranslateCommand,
    translator: &mut Translator,
    options: &TranslationOptions,
    conversation: &mut Conversation,
    listener: Option<Listener<'_>>,
) -> Result<Payload> {
    let TranslateCommand { message, to, entities, alignment, alternatives, preview } = command;
    let options = &TranslationOptions { alignment, alternatives, ..options.clone() };
    let result = match listener {
        _ if preview => translator.preview(conversation, &message, to, options),
        Some(listener) => translator.stream(conversation, &message, to, options, |progress| {
            let mut update =
                json!({ "settled": progress.settled, "tentative": progress.tentative });
            if let Some(entities) = &entities {
                update["entities"] = format_entities(entities, progress.entities, progress.settled);
            }
            listener(update);
        }),
        None => translator.translate(conversation, &message, to, options),
    };
    let (translation, mut ranges) = (result.map_err(explain_error)?, Map::new());
    if let Some(entities) = &entities {
        ranges.insert(
            "entities".into(),
            format_entities(entities, &translation.entities, &translation.text),
        );
        if !translation.alternatives.is_empty() {
            let lists = zip(&translation.alternative_entities, &translation.alternatives);
            let lists = lists.map(|(translated, text)| format_entities(entities, translated, text));
            ranges.insert("alternative_entities".into(), lists.collect());
        }
    }
    if alignment {
        ranges.insert(
            "alignment".into(),
            format_alignment(&translation.alignment, &message.text, &translation.text),
        );
    }
    Ok(Payload::Translation { translation, ranges })
}
