//! For any model output, the translation is either correct or has a warning.

use sidetalk::{Conversation, Formality, Glossary, Message, Status, TranslationOptions, Warning};

use crate::scripted::{DecoderCall, create_scripted_translator};
use crate::{
    create_message, create_random_models, parse_language, restore_conversation,
    translate_to_german, translate_without_history,
};

const CONTEXT_TURN: [&str; 2] = ["Wo ist die alte Lampe?", "Where is the old lamp?"];

#[test]
fn no_sentence_is_lost_if_model_stops_after_one() {
    let translate_first_sentence =
        |call: &DecoderCall| match call.source.split_inclusive(['.', '?']).next().unwrap() {
            _ if !call.prefix.is_empty() => String::new(),
            "Good morning." => "Guten Morgen.".to_owned(),
            "The bus is here." => "Der Bus ist da.".to_owned(),
            "It is very full." => "Er ist sehr voll.".to_owned(),
            other => other.to_owned(),
        };
    for model in create_random_models() {
        let translation = translate_without_history(
            &mut create_scripted_translator(&model, translate_first_sentence).0,
            "Good morning. The bus is here. It is very full.",
        );
        assert_eq!(
            translation.text,
            "Guten Morgen. Der Bus ist da. Er ist sehr voll.",
            "{:?}",
            model.info().context
        );
        assert_eq!(translation.warnings, []);
    }
}

#[test]
fn context_does_not_leak_into_output() {
    for model in create_random_models() {
        for leaked_output in
            ["", "Wo ist die alte Lampe?", "Wo ist die alte Lampe? Sie ist in der Garage."]
        {
            let script = move |call: &DecoderCall| {
                if call.source.starts_with("It") { "Es ist in der Garage." } else { leaked_output }
                    .to_owned()
            };
            let (mut translator, calls) = create_scripted_translator(&model, script);
            let translation = translate_to_german(
                &mut translator,
                &mut restore_conversation(&[CONTEXT_TURN]),
                &create_message("m", "ben", "en", "It is in the garage."),
            );
            assert!(calls.lock().unwrap()[0].source.to_lowercase().contains("lamp"));
            assert_eq!(translation.text, "Es ist in der Garage.");
            assert_eq!((translation.warnings.len(), translation.context.len()), (0, 0));
        }
    }
}

#[test]
fn failed_check_is_retried_and_flagged_only_if_it_persists() {
    let source = "I have 25 books, and you can take all of them home.";
    let correct = "Ich habe 25 Werke, und du kannst sie alle mit nach Hause nehmen.";
    let [model, ..] = create_random_models();
    for (incorrect, warning) in [
        (
            "Ich habe 25 Werke, und du kannst sie alle alle alle alle alle nehmen.",
            Warning::Repetition,
        ),
        ("Ich habe 25 Werke.", Warning::Omission),
        (
            "Ich habe viele Werke, und du kannst sie alle mit nach Hause nehmen.",
            Warning::ChangedNumber,
        ),
        (source, Warning::WrongLanguage),
    ] {
        let (mut recovering_translator, _) =
            create_scripted_translator(&model, move |call| match call.source.as_str() {
                "I have 25 books," => "Ich habe 25 Werke.".to_owned(),
                "and you can take all of them home." => correct[19..].to_owned(),
                _ => if call.batch == 0 { incorrect } else { correct }.to_owned(),
            });
        let translation = translate_without_history(&mut recovering_translator, source);
        assert_eq!(
            (translation.text.as_str(), &translation.warnings[..]),
            (correct, &[][..]),
            "{warning}"
        );

        let (mut failing_translator, calls) =
            create_scripted_translator(&model, move |_| incorrect.to_owned());
        let mut conversation = Conversation::new();
        // A nonzero `min_tokens` disables retries.
        let options = TranslationOptions { min_tokens: 1, ..TranslationOptions::default() };
        let flagged = failing_translator.translate(
            &mut conversation,
            &create_message("bad", "ben", "en", source),
            parse_language("de"),
            &options,
        );
        assert!(flagged.unwrap().warnings.contains(&warning), "{warning}");
        calls.lock().unwrap().clear();
        translate_to_german(
            &mut failing_translator,
            &mut conversation,
            &create_message("next", "ben", "en", "Is it far?"),
        );
        assert!(calls.lock().unwrap().iter().all(|call| !call.source.contains("books")));
    }
}

