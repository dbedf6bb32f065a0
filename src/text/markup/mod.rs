//! Formatting as ranges on plain text, projected onto the translation through word alignment.
//!
//! [`FormattedText`] converts a message's entities and inline markup to ranges, and renders them
//! again. [`TextPair`] projects a range, and [`interleave_tags`] nests the projected tags.

mod entity;
mod formatted;
mod nesting;
mod offsets;
mod parse;
mod projection;
mod struck;
mod word_links;

pub use entity::{AlignedRanges, Entity, EntityKind, TranslatedEntity};
pub use formatted::{FormattedText, RenderedText};
pub use nesting::{Fragment, TagPair, interleave_tags};
pub use offsets::MappedText;
pub use projection::{SentencePair, TextPair, project_without_model};
pub use struck::restore_initial_case;
pub use word_links::{ScoredWords, WordLinks, find_spaced_words};
