//! SentencePiece's normalizer: longest-match character mapping, and whitespace normalization.

use super::pieces::WORD_START;
use crate::format::Bytes;

/// Upper bound on the match length and the replacement length of a rule in a valid map.
const MAX_RULE_BYTES: usize = 128;

/// A precompiled character map: the trie's size in bytes, the trie, then the replacements.
pub struct Normalizer<'a> {
    /// A double-array trie over UTF-8 bytes, in the layout of the darts-clone library.
    trie: &'a [u32],
    /// Null-terminated strings. The trie's values are offsets into them.
    replacements: &'a [u8],
}

impl<'a> Normalizer<'a> {
    pub fn new(map: &'a Bytes) -> Self {
        let parts = map.as_words().split_first().and_then(|(&trie_bytes, rest)| {
            let trie = rest.get(..trie_bytes as usize / 4)?;
            Some((trie, map.get(4..)?.get(trie_bytes as usize..)?))
        });
        let (trie, replacements) = parts.unwrap_or_default();
        Self { trie, replacements }
    }

    pub fn normalize(&self, mut text: &str) -> String {
        let mut normalized = String::with_capacity(text.len() + text.len() / 2);
        normalized.push(WORD_START);
        let mut after_space = true;
        while let Some(first_char) = text.chars().next() {
            let (mut replacement, rest) = self
                .match_longest_rule(text)
                .unwrap_or_else(|| text.split_at(first_char.len_utf8()));
            text = rest;
            if after_space {
                replacement = replacement.trim_start_matches(' ');
            }
            if !replacement.is_empty() {
                after_space = replacement.ends_with(' ');
                let escape = |character| if character == ' ' { WORD_START } else { character };
                normalized.extend(replacement.chars().map(escape));
            }
        }
        normalized.truncate(normalized.trim_end_matches(WORD_START).len());
        normalized
    }

    /// Returns the replacement for the longest matching prefix of `text`, and the remaining text.
    fn match_longest_rule<'t>(&self, text: &'t str) -> Option<(&'a str, &'t str)> {
        let mut node = TrieUnit(*self.trie.first()?).offset();
        let mut longest_match = None;
        for (index, byte) in text.bytes().take(MAX_RULE_BYTES).enumerate() {
            node ^= usize::from(byte);
            match self.trie.get(node).copied().map(TrieUnit) {
                Some(unit) if unit.label() == u32::from(byte) => {
                    node ^= unit.offset();
                    if unit.has_leaf() {
                        longest_match = Some((index + 1, node));
                    }
                }
                _ => break,
            }
        }
        let (length, leaf) = longest_match?;
        let replacement = self.replacements.get(TrieUnit(*self.trie.get(leaf)?).value()..)?;
        let end = replacement.iter().take(MAX_RULE_BYTES).position(|&byte| byte == 0)?;
        Some((str::from_utf8(&replacement[..end]).ok()?, text.get(length..)?))
    }
}

#[derive(Clone, Copy)]
struct TrieUnit(u32);

impl TrieUnit {
    const LEAF: u32 = 1 << 31;

    /// The byte on the incoming edge. A leaf's label never equals a byte.
    fn label(self) -> u32 {
        self.0 & (Self::LEAF | 0xff)
    }

    fn has_leaf(self) -> bool {
        self.0 & (1 << 8) != 0
    }

    /// XOR with this node's index gives the base index of its children.
    fn offset(self) -> usize {
        let shift = if self.0 & (1 << 9) == 0 { 0 } else { 8 };
        ((self.0 >> 10) << shift) as usize
    }

    fn value(self) -> usize {
        (self.0 & !Self::LEAF) as usize
    }
}
