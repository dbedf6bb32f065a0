//! The comparison file: a shared recipe, per-method overrides and the evaluation data.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use sidetalk_eval::corpus::Corpus;
use toml::{Table, Value};

use crate::error::{Result, TrainError};
use crate::masking::MaskingConfig;
use crate::recipe::{Recipe, read_toml};
use crate::validation::RecipeError::{self, ConflictingKeys, EmptyList};
use crate::validation::{Validation, check_value, require};

/// The reserved name of the model that all methods start from.
pub(super) const BASE_NAME: &str = "base";

/// The methods to compare, and the data to evaluate them on.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Comparison {
    /// The directory for the checkpoints and results of all methods.
    pub output: PathBuf,
    /// The number of updates per method, divided among its stages in proportion to their `steps`.
    pub steps: NonZeroUsize,
    /// The number of updates for methods marked `short`. If unset, all methods get `steps`.
    pub short_steps: Option<NonZeroUsize>,
    /// The split for model selection.
    pub development: SplitConfig,
    /// The split for the final evaluation.
    pub test: Option<SplitConfig>,
    recipe: Table,
    methods: Vec<MethodOverrides>,
    /// The path of the comparison file, and the directory for resolving relative paths.
    #[serde(skip)]
    origin: (PathBuf, PathBuf),
}

/// A `[[methods]]` table: a name, and the recipe keys that it overrides.
#[derive(Clone, Debug, Deserialize)]
struct MethodOverrides {
    name: String,
    #[serde(default)]
    short: bool,
    #[serde(flatten)]
    overrides: Table,
}

/// The evaluation data of one split.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SplitConfig {
    /// Dialogues for BLEU and latency.
    pub dialogues: Corpus,
    /// The masking of `dialogues` for BLEU on masked input.
    pub mask: Option<MaskingConfig>,
    /// Dialogues for register accuracy.
    pub register: Option<Corpus>,
    /// The directory of a contrastive set.
    pub contrastive: Option<PathBuf>,
    /// English-German documents from which to build a contrastive set, instead of `contrastive`.
    pub documents: Option<Corpus>,
}

/// One training run of a comparison.
#[derive(Clone, Debug)]
pub struct ComparedMethod {
    /// The name of the method and of its output directory.
    pub name: String,
    /// Whether the method is trained for `short_steps` and not evaluated.
    pub is_short: bool,
    /// The shared recipe with the method's overrides applied.
    pub recipe: Recipe,
}

impl Comparison {
    /// Reads a comparison file. Relative paths are resolved as in [`Recipe::read`].
    pub fn read(path: &Path, root: Option<&Path>) -> Result<Self> {
        let mut comparison: Self = read_toml(path)?;
        let root = root.or(path.parent()).unwrap_or(Path::new(""));
        comparison.origin = (path.to_owned(), root.to_owned());
        comparison.output = root.join(&comparison.output);
        for split in [&mut comparison.development].into_iter().chain(&mut comparison.test) {
            split.validate_and_resolve(root).map_err(TrainError::wrap_recipe_error(path))?;
        }
        Ok(comparison)
    }

    /// Returns each method with its validated recipe, in file order.
    pub fn resolve_methods(&self) -> Result<Vec<ComparedMethod>> {
        let methods = self.methods.iter().map(|method| {
            let name = method.name.clone();
            let result = self.resolve_method(method);
            result.map_err(|cause| RecipeError::InMethod { name, cause: cause.into() })
        });
        let methods = methods.collect::<Result<Vec<_>, _>>();
        let methods = methods.and_then(|methods| validate_methods(&methods).map(|()| methods));
        methods.map_err(TrainError::wrap_recipe_error(&self.origin.0))
    }

