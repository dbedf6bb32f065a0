//! Fuzzes tokenization, segmentation, language and register detection, and validation.

use std::sync::LazyLock;

use sidetalk::internal::text::{
    LanguagePrior, check_translation, detect_register, rank_languages, split_sentences,
};
use sidetalk::{Conversation, Message, Model, TranslationOptions};
use sidetalk_eval::scripted::create_scripted_translator;

use crate::fixtures::read_fixture;

/// Languages with different language-specific rules.
const LANGUAGES: [&str; 8] = ["en", "de", "fr", "es", "ru", "zh", "el", "sw"];

static STARTER: LazyLock<Model> = LazyLock::new(|| sidetalk_starter::model().unwrap());

pub fn fuzz_input(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    STARTER.tokenizer().decode(&STARTER.tokenizer().encode(&text));

    let [from, to] =
        [0, 1].map(|offset| LANGUAGES[(input.len() + offset) % LANGUAGES.len()].parse().unwrap());
    split_sentences(&text, from);
    detect_register(&text, from);
    rank_languages(&text, &LanguagePrior::default());
    let (source, translation) = text.split_at(text.floor_char_boundary(text.len() / 2));
    check_translation(source, from, translation, to);

    let [from, to] = [0, 1].map(|offset| STARTER.info().languages[(input.len() + offset) % 2]);
    let message = Message { from: Some(from), ..Message::new("1", "ana", &*text) };
    // The decoder copies its source, so that fuzzing time goes to the text processing.
    let (mut translator, _) = create_scripted_translator(&STARTER, |call| {
        call.source.strip_prefix(&call.prefix).unwrap_or(&call.source).to_owned()
    });
    let options = TranslationOptions::default();
    let translation =
        translator.translate(&mut Conversation::new(), &message, to, &options).unwrap();
    assert_eq!(translation.text.matches('\n').count(), text.matches('\n').count(), "{text:?}");
}

pub fn generate_seeds() -> Vec<Vec<u8>> {
    let spans = String::from_utf8(read_fixture("tests/data/spans.txt")).unwrap();
    let cases = String::from_utf8(read_fixture("cli/tests/data/chat-cases.jsonl")).unwrap();
    let texts =
        cases.split("\"text\": \"").skip(1).filter_map(|remainder| remainder.split('"').next());
    let sentences =
        spans.lines().map(|span| format!("Dr. Lee, see {span} at 7:30pm! Kommst du?\n- ok"));
    sentences.chain(texts.map(str::to_owned)).map(String::into_bytes).collect()
}
