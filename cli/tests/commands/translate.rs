use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::{Sandbox, assert_fails, expect_success};

const COMMAND: &str = "translate --from en --to de";

#[test]
fn each_input_line_has_one_output_line_for_any_batch_size() {
    let input = "\u{feff}Good morning.\r\n\n👍\nThe dog is here. It is old.\nWhere is the bus?";
    let [unbatched, batched] = [1, 32].map(|batch| {
        expect_success(Sandbox::new().run_command(&format!("{COMMAND} --batch {batch}"), input))
    });
    assert_eq!(unbatched, batched);
    let lines: Vec<&str> = unbatched.lines().collect();
    assert_eq!(lines[1..3], ["", "👍"]);
    assert_eq!(lines.len(), 5);
    assert!(lines[0].contains("Morgen") && lines[3].contains("alt"), "{unbatched}");
}

#[test]
fn output_is_flushed_before_next_input_line() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.build_command(COMMAND, "");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut responses) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for (line, word) in [("The dog is here.", "Hund"), ("Good morning.", "Morgen")] {
        writeln!(input, "{line}").unwrap();
        assert!(responses.next().unwrap().unwrap().contains(word));
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn invalid_line_preserves_line_alignment() {
    let output = Sandbox::new().run_command(COMMAND, b"1\n\xff\n3\n");
    assert_fails(&output, "line 2: the text is not UTF-8");
    assert_eq!(output.stdout, b"1\n\n3\n");
}

#[test]
fn raw_mode_skips_placeholders_and_applies_token_limits() {
    let translate_raw = |options: &str| {
        let arguments = format!("{COMMAND} --raw {options}");
        expect_success(Sandbox::new().run_command(&arguments, "The dog is here 🐕"))
    };
    assert!(!translate_raw("").contains('🐕'));
    assert_eq!(translate_raw("--max-tokens 1").split_whitespace().count(), 1);
    assert!(translate_raw("--min-tokens 30").len() > translate_raw("").len() + 10);
}

#[test]
fn invalid_options_are_rejected() {
    for (arguments, cause) in [
        ("translate --from en --to fr Hi", "sidetalk pull"),
        ("translate --from en --to de --beam 0", "beam"),
        ("translate --from en --to de --min-tokens 9 --max-tokens 3", "min_tokens (9)"),
    ] {
        Sandbox::new().expect_error(arguments, cause);
    }
}

#[test]
fn source_language_is_detected_for_each_line() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.build_command("translate --to de", "");
    assert!(expect_success(command.arg("Where is the dog?").output().unwrap()).contains("Hund"));
    let input = "The dog is here.\nJe ne sais pas où est la gare, et je suis très fatigué.\n\nDie Tür ist offen.\n";
    let output = sandbox.run_command("translate --to de", input);
    assert_fails(&output, "line 2");
    assert!(
        str::from_utf8(&output.stdout).unwrap().ends_with("hier.\n\n\nDie Tür ist offen.\n"),
        "{output:?}"
    );
}

#[test]
fn glossary_applies_to_lines_and_to_a_document_on_standard_input() {
    let sandbox = Sandbox::new();
    sandbox.write_file("terms.csv", "German;English\r\nBillett;ticket\r\n");
    for options in ["", "--input - --format markdown"] {
        let arguments = format!("translate --to de --glossary terms.csv {options}");
        let output = expect_success(sandbox.run_command(&arguments, "Where is my ticket?\n"));
        assert!(output.contains("Billett"), "{output}");
    }
}
