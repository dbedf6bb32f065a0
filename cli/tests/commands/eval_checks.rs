use serde_json::json;

use crate::{Sandbox, assert_fails, expect_success, parse_json_lines};

fn format_request(source: &str, target: &str) -> String {
    json!({"from": "en", "to": "de", "source": source, "target": target}).to_string()
}

#[test]
fn each_pair_is_answered_with_its_warnings() {
    let requests = [
        format_request("It is $45.", "Es sind 45 $."),
        format_request("It is $45.", "Es sind 54 $."),
        format_request("Look: https://example.org/a/very/long/path/to/page", "Schau mal:"),
    ];
    let input = format!("\u{feff}{}", requests.join("\r\n\r\n"));
    let responses =
        parse_json_lines(expect_success(Sandbox::new().run_command("eval checks", input)));
    let expected = [&[][..], &["changed_number"], &[]];
    assert_eq!(responses, expected.map(|warnings| json!({"warnings": warnings})));
}

#[test]
fn invalid_line_is_reported_without_stopping() {
    let input = format!("{}\n{}", json!({"from": "en"}), format_request("Yes.", "Ja."));
    let output = Sandbox::new().run_command("eval checks", input);
    assert_fails(&output, "line 1: invalid request: missing field `to`");
    let responses = parse_json_lines(output.stdout);
    assert!(responses[0]["error"].is_string());
    assert_eq!(responses[1], json!({"warnings": []}));
}
