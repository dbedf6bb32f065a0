//! Argument parsing and dispatch, with one module for each subcommand.

mod bench;
mod chat;
mod completions;
mod detect;
mod devices;
mod eval;
mod info;
mod models;
mod pull;
mod score;
mod serve;
mod tokenize;
mod translate;
mod verify;

use clap::{CommandFactory, Parser};

#[derive(clap::Subcommand)]
enum Command {
    Translate(translate::Arguments),
    Chat(chat::Arguments),
    Serve(serve::Arguments),
    Detect(detect::Arguments),
    Pull(pull::Arguments),
    Models(models::Arguments),
    Info(info::Arguments),
    Verify(verify::Arguments),
    Tokenize(tokenize::Arguments),
    Score(score::Arguments),
    Eval(eval::Arguments),
    Bench(bench::Arguments),
    Devices(devices::Arguments),
    Completions(completions::Arguments),
}

pub fn dispatch_command(arguments: Arguments) -> anyhow::Result<()> {
    match arguments.command {
        Command::Translate(arguments) => translate::run_command(arguments),
        Command::Chat(arguments) => chat::run_command(arguments),
        Command::Serve(arguments) => serve::run_command(arguments),
        Command::Detect(arguments) => detect::run_command(arguments),
        Command::Completions(arguments) => {
            completions::run_command(arguments, Arguments::command())
        }
        Command::Pull(arguments) => pull::run_command(arguments),
        Command::Models(arguments) => models::run_command(arguments),
        Command::Verify(arguments) => verify::run_command(arguments),
        Command::Info(arguments) => info::run_command(arguments),
        Command::Tokenize(arguments) => tokenize::run_command(arguments),
        Command::Eval(arguments) => eval::run_command(arguments),
        Command::Bench(arguments) => bench::run_command(arguments),
        Command::Devices(arguments) => devices::run_command(arguments),
        Command::Score(arguments) => score::run_command(arguments),
    }
}

const EXAMPLES: &str = "\
Examples:
  sidetalk translate --from en --to de \"Where is the station?\"
  sidetalk translate --to de --input film.srt --output film.de.srt
  sidetalk chat
  sidetalk serve
  sidetalk pull m2m100-418m";

/// Translates text and conversations on this machine
#[derive(Parser)]
#[command(name = "sidetalk", version, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}
