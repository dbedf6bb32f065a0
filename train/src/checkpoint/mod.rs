//! Writes checkpoint directories in the transformers format.

mod new_model;
pub mod tensors;
mod vocabulary;
mod writer;

pub use new_model::write_new_model;
pub use writer::{Capabilities, write_config_files, write_file, write_model};
