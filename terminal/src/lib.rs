//! Helpers that sidetalk's commands share: error reporting, progress bars and output files.

mod output;
mod permissions;

use std::io::{self, Write};
use std::process::ExitCode;

pub use atomic_write_file::AtomicWriteFile;
use clap::error::ErrorKind;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
pub use output::{Output, OutputGuard, is_standard_stream};

/// Parses the command line and passes the arguments to `run`. An error is printed as one line on
/// standard error. The exit status is 2 for a usage error and 1 for any other error.
pub fn run_command<A: clap::Parser>(run: impl FnOnce(A) -> anyhow::Result<()>) -> ExitCode {
    let (message, exit_status) = match A::try_parse().map(run) {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(error)) => (format!("{error:#}"), 1),
        Err(error) if is_help_request(&error) => error.exit(),
        Err(error) => (strip_usage(&error), 2),
    };
    let lines: Vec<_> = message.lines().map(str::trim).collect();
    print_status(format_args!("error: {}", lines.join(" ")));
    ExitCode::from(exit_status)
}

/// Prints `message` on standard error. Unlike `eprintln!`, it does not panic on a closed stream.
pub fn print_status(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// Creates a progress bar that counts bytes.
pub fn create_byte_progress_bar(label: String, total_bytes: u64) -> ProgressBar {
    let template = "{msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left";
    create_progress_bar(template, label, total_bytes)
}

/// Creates a progress bar that counts items.
pub fn create_item_progress_bar(label: &str, item_count: usize) -> ProgressBar {
    create_progress_bar("{msg} {wide_bar} {pos}/{len}, {eta} left", label.into(), item_count as u64)
}

/// Creates a progress bar that shows a percentage. The caller sets its label and length.
pub fn create_percent_progress_bar() -> ProgressBar {
    create_progress_bar("{msg} {wide_bar} {percent}%, {elapsed}", String::new(), 0)
}

/// The bar is drawn only if standard error is a terminal, and is cleared when dropped.
fn create_progress_bar(template: &str, label: String, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let bar = ProgressBar::new(length).with_style(style).with_message(label);
    bar.with_finish(ProgressFinish::AndClear)
}

fn is_help_request(error: &clap::Error) -> bool {
    !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
}

fn strip_usage(error: &clap::Error) -> String {
    let text = error.to_string();
    let paragraphs = text.trim_start_matches("error: ").split("\n\n").map(str::trim);
    let is_cause = |text: &&str| !text.starts_with("Usage:") && !text.starts_with("For more");
    paragraphs.take_while(is_cause).collect::<Vec<_>>().join("; ")
}
