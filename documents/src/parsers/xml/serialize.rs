//! Serialization of translated paragraphs.

use std::collections::HashSet;
use std::iter::successors;

use super::types::{Dialect, Marker, PARAGRAPH_END, Paragraph, Role, XmlPart};
use crate::edit::{LanguageChange, apply_edits};
use crate::patch::PatchedText;

impl XmlPart {
    /// Returns the XML, with each paragraph replaced whose `translation` differs from `original`.
    pub fn serialize_translation(
        &self,
        original: &str,
        translation: &str,
        change: &LanguageChange,
    ) -> String {
        let mut xml = apply_edits(&self.xml, &self.edits, change);
        let texts = original.split(PARAGRAPH_END).zip(translation.split(PARAGRAPH_END));
        let paragraphs = Vec::from_iter(self.paragraphs.iter().zip(texts));
        // A footnote or a text box is inside the paragraph before it, so it is serialized first.
        for (paragraph, (original, translation)) in paragraphs.into_iter().rev() {
            if translation != original {
                let content = self.serialize_paragraph(paragraph, translation, &xml);
                xml.replace_range(paragraph.content.clone(), content);
            }
        }
        xml.finish()
    }

    fn serialize_paragraph(
        &self,
        paragraph: &Paragraph,
        translation: &str,
        xml: &PatchedText<'_>,
    ) -> String {
        let (mut content, mut open_markers) = (String::new(), Vec::<&Marker>::new());
        let (mut started_ranges, mut follows_space) = (HashSet::new(), true);
        for (text, marker) in self.split_at_markers(translation) {
            if !text.is_empty() {
                let run = open_markers.last().map_or(paragraph.run, |marker| marker.run);
                let text = self.encode_text(paragraph, text, &mut follows_space);
                content += &self.wrap_in_run(text, run, xml);
            }
            let Some((marker, _)) = marker else { continue };
            for mut index in marker.pieces.clone() {
                // The translation may reverse the ends of a range.
                if let Some(&counterpart) = self.counterparts.get(&index) {
                    let (start, end) = (index.min(counterpart), index.max(counterpart));
                    index = if started_ranges.insert(start) { start } else { end };
                }
                let piece = &self.pieces[index];
                content += &self.wrap_in_run(xml.read_range(piece.range.clone()), piece.run, xml);
            }
            match marker.role {
                Role::Open | Role::OpenRun => open_markers.push(marker),
                Role::Close | Role::CloseRun => {
                    let role = if marker.role == Role::Close { Role::Open } else { Role::OpenRun };
                    let index = open_markers.iter().rposition(|it| it.role == role);
                    index.into_iter().for_each(|index| _ = open_markers.remove(index));
                }
                Role::Protected | Role::Script => follows_space = false,
                _ => {}
            }
        }
        content
    }

    fn wrap_in_run(&self, content: String, run: Option<usize>, xml: &PatchedText<'_>) -> String {
        let runs = successors(run, |&run| self.runs[run].parent).map(|run| &self.runs[run]);
        runs.fold(content, |content, run| {
            xml.read_range(run.open.clone()) + &content + &self.xml[run.close.clone()]
        })
    }

    /// Returns `text` as the content of a run of `paragraph`.
    fn encode_text(&self, paragraph: &Paragraph, text: &str, follows_space: &mut bool) -> String {
        let (prefix, mut encoded) = (&self.xml[paragraph.prefix.clone()], String::new());
        for character in text.chars() {
            let is_collapsed = std::mem::replace(follows_space, character == ' ');
            match (character, paragraph.dialect) {
                ('&', _) => encoded += "&amp;",
                ('<', _) => encoded += "&lt;",
                ('>', _) => encoded += "&gt;",
                ('"' | '\'' | '\n', Dialect::Attribute) => {
                    encoded += &format!("&#{};", u32::from(character))
                }
                (' ', Dialect::OpenDocument) if is_collapsed => {
                    encoded.extend(["<", prefix, "s/>"])
                }
                // XML cannot represent these.
                ('\0'..='\u{8}' | '\u{b}'..='\u{1f}' | '\u{fffe}' | '\u{ffff}', _) => {}
                _ => encoded.push(character),
            }
        }
        match paragraph.dialect {
            Dialect::Word => format!("<{prefix}t xml:space=\"preserve\">{encoded}</{prefix}t>"),
            Dialect::Drawing => format!("<{prefix}t>{encoded}</{prefix}t>"),
            Dialect::OpenDocument | Dialect::Plain | Dialect::Attribute => encoded,
        }
    }
}
