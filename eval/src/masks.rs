//! Masking of corpus words, which forces a model to infer them from the context.

use std::collections::BTreeMap;
use std::ops::Range;

use sidetalk::internal::tokenizer::Tokenizer;
use sidetalk::{Language, TokenId};

/// Marks a masked word. It is neither a letter nor whitespace, so noise does not modify it.
pub const MASK: char = '\u{fffc}';

/// Identifies the source or target text of a turn in a corpus.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TextLocation {
    /// The index of the dialogue in the corpus.
    pub dialogue_index: usize,
    /// The index of the turn in the dialogue.
    pub turn_index: usize,
    /// The language of the text.
    pub language: Language,
}

/// The sorted byte ranges of the masked words of each text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Masks(pub BTreeMap<TextLocation, Vec<Range<usize>>>);

impl Masks {
    /// Returns `sentence`, a subslice of the `text` at `location`, with each masked word replaced
    /// by [`MASK`]. Adjacent masked words, as in Chinese, become a single mask.
    ///
    /// # Panics
    /// If `sentence` is not a subslice of `text`.
    pub fn mask_sentence(&self, location: TextLocation, text: &str, sentence: &str) -> String {
        let start = sentence.as_ptr().addr() - text.as_ptr().addr();
        let end = start + sentence.len();
        let words = self.0.get(&location).into_iter().flatten();
        let (mut masked, mut copied_end) = (String::new(), start);
        for word in words.filter(|word| start <= word.start && word.end <= end) {
            masked.push_str(&text[copied_end..word.start]);
            masked.extend((!masked.ends_with(MASK)).then_some(MASK));
            copied_end = word.end;
        }
        masked + &text[copied_end..end]
    }
}

/// Returns the vocabulary's unused padding tokens, last first. Training assigns the first as the
/// context separator and the second as the mask token.
pub fn list_spare_tokens(tokenizer: &Tokenizer) -> impl Iterator<Item = TokenId> {
    let is_padding = |&token: &TokenId| tokenizer.get_piece(token).starts_with("madeupword");
    Vec::from_iter(tokenizer.special_tokens().filter(is_padding)).into_iter().rev()
}

/// Tokenizes `text`, with the mask token for each [`MASK`]. A vocabulary without a second spare
/// token uses the unknown token instead.
pub fn encode_masked(tokenizer: &Tokenizer, text: &str) -> Vec<TokenId> {
    let mut parts = text.split(MASK).map(|part| tokenizer.encode(part));
    let mut pieces = parts.next().unwrap_or_default();
    for part in parts {
        pieces.push(list_spare_tokens(tokenizer).nth(1).unwrap_or(TokenId::UNKNOWN));
        pieces.extend(part);
    }
    pieces
}
