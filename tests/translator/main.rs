//! Tests of the translator with the starter model, random weights and scripted decoders.

mod alignment_language;
mod chat;
mod encoder_cache;
mod faults;
mod languages;
mod markup;
mod markup_accuracy;
mod normalization;
mod options;
mod retries;
mod spans;
mod structure;
mod values;

use sidetalk::internal::format::ContextLayout;
use sidetalk::internal::search::EncoderDecoder;
use sidetalk::internal::testing::TinyModel;
use sidetalk::{
    Conversation, Language, Message, Model, TokenId, Translation, TranslationOptions, Translator,
};
use sidetalk_eval::scripted;

fn parse_language(code: &str) -> Language {
    code.parse().unwrap()
}

fn create_message(id: &str, speaker: &str, from: &str, text: &str) -> Message {
    Message { from: Some(parse_language(from)), ..Message::new(id, speaker, text) }
}

fn create_starter_translator() -> Translator {
    Translator::new(&sidetalk_starter::model().unwrap()).unwrap()
}

/// Returns a model with random weights for each layout.
fn create_random_models() -> [Model; 4] {
    let separator = TokenId(TinyModel::default().build_config().vocabulary_size as u32 - 1);
    let layouts = [
        ContextLayout::Sentence,
        ContextLayout::KToOne { separator, turns: 2, tokens: 96, untranslated: true },
        ContextLayout::KToK { separator, turns: 2, tokens: 96, selective: false },
        ContextLayout::MultiEncoder { turns: 2, tokens: 96, untranslated: true },
    ];
    layouts.map(|context| TinyModel { context, ..TinyModel::default() }.load().unwrap())
}

/// Translates `message` into German with the default options.
fn translate_to_german(
    translator: &mut Translator<impl EncoderDecoder>,
    conversation: &mut Conversation,
    message: &Message,
) -> Translation {
    translator
        .translate(conversation, message, parse_language("de"), &TranslationOptions::default())
        .unwrap()
}

/// Translates the English `text` in an empty conversation.
fn translate_without_history(
    translator: &mut Translator<impl EncoderDecoder>,
    text: &str,
) -> Translation {
    translate_to_german(
        translator,
        &mut Conversation::new(),
        &create_message("m", "ben", "en", text),
    )
}

/// Restores `[German, English]` turns of the speaker "ana", with ids from 0.
fn restore_conversation(turns: &[[&str; 2]]) -> Conversation {
    let mut conversation = Conversation::new();
    for (index, [german, english]) in turns.iter().enumerate() {
        conversation
            .restore(
                &create_message(&index.to_string(), "ana", "de", german),
                parse_language("en"),
                english,
                &[],
            )
            .unwrap();
    }
    conversation
}
