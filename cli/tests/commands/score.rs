use serde_json::json;
use sidetalk::TokenId;
use sidetalk::internal::format::ContextLayout;
use sidetalk::internal::testing::TinyModel;

use crate::*;

fn build_request(context: Value) -> Value {
    json!({"from": "en", "to": "de", "speaker": "ada", "context": context,
           "source": "Good morning!", "targets": ["Guten Morgen!", "Gute Nacht!", ""]})
}

fn run_score(sandbox: &Sandbox, arguments: &str, request: &Value) -> Vec<f64> {
    let mut responses =
        parse_json_lines(expect_success(sandbox.run_command(arguments, request.to_string())));
    serde_json::from_value(responses[0]["scores"].take()).unwrap()
}

#[test]
fn correct_translation_scores_highest() {
    let scores = run_score(&Sandbox::new(), "score", &build_request(Value::Null));
    assert!(scores.len() == 3 && scores[0] < 0.0 && scores[0] > scores[1].max(scores[2]));
}

#[test]
fn context_prefix_is_forced_but_not_scored() {
    let sandbox = Sandbox::new();
    sandbox.write_file("tiny.gguf", TinyModel::default().to_bytes());
    let score = |request| run_score(&sandbox, "score --model tiny", &request);
    let in_context = score(build_request(json!([{"source": "Hi.", "target": "Hallo."}])));
    let mut joined = build_request(json!([]));
    joined["source"] = json!("Hi. Good morning!");
    joined["targets"] = json!(["Hallo. Guten Morgen!", "Hallo. Gute Nacht!"]);
    let joined = score(joined);
    let prefix = [0, 1].map(|target| joined[target] - in_context[target]);
    assert!(prefix[0] < -1.0 && (prefix[0] - prefix[1]).abs() < 1e-3, "{prefix:?}");
}

#[test]
fn other_speakers_turn_is_untranslated_if_layout_requires_it() {
    let separator = TokenId(TinyModel::default().build_config().vocabulary_size as u32 - 1);
    let context = ContextLayout::KToOne { separator, turns: 1, tokens: 96, untranslated: true };
    let sandbox = Sandbox::new();
    sandbox.write_file("tiny.gguf", TinyModel { context, ..TinyModel::default() }.to_bytes());
    let score = |speaker, source| {
        let turn = json!({"speaker": speaker, "source": source, "target": "Hallo."});
        run_score(&sandbox, "score --model tiny", &build_request(json!([turn])))
    };
    assert_eq!(score("ben", "Hi."), score("ada", "Hallo."));
    assert_ne!(score("ben", "Hi."), score("ada", "Hi."));
}

#[test]
fn invalid_line_returns_error_and_later_lines_succeed() {
    let build_modified_request = |key: &str, value| {
        let mut request = build_request(Value::Null);
        request[key] = value;
        request.to_string()
    };
    let cases = [
        ("{".to_owned(), "EOF"),
        ("{}".to_owned(), "missing field"),
        (build_modified_request("to", json!("fr")), "sidetalk pull"),
        (build_modified_request("source", json!("word ".repeat(2000))), "exceeds the limit"),
    ];
    let invalid_lines: String = cases.iter().map(|(line, _)| format!("{line}\n")).collect();
    let output = Sandbox::new()
        .run_command("score", format!("{invalid_lines}\n{}", build_request(Value::Null)));
    assert_fails(&output, "line 1");
    let responses = parse_json_lines(output.stdout);
    for (response, (_, cause)) in responses.iter().zip(&cases) {
        assert!(response["error"].as_str().unwrap().contains(cause), "{cause}: {response}");
    }
    assert!(responses.len() == cases.len() + 1 && responses[cases.len()]["scores"].is_array());
}

#[test]
fn a_multi_encoder_reads_the_source_side_of_its_context() {
    let context = ContextLayout::MultiEncoder { turns: 1, tokens: 96, untranslated: false };
    let sandbox = Sandbox::new();
    sandbox.write_file("tiny.gguf", TinyModel { context, ..TinyModel::default() }.to_bytes());
    let score = |source, target| {
        let request = build_request(json!([{"source": source, "target": target}]));
        run_score(&sandbox, "score --model tiny", &request)
    };
    assert_eq!(score("Hi.", "Hallo."), score("Hi.", "Nein."));
    assert_ne!(score("Hi.", "Hallo."), score("No.", "Hallo."));
}
