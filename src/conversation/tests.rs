use super::state::{MAX_SCROLLBACK_TURNS, MAX_SPEAKERS};
use super::*;
use crate::context::Policy;
use crate::{Glossary, Language, Register};

fn parse_language(code: &str) -> Language {
    code.parse().unwrap()
}

fn create_german_message(seq: u32, speaker: &str, text: &str) -> Message {
    let message = Message::new(format!("m{seq}"), speaker, text);
    Message { seq: Some(seq.into()), from: Some(parse_language("de")), ..message }
}

fn restore_turns(turns: &[(Message, &str, &str)]) -> Conversation {
    let mut conversation = Conversation::new();
    for (message, to, translation) in turns {
        conversation.restore(message, parse_language(to), translation, &[]).unwrap();
    }
    conversation
}

fn generate_turns(
    rng: &mut fastrand::Rng,
    turn_count: u32,
    speaker_count: u32,
) -> Vec<(Message, &'static str, &'static str)> {
    let texts = [
        ["Hast du die Lampe?", "Do you have the lamp?", "Tu as la lampe ?"],
        ["Haben Sie den Tisch?", "Do you have the table?", "Avez-vous la table ?"],
        ["Gut.", "Fine.", "Bien."],
        ["👍", "👍", "👍"],
    ];
    let generate_turn = |seq| {
        let [text, english, french] = texts[rng.usize(..texts.len())];
        let message = create_german_message(seq, &format!("s{}", rng.u32(..speaker_count)), text);
        [(message.clone(), "en", english), (message, "fr", french)]
    };
    (0..turn_count).flat_map(generate_turn).collect()
}

#[test]
fn newest_turns_are_independent_of_restore_order() {
    let mut rng = fastrand::Rng::with_seed(1);
    for speaker_count in [1, 3, 2 * MAX_SPEAKERS as u32] {
        let mut turns = generate_turns(&mut rng, 300, speaker_count);
        let expected = restore_turns(&turns).snapshot();
        for _ in 0..3 {
            turns.extend_from_within(..20);
            rng.shuffle(&mut turns);
            let mut conversation = restore_turns(&turns);
            assert_eq!(conversation.0.scrollback.len(), MAX_SCROLLBACK_TURNS);
            conversation.0.scrollback.clear();
            assert_eq!(conversation.snapshot(), expected, "{speaker_count} speakers");
        }
    }
}

fn list_context_ids(conversation: &Conversation, message: &Message) -> Vec<String> {
    let view = conversation.view_history(message, Policy::Both);
    view.list_turns(["de", "en"].map(parse_language)).iter().map(|turn| turn.id.0.clone()).collect()
}

#[test]
fn old_messages_have_context_after_newer_ones() {
    for speaker_count in [2, 2 * MAX_SPEAKERS as u32] {
        let create_turn = |seq, text| {
            (create_german_message(seq, &format!("s{}", seq % speaker_count), text), "en", "Fine.")
        };
        let mut turns = Vec::from_iter((1000..1300).map(|seq| create_turn(seq, "Gut.")));
        turns.push(create_turn(1, "Hast du das Geheimnis?"));
        turns.extend([create_turn(2, "Gut."), create_turn(1300, "Gut."), create_turn(3, "Gut.")]);
        let snapshot = restore_turns(&turns).snapshot();
        let mut conversation = Conversation::from_snapshot(&snapshot).unwrap();

        let mut message = create_turn(4, "Ja.").0;
        assert_eq!(list_context_ids(&conversation, &message), ["m3", "m2", "m1"]);
        let view = conversation.view_history(&message, Policy::Both);
        assert_eq!(view.infer_register(parse_language("de")), Some(Register::Informal));
        message.reply_to = Some("m1".into());
        assert_eq!(list_context_ids(&conversation, &message), ["m1", "m3", "m2"]);

        assert_eq!(conversation.delete(&"m1".into()), 1);
        assert!(snapshot.contains("Geheimnis") && !conversation.snapshot().contains("Geheimnis"));
        conversation.forget(&create_turn(2, "").0.speaker);
        assert_eq!(list_context_ids(&conversation, &message), ["m3"]);
    }
}

#[test]
fn late_turn_is_listed_counted_and_edited_once() {
    let create_turn = |seq, text| (create_german_message(seq, "ana", text), "en", "Fine.");
    let turns = [create_turn(2, "Gut."), create_turn(1, "Geheimnis"), create_turn(1, "Danke.")];
    let mut conversation = restore_turns(&turns);
    assert!(!conversation.snapshot().contains("Geheimnis"));
    assert_eq!(list_context_ids(&conversation, &create_turn(3, "Ja.").0), ["m2", "m1"]);
    assert_eq!(conversation.forget(&"ana".into()), 2);
    assert!(conversation.is_empty());
}

