//! The `[[stages]]` table of a recipe.

use std::f32::consts::PI;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::augmentation::{Derivation, NoiseConfig, SplitRule};
use crate::masking::MaskingConfig;
use crate::network::Objective;
use crate::optimizer::{OptimizerKind, UpdateConfig};
use crate::validation::RecipeError::{ConflictingKeys, EmptyList, MissingDependency};
use crate::validation::{Validation, check_positive, check_range, check_value, require};

/// A training stage: one data mixture with its own optimizer and learning rate schedule.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Stage {
    pub train: Vec<DataSource>,
    /// The validation data. The validation loss is the mean over all sources and directions.
    pub validate: Vec<DataSource>,
    /// Each direction of a source is sampled in proportion to `weight * size^(1 / temperature)`.
    pub temperature: f64,
    pub noise: NoiseConfig,
    /// The maximum number of updates.
    pub steps: usize,
    /// The number of tokens per batch, counting the longer side of each example.
    pub batch_tokens: usize,
    /// The number of batches whose gradients are accumulated for one update.
    #[serde(rename = "accumulate")]
    pub accumulation_steps: usize,
    pub optimizer: OptimizerKind,
    /// The peak learning rate.
    #[serde(rename = "rate")]
    pub learning_rate: f32,
    /// The learning rate at the end of a linear or cosine schedule.
    #[serde(rename = "final_rate")]
    pub final_learning_rate: f32,
    /// The number of steps over which the learning rate rises linearly to its peak.
    pub warmup: usize,
    pub schedule: Schedule,
    pub weight_decay: f32,
    #[serde(rename = "clip")]
    pub max_gradient_norm: f32,
    /// This field and the next three are documented on [`Objective`].
    pub label_smoothing: f32,
    pub context_discount: f32,
    pub dropout: f32,
    pub layer_drop: f32,
    /// The number of steps between saves. Validation runs before each save.
    pub save_every: usize,
    /// Early stopping: ends the stage after this many validations without improvement.
    pub patience: Option<usize>,
    /// The final weights are the mean of this many snapshots with the lowest validation loss.
    pub average: usize,
}

/// A corpus, and how a stage samples and transforms it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DataSource {
    /// A key of the recipe's `corpora` or `teacher.corpora`.
    pub corpus: String,
    /// The multiplier of the sampling probability.
    #[serde(default = "DataSource::default_weight")]
    pub weight: f64,
    /// Whether each turn is also used in reverse, from its translation to its original.
    #[serde(default)]
    pub both_directions: bool,
    /// Replaces the corpus's dialogues with synthetic ones derived from its sentences.
    pub derive: Option<Derivation>,
    /// The split rule for [`Derivation::Split`]. The default splits in the middle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<SplitRule>,
    /// Masks words of the current source sentence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mask: Option<MaskingConfig>,
}

/// The learning rate schedule after the warm-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Schedule {
    Constant,
    InverseSqrt,
    /// Decays linearly, and reaches the final learning rate one step after the last.
    Linear,
    /// Decays along half a cosine period, to the same end point as `Linear`.
    Cosine,
}

impl Default for Stage {
    fn default() -> Self {
        Self {
            train: Vec::new(),
            validate: Vec::new(),
            temperature: 1.5,
            noise: NoiseConfig::default(),
            steps: 0,
            batch_tokens: 1024,
            accumulation_steps: 2,
            optimizer: OptimizerKind::Adamw,
            learning_rate: 0.0,
            final_learning_rate: 0.0,
            warmup: 0,
            schedule: Schedule::Linear,
            weight_decay: 0.0,
            max_gradient_norm: 1.0,
            label_smoothing: 0.1,
            context_discount: 0.01,
            dropout: 0.1,
            layer_drop: 0.0,
            save_every: 500,
            patience: None,
            average: 1,
        }
    }
}

impl DataSource {
    fn default_weight() -> f64 {
        1.0
    }
}

