//! Reads a fairseq transformer checkpoint, with its dictionary and SentencePiece model.

use std::path::Path;

use serde_json::Value;
use sidetalk::internal::format::PromptLayout;
use sidetalk::internal::network::{Config, OUTPUT_LAYER, StackConfig};

use crate::config::ContextSettings;
use crate::vocabulary::{self, TokenizerDefinition};
use crate::weights::Weights;
use crate::{CheckpointError, Result, torch};

/// Settings that must be absent or have these JSON values. The runtime implements no others.
const REQUIRED_SETTINGS: [(&str, &str); 5] = [
    ("activation_fn", "\"relu\""),
    ("encoder_normalize_before", "true"),
    ("decoder_normalize_before", "true"),
    ("no_token_positional_embeddings", "false"),
    ("cross_self_attention", "false"),
];

/// The possible tensor names of the output layer, newest fairseq version first.
const OUTPUT_LAYER_NAMES: [&str; 3] =
    ["decoder.output_projection.weight", "decoder.embed_out", "decoder.embed_tokens.weight"];

pub fn read_checkpoint(
    path: &Path,
) -> Result<(Config, ContextSettings, TokenizerDefinition, Weights)> {
    let invalid = |reason| CheckpointError::invalid(path, reason);
    let (mut tensors, settings) = torch::read_fairseq_state(path)?;
    let get_setting = |key: &str| settings.get(key).unwrap_or(&Value::Null);
    for (key, expected) in REQUIRED_SETTINGS {
        let actual = get_setting(key).to_string();
        if actual != "null" && actual != expected {
            return Err(invalid(format!("{key} is {actual:.40}, expected {expected}")));
        }
    }
    let find_tensor = |name: &&str| tensors.iter().find(|(tensor_name, _)| tensor_name == name);
    let output = OUTPUT_LAYER_NAMES.iter().find_map(find_tensor);
    tensors.extend(output.map(|(_, stored)| (format!("{OUTPUT_LAYER}.weight"), stored.clone())));
    let mut weights = Weights::new(tensors);
    weights.expand_tied_embeddings(true)?;
    let read_stack_config = |name: &str| {
        let key = format!("{name}_attention_heads");
        let head_count =
            get_setting(&key).as_u64().ok_or_else(|| invalid(format!("{key} is missing")))?;
        let get_fc1_shape =
            |layer| weights.get_matrix_shape(&format!("{name}.layers.{layer}.fc1.weight"));
        let layer_count = (0..).take_while(|&layer| get_fc1_shape(layer).is_ok()).count();
        let (head_count, feed_forward_size) = (head_count as usize, get_fc1_shape(0)?[0]);
        Ok::<_, CheckpointError>(StackConfig { layer_count, head_count, feed_forward_size })
    };
    let [vocabulary_size, hidden_size] = weights.get_embedding_shape()?;
    let is_scaled = get_setting("no_scale_embedding") != true;
    let config = Config {
        vocabulary_size,
        hidden_size,
        embedding_scale: if is_scaled { (hidden_size as f32).sqrt() } else { 1.0 },
        encoder: read_stack_config("encoder")?,
        decoder: read_stack_config("decoder")?,
        untied: Default::default(),
        extension: Default::default(),
    };
    config.validate().map_err(|error| invalid(error.to_string()))?;

    let tags = (get_setting("encoder_langtok").as_str(), get_setting("decoder_langtok").as_bool());
    let prompt_layout = match tags {
        (Some("tgt"), None | Some(false)) => PromptLayout::Small100,
        (None | Some("src"), None | Some(true)) => PromptLayout::M2m100,
        _ => {
            let keys = "(encoder_langtok, decoder_langtok)";
            return Err(invalid(format!("{keys} is {tags:?}, which is not M2M100 or SMaLL-100")));
        }
    };
    let trained_codes: Vec<_> = match get_setting("langs") {
        Value::String(codes) => codes.split(',').collect(),
        Value::Array(codes) => codes.iter().filter_map(Value::as_str).collect(),
        _ => Vec::new(),
    };
    let directory = path.parent().unwrap_or(path);
    let (vocabulary, languages) =
        vocabulary::fairseq::read_vocabulary(directory, vocabulary_size, &trained_codes)?;
    let definition = TokenizerDefinition { vocabulary, languages, prompt_layout };
    Ok((config, ContextSettings::default(), definition, weights))
}
