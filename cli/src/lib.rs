//! The `sidetalk` command. `protocol` is public for fuzzing only, and is not a stable interface.

pub mod protocol;

mod commands;
mod hub;
mod input;
mod json_lines;
mod model;
mod output;
mod server;
mod translation;
mod verification;

use std::process::ExitCode;

/// Parses the process arguments and runs the subcommand.
pub fn main() -> ExitCode {
    sidetalk_terminal::run_command(commands::dispatch_command)
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use crate::commands::Arguments;

    #[test]
    fn every_command_has_examples_that_parse() {
        let root = Arguments::command();
        for command in root.get_subcommands().chain([&root]) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples = help.lines().filter_map(|line| Some(&line[line.find("sidetalk ")?..]));
            let examples = Vec::from_iter(examples);
            assert!(!examples.is_empty(), "{} has no example", command.get_name());
            for example in examples {
                let parts = example.split(['<', '>', ')']).next().unwrap().split('"').enumerate();
                let words = parts.flat_map(|(index, part)| match index % 2 {
                    0 => part.split_whitespace().collect(),
                    _ => vec![part],
                });
                Arguments::try_parse_from(words)
                    .map_err(|error| format!("{example}: {error}"))
                    .unwrap();
            }
        }
    }
}
