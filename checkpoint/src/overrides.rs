//! Overrides for the metadata that a checkpoint's files omit or misstate.

use std::collections::BTreeSet;

use sidetalk::internal::format::{ContextMethod, PromptLayout};
use sidetalk::internal::tokenizer::Tokenizer;
use sidetalk::{Language, TokenId};

use crate::CheckpointError::{InvalidOverride, MissingLanguageTag};
use crate::Result;
use crate::checkpoint::Checkpoint;
use crate::trim::{Alphabet, remap_token, trim_vocabulary};

impl Checkpoint {
    /// Overrides the positions of the language tags.
    pub fn set_prompt_layout(&mut self, prompt_layout: PromptLayout) {
        self.prompt_layout = prompt_layout;
    }

    /// Overrides the context method.
    pub fn set_context_method(&mut self, method: ContextMethod) -> Result<()> {
        let config = method.apply_to_config(self.config);
        self.config = config.map_err(|error| InvalidOverride(error.to_string()))?;
        self.context.layout = method.layout();
        Ok(())
    }

    /// Finds the separator token by its text or decimal id, and makes it a special token so that
    /// no input text encodes to it.
    pub fn reserve_separator(&mut self, text_or_id: &str) -> Result<TokenId> {
        let id =
            text_or_id.parse().ok().map(TokenId).filter(|id| id.index() < self.tokenizer.len());
        let token =
            id.or(self.tokenizer.get_token_id(text_or_id)).filter(|&token| token != TokenId::PAD);
        let token = token.ok_or_else(|| {
            InvalidOverride(format!("the checkpoint has no token {text_or_id:?} for --separator"))
        })?;
        self.languages.retain(|&language| self.tokenizer.get_language_tag(language) != Some(token));
        if let Ok(index) = self.vocabulary.added.binary_search(&token) {
            self.vocabulary.special.push(self.vocabulary.added.remove(index));
            self.rebuild_tokenizer()?;
        }
        Ok(token)
    }

    /// Overrides the trained languages. Each must have a language tag.
    pub fn set_languages(&mut self, languages: &[Language]) -> Result<()> {
        let has_tag = |language| self.tokenizer.get_language_tag(language).is_some();
        self.languages = resolve_languages(languages, has_tag).map_err(MissingLanguageTag)?;
        if self.languages.is_empty() {
            return Err(InvalidOverride("the checkpoint has no language tags".to_owned()));
        }
        Ok(())
    }

    /// Keeps only `languages`, and removes the tokens that their alphabets do not need.
    pub fn retain_languages(&mut self, languages: &[Language]) -> Result<()> {
        let trained = resolve_languages(languages, |language| self.languages.contains(&language));
        self.set_languages(&trained.map_err(|language| {
            match self.tokenizer.get_language_tag(language) {
                Some(_) => InvalidOverride(format!("the model is not trained on \"{language}\"")),
                None => MissingLanguageTag(language),
            }
        })?)?;
        let alphabet = Alphabet::from_languages(&self.languages).map_err(|language| {
            InvalidOverride(format!("cannot trim the vocabulary: the script of \"{language}\" is unknown; use --trained-languages"))
        })?;
        let (layout, separator) = (self.context.layout, self.context.layout.separator());
        let (vocabulary, rows) = trim_vocabulary(&self.vocabulary, &alphabet, separator);
        let layout = separator.map_or(layout, |old| layout.with_separator(remap_token(&rows, old)));
        (self.config.vocabulary_size, self.vocabulary, self.retained_rows) =
            (rows.len(), vocabulary, Some(rows));
        self.set_context_method(ContextMethod::new(layout, self.config.sentence_positions()))?;
        self.rebuild_tokenizer()
    }

    fn rebuild_tokenizer(&mut self) -> Result<()> {
        let tokenizer = Tokenizer::new(&self.vocabulary);
        self.tokenizer = tokenizer.map_err(|error| InvalidOverride(error.to_string()))?;
        Ok(())
    }
}

/// Maps each language to its first supported fallback, and returns them sorted and deduplicated.
/// The error is the first language without a supported fallback.
fn resolve_languages(
    languages: &[Language],
    is_supported: impl Fn(Language) -> bool,
) -> Result<Vec<Language>, Language> {
    let resolve = |&language: &Language| {
        language.list_fallbacks().find(|&fallback| is_supported(fallback)).ok_or(language)
    };
    Ok(languages.iter().map(resolve).collect::<Result<BTreeSet<_>, _>>()?.into_iter().collect())
}
