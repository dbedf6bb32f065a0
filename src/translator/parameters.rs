//! The inputs that the pipeline stages share.

use super::options::TranslationOptions;
use crate::context::selection::ContextSelector;
use crate::context::tokenization::encode_with_fallback;
use crate::context::window::Window;
use crate::conversation::Turn;
use crate::format::ContextLayout;
use crate::search::Prompt;
use crate::{Language, Model, TokenId, UnsupportedLanguage};

/// The model, the options and the direction. `from` and `to` are the model's own codes.
#[derive(Clone, Copy)]
pub struct TranslationParameters<'a> {
    pub model: &'a Model,
    pub options: &'a TranslationOptions,
    pub from: Language,
    pub to: Language,
}

impl<'a> TranslationParameters<'a> {
    pub fn new(
        model: &'a Model,
        options: &'a TranslationOptions,
        from: Language,
        to: Language,
    ) -> Self {
        Self { model, options, from, to }
    }

    pub fn layout(self) -> ContextLayout {
        self.model.info().context
    }

    pub fn is_multi_encoder(self) -> bool {
        matches!(self.layout(), ContextLayout::MultiEncoder { .. })
    }

    pub fn selector(self) -> ContextSelector<'a> {
        let Self { model, options, from, to } = self;
        let (tokenizer, layout) = (model.tokenizer(), self.layout());
        ContextSelector { tokenizer, layout, policy: options.context, from, to }
    }

    pub fn encode_text(self, text: &str) -> Vec<TokenId> {
        encode_with_fallback(self.model.tokenizer(), text)
    }

    pub fn build_prompt(self, window: Window) -> Result<Prompt, UnsupportedLanguage> {
        self.model.build_windowed_prompt(self.from, self.to, window)
    }

    /// Whether the target-language text of `turn` has the same script and region variant as `to`.
    pub fn matches_target_variant(self, turn: &Turn) -> bool {
        let variant = turn.get_variant(self.to.primary());
        self.model.resolve_language(variant).is_ok_and(|code| code == self.to)
    }
}
