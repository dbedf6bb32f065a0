//! Context, register, terms and language detection across the turns of a conversation.

use sidetalk::context::Policy;
use sidetalk::internal::testing::TinyModel;
use sidetalk::{Conversation, Glossary, Message, MessageId, Status, TranslationOptions};

use crate::scripted::create_scripted_translator;
use crate::{
    create_message, create_random_models, create_starter_translator, parse_language,
    restore_conversation, translate_to_german,
};

const TURNS: [[&str; 2]; 3] = [
    ["Wo ist die Lampe?", "Where is the lamp?"],
    ["Der Tisch ist neu.", "The table is new."],
    ["Mein Auto ist rot.", "My car is red."],
];

/// Returns the most relevant context turn of "Is it big?" for each layout.
fn find_first_context(
    conversation: &Conversation,
    policy: Policy,
    modify_message: impl Fn(Message) -> Message,
) -> [Option<MessageId>; 4] {
    let options = TranslationOptions { context: policy, ..TranslationOptions::default() };
    create_random_models().map(|model| {
        let message = modify_message(create_message("m", "ben", "en", "Is it big?"));
        let (mut translator, _) = create_scripted_translator(&model, |call| {
            match &call.source {
                source if source.contains("big") => "Ist er gross?",
                source if source.contains("Rad") => "My bike is old.",
                _ => "Mein Rad ist alt.",
            }
            .to_owned()
        });
        translator
            .preview(conversation, &message, parse_language("de"), &options)
            .unwrap()
            .context
            .first()
            .cloned()
    })
}

fn repeat_for_layouts(id: Option<&str>) -> [Option<MessageId>; 4] {
    [id; 4].map(|id| id.map(MessageId::from))
}

#[test]
fn policy_filters_context_by_speaker() {
    let mut conversation = restore_conversation(&TURNS);
    conversation
        .restore(
            &create_message("own", "ben", "en", "I have a bike."),
            parse_language("de"),
            "Ich habe ein Rad.",
            &[],
        )
        .unwrap();
    for (policy, id) in [
        (Policy::None, None),
        (Policy::Own, Some("own")),
        (Policy::Other, Some("2")),
        (Policy::Both, Some("own")),
    ] {
        assert_eq!(
            find_first_context(&conversation, policy, |message| message),
            repeat_for_layouts(id),
            "{policy:?}"
        );
    }
}

#[test]
fn reply_uses_parent_and_late_message_uses_only_preceding_turns() {
    let conversation = restore_conversation(&TURNS);
    let reply = |message| Message { reply_to: Some("0".into()), ..message };
    assert_eq!(
        find_first_context(&conversation, Policy::Both, reply),
        repeat_for_layouts(Some("0"))
    );
    let late = |message| Message { seq: Some(2.5), ..message };
    assert_eq!(
        find_first_context(&conversation, Policy::Both, late),
        repeat_for_layouts(Some("1"))
    );
}

#[test]
fn unchanged_message_is_used_as_context() {
    for (code, text) in [("de", "Mein Rad ist alt."), ("en", "My bike is old.")] {
        let mut conversation = Conversation::new();
        let untranslated = create_message("same", "ana", code, text);
        let translation = create_starter_translator().translate(
            &mut conversation,
            &untranslated,
            parse_language(code),
            &TranslationOptions::default(),
        );
        assert_eq!(translation.unwrap().status, Status::Unchanged);
        assert_eq!(
            find_first_context(&conversation, Policy::Both, |message| message),
            repeat_for_layouts(Some("same")),
            "{code}"
        );
    }
}

#[test]
fn duplicate_returns_stored_translation_without_decoding() {
    let [model, ..] = create_random_models();
    let (mut translator, calls) =
        create_scripted_translator(&model, |_| "Ist er gross?".to_owned());
    let (mut conversation, question) =
        (restore_conversation(&TURNS), create_message("m", "ben", "en", "Is it big?"));
    let first = translate_to_german(&mut translator, &mut conversation, &question);
    translator
        .translate(
            &mut conversation,
            &question,
            parse_language("fr"),
            &TranslationOptions::default(),
        )
        .unwrap();
    calls.lock().unwrap().clear();
    assert_eq!(translate_to_german(&mut translator, &mut conversation, &question), first);
    assert!(calls.lock().unwrap().is_empty());
}

#[test]
fn reply_uses_register_of_addressee() {
    let mut conversation = restore_conversation(&[["Hast du Zeit?", "Do you have time?"]]);
    conversation
        .restore(
            &create_message("1", "eva", "de", "Haben Sie Zeit?"),
            parse_language("en"),
            "Do you have time?",
            &[],
        )
        .unwrap();
    for (parent, pronoun) in [(Some("0"), " du "), (Some("1"), " Sie "), (None, " Sie ")] {
        let reply = Message {
            reply_to: parent.map(MessageId::from),
            ..create_message("m", "ben", "en", "Do you have a car?")
        };
        let text = translate_to_german(
            &mut create_starter_translator(),
            &mut conversation.clone(),
            &reply,
        )
        .text;
        assert!(text.contains(pronoun), "{text}");
    }
}

