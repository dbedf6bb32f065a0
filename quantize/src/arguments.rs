//! The command-line options shared by `sidetalk-quantize` and `sidetalk pull`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use sidetalk::Language;
use sidetalk::internal::format::{Precision, PromptLayout, WeightLayout};

use crate::{ContextLayoutKind, ContextOptions, ConvertOptions};

const UNITS: [(&str, f64); 7] = [
    ("", 1.0),
    ("k", 1e3),
    ("m", 1e6),
    ("g", 1e9),
    ("ki", (1 << 10) as f64),
    ("mi", (1 << 20) as f64),
    ("gi", (1 << 30) as f64),
];
/// No model is this small, so a smaller number without a unit is read as megabytes.
const MIN_SIZE_BYTES: f64 = 1e4;

/// `None` means `auto`. The alias stops clap from treating the `Option` as an optional value.
type PrecisionOrAuto = Option<Precision>;

/// The command-line form of [`ConvertOptions`].
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct ConvertArguments {
    /// The weight precision; auto selects the smallest mix of q4 and q8 that passes a self-check
    /// [default: auto]
    #[arg(long, value_name = "auto|q4|q8|f32", value_parser = parse_precision)]
    precision: Option<PrecisionOrAuto>,
    /// The maximum file size, such as 300MB
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_size: Option<u64>,
    /// Use all of --max-size, with 8 bits in the matrices that gain most and 4 bits in the rest
    #[arg(long)]
    fill_max_size: bool,
    /// Keep only these languages, and trim the vocabulary to them
    #[arg(long, value_name = "en,de", value_delimiter = ',')]
    languages: Option<Vec<Language>>,
    /// The languages that the model was trained on, if it has tags for more
    #[arg(long, value_name = "en,de", value_delimiter = ',')]
    trained_languages: Option<Vec<Language>>,
    /// A calibration text file, used in addition to the built-in text; can be repeated
    #[arg(long, value_name = "LANGUAGE=FILE", value_parser = parse_calibration_file)]
    calibration: Vec<(Language, PathBuf)>,
    /// With an explicit precision: use round-to-nearest quantization, and skip the self-check and
    /// the measurement of context, register steering, alignment and confidence
    #[arg(long, conflicts_with = "calibration")]
    no_calibration: bool,
    /// With q8 or f32: also measure a model of over 100 million parameters, which takes minutes
    #[arg(long, conflicts_with = "no_calibration")]
    measure: bool,
    /// The context layout of an externally trained context model
    #[arg(long, value_name = "sentence|k-to-1|k-to-k", value_parser = parse_enum::<ContextLayoutKind>)]
    context_layout: Option<ContextLayoutKind>,
    /// The text or id of the token that follows each context turn
    #[arg(long, value_name = "TOKEN", requires = "context_layout")]
    separator: Option<String>,
    /// The maximum number of context turns [default: 1]
    #[arg(long, value_name = "N", requires = "separator")]
    context_turns: Option<NonZeroUsize>,
    /// The positions of the language tags, if the checkpoint does not specify them
    #[arg(long, value_name = "m2m100|small100|nllb-legacy", value_parser = parse_enum::<PromptLayout>)]
    prompt_layout: Option<PromptLayout>,
    /// The layout of quantized weights: interleaved for CPUs, or plain for GPUs that map memory
    #[arg(long, default_value = "interleaved", value_parser = parse_enum::<WeightLayout>)]
    layout: WeightLayout,
    /// Omit the approximate output layer: the file is smaller, but greedy search is slower
    #[arg(long)]
    full_output_layer: bool,
    /// The number of threads [default: one per CPU core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl ConvertArguments {
    /// Starts the process's thread pool, which all conversions use, and returns its size.
    pub fn start_thread_pool(&self) -> anyhow::Result<usize> {
        let thread_count = self.threads.map_or(0, NonZeroUsize::get);
        rayon::ThreadPoolBuilder::new().num_threads(thread_count).build_global()?;
        Ok(rayon::current_num_threads())
    }

    /// Reads the calibration files and validates the options. Returns `None` if no flag was given.
    pub fn into_options(self) -> anyhow::Result<Option<ConvertOptions>> {
        let read_calibration = |(language, path): (Language, PathBuf)| {
            let text = sidetalk_eval::read_text(&path)?;
            ensure!(!text.trim().is_empty(), "the calibration file {} is empty", path.display());
            Ok((language, text))
        };
        let input_files = self.calibration.iter().map(|(_, path)| path.clone()).collect();
        let calibration_text = self.calibration.into_iter().map(read_calibration);
        let (separator, turns) = (self.separator, self.context_turns);
        let options = ConvertOptions {
            precision: self.precision.flatten(),
            layout: self.layout,
            no_calibration: self.no_calibration,
            measure: self.measure,
            calibration_text: calibration_text.collect::<anyhow::Result<_>>()?,
            input_files,
            max_size: self.max_size,
            fill_max_size: self.fill_max_size,
            languages: self.languages,
            trained_languages: self.trained_languages,
            prompt_layout: self.prompt_layout,
            context: self.context_layout.map(|layout| ContextOptions { layout, separator, turns }),
            full_output_layer: self.full_output_layer,
            ..ConvertOptions::default()
        };
        options.validate()?;
        Ok(Some(options)
            .filter(|options| self.precision.is_some() || *options != ConvertOptions::default()))
    }
}

fn parse_enum<T: serde::de::DeserializeOwned>(name: &str) -> serde_json::Result<T> {
    serde_json::from_value(name.to_lowercase().into())
}

fn parse_precision(name: &str) -> anyhow::Result<PrecisionOrAuto> {
    let explicit = (!name.eq_ignore_ascii_case("auto")).then(|| parse_enum(name).ok());
    explicit.map(|precision| precision.context("expected auto, q4, q8 or f32")).transpose()
}

fn parse_size(text: &str) -> anyhow::Result<u64> {
    let text = text.trim().to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let factor = UNITS.iter().find(|(name, _)| *name == unit.strip_suffix('b').unwrap_or(unit));
    let number = number.trim().parse::<f64>().ok().filter(|&number| number > 0.0);
    let (number, (_, factor)) =
        number.zip(factor).context("expected a size such as 300MB or 1.2GB")?;
    Ok((number * if unit.is_empty() && number < MIN_SIZE_BYTES { 1e6 } else { *factor }) as u64)
}

fn parse_calibration_file(text: &str) -> anyhow::Result<(Language, PathBuf)> {
    let (code, path) =
        text.split_once('=').context("expected LANGUAGE=FILE, such as en=chat.txt")?;
    Ok((code.parse()?, path.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_size_accepts_decimal_and_binary_units() {
        for text in ["300MB", "300 mb", "300M", "0.3GB", "300", "300000000", "300000kB"] {
            assert_eq!(parse_size(text).unwrap(), 300_000_000, "{text}");
        }
        assert_eq!(parse_size("2MiB").unwrap(), 2 << 20);
        for text in ["", "MB", "-3MB", "0", "3 parsecs", "NaN"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}
