//! Reads M2M100-family checkpoints in the transformers, PEFT and fairseq formats, and model files.

mod adapter;
mod checkpoint;
mod config;
mod error;
mod fairseq;
mod files;
mod languages;
mod model_file;
mod overrides;
mod safetensors_file;
mod sentencepiece;
mod stored_tensor;
mod torch;
mod trim;
mod vocabulary;
mod weights;

pub mod listing;

pub use checkpoint::{Checkpoint, list_directions};
pub use error::{CheckpointError, Result};
pub use sentencepiece::encode_sentencepiece_model;
pub use vocabulary::transformers::read_tokenizer;
