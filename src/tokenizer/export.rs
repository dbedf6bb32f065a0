//! Recovers the vocabulary from a tokenizer's tables.

use super::pieces::NO_RANK;
use super::{Tokenizer, Vocabulary};
use crate::TokenId;

impl Tokenizer {
    /// The inverse of [`new`](Self::new). Each score is the negated merge rank.
    pub fn to_vocabulary(&self) -> Vocabulary {
        let (table, [.., character_map]) = (self.piece_table(), &self.tables);
        let get_text = |entry| String::from_utf8_lossy(table.get_text(entry).unwrap_or_default());
        let ranked = table.ranks.iter().enumerate().filter(|(_, rank)| **rank != NO_RANK);
        let added_ids = self.added.iter().flat_map(|added| added.ids.as_words());
        // An absent character map is stored as zero bytes.
        let has_character_map = character_map.iter().any(|&byte| byte != 0);
        Vocabulary {
            tokens: (0..self.len()).map(|entry| get_text(entry).into()).collect(),
            special: self.special_tokens().collect(),
            added: added_ids.map(|&id| TokenId(id)).collect(),
            scores: ranked.map(|(entry, &rank)| (get_text(entry).into(), -(rank as f32))).collect(),
            character_map: if has_character_map { character_map.to_vec() } else { Vec::new() },
        }
    }
}
