//! The settings that the converter measures on each model.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::error::check_range;
use super::{Config, ConfigError};

/// The decoder layers whose cross-attention gives the word alignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AlignmentLayers {
    /// The index of the first layer.
    pub first: usize,
    /// The number of consecutive layers.
    pub count: usize,
    /// The step at which these layers attend to a target token's source.
    pub step: AlignmentStep,
}

/// The decoder step whose attention is attributed to a target token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AlignmentStep {
    /// The step that predicts the token.
    Output,
    /// The next step, which has the token as its input.
    Input,
}

impl AlignmentLayers {
    /// The layers of a model whose file has no choice: the last two.
    pub fn from_config(config: &Config) -> Self {
        let first = config.decoder.layer_count.saturating_sub(2);
        Self { first, count: config.decoder.layer_count - first, step: AlignmentStep::Output }
    }

    pub fn indices(self) -> Range<usize> {
        self.first..self.first + self.count
    }

    pub(crate) fn validate(self, config: &Config) -> Result<(), ConfigError> {
        let layer_count = config.decoder.layer_count;
        check_range("number of alignment layers", self.count, 1, layer_count)?;
        check_range("first alignment layer", self.first, 0, layer_count - self.count)
    }
}

/// A logistic model that maps a translation's features to its confidence.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ConfidenceCalibration {
    pub bias: f32,
    /// The weight of each feature, by name.
    pub weights: BTreeMap<String, f32>,
    /// Whether the attention leaves source words uncovered too often to indicate an omission.
    #[serde(default)]
    pub has_unreliable_attention: bool,
}
