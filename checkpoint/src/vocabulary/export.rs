//! Writes a vocabulary as the tokenizer files of transformers.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value, json};
use sidetalk::internal::format::PromptLayout;
use sidetalk::internal::tokenizer::{Vocabulary, WORD_START};

use super::transformers::{BPE_MODEL, CONFIG_JSON, FAST_JSON, LANGUAGE_CODES, VOCAB_FILE};
use crate::languages::{list_nllb_codes, parse_language_tag};
use crate::sentencepiece::encode_model;

/// The name and the contents of each file.
pub type Files = Vec<(&'static str, Vec<u8>)>;

/// Uses M2M100's files if the language tags have its order, and otherwise NLLB's, which give every
/// token an explicit id.
pub fn export_tokenizer(vocabulary: &Vocabulary, prompt_layout: PromptLayout) -> Files {
    let m2m100_files =
        LANGUAGE_CODES.into_iter().find_map(|codes| export_m2m100(vocabulary, codes));
    m2m100_files.unwrap_or_else(|| export_nllb(vocabulary, prompt_layout))
}

fn export_m2m100(vocabulary: &Vocabulary, (name, codes): (&str, &str)) -> Option<Files> {
    let tags = Vec::from_iter(codes.split(' ').map(|code| format!("__{code}__")));
    // Format 1 stores the checkpoint's own tags.
    let is_match = |(token, tag): (&String, &String)| {
        token == tag || token.starts_with("__") && normalize_tag(tag).as_ref() == Some(token)
    };
    let mut windows = vocabulary.tokens.windows(tags.len());
    let first_tag_id = windows.position(|tokens| tokens.iter().zip(&tags).all(is_match))?;
    let mut tokens = vocabulary.tokens.clone();
    tokens[first_tag_id..][..tags.len()].clone_from_slice(&tags);
    let added_tokens = list_added_tokens(vocabulary, &tokens);
    let config = json!({
        "tokenizer_class": "M2M100Tokenizer",
        "language_codes": name,
        "added_tokens_decoder": added_tokens,
    });
    Some(vec![
        (CONFIG_JSON, config.to_string().into()),
        (VOCAB_FILE, Value::from(map_ids(&tokens[..first_tag_id])).to_string().into()),
        (BPE_MODEL, encode_model(vocabulary)),
    ])
}

fn export_nllb(vocabulary: &Vocabulary, prompt_layout: PromptLayout) -> Files {
    let mut tokens = vocabulary.tokens.clone();
    let codes = list_nllb_codes().filter_map(|(code, _)| Some((normalize_tag(code)?, code)));
    let (codes, mut tags) = (BTreeMap::from_iter(codes), Vec::new());
    for id in &vocabulary.special {
        if let Some(&code) = codes.get(&tokens[id.index()]) {
            tokens[id.index()] = code.to_owned();
            tags.push(code);
        }
    }
    let (ids, mut added_tokens) = (map_ids(&tokens), list_added_tokens(vocabulary, &tokens));
    added_tokens.iter_mut().for_each(|(&id, token)| token["id"] = id.into());

    // SentencePiece merges any two pieces that form a scored piece, so each split is a merge.
    let mut scores = Vec::from_iter(&vocabulary.scores);
    scores.sort_by(|(_, left), (_, right)| right.total_cmp(left));
    let pieces =
        scores.into_iter().map(|(piece, _)| piece).filter(|&piece| ids.contains_key(piece));
    let merges = pieces
        .flat_map(|piece| piece.char_indices().skip(1).map(|(offset, _)| piece.split_at(offset)))
        .filter(|&(left, right)| ids.contains_key(left) && ids.contains_key(right));
    let merges = Vec::from_iter(merges);

    let character_map = BASE64_STANDARD.encode(&vocabulary.character_map);
    let mut normalizers =
        vec![json!({"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "})];
    if !character_map.is_empty() {
        normalizers
            .insert(0, json!({"type": "Precompiled", "precompiled_charsmap": character_map}));
    }
    let metaspace =
        json!({"type": "Metaspace", "replacement": WORD_START, "prepend_scheme": "always"});
    let tokenizer = json!({
        "version": "1.0",
        "added_tokens": Vec::from_iter(added_tokens.into_values()),
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "pre_tokenizer": metaspace,
        "decoder": metaspace,
        "model": {"type": "BPE", "unk_token": "<unk>", "vocab": ids, "merges": merges},
    });
    let config = json!({
        "tokenizer_class": "NllbTokenizer",
        "legacy_behaviour": prompt_layout == PromptLayout::NllbLegacy,
        "additional_special_tokens": tags,
    });
    vec![(CONFIG_JSON, config.to_string().into()), (FAST_JSON, tokenizer.to_string().into())]
}

/// Returns the piece that a [`Vocabulary`] has for a checkpoint's language `tag`.
fn normalize_tag(tag: &str) -> Option<String> {
    parse_language_tag(tag).map(Vocabulary::format_language_tag)
}

fn map_ids(tokens: &[String]) -> Map<String, Value> {
    tokens.iter().enumerate().map(|(id, piece)| (piece.clone(), id.into())).collect()
}

/// Describes the special and added tokens, by id. `tokens` has the pieces to write.
fn list_added_tokens(vocabulary: &Vocabulary, tokens: &[String]) -> BTreeMap<usize, Value> {
    let special = vocabulary.special.iter().map(|id| (id.index(), true));
    let ids = special.chain(vocabulary.added.iter().map(|id| (id.index(), false)));
    let describe_token = |(id, is_special): (usize, bool)| {
        let token = json!({
            "content": tokens[id], "special": is_special,
            "lstrip": false, "rstrip": false, "normalized": false, "single_word": false,
        });
        (id, token)
    };
    ids.map(describe_token).collect()
}
