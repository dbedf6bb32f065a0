//! The data that is needed to serialize translated paragraphs. All ranges are in the XML.

use std::collections::HashMap;
use std::ops::Range;

use super::style::Style;
use crate::edit::Edit;
use crate::summary::SkipReason;

/// Surrounds a marker's index in the extracted text. XML allows neither of these characters.
pub const MARKER_DELIMITER: char = '\0';
pub const PARAGRAPH_END: char = '\u{1}';

/// What is translated in an XML entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum XmlKind {
    Content,
    /// A slide layout or master, whose placeholder prompts are never shown in the presentation.
    Template,
    /// Only its language tags are updated.
    Metadata,
}

#[derive(Default)]
pub struct XmlPart {
    pub(super) xml: String,
    pub(super) paragraphs: Vec<Paragraph>,
    pub(super) markers: Vec<Marker>,
    pub(super) pieces: Vec<Piece>,
    pub(super) runs: Vec<Run>,
    /// Maps the piece at each end of a bookmark or a comment's range to the one at its other end.
    pub(super) counterparts: HashMap<usize, usize>,
    pub(super) edits: Vec<Edit>,
    pub(super) skipped: Vec<SkipReason>,
}

/// How a paragraph stores its text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// In `<w:t>` elements inside runs.
    Word,
    /// In `<a:t>` elements inside runs.
    Drawing,
    /// Directly, with elements for repeated spaces.
    OpenDocument,
    /// Directly, without markup.
    Plain,
    Attribute,
}

pub struct Paragraph {
    pub content: Range<usize>,
    pub dialect: Dialect,
    /// The namespace prefix of its element, with the colon.
    pub prefix: Range<usize>,
    /// The run that formats most of its text.
    pub run: Option<usize>,
}

/// An element that formats its content and can be repeated, such as `<w:r>` or `<text:span>`.
pub struct Run {
    /// The start tag, with any properties.
    pub open: Range<usize>,
    pub close: Range<usize>,
    pub parent: Option<usize>,
    pub style: Style,
    /// The size of its tags and those of its ancestors.
    pub markup_bytes: usize,
}

/// XML that is copied, with the run that must surround it.
pub struct Piece {
    pub range: Range<usize>,
    pub run: Option<usize>,
}

/// Content of a paragraph other than translatable text.
pub struct Marker {
    pub role: Role,
    pub pieces: Range<usize>,
    /// For an opening marker, the run that formats the text inside.
    pub run: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Text,
    /// The ends of a link, a field or a content control, which are written once.
    Open,
    Close,
    /// The ends of a range whose formatting differs from the surrounding text's.
    OpenRun,
    CloseRun,
    /// An object that takes the position of a word.
    Protected,
    /// A superscript or a subscript.
    Script,
    /// An object that attaches to the next or to the previous word.
    Before,
    After,
    LineBreak,
    /// An object that separates sentences, such as a tab.
    Boundary,
}

impl XmlPart {
    pub fn xml(&self) -> &str {
        &self.xml
    }

    pub(super) fn get_style(&self, run: Option<usize>) -> Style {
        run.map_or_else(Style::default, |run| self.runs[run].style)
    }

    /// Splits an extracted or translated `paragraph` into texts, each with the marker after it.
    pub(super) fn split_at_markers<'a>(
        &'a self,
        paragraph: &'a str,
    ) -> impl Iterator<Item = (&'a str, Option<(&'a Marker, &'a str)>)> + Clone {
        let mut fields = paragraph.split(MARKER_DELIMITER);
        std::iter::from_fn(move || {
            let (text, index) = (fields.next()?, fields.next());
            Some((
                text,
                index.and_then(|it| Some((self.markers.get(it.parse::<usize>().ok()?)?, it))),
            ))
        })
    }
}
