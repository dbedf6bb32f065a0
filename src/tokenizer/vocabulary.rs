//! Builds the tokenizer's tables from a vocabulary.

use std::collections::HashMap;

use super::pieces::{EMPTY_SLOT, MAX_PIECE_BYTES, NO_RANK, list_probe_slots};
use crate::format::Bytes;
use crate::{Language, TokenId};

/// The definition of a tokenizer.
#[derive(Clone, Debug, Default)]
pub struct Vocabulary {
    /// The piece of each token, indexed by token id.
    pub tokens: Vec<String>,
    /// The tokens that represent no text, in addition to the four control tokens.
    pub special: Vec<TokenId>,
    /// The tokens that are matched verbatim before SentencePiece runs.
    pub added: Vec<TokenId>,
    /// SentencePiece's normal pieces with their scores. A higher score is merged first.
    pub scores: Vec<(String, f32)>,
    /// SentencePiece's precompiled character map. If it is empty, only spaces are normalized.
    pub character_map: Vec<u8>,
}

/// An error in a [`Vocabulary`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidVocabulary {
    #[error("the special token {} is outside the vocabulary", .0.0)]
    SpecialTokenOutOfRange(TokenId),
    #[error("two tokens have the piece {0:?}")]
    DuplicatePiece(String),
    #[error("the piece that starts with {0:?} is longer than {MAX_PIECE_BYTES} bytes")]
    PieceTooLong(String),
    #[error("the piece {0:?} has too many hash collisions")]
    HashCollision(String),
}

impl Vocabulary {
    /// The pieces of token ids 0 to 3.
    pub const CONTROL_PIECES: [&str; 4] = ["<s>", "<pad>", "</s>", "<unk>"];

    pub fn format_language_tag(language: Language) -> String {
        format!("__{language}__")
    }

    /// Returns the required tables in storage order, and the added token ids if there are any.
    pub(super) fn build_tables(&self) -> Result<([Bytes; 6], Option<Bytes>), InvalidVocabulary> {
        let control = [TokenId::BEGIN, TokenId::PAD, TokenId::END, TokenId::UNKNOWN];
        let mut special: Vec<_> = self.special.iter().chain(&control).map(|id| id.0).collect();
        special.sort_unstable();
        special.dedup();
        if let Some(&id) = special.last().filter(|&&id| id as usize >= self.tokens.len()) {
            return Err(InvalidVocabulary::SpecialTokenOutOfRange(TokenId(id)));
        }
        let (pieces, ranks) = self.rank_pieces()?;
        let (mut text, mut ends) = (Vec::new(), Vec::new());
        for piece in &pieces {
            if piece.len() > MAX_PIECE_BYTES {
                return Err(InvalidVocabulary::PieceTooLong(piece.chars().take(20).collect()));
            }
            text.extend_from_slice(piece.as_bytes());
            ends.push(text.len() as u32);
        }
        // GGUF has no empty tensors, so an absent map is stored as a map with a zero-length trie.
        let mut character_map = self.character_map.clone();
        character_map.resize(character_map.len().max(4), 0);
        let mut added: Vec<_> = self.added.iter().map(|id| id.0).collect();
        added.sort_unstable();
        let [ends, ranks, index, special, added] =
            [ends, ranks, build_index(&pieces)?, special, added]
                .map(|words| Bytes::from(bytemuck::cast_slice(&words).to_vec()));
        let tables = [text.into(), ends, ranks, index, special, character_map.into()];
        Ok((tables, (!added.is_empty()).then_some(added)))
    }

    /// Returns the tokens' pieces followed by the pieces without a token, and their merge ranks.
    fn rank_pieces(&self) -> Result<(Vec<&str>, Vec<u32>), InvalidVocabulary> {
        let mut pieces: Vec<&str> = self.tokens.iter().map(String::as_str).collect();
        let mut entries = HashMap::with_capacity(pieces.len());
        for (entry, &piece) in pieces.iter().enumerate() {
            if entries.insert(piece, entry).is_some() {
                return Err(InvalidVocabulary::DuplicatePiece(piece.to_owned()));
            }
        }
        let mut ranks = vec![NO_RANK; pieces.len()];
        let mut scores: Vec<_> = self.scores.iter().collect();
        scores.sort_by(|(_, left), (_, right)| right.total_cmp(left));
        // Equal scores share a rank, so that ties are merged from left to right.
        for (rank, ties) in scores.chunk_by(|(_, left), (_, right)| left == right).enumerate() {
            for (piece, _) in ties {
                let entry = *entries.entry(piece).or_insert_with(|| {
                    pieces.push(piece);
                    ranks.push(NO_RANK);
                    pieces.len() - 1
                });
                ranks[entry] = rank as u32;
            }
        }
        Ok((pieces, ranks))
    }
}

fn build_index(pieces: &[&str]) -> Result<Vec<u32>, InvalidVocabulary> {
    let mut index = vec![EMPTY_SLOT; (2 * pieces.len()).next_power_of_two()];
    for (entry, &piece) in pieces.iter().enumerate() {
        let slot = list_probe_slots(piece, index.len()).find(|&slot| index[slot] == EMPTY_SLOT);
        let slot = slot.ok_or_else(|| InvalidVocabulary::HashCollision(piece.to_owned()))?;
        index[slot] = entry as u32;
    }
    Ok(index)
}
