//! Protected spans and line breaks are preserved for any model weights.

use sidetalk::{
    Conversation, Message, MessageError, TranslateError, TranslationOptions, Translator,
};

use crate::scripted::create_scripted_translator;
use crate::{
    create_message, create_random_models, create_starter_translator, parse_language,
    translate_to_german, translate_without_history,
};

const SPANS: &str = include_str!("../data/spans.txt");
const SENTENCES: [&str; 5] = [
    "Where is the dog?",
    "i am at home, and the door is open",
    "CALL ME AT 5!",
    "Good.",
    "- We need 12 apples:\n- Is it far?",
];

#[test]
fn generated_messages_keep_every_span_and_line() {
    let mut rng = fastrand::Rng::with_seed(1);
    let untrained = create_random_models().map(|model| Translator::new(&model).unwrap());
    let options = TranslationOptions { max_tokens: Some(20), ..TranslationOptions::default() };
    for mut translator in untrained.into_iter().chain([create_starter_translator()]) {
        let mut conversation = Conversation::new();
        for index in 0..60 {
            let text = rng.choose_multiple(SENTENCES, 2).join(" ");
            let (mut words, spans) =
                (Vec::from_iter(text.split(' ')), rng.choose_multiple(SPANS.lines(), 3));
            spans.iter().for_each(|span| words.insert(rng.usize(..=words.len()), span));
            let message = create_message(&index.to_string(), "ben", "en", &words.join(" "));
            let translation = translator
                .translate(&mut conversation, &message, parse_language("de"), &options)
                .unwrap()
                .text;
            for part in spans.into_iter().chain(["\n"]) {
                assert_eq!(
                    translation.matches(part).count(),
                    message.text.matches(part).count(),
                    "{:?} became {translation:?}",
                    message.text
                );
            }
        }
    }
}

#[test]
fn arbitrary_text_is_translated_without_a_panic() {
    let parts: Vec<&str> = SPANS.lines().chain("a Bc it é ß İ 中 ไ \u{301} \u{200D} 1 23 X1 . , : ! ? ( ) [ ] \" ' ` * _ - < > { } % $ @ # / \\ 。 \n \r \t".split(' ')).chain([" "; 12]).collect();
    let mut rng = fastrand::Rng::with_seed(2);
    let [model, ..] = create_random_models();
    let (mut translator, _) =
        create_scripted_translator(&model, |call| call.source.chars().rev().collect());
    for _ in 0..1500 {
        let text: String = (0..rng.usize(..14)).map(|_| parts[rng.usize(..parts.len())]).collect();
        let keep = vec![parts[rng.usize(..parts.len())].to_owned()];
        let glossary = [(parts[rng.usize(..parts.len())], "Wort")].into_iter().collect();
        let message = Message { keep, glossary, ..create_message("m", "ben", "en", &text) };
        let translation =
            translate_to_german(&mut translator, &mut Conversation::new(), &message).text;
        assert_eq!(translation.matches('\n').count(), text.matches('\n').count(), "{text:?}");
    }
}

#[test]
fn spans_are_restored_at_expected_positions() {
    let [model, ..] = create_random_models();
    for (text, output, expected) in [
        ("Hi 👋, how are things?", "Guten Tag, wie geht es?", "Guten Tag 👋, wie geht es?"),
        ("That is <b>very</b> good", "Das ist sehr gut.", "Das ist <b>sehr</b> gut"),
        (
            "Write to (a@example.org) now.",
            "Schreib jetzt an X1.",
            "Schreib jetzt an (a@example.org).",
        ),
        ("Open the a.org file.", "Nimm die X1-Datei.", "Nimm die a.org Datei."),
        ("The price is ≤ 5 euros.", "Es kostet 5 Euro im Monat.", "Es kostet ≤ 5 Euro im Monat."),
        ("OPEN a.org/Path NOW", "Nimm jetzt X1.", "NIMM JETZT a.org/Path"),
        ("  1. Look: a.org 😀\r\n", "Schau:", "  1. Schau: a.org 😀\r\n"),
    ] {
        assert_eq!(
            translate_without_history(
                &mut create_scripted_translator(&model, move |_| output.to_owned()).0,
                text
            )
            .text,
            expected
        );
    }
}

#[test]
fn long_sentence_is_split_and_not_truncated() {
    let [model, ..] = create_random_models();
    let (mut translator, calls) = create_scripted_translator(&model, |call| call.source.clone());
    let words: Vec<String> = (0..400).map(|number| format!("w {number}")).collect();
    let translation = translate_without_history(&mut translator, &words.join(", ")).text;
    assert!(words.iter().all(|word| translation.to_lowercase().contains(word)));
    assert!(calls.lock().unwrap().iter().all(|call| call.source.len() < 200));
}

#[test]
fn keep_ranges_are_preserved_or_rejected() {
    let create_keep_message = |range| Message {
        keep_ranges: vec![range],
        ..create_message("m", "ben", "en", "🙂 I like Green House.")
    };
    let mut translator = create_starter_translator();
    assert!(
        translate_to_german(
            &mut translator,
            &mut Conversation::new(),
            &create_keep_message(12..23)
        )
        .text
        .contains("Green House")
    );
    let result = translator.preview(
        &Conversation::new(),
        &create_keep_message(1..4),
        parse_language("de"),
        &TranslationOptions::default(),
    );
    assert_eq!(result, Err(TranslateError::Message(MessageError::InvalidKeepRange(1..4))));
}
