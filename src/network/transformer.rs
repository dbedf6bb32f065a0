//! The complete network: its tensor names and its forward pass.

use super::{Attention, ContextModule, FeedForward, Loader, Stack, Sublayers, Weights};
use crate::format::{Config, Extension, SegmentEncoding, Untied};

/// Name of the embedding that the encoder, the decoder and the output layer share unless untied.
pub const EMBEDDING: &str = "shared";
/// Name of an untied decoder embedding.
pub const TARGET_EMBEDDING: &str = "decoder.embed_tokens";
/// Name of an untied output layer.
pub const OUTPUT_LAYER: &str = "lm_head";
pub const ENCODER_NORM: &str = "encoder.layer_norm";
pub const DECODER_NORM: &str = "decoder.layer_norm";

impl Untied {
    /// Returns the name of the matrix that serves as the output layer.
    pub fn get_output_layer_name(self) -> &'static str {
        match self {
            Self { output: true, .. } => OUTPUT_LAYER,
            Self { decoder: true, .. } => TARGET_EMBEDDING,
            _ => EMBEDDING,
        }
    }
}

/// All weights of a model.
pub struct Network<W: Weights> {
    pub config: Config,
    /// The encoder's embedding.
    pub embedding: W::Embedding,
    untied_target: Option<W::Embedding>,
    untied_output: Option<W::Embedding>,
    /// The learned segment encodings, for [`PositionalEncoding`](super::PositionalEncoding).
    pub segments: Option<W::Table>,
    pub encoder_layers: Vec<EncoderLayer<W>>,
    pub encoder_norm: W::Norm,
    pub context_module: Option<ContextModule<W>>,
    pub decoder_layers: Vec<DecoderLayer<W>>,
    pub decoder_norm: W::Norm,
}

/// The sublayers of an encoder layer, in execution order.
pub struct EncoderLayer<W: Weights> {
    pub self_attention: Attention<W>,
    pub feed_forward: FeedForward<W>,
}

/// The sublayers of a decoder layer, in execution order.
pub struct DecoderLayer<W: Weights> {
    pub self_attention: Attention<W>,
    pub cross_attention: Attention<W>,
    pub feed_forward: FeedForward<W>,
}

impl<W: Weights> Network<W> {
    /// Requests every tensor from `loader`, in execution order.
    pub fn load<L: Loader<W>>(config: Config, loader: &mut L) -> Result<Self, L::Error> {
        let Config { vocabulary_size, hidden_size, encoder, decoder, untied, .. } = config;
        let load_attention = |loader: &mut L, layer_name: &str, name, stack| {
            Attention::load(loader, &format!("{layer_name}.{name}"), hidden_size, stack)
        };
        let load_encoder_layer = |loader: &mut L, name: &str| {
            Ok(EncoderLayer {
                self_attention: load_attention(loader, name, "self_attn", encoder)?,
                feed_forward: FeedForward::load(loader, name, hidden_size, encoder)?,
            })
        };
        let load_decoder_layer = |loader: &mut L, name: &str| {
            Ok(DecoderLayer {
                self_attention: load_attention(loader, name, "self_attn", decoder)?,
                cross_attention: load_attention(loader, name, "encoder_attn", decoder)?,
                feed_forward: FeedForward::load(loader, name, hidden_size, decoder)?,
            })
        };
        let mut load_embedding = |name| loader.load_embedding(name, vocabulary_size, hidden_size);
        Ok(Self {
            config,
            embedding: load_embedding(EMBEDDING)?,
            untied_target: untied.decoder.then(|| load_embedding(TARGET_EMBEDDING)).transpose()?,
            untied_output: untied.output.then(|| load_embedding(OUTPUT_LAYER)).transpose()?,
            segments: match config.segments() {
                Some(segments) if segments.positions.segments == Some(SegmentEncoding::Learned) => {
                    let encoding_size = segments.get_encoding_size(hidden_size);
                    Some(loader.load_table("segments", segments.count, encoding_size)?)
                }
                _ => None,
            },
            encoder_layers: (0..encoder.layer_count)
                .map(|index| load_encoder_layer(loader, &format!("encoder.layers.{index}")))
                .collect::<Result<_, _>>()?,
            encoder_norm: loader.load_norm(ENCODER_NORM, hidden_size)?,
            context_module: (config.extension == Extension::ContextModule)
                .then(|| ContextModule::load(loader, hidden_size, encoder))
                .transpose()?,
            decoder_layers: (0..decoder.layer_count)
                .map(|index| load_decoder_layer(loader, &format!("decoder.layers.{index}")))
                .collect::<Result<_, _>>()?,
            decoder_norm: loader.load_norm(DECODER_NORM, hidden_size)?,
        })
    }

