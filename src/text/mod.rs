//! Language detection.

// The submodules hold all model-independent text processing: spans, sentences, register, checks.
pub(crate) mod abbreviations;
pub(crate) mod casing;
pub(crate) mod checks;
pub(crate) mod detection;
pub(crate) mod glossary;
pub(crate) mod lexicon;
pub(crate) mod markup;
pub(crate) mod names;
pub(crate) mod normalization;
pub(crate) mod placeholders;
pub(crate) mod register;
pub(crate) mod sentences;
pub(crate) mod spans;
pub(crate) mod terms;
pub(crate) mod typography;
pub(crate) mod utf16;
pub(crate) mod values;
pub(crate) mod vocabulary;
pub(crate) mod words;

pub use detection::{LanguagePrior, detect_language, is_conclusive, rank_languages};
