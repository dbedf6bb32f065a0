//! The context settings that a checkpoint or a model file stores.

use serde::{Deserialize, Serialize};

use super::error::check_range;
use super::{Config, ConfigError, Extension, Segments, SentencePositions};
use crate::TokenId;

/// Default limit on context tokens, for the source and the target separately.
pub const DEFAULT_CONTEXT_TOKENS: usize = 96;
/// Highest limit that a model may specify. It leaves room for a sentence and its translation.
pub const MAX_CONTEXT_TOKENS: usize = 512;
/// Maximum number of context turns for a sentence-level model.
const SENTENCE_MODEL_TURNS: usize = 2;

/// How context turns are arranged in a model's input.
///
/// `separator` follows each context turn. `turns` and `tokens` are the maximum numbers of context
/// turns and tokens. With `untranslated`, a turn written in the target language is given as is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "layout", rename_all = "kebab-case")]
pub enum ContextLayout {
    /// For sentence-level models: context is prepended to the source and forced as target prefix.
    #[default]
    Sentence,
    /// Context is prepended to the source only.
    #[serde(rename = "k-to-1")]
    KToOne {
        separator: TokenId,
        turns: usize,
        #[serde(default = "get_default_tokens")]
        tokens: usize,
        untranslated: bool,
    },
    /// Context is prepended to the source, and its translation is forced as target prefix.
    KToK {
        separator: TokenId,
        turns: usize,
        #[serde(default = "get_default_tokens")]
        tokens: usize,
        /// Whether only sentences with an anaphor get context, and no more than with
        /// [`Sentence`](Self::Sentence). More context reduces a small model's accuracy.
        #[serde(default)]
        selective: bool,
    },
    /// Each context turn is encoded separately, and the context module attends to the outputs.
    MultiEncoder {
        turns: usize,
        #[serde(default = "get_default_tokens")]
        tokens: usize,
        untranslated: bool,
    },
}

fn get_default_tokens() -> usize {
    DEFAULT_CONTEXT_TOKENS
}

impl ContextLayout {
    /// Maximum number of context turns in a window.
    pub fn max_turns(self) -> usize {
        match self {
            Self::Sentence => SENTENCE_MODEL_TURNS,
            Self::KToOne { turns, .. }
            | Self::KToK { turns, .. }
            | Self::MultiEncoder { turns, .. } => turns,
        }
    }

    /// Sets the maximum number of context turns. It has no effect on [`Sentence`](Self::Sentence).
    pub fn with_max_turns(mut self, max_turns: usize) -> Self {
        match &mut self {
            Self::Sentence => {}
            Self::KToOne { turns, .. }
            | Self::KToK { turns, .. }
            | Self::MultiEncoder { turns, .. } => *turns = max_turns,
        }
        self
    }

    /// Maximum number of context tokens in the source and in the target, including separators.
    pub fn max_tokens(self) -> usize {
        match self {
            Self::Sentence => DEFAULT_CONTEXT_TOKENS,
            Self::KToOne { tokens, .. }
            | Self::KToK { tokens, .. }
            | Self::MultiEncoder { tokens, .. } => tokens,
        }
    }

    /// The token after each context turn, if the layout has one.
    pub fn separator(self) -> Option<TokenId> {
        match self {
            Self::Sentence | Self::MultiEncoder { .. } => None,
            Self::KToOne { separator, .. } | Self::KToK { separator, .. } => Some(separator),
        }
    }

    /// Replaces the separator, if the layout has one.
    pub fn with_separator(mut self, token: TokenId) -> Self {
        if let Self::KToOne { separator, .. } | Self::KToK { separator, .. } = &mut self {
            *separator = token;
        }
        self
    }

    /// Whether only the sentences that depend on context receive it.
    pub fn is_selective(self) -> bool {
        matches!(self, Self::Sentence | Self::KToK { selective: true, .. })
    }

    /// Whether the translations of the context turns are forced as target prefix.
    pub fn forces_target(self) -> bool {
        matches!(self, Self::Sentence | Self::KToK { .. })
    }

    pub(super) fn validate(self, vocabulary_size: usize) -> Result<(), ConfigError> {
        let separator_id = self.separator().map_or(0, TokenId::index);
        check_range("context separator", separator_id, 0, vocabulary_size - 1)?;
        check_range("number of context tokens", self.max_tokens(), 0, MAX_CONTEXT_TOKENS)?;
        // Each turn takes at least one token.
        check_range("number of context turns", self.max_turns(), 0, self.max_tokens())
    }
}

/// A context layout with its sentence position encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a context method that this release supports")]
pub enum ContextMethod {
    /// A layout with M2M100's standard positional encoding.
    Plain(ContextLayout),
    /// The layout is nested, so that a reader without support for `positions` rejects the model.
    Positioned { window: ContextLayout, positions: SentencePositions },
}

impl ContextMethod {
    /// Returns [`Plain`](Self::Plain) if `positions` is the default.
    pub fn new(window: ContextLayout, positions: SentencePositions) -> Self {
        let is_plain = positions == SentencePositions::default();
        if is_plain { Self::Plain(window) } else { Self::Positioned { window, positions } }
    }

    pub fn layout(self) -> ContextLayout {
        let (Self::Plain(layout) | Self::Positioned { window: layout, .. }) = self;
        layout
    }

    /// Returns `config` with the extension that this method requires, after validating it.
    pub fn apply_to_config(self, config: Config) -> Result<Config, ConfigError> {
        let extension = match self {
            Self::Plain(ContextLayout::MultiEncoder { .. }) => Extension::ContextModule,
            Self::Plain(_) => Extension::None,
            Self::Positioned { window, positions } => Extension::Segments(Segments {
                positions,
                separator: window.separator().ok_or(ConfigError::PositionsWithoutSeparator)?,
                count: window.max_turns().saturating_add(1),
                in_target: window.forces_target(),
            }),
        };
        let config = Config { extension, ..config };
        config.validate().map(|()| config)
    }
}

impl Default for ContextMethod {
    fn default() -> Self {
        Self::Plain(ContextLayout::default())
    }
}
