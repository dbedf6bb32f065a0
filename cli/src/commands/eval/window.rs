//! The `--turns` option of the evaluations that run the raw model.

use anyhow::{Result, ensure};
use sidetalk::{Model, Worker};
use sidetalk_eval::raw::RawTranslator;

/// Overrides the context window size that the model was trained with.
#[derive(clap::Args)]
pub struct WindowArguments {
    /// The maximum number of previous turns in a window [default: the model's]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=64))]
    turns: Option<u8>,
}

impl WindowArguments {
    pub fn create_translator<'a>(
        &self,
        model: &'a Model,
        worker: &'a mut Worker,
    ) -> Result<RawTranslator<'a>> {
        let requested_turns = self.turns.map(usize::from);
        let translator = RawTranslator::new(model, worker, requested_turns);
        let is_supported =
            requested_turns.is_none_or(|turns| turns == translator.context_turn_count());
        ensure!(is_supported, "--turns requires a model that was trained with context");
        Ok(translator)
    }
}
