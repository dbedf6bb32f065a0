//! Inline markup and entities, with scripted decoders, which have no attention, and the starter.

use std::ops::Range;

use sidetalk::internal::search::EncoderDecoder;
use sidetalk::{
    Conversation, Entity, EntityKind, Message, MessageError, Status, TranslateError,
    TranslatedEntity, Translation, TranslationOptions, Translator,
};

use crate::scripted::create_scripted_translator;
use crate::{
    create_message, create_random_models, create_starter_translator, parse_language,
    translate_to_german, translate_without_history,
};

/// Creates an English message with an entity on the first occurrence of each string.
fn create_formatted_message(text: &str, entities: &[(&str, EntityKind)]) -> Message {
    let entities = entities.iter().map(|&(part, kind)| {
        let start = text.find(part).unwrap();
        Entity { range: start..start + part.len(), kind }
    });
    Message { entities: entities.collect(), ..create_message("m", "ben", "en", text) }
}

fn list_entity_texts<'a>(text: &'a str, entities: &[TranslatedEntity]) -> Vec<(usize, &'a str)> {
    entities.iter().map(|entity| (entity.source_index, &text[entity.range.clone()])).collect()
}

/// Returns the translation of `message`, and each `settled` text followed by `tentative`.
fn stream_message(
    translator: &mut Translator<impl EncoderDecoder>,
    message: &Message,
    options: &TranslationOptions,
) -> (Translation, Vec<String>) {
    let (mut settled, mut updates) = (String::new(), Vec::new());
    let translation = translator
        .stream(&mut Conversation::new(), message, parse_language("de"), options, |progress| {
            assert!(progress.settled.starts_with(&settled), "{:?}", message.text);
            settled = progress.settled.to_owned();
            updates.push([progress.settled, progress.tentative].concat());
        })
        .unwrap();
    assert!(translation.status != Status::Translated || translation.text == settled);
    (translation, updates)
}

#[test]
fn markup_is_restored_without_attention() {
    let [model, ..] = create_random_models();
    let script = [
        ("The tea is very good.", "Der Tee ist sehr gut."),
        ("Tom is here.", "Hier ist Tom."),
        ("We meet on Friday.", "Wir kommen am Freitag."),
        ("Monday", "Montag"),
        ("Turn it on.", "Einschalten."),
        ("Sunday", "Sonntag"),
        ("Not", "Nicht"),
    ];
    let (mut translator, _) = create_scripted_translator(&model, move |call| {
        let entry = script.iter().find(|(source, _)| call.source.contains(source));
        entry.map_or("", |entry| entry.1).to_owned()
    });
    for (text, expected) in [
        ("The tea is *very* good.", "Der Tee ist *sehr* gut."),
        ("The [tea](a.org) is <i>very good.</i>", "Der [Tee](a.org) ist <i>sehr gut.</i>"),
        ("**Tom** is here.", "Hier ist **Tom**."),
        ("_Tom is here. Turn it on._ 🙂", "_Hier ist Tom. Einschalten._ 🙂"),
        ("Turn it on. The tea is ||very|| good.", "Einschalten. ||Der Tee ist sehr gut.||"),
        ("We meet on ~~Monday~~ Friday.", "Wir kommen am ~~Montag~~ Freitag."),
        ("We meet on Friday ~Monday~.", "Wir kommen am Freitag ~Montag~."),
        ("We meet on ~Monday~ ~Sunday~ Friday.", "Wir kommen am ~Montag~ ~Sonntag~ Freitag."),
        ("The tea is ~~not~~ very good.", "Der Tee ist ~~nicht~~ sehr gut."),
        ("~~Tom is here.~~", "~~Hier ist Tom.~~"),
        ("[Turn](a) it [on](b).", "[Einschalten](a) [on](b)."),
    ] {
        assert_eq!(translate_without_history(&mut translator, text).text, expected);
    }
}

