//! Calls with several texts or target languages.

use std::sync::mpsc::{Receiver, Sender, channel};

use sidetalk::Status;
use sidetalk_bindings::{BatchListener, SidetalkError, Translation};

use super::{BACKFILL, DEFAULT_OPTIONS, TEST_TIMEOUT, TestChat, create_message};

type BatchResult = Result<Vec<Translation>, SidetalkError>;

struct Listener(Sender<BatchResult>);

impl BatchListener for Listener {
    fn on_translations(&self, translations: Vec<Translation>) {
        self.0.send(Ok(translations)).unwrap();
    }

    fn on_error(&self, error: SidetalkError) {
        self.0.send(Err(error)).unwrap();
    }
}

fn create_listener() -> (Box<Listener>, Receiver<BatchResult>) {
    let (sender, receiver) = channel();
    (Box::new(Listener(sender)), receiver)
}

fn list_targets() -> Vec<String> {
    vec!["de".into(), "en".into()]
}

#[test]
fn preempted_batch_keeps_text_major_order() {
    let mut chat = TestChat::new();
    let texts = Vec::from_iter((1..=40).rev().map(|number| format!("I have {number} books.")));
    let (listener, results) = create_listener();
    let from = Some("en".into());
    let _call =
        chat.translator.submit_texts(texts.clone(), from, list_targets(), BACKFILL, listener);
    for id in ["a1", "a2", "a3"] {
        chat.send_message(id, "Good morning!", DEFAULT_OPTIONS);
        chat.assert_responses(&[(id, None)]);
    }
    let translations = results.recv_timeout(TEST_TIMEOUT).unwrap().unwrap();
    assert_eq!(translations.len(), 80);
    for (text, pair) in texts.iter().zip(translations.chunks(2)) {
        let number = text.split(' ').nth(2).unwrap();
        assert!(pair[0].to == "de" && pair[0].text.contains(number), "{pair:?}");
        assert_eq!((pair[1].status, &pair[1].text), (Status::Unchanged, text));
    }
}

#[test]
fn message_with_several_targets_is_stored_unless_superseded() {
    let mut chat = TestChat::new();
    let gate = chat.start_and_block("a1", "Good morning!", DEFAULT_OPTIONS);
    let [(_old_call, old), (_new_call, new)] =
        ["The house is old.", "The car is new."].map(|text| {
            let ((listener, results), message) = (create_listener(), create_message("a2", text));
            let conversation = &chat.conversation;
            (
                conversation.submit_to_languages(
                    message,
                    list_targets(),
                    DEFAULT_OPTIONS,
                    listener,
                ),
                results,
            )
        });
    drop(gate);
    assert_eq!(old.recv_timeout(TEST_TIMEOUT).unwrap(), Err(SidetalkError::Superseded));
    let translations = new.recv_timeout(TEST_TIMEOUT).unwrap().unwrap();
    assert!(translations.iter().map(|translation| &translation.to).eq(&list_targets()));
    assert!(chat.stores_text(&translations[0].text) && !chat.stores_text("house"));
}

#[test]
fn empty_target_list_is_rejected() {
    let (translator, (listener, _)) = (TestChat::new().translator, create_listener());
    let result =
        translator.submit_texts(vec!["Hi".into()], None, vec![], DEFAULT_OPTIONS, listener);
    assert!(
        matches!(result, Err(SidetalkError::InvalidArgument(reason)) if reason.contains("(0)"))
    );
}
