//! Byte-pair encoding, in `O(n log n)` time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::pieces::PieceTable;

/// A linked-list node for a substring, stored at the index of its first character.
struct Symbol {
    offset: usize,
    previous: Option<usize>,
    /// The index of the next symbol, or `None` once this symbol has been merged into another.
    next: Option<usize>,
}

/// Two adjacent symbols that form a piece. `Ord` is the merge order: by rank, then by position.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Pair {
    rank: u32,
    left: usize,
    /// The index of the symbol after the pair, which is used to detect stale heap entries.
    end: usize,
}

/// The symbols of a text. The last is an empty sentinel.
struct SymbolList<'a> {
    text: &'a str,
    symbols: Vec<Symbol>,
}

impl<'a> SymbolList<'a> {
    fn new(text: &'a str) -> Self {
        let offsets = text.char_indices().map(|(offset, _)| offset).chain([text.len()]);
        let create_symbol = |(index, offset): (usize, usize)| Symbol {
            offset,
            previous: index.checked_sub(1),
            next: (offset < text.len()).then_some(index + 1),
        };
        Self { text, symbols: offsets.enumerate().map(create_symbol).collect() }
    }

    fn get_text(&self, start: usize, end: usize) -> &'a str {
        &self.text[self.symbols[start].offset..self.symbols[end].offset]
    }

    /// Returns the indices of the two symbols after `left`.
    fn get_next_two(&self, left: usize) -> Option<(usize, usize)> {
        let right = self.symbols[left].next?;
        Some((right, self.symbols[right].next?))
    }

    fn find_pair(&self, left: usize, pieces: PieceTable<'_>) -> Option<Reverse<Pair>> {
        let (_, end) = self.get_next_two(left)?;
        Some(Reverse(Pair { rank: pieces.get_rank(self.get_text(left, end))?, left, end }))
    }

    fn merge_pairs(&mut self, pieces: PieceTable<'_>) {
        let mut pairs: BinaryHeap<_> =
            (0..self.symbols.len()).filter_map(|left| self.find_pair(left, pieces)).collect();
        while let Some(Reverse(Pair { left, end, .. })) = pairs.pop() {
            let current = self.get_next_two(left).filter(|&(_, current_end)| current_end == end);
            let Some((right, _)) = current else { continue };
            self.symbols[left].next = Some(end);
            self.symbols[right].next = None;
            self.symbols[end].previous = Some(left);
            let changed = self.symbols[left].previous.into_iter().chain([left]);
            pairs.extend(changed.filter_map(|left| self.find_pair(left, pieces)));
        }
    }
}

/// Splits normalized text into pieces. Consecutive unknown characters form one piece.
pub fn split_into_pieces<'a>(text: &'a str, pieces: PieceTable<'_>) -> Vec<&'a str> {
    let mut symbols = SymbolList::new(text);
    symbols.merge_pairs(pieces);
    let mut result = Vec::new();
    let (mut symbol, mut unknown_start) = (0, None);
    while let Some(next) = symbols.symbols[symbol].next {
        if pieces.get_rank(symbols.get_text(symbol, next)).is_some() {
            result.extend(unknown_start.take().map(|start| symbols.get_text(start, symbol)));
            result.push(symbols.get_text(symbol, next));
        } else {
            unknown_start.get_or_insert(symbol);
        }
        symbol = next;
    }
    result.extend(unknown_start.map(|start| symbols.get_text(start, symbol)));
    result
}
