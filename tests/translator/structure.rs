//! Brackets, final punctuation, delimiters and names survive a model that drops or translates them.

use sidetalk::{Conversation, Message, Warning};

use crate::scripted::create_scripted_translator;
use crate::{create_message, parse_language, translate_to_german, translate_without_history};

/// Pairs of a source's end and the decoder's output.
type Script = &'static [(&'static str, &'static str)];

/// Translates the English `text` with a decoder that answers each source in `script`.
fn translate_with_script(text: &str, script: Script) -> (String, Vec<Warning>) {
    let model = sidetalk_starter::model().unwrap();
    let (mut translator, _) = create_scripted_translator(&model, move |call| {
        let entry = script.iter().find(|(source, _)| call.source.ends_with(source));
        entry.unwrap_or_else(|| panic!("unexpected source: {:?}", call.source)).1.to_owned()
    });
    let translation = translate_without_history(&mut translator, text);
    (translation.text, translation.warnings)
}

#[test]
fn lost_punctuation_is_restored() {
    let cases: [(&str, Script, &str); 8] = [
        (
            r#"Say \"no\" to it."#,
            &[("Say \"no\" to it.", "Sag \"nein\" dazu.")],
            r#"Sag \"nein\" dazu."#,
        ),
        (
            "(I am tired and I want to go home. I am here.)",
            &[
                ("I want to go home.", "Ich bin müde und will nach Hause."),
                ("I am here.", "Ich bin hier."),
            ],
            "(Ich bin müde und will nach Hause. Ich bin hier.)",
        ),
        (
            "\"I am tired. I am here.\"",
            &[("I am tired.", "Ich bin müde."), ("I am here.", "Ich bin hier.\"")],
            "\"Ich bin müde. Ich bin hier.\"",
        ),
        ("You are coming?!", &[("You are coming?", "Du kommst!")], "Du kommst?!"),
        ("You are coming?", &[("You are coming?", "Du kommst.")], "Du kommst?"),
        (
            "Good morning to all,",
            &[("Good morning to all.", "Guten Morgen an alle.")],
            "Guten Morgen an alle,",
        ),
        (
            "My sister (a doctor) is here.",
            &[
                ("My sister (a doctor) is here.", "Meine Schwester, eine Ärztin) ist hier."),
                ("My sister is here.", "Meine Schwester ist hier."),
                ("A doctor.", "Eine Ärztin."),
            ],
            "Meine Schwester (eine Ärztin) ist hier.",
        ),
        (
            "He said \"I am ill\" and left.",
            &[
                ("He said \"I am ill\" and left.", "Er sagte \"ich bin krank und ging."),
                ("He said X1 and left.", "Er sagte X1 und ging."),
                ("I am ill.", "Ich bin krank."),
            ],
            "Er sagte \"Ich bin krank\" und ging.",
        ),
    ];
    for (text, script, expected) in cases {
        assert_eq!(translate_with_script(text, script), (expected.to_owned(), Vec::new()));
    }
}

#[test]
fn texts_between_delimiters_are_translated_separately() {
    const SCRIPT: &[(&str, &str)] = &[
        ("Dog.", "Hund."),
        ("Dog", "Hund"),
        ("Cat.", "Katze."),
        ("Cat", "Katze"),
        ("I have X1 cats.", "Ich habe X1 Katzen."),
        ("I have cats.", "Ich habe Katzen."),
    ];
    for text in [
        "| Dog | 20 | Cat :) |\n|---|:-:|---|\n|Cat||Dog|",
        "Dog\\n\\nCat\\thttps://example.org\\n@ana",
        "{g, select, a {Dog} other {{n, plural, offset:1 =0 {Cat} other {I have # cats}}}}",
    ] {
        let expected = text.replace("Dog", "Hund").replace("Cat", "Katze");
        let expected = expected.replace("I have # cats", "Ich habe # Katzen");
        assert_eq!(translate_with_script(text, SCRIPT).0, expected);
    }
}

#[test]
fn translated_name_is_retried_with_a_placeholder_or_flagged() {
    let repairable =
        &[("Mr. Brown is here.", "Herr Braun ist hier."), ("Mr. X1 is here.", "Herr X1 ist hier.")];
    let expected = ("Herr Brown ist hier.".to_owned(), Vec::new());
    assert_eq!(translate_with_script("Mr. Brown is here.", repairable), expected);
    let (_, warnings) =
        translate_with_script("Mr. Brown is here.", &[("", "Herr Braun ist hier.")]);
    assert_eq!(warnings, [Warning::MisplacedTerm]);
}

