mod attention;
mod checks;
mod contrastive;
mod corpus;
mod files;
mod formality;
mod register;
mod report;
mod text;
mod window;

use self::report::Report;

/// Measure translation quality
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sidetalk eval corpus dev.json --format bcontrast")]
pub struct Arguments {
    #[command(subcommand)]
    evaluation: Evaluation,
    /// Print each result as a line of JSON, unrounded
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Evaluation {
    Corpus(corpus::Arguments),
    Text(text::Arguments),
    Checks(checks::Arguments),
    Contrastive(contrastive::Arguments),
    Register(register::Arguments),
    Formality(formality::Arguments),
    Attention(attention::Arguments),
}

pub fn run_command(Arguments { evaluation, json }: Arguments) -> anyhow::Result<()> {
    let reports: Vec<Report> = match evaluation {
        Evaluation::Corpus(arguments) => corpus::run_command(arguments)?,
        Evaluation::Text(arguments) => vec![text::run_command(arguments)?],
        Evaluation::Checks(arguments) => return checks::run_command(arguments),
        Evaluation::Contrastive(arguments) => vec![contrastive::run_command(arguments)?],
        Evaluation::Register(arguments) => vec![register::run_command(arguments)?],
        Evaluation::Formality(arguments) => formality::run_command(arguments)?,
        Evaluation::Attention(arguments) => vec![attention::run_command(arguments)?],
    };
    reports.iter().try_for_each(|report| report.print_report(json))
}
