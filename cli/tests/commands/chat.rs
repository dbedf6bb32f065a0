use serde_json::{Value, json};

use crate::{Sandbox, assert_fails, parse_json_lines};

pub fn run_chat(options: &str, lines: &[Value]) -> Vec<Value> {
    let input: String = lines.iter().map(|line| format!("{line}\n")).collect();
    let output = Sandbox::new().run_command(&format!("chat {options}"), input);
    let responses = parse_json_lines(&output.stdout);
    let has_error = responses.iter().any(|response| response["status"] == "error");
    assert_eq!((responses.len(), output.status.success()), (lines.len(), !has_error), "{output:?}");
    responses
}

#[test]
fn each_request_type_returns_its_status() {
    let restored_turn = json!({"id": 1, "speaker": "ana", "text": "Wo ist die Lampe?", "from": "de", "to": "en", "translation": "Where is the lamp?"});
    let build_question = |conversation: Option<&str>| json!({"conversation": conversation, "speaker": "ben", "text": "Is it new?", "from": "en-US", "to": "DE", "preview": true});
    let responses = run_chat(
        "",
        &[
            restored_turn,
            build_question(None),
            build_question(Some("other")),
            json!({"delete": 1}),
            build_question(None),
            json!({"forget": "nobody"}),
            json!({"glossary": {"lamp": "Funzel"}, "to": "de"}),
            json!({"speaker": "ben", "text": "Where is the lamp?", "to": "de"}),
            json!({"speaker": "cem", "text": "blorptastik", "to": "de"}),
            json!({"speaker": "cem", "text": "👍", "to": "de"}),
        ],
    );
    let statuses: Vec<&str> =
        responses.iter().map(|response| response["status"].as_str().unwrap()).collect();
    let expected = "remembered translated translated deleted translated deleted remembered translated needs_language unchanged";
    assert_eq!(statuses.join(" "), expected);
    let contexts = [1, 2, 4].map(|index| responses[index]["context"].clone());
    assert_eq!(contexts, [json!(["1"]), json!([]), json!([])]);
    let fields = [&responses[0]["id"], &responses[1]["id"], &responses[1]["from"]];
    assert_eq!(json!(fields), json!([1, "line-2", "en"]));
    assert!(responses[7]["text"].as_str().unwrap().contains("Funzel"));
}

#[test]
fn invalid_line_reports_cause_and_later_lines_succeed() {
    let valid_line = r#"{"speaker":"ben","text":"Thanks.","from":"en","to":"de"}"#;
    for (invalid_line, cause) in [
        ("{oops", "not JSON"),
        ("[1]", "not a JSON object"),
        (r#"{"speaker":"ben","text":"Hi"}"#, "\"to\" is missing"),
        (r#"{"speaker":"ben","text":7,"to":"de"}"#, "\"text\""),
        (r#"{"speaker":"ben","text":"Hi","to":"de","formality":"polite"}"#, "formality"),
        (r#"{"speaker":"ben","text":"Hi","from":"en","to":"fr"}"#, "sidetalk pull"),
    ] {
        let output = Sandbox::new()
            .run_command("chat", format!("\u{feff}{invalid_line}\r\n\r\n{valid_line}\r\n"));
        assert_fails(&output, cause);
        let responses = parse_json_lines(&output.stdout);
        assert!(responses[0]["error"].as_str().unwrap().contains(cause));
        let statuses = Vec::from_iter(responses.iter().map(|response| &response["status"]));
        assert_eq!(statuses, ["error", "translated"]);
    }
}

#[test]
fn demo_conversation_uses_each_speakers_register() {
    let sandbox = Sandbox::new();
    sandbox.write_file("demo.jsonl", include_str!("../../../examples/conversation.jsonl"));
    let responses = parse_json_lines(sandbox.expect_output("chat demo.jsonl"));
    let get_text = |id: &str| {
        responses.iter().find(|response| response["id"] == id).unwrap()["text"].as_str().unwrap()
    };
    assert!(get_text("b1").contains(" du ") && get_text("b2").contains(" Sie "), "{responses:?}");
    assert!(responses.iter().all(|response| response["warnings"] == json!([])), "{responses:?}");
}
