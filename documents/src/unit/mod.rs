//! Translation units: plain text with its markup stored separately.
//!
//! Inline tags are passed to the translator as entities, and are written at the ranges that it
//! returns, so all markup is preserved and correctly nested for any model output.

mod builder;
mod lines;
mod markdown;
mod render;
mod sentences;
mod syntax;
mod tags;
mod types;

pub use builder::UnitBuilder;
pub use sentences::ends_sentence;
pub use syntax::Syntax;
pub use types::{LineBreakKind, TagKind, TranslationUnit, UnitList, UnitTranslation};
