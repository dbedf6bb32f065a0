//! The arguments of `sidetalk translate`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use sidetalk::Language;
use sidetalk::context::Policy;
use sidetalk_documents::{Encoding, Format};

use crate::translation::TranslationArguments;

/// clap waives `requires = "input"` beside an argument that conflicts with `input`, so such an
/// argument must conflict with each of these.
const FILE_OPTIONS: [&str; 4] = ["input", "output", "format", "context"];

/// Translate a text, files, or each line of standard input
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sidetalk translate --to de \"Where is the station?\"
  sidetalk translate --from de --to en < lines.txt
  sidetalk translate --to de --input report.docx --output report.de.docx
  sidetalk translate --to de --input manual --output manual-de --glossary terms.csv
  sidetalk translate --to en --input film.srt --encoding windows-1252 --output film.en.srt")]
pub struct Arguments {
    /// The text [default: each line of standard input, translated independently]
    #[arg(conflicts_with_all = FILE_OPTIONS)]
    pub text: Option<String>,
    /// The language of the text [default: detected]
    #[arg(long, value_name = "CODE")]
    pub from: Option<Language>,
    /// The language to translate into
    #[arg(long, value_name = "CODE")]
    pub to: Language,
    /// A CSV or TSV file of terms and their translations
    #[arg(long, value_name = "FILE")]
    pub glossary: Option<PathBuf>,
    /// Files or directories, or - for standard input: docx, odt, pptx, epub, text, Markdown, HTML,
    /// SRT or WebVTT subtitles, or WhatsApp or Telegram exports
    #[arg(long, short, value_name = "PATH", num_args = 1.., help_heading = "Files")]
    pub input: Vec<PathBuf>,
    /// The output file or directory [default: standard output for one file, or else NAME.CODE.EXT
    /// beside each]
    #[arg(long, short, value_name = "PATH", requires = "input", help_heading = "Files")]
    pub output: Option<PathBuf>,
    /// The input format [default: selected by the file extension]
    #[arg(long, value_enum, ignore_case = true, requires = "input", help_heading = "Files")]
    pub format: Option<Format>,
    /// The input encoding, unless it is UTF-8, or UTF-16 with a byte-order mark
    #[arg(long, value_name = "NAME", conflicts_with = "text", help_heading = "Files")]
    pub encoding: Option<Encoding>,
    /// The speakers whose previous lines are used as context [default: both]
    #[arg(long, value_name = "none|own|other|both", requires = "input", help_heading = "Files")]
    pub context: Option<Policy>,
    /// The maximum number of lines in a batch
    #[arg(long, value_name = "N", default_value = "32")]
    pub batch: NonZeroUsize,
    /// Run the raw model: no segmentation, placeholders, context or validation
    #[arg(long, conflicts_with_all = ["formality", "glossary"], conflicts_with_all = FILE_OPTIONS)]
    pub raw: bool,
    #[command(flatten)]
    pub translation: TranslationArguments,
}
