//! The `[teacher]` table of a recipe.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use sidetalk::Language;
use sidetalk::internal::search::MAX_BEAM_SIZE;
use sidetalk_terminal::OutputGuard;

use super::model_source::ModelSource;
use crate::validation::RecipeError::EmptyList;
use crate::validation::{Validation, check_range, check_value, require};

/// A model that translates monolingual text into training data.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TeacherRecipe {
    pub model: ModelSource,
    /// The beam size. 1 selects greedy search.
    #[serde(default = "TeacherRecipe::default_beam")]
    pub beam: usize,
    /// Translations with a lower confidence are rejected.
    #[serde(default)]
    pub min_confidence: f32,
    /// The directory for the translations. The default is inside the run's directory.
    pub cache: Option<PathBuf>,
    /// The texts, keyed by the names that stages refer to.
    pub corpora: BTreeMap<String, MonolingualCorpus>,
}

/// Plain text, a chat export or another document, with the direction to translate it in.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MonolingualCorpus {
    pub path: PathBuf,
    pub from: Language,
    pub to: Language,
}

impl TeacherRecipe {
    fn default_beam() -> usize {
        1
    }

    pub(super) fn resolve_paths(&mut self, root: &Path) {
        self.model.resolve_path(root);
        let paths = self.corpora.values_mut().map(|corpus| &mut corpus.path);
        for path in paths.chain(&mut self.cache) {
            *path = root.join(&*path);
        }
    }

    /// Returns a guard whose sources are the model and the texts.
    pub(crate) fn create_output_guard(&self) -> OutputGuard {
        let texts = self.corpora.values().map(|corpus| &corpus.path);
        OutputGuard::default().with_sources(texts).with_sources([self.model.path()])
    }

    /// `parallel_names` has the keys of the recipe's other corpora.
    pub(super) fn validate(&self, parallel_names: &[&String]) -> Validation {
        check_range("teacher.beam", self.beam, 1..=MAX_BEAM_SIZE)?;
        check_range("teacher.min_confidence", self.min_confidence, 0.0..=1.0)?;
        for (name, MonolingualCorpus { from, to, .. }) in &self.corpora {
            let is_unique = !parallel_names.contains(&name);
            check_value("teacher.corpora", name, is_unique, "a name that `corpora` does not have")?;
            check_value("to", to.as_str(), from != to, "different from `from`")?;
        }
        require(!self.corpora.is_empty(), EmptyList("teacher.corpora"))
    }
}
