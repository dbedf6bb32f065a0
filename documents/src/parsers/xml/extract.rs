//! Extraction of the paragraphs of an XML entry, and their conversion to translation units.

use std::fmt::Write;
use std::ops::Range;

use roxmltree::{Document, Node, ParsingOptions};
use sidetalk::EntityKind;
use sidetalk::internal::text::has_letters;

use super::flatten::{Flattener, Item, find_main_run};
use super::metadata::add_language_edits;
use super::names::{find_attribute_range, find_content_range, get_attribute, get_name};
use super::style::{AutomaticStyles, Style};
use super::types::{
    Dialect, MARKER_DELIMITER, Marker, PARAGRAPH_END, Paragraph, Role, XmlKind, XmlPart,
};
use crate::error::{DocumentError, MAX_DEPTH};
use crate::summary::SkipReason;
use crate::unit::{TagKind, UnitBuilder};

/// Bounds the memory of the parsed tree to about 1 GB.
const MAX_NODES: u32 = 8_000_000;
/// A run's tags are repeated around each of its children. This bounds the growth of the XML.
const MAX_GROWTH_FACTOR: u64 = 64;

impl XmlPart {
    /// Parses `xml`, and also returns the extracted text of all paragraphs.
    pub fn parse(xml: String, kind: XmlKind) -> Result<(String, Self), DocumentError> {
        // An e-book's table of contents has a doctype. Entities could expand without limit.
        let allow_dtd = !xml.contains("<!ENTITY");
        let options = ParsingOptions { allow_dtd, nodes_limit: MAX_NODES, ..<_>::default() };
        let document =
            Document::parse_with_options(&xml, options).map_err(|error| match error {
                roxmltree::Error::NodesLimitReached => DocumentError::TooManyNodes(MAX_NODES),
                error => DocumentError::InvalidXml(error.to_string()),
            })?;
        check_depth(&document)?;

        let styles = AutomaticStyles::new(document.root_element());
        let (mut part, mut text, mut skipped_end) = (Self::default(), String::new(), 0);
        for element in document.descendants().filter(Node::is_element) {
            if element.range().start < skipped_end {
                continue;
            } else if get_name(element) == ("text", "deletion") {
                part.skipped.push(SkipReason::TrackedDeletion);
                skipped_end = element.range().end;
            } else if kind == XmlKind::Template && is_placeholder_shape(element) {
                skipped_end = element.range().end;
            } else if kind != XmlKind::Metadata {
                part.extract_element(element, &styles, &mut text);
            }
            if kind != XmlKind::Template {
                add_language_edits(element, &mut part.edits);
            }
        }
        let runs = part.pieces.iter().filter_map(|piece| piece.run);
        let size = runs.map(|run| part.runs[run].markup_bytes as u64).sum();
        let limit = MAX_GROWTH_FACTOR * xml.len() as u64;
        if size > limit {
            return Err(DocumentError::UnpackedTooLarge { size, limit });
        }
        Ok((text, Self { xml, ..part }))
    }

    /// Reports the extracted text, which is the source of `builder`.
    pub fn add_units(&self, builder: &mut UnitBuilder<'_>) {
        self.skipped.iter().for_each(|&reason| builder.skip_passage(reason));
        let mut cursor = 0;
        let mut advance_cursor = |length: usize| {
            cursor += length;
            cursor - length..cursor
        };
        for paragraph in builder.source().split(PARAGRAPH_END) {
            let mut fields = self.split_at_markers(paragraph);
            while let Some((text, marker)) = fields.next() {
                builder.add_text(advance_cursor(text.len()));
                let Some((marker, index)) = marker else { continue };
                let range = advance_cursor(index.len() + 2);
                let is_struck = self.get_style(marker.run).is_struck;
                let kind = if is_struck { EntityKind::Strikethrough } else { EntityKind::Style };
                match marker.role {
                    Role::Open => builder.add_tag(range, TagKind::Open(EntityKind::Style)),
                    Role::OpenRun => builder.add_tag(range, TagKind::OpenRun(kind)),
                    Role::Close | Role::CloseRun => builder.add_tag(range, TagKind::Close),
                    Role::Protected => builder.add_protected(range),
                    Role::Script => builder.add_script(range),
                    Role::Before => builder.add_tag(range, TagKind::Before),
                    Role::After => builder.add_tag(range, TagKind::After),
                    Role::LineBreak => {
                        let mut next_line = String::new();
                        for (text, marker) in fields.clone() {
                            next_line += text;
                            if marker.is_some_and(|(it, _)| it.role == Role::LineBreak) {
                                break;
                            }
                        }
                        builder.add_hard_break(&next_line);
                    }
                    Role::Boundary | Role::Text => builder.end_unit(),
                }
            }
            builder.end_unit();
            advance_cursor(1);
        }
    }

