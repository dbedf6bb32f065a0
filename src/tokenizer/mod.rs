//! An exact implementation of SentencePiece's normalizer and BPE, over tables in the model file.
//!
//! Loading validates only the table sizes. Every lookup is bounded instead, so a corrupt table
//! yields wrong tokens but no panic or infinite loop.

#![expect(missing_docs, reason = "self-explanatory internal items have no doc comment")]

mod added;
mod export;
mod merge;
mod normalizer;
mod pieces;
mod vocabulary;

pub use pieces::WORD_START;
pub use vocabulary::{InvalidVocabulary, Vocabulary};

use self::added::AddedTokens;
use self::normalizer::Normalizer;
use self::pieces::PieceTable;
use crate::format::{Bytes, Corruption, Gguf, ModelError, TensorKind, TensorSpec};
use crate::{Language, TokenId};

/// The required tensors, in the order of [`Tokenizer::tables`].
const TABLES: [(&str, TensorKind); 6] = [
    ("tokenizer.text", TensorKind::I8),
    ("tokenizer.ends", TensorKind::I32),
    ("tokenizer.ranks", TensorKind::I32),
    ("tokenizer.index", TensorKind::I32),
    ("tokenizer.special", TensorKind::I32),
    ("tokenizer.character_map", TensorKind::I8),
];
/// Present only if the model has added tokens.
const ADDED_TABLE: (&str, TensorKind) = ("tokenizer.added", TensorKind::I32);

/// Converts between text and token ids. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Tokenizer {
    tables: [Bytes; 6],
    added: Option<AddedTokens>,
    /// Table entries from this index on are pieces without a token.
    token_count: usize,
}

impl Tokenizer {
    pub fn new(vocabulary: &Vocabulary) -> Result<Self, InvalidVocabulary> {
        let (tables, added_ids) = vocabulary.build_tables()?;
        Ok(Self::from_tables(tables, added_ids, vocabulary.tokens.len()))
    }

    /// Loads the tables of a model file whose embedding has `token_count` rows.
    pub fn load(file: &Gguf, token_count: usize) -> Result<Self, ModelError> {
        let [text, ends, ranks, index, special, character_map] = TABLES.map(|(name, kind)| {
            let tensor = file.get_tensor(name).filter(|tensor| tensor.kind == kind);
            tensor.map(|tensor| tensor.data).ok_or(Corruption::TokenizerTable(name))
        });
        let tables = [text?, ends?, ranks?, index?, special?, character_map?];
        let [_, ends, ranks, index, special, _] = tables.each_ref().map(Bytes::as_words);
        let is_valid = [
            true,
            ends.len() >= token_count,
            ranks.len() == ends.len(),
            index.len().is_power_of_two(),
            special.is_sorted() && special.last().is_some_and(|&id| (id as usize) < token_count),
        ];
        if let Some(table_index) = is_valid.iter().position(|is_valid| !is_valid) {
            return Err(Corruption::TokenizerTable(TABLES[table_index].0).into());
        }
        let added_ids = file.get_tensor(ADDED_TABLE.0).map(|tensor| tensor.data);
        Ok(Self::from_tables(tables, added_ids, token_count))
    }

    fn from_tables(tables: [Bytes; 6], added_ids: Option<Bytes>, token_count: usize) -> Self {
        let tokenizer = Self { tables, added: None, token_count };
        let added = added_ids.map(|ids| AddedTokens::new(ids, |id| tokenizer.get_piece(id).len()));
        Self { added, ..tokenizer }
    }

    /// Lists the tensors that [`load`](Self::load) reads.
    pub fn list_tensors(&self) -> impl Iterator<Item = (TensorSpec, &Bytes)> {
        let added = self.added.iter().map(|added| (&ADDED_TABLE, &added.ids));
        TABLES.iter().zip(&self.tables).chain(added).map(|(&(name, kind), table)| {
            let length = if kind == TensorKind::I32 { table.as_words().len() } else { table.len() };
            (TensorSpec::new(name, kind, &[length]), table)
        })
    }

