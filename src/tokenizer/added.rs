//! Added tokens, which are matched verbatim in the text before SentencePiece runs.

use std::ops::Range;

use crate::TokenId;
use crate::format::Bytes;

#[derive(Clone, Debug)]
pub struct AddedTokens {
    /// Sorted in ascending order.
    pub ids: Bytes,
    max_piece_bytes: usize,
}

impl AddedTokens {
    pub fn new(ids: Bytes, get_piece_length: impl Fn(TokenId) -> usize) -> Self {
        let lengths = ids.as_words().iter().map(|&id| get_piece_length(TokenId(id)));
        Self { max_piece_bytes: lengths.max().unwrap_or(0), ids }
    }

    pub fn contains(&self, token: TokenId) -> bool {
        self.ids.as_words().binary_search(&token.0).is_ok()
    }

    /// Returns the leftmost-longest match in `text`.
    pub fn find_first(
        &self,
        text: &str,
        get_token_id: impl Fn(&str) -> Option<TokenId>,
    ) -> Option<(Range<usize>, TokenId)> {
        text.char_indices().find_map(|(start, _)| {
            (start + 1..=text.len().min(start + self.max_piece_bytes)).rev().find_map(|end| {
                let token = get_token_id(text.get(start..end)?)?;
                self.contains(token).then_some((start..end, token))
            })
        })
    }
}
