//! A text file, or one entry of an archive, with the location of its translation units.

use std::cmp::Reverse;
use std::ops::Range;

use sidetalk::MAX_MESSAGE_BYTES;

use crate::edit::{Edit, LanguageChange, apply_edits};
use crate::encoding::FileEncoding;
use crate::error::DocumentError;
use crate::format::Format;
use crate::parsers::telegram::TelegramExport;
use crate::parsers::xml::{XmlKind, XmlPart};
use crate::parsers::{html, markdown, plain, subtitles, whatsapp};
use crate::unit::{TranslationUnit, UnitBuilder, UnitList};

/// Bounds memory use: every line costs a few hundred bytes, regardless of its length.
const MAX_LINES: usize = 1_000_000;

pub struct Part {
    /// The text that the ranges of the units and of `edits` refer to.
    text: String,
    /// The indices of its units in the document.
    pub unit_range: Range<usize>,
    edits: Vec<Edit>,
    container: Container,
    pub encoding: FileEncoding,
    /// The index of its entry, if the document is an archive.
    pub entry_index: usize,
}

/// The file that `Part::text` was extracted from.
enum Container {
    /// The text is the file itself.
    None,
    Telegram(TelegramExport),
    Xml(XmlPart),
}

impl Part {
    /// Parses `text` in a text `format`, and appends its units to `list`.
    pub fn parse(text: String, format: Format, list: &mut UnitList) -> Result<Self, DocumentError> {
        let (text, container) = match format {
            Format::Telegram => TelegramExport::parse(text)
                .map(|(messages, export)| (messages, Container::Telegram(export)))?,
            _ => (text, Container::None),
        };
        // Minified HTML may be a single line, so HTML has no line length limit.
        check_lines(&text, if format == Format::Html { usize::MAX } else { MAX_MESSAGE_BYTES })?;
        Self::build(text, container, list, |builder| match format {
            Format::Markdown => markdown::parse_document(builder),
            Format::Html => html::parse_document(builder),
            Format::Srt | Format::Vtt => subtitles::parse_document(builder, format == Format::Vtt),
            Format::Whatsapp => whatsapp::parse_document(builder),
            _ if format.is_binary() => Err(DocumentError::UnsupportedArchive),
            _ => {
                plain::parse_document(builder);
                Ok(())
            }
        })
    }

    pub fn parse_xml(
        xml: String,
        kind: XmlKind,
        list: &mut UnitList,
    ) -> Result<Self, DocumentError> {
        let (text, part) = XmlPart::parse(xml, kind)?;
        Self::build(text, Container::Xml(part), list, |_| Ok(()))
    }

    /// Treats `text` as one chat message.
    pub fn from_message(text: String, list: &mut UnitList) -> Result<Self, DocumentError> {
        Self::build(text, Container::None, list, |builder| {
            builder.add_text(0..builder.source().len());
            Ok(())
        })
    }

    /// Collects the units that `container` reports, or without one, those that `parse_text` does.
    fn build(
        text: String,
        container: Container,
        list: &mut UnitList,
        parse_text: impl FnOnce(&mut UnitBuilder<'_>) -> Result<(), DocumentError>,
    ) -> Result<Self, DocumentError> {
        let first_index = list.units.len();
        let mut builder = UnitBuilder::new(&text, std::mem::take(list));
        match &container {
            Container::None => parse_text(&mut builder)?,
            Container::Telegram(export) => export.add_units(&mut builder),
            Container::Xml(part) => part.add_units(&mut builder),
        }
        let edits;
        (*list, edits) = builder.finish();
        // Units are split at word boundaries, so only one without spaces can exceed the limit.
        let units = &list.units[first_index..];
        if let Some(unit) = units.iter().find(|unit| unit.text.len() > MAX_MESSAGE_BYTES) {
            return Err(DocumentError::LongLine(text[..unit.range.start].split('\n').count()));
        }
        let (unit_range, encoding) = (first_index..list.units.len(), FileEncoding::UTF_8);
        Ok(Self { text, unit_range, edits, container, encoding, entry_index: 0 })
    }

    /// The content of the file.
    pub fn source(&self) -> &str {
        match &self.container {
            Container::None => &self.text,
            Container::Telegram(export) => export.json(),
            Container::Xml(part) => part.xml(),
        }
    }

    /// Returns the offset of `unit` in the `source` of a text file.
    pub fn find_source_offset(&self, unit: &TranslationUnit) -> usize {
        match &self.container {
            Container::Telegram(export) => export.map_to_json_offset(unit.range.start),
            _ => unit.range.start,
        }
    }

    /// Returns the `source` with translation `rank` of the document's `units`.
    pub fn render_rank(
        &self,
        units: &[TranslationUnit],
        rank: usize,
        change: &LanguageChange,
    ) -> String {
        let mut text = apply_edits(&self.text, &self.edits, change);
        // An attribute's unit is in the markup of another unit, so it must be rendered first.
        let mut units = Vec::from_iter(&units[self.unit_range.clone()]);
        units.sort_by_key(|unit| Reverse(unit.range.start));
        for unit in units {
            if let Some(rendering) = unit.render_rank(rank, &text) {
                text.replace_range(unit.range.clone(), rendering);
            }
        }
        let text = text.finish();
        match &self.container {
            Container::None => text,
            Container::Telegram(export) => export.serialize_translation(&self.text, &text),
            Container::Xml(part) => part.serialize_translation(&self.text, &text, change),
        }
    }
}

fn check_lines(text: &str, max_line_bytes: usize) -> Result<(), DocumentError> {
    for (line, number) in text.lines().zip(1..) {
        if line.len() > max_line_bytes {
            return Err(DocumentError::LongLine(number));
        } else if number > MAX_LINES {
            return Err(DocumentError::TooManyLines(MAX_LINES));
        }
    }
    Ok(())
}
