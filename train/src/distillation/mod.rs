//! Sequence-level knowledge distillation (Kim and Rush 2016): a teacher translates monolingual
//! text, and the translations that pass the runtime's checks become a parallel corpus.

mod cache;
mod monolingual;
mod teacher;

pub use teacher::{DistillationEvent, translate_corpora};
