//! The translation options shared by `translate`, `chat` and `serve`.

use std::num::NonZeroUsize;

use sidetalk::{Formality, TranslateError, TranslationOptions, Translator};

use crate::model::{self, ModelArguments};

#[derive(clap::Args)]
pub struct TranslationArguments {
    /// The beam size; 1 is greedy search
    #[arg(long, value_name = "N", default_value_t = 1)]
    beam: usize,
    /// The register used to address the reader
    #[arg(long, value_name = "auto|formal|informal", default_value = "auto")]
    formality: Formality,
    /// The minimum number of tokens in a sentence's translation; this disables retries
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    min_tokens: usize,
    /// The maximum number of tokens in a sentence's translation
    #[arg(long, value_name = "N")]
    max_tokens: Option<NonZeroUsize>,
    /// Use context even if the model's self-check found that it degrades quality
    #[arg(long, hide_short_help = true)]
    force_context: bool,
    #[command(flatten)]
    pub model: ModelArguments,
}

impl TranslationArguments {
    pub fn create_translator(&self) -> anyhow::Result<(Translator, TranslationOptions)> {
        let options = TranslationOptions {
            beam: self.beam,
            force_context: self.force_context,
            formality: self.formality,
            min_tokens: self.min_tokens,
            max_tokens: self.max_tokens.map(NonZeroUsize::get),
            ..TranslationOptions::default()
        };
        options.validate()?;
        let model = self.model.load_model()?;
        Ok((Translator::with_decoder(&model, self.model.create_worker(&model)?), options))
    }
}

pub fn explain_error(error: TranslateError) -> anyhow::Error {
    match error {
        TranslateError::Language(unsupported) => model::explain_language_error(unsupported),
        other => other.into(),
    }
}

/// Joins the names of `warnings` with commas.
pub fn format_warnings(warnings: &[sidetalk::Warning]) -> String {
    warnings.iter().map(|warning| warning.as_str()).collect::<Vec<_>>().join(", ")
}
