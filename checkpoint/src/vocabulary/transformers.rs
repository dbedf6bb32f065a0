//! Reads the transformers tokenizer files of M2M100, SMaLL-100 and NLLB.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use base64::Engine;
use serde::Deserialize;
use serde_json::Value;
use sidetalk::internal::format::PromptLayout;
use sidetalk::internal::tokenizer::Vocabulary;

use super::table::{TokenKind, TokenTable, TokenizerDefinition};
use crate::sentencepiece::{self, has_special_syntax};
use crate::{CheckpointError, Result, files, languages};

pub(super) const CONFIG_JSON: &str = "tokenizer_config.json";
/// The file name of M2M100's token-to-id map. NLLB has no such file.
pub const VOCAB_FILE: &str = "vocab.json";
pub(super) const FAST_JSON: &str = "tokenizer.json";
pub(super) const BPE_MODEL: &str = "sentencepiece.bpe.model";
const ADDED_JSON: &str = "added_tokens.json";
const SPECIAL_JSON: &str = "special_tokens_map.json";
/// This file can be all that distinguishes SMaLL-100's tokenizer from M2M100's. It is never run.
const SMALL100_SCRIPT: &str = "tokenization_small100.py";

/// All tokenizer files that are read if present.
pub const TOKENIZER_FILES: [&str; 7] =
    [CONFIG_JSON, VOCAB_FILE, FAST_JSON, BPE_MODEL, ADDED_JSON, SPECIAL_JSON, SMALL100_SCRIPT];

/// The values of `language_codes`, with their languages. The tags take the ids after vocab.json's
/// pieces in this order, even if no file lists them.
pub(super) const LANGUAGE_CODES: [(&str, &str); 2] =
    [("m2m100", languages::M2M100_CODES), ("wmt21", "en ha is ja cs ru zh de")];

#[derive(Default, Deserialize)]
struct TokenizerConfig {
    tokenizer_class: Option<String>,
    language_codes: Option<String>,
    legacy_behaviour: Option<bool>,
    #[serde(default)]
    added_tokens_decoder: BTreeMap<usize, AddedToken>,
}

#[derive(Deserialize)]
struct AddedToken {
    content: String,
    special: Option<bool>,
    #[serde(default)]
    single_word: bool,
    /// Present only in tokenizer.json.
    #[serde(default)]
    id: usize,
}

#[derive(Deserialize)]
struct FastTokenizer {
    added_tokens: Vec<AddedToken>,
    normalizer: Value,
    model: Bpe,
}

#[derive(Deserialize)]
struct Bpe {
    vocab: BTreeMap<String, usize>,
    merges: Vec<Merge>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Merge {
    Spaced(String),
    Pair(String, String),
}

/// Whether `directory` contains a tokenizer.
pub fn has_tokenizer(directory: &Path) -> bool {
    [VOCAB_FILE, FAST_JSON, BPE_MODEL].iter().any(|name| directory.join(name).exists())
}

/// Reads the tokenizer in `directory`, for an embedding with `row_count` rows.
pub fn read_tokenizer(directory: &Path, row_count: usize) -> Result<TokenizerDefinition> {
    let config: TokenizerConfig = files::read_optional_json(&directory.join(CONFIG_JSON))?;
    let mut reader =
        TokenizerReader { directory, table: TokenTable::new(row_count), implicit_tags: Vec::new() };
    let is_nllb = match config.tokenizer_class.as_deref() {
        Some("M2M100Tokenizer" | "SMALL100Tokenizer") => false,
        Some("NllbTokenizer" | "NllbTokenizerFast") => true,
        None => !reader.has_file(VOCAB_FILE) && reader.has_file(FAST_JSON),
        Some(other) => {
            let reason = format!("tokenizer_class {other:.80} is not M2M100, SMaLL-100 or NLLB");
            return Err(reader.invalid_file(CONFIG_JSON, reason));
        }
    };
    let is_small100 = config.tokenizer_class.as_deref() == Some("SMALL100Tokenizer");
    let prompt_layout = match is_nllb {
        true if config.legacy_behaviour == Some(true) => PromptLayout::NllbLegacy,
        false if is_small100 || reader.has_file(SMALL100_SCRIPT) => PromptLayout::Small100,
        _ => PromptLayout::M2m100,
    };
    let bpe_model = match is_nllb {
        false => reader.read_m2m100(config.language_codes.as_deref().unwrap_or("m2m100"))?,
        true if reader.has_file(FAST_JSON) => reader.read_fast_tokenizer()?,
        true => reader.read_nllb(config.added_tokens_decoder.len())?,
    };
    reader.read_added_tokens(config.added_tokens_decoder)?;
    let (vocabulary, languages) = reader.table.build_vocabulary(bpe_model);
    Ok(TokenizerDefinition { vocabulary, languages, prompt_layout })
}

struct TokenizerReader<'a> {
    directory: &'a Path,
    table: TokenTable,
    /// The tags and ids that M2M100's tokenizer defines implicitly.
    implicit_tags: Vec<(String, usize)>,
}

