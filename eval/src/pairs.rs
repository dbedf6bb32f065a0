//! Tables with a source column and a target column: TSV corpora and glossaries.

use std::collections::HashMap;
use std::path::Path;

use sidetalk::{Glossary, Language};
use unicode_normalization::UnicodeNormalization;

use crate::file::{ReadError, read_text};
use crate::table::{DELIMITERS, Row, Table};

const SOURCE_LABELS: [&str; 4] = ["source", "src", "term", "original"];
const TARGET_LABELS: [&str; 4] = ["target", "tgt", "translation", "reference"];
/// Words that may follow a column's label, as in "Source text".
const LABEL_SUFFIXES: [&str; 4] = ["text", "term", "sentence", "phrase"];
/// Language codes that more often head a column of row numbers.
const ID_LABELS: [&str; 2] = ["id", "no"];
/// The number of columns whose label is parsed.
const MAX_LABEL_COUNT: usize = 256;

/// A row's source and target, either of which may be empty.
pub(crate) struct TextPair {
    pub line: usize,
    pub source: String,
    pub target: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Label {
    Source,
    Target,
    Language(Language),
}

/// Reads a CSV or TSV file of terms and their translations into `to`. A term without a translation
/// is omitted.
pub fn read_glossary(
    path: &Path,
    from: Option<Language>,
    to: Language,
) -> Result<Glossary, ReadError> {
    let mut pairs = read_pairs(path, DELIMITERS, from, to)?;
    pairs.retain(|pair| !pair.source.is_empty() && !pair.target.is_empty());
    let mut pairs_by_term = HashMap::new();
    for pair @ TextPair { line, source, target } in &pairs {
        let first = *pairs_by_term.entry(source).or_insert(pair);
        let reason = if source.contains('\n') || target.contains('\n') {
            "the entry contains a line break; check its quotation marks".to_owned()
        } else if first.target != *target {
            format!("{source:?} is already translated as {:?} on line {}", first.target, first.line)
        } else {
            continue;
        };
        return Err(ReadError::at_line(path, *line, reason));
    }
    if pairs.is_empty() {
        return Err(ReadError::new(path, "no row has both a term and a translation"));
    }
    Ok(pairs.iter().map(|pair| (&pair.source, String::from_iter(pair.target.nfc()))).collect())
}

/// Reads the columns that a header selects by language or by role. Without a header, the delimiter
/// is one of `delimiters`, and the first two columns that contain letters are read.
pub(crate) fn read_pairs(
    path: &Path,
    delimiters: &[u8],
    from: Option<Language>,
    to: Language,
) -> Result<Vec<TextPair>, ReadError> {
    let text = read_text(path)?;
    let table = Table::new(path, &text);
    let header = table.find_header(|row| select_columns(row, from, to));
    let delimiter =
        header.as_ref().map_or_else(|| table.detect_delimiter(delimiters), |header| header.0);
    let mut rows = Vec::from_iter(table.read_rows(delimiter));
    let (field_count, columns) = match header {
        Some((_, header, columns)) => {
            rows.retain(|row| row.line > header.line);
            (header.fields.len(), columns.map_err(|reason| table.create_error(&header, reason))?)
        }
        None => {
            // Rows with one field above the first pair are a title.
            rows.drain(..rows.iter().position(|row| row.count_used_fields() > 1).unwrap_or(0));
            (rows.first().map_or(0, |row| row.fields.len()), find_text_columns(&rows))
        }
    };
    let convert_row = |row: &Row| match columns.map(|column| row.fields.get(column)) {
        // An unquoted delimiter inside a text would shift the columns after it.
        _ if row.count_used_fields() > field_count => Err(format!(
            "the row has {} fields, but the first row has {field_count}",
            row.count_used_fields()
        )),
        [Some(source), Some(target)] => {
            Ok(TextPair { line: row.line, source: source.into(), target: target.into() })
        }
        _ => Err(format!(
            "expected {} fields separated by {:?}, found {}",
            columns[0].max(columns[1]) + 1,
            char::from(delimiter),
            row.fields.len()
        )),
    };
    rows.iter()
        .map(|row| convert_row(row).map_err(|reason| table.create_error(row, reason)))
        .collect()
}

/// Skips columns of ids and scores, unless fewer than two columns would remain.
fn find_text_columns(rows: &[Row]) -> [usize; 2] {
    let has_letters = |&column: &usize| {
        let mut fields = rows.iter().filter_map(|row| row.fields.get(column));
        fields.any(|field| field.contains(char::is_alphabetic))
    };
    let mut columns = (0..rows.first().map_or(0, |row| row.fields.len())).filter(has_letters);
    columns.next().zip(columns.next()).map_or([0, 1], Into::into)
}

/// Returns the source and target columns, or `None` if `row` is not a header.
fn select_columns(
    row: &Row,
    from: Option<Language>,
    to: Language,
) -> Option<Result<[usize; 2], String>> {
    let labels = row.fields.iter().take(MAX_LABEL_COUNT).enumerate();
    let labels =
        Vec::from_iter(labels.filter_map(|(column, field)| Some((column, parse_label(field)?))));
    let first_label = labels.first()?.1;
    if labels.iter().all(|&(_, label)| label == first_label) {
        return None;
    }
    let find_label = |expected| Some(labels.iter().find(|&&(_, label)| label == expected)?.0);
    let languages = labels.iter().filter_map(|&(column, label)| match label {
        Label::Language(language) => Some((column, language.primary())),
        _ => None,
    });
    let find_language = |expected: Language| {
        let related = languages.clone().find(|&(_, language)| language == expected.primary());
        find_label(Label::Language(expected)).or(related.map(|(column, _)| column))
    };
    let mut candidates =
        Vec::from_iter(languages.clone().filter(|&(_, language)| language != to.primary()));
    if candidates.len() > 1 {
        candidates.retain(|(_, language)| !ID_LABELS.contains(&language.as_str()));
    }
    let source = match (from, &candidates[..]) {
        (Some(from), _) => find_language(from),
        (None, &[(column, _)]) => Some(column),
        (None, _) => None,
    };
    let target = find_label(Label::Target).or(find_language(to));
    match (find_label(Label::Source).or(source), target, from) {
        (Some(source), Some(target), _) => Some(Ok([source, target])),
        // Words such as "it" and "es" are also language codes, so a later row may be an entry.
        _ if row.line > 2 => None,
        (_, None, _) => Some(Err(format!("the header has no column for {to}"))),
        (_, _, Some(from)) => Some(Err(format!("the header has no column for {from}"))),
        _ => Some(Err("the header has no single source language; set --from".to_owned())),
    }
}

/// Parses a role, a two-letter language code, or a language's English name.
fn parse_label(field: &str) -> Option<Label> {
    let field = field.to_lowercase();
    let name = match field.rsplit_once([' ', '_', '-']) {
        Some((name, suffix)) if LABEL_SUFFIXES.contains(&suffix) => name,
        _ => &field,
    };
    if SOURCE_LABELS.contains(&name) {
        return Some(Label::Source);
    } else if TARGET_LABELS.contains(&name) {
        return Some(Label::Target);
    }
    let is_known =
        |code: &Language| isolang::Language::from_639_1(code.primary().as_str()).is_some();
    let parse_name = || {
        let name = name.to_owned();
        let mut languages =
            isolang::Language::match_names(move |other| other.eq_ignore_ascii_case(&name));
        languages.find_map(|language| language.to_639_1()?.parse().ok())
    };
    name.parse().ok().filter(is_known).or_else(parse_name).map(Label::Language)
}
