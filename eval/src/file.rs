//! Text file reading, with errors that name the path and line.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8};
use serde::de::DeserializeOwned;

/// Files are read into memory, so a larger corpus must be split.
const MAX_FILE_BYTES: u64 = 4 << 30;

/// The error for a missing, malformed or misaligned file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{}: {reason}", path.display(), line.map(|line| format!(", line {line}")).unwrap_or_default())]
pub struct ReadError {
    /// The path of the file.
    pub path: PathBuf,
    /// The 1-based line number, if the error is specific to a line.
    pub line: Option<usize>,
    /// The description of the error.
    pub reason: String,
}

impl ReadError {
    /// Creates an error for the whole file.
    pub fn new(path: &Path, reason: impl Display) -> Self {
        Self { path: path.to_owned(), line: None, reason: reason.to_string() }
    }

    /// Creates an error for the 1-based `line`.
    pub fn at_line(path: &Path, line: usize, reason: impl Display) -> Self {
        Self { line: Some(line), ..Self::new(path, reason) }
    }
}

/// Reads UTF-8, or UTF-16 with a byte-order mark, and normalizes line endings to `\n`.
pub fn read_text(path: &Path) -> Result<String, ReadError> {
    read_text_with_encoding(path, UTF_8)
}

/// Reads the trimmed lines of a file, excluding trailing empty lines.
pub fn read_lines(path: &Path) -> Result<Vec<String>, ReadError> {
    Ok(read_text(path)?.trim_end().lines().map(|line| line.trim().to_owned()).collect())
}

/// Reads text in `encoding`, unless a byte-order mark specifies another encoding.
pub(crate) fn read_text_with_encoding(
    path: &Path,
    encoding: &'static Encoding,
) -> Result<String, ReadError> {
    let to_error = |error| ReadError::new(path, error);
    let file = File::open(path).map_err(to_error)?;
    let mut bytes = Vec::new();
    let size = file.metadata().map_err(to_error)?.len();
    if size >= MAX_FILE_BYTES
        || file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).map_err(to_error)? as u64
            == MAX_FILE_BYTES
    {
        return Err(ReadError::new(path, "the file size must be below 4 GiB; split the file"));
    }
    let (text, encoding, has_errors) = encoding.decode(&bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let is_invalid = |character| character == '\0' || has_errors && character == '\u{fffd}';
    let Some(offset) = text.find(is_invalid) else { return Ok(text) };
    let reason = match text[offset..].starts_with('\0') {
        true => "the line contains a NUL character; save the file as UTF-8 text".to_owned(),
        false => format!("invalid {} text", encoding.name()),
    };
    Err(ReadError::at_line(path, text[..offset].matches('\n').count() + 1, reason))
}

/// Compares two `(path, line count)` pairs. The error names the first unmatched line.
pub(crate) fn check_line_counts(
    first: (&Path, usize),
    second: (&Path, usize),
) -> Result<(), ReadError> {
    let (shorter, longer) = if first.1 < second.1 { (first, second) } else { (second, first) };
    if shorter.1 == longer.1 {
        return Ok(());
    }
    let reason = format!("{} has only {} lines", shorter.0.display(), shorter.1);
    Err(ReadError::at_line(longer.0, shorter.1 + 1, reason))
}

/// Parses the JSON `text`, which starts at the 1-based `first_line` of `path`.
pub fn parse_json<T: DeserializeOwned>(
    path: &Path,
    first_line: usize,
    text: &str,
) -> Result<T, ReadError> {
    serde_json::from_str(text).map_err(|error| {
        let message = error.to_string();
        let reason = message.rsplit_once(" at line ").map_or(&*message, |(reason, _)| reason);
        let reason =
            if error.is_data() { reason.to_owned() } else { format!("invalid JSON: {reason}") };
        ReadError::at_line(path, first_line + error.line().saturating_sub(1), reason)
    })
}

/// Parses each line that is not blank, and returns it with its line number.
pub(crate) fn read_json_records<T: DeserializeOwned>(
    path: &Path,
) -> Result<Vec<(usize, T)>, ReadError> {
    let text = read_text(path)?;
    let lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty());
    let records = lines.map(|(line, number)| match line.starts_with('{') {
        true => Ok((number, parse_json(path, number, line)?)),
        false => Err(ReadError::at_line(path, number, "expected one JSON object on each line")),
    });
    records.collect()
}
