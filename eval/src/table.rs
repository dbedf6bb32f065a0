//! Delimited text as spreadsheets save it: any common delimiter, Excel's `sep=` line, title rows
//! above the header, empty rows and extra columns.

use std::path::Path;

use csv::{ReaderBuilder, StringRecord, Trim};

use crate::file::ReadError;

/// The supported delimiters, the least likely to occur in prose first.
pub(crate) const DELIMITERS: &[u8] = b"\t|;,";
/// The number of non-empty rows that are searched for the header and the delimiter.
const SAMPLE_ROW_COUNT: usize = 20;

/// The text of a table, without its `sep=` line.
pub(crate) struct Table<'a> {
    path: &'a Path,
    text: &'a str,
    /// The delimiter that a `sep=` line declares.
    declared_delimiter: Option<u8>,
}

/// A row with at least one non-empty field.
pub(crate) struct Row {
    /// The 1-based number of its first line.
    pub line: usize,
    pub fields: StringRecord,
}

impl Row {
    /// Returns the field count without the trailing empty fields that spreadsheets add.
    pub fn count_used_fields(&self) -> usize {
        self.fields.len() - self.fields.iter().rev().take_while(|field| field.is_empty()).count()
    }
}

impl<'a> Table<'a> {
    pub fn new(path: &'a Path, text: &'a str) -> Self {
        let first_line = text.lines().next().unwrap_or_default();
        let (text, declared_delimiter) = match first_line.trim_matches('"').as_bytes() {
            [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter, padding @ ..]
                if padding.iter().all(|byte| byte == delimiter) =>
            {
                (&text[first_line.len()..], Some(*delimiter))
            }
            _ => (text, None),
        };
        Self { path, text, declared_delimiter }
    }

    /// Returns the delimiter and the first row that `parse_header` accepts, with its result.
    pub fn find_header<T>(&self, parse_header: impl Fn(&Row) -> Option<T>) -> Option<(u8, Row, T)> {
        self.list_delimiters(DELIMITERS).iter().find_map(|&delimiter| {
            let mut rows = self.read_rows(delimiter).take(SAMPLE_ROW_COUNT);
            rows.find_map(|row| parse_header(&row).map(|header| (delimiter, row, header)))
        })
    }

    /// Returns the first of `candidates` that splits the most rows into equally many fields.
    pub fn detect_delimiter(&self, candidates: &[u8]) -> u8 {
        let count_uniform_rows = |delimiter: &u8| {
            let rows = self.read_rows(*delimiter).take(SAMPLE_ROW_COUNT);
            let widths =
                Vec::from_iter(rows.map(|row| row.fields.len()).filter(|&width| width > 1));
            widths.iter().map(|width| widths.iter().filter(|other| width == *other).count()).max()
        };
        let delimiters = self.list_delimiters(candidates).iter().copied();
        delimiters.rev().max_by_key(count_uniform_rows).unwrap_or(b'\t')
    }

    pub fn read_rows(&self, delimiter: u8) -> impl Iterator<Item = Row> + use<'a> {
        // Plain TSV has no quoting, and its sentences may start with a quotation mark.
        let is_quoted = delimiter != b'\t' || has_only_field_quotes(self.text, '\t');
        let mut builder = ReaderBuilder::new();
        builder.delimiter(delimiter).quoting(is_quoted).has_headers(false).flexible(true);
        let text = self.text;
        // Valid UTF-8 in memory with a flexible field count has no error to report.
        let records = builder.trim(Trim::All).from_reader(text.as_bytes()).into_records().flatten();
        let rows = records.filter_map(move |fields| {
            // A record's position precedes the empty lines above it.
            let position = fields.position()?;
            let following = text.as_bytes()[position.byte() as usize..].iter();
            let empty_line_count = following.take_while(|&&byte| byte == b'\n').count();
            Some(Row { line: position.line() as usize + empty_line_count, fields })
        });
        rows.filter(|row| row.count_used_fields() > 0)
    }

    pub fn create_error(&self, row: &Row, reason: impl std::fmt::Display) -> ReadError {
        ReadError::at_line(self.path, row.line, reason)
    }

    fn list_delimiters<'b>(&'b self, candidates: &'b [u8]) -> &'b [u8] {
        self.declared_delimiter.as_ref().map_or(candidates, std::slice::from_ref)
    }
}

/// Whether every quotation mark in `text` encloses a field or is doubled inside one.
fn has_only_field_quotes(text: &str, delimiter: char) -> bool {
    let (quote_count, boundaries) = (text.matches('"').count(), [delimiter, '\n']);
    let mut unquoted_parts = text.split('"').enumerate().step_by(2);
    quote_count % 2 == 0
        && unquoted_parts.all(|(index, part)| {
            part.is_empty()
                || (index == 0 || part.starts_with(boundaries))
                    && (index == quote_count || part.ends_with(boundaries))
        })
}
