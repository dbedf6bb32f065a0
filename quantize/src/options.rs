//! Conversion options, and their validation.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::json;
use sidetalk::Language;
use sidetalk::internal::format::{Config, Precision, PromptLayout, WeightLayout};
use sidetalk::internal::network::Parameter;
use sidetalk_checkpoint::Checkpoint;

use crate::{ConvertError, Result};

/// Up to this parameter count, the measurements take seconds, so q8 and f32 include them.
const MAX_QUICKLY_MEASURED_PARAMETERS: usize = 100_000_000;

/// The options of [`convert`](crate::convert).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ConvertOptions {
    /// The precision of the matrices. `None` selects the smallest mix of 4 and 8 bits that passes
    /// the self-check.
    pub precision: Option<Precision>,
    /// The memory layout of quantized weights.
    pub layout: WeightLayout,
    /// Uses round-to-nearest for q4, and skips the self-check and all measurements: faster, but less
    /// accurate, and a sentence-level model gets no context or register steering by default.
    pub no_calibration: bool,
    /// Runs the measurements at q8 and f32 even if the model is so large that they take minutes.
    pub measure: bool,
    /// Calibration text, used in addition to the built-in text.
    pub calibration_text: Vec<(Language, String)>,
    /// The files that the options were read from, which the output never replaces.
    pub input_files: Vec<PathBuf>,
    /// The maximum file size in bytes.
    pub max_size: Option<u64>,
    /// Selects the largest mix of 4 and 8 bits within `max_size`, instead of the smallest that passes.
    pub fill_max_size: bool,
    /// Restricts the model to these languages, and trims the vocabulary to their alphabets.
    pub languages: Option<Vec<Language>>,
    /// Overrides the checkpoint's list of trained languages.
    pub trained_languages: Option<Vec<Language>>,
    /// Overrides the checkpoint's prompt layout.
    pub prompt_layout: Option<PromptLayout>,
    /// Overrides the checkpoint's context layout.
    pub context: Option<ContextOptions>,
    /// The model's name. The default is the checkpoint's.
    pub name: Option<String>,
    /// The licence of the weights, if it is known.
    pub licence: Option<String>,
    /// The model card.
    pub description: String,
    /// Omits the approximate output layer: the file is smaller, but greedy search is slower.
    pub full_output_layer: bool,
}

/// The context layout of an externally trained model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContextOptions {
    /// The kind of layout.
    pub layout: ContextLayoutKind,
    /// The text or id of the token that follows each context turn.
    pub separator: Option<String>,
    /// The maximum number of context turns. The default is 1.
    pub turns: Option<NonZeroUsize>,
}

/// The context layouts that need no additional tensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ContextLayoutKind {
    /// A sentence-level model.
    Sentence,
    /// Context turns precede the source.
    #[serde(rename = "k-to-1")]
    KToOne,
    /// Context turns precede both the source and the target.
    KToK,
}

impl ConvertOptions {
    /// Fails if the options conflict.
    pub fn validate(&self) -> Result<()> {
        let is_sentence_level =
            |context: &ContextOptions| context.layout == ContextLayoutKind::Sentence;
        let reason = match &self.context {
            Some(context) if is_sentence_level(context) && context.separator.is_some() => {
                "--context-layout sentence does not accept --separator"
            }
            Some(context) if !is_sentence_level(context) && context.separator.is_none() => {
                "--context-layout k-to-1 and k-to-k require --separator"
            }
            _ if self.no_calibration && self.precision.is_none() => {
                "--no-calibration requires an explicit --precision, such as q4"
            }
            _ if self.fill_max_size && (self.max_size.is_none() || self.precision.is_some()) => {
                "--fill-max-size requires --max-size and --precision auto"
            }
            _ if !self.calibration_text.is_empty() && !self.uses_calibration() => {
                "--calibration requires --precision q4 or auto"
            }
            _ => return Ok(()),
        };
        Err(ConvertError::InvalidOptions(reason.to_owned()))
    }

    /// Whether the conversion calibrates and self-checks, which takes most of its time and memory.
    pub fn uses_calibration(&self) -> bool {
        !self.no_calibration && matches!(self.precision, None | Some(Precision::Q4))
    }

    /// Whether to measure the settings of a model with this `config`.
    pub(crate) fn uses_measurements(&self, config: Config) -> bool {
        let parameters = Parameter::list_all(config).into_iter();
        let count: usize = parameters.map(|weight| weight.shape.iter().product::<usize>()).sum();
        let is_quick = count <= MAX_QUICKLY_MEASURED_PARAMETERS;
        !self.no_calibration && (self.measure || is_quick || self.uses_calibration())
    }

    /// Returns a copy of `original` with the layout and language overrides applied.
    pub(crate) fn apply_overrides(&self, original: &Checkpoint) -> Result<Checkpoint> {
        let mut checkpoint = original.clone();
        checkpoint.set_prompt_layout(self.prompt_layout.unwrap_or(original.prompt_layout()));
        if let Some(ContextOptions { layout, separator, turns }) = &self.context {
            let separator =
                separator.as_ref().map(|text| checkpoint.reserve_separator(text)).transpose()?;
            let turns = turns.map_or(1, NonZeroUsize::get);
            let method = json!({"layout": layout, "separator": separator, "turns": turns, "untranslated": false});
            let method = serde_json::from_value(method)
                .map_err(|error| ConvertError::InvalidOptions(error.to_string()))?;
            checkpoint.set_context_method(method)?;
        }
        let trained_languages =
            self.trained_languages.as_deref().unwrap_or(checkpoint.languages()).to_vec();
        checkpoint.set_languages(&trained_languages)?;
        if let Some(languages) = &self.languages {
            checkpoint.retain_languages(languages)?;
        }
        Ok(checkpoint)
    }
}

#[cfg(test)]
mod tests {
    use sidetalk::internal::testing::TinyModel;

    use super::*;

    #[test]
    fn large_model_is_measured_only_if_calibrated_or_requested() {
        let small = TinyModel::default().build_config();
        let large = Config { vocabulary_size: 128_112, hidden_size: 1024, ..small };
        let q8 = ConvertOptions { precision: Some(Precision::Q8), ..ConvertOptions::default() };
        assert!(q8.uses_measurements(small) && !q8.uses_measurements(large));
        assert!(ConvertOptions { measure: true, ..q8.clone() }.uses_measurements(large));
        assert!(ConvertOptions::default().uses_measurements(large));
        assert!(!ConvertOptions { no_calibration: true, ..q8 }.uses_measurements(small));
    }
}