#[test]
fn entities_follow_their_words() {
    use EntityKind::{Strikethrough, Style, Verbatim};
    let message = create_formatted_message(
        "🙂 I have *bought* a red car for Green House on Monday Friday.",
        &[("car", Style), ("Green House", Verbatim), ("Monday", Strikethrough), ("🙂", Verbatim)],
    );
    let Translation { text, entities, .. } =
        translate_to_german(&mut create_starter_translator(), &mut Conversation::new(), &message);
    let mut actual = list_entity_texts(&text, &entities);
    actual.sort();
    assert_eq!(actual, [(0, "Auto"), (1, "Green House"), (2, "Montag"), (3, "🙂")], "{text}");
    assert!(text.contains("Montag Freitag") && text.contains("gekauft*"), "{text}");
}

#[test]
fn untranslated_message_keeps_its_entities_and_markup() {
    let message = create_formatted_message("*12* ~~34~~ 🙂", &[("🙂", EntityKind::Spoiler)]);
    let translation =
        translate_to_german(&mut create_starter_translator(), &mut Conversation::new(), &message);
    assert_eq!((translation.status, &translation.text), (Status::Unchanged, &message.text));
    assert_eq!(list_entity_texts(&translation.text, &translation.entities), [(0, "🙂")]);
}

#[test]
fn edit_that_only_adds_spoiler_is_not_duplicate() {
    let (mut translator, mut conversation) = (create_starter_translator(), Conversation::new());
    let mut translate = |message| translate_to_german(&mut translator, &mut conversation, &message);
    translate(create_formatted_message("He is dead.", &[]));
    let spoiler = [("dead", EntityKind::Spoiler)];
    assert!(!translate(create_formatted_message("He is dead.", &spoiler)).entities.is_empty());
    assert!(translate(create_formatted_message("He is ||dead||.", &[])).text.contains("tot||"));
}

#[test]
fn invalid_entity_is_rejected() {
    let range = Range { start: 1, end: 4 };
    let entities = vec![Entity { range: range.clone(), ..Entity::default() }];
    let message = Message { entities, ..create_message("m", "ben", "en", "🙂 Hello") };
    let options = TranslationOptions::default();
    let result = create_starter_translator().preview(
        &Conversation::new(),
        &message,
        parse_language("de"),
        &options,
    );
    assert_eq!(result, Err(TranslateError::Message(MessageError::InvalidEntity(range))));
}

#[test]
fn spoiler_is_hidden_in_alternatives_and_partial_text() {
    let text =
        "Hello. She has found ||her father|| today. ||He is old. He has a dog.|| Good night.";
    let options = TranslationOptions { alternatives: 2, ..TranslationOptions::default() };
    let (translation, updates) = stream_message(
        &mut create_starter_translator(),
        &create_message("m", "ben", "en", text),
        &options,
    );
    assert!(!translation.alternatives.is_empty() && translation.text.contains("Vater"));
    for text in updates.iter().chain(&translation.alternatives) {
        let visible = String::from_iter(text.split("||").step_by(2));
        assert!(text.matches("||").count() % 2 == 0, "{text}");
        assert!(["Vater", " alt", "Hund"].iter().all(|word| !visible.contains(word)), "{text}");
    }
}

#[test]
fn alignment_refers_to_original_and_rendered_text() {
    let message =
        create_message("m", "ben", "en", "🙂 Hello. I have seen the **dog** on ~~Monday~~ Friday.");
    let options = TranslationOptions { alignment: true, ..TranslationOptions::default() };
    let (Translation { text, alignment, .. }, _) =
        stream_message(&mut create_starter_translator(), &message, &options);
    let words = alignment.into_iter().map(|it| (&message.text[it.source], &text[it.target]));
    let words = Vec::from_iter(words);
    for expected in
        [("Hello", "Hallo"), ("dog", "Hund"), ("Monday", "Montag"), ("Friday", "Freitag")]
    {
        assert!(words.contains(&expected), "{words:?}");
    }
}

