//! The zip container of docx, odt, pptx and epub files.

use std::collections::HashMap;
use std::io::{Cursor, Read, Write};
use std::sync::Arc;

use zip::result::{ZipError, ZipResult};
use zip::{ZipArchive, ZipWriter};

use crate::error::DocumentError;
use crate::format::Format;
use crate::parsers::xml::XmlKind;

/// The limit for the total size of the entries that are unpacked.
const MAX_UNPACKED_BYTES: u64 = 128 << 20;
/// An archive above this unpacked size must not exceed `MAX_COMPRESSION_RATIO`.
const MIN_RATIO_CHECK_BYTES: u64 = 16 << 20;
const MAX_COMPRESSION_RATIO: u64 = 200;

/// The prefixes of the lowercase names of the XML entries that Office Open XML stores text in.
const OFFICE_ENTRIES: [(XmlKind, &str); 3] = [
    (
        XmlKind::Content,
        "word/document word/header word/footer word/footnotes word/endnotes word/comments. \
         word/charts/chart word/diagrams/d ppt/slides/ ppt/notesslides/ ppt/comments/ \
         ppt/charts/chart ppt/diagrams/d",
    ),
    (XmlKind::Template, "ppt/slidelayouts/ ppt/slidemasters/ ppt/notesmasters/"),
    (XmlKind::Metadata, "word/styles. ppt/presentation. docprops/core."),
];

/// An unpacked entry that may contain text or a language tag.
pub struct Entry {
    pub index: usize,
    pub name: String,
    /// `None` for an XHTML page.
    pub xml_kind: Option<XmlKind>,
    pub content: Vec<u8>,
}

pub struct Archive {
    zip: ZipArchive<Cursor<Arc<[u8]>>>,
    /// The lowercase entry names.
    names: Vec<String>,
}

impl From<ZipError> for DocumentError {
    fn from(error: ZipError) -> Self {
        Self::CorruptArchive(error.to_string())
    }
}

impl Archive {
    /// Reads the central directory, and checks the declared sizes without unpacking anything.
    pub fn open(bytes: Vec<u8>) -> Result<Self, DocumentError> {
        let file_size = bytes.len() as u64;
        let zip = ZipArchive::new(Cursor::new(bytes.into()))?;
        let (mut names, mut packed_size, mut unpacked_size) = (Vec::new(), 0_u64, 0_u64);
        for index in 0..zip.len() {
            let entry = zip.by_index_data(index)?;
            names.push(entry.name()?.to_lowercase().replace('\\', "/"));
            packed_size = packed_size.saturating_add(entry.compressed_size());
            unpacked_size = unpacked_size.saturating_add(entry.size());
        }
        if packed_size > file_size {
            return Err(DocumentError::CorruptArchive("its entries overlap".to_owned()));
        }
        check_size(unpacked_size, MIN_RATIO_CHECK_BYTES.max(MAX_COMPRESSION_RATIO * file_size))?;
        Ok(Self { zip, names })
    }

    /// Detects the format from the entry names, since files are often misnamed.
    pub fn detect_format(&self) -> Result<Format, DocumentError> {
        let signatures = [
            ("word/document", Format::Docx),
            ("ppt/presentation.xml", Format::Pptx),
            ("meta-inf/container.xml", Format::Epub),
            ("content.xml", Format::Odt),
        ];
        let has_entry = |prefix| self.names.iter().any(|name| name.starts_with(prefix));
        let signature = signatures.into_iter().find(|(prefix, _)| has_entry(*prefix));
        signature.map(|(_, format)| format).ok_or(DocumentError::UnsupportedArchive)
    }

    /// Counts the embedded files, such as the spreadsheet behind a chart.
    pub fn count_embedded_objects(&self) -> usize {
        let is_object = |name: &&String| name.contains("/embeddings/") && !name.ends_with('/');
        self.names.iter().filter(is_object).count()
    }

    /// Unpacks the entries that `format` stores text and language tags in.
    pub fn read_entries(&mut self, format: Format) -> Result<Vec<Entry>, DocumentError> {
        let names = self.names.iter().enumerate();
        let kinds = names.filter_map(|(index, name)| Some((index, classify_entry(name, format)?)));
        let kinds = Vec::from_iter(kinds);
        let sizes = kinds.iter().map(|&(index, _)| Ok(self.zip.by_index_data(index)?.size()));
        check_size(sizes.sum::<ZipResult<u64>>()?, MAX_UNPACKED_BYTES)?;

        let read_entry = |(index, xml_kind)| {
            let file = self.zip.by_index(index)?;
            let (name, size) = (file.name()?.into_owned(), file.size());
            // The declared size may be false, so the read is bounded too.
            let mut content = Vec::with_capacity(size as usize);
            let error = match file.take(size + 1).read_to_end(&mut content) {
                Ok(length) if length as u64 <= size => {
                    return Ok(Entry { index, name, xml_kind, content });
                }
                Ok(_) => format!("{name} exceeds its declared size of {size} bytes"),
                Err(error) => format!("{name}: {error}"),
            };
            Err(DocumentError::CorruptArchive(error))
        };
        kinds.into_iter().map(read_entry).collect()
    }

    /// Returns the archive with new `contents`, by entry index. Other entries are not recompressed.
    pub fn write_entries(&self, contents: &HashMap<usize, Vec<u8>>) -> ZipResult<Vec<u8>> {
        let (mut zip, mut writer) = (self.zip.clone(), ZipWriter::new(Cursor::new(Vec::new())));
        writer.set_raw_comment(zip.comment().into())?;
        for index in 0..zip.len() {
            let file = zip.by_index_raw(index)?;
            if let Some(content) = contents.get(&index) {
                writer.start_file(file.name()?, file.options())?;
                writer.write_all(content)?;
            } else {
                writer.raw_copy_file(file)?;
            }
        }
        Ok(writer.finish()?.into_inner())
    }
}

fn check_size(size: u64, limit: u64) -> Result<(), DocumentError> {
    if size <= limit { Ok(()) } else { Err(DocumentError::UnpackedTooLarge { size, limit }) }
}

/// Returns the `Entry::xml_kind` of the entry `name`, or `None` if it is only copied.
fn classify_entry(name: &str, format: Format) -> Option<Option<XmlKind>> {
    let file_name = name.rsplit('/').next()?;
    // macOS adds these resource forks to the archives that it creates.
    let (stem, extension) = file_name.rsplit_once('.').filter(|_| !file_name.starts_with("._"))?;
    match (format, stem, extension) {
        (Format::Epub, ..) if name.starts_with("meta-inf/") => None,
        (Format::Epub, _, "opf" | "ncx") | (Format::Odt, "content" | "styles", "xml") => {
            Some(Some(XmlKind::Content))
        }
        (Format::Epub, _, "xhtml" | "html" | "htm" | "xml") => Some(None),
        (Format::Odt, "meta", "xml") => Some(Some(XmlKind::Metadata)),
        (Format::Docx | Format::Pptx, _, "xml") => {
            let matches_name = |list: &str| list.split(' ').any(|prefix| name.starts_with(prefix));
            OFFICE_ENTRIES.iter().find(|(_, list)| matches_name(list)).map(|(kind, _)| Some(*kind))
        }
        _ => None,
    }
}
