//! Model selection, and the `info`, `models` and `verify` commands.

use sidetalk::internal::testing::TinyModel;

use crate::*;

fn get_selected_model(sandbox: &Sandbox, options: &str) -> Value {
    parse_json_lines(sandbox.expect_output(&format!("info --json {options}")))[0]["name"].take()
}

#[test]
fn the_default_is_the_first_model_pulled_or_else_the_starter() {
    let sandbox = Sandbox::new();
    sandbox.write_file("pulled.gguf", TinyModel::default().to_bytes());
    assert_eq!(get_selected_model(&sandbox, ""), "starter");
    assert_eq!(get_selected_model(&sandbox, "--model Pulled --device auto"), "tiny");
    assert_eq!(get_selected_model(&sandbox, "--model pulled.gguf"), "tiny");
    sandbox.write_file("default", "pulled\r\n");
    assert_eq!(get_selected_model(&sandbox, ""), "tiny");
    assert_eq!(get_selected_model(&sandbox, "--model starter"), "starter");
    sandbox.write_file("default", "deleted");
    sandbox.expect_error("info", "the default model: \"deleted\"");
}

#[test]
fn info_shows_the_card() {
    let text = Sandbox::new().expect_output("info");
    for expected in ["Languages   de en", "Licence     CC-BY-SA-4.0", "sidetalk pull m2m100-418m"] {
        assert!(text.contains(expected), "{expected}: {text}");
    }
}

#[test]
fn invalid_model_or_option_prints_one_line_error() {
    let sandbox = Sandbox::new();
    sandbox.write_file("cut.gguf", &TinyModel::default().to_bytes()[..50_000]);
    sandbox.write_file("notes.txt", "Hello");
    for (arguments, cause) in [
        ("info --model absent.gguf", "cannot open the model absent.gguf"),
        ("info --model m2m100-418m", "sidetalk pull"),
        ("info --model cut.gguf", "truncated"),
        ("info --model notes.txt", "not a sidetalk model"),
        ("info --model .", "not a file"),
        ("info --device metal", "no metal back end"),
        ("score --threads 0", "--threads"),
        ("tokenize", "--lang"),
        ("tokenize --lang german", "\"german\" is not a language code"),
        ("tokenize --lang fr", "sidetalk pull m2m100-418m"),
        ("tokenize --lang en absent.txt", "cannot read absent.txt"),
        ("tokenise", "'tokenize'"),
    ] {
        sandbox.expect_error(arguments, cause);
    }
}

#[test]
fn models_are_listed_selected_and_removed() {
    let sandbox = Sandbox::new();
    let path = sandbox.write_file("m2m100-418m.gguf", TinyModel::default().to_bytes());
    sandbox.write_file("cut.gguf", "GGUF");
    sandbox.expect_output("models default facebook/m2m100_418M");
    let entries = parse_json_lines(sandbox.expect_output("models list --json"));
    let summary = entries
        .iter()
        .map(|entry| format!("{} {} {}", entry["name"], entry["default"], entry["languages"]));
    let expected = [r#""starter" false 2"#, r#""cut" false null"#, r#""m2m100-418m" true 3"#];
    assert_eq!(Vec::from_iter(summary), expected);
    for (arguments, cause) in [
        ("default cut", "truncated"),
        ("remove ../cut", "no pulled model"),
        ("remove starter", "built in"),
    ] {
        sandbox.expect_error(&format!("models {arguments}"), cause);
    }
    assert_eq!(get_selected_model(&sandbox, ""), "tiny");
    sandbox.expect_output("models remove M2M100-418M");
    assert!(!path.exists() && sandbox.expect_output("models").starts_with("* starter"));
}

#[test]
fn verify_distinguishes_intact_corrupt_and_format_1_files() {
    let (sandbox, mut bytes) = (Sandbox::new(), TinyModel::default().to_bytes());
    sandbox.write_file("valid.gguf", &bytes);
    bytes[60_000] ^= 4;
    sandbox.write_file("changed.gguf", bytes);
    sandbox.write_file("old.gguf", include_bytes!("../../../tests/data/format-1.gguf"));
    assert!(sandbox.expect_output("verify valid.gguf").contains("intact"));
    assert!(sandbox.expect_output("verify --model old.gguf").contains("format 1 has no checksum"));
    sandbox.expect_error("verify changed.gguf", "does not match its checksum");
}