#[test]
fn inconclusive_language_is_not_stored_for_the_speaker() {
    let (mut conversation, german) = (Conversation::new(), parse_language("de"));
    let sentence = "Ich habe heute leider keine Zeit, weil ich noch arbeiten muss.";
    for (id, text, expected) in [("m1", "Hotel", None), ("m2", sentence, Some(german))] {
        let message = Message::new(id, "ana", text);
        conversation.record_message(&message, Some(german), parse_language("en"), <_>::default());
        assert_eq!(conversation.get_speaker_language(&"ana".into()), expected);
    }
}

#[test]
fn snapshot_size_is_bounded() {
    let mut rng = fastrand::Rng::with_seed(2);
    for speaker_count in [2, u32::MAX] {
        let [short, long] = [400, 4000]
            .map(|turn_count| restore_turns(&generate_turns(&mut rng, turn_count, speaker_count)));
        assert!(long.snapshot().len() < short.snapshot().len() * 5 / 4);
    }
}

#[test]
fn delete_removes_derived_data() {
    let mut turns =
        vec![(create_german_message(0, "ana", "Haben Sie Zeit?"), "en", "Do you have time?")];
    turns.push((
        create_german_message(1, "ana", "Kennst du das Geheimnis?"),
        "en",
        "Do you know the secret?",
    ));
    turns.extend((2..20).map(|seq| (create_german_message(seq, "ana", "Gut."), "en", "Fine.")));
    let mut conversation = restore_turns(&turns);
    assert_eq!(conversation.get_speaker_register(&"ana".into()), Some(Register::Informal));
    assert!(conversation.snapshot().contains("Geheimnis"));

    assert_eq!([(); 2].map(|()| conversation.delete(&"m1".into())), [1, 0]);
    assert_eq!(conversation.get_speaker_register(&"ana".into()), Some(Register::Formal));
    turns.remove(1);
    assert_eq!(conversation, restore_turns(&turns));
    conversation.forget(&"ana".into());
    assert_eq!(conversation, Conversation::new());
}

#[test]
fn edit_replaces_all_translations_and_keeps_position() {
    let original = create_german_message(1, "ana", "Kennst du das Geheimnis?");
    let new = create_german_message(1, "ana", "Es regnet.");
    let later = (create_german_message(2, "ben", "Gut."), "en", "Fine.");
    let edit = (Message { seq: None, ..new.clone() }, "en", "It rains.");
    let edited = restore_turns(&[(original, "fr", "Tu connais le secret ?"), later.clone(), edit]);
    assert_eq!(edited, restore_turns(&[(new, "en", "It rains."), later]));
}

#[test]
fn snapshot_round_trips_and_invalid_snapshot_is_rejected() {
    let mut conversation = restore_turns(&generate_turns(&mut fastrand::Rng::with_seed(3), 40, 3));
    conversation.set_glossary(parse_language("de"), Glossary::from_iter([("ticket", "Billett")]));
    let snapshot = conversation.snapshot();
    assert_eq!(Conversation::from_snapshot(&snapshot), Ok(conversation));
    for (modified, error) in [
        (
            snapshot.replacen("\"version\":2", "\"version\":3", 1),
            SnapshotError::UnsupportedVersion(3),
        ),
        (snapshot[..snapshot.len() / 2].to_owned(), SnapshotError::Corrupt),
        (snapshot.replacen("\"seq\":", "\"seq\":99", 1), SnapshotError::Corrupt),
    ] {
        assert_eq!(Conversation::from_snapshot(&modified), Err(error));
    }
}

#[test]
fn version_1_snapshot_loads_completely() {
    let mut conversation = Conversation::new();
    conversation.set_glossary(parse_language("de"), Glossary::from_iter([("ticket", "Billett")]));
    // The first turn is evicted, but its register and terms remain.
    for seq in 0..20 {
        let [text, english] = if seq == 0 {
            ["Hast du die Lampe?", "Do you have the lamp?"]
        } else {
            ["Gut.", "Fine."]
        };
        conversation
            .restore(&create_german_message(seq, "ana", text), parse_language("en"), english, &[])
            .unwrap();
    }
    let reply = Message {
        reply_to: Some("m19".into()),
        ..create_german_message(20, "ben", "Es kostet 5 Euro.")
    };
    conversation
        .restore(
            &reply,
            parse_language("en"),
            "It costs 6 euros.",
            &[crate::Warning::ChangedNumber],
        )
        .unwrap();
    let saved = include_str!("../../tests/data/snapshot-1.json");
    assert_eq!(Conversation::from_snapshot(saved), Ok(conversation));
}

#[test]
fn version_2_snapshot_loads_completely() {
    let saved = include_str!("../../tests/data/snapshot-2.json").trim_end();
    assert_eq!(Conversation::from_snapshot(saved).unwrap().snapshot(), saved);
}