    fn resolve_method(&self, method: &MethodOverrides) -> Result<ComparedMethod, RecipeError> {
        let MethodOverrides { name, short, overrides } = method;
        let is_allowed = |character: char| character.is_ascii_alphanumeric() || character == '-';
        let is_valid = !name.is_empty() && name.chars().all(is_allowed) && name != BASE_NAME;
        check_value("name", name, is_valid, "letters, digits and dashes, and not \"base\"")?;
        let has_model = overrides.contains_key("model");
        require(!has_model, ConflictingKeys("methods.model", "recipe.model"))?;
        let short_steps = self.short_steps.filter(|_| *short);
        let steps = short_steps.unwrap_or(self.steps).get();
        let mut table = self.recipe.clone();
        merge_tables(&mut table, overrides);
        table.insert("output".to_owned(), "".into());
        let wrap_error = |error: toml::de::Error| RecipeError::Deserialize(error.message().into());
        let mut recipe =
            Recipe::deserialize(table).map_err(wrap_error)?.validate_and_resolve(&self.origin.1)?;
        recipe.output = self.output.join(steps.to_string()).join(name);

        let total: u128 = recipe.stages.iter().map(|stage| stage.steps as u128).sum();
        let scale_steps = |count: u128| (count.saturating_mul(steps as u128) / total) as usize;
        let mut start = 0;
        for stage in &mut recipe.stages {
            let end = start + stage.steps as u128;
            stage.steps = scale_steps(end) - scale_steps(start);
            stage.warmup = scale_steps(stage.warmup as u128);
            start = end;
        }
        let has_steps = recipe.stages.iter().all(|stage| stage.steps > 0);
        check_value("steps", steps, has_steps, "enough to give each stage at least one step")?;
        Ok(ComparedMethod { name: name.clone(), is_short: short_steps.is_some(), recipe })
    }
}

fn validate_methods(methods: &[ComparedMethod]) -> Validation {
    require(!methods.is_empty(), EmptyList("methods"))?;
    let mut names = BTreeSet::new();
    for ComparedMethod { name, .. } in methods {
        check_value("name", name, names.insert(name.to_lowercase()), "unique, ignoring case")?;
    }
    let stages = methods.iter().flat_map(|method| &method.recipe.stages);
    let sizes: BTreeSet<_> =
        stages.map(|stage| stage.batch_tokens * stage.accumulation_steps).collect();
    let expected = "the same in all stages, for equal budgets";
    check_value("batch_tokens * accumulate", &sizes, sizes.len() == 1, expected)
}

impl SplitConfig {
    fn validate_and_resolve(&mut self, root: &Path) -> Validation {
        let Self { dialogues, mask, register, contrastive, documents } = self;
        let error = ConflictingKeys("contrastive", "documents");
        require(contrastive.is_none() || documents.is_none(), error)?;
        mask.iter().try_for_each(MaskingConfig::validate)?;
        for corpus in [dialogues].into_iter().chain(register).chain(documents) {
            corpus.resolve_paths(root);
        }
        for path in mask.iter_mut().flat_map(MaskingConfig::paths_mut).chain(contrastive) {
            *path = root.join(&*path);
        }
        Ok(())
    }
}

/// Merges `overrides` into `table` recursively. Each element of `stages` overrides the stage with
/// the same index, or the last stage if there is none. All other values are replaced.
fn merge_tables(table: &mut Table, overrides: &Table) {
    for (key, new_value) in overrides {
        let merge_values = |old: Option<&Value>, new: &Value| match (old, new) {
            (Some(Value::Table(table)), Value::Table(overrides)) => {
                let mut table = table.clone();
                merge_tables(&mut table, overrides);
                Value::Table(table)
            }
            _ => new.clone(),
        };
        let value = match (table.get(key), new_value) {
            (Some(Value::Array(old_value)), Value::Array(stages)) if key == "stages" => {
                let old_stages = old_value.iter().chain(old_value.last().into_iter().cycle());
                let stages = old_stages.zip(stages);
                Value::Array(stages.map(|(old, new)| merge_values(Some(old), new)).collect())
            }
            (old_value, _) => merge_values(old_value, new_value),
        };
        table.insert(key.clone(), value);
    }
}
