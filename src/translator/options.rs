//! The options of a translation call.

use super::translation::TranslateError;
use crate::context::Policy;
use crate::search::{self, InvalidRequest, MAX_BEAM_SIZE};
use crate::{Formality, Interrupt};

/// The options of a translation call. The defaults suit a chat.
#[derive(Clone, Debug)]
pub struct TranslationOptions {
    /// The speakers whose turns are used as context. [`Policy::None`] also ignores their register and terms.
    pub context: Policy,
    /// Use context even in a direction for which the model file disables it.
    pub force_context: bool,
    /// The register to address the reader in, unless the message sets one.
    pub formality: Formality,
    /// The beam size. 1 selects greedy search.
    pub beam: usize,
    /// The maximum number of alternative translations. Above 0, each sentence costs a beam search.
    pub alternatives: usize,
    /// Whether to compute [`Translation::alignment`](crate::Translation::alignment).
    pub alignment: bool,
    /// The minimum number of output tokens per sentence, for benchmarks. Above 0, it disables retries.
    pub min_tokens: usize,
    /// The maximum number of output tokens per sentence. The default depends on the source length.
    pub max_tokens: Option<usize>,
    /// Cancellation and deadline. An interrupted call leaves the conversation unchanged.
    pub interrupt: Interrupt,
}

impl Default for TranslationOptions {
    fn default() -> Self {
        Self {
            context: Policy::default(),
            force_context: false,
            formality: Formality::default(),
            beam: 1,
            alternatives: 0,
            alignment: false,
            min_tokens: 0,
            max_tokens: None,
            interrupt: Interrupt::default(),
        }
    }
}

impl TranslationOptions {
    /// Returns an error if an option is out of range, or if `interrupt` has already triggered.
    pub fn validate(&self) -> Result<(), TranslateError> {
        search::validate_beam_size(self.beam)?;
        if self.alternatives >= MAX_BEAM_SIZE {
            let error = InvalidRequest::TooManyAlternatives { alternatives: self.alternatives };
            return Err(TranslateError::Search(error.into()));
        }
        if let Some(max_tokens) = self.max_tokens {
            search::validate_token_limits(self.min_tokens, max_tokens)?;
        }
        Ok(self.interrupt.check()?)
    }

    /// Returns `max_tokens` if it is set, and otherwise `default_limit` raised to `min_tokens`.
    pub(super) fn resolve_max_tokens(&self, default_limit: usize) -> usize {
        self.max_tokens.unwrap_or(default_limit.max(self.min_tokens))
    }
}
