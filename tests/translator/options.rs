//! Streaming, interruption, drafts, alternatives and batches.

use std::time::Instant;

use sidetalk::{
    CancelHandle, Conversation, Interrupt, Interrupted, Message, TranslateError, TranslationOptions,
};

use crate::{
    create_message, create_starter_translator, parse_language, translate_to_german,
    translate_without_history,
};

const TEXT: &str = "I have a new dog 🐕. It is in the garden. Do you want to see it?";

#[test]
fn settled_text_is_prefix_of_result() {
    let (mut settled, mut tentative_count) = (String::new(), 0);
    let (message, options) =
        (create_message("m", "ben", "en", TEXT), TranslationOptions::default());
    let streamed = create_starter_translator().stream(
        &mut Conversation::new(),
        &message,
        parse_language("de"),
        &options,
        |progress| {
            assert!(progress.settled.starts_with(&settled));
            progress.settled.clone_into(&mut settled);
            tentative_count += usize::from(!progress.tentative.is_empty());
        },
    );
    assert_eq!(
        streamed.unwrap(),
        translate_without_history(&mut create_starter_translator(), TEXT)
    );
    assert_eq!(settled, translate_without_history(&mut create_starter_translator(), TEXT).text);
    assert!(tentative_count > 5);
}

#[test]
fn interrupted_call_leaves_conversation_unchanged() {
    let (mut translator, mut conversation, cancel) =
        (create_starter_translator(), Conversation::new(), CancelHandle::new());
    for (interrupt, cause) in [
        (Interrupt { cancel: Some(cancel.clone()), deadline: None }, Interrupted::Cancelled),
        (Interrupt { cancel: None, deadline: Some(Instant::now()) }, Interrupted::DeadlinePassed),
    ] {
        let options = TranslationOptions { interrupt, ..TranslationOptions::default() };
        let result = translator.stream(
            &mut conversation,
            &create_message("m", "ben", "en", TEXT),
            parse_language("de"),
            &options,
            |_| cancel.cancel(),
        );
        assert_eq!(result, Err(TranslateError::Interrupted(cause)));
        assert!(conversation.is_empty());
    }
    assert_eq!(
        translate_without_history(&mut translator, TEXT),
        translate_without_history(&mut create_starter_translator(), TEXT)
    );
}

#[test]
fn correct_draft_saves_steps_and_drafts_do_not_change_result() {
    let (mut translator, text) =
        (create_starter_translator(), "I have a dog and my father has a cat.");
    let expected = translate_without_history(&mut translator, text).text;
    let mut count_steps = |draft: Option<&str>| {
        let (message, mut steps) = (
            Message { draft: draft.map(str::to_owned), ..create_message("m", "ben", "en", text) },
            0,
        );
        let options = TranslationOptions::default();
        let translation = translator.stream(
            &mut Conversation::new(),
            &message,
            parse_language("de"),
            &options,
            |_| steps += 1,
        );
        assert_eq!(translation.unwrap().text, expected);
        steps
    };
    assert!(2 * count_steps(Some(&expected)) < count_steps(None));
    count_steps(Some("Ich warte nie. Und du?"));
}

#[test]
fn alternatives_differ_and_preserve_spans() {
    let (mut translator, message) =
        (create_starter_translator(), create_message("m", "ben", "en", "That is a good idea 👍"));
    let options = TranslationOptions { alternatives: 2, ..TranslationOptions::default() };
    let translation = translator
        .translate(&mut Conversation::new(), &message, parse_language("de"), &options)
        .unwrap();
    assert_eq!(
        translation.text,
        translate_to_german(&mut translator, &mut Conversation::new(), &message).text
    );
    assert_eq!(translation.alternatives.len(), 2);
    assert!(
        translation
            .alternatives
            .iter()
            .all(|other| *other != translation.text && other.ends_with('👍'))
    );
}

#[test]
fn batch_results_equal_individual_results() {
    let (mut translator, texts) = (
        create_starter_translator(),
        [TEXT, "", "blorptastik", "Ask @ana about the 2 cats.", "👍"],
    );
    let batched = translator.translate_texts(
        &texts,
        parse_language("en"),
        parse_language("de"),
        &TranslationOptions::default(),
    );
    assert_eq!(
        batched.unwrap(),
        texts.map(|text| translate_without_history(&mut translator, text))
    );
}
