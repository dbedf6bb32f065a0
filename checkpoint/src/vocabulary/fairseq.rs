//! Reads the dictionary and the SentencePiece model in a fairseq checkpoint's directory.

use std::collections::HashSet;
use std::path::Path;

use sidetalk::Language;
use sidetalk::internal::tokenizer::Vocabulary;

use super::table::{TokenKind, TokenTable};
use crate::sentencepiece::{self, has_special_syntax};
use crate::{CheckpointError, Result, files, languages};

/// File name prefixes of the dictionary, in order of preference.
const DICTIONARY_PREFIXES: [&str; 3] = ["model_dict", "dict", "data_dict"];

/// If the dictionary has no language tags, appends one for each of `trained_codes`, as fairseq
/// does. An empty `trained_codes` selects M2M100's codes.
pub fn read_vocabulary(
    directory: &Path,
    row_count: usize,
    trained_codes: &[&str],
) -> Result<(Vocabulary, Vec<Language>)> {
    let missing = |file| CheckpointError::invalid(directory, format!("found no {file}"));
    let dictionaries = files::list_by_extension(directory, "txt")?;
    let find_by_prefix = |prefix| {
        dictionaries.iter().find(|path| {
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(prefix))
        })
    };
    let path = DICTIONARY_PREFIXES.into_iter().find_map(find_by_prefix);
    let path =
        path.ok_or_else(|| missing("dictionary, such as model_dict.128k.txt or dict.txt"))?;
    let bpe_model = match &files::list_by_extension(directory, "model")?[..] {
        [model] => sentencepiece::read_model(model)?,
        _ => return Err(missing("single SentencePiece model, such as spm.128k.model")),
    };

    let invalid = |reason| CheckpointError::invalid(path, reason);
    let text = files::read_text(path)?;
    let mut pieces = Vec::new();
    for (line_number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        let entry =
            line.trim_end_matches(" #fairseq:overwrite").trim_end().rsplit_once([' ', '\t']);
        let entry = entry.filter(|(_, count)| count.parse::<i64>().is_ok());
        let error = || invalid(format!("line {line_number} is not a token and its count"));
        pieces.push(entry.ok_or_else(error)?.0.to_owned());
    }
    pieces.retain(|piece| !Vocabulary::CONTROL_PIECES.contains(&&**piece));
    let mut tags = pieces.iter().filter(|piece| piece.starts_with("__"));
    if !tags.any(|tag| languages::parse_language_tag(tag).is_some()) {
        let m2m100 = Vec::from_iter(languages::M2M100_CODES.split(' '));
        let codes = if trained_codes.is_empty() { &m2m100 } else { trained_codes };
        pieces.extend(codes.iter().map(|code| format!("__{code}__")));
    }

    let bpe_pieces: HashSet<&str> = bpe_model.scores.iter().map(|(piece, _)| &**piece).collect();
    let mut table = TokenTable::new(row_count);
    for (id, piece) in (Vocabulary::CONTROL_PIECES.len()..).zip(pieces) {
        let is_special = has_special_syntax(&piece) && !bpe_pieces.contains(&*piece);
        let kind = if is_special { TokenKind::Special } else { TokenKind::Normal };
        table.insert_piece(piece, id, kind).map_err(invalid)?;
    }
    Ok(table.build_vocabulary(bpe_model))
}
