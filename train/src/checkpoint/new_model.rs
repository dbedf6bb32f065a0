//! Creates the initial checkpoint for training from scratch.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use serde_json::{Map, json};
use sidetalk::internal::network::{Config, Extension};
use sidetalk::internal::tokenizer::Vocabulary;
use sidetalk_checkpoint::encode_sentencepiece_model;
use sidetalk_checkpoint::listing::CONFIG_FILE;

use super::vocabulary::train_bpe;
use super::writer::{describe_network, write_file, write_json, write_weights};
use crate::error::{Result, TrainError, WithPath};
use crate::network::initialize_values;
use crate::recipe::NewModelRecipe;

/// M2M100's 100 language tags and 8 filler tokens, which follow the pieces.
const EXTRA_TOKEN_COUNT: usize = 100 + 8;

/// Trains a vocabulary on `texts`, and writes it with randomly initialized weights.
pub fn write_new_model<'a>(
    directory: &Path,
    recipe: NewModelRecipe,
    texts: impl Iterator<Item = &'a str> + Send,
    mut rng: Rng,
) -> Result<()> {
    let NewModelRecipe { vocabulary, width, encoder, decoder } = recipe;
    let key = "model.new";
    let mut config = Config {
        vocabulary_size: vocabulary,
        hidden_size: width,
        embedding_scale: (width as f32).sqrt(),
        encoder,
        decoder,
        untied: Default::default(),
        extension: Extension::None,
    };
    config.validate().map_err(|cause| TrainError::InvalidNetwork { key, cause })?;
    let wrap_error = |cause| TrainError::Tokenizer { key, cause };
    let pieces = train_bpe(texts, vocabulary).map_err(wrap_error)?;
    let tokens = Vocabulary::CONTROL_PIECES.into_iter().chain(pieces.iter().map(String::as_str));
    let ids: Map<_, _> = tokens.zip(0..).map(|(piece, id)| (piece.to_owned(), json!(id))).collect();
    config.vocabulary_size = ids.len() + EXTRA_TOKEN_COUNT;

    fs::create_dir_all(directory).with_path(directory)?;
    write_file(&directory.join("sentencepiece.bpe.model"), encode_sentencepiece_model(pieces))?;
    write_json(&directory.join("vocab.json"), &ids.into())?;
    let tokenizer = json!({"tokenizer_class": "M2M100Tokenizer", "language_codes": "m2m100"});
    write_json(&directory.join("tokenizer_config.json"), &tokenizer)?;
    write_json(&directory.join(CONFIG_FILE), &describe_network(config))?;
    write_weights(directory, config, |parameter| Ok(initialize_values(parameter, &mut rng)))
}
