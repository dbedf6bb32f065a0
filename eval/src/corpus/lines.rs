//! Readers for formats with one sentence per line.

use std::path::Path;

use sidetalk::Language;

use super::dialogue::{Dialogue, Turn, group_turns};
use crate::file::{ReadError, check_line_counts, read_lines};
use crate::pairs::{TextPair, read_pairs};

pub(super) fn read_tsv(path: &Path, languages: [Language; 2]) -> Result<Vec<Dialogue>, ReadError> {
    let to_dialogue = |TextPair { line, source, target }| {
        let turn = Turn::try_new("", languages, &source, &target);
        Ok(Dialogue { turns: vec![turn.map_err(|reason| ReadError::at_line(path, line, reason))?] })
    };
    read_pairs(path, b"\t", Some(languages[0]), languages[1])?
        .into_iter()
        .map(to_dialogue)
        .collect()
}

pub(super) fn read_parallel(
    source_path: &Path,
    target_path: &Path,
    documents_path: Option<&Path>,
    languages: [Language; 2],
) -> Result<Vec<Dialogue>, ReadError> {
    let (sources, targets) = (read_lines(source_path)?, read_lines(target_path)?);
    let document_ids = documents_path.map(read_lines).transpose()?;
    let is_boundary = |line: &str| line.is_empty() || line.eq_ignore_ascii_case("<d>");
    let has_boundaries = sources.iter().any(|line| is_boundary(line));

    let (mut turns, mut boundary_count) = (Vec::new(), 0);
    for (index, (source, target)) in sources.iter().zip(&targets).enumerate() {
        let to_error = |path, reason: &str| ReadError::at_line(path, index + 1, reason);
        let unmatched = "a document boundary (`<d>` or empty line) is in this file only";
        match (is_boundary(source), is_boundary(target)) {
            (true, true) => boundary_count += 1,
            (true, false) => return Err(to_error(source_path, unmatched)),
            (false, true) => return Err(to_error(target_path, unmatched)),
            (false, false) => {
                let turn = Turn::try_new("", languages, source, target);
                let document = match document_ids.as_ref().and_then(|ids| ids.get(index)) {
                    Some(id) => id.clone(),
                    None if has_boundaries => boundary_count.to_string(),
                    // Without document boundaries the lines may be shuffled, so each is a document.
                    None => index.to_string(),
                };
                turns.push((document, turn.map_err(|reason| to_error(source_path, &reason))?));
            }
        }
    }
    check_line_counts((source_path, sources.len()), (target_path, targets.len()))?;
    if let Some((path, document_ids)) = documents_path.zip(document_ids) {
        check_line_counts((source_path, sources.len()), (path, document_ids.len()))?;
    }
    Ok(group_turns(turns))
}
