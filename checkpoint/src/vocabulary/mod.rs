//! Reads and writes a checkpoint's tokenizer files.

pub mod export;
pub mod fairseq;
mod table;
pub mod transformers;

pub use table::TokenizerDefinition;
