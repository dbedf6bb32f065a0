//! The top level of a recipe file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sidetalk::Language;
use sidetalk::context::Policy;
use sidetalk::internal::network::StackConfig;
use sidetalk_checkpoint::Checkpoint;
use sidetalk_eval::corpus::{Corpus, Dialogue};
use sidetalk_eval::{ReadError, read_text};
use sidetalk_terminal::OutputGuard;

use super::context::{ContextRecipe, LayoutKind};
use super::model_source::ModelSource;
use super::stage::Stage;
use super::teacher::TeacherRecipe;
use crate::device::Device;
use crate::error::{Result, TrainError};
use crate::kernels::Precision;
use crate::network::LoraConfig;
use crate::validation::RecipeError::{
    self, ConflictingKeys, EmptyList, ExactlyOneRequired, MissingDependency,
};
use crate::validation::{Validation, check_positive, check_range, check_value, require};

/// The dialogues of each corpus, keyed by its name in the recipe.
pub type Corpora = BTreeMap<String, Vec<Dialogue>>;

/// The configuration of a training run.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// The checkpoint directory to write.
    pub output: PathBuf,
    #[serde(default)]
    pub seed: u64,
    #[serde(default)]
    pub device: Device,
    #[serde(default)]
    pub precision: Precision,
    pub model: ModelRecipe,
    /// See [`Self::resolve_context`] for the default.
    pub context: Option<ContextRecipe>,
    pub teacher: Option<TeacherRecipe>,
    /// The corpora, keyed by the names that stages refer to.
    #[serde(default)]
    pub corpora: BTreeMap<String, Corpus>,
    /// The stages, in order. Each starts from the final weights of the previous one.
    pub stages: Vec<Stage>,
}

/// The `[model]` table: the initial weights, and which of them are trainable.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelRecipe {
    /// The model to fine-tune. Exactly one of `base` and `new` is set.
    pub base: Option<ModelSource>,
    /// The dimensions of a model to train from scratch.
    pub new: Option<NewModelRecipe>,
    /// Trains LoRA adapters and freezes the base weights.
    pub lora: Option<LoraConfig>,
    /// The languages to record. The default is those of the training data, and those of the base
    /// that the result still writes.
    pub languages: Option<Vec<Language>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewModelRecipe {
    /// The maximum number of pieces to learn from the training text.
    pub vocabulary: usize,
    /// The hidden size.
    pub width: usize,
    pub encoder: StackConfig,
    pub decoder: StackConfig,
}

impl Recipe {
    /// Reads and validates a recipe. Relative paths are resolved against `root`, or by default
    /// against the directory of `path`.
    pub fn read(path: &Path, root: Option<&Path>) -> Result<Self> {
        let root = root.or(path.parent()).unwrap_or(Path::new(""));
        let recipe: Self = read_toml(path)?;
        recipe.validate_and_resolve(root).map_err(TrainError::wrap_recipe_error(path))
    }

    pub(crate) fn validate_and_resolve(mut self, root: &Path) -> Result<Self, RecipeError> {
        self.validate()?;
        self.corpora.values_mut().for_each(|corpus| corpus.resolve_paths(root));
        self.model.base.iter_mut().for_each(|base| base.resolve_path(root));
        self.teacher.iter_mut().for_each(|teacher| teacher.resolve_paths(root));
        let paths = self.stages.iter_mut().flat_map(Stage::paths_mut);
        for path in paths.chain([&mut self.output]) {
            *path = root.join(&*path);
        }
        Ok(self)
    }

    pub fn read_corpora(&self) -> Result<Corpora, ReadError> {
        self.corpora.iter().map(|(name, corpus)| Ok((name.clone(), corpus.read()?))).collect()
    }

    /// Returns a guard whose sources are the corpora and the models.
    pub(crate) fn create_output_guard(&self) -> OutputGuard {
        let guard =
            self.teacher.as_ref().map(TeacherRecipe::create_output_guard).unwrap_or_default();
        let guard = guard.with_sources(self.corpora.values().flat_map(Corpus::list_files));
        guard.with_sources(self.model.base.as_ref().map(ModelSource::path))
    }

    pub fn open_base(&self) -> Result<Option<Checkpoint>> {
        self.model.base.as_ref().map(|base| base.open("model.base")).transpose()
    }

    /// Returns the `[context]` table, or without one the settings of `base`.
    pub fn resolve_context(&self, base: &Checkpoint) -> Result<ContextRecipe> {
        let context = self.context.unwrap_or_else(|| ContextRecipe::from_base(base));
        self.validate_context(context).map_err(TrainError::InvalidBaseContext)?;
        Ok(context)
    }

    fn validate(&self) -> Validation {
        let ModelRecipe { base, new, lora, languages } = &self.model;
        require(base.is_some() != new.is_some(), ExactlyOneRequired("model.base", "model.new"))?;
        if let Some(lora) = lora {
            require(base.is_some(), MissingDependency("model.lora", "model.base"))?;
            check_range("model.lora.rank", lora.rank, 1..=1024)?;
            check_positive("model.lora.alpha", lora.alpha)?;
        }
        if let Some(languages) = languages {
            let codes = Vec::from_iter(languages.iter().map(Language::as_str));
            check_value("model.languages", codes, languages.len() > 1, "two or more languages")?;
        }
        self.context.map_or(Ok(()), |context| self.validate_context(context))?;
        let mut corpus_names = Vec::from_iter(self.corpora.keys());
        if let Some(teacher) = &self.teacher {
            teacher.validate(&corpus_names)?;
            corpus_names.extend(teacher.corpora.keys());
        }
        require(!self.stages.is_empty(), EmptyList("stages"))?;
        self.stages.iter().zip(1..).try_for_each(|(stage, number)| {
            let result = stage.validate(&corpus_names);
            result.map_err(|cause| RecipeError::InStage { number, cause: cause.into() })
        })
    }

    fn validate_context(&self, context: ContextRecipe) -> Validation {
        context.validate()?;
        if context.layout == LayoutKind::MultiEncoder {
            let key = "context.layout = \"multi-encoder\"";
            require(self.model.base.is_some(), MissingDependency(key, "model.base"))?;
            require(self.model.lora.is_none(), ConflictingKeys(key, "model.lora"))?;
            let has_context = context.policy != Policy::None;
            require(has_context, ConflictingKeys(key, "context.policy = \"none\""))?;
        }
        Ok(())
    }
}

pub(crate) fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T, ReadError> {
    let text = read_text(path)?;
    toml::from_str(&text).map_err(|error| ReadError {
        line: error.span().map(|span| text[..span.start].matches('\n').count() + 1),
        ..ReadError::new(path, error.message())
    })
}
