//! The `sidetalk-train` command.

mod progress_display;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::Parser;
use sidetalk_terminal::{print_status, run_command};
use sidetalk_train::compare::{CompareEvent, CompareOptions, Comparison, compare_methods};
use sidetalk_train::{Device, Recipe, train_and_review};

use self::progress_display::ProgressDisplay;

/// Each step frees and reallocates the same large buffers. The system allocator would unmap them
/// and incur the page faults again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Trains a context-aware M2M100 model. Run the same command again to resume
#[derive(Parser)]
#[command(name = "sidetalk-train", version, arg_required_else_help = true)]
#[command(subcommand_negates_reqs = true, disable_help_subcommand = true)]
struct Arguments {
    /// The recipe, in TOML
    #[arg(required = true)]
    recipe: Option<PathBuf>,
    /// The base directory for relative paths in the file [default: the file's directory]
    #[arg(long, global = true, value_name = "DIRECTORY")]
    root: Option<PathBuf>,
    /// Override the file's output directory
    #[arg(long, global = true, value_name = "DIRECTORY")]
    output: Option<PathBuf>,
    /// Override the file's compute device
    #[arg(long, global = true)]
    device: Option<Device>,
    /// The number of threads [default: one per CPU core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroUsize>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Train several context methods with equal budgets, evaluate them, and print a table
    Compare(CompareArguments),
}

#[derive(clap::Args)]
struct CompareArguments {
    /// The comparison, in TOML
    file: PathBuf,
    /// Run only these methods
    #[arg(long, value_name = "NAME,NAME", value_delimiter = ',')]
    only: Vec<String>,
    /// Train every method for N steps, including those marked `short`
    #[arg(long, value_name = "N")]
    steps: Option<NonZeroUsize>,
    /// The baseline for significance tests [default: the first method]
    #[arg(long, value_name = "NAME")]
    against: Option<String>,
    /// Evaluate on the test split. Select methods on the development split first
    #[arg(long)]
    test: bool,
}

fn main() -> ExitCode {
    run_command(|arguments: Arguments| {
        let thread_count = arguments.threads.map_or(0, NonZeroUsize::get);
        // With the main thread in the pool, a single batch starts without waking a worker thread.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count);
        pool.use_current_thread().build_global()?;
        match &arguments.command {
            Some(Command::Compare(flags)) => run_comparison(&arguments, flags),
            None => run_recipe(arguments),
        }
    })
}

fn run_recipe(arguments: Arguments) -> anyhow::Result<()> {
    let path = arguments.recipe.context("the RECIPE argument is required")?;
    let mut recipe = Recipe::read(&path, arguments.root.as_deref())?;
    recipe.output = arguments.output.unwrap_or(recipe.output);
    recipe.device = arguments.device.unwrap_or(recipe.device);
    let mut display = ProgressDisplay::new();
    let review = train_and_review(&recipe, &mut |event| display.show_event(event))?;
    drop(display);
    write!(std::io::stdout(), "{review}")?;
    for warning in review.list_warnings() {
        print_status(format_args!("warning: {warning}"));
    }
    print_status(format_args!("The checkpoint is in {}", recipe.output.display()));
    Ok(())
}

fn run_comparison(arguments: &Arguments, flags: &CompareArguments) -> anyhow::Result<()> {
    let mut comparison = Comparison::read(&flags.file, arguments.root.as_deref())?;
    comparison.output = arguments.output.clone().unwrap_or(comparison.output);
    if let Some(steps) = flags.steps {
        (comparison.steps, comparison.short_steps) = (steps, None);
    }
    let options = CompareOptions {
        only: flags.only.clone(),
        against: flags.against.clone(),
        use_test_split: flags.test,
        device: arguments.device,
        thread_count: arguments.threads.map(NonZeroUsize::get),
    };
    let mut display = ProgressDisplay::new();
    let tables = compare_methods(&comparison, &options, &mut |event| match event {
        CompareEvent::Training(method) => display.start_task(format!("Training {}", method.name)),
        CompareEvent::Measuring(name) => display.start_task(format!("Measuring {name}")),
        CompareEvent::Progress(event) => display.show_event(event),
    })?;
    drop(display);
    Ok(std::io::stdout().write_all(tables.as_bytes())?)
}
