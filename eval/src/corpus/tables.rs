//! Readers for CSV dialogue formats.

use std::path::Path;

use encoding_rs::GB18030;
use indexmap::IndexMap;

use super::dialogue::{Dialogue, Turn, group_turns, parse_languages};
use crate::file::{ReadError, read_text, read_text_with_encoding};
use crate::table::{DELIMITERS, Row, Table};

pub(super) fn read_wmt_chat(path: &Path) -> Result<Vec<Dialogue>, ReadError> {
    let columns = ["doc_id", "sender", "source_language", "target_language", "source", "reference"];
    read_table(path, &read_text(path)?, columns, |[dialogue, sender, from, to, source, target]| {
        let [from, to] = [from, to].map(|code| code.parse().map_err(|error| format!("{error}")));
        Ok((dialogue.to_owned(), Turn::try_new(sender, [from?, to?], source, target)?))
    })
}

pub(super) fn read_bmeld(path: &Path) -> Result<Vec<Dialogue>, ReadError> {
    // BMELD is published in GB18030, but copies that were edited are usually UTF-8.
    let text = read_text(path).or_else(|_| read_text_with_encoding(path, GB18030))?;
    let columns = ["dialogue_id", "speaker", "utterance", "target"];
    let dialogues = read_table(path, &text, columns, |[dialogue, speaker, english, chinese]| {
        let turn = Turn::try_new(speaker, parse_languages(["en", "zh"]), english, chinese)?;
        Ok((dialogue.to_owned(), turn))
    })?;
    Ok(dialogues.into_iter().map(split_speakers).collect())
}

/// Partitions the speakers into two groups with balanced turn counts, and reverses the translation
/// direction of the second group's turns.
fn split_speakers(dialogue: Dialogue) -> Dialogue {
    let mut counts: IndexMap<String, usize> = IndexMap::new();
    for turn in &dialogue.turns {
        *counts.entry(turn.speaker.clone()).or_default() += 1;
    }
    let mut group_sizes = [0, 0];
    let mut assign_group = |count| {
        let is_second_group = group_sizes[1] < group_sizes[0];
        group_sizes[usize::from(is_second_group)] += count;
        is_second_group
    };
    let is_reversed: IndexMap<String, bool> = counts
        .sorted_by(|_, left, _, right| right.cmp(left))
        .map(|(speaker, count)| (speaker, assign_group(count)))
        .collect();
    let orient_turn =
        |turn: Turn| if is_reversed[&turn.speaker] { turn.into_reversed() } else { turn };
    Dialogue { turns: dialogue.turns.into_iter().map(orient_turn).collect() }
}

/// Passes the columns `names` of each row to `convert`, which returns a dialogue id and a turn.
fn read_table<const N: usize>(
    path: &Path,
    text: &str,
    names: [&str; N],
    convert: impl Fn([&str; N]) -> Result<(String, Turn), String>,
) -> Result<Vec<Dialogue>, ReadError> {
    let table = Table::new(path, text);
    let find_column = |row: &Row, name: &str| {
        row.fields
            .iter()
            .position(|label| label.replace([' ', '-'], "_").eq_ignore_ascii_case(name))
    };
    let find_columns = |row: &Row| names.iter().map(|name| find_column(row, name)).collect();
    let Some((delimiter, header, columns)) = table.find_header::<Vec<_>>(find_columns) else {
        let row = table
            .read_rows(table.detect_delimiter(DELIMITERS))
            .find(|row| row.count_used_fields() > 1);
        let is_missing =
            |name: &&str| row.as_ref().is_none_or(|row| find_column(row, name).is_none());
        let reason =
            format!("missing column `{}`", names.into_iter().find(is_missing).unwrap_or_default());
        return Err(ReadError::at_line(path, row.map_or(1, |row| row.line), reason));
    };
    let convert_row = |row: &Row| {
        let (actual, expected) = (row.fields.len(), header.fields.len());
        if columns.iter().any(|&column| column >= actual) || row.count_used_fields() > expected {
            return Err(format!("the row has {actual} fields, but the header has {expected}"));
        }
        convert(std::array::from_fn(|index| &row.fields[columns[index]]))
    };
    let rows = table.read_rows(delimiter).filter(|row| row.line > header.line);
    let turns =
        rows.map(|row| convert_row(&row).map_err(|reason| table.create_error(&row, reason)));
    turns.collect::<Result<_, _>>().map(group_turns)
}
