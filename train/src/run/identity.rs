//! Detects whether a saved run belongs to a recipe.

use std::collections::BTreeMap;

use serde_json::json;
use sidetalk_checkpoint::Checkpoint;

use super::state::RunState;
use crate::checksum::{compute_dialogue_checksum, compute_weight_checksum};
use crate::error::Result;
use crate::recipe::{ContextRecipe, Corpora, Recipe, Stage};

/// A recipe with checksums instead of paths, so that input files may move but not change.
pub struct RunIdentity<'a> {
    pub recipe: &'a Recipe,
    context: ContextRecipe,
    base_checksum: u32,
    corpus_checksums: BTreeMap<&'a str, u32>,
}

impl<'a> RunIdentity<'a> {
    pub fn new(
        recipe: &'a Recipe,
        context: ContextRecipe,
        base: &Checkpoint,
        corpora: &'a Corpora,
    ) -> Result<Self> {
        let base_checksum = compute_weight_checksum(base)?;
        let checksums = corpora.values().map(|dialogues| compute_dialogue_checksum(dialogues));
        let corpus_checksums = corpora.keys().map(String::as_str).zip(checksums).collect();
        Ok(Self { recipe, context, base_checksum, corpus_checksums })
    }

    /// Serializes the settings that must not change on resume. It omits `steps`, `save_every`,
    /// `patience`, `selective` and stages that have not started. Saved runs store this string, so
    /// its format, including every serde key, is fixed.
    pub fn serialize_started_stages(&self, state: &RunState) -> String {
        let Recipe { seed, model, stages, .. } = self.recipe;
        let stage_count = state.stage_index + usize::from(state.current_stage.steps > 0);
        let stages = Vec::from_iter(stages.iter().take(stage_count).map(|stage| {
            let names = stage.train.iter().chain(&stage.validate).map(|source| &*source.corpus);
            let checksums = Vec::from_iter(names.map(|name| self.corpus_checksums[name]));
            (Stage { steps: 0, save_every: 0, patience: None, ..stage.clone() }, checksums)
        }));
        let context = ContextRecipe { selective: false, ..self.context };
        json!([seed, self.base_checksum, model.new, model.lora, context, stages]).to_string()
    }
}
