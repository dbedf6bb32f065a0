//! End-to-end tests of the `sidetalk` executable.

mod bench;
mod cases;
mod chat;
mod chat_protocol;
mod chat_snapshot;
mod completions;
mod default_model;
mod detect;
mod devices;
mod directories;
mod eval;
mod eval_checks;
mod files;
mod mock_server;
mod models;
mod outputs;
mod pull;
mod score;
mod serve;
mod tokenize;
mod translate;

use std::fs;
use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// A temporary directory that is both the working directory and an empty `SIDETALK_HOME`.
struct Sandbox(TempDir);

impl Sandbox {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn write_file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        fs::write(&path, content).unwrap();
        path
    }

    /// Builds the command from whitespace-separated `arguments`, with `input` on standard input.
    fn build_command(&self, arguments: &str, input: impl AsRef<[u8]>) -> Command {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).unwrap();
        file.rewind().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_sidetalk"));
        command.args(arguments.split_whitespace()).stdin(file);
        command.current_dir(&self.0).env("SIDETALK_HOME", self.0.path());
        command
    }

    fn run_command(&self, arguments: &str, input: impl AsRef<[u8]>) -> Output {
        self.build_command(arguments, input).output().unwrap()
    }

    /// Runs a command without input, asserts that it succeeds, and returns its standard output.
    #[track_caller]
    fn expect_output(&self, arguments: &str) -> String {
        expect_success(self.run_command(arguments, ""))
    }

    #[track_caller]
    fn expect_error(&self, arguments: &str, cause: &str) {
        assert_fails(&self.run_command(arguments, ""), cause);
    }

    fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}

/// Asserts that the command succeeded, and returns its standard output.
#[track_caller]
fn expect_success(output: Output) -> String {
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Asserts that the command failed with a one-line message that contains `cause`.
#[track_caller]
fn assert_fails(output: &Output, cause: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(matches!(output.status.code(), Some(1 | 2)), "{output:?}");
    assert!(message.lines().count() == 1 && message.contains(cause), "{cause}: {message}");
}

fn parse_json_lines(output: impl AsRef<[u8]>) -> Vec<Value> {
    let lines = str::from_utf8(output.as_ref()).unwrap().lines();
    lines.map(|line| serde_json::from_str(line).unwrap()).collect()
}
