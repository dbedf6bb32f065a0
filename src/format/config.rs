//! The network's hyperparameters.

use serde::{Deserialize, Serialize};

use super::error::check_range;
use super::{ConfigError, Segments, SentencePositions};

/// The hyperparameters of a network.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Config {
    /// Number of rows in the embedding and the output layer.
    #[serde(rename = "vocabulary")]
    pub vocabulary_size: usize,
    /// Dimension of the hidden states (`d_model`).
    #[serde(rename = "width")]
    pub hidden_size: usize,
    /// Multiplier for input embeddings. It is not applied to logits.
    pub embedding_scale: f32,
    /// The encoder's dimensions.
    pub encoder: StackConfig,
    /// The decoder's dimensions.
    pub decoder: StackConfig,
    /// Which matrices are not tied to the encoder's embedding.
    pub untied: Untied,
    /// The context method's change to the M2M100 architecture.
    pub extension: Extension,
}

/// The dimensions of the encoder or the decoder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackConfig {
    /// Number of layers.
    #[serde(rename = "layers")]
    pub layer_count: usize,
    /// Number of attention heads. It must divide the hidden size.
    #[serde(rename = "heads")]
    pub head_count: usize,
    /// Inner dimension of the feed-forward sublayers.
    #[serde(rename = "feed_forward")]
    pub feed_forward_size: usize,
}

/// Which embedding matrices are untied. M2M100 ties all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Untied {
    /// The decoder's embedding is separate from the encoder's.
    pub decoder: bool,
    /// The output layer is separate from the decoder's embedding.
    pub output: bool,
}

/// A context method's change to the M2M100 architecture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Extension {
    /// The unmodified architecture.
    #[default]
    None,
    /// Sentence position encodings.
    Segments(Segments),
    /// A multi-encoder's context module after the encoder.
    ContextModule,
}

impl Config {
    /// Checks that the dimensions are consistent and within the supported limits.
    pub fn validate(&self) -> Result<(), ConfigError> {
        let hidden_size = self.hidden_size;
        check_range("vocabulary size", self.vocabulary_size, 4, 1 << 21)?;
        check_range("hidden size", hidden_size, 4, 1 << 14)?;
        for stack @ StackConfig { head_count, .. } in [self.encoder, self.decoder] {
            check_range("number of layers", stack.layer_count, 1, 128)?;
            check_range("number of heads", head_count, 1, hidden_size)?;
            check_range("feed-forward size", stack.feed_forward_size, 1, 1 << 16)?;
            if !hidden_size.is_multiple_of(head_count) {
                return Err(ConfigError::HeadCount { head_count, hidden_size });
            }
        }
        if !hidden_size.is_multiple_of(2) {
            return Err(ConfigError::OddSize { parameter: "hidden size", value: hidden_size });
        }
        if !self.embedding_scale.is_finite() {
            return Err(ConfigError::EmbeddingScale(self.embedding_scale));
        }
        self.segments().map_or(Ok(()), |segments| segments.validate(hidden_size))
    }

    /// The segment settings, if the network has sentence position encodings.
    pub fn segments(&self) -> Option<Segments> {
        if let Extension::Segments(segments) = self.extension { Some(segments) } else { None }
    }

    /// The sentence position settings, or the default if the network has none.
    pub fn sentence_positions(&self) -> SentencePositions {
        self.segments().map(|segments| segments.positions).unwrap_or_default()
    }
}
