//! `sidetalk translate --input` with several files or a directory.

use std::fs;

use crate::Sandbox;

fn create_documents() -> Sandbox {
    let sandbox = Sandbox::new();
    fs::create_dir_all(sandbox.0.path().join("docs/more")).unwrap();
    for name in ["a.txt", "more/a.txt", "more/b.md", ".hidden.txt", "~$lock.txt", "logo.png"] {
        sandbox.write_file(&format!("docs/{name}"), "Where is the dog?\n");
    }
    sandbox.write_file("docs/package.json", "{}");
    sandbox
}

fn list_files(sandbox: &Sandbox, directory: &str) -> Vec<String> {
    let entries = walkdir::WalkDir::new(sandbox.0.path().join(directory)).sort_by_file_name();
    let files = entries.into_iter().flatten().filter(|entry| entry.file_type().is_file());
    files.map(|entry| entry.file_name().display().to_string()).collect()
}

#[test]
fn directory_is_mirrored_without_its_earlier_translation() {
    let sandbox = create_documents();
    for _ in 0..2 {
        sandbox.expect_output("translate --to de --input docs --output docs/de");
        assert_eq!(list_files(&sandbox, "docs/de"), ["a.txt", "a.txt", "b.md"]);
    }
    assert!(sandbox.read_file("docs/de/more/b.md").contains("Hund"));
}

#[test]
fn default_outputs_never_replace_a_file_and_a_failure_stops_no_other_file() {
    let sandbox = create_documents();
    sandbox.write_file("docs/more/a.de.txt", "Von Hand.");
    let output = sandbox.run_command("translate --to de --input docs/more", "");
    let messages = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && messages.contains("1 of 2 files"), "{messages}");
    assert_eq!(list_files(&sandbox, "docs/more"), ["a.de.txt", "a.txt", "b.de.md", "b.md"]);
    assert_eq!(sandbox.read_file("docs/more/a.de.txt"), "Von Hand.");
}

#[test]
fn conflicting_paths_are_rejected_before_any_translation() {
    let sandbox = create_documents();
    for (paths, cause) in [
        ("docs/a.txt docs/more/a.txt --output out", "would both be written to"),
        ("docs/more --output docs/a.txt", "must be a directory"),
        ("docs/a.txt - --output out", "requires one input"),
    ] {
        sandbox.expect_error(&format!("translate --to de --input {paths}"), cause);
    }
}
