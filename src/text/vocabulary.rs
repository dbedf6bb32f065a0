//! The interface through which text processing queries a model's vocabulary.

use crate::token::TokenId;

pub trait VocabularyLookup {
    /// Whether the model can both read and generate `text`.
    fn can_encode(&self, text: &str) -> bool;
    fn encode_word(&self, word: &str) -> Vec<TokenId>;
}