#[test]
fn participant_name_is_kept() {
    let model = sidetalk_starter::model().unwrap();
    let (mut translator, _) = create_scripted_translator(&model, |call| {
        let subject = if call.source.contains("X1") { "X1" } else { "Fluss" };
        format!("{subject} ist zu Hause.")
    });
    let mut conversation = Conversation::new();
    let message = create_message("2", "ben", "en", "River is at home.");
    let mut translate =
        |message: &Message| translate_to_german(&mut translator, &mut conversation, message).text;
    assert_eq!(translate(&message), "Fluss ist zu Hause.");
    translate(&create_message("1", "River", "en", "I am at home."));
    assert_eq!(translate(&Message { id: "3".into(), ..message }), "River ist zu Hause.");
}

#[test]
fn sentence_is_decoded_as_typed_if_truecasing_fails() {
    let script = &[
        ("We are all at home now.", "Wir."),
        ("we are all at home now", "wir sind jetzt alle zu Hause"),
    ];
    let expected = ("wir sind jetzt alle zu Hause".to_owned(), Vec::new());
    assert_eq!(translate_with_script("we are all at home now", script), expected);
}

#[test]
fn invisible_characters_and_odd_apostrophes_do_not_change_the_model_input() {
    const TEXT: &str = "I don't like the water. She isn't at the window | We can't come";
    let model = sidetalk_starter::model().unwrap();
    let translate = |text: &str| {
        let (mut translator, calls) =
            create_scripted_translator(&model, |_| "Das geht hier nicht gut.".to_owned());
        translate_without_history(&mut translator, text);
        Vec::from_iter(calls.lock().unwrap().iter().map(|call| call.source.clone()))
    };
    let (expected, mut rng) = (translate(TEXT), fastrand::Rng::with_seed(3));
    for _ in 0..100 {
        let mut text = TEXT.replace('\'', rng.choice(["´", "‘", "’", "′", "`", "ʼ"]).unwrap());
        for _ in 0..3 {
            let invisible =
                ['\u{AD}', '\u{200B}', '\u{200D}', '\u{200F}', '\u{2060}', '\u{2068}', '\u{FEFF}'];
            text.insert(
                text.floor_char_boundary(rng.usize(..=text.len())),
                rng.choice(invisible).unwrap(),
            );
        }
        assert_eq!(translate(&text), expected, "{text:?}");
    }
}

#[test]
fn brackets_are_kept_if_the_model_never_writes_one() {
    const TEXT: &str = "We saw the dog. They have our car now";
    let model = sidetalk_starter::model().unwrap();
    let (mut translator, _) = create_scripted_translator(&model, |call| {
        let dictionary =
            || TEXT.split(' ').zip("Wir sahen den Hund. Sie haben unser Auto jetzt".split(' '));
        let translate_word = |word: &str| {
            let strip = |text: &str| text.replace(['(', ')', '.'], "").to_lowercase();
            dictionary()
                .find(|(source, _)| strip(source) == strip(word))
                .map_or("", |entry| entry.1)
        };
        Vec::from_iter(call.source.split(' ').map(translate_word)).join(" ")
    });
    let mut rng = fastrand::Rng::with_seed(4);
    for _ in 0..100 {
        let mut words = Vec::from_iter(TEXT.split(' ').map(str::to_owned));
        let start = rng.usize(..words.len());
        let end = rng.usize(start..words.len());
        words[start].insert(0, '(');
        words[end].push(')');
        let text = words.join(" ");
        let translation = translate_without_history(&mut translator, &text).text;
        assert_eq!(
            String::from_iter(translation.matches(['(', ')'])),
            "()",
            "{text} -> {translation}"
        );
    }
}

#[test]
fn struck_word_is_decoded_as_typed_and_gains_no_period() {
    let model = sidetalk_starter::model().unwrap();
    let (mut translator, calls) = create_scripted_translator(&model, |call| {
        if call.source.contains("Auto") { "I have a blue car." } else { "purple." }.to_owned()
    });
    let message = create_message("1", "ana", "de", "Ich habe ein ~~lilanes~~ blaues Auto.");
    let translation = translator
        .translate(&mut Conversation::new(), &message, parse_language("en"), &Default::default())
        .unwrap();
    assert!(translation.text.contains("~~purple~~"), "{}", translation.text);
    assert!(calls.lock().unwrap().iter().all(|call| !call.source.contains("Lilanes")));
}