impl Stage {
    /// Returns the learning rate at `step`, which starts at 1.
    pub fn compute_learning_rate(&self, step: usize) -> f32 {
        let Self { learning_rate: peak, final_learning_rate: minimum, warmup, steps, .. } = *self;
        if step <= warmup {
            return peak * step as f32 / warmup as f32;
        }
        let progress = (step - warmup - 1) as f32 / (steps - warmup) as f32;
        let interpolate = |fraction: f32| minimum + fraction * (peak - minimum);
        match self.schedule {
            Schedule::Constant => peak,
            Schedule::InverseSqrt => peak * (warmup.max(1) as f32 / step as f32).sqrt(),
            Schedule::Linear => interpolate(1.0 - progress),
            Schedule::Cosine => interpolate((1.0 + (PI * progress).cos()) / 2.0),
        }
    }

    pub(crate) fn build_update_config(&self, step: usize) -> UpdateConfig {
        let Self { weight_decay, max_gradient_norm, .. } = *self;
        let learning_rate = self.compute_learning_rate(step);
        UpdateConfig { step, learning_rate, weight_decay, max_gradient_norm }
    }

    pub(crate) fn build_objective(&self) -> Objective {
        let Self { label_smoothing, context_discount, dropout, layer_drop, .. } = *self;
        Objective { label_smoothing, context_discount, dropout, layer_drop }
    }

    pub(super) fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        self.train.iter_mut().chain(&mut self.validate).flat_map(|source| {
            let annotations = source.rule.as_mut().and_then(SplitRule::path_mut);
            source.mask.iter_mut().flat_map(MaskingConfig::paths_mut).chain(annotations)
        })
    }

    pub(super) fn validate(&self, corpus_names: &[&String]) -> Validation {
        for source in self.train.iter().chain(&self.validate) {
            let DataSource { corpus, weight, derive, rule, mask, .. } = source;
            check_value(
                "corpus",
                corpus,
                corpus_names.contains(&corpus),
                "a key of `corpora` or `teacher.corpora`",
            )?;
            let is_valid = *weight > 0.0 && weight.is_finite();
            check_value("weight", weight, is_valid, "finite and above 0")?;
            let is_split = *derive == Some(Derivation::Split);
            require(rule.is_none() || is_split, MissingDependency("rule", "derive = \"split\""))?;
            require(mask.is_none() || derive.is_none(), ConflictingKeys("mask", "derive"))?;
            mask.iter().try_for_each(MaskingConfig::validate)?;
        }
        require(!self.train.is_empty(), EmptyList("train"))?;
        check_positive("steps", self.steps)?;
        check_positive("rate", self.learning_rate)?;
        check_range("rate", self.learning_rate, 0.0..=1.0)?;
        check_range("final_rate", self.final_learning_rate, 0.0..=self.learning_rate)?;
        check_range("batch_tokens", self.batch_tokens, 1..=1 << 20)?;
        check_range("accumulate", self.accumulation_steps, 1..=4096)?;
        check_range("temperature", self.temperature, 0.1..=f64::INFINITY)?;
        check_positive("clip", self.max_gradient_norm)?;
        check_range("weight_decay", self.weight_decay, 0.0..=1.0)?;
        check_range("context_discount", self.context_discount, 0.0..=1.0)?;
        let values = [self.label_smoothing, self.dropout, self.layer_drop];
        for (key, value) in ["label_smoothing", "dropout", "layer_drop"].into_iter().zip(values) {
            check_value(key, value, (0.0..1.0).contains(&value), "at least 0 and below 1")?;
        }
        self.noise.validate()?;
        check_positive("save_every", self.save_every)?;
        check_positive("average", self.average)?;
        check_positive("patience", self.patience.unwrap_or(1))?;
        let validates = !self.validate.is_empty();
        require(validates || self.patience.is_none(), MissingDependency("patience", "validate"))?;
        require(validates || self.average == 1, MissingDependency("average", "validate"))
    }
}
