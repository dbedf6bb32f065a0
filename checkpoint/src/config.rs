//! Parses transformers' config.json.

use std::path::Path;

use serde::Deserialize;
use sidetalk::internal::format::{ContextLayout, ContextMethod, PromptLayout};
use sidetalk::internal::network::{Config, Extension, StackConfig};
use sidetalk::{Language, TokenId};

use crate::{CheckpointError, Result, files};

/// The file name of a model's configuration.
pub const CONFIG_FILE: &str = "config.json";

/// How a model uses context.
#[derive(Clone, Default)]
pub struct ContextSettings {
    pub layout: ContextLayout,
    /// The `[source, target]` pairs for which context is on, if it is restricted.
    pub directions: Option<Vec<[Language; 2]>>,
}

/// The validated contents of config.json.
pub struct CheckpointConfig {
    pub config: Config,
    pub context: ContextSettings,
    pub prompt_layout: Option<PromptLayout>,
    pub languages: Option<Vec<Language>>,
    pub is_output_tied: bool,
}

#[derive(Deserialize)]
struct ConfigHeader {
    model_type: String,
}

/// An absent key takes transformers' default, which is M2M100's value.
#[derive(Deserialize)]
struct RawConfig {
    vocab_size: usize,
    d_model: usize,
    encoder_layers: usize,
    encoder_attention_heads: usize,
    encoder_ffn_dim: usize,
    decoder_layers: usize,
    decoder_attention_heads: usize,
    decoder_ffn_dim: usize,
    scale_embedding: Option<bool>,
    activation_function: Option<String>,
    tie_word_embeddings: Option<bool>,
    pad_token_id: Option<TokenId>,
    eos_token_id: Option<TokenId>,
    decoder_start_token_id: Option<TokenId>,
    #[serde(default)]
    sidetalk_context: ContextMethod,
    sidetalk_context_on: Option<Vec<[Language; 2]>>,
    sidetalk_prompt_layout: Option<PromptLayout>,
    sidetalk_languages: Option<Vec<Language>>,
}

impl CheckpointConfig {
    pub fn read_file(path: &Path) -> Result<Self> {
        let ConfigHeader { model_type } = files::read_json(path)?;
        if model_type != "m2m_100" {
            let reason = format!("model_type is {model_type:?}, expected \"m2m_100\"");
            return Err(CheckpointError::invalid(path, reason));
        }
        let raw: RawConfig = files::read_json(path)?;
        let method = raw.sidetalk_context;
        raw.check_supported().map_err(|reason| CheckpointError::invalid(path, reason))?;
        let config = method.apply_to_config(raw.to_network_config());
        let config = config.map_err(|error| CheckpointError::invalid(path, error))?;
        Ok(Self {
            config,
            context: ContextSettings {
                layout: method.layout(),
                directions: raw.sidetalk_context_on,
            },
            prompt_layout: raw.sidetalk_prompt_layout,
            is_output_tied: raw.tie_word_embeddings.unwrap_or(true),
            languages: raw.sidetalk_languages,
        })
    }
}

impl RawConfig {
    fn to_network_config(&self) -> Config {
        let is_scaled = self.scale_embedding.unwrap_or(true);
        Config {
            vocabulary_size: self.vocab_size,
            hidden_size: self.d_model,
            embedding_scale: if is_scaled { (self.d_model as f32).sqrt() } else { 1.0 },
            encoder: StackConfig {
                layer_count: self.encoder_layers,
                head_count: self.encoder_attention_heads,
                feed_forward_size: self.encoder_ffn_dim,
            },
            decoder: StackConfig {
                layer_count: self.decoder_layers,
                head_count: self.decoder_attention_heads,
                feed_forward_size: self.decoder_ffn_dim,
            },
            untied: Default::default(),
            extension: Extension::None,
        }
    }

    /// Rejects settings that the runtime does not implement.
    fn check_supported(&self) -> Result<(), String> {
        if let Some(other) = self.activation_function.as_ref().filter(|name| *name != "relu") {
            return Err(format!("activation_function is {other:?}, expected \"relu\""));
        }
        for (key, actual, TokenId(expected)) in [
            ("pad_token_id", self.pad_token_id, TokenId::PAD),
            ("eos_token_id", self.eos_token_id, TokenId::END),
            ("decoder_start_token_id", self.decoder_start_token_id, TokenId::END),
        ] {
            if let Some(TokenId(actual)) = actual.filter(|actual| actual.0 != expected) {
                return Err(format!("{key} is {actual}, expected {expected}"));
            }
        }
        Ok(())
    }
}
