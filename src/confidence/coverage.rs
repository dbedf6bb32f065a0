//! How much cross-attention each source word receives. A word that receives none is not translated.

use std::iter::zip;
use std::ops::Range;

use crate::search::{AttentionMatrix, Hypothesis, Prompt};
use crate::text::sentences::is_clause_separator;
use crate::text::words::{compute_weighted_length, is_unspaced};
use crate::tokenizer::{Tokenizer, WORD_START};
use crate::{Model, TokenId};

/// A word of at most this length is probably a function word, which may have no translation.
const FUNCTION_WORD_LENGTH: f32 = 3.0;
/// A word or clause whose attention is below this number of target tokens may have been omitted.
const MIN_ATTENTION: f32 = 0.3;
/// The fraction of a sentence that may lack `MIN_ATTENTION`.
const MAX_UNCOVERED_FRACTION: f32 = 0.3;

#[derive(Debug)]
struct SourceWord {
    /// The indices of its tokens in the prompt's source.
    columns: Range<usize>,
    /// The weighted length.
    length: f32,
    starts_clause: bool,
    /// The attention that it receives, where each target token distributes a total of 1.
    attention: f32,
}

impl SourceWord {
    fn get_importance(&self) -> f32 {
        (self.length - FUNCTION_WORD_LENGTH).max(1.0)
    }
}

/// The words of a source sentence, with the attention that they receive from its translation.
#[derive(Debug)]
pub struct Coverage {
    words: Vec<SourceWord>,
}

impl Coverage {
    /// Each of `parts` is a prompt, the number of tokens of its source text without context, and
    /// its translation. Without attention, all words count as covered.
    pub fn new<'a>(
        model: &Model,
        parts: impl IntoIterator<Item = (&'a Prompt, usize, &'a Hypothesis)>,
    ) -> Self {
        let (tokenizer, mut all_words) = (model.tokenizer(), Vec::new());
        for (Prompt { source, .. }, token_count, hypothesis) in parts {
            // The end token follows the text, and so does the language tag unless it precedes it.
            let end = source.len() + model.info().prompt_layout.get_text_offset() - 2;
            let mut words = split_words(tokenizer, source, end - token_count..end);
            match &hypothesis.attention {
                Some(attention) => {
                    add_attention(&mut words, tokenizer, &hypothesis.tokens, attention)
                }
                None => words.iter_mut().for_each(|word| word.attention = 1.0),
            }
            all_words.append(&mut words);
        }
        Self { words: all_words }
    }

    /// Whether a whole clause or a large part of the sentence receives almost no attention.
    pub fn has_omission(&self) -> bool {
        let is_omitted = |clause: &[SourceWord]| {
            clause.iter().map(|word| word.length).sum::<f32>() > FUNCTION_WORD_LENGTH
                && compute_uncovered_fraction(clause, 1.0) > 1.0 - MIN_ATTENTION
        };
        self.words.chunk_by(|_, next| !next.starts_clause).any(is_omitted)
            || compute_uncovered_fraction(&self.words, MIN_ATTENTION) > MAX_UNCOVERED_FRACTION
    }

    /// Returns the fraction of the source that lacks the attention of one target token per word.
    pub(super) fn compute_uncovered_fraction(&self) -> f32 {
        compute_uncovered_fraction(&self.words, 1.0)
    }

    pub(super) fn count_words(&self) -> usize {
        self.words.len()
    }
}

/// Distributes the attention of each of the `target` tokens over `words`. Punctuation, tags and the
/// end token are ignored on both sides, because they attract attention that no word needs.
fn add_attention(
    words: &mut [SourceWord],
    tokenizer: &Tokenizer,
    target: &[TokenId],
    attention: &AttentionMatrix,
) {
    for (&token, row) in zip(target, attention.iter_rows()) {
        if compute_weighted_length(tokenizer.get_piece(token)) > 0.0 {
            let sum_columns = |word: &SourceWord| row[word.columns.clone()].iter().sum::<f32>();
            let total = words.iter().map(sum_columns).sum::<f32>().max(f32::EPSILON);
            words.iter_mut().for_each(|word| word.attention += sum_columns(word) / total);
        }
    }
}

/// Returns the mean fraction of `required_attention` that `words` lack, weighted by importance.
fn compute_uncovered_fraction(words: &[SourceWord], required_attention: f32) -> f32 {
    let compute_deficit = |word: &SourceWord| (1.0 - word.attention / required_attention).max(0.0);
    words.iter().map(|word| word.get_importance() * compute_deficit(word)).sum::<f32>()
        / words.iter().map(SourceWord::get_importance).sum::<f32>().max(1.0)
}

/// Groups `tokens[columns]` into words. In a script without spaces, each token is a word.
fn split_words(
    tokenizer: &Tokenizer,
    tokens: &[TokenId],
    columns: Range<usize>,
) -> Vec<SourceWord> {
    let (mut words, mut starts_clause, mut previous_piece) = (Vec::<SourceWord>::new(), true, "");
    for column in columns {
        let piece = tokenizer.get_piece(tokens[column]);
        let length = compute_weighted_length(piece);
        let starts_word = piece.starts_with(WORD_START)
            || piece.starts_with(is_unspaced)
            || previous_piece.ends_with(WORD_START);
        previous_piece = piece;
        match words.last_mut() {
            _ if length == 0.0 => starts_clause |= piece.contains(is_clause_separator),
            Some(word) if word.columns.end == column && !starts_word => {
                word.columns.end += 1;
                word.length += length;
            }
            _ => {
                // The comma of "1,200" is not followed by a space.
                let starts_clause = std::mem::take(&mut starts_clause) && starts_word;
                words.push(SourceWord {
                    columns: column..column + 1,
                    length,
                    starts_clause,
                    attention: 0.0,
                });
            }
        }
    }
    words
}
