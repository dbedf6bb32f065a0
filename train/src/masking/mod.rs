//! Targeted masking (Kaiser 2023): masks the source words whose probability the context raises
//! most, which forces the model to use the context. Random masking is the control condition.

mod cache;
mod language_model;
mod selection;
mod transformer;

pub use language_model::{LanguageModel, ScoringInput};
pub use selection::{MaskingConfig, MaskingEvent, ModelDirectory, find_maskable_words};
