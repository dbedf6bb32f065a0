//! Normalization of the source text before the model reads it.

use sidetalk::{Conversation, TranslationOptions};

use crate::scripted::create_scripted_translator;
use crate::{create_message, create_starter_translator, parse_language, translate_without_history};

#[test]
fn casing_and_punctuation_are_normalized() {
    let model = sidetalk_starter::model().unwrap();
    for (from, to, text, expected) in [
        ("en", "de", "WHY?", "Why?"),
        ("en", "de", "- tea", "tea."),
        ("en", "de", "OK", "OK."),
        ("en", "de", "PLEASE CALL ME at home", "Please call me at home."),
        ("en", "de", "I am SO HAPPY with my BMW.", "I am so happy with my BMW."),
        ("en", "de", "hi,i am here...and you?", "Hi, I am here... and you?"),
        ("de", "en", "JA.", "Ja."),
        ("de", "en", "ICH WEISS ES", "Ich weiß es."),
        ("de", "en", "die wohnung ist ruhig", "Die Wohnung ist ruhig."),
    ] {
        let (mut translator, calls) =
            create_scripted_translator(&model, |call| call.source.clone());
        let (message, options) =
            (create_message("m", "ben", from, text), TranslationOptions::default());
        translator.preview(&Conversation::new(), &message, parse_language(to), &options).unwrap();
        assert_eq!(calls.lock().unwrap()[0].source, expected);
    }
}

#[test]
fn target_language_sentence_in_mixed_message_is_unchanged() {
    let model = sidetalk_starter::model().unwrap();
    let (mut translator, _) = create_scripted_translator(&model, |_| "Das ist von ihr.".to_owned());
    let translation = translate_without_history(
        &mut translator,
        "This is from her. Ich bin jetzt nicht mehr da.",
    );
    assert_eq!(translation.text, "Das ist von ihr. Ich bin jetzt nicht mehr da.");
}

#[test]
fn nonce_word_is_copied_or_flagged() {
    let mut translator = create_starter_translator();
    for word in ["zorgle", "splorf", "trondle", "kerplunkt", "gostak"] {
        let translation = translate_without_history(&mut translator, word);
        let is_copied = translation.text.to_lowercase().contains(word);
        assert!(is_copied || !translation.warnings.is_empty(), "{translation:?}");
    }
}