    /// Appends the text of `element` to `text` if it is a paragraph, or an image with a description.
    fn extract_element(
        &mut self,
        element: Node<'_, '_>,
        styles: &AutomaticStyles<'_>,
        text: &mut String,
    ) {
        let dialect = match get_name(element) {
            ("w", "p") => Dialect::Word,
            ("a", "p") => Dialect::Drawing,
            ("text", "p" | "h") => Dialect::OpenDocument,
            ("p" | "ncx", "text") | ("svg", "title" | "desc") | ("dc", "title" | "description") => {
                Dialect::Plain
            }
            (_, "docPr" | "cNvPr") => {
                // A description without spaces is usually the image's file name.
                let description = get_attribute(element, "descr").filter(|it| it.contains(' '));
                if let Some((description, content)) =
                    description.zip(find_attribute_range(element, "descr"))
                {
                    self.paragraphs.push(Paragraph {
                        content,
                        dialect: Dialect::Attribute,
                        prefix: 0..0,
                        run: None,
                    });
                    *text +=
                        &description.replace(|it: char| it.is_ascii_control() && it != '\n', " ");
                    text.push(PARAGRAPH_END);
                }
                return;
            }
            _ => return,
        };
        let Some(content) = find_content_range(element) else { return };
        let items = Flattener::flatten_paragraph(element, dialect, styles, self);
        let has_role = |role| items.iter().any(|item| item.role == role);
        let has_prose = items.iter().any(|item| item.role == Role::Text && has_letters(&item.text));
        if (has_prose || has_role(Role::Protected)) && is_code_block(element, styles) {
            self.skipped.push(SkipReason::Code);
        } else if has_prose {
            let start = element.range().start + 1;
            let name =
                element.document().input_text()[start..].split(['>', ' ', '\t', '\r', '\n']).next();
            let prefix =
                start..start + name.and_then(|it| it.find(':')).map_or(0, |colon| colon + 1);
            let run = find_main_run(&items, self);
            self.paragraphs.push(Paragraph { content, dialect, prefix, run });
            self.write_items(items, run, text);
        }
    }

    /// Appends `items` to `text`, with a pair of markers wherever the style differs from `main_run`'s.
    fn write_items(&mut self, items: Vec<Item>, main_run: Option<usize>, text: &mut String) {
        // The main style of the paragraph and of each open link, and the style of the open pair.
        let (mut main_keys, mut open_key) = (vec![self.get_style(main_run).key], None);
        for Item { role, text: item_text, pieces, run, .. } in items {
            let key = self.get_style(run).key;
            let expected_key = match role {
                Role::Text if item_text.trim().is_empty() => open_key,
                Role::Text => Some(key).filter(|key| Some(key) != main_keys.last()),
                Role::Script | Role::After => open_key,
                _ => None,
            };
            if expected_key != open_key {
                if open_key.is_some() {
                    self.write_marker(Role::CloseRun, 0..0, None, text);
                }
                if expected_key.is_some() {
                    self.write_marker(Role::OpenRun, 0..0, run, text);
                }
                open_key = expected_key;
            }
            match role {
                Role::Text => *text += &item_text,
                _ => self.write_marker(role, pieces, run, text),
            }
            main_keys.extend((role == Role::Open).then_some(key));
            main_keys.pop_if(|_| role == Role::Close);
        }
        if open_key.is_some() {
            self.write_marker(Role::CloseRun, 0..0, None, text);
        }
        text.push(PARAGRAPH_END);
    }

    fn write_marker(
        &mut self,
        role: Role,
        pieces: Range<usize>,
        run: Option<usize>,
        text: &mut String,
    ) {
        let _ = write!(text, "{MARKER_DELIMITER}{}{MARKER_DELIMITER}", self.markers.len());
        self.markers.push(Marker { role, pieces, run });
    }
}

/// Whether `element` is a placeholder shape, which each slide fills with its own text.
fn is_placeholder_shape(element: Node<'_, '_>) -> bool {
    get_name(element) == ("p", "sp") && element.descendants().any(|it| get_name(it) == ("p", "ph"))
}

fn is_code_block(paragraph: Node<'_, '_>, styles: &AutomaticStyles<'_>) -> bool {
    let properties = paragraph.children().filter(|&it| get_name(it) == ("w", "pPr"));
    let mut named_styles =
        properties.flat_map(|it| it.children()).filter(|&it| get_name(it) == ("w", "pStyle"));
    styles.resolve_style(paragraph).is_code
        || named_styles.any(|it| Style::default().add_attributes(it).is_code)
}

fn check_depth(document: &Document<'_>) -> Result<(), DocumentError> {
    let mut open_ends = Vec::new();
    for range in document.descendants().filter(Node::is_element).map(|it| it.range()) {
        while open_ends.pop_if(|end| *end <= range.start).is_some() {}
        open_ends.push(range.end);
        if open_ends.len() > MAX_DEPTH {
            return Err(DocumentError::TooDeep(MAX_DEPTH));
        }
    }
    Ok(())
}
