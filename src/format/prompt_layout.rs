//! The position of the language tags in each model family's input.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The position of the language tags in a model's input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum PromptLayout {
    /// The source tag starts the source, and the target tag follows the decoder's start token.
    /// NLLB uses this layout too.
    #[default]
    M2m100,
    /// The target tag starts the source, and the decoder receives no tag.
    Small100,
    /// Like M2M100, but the source tag follows the end token (NLLB's `legacy_behaviour`).
    NllbLegacy,
}

impl fmt::Display for PromptLayout {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
