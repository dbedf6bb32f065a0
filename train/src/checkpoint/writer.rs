//! Writes the configuration, tokenizer and weight files of a checkpoint.

use std::fs;
use std::path::Path;

use serde_json::{Map, Value, json};
use sidetalk::internal::format::{ContextMethod, Untied};
use sidetalk::internal::network::{Config, EMBEDDING, OUTPUT_LAYER, Parameter, TARGET_EMBEDDING};
use sidetalk::internal::search::MAX_SEQUENCE_TOKENS;
use sidetalk::{Language, TokenId};
use sidetalk_checkpoint::Checkpoint;
use sidetalk_checkpoint::listing::CONFIG_FILE;
use sidetalk_terminal::Output;

use super::tensors::{create_output_file, write_tensors};
use crate::error::{Result, WithPath};
use crate::kernels::Kernels;
use crate::network::Model;

/// Files that are copied unchanged from the base checkpoint, if it has them.
const COPIED_FILES: [&str; 7] = [
    "added_tokens.json",
    "generation_config.json",
    "sentencepiece.bpe.model",
    "special_tokens_map.json",
    "tokenization_small100.py",
    "tokenizer_config.json",
    "vocab.json",
];

/// What a checkpoint's config.json records for the converter.
pub struct Capabilities {
    pub method: ContextMethod,
    /// The only `[source, target]` pairs that use context, or `None` for no restriction.
    pub context_directions: Option<Vec<[Language; 2]>>,
    pub languages: Vec<Language>,
}

/// Writes the files of `base`, except the weights, and records `capabilities`.
pub fn write_config_files(
    base: &Checkpoint,
    directory: &Path,
    capabilities: &Capabilities,
) -> Result<()> {
    let mut config = describe_network(base.config());
    if let Some(base_directory) = base.standard_directory() {
        for name in COPIED_FILES.into_iter().filter(|name| base_directory.join(name).exists()) {
            let path = base_directory.join(name);
            write_file(&directory.join(name), fs::read(&path).with_path(&path)?)?;
        }
        let path = base_directory.join(CONFIG_FILE);
        let text = sidetalk_eval::read_text(&path)?;
        let mut copy: Map<String, Value> = serde_json::from_str(&text).with_path(&path)?;
        copy.remove("torch_dtype");
        config = copy.into();
    } else {
        for (name, contents) in base.export_tokenizer() {
            write_file(&directory.join(name), contents)?;
        }
    }
    config["dtype"] = json!("float32");
    config["tie_word_embeddings"] = json!(base.config().untied == Untied::default());
    config["sidetalk_prompt_layout"] = json!(base.prompt_layout());
    config["sidetalk_context"] = json!(capabilities.method);
    config["sidetalk_context_on"] = json!(capabilities.context_directions);
    config["sidetalk_languages"] = json!(capabilities.languages);
    write_json(&directory.join(CONFIG_FILE), &config)
}

/// Returns the contents of config.json for `config`.
pub fn describe_network(config: Config) -> Value {
    let Config { encoder, decoder, .. } = config;
    json!({
        "architectures": ["M2M100ForConditionalGeneration"],
        "model_type": "m2m_100",
        "vocab_size": config.vocabulary_size,
        "d_model": config.hidden_size,
        "encoder_layers": encoder.layer_count,
        "encoder_attention_heads": encoder.head_count,
        "encoder_ffn_dim": encoder.feed_forward_size,
        "decoder_layers": decoder.layer_count,
        "decoder_attention_heads": decoder.head_count,
        "decoder_ffn_dim": decoder.feed_forward_size,
        "activation_function": "relu",
        "scale_embedding": config.embedding_scale != 1.0,
        "max_position_embeddings": MAX_SEQUENCE_TOKENS,
        "bos_token_id": TokenId::BEGIN,
        "pad_token_id": TokenId::PAD,
        "eos_token_id": TokenId::END,
        "decoder_start_token_id": TokenId::END,
    })
}

/// Writes the weights, with LoRA adapters merged.
pub fn write_model<K: Kernels>(directory: &Path, model: &Model<K>) -> Result<()> {
    write_weights(directory, model.config(), |parameter| model.merge_adapter(parameter))
}

pub fn write_weights(
    directory: &Path,
    config: Config,
    mut get_values: impl FnMut(&Parameter) -> Result<Vec<f32>>,
) -> Result<()> {
    let mut specs = Parameter::list_all(config);
    let mut names = Vec::from_iter(specs.iter().map(Parameter::name));
    if config.untied != Untied::default() {
        // transformers ties all of these or none, so each one is stored.
        let decoder_layer = if config.untied.decoder { TARGET_EMBEDDING } else { EMBEDDING };
        for (name, layer) in [
            ("encoder.embed_tokens", EMBEDDING),
            (TARGET_EMBEDDING, decoder_layer),
            (OUTPUT_LAYER, config.untied.get_output_layer_name()),
        ] {
            if let Some(spec) = specs.iter().find(|spec| spec.layer == layer && name != layer) {
                specs.push(spec.clone());
                names.push(format!("{name}.weight"));
            }
        }
    }
    let add_prefix =
        |name: String| if name.starts_with(OUTPUT_LAYER) { name } else { format!("model.{name}") };
    let shapes = specs.iter().map(|spec| spec.shape.clone());
    let shapes = names.into_iter().map(add_prefix).zip(shapes).collect();
    let path = directory.join("model.safetensors");
    write_tensors(&path, ("format", "pt"), shapes, |index| get_values(&specs[index]))
}

pub fn write_json(path: &Path, value: &Value) -> Result<()> {
    write_file(path, format!("{value:#}\n"))
}

/// Replaces the file at `path` atomically.
pub fn write_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    Output::File(create_output_file(path)?).commit_contents(contents).with_path(path)
}
