//! Tokenization of sentences and their context that avoids unknown tokens.

use crate::TokenId;
use crate::text::vocabulary::VocabularyLookup;
use crate::tokenizer::{Tokenizer, WORD_START};

const MAX_PIECE_BYTES: usize = 64;

/// Tokenizes `text`. M2M100's vocabulary lacks a few hundred pieces that its tokenizer produces,
/// such as "perhaps", so a word with such a piece is encoded with shorter pieces.
pub fn encode_with_fallback(tokenizer: &Tokenizer, text: &str) -> Vec<TokenId> {
    let tokens = tokenizer.encode(text);
    if !tokens.contains(&TokenId::UNKNOWN) {
        return tokens;
    }
    let encode_word = |word: &str| match tokenizer.encode(word) {
        tokens if tokens.contains(&TokenId::UNKNOWN) => {
            encode_longest_match(tokenizer, &tokenizer.normalize(word))
        }
        tokens => tokens,
    };
    tokenizer.normalize(text).split(WORD_START).flat_map(encode_word).collect()
}

/// Tokenizes `text` by greedy longest-prefix matching against the vocabulary.
fn encode_longest_match(tokenizer: &Tokenizer, mut text: &str) -> Vec<TokenId> {
    let mut tokens = Vec::new();
    while !text.is_empty() {
        let match_prefix = |length: usize| {
            let token = tokenizer.get_token_id(text.get(..length)?)?;
            (!tokenizer.is_special(token)).then_some((token, length))
        };
        let longest = (1..=text.len().min(MAX_PIECE_BYTES)).rev().find_map(match_prefix);
        let (token, length) = longest.unwrap_or((TokenId::UNKNOWN, text.ceil_char_boundary(1)));
        tokens.push(token);
        text = &text[length..];
    }
    tokens
}

impl VocabularyLookup for Tokenizer {
    fn can_encode(&self, text: &str) -> bool {
        !encode_with_fallback(self, text).contains(&TokenId::UNKNOWN)
    }

    fn encode_word(&self, word: &str) -> Vec<TokenId> {
        encode_with_fallback(self, word)
    }
}
