//! Drafts for speculative decoding, looked up in text that the output is likely to copy.

use std::iter::zip;

use crate::TokenId;
use crate::tokenizer::{Tokenizer, WORD_START};

/// The maximum length of a draft from a lookup, and of the match that it follows.
const MAX_DRAFT_LENGTH: usize = 8;
/// The match length from which the output is likely to continue copying the source across words.
const MIN_SOURCE_MATCH_LENGTH: usize = 3;

/// Tokens that the output may copy. They affect the speed of greedy search, not the result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DraftSource {
    pub tokens: Vec<TokenId>,
    /// The number of last generated tokens that must occur in `tokens` before the rest is drafted.
    pub min_match_length: usize,
}

impl DraftSource {
    /// Lists the draft sources in the source `text`: the whole text, and each word of several
    /// tokens, as most names, numbers and placeholders are.
    pub fn list_in_text(tokenizer: &Tokenizer, text: &[TokenId]) -> Vec<Self> {
        let continues_word = |_: &TokenId, &token: &TokenId| {
            let piece = tokenizer.get_piece(token);
            !piece.starts_with(WORD_START) && piece.contains(char::is_alphanumeric)
        };
        let words = text.chunk_by(continues_word).filter(|word| word.len() > 1);
        let sources = words.map(|word| (word, 1)).chain([(text, MIN_SOURCE_MATCH_LENGTH)]);
        Vec::from_iter(
            sources.map(|(tokens, min_match_length)| Self {
                tokens: tokens.to_vec(),
                min_match_length,
            }),
        )
    }
}

/// Returns the tokens that follow the longest suffix of `generated` in `draft` or `sources`. A longer
/// match is more likely to continue, so the result is at most as long as it.
pub(super) fn find_draft<'a>(
    draft: &'a [TokenId],
    sources: &'a [DraftSource],
    generated: &[TokenId],
) -> &'a [TokenId] {
    let sources = sources.iter().map(|source| (&source.tokens[..], source.min_match_length));
    let mut best: (usize, &[TokenId]) = (0, &[]);
    for (tokens, min_match_length) in [(draft, 1)].into_iter().chain(sources) {
        for end in 1..tokens.len() {
            let pairs = zip(tokens[..end].iter().rev(), generated.iter().rev());
            let match_length = pairs.take(MAX_DRAFT_LENGTH).take_while(|(a, b)| a == b).count();
            if match_length >= min_match_length && match_length > best.0 {
                best = (match_length, &tokens[end..tokens.len().min(end + match_length)]);
            }
        }
    }
    best.1
}

#[cfg(test)]
mod tests {
    use super::*;

    fn to_tokens(ids: &[u32]) -> Vec<TokenId> {
        ids.iter().copied().map(TokenId).collect()
    }

    #[test]
    fn draft_follows_the_longest_sufficient_match() {
        let create_source =
            |ids, min_match_length| DraftSource { tokens: to_tokens(ids), min_match_length };
        let draft_sources = [create_source(&[5, 6, 7], 1), create_source(&[4, 5, 8, 9, 10, 11], 2)];
        let cases: [(&[u32], &[u32]); 6] = [
            (&[], &[]),
            (&[5], &[6]),
            (&[4, 5], &[8, 9]),
            (&[8], &[]),
            (&[5, 8, 9], &[10, 11]),
            (&[6, 7], &[]),
        ];
        for (generated, expected) in cases {
            assert_eq!(find_draft(&[], &draft_sources, &to_tokens(generated)), to_tokens(expected));
        }
    }
}
