//! Modifying a conversation while its messages are being translated.

use sidetalk_bindings::SidetalkError::Superseded;

use super::{BACKFILL, DEFAULT_OPTIONS, TestChat, create_message};

#[test]
fn edit_supersedes_running_and_queued_jobs() {
    let mut chat = TestChat::new();
    let gate = chat.start_and_block("a1", "The house is old.", DEFAULT_OPTIONS);
    chat.send_message("a1", "The door is red.", BACKFILL);
    chat.send_message("a1", "The car is new.", DEFAULT_OPTIONS);
    chat.send_message("a1", "The car is new.", DEFAULT_OPTIONS);
    chat.assert_responses(&[("a1", Some(Superseded)), ("a1", Some(Superseded))]);
    drop(gate);
    chat.assert_responses(&[("a1", None), ("a1", None)]);
    assert!(chat.stores_text("The car") && !chat.stores_text("house") && !chat.stores_text("door"));
}

#[test]
fn a_preview_supersedes_only_previews() {
    let mut chat = TestChat::new();
    let gate = chat.start_and_block("a1", "The house is old.", DEFAULT_OPTIONS);
    chat.send_preview("a1", "The door");
    chat.send_preview("a1", "The door is red.");
    drop(gate);
    chat.assert_responses(&[("a1", Some(Superseded)), ("a1", None), ("a1", None)]);
    assert!(chat.stores_text("house") && !chat.stores_text("door"));
}

#[test]
fn running_job_does_not_restore_removed_message() {
    let removals: [fn(&TestChat); 2] = [
        |chat| _ = chat.conversation.delete_message("a1".into()).unwrap(),
        |chat| _ = chat.conversation.remove_speaker("a".into()).unwrap(),
    ];
    for remove in removals {
        let mut chat = TestChat::new();
        let gate = chat.start_and_block("a1", "The house is old.", DEFAULT_OPTIONS);
        chat.send_message("b2", "Good morning.", DEFAULT_OPTIONS);
        remove(&chat);
        drop(gate);
        chat.assert_responses(&[("a1", Some(Superseded)), ("b2", None)]);
        assert!(!chat.stores_text("house"));
    }
}

#[test]
fn running_job_preserves_concurrent_modifications() {
    let mut chat = TestChat::new();
    let restore = |chat: &TestChat, id, text, translation: &str| {
        let (message, translation) = (create_message(id, text), translation.into());
        chat.conversation.restore_message(message, "de".into(), translation, Vec::new()).unwrap();
    };
    restore(&chat, "a1", "I have a lamp.", "Ich habe eine Lampe.");
    let gate = chat.start_and_block("b2", "Is it broken?", DEFAULT_OPTIONS);
    chat.conversation.delete_message("a1".into()).unwrap();
    restore(&chat, "a3", "The door is red.", "Die Tür ist rot.");
    drop(gate);
    assert_eq!(chat.receive_response().1.unwrap().context, [""; 0]);
    assert!(chat.stores_text("broken") && chat.stores_text("door") && !chat.stores_text("lamp"));
}
