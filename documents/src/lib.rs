//! Structure-preserving translation of text, Markdown, HTML, subtitles, chat exports, office
//! documents and e-books.
//!
//! [`Document::from_bytes`] extracts translation units, a [`TranslationJob`] translates them, and
//! [`Document::render_bytes`] substitutes the results. All other bytes are preserved.

mod archive;
mod document;
mod duplicates;
mod edit;
mod encoding;
mod error;
mod format;
mod job;
mod languages;
mod parsers;
mod part;
mod patch;
mod register;
mod summary;
mod unit;

pub use document::Document;
pub use encoding::{Encoding, decode_text};
pub use error::DocumentError;
pub use format::Format;
pub use job::{JobSettings, TranslationJob};
pub use languages::guess_language;
pub use summary::{SkipReason, Summary};

#[cfg(test)]
mod tests;
