//! The M2M100 architecture, defined once for every back end and for training.
//!
//! A [`Network`] holds weights in a back end's own types, and runs them with its [`Sublayers`].

#![expect(missing_docs, reason = "self-explanatory internal items have no doc comment")]

mod context_module;
mod layers;
mod parameters;
mod positions;
mod transformer;

pub use context_module::{
    AttentionLevel, AttentionSpan, AttentionSpans, CONTEXT_MODULE, ContextModule, ContextSublayers,
    Gate,
};
pub use layers::{Attention, FeedForward, Loader, NORM_EPSILON, Stack, Sublayers, Weights};
pub use parameters::{Parameter, ParameterKind};
pub use positions::{PositionalEncoding, TokenPosition};
pub use transformer::{
    DECODER_NORM, DecoderLayer, EMBEDDING, ENCODER_NORM, EncoderLayer, Network, OUTPUT_LAYER,
    TARGET_EMBEDDING,
};

pub use crate::format::{
    Config, ConfigError, Extension, SegmentEncoding, Segments, SentencePositions, StackConfig,
    Untied,
};
