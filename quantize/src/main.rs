//! The `sidetalk-quantize` command.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use sidetalk_checkpoint::Checkpoint;
use sidetalk_quantize::{ConvertArguments, ConvertOptions, convert, create_progress_listener};
use sidetalk_terminal::{print_status, run_command};

/// Converts an M2M100-family checkpoint to a sidetalk model file
#[derive(Parser)]
#[command(name = "sidetalk-quantize", version, arg_required_else_help = true)]
struct Arguments {
    /// A transformers or PEFT directory, or a fairseq .pt file
    checkpoint: PathBuf,
    /// The model file to write
    output: PathBuf,
    #[command(flatten)]
    conversion: ConvertArguments,
    /// The directory of a LoRA adapter's base model
    #[arg(long, value_name = "DIRECTORY")]
    base: Option<PathBuf>,
    /// The model's name [default: the checkpoint's]
    #[arg(long)]
    name: Option<String>,
    /// The licence of the weights, as an SPDX expression
    #[arg(long, alias = "license")]
    licence: Option<String>,
    /// A text file that describes the model, which `sidetalk info` shows
    #[arg(long, value_name = "FILE")]
    card: Option<PathBuf>,
}

fn main() -> ExitCode {
    run_command(run_conversion)
}

fn run_conversion(arguments: Arguments) -> anyhow::Result<()> {
    arguments.conversion.start_thread_pool()?;
    let card = arguments.card.as_deref().map(sidetalk_eval::read_text).transpose()?;
    let mut options = ConvertOptions {
        name: arguments.name,
        licence: arguments.licence,
        description: card.unwrap_or_default(),
        ..arguments.conversion.into_options()?.unwrap_or_default()
    };
    options.input_files.extend(arguments.card);
    let checkpoint = Checkpoint::open_with_base(&arguments.checkpoint, arguments.base.as_deref())?;
    let summary =
        convert(&checkpoint, &arguments.output, &options, &mut create_progress_listener())?;
    print_status(format_args!("{summary}\nWrote {}", arguments.output.display()));
    Ok(())
}
