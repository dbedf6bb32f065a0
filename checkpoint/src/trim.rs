//! Trims a vocabulary to the pieces that a set of languages can use.
//!
//! Byte-pair encoding only merges substrings of its input, so text in the selected alphabets is
//! tokenized as before. Other text falls back to shorter pieces: all single characters are
//! retained.

use std::collections::HashSet;

use sidetalk::internal::tokenizer::Vocabulary;
use sidetalk::{Language, TokenId};
use unicode_script::{Script, UnicodeScript};

use crate::languages;

/// The characters of a set of languages. ASCII, digits and punctuation are always included.
pub struct Alphabet {
    scripts: Vec<Script>,
    latin_letters: String,
}

impl Alphabet {
    /// The error is the first language whose script is unknown.
    pub fn from_languages(languages: &[Language]) -> Result<Self, Language> {
        let mut alphabet =
            Self { scripts: vec![Script::Common, Script::Inherited], latin_letters: String::new() };
        for &language in languages {
            match (languages::get_latin_letters(language), languages::list_scripts(language)) {
                (Some(letters), _) => alphabet.latin_letters += &(letters.to_uppercase() + letters),
                (None, scripts) if scripts.is_empty() => return Err(language),
                (None, scripts) => alphabet.scripts.extend(scripts),
            }
        }
        Ok(alphabet)
    }

    fn contains(&self, character: char) -> bool {
        character.is_ascii()
            || self.scripts.contains(&character.script())
            || self.latin_letters.contains(character)
    }
}

/// Returns the trimmed vocabulary, and the original embedding row of each retained token.
pub fn trim_vocabulary(
    original: &Vocabulary,
    alphabet: &Alphabet,
    separator: Option<TokenId>,
) -> (Vocabulary, Vec<usize>) {
    let tokens: HashSet<&str> = original.tokens.iter().map(String::as_str).collect();
    let is_in_alphabet = |piece: &String| {
        piece.chars().count() == 1 || piece.chars().all(|character| alphabet.contains(character))
    };
    // A piece without a token id encodes as `<unk>`. A longer token that contains such a piece
    // avoids this, so that token is retained, together with the substrings that it is merged from.
    let scored_pieces =
        original.scores.iter().map(|(piece, _)| piece).filter(|piece| is_in_alphabet(piece));
    let unmapped: HashSet<&str> =
        scored_pieces.map(String::as_str).filter(|piece| !tokens.contains(piece)).collect();
    let excluded_tokens = original.tokens.iter().filter(|piece| !is_in_alphabet(piece));
    let required_tokens =
        excluded_tokens.filter(|piece| list_substrings(piece).any(|text| unmapped.contains(text)));
    let required_pieces: HashSet<&str> =
        required_tokens.flat_map(|piece| list_substrings(piece)).collect();
    let is_retained = |piece: &String| is_in_alphabet(piece) || required_pieces.contains(&**piece);

    let reserved_ids = original.special.iter().chain(&original.added).chain(&separator);
    let reserved_rows: HashSet<_> = reserved_ids.map(|id| id.index()).collect();
    let rows: Vec<_> = (0..original.tokens.len())
        .filter(|row| reserved_rows.contains(row) || is_retained(&original.tokens[*row]))
        .collect();
    let remap_tokens = |ids: &[TokenId]| ids.iter().map(|&id| remap_token(&rows, id)).collect();
    let vocabulary = Vocabulary {
        tokens: rows.iter().map(|&row| original.tokens[row].clone()).collect(),
        special: remap_tokens(&original.special),
        added: remap_tokens(&original.added),
        scores: original.scores.iter().filter(|(piece, _)| is_retained(piece)).cloned().collect(),
        character_map: original.character_map.clone(),
    };
    (vocabulary, rows)
}

/// Returns the new id of a retained `token`.
pub fn remap_token(rows: &[usize], token: TokenId) -> TokenId {
    TokenId(rows.partition_point(|&row| row < token.index()) as u32)
}

fn list_substrings(piece: &str) -> impl Iterator<Item = &str> {
    let suffixes = piece.char_indices().map(|(start, _)| &piece[start..]);
    suffixes.flat_map(|suffix| {
        suffix.char_indices().map(move |(offset, last)| &suffix[..offset + last.len_utf8()])
    })
}
