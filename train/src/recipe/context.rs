//! The context settings of a recipe.

use serde::{Deserialize, Serialize};
use sidetalk::context::Policy;
use sidetalk::internal::format::{
    ContextLayout, DEFAULT_CONTEXT_TOKENS, MAX_CONTEXT_TOKENS, SentencePositions,
};
use sidetalk_checkpoint::Checkpoint;

use crate::validation::RecipeError::MissingDependency;
use crate::validation::{Validation, check_range, require};

const MAX_TURNS: usize = 16;

/// The `[context]` table: how previous turns are given to the model.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ContextRecipe {
    pub layout: LayoutKind,
    /// The maximum number of previous turns. Each example samples a count up to this.
    pub turns: usize,
    /// The maximum number of context tokens on either side.
    #[serde(skip_serializing_if = "is_default_token_limit")]
    pub tokens: usize,
    /// The speakers whose turns are used as context.
    pub policy: Policy,
    /// K-to-1 and multi-encoder only: whether turns in the target language stay untranslated.
    pub untranslated: bool,
    /// K-to-K only: whether the runtime gives context only to sentences with an anaphor.
    pub selective: bool,
    /// K-to-1 and K-to-K only: the positional encoding of the sentences in a window.
    #[serde(skip_serializing_if = "is_default_positions")]
    pub positions: SentencePositions,
}

// Default values are omitted from the run identity, so runs saved without these keys resume.
fn is_default_token_limit(tokens: &usize) -> bool {
    *tokens == DEFAULT_CONTEXT_TOKENS
}

fn is_default_positions(positions: &SentencePositions) -> bool {
    *positions == SentencePositions::default()
}

/// The variants of the runtime's context layout, without their parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LayoutKind {
    /// No context during training.
    Sentence,
    /// Context before the source only.
    #[serde(rename = "k-to-1")]
    KToOne,
    /// Context before both the source and the target.
    KToK,
    /// A context module on a frozen base attends to separately encoded previous turns.
    MultiEncoder,
}

impl Default for ContextRecipe {
    fn default() -> Self {
        Self {
            layout: LayoutKind::KToK,
            turns: 3,
            tokens: DEFAULT_CONTEXT_TOKENS,
            policy: Policy::Both,
            untranslated: false,
            selective: false,
            positions: SentencePositions::default(),
        }
    }
}

impl ContextRecipe {
    /// Returns the settings that `base` was trained with, or the default for a sentence-level base.
    pub(super) fn from_base(base: &Checkpoint) -> Self {
        let stored = base.context_layout();
        let (layout, untranslated) = match stored {
            ContextLayout::Sentence => return Self::default(),
            ContextLayout::KToOne { untranslated, .. } => (LayoutKind::KToOne, untranslated),
            ContextLayout::KToK { .. } => (LayoutKind::KToK, false),
            ContextLayout::MultiEncoder { untranslated, .. } => {
                (LayoutKind::MultiEncoder, untranslated)
            }
        };
        Self {
            layout,
            turns: stored.max_turns(),
            tokens: stored.max_tokens(),
            policy: Policy::Both,
            untranslated,
            selective: stored.is_selective(),
            positions: base.config().sentence_positions(),
        }
    }

    pub(super) fn validate(&self) -> Validation {
        check_range("context.turns", self.turns, 1..=MAX_TURNS)?;
        check_range("context.tokens", self.tokens, MAX_TURNS..=MAX_CONTEXT_TOKENS)?;
        let is_source_only = matches!(self.layout, LayoutKind::KToOne | LayoutKind::MultiEncoder);
        let layouts = r#"context.layout = "k-to-1" or "multi-encoder""#;
        let error = MissingDependency("context.untranslated", layouts);
        require(!self.untranslated || is_source_only, error)?;
        let error = MissingDependency("context.selective", "context.layout = \"k-to-k\"");
        require(!self.selective || self.layout == LayoutKind::KToK, error)
    }
}
