//! The request and response fields of `sidetalk chat`.

use serde_json::{Value, json};

use crate::chat::run_chat;

/// Returns an English message for a German reader, with `fields` added or replaced.
fn build_message(text: &str, fields: Value) -> Value {
    let mut message = json!({"speaker": "ben", "text": text, "from": "en", "to": "de"});
    message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    message
}

fn collect_field(responses: &[Value], name: &str) -> Value {
    responses.iter().map(|response| response[name].clone()).collect()
}

#[test]
fn deletion_reports_the_number_of_removed_turns() {
    let mut lines = Vec::from_iter(
        (1..=3).map(|id| build_message("Hi", json!({"id": id, "translation": "Hallo"}))),
    );
    lines.extend([
        json!({"delete": 1}),
        json!({"delete": 1}),
        json!({"forget": "ben"}),
        json!({"forget": "ben"}),
    ]);
    assert_eq!(collect_field(&run_chat("", &lines)[3..], "removed"), json!([1, 0, 2, 0]));
}

#[test]
fn unknown_fields_are_named_in_every_response() {
    let lines = [
        build_message("Thanks.", json!({"keep": [], "seq": 1})),
        build_message("Thanks.", json!({"glosary": {}, "stream": true})),
        json!({"delete": 1, "convesation": "c1"}),
        json!({"speaker": "ben", "txet": "Hi", "to": "de"}),
    ];
    let expected = json!([null, ["glosary", "stream"], ["convesation"], ["txet"]]);
    assert_eq!(collect_field(&run_chat("", &lines), "ignored_fields"), expected);
}

#[test]
fn eviction_is_reported_when_it_occurs_and_on_the_next_use() {
    let lines = ["a", "b", "c", "a", "a"]
        .map(|name| build_message("Hi", json!({"conversation": name, "translation": "Hallo"})));
    let responses = run_chat("--max-conversations 2", &lines);
    assert_eq!(collect_field(&responses, "evicted"), json!([null, null, ["a"], ["b"], null]));
    assert_eq!(collect_field(&responses, "history_evicted"), json!([null, null, null, true, null]));
}

#[test]
fn likely_languages_decide_an_ambiguous_message() {
    for language in ["de", "en"] {
        let message =
            json!({"speaker": "ana", "text": "Hotel", "to": "fr", "translation": "Hôtel"});
        let responses = run_chat("", &[json!({"languages": [language]}), message]);
        assert_eq!([&responses[0]["status"], &responses[1]["from"]], ["remembered", language]);
    }
}

fn slice_utf16(text: &Value, start: &Value, length: u64) -> String {
    let units = text.as_str().unwrap().encode_utf16().skip(start.as_u64().unwrap() as usize);
    String::from_utf16(&Vec::from_iter(units.take(length as usize))).unwrap()
}

#[test]
fn entities_and_alignment_count_utf16_units_and_keep_other_fields() {
    let text = "😀 The dog is here.";
    let telegram = json!({"offset": 7, "length": 3, "type": "text_link", "url": "https://example.org", "user": {"id": 1}});
    let signal = json!({"start": 7, "length": 3, "style": "BOLD"});
    for (entity, offset_field) in [(telegram, "offset"), (signal, "start")] {
        let message = build_message(text, json!({"entities": [entity], "alignment": true}));
        let response = run_chat("", &[message]).remove(0);
        let start = &response["entities"][0][offset_field];
        assert_eq!(slice_utf16(&response["text"], start, 4), "Hund");
        let mut expected = entity;
        (expected[offset_field], expected["length"]) = (start.clone(), 4.into());
        assert_eq!(response["entities"], json!([expected]));
        let pair = json!({"source": [7, 10], "target": [start, start.as_u64().unwrap() + 4]});
        assert!(response["alignment"].as_array().unwrap().contains(&pair), "{response}");
    }
}

#[test]
fn kept_ranges_and_code_stay_until_an_edit_removes_them() {
    let lines = [
        json!({"keep_ranges": [[7, 10]]}),
        json!({"id": 1, "entities": [{"offset": 7, "length": 3, "type": "code"}]}),
        json!({"id": 1}),
    ];
    let responses = run_chat("", &lines.map(|fields| build_message("😀 The dog is here.", fields)));
    let is_kept =
        responses.iter().map(|response| response["text"].as_str().unwrap().contains("dog"));
    assert_eq!(Vec::from_iter(is_kept), [true, true, false], "{responses:?}");
}

#[test]
fn invalid_range_is_rejected_with_its_cause() {
    let (lines, causes): (Vec<_>, Vec<_>) = [
        (json!({"entities": [{"offset": 1, "length": 1}]}), "\"entities\"[0]: the range 1..2"),
        (json!({"entities": [{"offset": 2, "length": i64::MAX}]}), "has 5 UTF-16 code units"),
        (json!({"entities": [{"offset": 0}]}), "length must be an integer"),
        (json!({"entities": [7]}), "offset must be an integer"),
        (json!({"keep_ranges": [[0, 2], [4, 3]]}), "\"keep_ranges\"[1]"),
        (json!({"keep_ranges": [[0]]}), "[start, end]"),
    ]
    .into_iter()
    .map(|(fields, cause)| (build_message("😀 Hi", fields), cause))
    .unzip();
    let responses = run_chat("", &lines);
    for (index, cause) in causes.into_iter().enumerate() {
        assert!(
            responses[index]["error"].as_str().unwrap().contains(cause),
            "{}",
            responses[index]
        );
    }
}

#[test]
fn duplicate_repeats_the_confidence() {
    let message = build_message("The dog is here.", json!({"id": 1}));
    let responses = run_chat("", &[message.clone(), message]);
    assert!((0.0..1.0).contains(&responses[0]["confidence"].as_f64().unwrap()), "{responses:?}");
    assert_eq!(responses[0], responses[1]);
}
