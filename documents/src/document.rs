//! Parsing of a document and rendering of its translation.

use std::collections::BTreeMap;

use sidetalk::internal::text::project_without_model;
use sidetalk::{Language, Warning};

use crate::archive::{Archive, Entry};
use crate::edit::LanguageChange;
use crate::encoding::{Encoding, FileEncoding};
use crate::error::DocumentError;
use crate::format::Format;
use crate::parsers::{html, whatsapp};
use crate::part::Part;
use crate::summary::{SkipReason, Summary};
use crate::unit::{TranslationUnit, UnitList, UnitTranslation};

/// The length of the excerpt that identifies a passage in an archive.
const EXCERPT_BYTES: usize = 40;

/// A parsed file and its translation units.
pub struct Document {
    format: Format,
    /// One part for a text file, and one for each unpacked entry of an archive.
    parts: Vec<Part>,
    archive: Option<Archive>,
    pub(crate) units: Vec<TranslationUnit>,
    /// The counts of the passages that the parser excluded from `units`.
    skipped: BTreeMap<SkipReason, usize>,
    /// The main language and its probability, set by `TranslationJob::new`.
    pub(crate) language: Option<(Language, f32)>,
    pub(crate) language_change: LanguageChange,
}

impl Document {
    /// Decodes and parses the content of a file. A zip archive's content overrides `format`.
    pub fn from_bytes(
        bytes: Vec<u8>,
        format: Format,
        encoding: Option<Encoding>,
    ) -> Result<Self, DocumentError> {
        format.check_size(bytes.len() as u64)?;
        match bytes[..] {
            [b'%', b'P', b'D', b'F', b'-', ..] => return Err(DocumentError::Pdf),
            [0xD0, 0xCF, 0x11, 0xE0, ..] => return Err(DocumentError::LegacyOffice),
            [b'P', b'K', 3, 4, ..] => return Self::from_archive(Archive::open(bytes)?),
            _ if format.is_binary() => return Err(DocumentError::UnsupportedArchive),
            _ => {}
        }
        let (text, encoding) = FileEncoding::decode_text(&bytes, encoding, format)?;
        drop(bytes);
        let mut document = Self::parse(text, format)?;
        document.parts[0].encoding = encoding;
        Ok(document)
    }

    /// Extracts the translation units of `text`. `format` must not be binary.
    pub fn parse(text: String, format: Format) -> Result<Self, DocumentError> {
        let is_whatsapp = format == Format::Auto && whatsapp::is_export(&text);
        let format = if is_whatsapp { Format::Whatsapp } else { format };
        let mut list = UnitList::default();
        Ok(Self::new(format, vec![Part::parse(text, format, &mut list)?], list))
    }

    /// Treats `text` as one chat message, without parsing any markup.
    pub fn from_message(text: String) -> Result<Self, DocumentError> {
        let mut list = UnitList::default();
        Ok(Self::new(Format::Text, vec![Part::from_message(text, &mut list)?], list))
    }

    fn from_archive(mut archive: Archive) -> Result<Self, DocumentError> {
        let (format, mut list) = (archive.detect_format()?, UnitList::default());
        list.count_skipped(SkipReason::EmbeddedObject, archive.count_embedded_objects());
        let mut parts = Vec::new();
        for entry in archive.read_entries(format)? {
            let part = parse_entry(&entry, &mut list);
            parts.extend(
                part.map_err(|error| DocumentError::InvalidPart(entry.name, error.into()))?,
            );
        }
        Ok(Self { archive: Some(archive), ..Self::new(format, parts, list) })
    }

    fn new(format: Format, parts: Vec<Part>, UnitList { units, skipped }: UnitList) -> Self {
        let language_change = LanguageChange::default();
        Self { format, parts, archive: None, units, skipped, language: None, language_change }
    }

    /// The format, after detection from the content.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The declared or detected source language, with its probability.
    pub fn language(&self) -> Option<(Language, f32)> {
        self.language
    }

    /// The number of translatable lines, cues, paragraphs or messages.
    pub fn unit_count(&self) -> usize {
        self.units.len()
    }

    /// Whether the document is a chat export.
    pub fn is_chat(&self) -> bool {
        matches!(self.format, Format::Whatsapp | Format::Telegram)
            || self.format == Format::Html && html::is_telegram_export(self.parts[0].source())
    }

    /// Returns each unit's speaker, its text without markup or protected content, and whether it
    /// starts a chat.
    pub fn list_messages(&self) -> impl Iterator<Item = (&str, String, bool)> {
        self.units.iter().map(|unit| (&*unit.speaker, unit.remove_placeholders(), unit.starts_chat))
    }