    pub fn target_embedding(&self) -> &W::Embedding {
        self.untied_target.as_ref().unwrap_or(&self.embedding)
    }

    /// The matrix that projects the decoder's hidden states to logits.
    pub fn output_layer(&self) -> &W::Embedding {
        self.untied_output.as_ref().unwrap_or(self.target_embedding())
    }

    /// Runs the encoder, fills the cross-attention `caches`, and returns the encoder output.
    pub fn encode<S: Sublayers<W>>(
        &self,
        sublayers: &mut S,
        caches: &mut [S::Cache],
    ) -> Result<S::HiddenStates, S::Error> {
        let source = self.run_encoder(sublayers)?;
        self.fill_cross_attention_caches(sublayers, &source, caches)?;
        Ok(source)
    }

    pub fn run_encoder<S: Sublayers<W>>(
        &self,
        sublayers: &mut S,
    ) -> Result<S::HiddenStates, S::Error> {
        self.run_encoder_with_hook(sublayers, |_| {})
    }

    /// Like [`run_encoder`](Self::run_encoder), and calls `hook` after each self-attention.
    pub fn run_encoder_with_hook<S: Sublayers<W>>(
        &self,
        sublayers: &mut S,
        mut hook: impl FnMut(&S),
    ) -> Result<S::HiddenStates, S::Error> {
        let mut states = sublayers.embed(Stack::Encoder, &self.embedding)?;
        for (index, layer) in self.encoder_layers.iter().enumerate() {
            if self.needs_positions(index) {
                states = sublayers.add_positions(states)?;
            }
            states = sublayers.apply_self_attention(states, &layer.self_attention, None)?;
            hook(sublayers);
            states = sublayers.apply_feed_forward(states, &layer.feed_forward)?;
        }
        sublayers.apply_norm(states, &self.encoder_norm)
    }

    /// Projects the encoder output `source` to keys and values, and appends them to each decoder
    /// layer's cache. A multi-encoder applies its [`ContextModule`] to `source` first.
    pub fn fill_cross_attention_caches<S: Sublayers<W>>(
        &self,
        sublayers: &mut S,
        source: &S::HiddenStates,
        caches: &mut [S::Cache],
    ) -> Result<(), S::Error> {
        self.decoder_layers.iter().zip(caches).try_for_each(|(layer, cache)| {
            sublayers.cache_cross_attention_kv(source, &layer.cross_attention, cache)
        })
    }

    /// Runs the decoder on the target tokens, and returns the input of the output layer.
    pub fn decode<S: Sublayers<W>>(
        &self,
        sublayers: &mut S,
        caches: &mut [S::Cache],
    ) -> Result<S::HiddenStates, S::Error> {
        let mut states = sublayers.embed(Stack::Decoder, self.target_embedding())?;
        for (index, (layer, cache)) in self.decoder_layers.iter().zip(caches).enumerate() {
            if self.needs_positions(index) {
                states = sublayers.add_positions(states)?;
            }
            states = sublayers.apply_self_attention(states, &layer.self_attention, Some(cache))?;
            states = sublayers.apply_cross_attention(states, &layer.cross_attention, cache)?;
            states = sublayers.apply_feed_forward(states, &layer.feed_forward)?;
        }
        sublayers.apply_norm(states, &self.decoder_norm)
    }

    /// Persistent positions are added before every layer. For layer 0, `embed` has added them.
    fn needs_positions(&self, layer_index: usize) -> bool {
        layer_index > 0 && self.config.sentence_positions().persistent
    }
}
