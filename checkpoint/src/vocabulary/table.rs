//! Maps each embedding row to its piece.

use std::collections::BTreeSet;

use sidetalk::internal::format::PromptLayout;
use sidetalk::internal::tokenizer::Vocabulary;
use sidetalk::{Language, TokenId};

use crate::languages::parse_language_tag;
use crate::sentencepiece::FILLER_PREFIX;

/// The combined contents of a checkpoint's tokenizer files.
pub struct TokenizerDefinition {
    pub vocabulary: Vocabulary,
    /// The languages that have a tag.
    pub languages: Vec<Language>,
    pub prompt_layout: PromptLayout,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// A SentencePiece piece.
    Normal,
    /// An added token, matched in the input before SentencePiece runs.
    Added,
    /// A language tag, separator or filler, which no input text encodes to.
    Special,
}

/// The piece of each embedding row, or `None` if the row is unassigned.
pub struct TokenTable(pub Vec<Option<(String, TokenKind)>>);

impl TokenTable {
    pub fn new(row_count: usize) -> Self {
        let control =
            Vocabulary::CONTROL_PIECES.map(|piece| Some((piece.into(), TokenKind::Special)));
        Self(control.into_iter().chain(std::iter::repeat(None)).take(row_count).collect())
    }

    /// Inserting the same piece again updates its kind, unless it is already special.
    pub fn insert_piece(&mut self, text: String, id: usize, kind: TokenKind) -> Result<(), String> {
        let row_count = self.0.len();
        match self.0.get_mut(id) {
            Some(Some((existing, _))) if *existing != text => {
                return Err(format!("{text:?} has the id {id} of {existing:?}"));
            }
            Some(Some((_, TokenKind::Special))) => {}
            Some(row) => *row = Some((text, kind)),
            None => return Err(format!("{text:?} has the id {id}, but vocab_size is {row_count}")),
        }
        Ok(())
    }

    /// Appends the tokens to `vocabulary`, and returns it with the tagged languages. Unassigned
    /// rows get fairseq's filler names, and language tags are normalized to `__<BCP 47 code>__`.
    pub fn build_vocabulary(self, mut vocabulary: Vocabulary) -> (Vocabulary, Vec<Language>) {
        let is_filler = |piece: &&String| piece.starts_with(FILLER_PREFIX);
        let pieces = self.0.iter().flatten().map(|(piece, _)| piece);
        let used_fillers: BTreeSet<String> = pieces.filter(is_filler).cloned().collect();
        let fillers = (0..).map(|number| format!("{FILLER_PREFIX}{number}"));
        let mut fillers = fillers.filter(|name| !used_fillers.contains(name));
        let mut languages = Vec::new();
        for (id, row) in (0..).map(TokenId).zip(self.0) {
            let filler = || Some((fillers.next()?, TokenKind::Special));
            let Some((mut piece, mut kind)) = row.or_else(filler) else { break };
            let language =
                (kind != TokenKind::Normal).then(|| parse_language_tag(&piece)).flatten();
            if let Some(language) = language.filter(|language| !languages.contains(language)) {
                (piece, kind) = (Vocabulary::format_language_tag(language), TokenKind::Special);
                languages.push(language);
            }
            match kind {
                TokenKind::Normal => {}
                TokenKind::Added => vocabulary.added.push(id),
                TokenKind::Special => vocabulary.special.push(id),
            }
            vocabulary.tokens.push(piece);
        }
        (vocabulary, languages)
    }
}