    /// Tokenizes `text`, without adding a language tag or an end token. It never returns a special
    /// token, except [`TokenId::UNKNOWN`] for out-of-vocabulary text.
    pub fn encode(&self, text: &str) -> Vec<TokenId> {
        let mut tokens = Vec::new();
        self.visit_tokens(text, |token, _| tokens.push(token));
        tokens
    }

    /// Like [`encode`](Self::encode), but calls `visit` with each token and its normalized text.
    pub fn visit_tokens(&self, mut text: &str, mut visit: impl FnMut(TokenId, &str)) {
        while let Some(added) = &self.added
            && let Some((range, token)) = added.find_first(text, |piece| self.get_token_id(piece))
        {
            self.visit_bpe_tokens(&text[..range.start], &mut visit);
            visit(token, &text[range.clone()]);
            text = &text[range.end..];
        }
        self.visit_bpe_tokens(text, &mut visit);
    }

    fn visit_bpe_tokens(&self, text: &str, visit: &mut impl FnMut(TokenId, &str)) {
        for piece in merge::split_into_pieces(&self.normalize(text), self.piece_table()) {
            let token = self.get_token_id(piece).filter(|&token| !self.is_special(token));
            visit(token.unwrap_or(TokenId::UNKNOWN), piece);
        }
    }

    /// Detokenizes `tokens`, skipping special tokens.
    pub fn decode(&self, tokens: &[TokenId]) -> String {
        let text_tokens = tokens.iter().filter(|&&token| !self.is_special(token));
        // An added token does not record a preceding space. Most are words, so insert one.
        let is_added = |token| self.added.as_ref().is_some_and(|added| added.contains(token));
        let to_text = |&token| [if is_added(token) { " " } else { "" }, self.get_piece(token)];
        let text: String = text_tokens.flat_map(to_text).collect();
        text.replace(WORD_START, " ").trim().to_owned()
    }

    /// Applies SentencePiece normalization. Each word gets a [`WORD_START`] instead of a space.
    pub fn normalize(&self, text: &str) -> String {
        let [.., character_map] = &self.tables;
        Normalizer::new(character_map).normalize(text)
    }

    /// Returns the piece of `token`, or an empty string if the id is out of range.
    pub fn get_piece(&self, token: TokenId) -> &str {
        let bytes =
            self.piece_table().get_text(token.index()).filter(|_| token.index() < self.len());
        bytes.and_then(|bytes| str::from_utf8(bytes).ok()).unwrap_or_default()
    }

    /// Returns the id of `piece`, which may be a special token.
    pub fn get_token_id(&self, piece: &str) -> Option<TokenId> {
        let entry = self.piece_table().find_entry(piece).filter(|&entry| entry < self.len())?;
        Some(TokenId(entry as u32))
    }

    /// Returns the tag of `language`. A model may have tags for languages it was not trained on.
    pub fn get_language_tag(&self, language: Language) -> Option<TokenId> {
        let piece = Vocabulary::format_language_tag(language);
        self.get_token_id(&piece).filter(|&token| self.is_special(token))
    }

    /// Number of tokens, which equals the number of embedding rows.
    #[expect(clippy::len_without_is_empty, reason = "the four control tokens always exist")]
    pub fn len(&self) -> usize {
        self.token_count
    }

    /// Whether `token` represents no text: a control token, a language tag or an unused token.
    pub fn is_special(&self, token: TokenId) -> bool {
        self.special_ids().binary_search(&token.0).is_ok()
    }

    /// The special tokens, in ascending order.
    pub fn special_tokens(&self) -> impl Iterator<Item = TokenId> + Clone {
        self.special_ids().iter().map(|&id| TokenId(id))
    }

    fn special_ids(&self) -> &[u32] {
        let [.., special, _] = &self.tables;
        special.as_words()
    }

    fn piece_table(&self) -> PieceTable<'_> {
        let [text, ends, ranks, index, ..] = &self.tables;
        PieceTable { text, ends: ends.as_words(), ranks: ranks.as_words(), index: index.as_words() }
    }
}
