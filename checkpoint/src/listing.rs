//! The file names in a checkpoint directory, for downloaders.

use std::path::Path;

use sidetalk::internal::network::Config;

pub use crate::adapter::{ADAPTER_CONFIG_FILE, ADAPTER_WEIGHT_FILES};
pub use crate::config::CONFIG_FILE;
pub use crate::vocabulary::transformers::{TOKENIZER_FILES, VOCAB_FILE};
pub use crate::weights::{WEIGHT_FILES, list_shards};

use crate::Result;
use crate::adapter::Adapter;
use crate::config::CheckpointConfig;

/// Reads config.json in `directory`, which must describe a supported model. No weights are needed.
pub fn read_config(directory: &Path) -> Result<Config> {
    Ok(CheckpointConfig::read_file(&directory.join(CONFIG_FILE))?.config)
}

/// Returns the base model of the adapter in `directory`, or `None` if there is no adapter.
pub fn read_adapter_base(directory: &Path) -> Result<Option<String>> {
    Ok(Adapter::read_optional(directory)?.map(|adapter| adapter.base_model().to_owned()))
}