#[test]
fn generated_formatting_is_never_lost_or_empty() {
    let parts = "a|tea|Tom|is|.|,|?|\n|好|é|12|🙂|@ben|`a b`|*a*|**is tea**|~~a~~|~Tom is~|>!x y!<|\
        [tea](a.org)|<b>a _is_</b>|*|~~|>!|!<|[|](b)|```";
    let parts = Vec::from_iter(parts.split('|').chain([" "; 20]));
    let kinds = ["bold", "spoiler", "strikethrough", "code"].map(EntityKind::from_name);
    let [model, ..] = create_random_models();
    let (mut translator, _) = create_scripted_translator(&model, |call| {
        Vec::from_iter(call.source.split(' ').rev().take(4)).join(" ")
    });
    let options = TranslationOptions { alignment: true, ..TranslationOptions::default() };
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..1500 {
        let text = String::from_iter((0..rng.usize(1..14)).map(|_| *rng.choice(&parts).unwrap()));
        let entities = (0..rng.usize(..3)).map(|_| {
            let [a, b] = [(); 2].map(|()| text.floor_char_boundary(rng.usize(..=text.len())));
            Entity { range: a.min(b)..a.max(b), kind: rng.choice(kinds).unwrap() }
        });
        let message =
            Message { entities: entities.collect(), ..create_message("m", "ben", "en", &text) };
        let (translation, _) = stream_message(&mut translator, &message, &options);
        let context = format!("{text:?} with {:?} became {translation:?}", message.entities);
        let actual = list_entity_texts(&translation.text, &translation.entities);
        assert!(actual.iter().all(|(_, text)| !text.is_empty()), "{context}");
        for (index, entity) in message.entities.iter().enumerate() {
            let has_word = text[entity.range.clone()].contains(['T', 'é', '好', '1', '🙂']);
            assert!(!has_word || actual.iter().any(|entry| entry.0 == index), "{context}");
        }
        // An entity may cut a link's target in two.
        let link_target = message.entities.is_empty().then_some("](a.org)");
        for part in ["\n", "🙂"].into_iter().chain(link_target) {
            assert_eq!(
                translation.text.matches(part).count(),
                text.matches(part).count(),
                "{context}"
            );
        }
    }
}

#[test]
fn fallback_label_stays_hidden() {
    let [model, ..] = create_random_models();
    let (mut translator, _) = create_scripted_translator(&model, |_| "Eis".to_owned());
    for (text, expected) in [
        ("||[ice](a) [cream](b)||", "||[Eis](a) [cream](b)||"),
        ("[ice](a) ||[cream](b)||", "[||Eis||](a) ||[cream](b)||"),
        ("[ice](a) [||cream||](b)", "[||Eis||](a) ||[cream](b)||"),
    ] {
        assert_eq!(translate_without_history(&mut translator, text).text, expected);
    }
    let source = "[ice](a) [cream](b)";
    let message = create_formatted_message(source, &[(source, EntityKind::Spoiler)]);
    let Translation { text, entities, .. } =
        translate_to_german(&mut translator, &mut Conversation::new(), &message);
    assert_eq!(list_entity_texts(&text, &entities), [(0, "Eis"), (0, "cream")]);
}

#[test]
fn long_stream_is_rendered_at_growing_intervals() {
    let [model, ..] = create_random_models();
    let (mut translator, _) = create_scripted_translator(&model, |_| "Tee".to_owned());
    let message = create_message("m", "ben", "en", &"*tea*\n".repeat(1024));
    let mut lengths = Vec::new();
    let (to, options) = (parse_language("de"), TranslationOptions::default());
    let translation = translator
        .stream(&mut Conversation::new(), &message, to, &options, |progress| {
            lengths.push(progress.settled.len());
        })
        .unwrap();
    assert_eq!(translation.text, "*Tee*\n".repeat(1024));
    assert_eq!(lengths.last(), Some(&translation.text.len()));
    lengths.dedup();
    let rendered_bytes: usize = lengths.iter().sum();
    assert!(rendered_bytes < 36 * translation.text.len(), "{lengths:?}");
}
