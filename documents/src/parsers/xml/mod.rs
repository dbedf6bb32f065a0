//! The reader for the XML in docx, odt, pptx and epub archives.
//!
//! All paragraphs are extracted into one string, with a marker for each formatting change and each
//! inline object. Only the paragraphs whose text changes are serialized again.

mod extract;
mod flatten;
mod metadata;
mod names;
mod serialize;
mod style;
mod types;

pub use types::{XmlKind, XmlPart};
