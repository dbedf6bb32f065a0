//! Priorities, the background, cancelling and closing.

use sidetalk_bindings::RequestMode::Translate;
use sidetalk_bindings::SidetalkError::{Closed, InvalidArgument};

use super::{BACKFILL, DEFAULT_OPTIONS, TestChat};

#[test]
fn default_priority_preempts_running_backfill() {
    let mut chat = TestChat::new();
    let gate = chat.start_and_block("a1", "The house is old.", BACKFILL);
    chat.send_message("a2", "The door is red.", BACKFILL);
    chat.send_message("a8", "Good morning.", DEFAULT_OPTIONS);
    chat.send_message("a9", "Thank you.", DEFAULT_OPTIONS);
    drop(gate);
    chat.assert_responses(&[("a8", None), ("a9", None), ("a1", None), ("a2", None)]);
}

#[test]
fn backfill_requires_seq() {
    let chat = TestChat::new();
    let call = chat.submit_request(Translate, "a", "Hello.", BACKFILL, chat.create_listener("a"));
    assert!(matches!(call, Err(InvalidArgument(cause)) if cause.contains("seq")));
}

#[test]
fn backfill_pauses_in_background() {
    let mut chat = TestChat::new();
    let gate = chat.start_and_block("a1", "The house is old.", BACKFILL);
    chat.translator.set_background(true);
    drop(gate);
    for id in ["a2", "a3"] {
        std::thread::sleep(std::time::Duration::from_millis(200));
        chat.send_message(id, "Good morning.", DEFAULT_OPTIONS);
        chat.assert_responses(&[(id, None)]);
    }
    chat.translator.set_background(false);
    chat.assert_responses(&[("a1", None)]);
}

#[test]
fn releasing_memory_does_not_change_results() {
    let responses = [false, true].map(|has_memory_pressure| {
        let mut chat = TestChat::new();
        let gate = chat.start_and_block("a1", "The house is old.", DEFAULT_OPTIONS);
        chat.send_message("a2", "It is big.", DEFAULT_OPTIONS);
        if has_memory_pressure {
            chat.translator.release_memory();
        }
        drop(gate);
        [chat.receive_response().1.unwrap(), chat.receive_response().1.unwrap()]
    });
    assert_eq!(responses[0], responses[1]);
}

#[test]
fn cancelled_and_dropped_calls_store_nothing() {
    let mut chat = TestChat::new();
    let gate = chat.start_and_block("a1", "The house is old.", DEFAULT_OPTIONS);
    chat.send_message("a2", "The door is red.", DEFAULT_OPTIONS);
    chat.calls[0].cancel();
    chat.calls.pop();
    chat.send_message("a3", "Good morning.", DEFAULT_OPTIONS);
    drop(gate);
    chat.assert_responses(&[("a3", None)]);
    assert!(!chat.stores_text("house") && !chat.stores_text("door"));
}

#[test]
fn closing_fails_pending_calls_without_blocking() {
    let close_functions: [fn(&TestChat); 2] =
        [|chat| chat.translator.shut_down(), |chat| chat.conversation.shut_down()];
    for close in close_functions {
        let mut chat = TestChat::new();
        let _gate = chat.start_and_block("a1", "The house is old.", DEFAULT_OPTIONS);
        chat.send_message("a2", "The door is red.", BACKFILL);
        close(&chat);
        chat.assert_responses(&[("a1", Some(Closed)), ("a2", Some(Closed))]);
        let listener = chat.create_listener("a3");
        let call = chat.submit_request(Translate, "a3", "Hello.", DEFAULT_OPTIONS, listener);
        assert_eq!(call.err(), Some(Closed));
        assert_eq!(chat.conversation.create_snapshot(), Err(Closed));
    }
}

#[test]
fn conversations_are_isolated() {
    let mut chat = TestChat::new();
    let gate = chat.start_and_block("a1", "The house is old.", DEFAULT_OPTIONS);
    let other = chat.translator.create_conversation();
    other.delete_message("a1".into()).unwrap();
    other.shut_down();
    drop(gate);
    chat.assert_responses(&[("a1", None)]);
}