#[test]
fn empty_output_falls_back_to_source() {
    let [model, ..] = create_random_models();
    let translation = translate_without_history(
        &mut create_scripted_translator(&model, |_| String::new()).0,
        "WHERE IS @ana",
    );
    assert_eq!(
        (translation.text.as_str(), &translation.warnings[..]),
        ("WHERE IS @ana", &[Warning::Omission][..])
    );
}

#[test]
fn placeholders_and_terms_are_restored_from_corrupt_output() {
    let [model, ..] = create_random_models();
    for output in [
        "Frag X1 und X1 nach dem Ticket.",
        "Frag X nach dem Ticket.",
        "Frag @ana nach dem X7 Ticket.",
    ] {
        let glossary = Glossary::from_iter([("ticket", "Billett")]);
        let message =
            Message { glossary, ..create_message("m", "ben", "en", "Ask @ana about the ticket.") };
        let translation = translate_to_german(
            &mut create_scripted_translator(&model, move |_| output.to_owned()).0,
            &mut Conversation::new(),
            &message,
        );
        let counts = ["@ana", "Billett", "X"].map(|part| translation.text.matches(part).count());
        assert_eq!(counts, [1, 1, 0], "{}", translation.text);
        assert!(translation.warnings.contains(&Warning::MisplacedTerm));
    }
}

#[test]
fn register_is_steered_for_every_layout() {
    for model in create_random_models() {
        let follow_primer = |call: &DecoderCall| {
            let is_primed = call.prefix.contains("dich") || call.source.contains("dich");
            if is_primed { "Hast du Zeit?" } else { "Haben Sie Zeit?" }.to_owned()
        };
        let message = Message {
            formality: Some(Formality::Informal),
            ..create_message("m", "ben", "en", "Do you have time?")
        };
        assert_eq!(
            translate_to_german(
                &mut create_scripted_translator(&model, follow_primer).0,
                &mut Conversation::new(),
                &message
            )
            .text,
            "Hast du Zeit?"
        );
        let (mut failing_translator, _) =
            create_scripted_translator(&model, |_| "Haben Sie Zeit?".to_owned());
        assert_ne!(
            translate_to_german(&mut failing_translator, &mut Conversation::new(), &message)
                .warnings,
            []
        );
    }
}

#[test]
fn model_does_not_run_without_translatable_text() {
    let [model, ..] = create_random_models();
    let (mut translator, calls) = create_scripted_translator(&model, |_| "Ja.".to_owned());
    for text in [
        "",
        " \n",
        "...",
        "👍🏽 :)",
        "https://example.org",
        "12:30",
        "- `ls`\n- @ana",
        "a = b + 1",
        "Ich bin jetzt nicht mehr da.",
    ] {
        let translation = translate_without_history(&mut translator, text);
        assert_eq!((translation.status, translation.text.as_str()), (Status::Unchanged, text));
    }
    assert!(calls.lock().unwrap().is_empty());
}

#[test]
fn independent_sentences_share_batch() {
    for (model, batches) in create_random_models().into_iter().zip([[0, 0], [0, 0], [0, 1]]) {
        let (mut translator, calls) =
            create_scripted_translator(&model, |_| "Ich bin da.".to_owned());
        translate_without_history(&mut translator, "I am here. I am home.");
        assert_eq!(Vec::from_iter(calls.lock().unwrap().iter().map(|call| call.batch)), batches);
    }
}