    /// Returns the content of the translated file.
    pub fn render_bytes(&self) -> Result<Vec<u8>, DocumentError> {
        let Some(archive) = &self.archive else {
            return Ok(self.parts[0].encoding.encode_text(self.render_translation()));
        };
        let changed_parts = self.render_parts(0).filter(|(part, text)| part.source() != text);
        let contents =
            changed_parts.map(|(part, text)| (part.entry_index, part.encoding.encode_text(text)));
        Ok(archive.write_entries(&contents.collect())?)
    }

    /// Returns the text with each unit replaced by its best translation, if the format is not binary.
    pub fn render_translation(&self) -> String {
        self.render_parts(0).map(|(_, text)| text).collect()
    }

    /// Returns one rendering for each alternative requested by `TranslationOptions::alternatives`.
    pub fn render_alternatives(&self) -> Vec<String> {
        let rank_count = self.units.iter().map(|unit| unit.translations.len()).max();
        let render_rank = |rank| self.render_parts(rank).map(|(_, text)| text).collect();
        (1..rank_count.unwrap_or(0)).map(render_rank).collect()
    }

    /// Counts the translated and the skipped passages.
    pub fn summarize(&self) -> Summary {
        let total = self.units.len() + self.skipped.values().sum::<usize>();
        let mut summary = Summary { total, translated: 0, skipped: self.skipped.clone() };
        for unit in &self.units {
            match unit.skip_reason {
                Some(reason) => *summary.skipped.entry(reason).or_default() += 1,
                None => summary.translated += usize::from(!unit.translations.is_empty()),
            }
        }
        summary
    }

    /// Returns the warnings of each unit that has any, with its 1-based line number in the file.
    /// A binary format has no lines, so the number is that of the unit.
    pub fn list_warnings(&self) -> Vec<(usize, &[Warning])> {
        let flagged_units = (1..).zip(&self.units).filter(|(_, unit)| !unit.warnings.is_empty());
        if self.archive.is_some() {
            return flagged_units.map(|(number, unit)| (number, &unit.warnings[..])).collect();
        }
        let part = &self.parts[0];
        let warnings = flagged_units.map(|(_, it)| (part.find_source_offset(it), &it.warnings[..]));
        let mut warnings = Vec::from_iter(warnings);
        warnings.sort_by_key(|&(offset, _)| offset);
        let (mut line, mut counted_offset) = (1, 0);
        for (position, _) in &mut warnings {
            line += part.source()[counted_offset..*position].matches('\n').count();
            counted_offset = std::mem::replace(position, line);
        }
        warnings
    }

    /// Formats a `number` from [`Self::list_warnings`] for a message.
    pub fn describe_location(&self, number: usize) -> String {
        let unit = self.units.get(number.wrapping_sub(1)).filter(|_| self.archive.is_some());
        let Some(text) = unit.map(TranslationUnit::remove_placeholders) else {
            return format!("line {number}");
        };
        let excerpt = &text[..text.floor_char_boundary(EXCERPT_BYTES)];
        let ellipsis = if excerpt.len() < text.len() { "…" } else { "" };
        format!("passage {number} (\"{excerpt}{ellipsis}\")")
    }

    /// Translates each unit with `translate` instead of a model, for tests of the parsers.
    pub fn translate_with(&mut self, mut translate: impl FnMut(&str) -> String) {
        for unit in &mut self.units {
            let text = translate(&unit.text);
            let entities = project_without_model([&unit.text, &text], &unit.list_entities());
            unit.translations = vec![UnitTranslation { text, entities }];
        }
    }

    /// Renders translation `rank` of each part. If no unit changes, neither do the language tags.
    fn render_parts(&self, rank: usize) -> impl Iterator<Item = (&Part, String)> {
        let is_changed = self.units.iter().any(|unit| unit.get_changed_translation(rank).is_some());
        self.parts.iter().map(move |part| match is_changed {
            true => (part, part.render_rank(&self.units, rank, &self.language_change)),
            false => (part, part.source().to_owned()),
        })
    }
}

/// Returns `None` for an `.xml` entry of an e-book that is not a page.
fn parse_entry(entry: &Entry, list: &mut UnitList) -> Result<Option<Part>, DocumentError> {
    let (text, encoding) = FileEncoding::decode_text(&entry.content, None, Format::Html)
        .map_err(|_| DocumentError::InvalidXml("not valid text".to_owned()))?;
    let mut part = match entry.xml_kind {
        Some(kind) => Part::parse_xml(text, kind, list)?,
        None if entry.name.ends_with(".xml") && !text.contains("<html") => return Ok(None),
        None => {
            Format::Html.check_size(text.len() as u64)?;
            Part::parse(text, Format::Html, list)?
        }
    };
    (part.encoding, part.entry_index) = (encoding, entry.index);
    Ok(Some(part))
}
