//! `sidetalk chat --load` and `--save`.

use std::fs::File;

use serde_json::json;

use crate::{Sandbox, assert_fails, expect_success, parse_json_lines};

const FIRST_LINES: &str = r#"{"speaker":"ana","text":"Wo ist die Lampe?","from":"de","to":"en","translation":"Where is the lamp?"}
{"conversation":"c1","id":"m1","speaker":"ana","text":"Wo ist der Hund?","from":"de","to":"en","translation":"Where is the dog?"}
"#;
const LATER_LINES: &str = r#"{"speaker":"ben","text":"It is here.","from":"en","to":"de"}
{"conversation":"c1","speaker":"ben","text":"It is here.","from":"en","to":"de"}
{"conversation":"c1","delete":"m1"}
"#;

#[test]
fn loaded_chat_continues_as_if_uninterrupted() {
    let sandbox = Sandbox::new();
    let expected = expect_success(sandbox.run_command("chat", [FIRST_LINES, LATER_LINES].concat()));
    let first = expect_success(sandbox.run_command("chat --save state", FIRST_LINES));
    // As an editor on Windows would save it.
    let saved = sandbox.read_file("state").replace('\n', "\r\n");
    let _path = sandbox.write_file("state", format!("\u{feff}{saved}\r\n"));
    let later = expect_success(sandbox.run_command("chat --load state --save state", LATER_LINES));
    assert_eq!(first + &later, expected);
    assert_eq!(parse_json_lines(later)[0]["context"], json!(["line-1"]));
    assert!(saved.contains("Hund") && !sandbox.read_file("state").contains("Hund"));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&_path.metadata().unwrap()) & 0o777, 0o600);
}

#[test]
fn library_snapshot_loads_as_the_unnamed_conversation() {
    let sandbox = Sandbox::new();
    sandbox.write_file("state", include_str!("../../../tests/data/snapshot-1.json"));
    let output = expect_success(sandbox.run_command("chat --load state", r#"{"forget":"ben"}"#));
    assert_eq!(parse_json_lines(output)[0]["removed"], 1);
}

#[test]
fn failed_line_does_not_prevent_saving() {
    let sandbox = Sandbox::new();
    assert_fails(&sandbox.run_command("chat --save state", format!("{FIRST_LINES}oops")), "line 3");
    assert!(sandbox.read_file("state").contains("Lampe"));
}

#[test]
fn invalid_path_or_snapshot_is_rejected_and_no_file_changes() {
    let sandbox = Sandbox::new();
    expect_success(sandbox.run_command("chat --save state", FIRST_LINES));
    let saved = sandbox.read_file("state");
    sandbox.write_file("input", FIRST_LINES);
    sandbox.write_file("truncated", saved.lines().next().unwrap());
    for (arguments, cause) in [
        ("input --save ./input", "input or output"),
        ("state --save state", "input or output"),
        ("--save input", "never overwritten"),
        ("--save .", "not a regular file"),
        ("--save missing/state", "cannot save"),
        ("--load missing --save state", "cannot load missing"),
        ("--load input --save state", "corrupt"),
        ("--load truncated --save state", "truncated"),
        ("--load state --save state --max-conversations 1", "has 2 conversations"),
    ] {
        sandbox.expect_error(&format!("chat {arguments}"), cause);
    }
    let mut command = sandbox.build_command("chat --save state", "");
    command.stdin(File::open(sandbox.0.path().join("state")).unwrap());
    assert_fails(&command.output().unwrap(), "input or output");
    assert_eq!([sandbox.read_file("state"), sandbox.read_file("input")], [&saved, FIRST_LINES]);
}