impl TokenizerReader<'_> {
    fn has_file(&self, file: &str) -> bool {
        self.directory.join(file).exists()
    }

    fn invalid_file(&self, file: &str, reason: impl ToString) -> CheckpointError {
        CheckpointError::invalid(&self.directory.join(file), reason)
    }

    fn insert_pieces(
        &mut self,
        file: &str,
        kind: TokenKind,
        pieces: impl IntoIterator<Item = (String, usize)>,
    ) -> Result<()> {
        let result =
            pieces.into_iter().try_for_each(|(piece, id)| self.table.insert_piece(piece, id, kind));
        result.map_err(|reason| self.invalid_file(file, reason))
    }

    fn read_m2m100(&mut self, language_codes: &str) -> Result<Vocabulary> {
        let codes = LANGUAGE_CODES.iter().find(|(name, _)| *name == language_codes);
        let reason = format!("unknown language_codes {language_codes:?}");
        let (_, codes) = codes.ok_or_else(|| self.invalid_file(CONFIG_JSON, reason))?;
        let tags = codes.split(' ').map(|code| format!("__{code}__"));
        let pieces: BTreeMap<String, usize> = files::read_json(&self.directory.join(VOCAB_FILE))?;
        let first_tag_id = pieces.len();
        self.insert_pieces(VOCAB_FILE, TokenKind::Normal, pieces)?;
        self.implicit_tags = tags.zip(first_tag_id..).collect();
        self.insert_pieces(VOCAB_FILE, TokenKind::Special, self.implicit_tags.clone())?;
        sentencepiece::read_model(&self.directory.join(BPE_MODEL))
    }

    /// Reads NLLB without tokenizer.json: the SentencePiece pieces in order, then the language
    /// tags. The tags are skipped if `added_token_count` shows that the configuration assigns their
    /// ids.
    fn read_nllb(&mut self, added_token_count: usize) -> Result<Vocabulary> {
        let bpe_model = sentencepiece::read_model(&self.directory.join(BPE_MODEL))?;
        let first_id = Vocabulary::CONTROL_PIECES.len();
        let pieces = bpe_model.scores.iter().map(|(piece, _)| piece.clone());
        self.insert_pieces(BPE_MODEL, TokenKind::Normal, pieces.zip(first_id..))?;
        if added_token_count < languages::list_nllb_codes().count() {
            let tags = languages::list_nllb_codes().map(|(tag, _)| tag).chain(["<mask>"]);
            let tags = tags.map(String::from).zip(first_id + bpe_model.scores.len()..);
            self.insert_pieces(BPE_MODEL, TokenKind::Special, tags)?;
        }
        Ok(bpe_model)
    }

    fn read_fast_tokenizer(&mut self) -> Result<Vocabulary> {
        let FastTokenizer { added_tokens, normalizer, model } =
            files::read_json(&self.directory.join(FAST_JSON))?;
        self.insert_pieces(FAST_JSON, TokenKind::Normal, model.vocab.clone())?;
        added_tokens.into_iter().try_for_each(|token| self.add_token(FAST_JSON, token))?;
        // transformers 5 saves no SentencePiece model, so a piece is ranked by its first merge.
        let merged = model.merges.into_iter().map(|merge| match merge {
            Merge::Spaced(pair) => pair.replacen(' ', "", 1),
            Merge::Pair(left, right) => left + &right,
        });
        let characters = model.vocab.into_keys().filter(|piece| piece.chars().count() == 1);
        let mut seen = HashSet::new();
        let pieces = merged.chain(characters).filter(|piece| seen.insert(piece.clone()));
        let scores = pieces.zip((0..).map(|rank| -rank as f32)).collect();
        let steps = normalizer["normalizers"].as_array().into_iter().flatten();
        let map = steps.chain([&normalizer]).find_map(|step| step["precompiled_charsmap"].as_str());
        let map = base64::prelude::BASE64_STANDARD.decode(map.unwrap_or_default());
        let character_map = map.map_err(|error| self.invalid_file(FAST_JSON, error))?;
        Ok(Vocabulary { scores, character_map, ..Vocabulary::default() })
    }

    /// Older transformers versions list added tokens and their special flags in separate files.
    fn read_added_tokens(&mut self, tokens: BTreeMap<usize, AddedToken>) -> Result<()> {
        let get_path = |file| self.directory.join(file);
        let added: BTreeMap<String, usize> = files::read_optional_json(&get_path(ADDED_JSON))?;
        let special: Value = files::read_optional_json(&get_path(SPECIAL_JSON))?;
        let special = special["additional_special_tokens"].as_array().into_iter().flatten();
        let special: HashSet<_> =
            special.filter_map(|token| token.as_str().or(token["content"].as_str())).collect();
        for (content, id) in added {
            if tokens.get(&id).is_none_or(|token| token.content != content) {
                let special = special.contains(&*content).then_some(true);
                let token = AddedToken { content, special, single_word: false, id };
                self.add_token(ADDED_JSON, token)?;
            }
        }
        let mut tokens = tokens.into_iter().map(|(id, token)| AddedToken { id, ..token });
        tokens.try_for_each(|token| self.add_token(CONFIG_JSON, token))
    }

    fn add_token(&mut self, file: &str, token: AddedToken) -> Result<()> {
        let AddedToken { content, special, single_word, id } = token;
        let kind = match special.unwrap_or_else(|| has_special_syntax(&content)) {
            true => TokenKind::Special,
            false if single_word => {
                return Err(self
                    .invalid_file(file, format!("single_word token {content:?} is unsupported")));
            }
            false => TokenKind::Added,
        };
        // transformers 5 can assign an added token the id of an implicit language tag. That row was
        // trained as the added token, so the tag is dropped.
        let tags = &self.implicit_tags;
        if tags.iter().any(|(_, row)| *row == id) && tags.iter().all(|(tag, _)| *tag != content) {
            self.table.0[id] = None;
        }
        self.insert_pieces(file, kind, [(content, id)])
    }
}
