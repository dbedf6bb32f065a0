use serde_json::json;
use sidetalk::internal::testing::TinyModel;

use crate::*;

#[test]
fn each_line_has_language_tag_pieces_and_end_token() {
    let sandbox = Sandbox::new();
    sandbox.write_file("tiny.gguf", TinyModel::default().to_bytes());
    let tokenize = |arguments| {
        parse_json_lines(expect_success(sandbox.run_command(arguments, "\u{feff}the it\r\n\nyou")))
    };
    assert_eq!(
        json!(tokenize("tokenize --model tiny --lang en-GB --pieces")),
        json!([["__en__", "▁the", "▁it", "</s>"], ["__en__", "</s>"], ["__en__", "▁you", "</s>"]])
    );
    assert_eq!(tokenize("tokenize --model tiny --lang en")[0], json!([131, 10, 17, 2]));
}

#[test]
fn invalid_utf8_reports_line_number() {
    let output = Sandbox::new().run_command("tokenize --lang de", b"gut\nK\xfcche\n");
    assert_fails(&output, "line 2: the text is not");
}

#[test]
fn closed_pipe_is_an_error_instead_of_a_panic() {
    let sandbox = Sandbox::new();
    for arguments in ["tokenize --lang en", "score"] {
        let (_, writer) = std::io::pipe().unwrap();
        // Exceed the pipe's capacity, since another test's child process may briefly hold it open.
        let mut command = sandbox.build_command(arguments, "text\n".repeat(100_000));
        assert_fails(&command.stdout(writer).output().unwrap(), "cannot write the output");
    }
}
