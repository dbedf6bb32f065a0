//! Lines of text from a file or standard input.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use sidetalk_terminal::is_standard_stream;

/// The maximum number of bytes skipped to find the end of an oversized line.
const MAX_SKIPPED_BYTES: u64 = 256 << 20;
const BUFFER_BYTES: usize = 1 << 16;

/// Yields lines without line endings or byte-order marks. An `Err` item is a fatal read error.
pub struct LineReader {
    reader: BufReader<Box<dyn Read>>,
    name: String,
    number: usize,
    max_bytes: usize,
    encoding: &'static Encoding,
    /// LF, or CR if the input's lines end with CR alone.
    terminator: u8,
}

pub struct Line {
    /// The 1-based line number.
    pub number: usize,
    /// An error here affects only this line.
    pub text: Result<String, LineError>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum LineError {
    #[error("the line is longer than the limit of {} MiB", .0 >> 20)]
    TooLong(usize),
    #[error("the text is not {0}; save it as UTF-8")]
    InvalidText(&'static str),
}

/// Returns the name of the input `path` for messages.
pub fn describe_input(path: &Path) -> String {
    if is_standard_stream(path) { "standard input".to_owned() } else { path.display().to_string() }
}

impl LineReader {
    /// Opens `path`, or standard input if it is `None` or `-`.
    pub fn open(path: Option<&Path>, max_bytes: usize) -> Result<Self> {
        let path = path.unwrap_or(Path::new("-"));
        let source: Box<dyn Read> = match is_standard_stream(path) {
            true => Box::new(io::stdin()),
            false => Box::new(
                File::open(path).with_context(|| format!("cannot read {}", path.display()))?,
            ),
        };
        Ok(Self::new(source, describe_input(path), max_bytes))
    }

    fn new(source: Box<dyn Read>, name: String, max_bytes: usize) -> Self {
        let reader = BufReader::with_capacity(BUFFER_BYTES, source);
        Self { reader, name, number: 0, max_bytes, encoding: UTF_8, terminator: b'\n' }
    }

    /// Sets the encoding of an input without a byte-order mark. The default is UTF-8.
    pub fn with_encoding(self, encoding: Option<impl Into<&'static Encoding>>) -> Self {
        Self { encoding: encoding.map_or(UTF_8, Into::into), ..self }
    }

    /// Whether a complete line is buffered, so that reading it cannot block.
    pub fn has_buffered_line(&self) -> bool {
        self.reader.buffer().contains(&self.terminator)
    }

    /// Selects the encoding and the terminator from the first read. Waiting for more bytes would
    /// block an interactive caller. Returns the number of buffered bytes.
    fn prepare_input(&mut self) -> io::Result<usize> {
        self.encoding =
            Encoding::for_bom(self.reader.fill_buf()?).map_or(self.encoding, |bom| bom.0);
        if self.encoding != UTF_8 {
            let source = std::mem::replace(&mut self.reader, BufReader::new(Box::new(io::empty())));
            let decoder = DecodeReaderBytesBuilder::new()
                .encoding(Some(self.encoding))
                .bom_sniffing(false)
                .build(source);
            self.reader = BufReader::with_capacity(BUFFER_BYTES, Box::new(decoder));
            self.reader.fill_buf()?;
        }
        // A final CR may be the first half of a CRLF.
        if let [start @ .., last] = self.reader.buffer()
            && start.contains(&b'\r')
            && !start.contains(&b'\n')
            && *last != b'\n'
        {
            self.terminator = b'\r';
        }
        Ok(self.reader.buffer().len())
    }

    fn read_line(&mut self) -> io::Result<Option<Line>> {
        if self.number == 0 && self.prepare_input()? == 0 {
            return Ok(None);
        }
        let (mut bytes, terminator) = (Vec::new(), self.terminator);
        let limit = self.max_bytes as u64 + 1;
        if self.reader.by_ref().take(limit).read_until(terminator, &mut bytes)? == 0 {
            return Ok(None);
        }
        self.number += 1;
        bytes.pop_if(|last| *last == terminator);
        let text = if bytes.len() > self.max_bytes {
            let error = LineError::TooLong(self.max_bytes);
            let mut remainder = self.reader.by_ref().take(MAX_SKIPPED_BYTES);
            if remainder.skip_until(terminator)? as u64 == MAX_SKIPPED_BYTES {
                return Err(io::Error::other(format!("line {}: {error}", self.number)));
            }
            Err(error)
        } else {
            bytes.pop_if(|last| *last == b'\r');
            // The decoder replaces invalid bytes.
            let is_valid = |text: &&str| self.encoding == UTF_8 || !text.contains('\u{fffd}');
            let text = str::from_utf8(&bytes).ok().filter(is_valid);
            let text = text.ok_or(LineError::InvalidText(self.encoding.name()));
            // Concatenated files can have a byte-order mark at the start of any line.
            text.map(|text| text.trim_start_matches('\u{feff}').to_owned())
        };
        Ok(Some(Line { number: self.number, text }))
    }
}

impl Iterator for LineReader {
    type Item = Result<Line>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_line().with_context(|| format!("cannot read {}", self.name)).transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAX_LINE_BYTES: usize = 1 << 20;

    fn create_reader(bytes: Vec<u8>) -> LineReader {
        LineReader::new(Box::new(io::Cursor::new(bytes)), "the input".to_owned(), MAX_LINE_BYTES)
    }

    #[test]
    fn invalid_line_does_not_affect_other_lines() {
        let long_line = vec![b'a'; MAX_LINE_BYTES + 1];
        let input = [b"\xef\xbb\xbfone\r\n\n\xff\n", &long_line[..], b"\nlast"].concat();
        let texts: Vec<_> = create_reader(input).map(|line| line.unwrap().text).collect();
        let text = |text: &str| Ok(text.to_owned());
        let (not_utf8, too_long) =
            (Err(LineError::InvalidText("UTF-8")), Err(LineError::TooLong(MAX_LINE_BYTES)));
        assert_eq!(texts, [text("one"), text(""), not_utf8, too_long, text("last")]);
    }

    #[test]
    fn unterminated_line_is_rejected() {
        let mut lines =
            LineReader::new(Box::new(io::repeat(b'a')), "the input".to_owned(), MAX_LINE_BYTES);
        let error = lines.next().unwrap().err().unwrap();
        assert!(format!("{error:#}").contains("limit of 1 MiB"), "{error:#}");
    }

    #[test]
    fn encoding_and_line_endings_do_not_affect_the_lines() {
        let utf16 = "\u{feff}Tür\r\nzu\r\n".encode_utf16().flat_map(u16::to_le_bytes);
        for (bytes, encoding) in [
            (Vec::from_iter(utf16), Some(encoding_rs::WINDOWS_1252)),
            (b"T\xfcr\nzu".into(), Some(encoding_rs::WINDOWS_1252)),
            ("Tür\rzu\r".into(), None),
        ] {
            let lines = create_reader(bytes).with_encoding(encoding);
            assert_eq!(
                Vec::from_iter(lines.map(|line| line.unwrap().text.unwrap())),
                ["Tür", "zu"]
            );
        }
    }
}
