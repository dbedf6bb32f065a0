//! Decoding of an input file and encoding of its translation.

use std::str::FromStr;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

use crate::error::DocumentError;
use crate::format::Format;
use crate::parsers::html::find_charset_labels;

/// The length of the prefix that is searched for a charset declaration.
const PRESCAN_BYTES: usize = 16 << 10;

/// A character encoding, parsed from a WHATWG encoding label.
#[derive(Clone, Copy, Debug)]
pub struct Encoding(&'static encoding_rs::Encoding);

impl FromStr for Encoding {
    type Err = DocumentError;

    fn from_str(name: &str) -> Result<Self, DocumentError> {
        // Python's names, such as "latin-1" and "utf_8", are not WHATWG labels.
        let labels = [name.to_owned(), name.replace('_', "-"), name.replace(['-', '_'], "")];
        let find_encoding =
            |name: &String| encoding_rs::Encoding::for_label_no_replacement(name.as_bytes());
        labels.iter().find_map(find_encoding).map(Self).ok_or(DocumentError::UnknownEncoding)
    }
}

impl From<Encoding> for &'static encoding_rs::Encoding {
    fn from(encoding: Encoding) -> Self {
        encoding.0
    }
}

/// Decodes `bytes`. A byte-order mark overrides `encoding`, which defaults to UTF-8.
pub fn decode_text(bytes: &[u8], encoding: Option<Encoding>) -> Result<String, DocumentError> {
    Ok(FileEncoding::decode_text(bytes, encoding, Format::Text)?.0)
}

/// The encoding, byte-order mark and line ending of an input file, reused for its translation.
///
/// A legacy encoding may lack the translation's characters, so its output is UTF-8.
#[derive(Clone, Copy, Debug)]
pub struct FileEncoding {
    encoding: &'static encoding_rs::Encoding,
    has_bom: bool,
    has_cr_line_endings: bool,
}

impl FileEncoding {
    pub(crate) const UTF_8: Self =
        Self { encoding: UTF_8, has_bom: false, has_cr_line_endings: false };

    /// Decodes `bytes`, and updates a charset declaration to the encoding of the output. A
    /// byte-order mark overrides `encoding`, which overrides the declaration.
    pub fn decode_text(
        bytes: &[u8],
        encoding: Option<Encoding>,
        format: Format,
    ) -> Result<(String, Self), DocumentError> {
        let encoding = encoding.map(Into::into).or_else(|| find_legacy_encoding(bytes, format));
        let (mut text, encoding, has_errors) = encoding.unwrap_or(UTF_8).decode(bytes);
        if has_errors {
            return Err(DocumentError::InvalidText(encoding.name()));
        } else if text.contains('\0') {
            return Err(DocumentError::NulCharacter);
        }
        let mut has_bom = encoding_rs::Encoding::for_bom(bytes).is_some();
        if format == Format::Html && ![UTF_16LE, UTF_16BE].contains(&encoding) {
            let labels = find_charset_labels(&text[..text.floor_char_boundary(PRESCAN_BYTES)]);
            // Without a declaration, a browser needs the byte-order mark to detect the change.
            has_bom |= labels.is_empty() && encoding != UTF_8;
            for label in labels.into_iter().rev() {
                if encoding_rs::Encoding::for_label(text[label.clone()].as_bytes()) != Some(UTF_8) {
                    text.to_mut().replace_range(label, "utf-8");
                }
            }
        }
        let has_cr_line_endings = text.contains('\r') && !text.contains('\n');
        let text = if has_cr_line_endings { text.replace('\r', "\n") } else { text.into() };
        Ok((text, Self { encoding, has_bom, has_cr_line_endings }))
    }

    /// Encodes the translated `text` for the output file.
    pub fn encode_text(self, mut text: String) -> Vec<u8> {
        if self.has_cr_line_endings {
            text = text.replace('\n', "\r");
        }
        if self.has_bom {
            text.insert(0, '\u{feff}');
        }
        match self.encoding {
            encoding if encoding == UTF_16LE => {
                text.encode_utf16().flat_map(u16::to_le_bytes).collect()
            }
            encoding if encoding == UTF_16BE => {
                text.encode_utf16().flat_map(u16::to_be_bytes).collect()
            }
            _ => text.into_bytes(),
        }
    }
}

/// Returns the encoding that a page declares, or that subtitles are detected to have.
fn find_legacy_encoding(bytes: &[u8], format: Format) -> Option<&'static encoding_rs::Encoding> {
    match format {
        // Editors save UTF-8 under a stale declaration, and legacy text is hardly ever valid UTF-8.
        _ if !bytes.is_ascii() && str::from_utf8(bytes).is_ok() => None,
        Format::Html => {
            let prefix = String::from_utf8_lossy(&bytes[..bytes.len().min(PRESCAN_BYTES)]);
            let label = prefix[find_charset_labels(&prefix).first()?.clone()].as_bytes();
            Some(encoding_rs::Encoding::for_label_no_replacement(label)?.output_encoding())
        }
        Format::Srt | Format::Vtt if !is_corrupt_utf8(bytes) => {
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Allow);
            detector.feed(bytes, true);
            Some(detector.guess(None, Utf8Detection::Allow))
        }
        _ => None,
    }
}

/// Whether nearly all non-ASCII sequences are valid UTF-8, so that detection would garble them.
fn is_corrupt_utf8(bytes: &[u8]) -> bool {
    let characters = bytes.utf8_chunks().flat_map(|chunk| chunk.valid().chars());
    characters.filter(|character| !character.is_ascii()).count() > 4 * bytes.utf8_chunks().count()
}
