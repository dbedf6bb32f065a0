//! Messages in the target language, and messages that mix languages.

use sidetalk::internal::testing::TinyModel;
use sidetalk::{
    Conversation, Formality, Message, Model, Status, Translation, TranslationOptions, Warning,
};

use crate::scripted::create_scripted_translator;
use crate::{create_message, parse_language};

/// Translates `text` into English, with a decoder that translates one German and one French text.
fn translate_to_english(model: &Model, from: Option<&str>, text: &str) -> Translation {
    let (mut translator, _) = create_scripted_translator(model, |call| {
        if call.source.contains("morgen") {
            "I will call you tomorrow."
        } else {
            "I am very tired."
        }
        .to_owned()
    });
    let message = Message { from: from.map(parse_language), ..Message::new("m", "ana", text) };
    let to = parse_language("en");
    translator.translate(&mut Conversation::new(), &message, to, &Default::default()).unwrap()
}

#[test]
fn foreign_sentences_of_mixed_message_are_translated() {
    let model = TinyModel::default().load().unwrap();
    let english = "Thanks for the nice evening and for all your help with the move.";
    for from in [None, Some("de"), Some("en")] {
        let text = format!("{english} Ich rufe dich morgen an. Je suis vraiment trop fatigue.");
        let translation = translate_to_english(&model, from, &text);
        let expected = format!("{english} I will call you tomorrow. I am very tired.");
        assert_eq!(translation.text, expected, "{from:?}");
    }
}

#[test]
fn mixed_message_is_not_silently_unchanged() {
    let model = sidetalk_starter::model().unwrap();
    let english = "Thanks for the nice evening and for all your help with the move";
    let text = format!("{english}. Je serai un peu en retard ce soir.");
    let translation = translate_to_english(&model, None, &text);
    assert_eq!((translation.text, translation.warnings), (text, vec![Warning::WrongLanguage]));

    let text = format!("{english}, ich rufe dich morgen an.");
    assert_eq!(translate_to_english(&model, None, &text).status, Status::Translated);
}

#[test]
fn phrase_in_target_language_is_unchanged() {
    let model = sidetalk_starter::model().unwrap();
    for text in [
        "Sorry",
        "Hi, sorry!",
        "Cool 🙂",
        "Good night",
        "No problem",
        "Happy birthday! See you soon, Hans.",
    ] {
        let translation = translate_to_english(&model, Some("de"), text);
        assert_eq!(
            (translation.status, translation.warnings),
            (Status::Unchanged, vec![]),
            "{text}"
        );
    }
}

#[test]
fn false_friend_is_translated() {
    let model = sidetalk_starter::model().unwrap();
    for text in ["Gift", "Kind", "bald", "Still!", "List", "Sorry, zu spät"] {
        let translation = translate_to_english(&model, Some("de"), text);
        assert_eq!(translation.status, Status::Translated, "{text}");
    }
}

#[test]
fn borrowed_interjection_keeps_the_speakers_language() {
    let model = sidetalk_starter::model().unwrap();
    let (mut translator, _) = create_scripted_translator(&model, |_| "Fine.".to_owned());
    let (mut conversation, to) = (Conversation::new(), parse_language("en"));
    let statuses = ["Ich komme heute leider etwas später.", "Sorry", "Kind"].map(|text| {
        let message = Message::new(text, "ana", text);
        translator.translate(&mut conversation, &message, to, &Default::default()).unwrap().status
    });
    assert_eq!(statuses, [Status::Translated, Status::Unchanged, Status::Translated]);
}

#[test]
fn sentence_in_unsupported_language_has_warning() {
    let model = sidetalk_starter::model().unwrap();
    for (text, expected) in [
        ("Ich rufe dich morgen an. Je serai un peu en retard ce soir.", true),
        ("Je serai un peu en retard ce soir.", true),
        ("Ich rufe dich morgen an. Ciao! Merci.", false),
        ("Wir essen morgen Spaghetti alla Carbonara. Giovanni Rossi kocht.", false),
    ] {
        let warnings = translate_to_english(&model, Some("de"), text).warnings;
        assert_eq!(warnings.contains(&Warning::WrongLanguage), expected, "{text}");
    }
}

#[test]
fn duplicate_is_decoded_again_for_another_register() {
    let model = TinyModel::default().load().unwrap();
    let (mut translator, calls) = create_scripted_translator(&model, |_| "Hast du Zeit?".into());
    let message = create_message("m", "ben", "en", "Do you have time?");
    let mut conversation = Conversation::new();
    for (formality, expects_decoding) in
        [(Formality::Auto, true), (Formality::Informal, false), (Formality::Formal, true)]
    {
        let options = TranslationOptions { formality, ..TranslationOptions::default() };
        translator.translate(&mut conversation, &message, parse_language("de"), &options).unwrap();
        let call_count = calls.lock().unwrap().drain(..).count();
        assert_eq!(call_count > 0, expects_decoding, "{formality:?}");
    }
}