#[test]
fn message_glossary_overrides_conversation_glossary() {
    let mut conversation = Conversation::new();
    conversation.set_glossary(
        parse_language("de"),
        Glossary::from_iter([("ticket", "Billett"), ("bike", "Velo")]),
    );
    let glossary = Glossary::from_iter([("Ticket", "Fahrschein")]);
    let message =
        Message { glossary, ..create_message("m", "ben", "en", "I need a ticket for my bike.") };
    let text =
        translate_to_german(&mut create_starter_translator(), &mut conversation, &message).text;
    assert!(text.contains("Fahrschein") && text.contains("Velo"), "{text}");
}

#[test]
fn term_bias_outlives_turn_eviction_but_not_deletion() {
    let model = sidetalk_starter::model().unwrap();
    let mut conversation = restore_conversation(
        &[vec![["Mein Wagen ist hier.", "My car is here."]], vec![["Gut.", "Fine."]; 10]].concat(),
    );
    let is_favored = |conversation: &Conversation, text| {
        let (mut translator, calls) =
            create_scripted_translator(&model, |_| "Wo ist das Auto?".to_owned());
        translate_to_german(
            &mut translator,
            &mut conversation.clone(),
            &create_message("m", "ben", "en", text),
        );
        calls.lock().unwrap()[0].favored_tokens.contains(&model.tokenizer().encode("Wagen")[0])
    };
    assert!(
        is_favored(&conversation, "Where is the car?")
            && !is_favored(&conversation, "Where is the bus?")
    );
    conversation.delete(&"0".into());
    assert!(!is_favored(&conversation, "Where is the car?"));
}

#[test]
fn ambiguous_text_needs_language_unless_speaker_language_is_known() {
    let (mut translator, mut conversation) = (create_starter_translator(), Conversation::new());
    let mut detect_language = |text: &str| {
        let translation = translate_to_german(
            &mut translator,
            &mut conversation,
            &Message::new(text, "ben", text),
        );
        (translation.status, translation.from)
    };
    assert_eq!(detect_language("blorptastik"), (Status::NeedsLanguage, None));
    assert_eq!(
        detect_language("I will be there soon."),
        (Status::Translated, Some(parse_language("en")))
    );
    assert_eq!(detect_language("hmm"), (Status::Translated, Some(parse_language("en"))));
    assert_eq!(
        detect_language("Ich komme heute später."),
        (Status::Unchanged, Some(parse_language("de")))
    );
}

#[test]
fn context_is_disabled_for_directions_listed_in_model_file() {
    let (english, german) = (parse_language("en"), parse_language("de"));
    for (disabled_direction, force_context, expected) in
        [([english, german], false, 0), ([english, german], true, 1), ([german, english], false, 1)]
    {
        let model = TinyModel { context_off: vec![disabled_direction], ..TinyModel::default() }
            .load()
            .unwrap();
        let (mut translator, _) =
            create_scripted_translator(&model, |_| "Ist sie gross?".to_owned());
        let options = TranslationOptions { force_context, ..TranslationOptions::default() };
        let message = create_message("m", "ben", "en", "Is it big?");
        let translation =
            translator.preview(&restore_conversation(&TURNS[..1]), &message, german, &options);
        assert_eq!(translation.unwrap().context.len(), expected);
    }
}

#[test]
fn stored_translation_is_not_reused_for_other_variant() {
    let [standard, swiss] = ["de", "de-CH"].map(parse_language);
    let languages = vec![standard, swiss, parse_language("en")];
    let model = TinyModel { languages, ..TinyModel::default() }.load().unwrap();
    let (mut translator, calls) =
        create_scripted_translator(&model, |_| "Die Strasse ist lang.".to_owned());
    let road = create_message("1", "ben", "en", "The road is long.");
    let mut conversation = Conversation::new();
    conversation.restore(&road, parse_language("de-AT"), "Die Straße ist lang.", &[]).unwrap();
    let conversation = Conversation::from_snapshot(&conversation.snapshot()).unwrap();
    let mut preview_text = |message, to| {
        translator.preview(&conversation, message, to, &Default::default()).unwrap().text
    };
    assert_eq!(preview_text(&road, standard), "Die Straße ist lang.");
    assert_eq!(preview_text(&road, swiss), "Die Strasse ist lang.");

    let next = create_message("2", "ben", "en", "It is long and wide.");
    for (to, is_forced) in [(swiss, false), (standard, true)] {
        calls.lock().unwrap().clear();
        preview_text(&next, to);
        assert_eq!(calls.lock().unwrap().iter().any(|call| call.prefix.contains('ß')), is_forced);
    }
}

#[test]
fn batched_conversations_equal_individual_results() {
    let mut translator = create_starter_translator();
    let openings =
        [["Wo ist die Lampe?", "Where is the lamp?"], ["Wo ist der Hund?", "Where is the dog?"]];
    let mut batched = openings.map(|opening| restore_conversation(&[opening]));
    let mut individual = batched.clone();
    let reply = create_message("reply", "ben", "en", "It is in the kitchen.");
    let expected = individual
        .each_mut()
        .map(|conversation| translate_to_german(&mut translator, conversation, &reply));
    let mut turns = batched.each_mut().map(|conversation| (conversation, &reply));
    let translations =
        translator.translate_each(&mut turns, parse_language("de"), &Default::default());
    assert_eq!(translations.unwrap(), expected);
    assert_eq!(batched, individual);
    assert_ne!(expected[0].text, expected[1].text);
}
