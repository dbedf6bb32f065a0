//! No command replaces one of its inputs, or exposes a private one.

use std::fs::{self, File};

use sidetalk::internal::testing::TinyModel;

use crate::{Sandbox, assert_fails};

const CORPUS: &str =
    r#"{"one":[{"speaker":"agent","source":"Are you tired?","target":"Sind Sie müde?"}]}"#;

#[test]
fn output_that_is_an_input_is_rejected() {
    let sandbox = Sandbox::new();
    let files = [
        ("corpus.json", CORPUS.into()),
        ("en.txt", "Hi.\nHi.\n".into()),
        ("de.txt", "[F]Hallo.[/F]\nTag.\n".into()),
        ("sentence_groups.txt", "0\n2\n".into()),
        ("en-de.references.txt", "Hallo.\nTag.\n".into()),
        ("terms.csv", "dog,Hund\n".into()),
        ("tiny.gguf", TinyModel::default().to_bytes()),
    ];
    let paths = files.each_ref().map(|(name, content)| sandbox.write_file(name, content));
    sandbox.expect_output("models default tiny");
    for arguments in [
        "eval formality corpus.json --corpus corpus.json",
        "eval formality corpus.json --corpus tiny.gguf",
        "eval register en.txt de.txt de.txt --from en --to de --formality formal --output de.txt",
        "eval contrastive . --output sentence_groups.txt",
        "eval corpus en.txt --format parallel --target en-de.references.txt --from en --to de --output .",
        "translate --to de --input en.txt --model ./tiny.gguf --output tiny.gguf",
        "translate --to de --input en.txt --output tiny.gguf",
        "translate --to de --input en.txt --glossary terms.csv --output terms.csv",
        "translate --to de --input en.txt --output .",
        "chat --save tiny.gguf",
    ] {
        sandbox.expect_error(arguments, "never overwritten");
    }
    let mut command = sandbox.build_command("translate --to de --input - --output en.txt", "");
    assert_fails(
        &command.stdin(File::open(&paths[1]).unwrap()).output().unwrap(),
        "never overwritten",
    );
    assert!(paths.map(|path| fs::read(path).unwrap()) == files.map(|(_, content)| content));
}

#[test]
#[cfg(unix)]
fn private_input_yields_a_private_output() {
    use std::os::unix::fs::PermissionsExt;

    let sandbox = Sandbox::new();
    let input = sandbox.write_file("private", CORPUS);
    fs::set_permissions(&input, PermissionsExt::from_mode(0o600)).unwrap();
    for (arguments, output) in [
        ("translate --from en --to de --input private --output a", "a"),
        ("eval formality private --corpus b", "b"),
        ("eval corpus private --format bcontrast --output c", "c/en-de.sources.txt"),
    ] {
        sandbox.expect_output(arguments);
        let mode = input.with_file_name(output).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600, "{arguments}");
    }
}

#[test]
fn file_option_without_an_input_file_is_rejected() {
    let sandbox = Sandbox::new();
    for source in ["Hi", "--raw"] {
        for option in ["--output out.txt", "--format text", "--context none"] {
            sandbox.expect_error(
                &format!("translate --to de {source} {option}"),
                "cannot be used with",
            );
        }
    }
}
