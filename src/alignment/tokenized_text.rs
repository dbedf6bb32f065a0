//! Maps the words of a text to its tokens.

use std::ops::Range;

use crate::TokenId;
use crate::text::words::find_word_ranges;
use crate::tokenizer::{Tokenizer, WORD_START};

pub(super) struct TokenizedText<'a> {
    pub text: &'a str,
    pub tokens: Vec<TokenId>,
    /// The byte range of each word.
    pub words: Vec<Range<usize>>,
    /// The token range of each word. In a script without spaces, several words may share a token.
    pub word_tokens: Vec<Range<usize>>,
}

impl<'a> TokenizedText<'a> {
    /// Words and tokens are matched by their offsets in the normalized text without spaces.
    pub fn new(tokenizer: &Tokenizer, text: &'a str) -> Self {
        let (mut tokens, mut boundaries) = (Vec::new(), vec![0]);
        tokenizer.visit_tokens(text, |token, piece| {
            boundaries.push(boundaries[tokens.len()] + count_visible_characters(piece));
            tokens.push(token);
        });
        let (mut text_offset, mut normalized_offset) = (0, 0);
        let mut advance_to = |offset: usize| {
            normalized_offset +=
                count_visible_characters(&tokenizer.normalize(&text[text_offset..offset]));
            text_offset = offset;
            normalized_offset
        };
        let find_tokens = |word: &Range<usize>| {
            let (start, end) = (advance_to(word.start), advance_to(word.end));
            let first = boundaries[1..].partition_point(|&token_end| token_end <= start);
            let token_starts = &boundaries[..tokens.len()];
            first..token_starts.partition_point(|&token_start| token_start < end).max(first)
        };
        let words = Vec::from_iter(find_word_ranges(text));
        let word_tokens = words.iter().map(find_tokens).collect();
        Self { text, tokens, words, word_tokens }
    }

    pub fn list_lowercase_words(&self) -> Vec<String> {
        self.words.iter().map(|word| self.text[word.clone()].to_lowercase()).collect()
    }
}

fn count_visible_characters(text: &str) -> usize {
    text.chars().filter(|&character| character != WORD_START && character != ' ').count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TinyModel;

    #[test]
    fn each_word_gets_its_own_tokens() {
        let model = TinyModel::default().load().unwrap();
        let tokenizer = model.tokenizer();
        let text = TokenizedText::new(tokenizer, "  (the) Größe,  你好 🚗 it's 12!");
        assert_eq!(text.tokens, tokenizer.encode(text.text));
        let get_pieces = |range: &Range<usize>| {
            String::from_iter(text.tokens[range.clone()].iter().map(|&id| tokenizer.get_piece(id)))
        };
        let pieces = Vec::from_iter(text.word_tokens.iter().map(get_pieces));
        assert_eq!(pieces, ["the", "Größe", "<unk>", "<unk>", "▁it", "s", "12"]);
    }
}
