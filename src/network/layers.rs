//! The sublayers' weights, and the traits with which a back end loads and runs them.

use crate::format::StackConfig;

/// Added to the variance in every layer norm.
pub const NORM_EPSILON: f32 = 1e-5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stack {
    Encoder,
    Decoder,
}

/// A back end's weight types.
pub trait Weights {
    /// A matrix with one row per token.
    type Embedding;
    /// A matrix of shape `[output_size, input_size]`, with a bias.
    type Linear;
    type Norm;
    /// A small lookup table, which is never quantized.
    type Table;
}

/// Loads weights by their names in transformers, without the prefix `model.` and the suffix
/// `.weight` or `.bias`.
pub trait Loader<W: Weights> {
    type Error;

    fn load_embedding(
        &mut self,
        name: &str,
        row_count: usize,
        hidden_size: usize,
    ) -> Result<W::Embedding, Self::Error>;
    fn load_linear(
        &mut self,
        name: &str,
        output_size: usize,
        input_size: usize,
    ) -> Result<W::Linear, Self::Error>;
    fn load_norm(&mut self, name: &str, hidden_size: usize) -> Result<W::Norm, Self::Error>;
    fn load_table(
        &mut self,
        name: &str,
        row_count: usize,
        column_count: usize,
    ) -> Result<W::Table, Self::Error>;
}

/// The weights of a scaled dot-product attention sublayer.
pub struct Attention<W: Weights> {
    /// Number of heads. Each uses a contiguous range of channels.
    pub head_count: usize,
    /// The layer norm on the input.
    pub norm: W::Norm,
    pub q_proj: W::Linear,
    pub k_proj: W::Linear,
    pub v_proj: W::Linear,
    pub out_proj: W::Linear,
}

impl<W: Weights> Attention<W> {
    pub(super) fn load<L: Loader<W>>(
        loader: &mut L,
        name: &str,
        hidden_size: usize,
        stack: StackConfig,
    ) -> Result<Self, L::Error> {
        let norm = loader.load_norm(&format!("{name}_layer_norm"), hidden_size)?;
        let [q_proj, k_proj, v_proj, out_proj] = ["q", "k", "v", "out"].map(|kind| {
            loader.load_linear(&format!("{name}.{kind}_proj"), hidden_size, hidden_size)
        });
        let (q_proj, k_proj, v_proj, out_proj) = (q_proj?, k_proj?, v_proj?, out_proj?);
        Ok(Self { head_count: stack.head_count, norm, q_proj, k_proj, v_proj, out_proj })
    }
}

/// The weights of a feed-forward sublayer.
pub struct FeedForward<W: Weights> {
    /// The layer norm on the input.
    pub norm: W::Norm,
    pub fc1: W::Linear,
    pub fc2: W::Linear,
}

impl<W: Weights> FeedForward<W> {
    pub(super) fn load<L: Loader<W>>(
        loader: &mut L,
        name: &str,
        hidden_size: usize,
        stack: StackConfig,
    ) -> Result<Self, L::Error> {
        Ok(Self {
            // Despite its name, this norm precedes the sublayer.
            norm: loader.load_norm(&format!("{name}.final_layer_norm"), hidden_size)?,
            fc1: loader.load_linear(
                &format!("{name}.fc1"),
                stack.feed_forward_size,
                hidden_size,
            )?,
            fc2: loader.load_linear(
                &format!("{name}.fc2"),
                hidden_size,
                stack.feed_forward_size,
            )?,
        })
    }
}

/// A back end's implementation of the sublayers, for one batch.
///
/// The implementer tracks the batch's tokens, positions and sequence boundaries, and controls
/// caching, packing and operator fusion. The attention and feed-forward methods include the layer
/// norm and the residual connection: each returns `states + sublayer(norm(states))`.
pub trait Sublayers<W: Weights> {
    /// One vector per token of the batch.
    type HiddenStates;
    /// The key-value cache of one decoder layer.
    type Cache;
    type Error;

    /// Returns `embedding * scale + positional_encoding` for the input tokens of `stack`.
    fn embed(
        &mut self,
        stack: Stack,
        embedding: &W::Embedding,
    ) -> Result<Self::HiddenStates, Self::Error>;

    /// Adds the positional encodings of the last [`embed`](Self::embed) call again.
    fn add_positions(
        &mut self,
        states: Self::HiddenStates,
    ) -> Result<Self::HiddenStates, Self::Error>;

    /// Applies self-attention. With a `cache`, which only the decoder has, attention is causal,
    /// includes the cached tokens, and appends the new keys and values.
    fn apply_self_attention(
        &mut self,
        states: Self::HiddenStates,
        weights: &Attention<W>,
        cache: Option<&mut Self::Cache>,
    ) -> Result<Self::HiddenStates, Self::Error>;

    /// Projects the encoder output `source` to keys and values, and appends them to `cache`.
    fn cache_cross_attention_kv(
        &mut self,
        source: &Self::HiddenStates,
        weights: &Attention<W>,
        cache: &mut Self::Cache,
    ) -> Result<(), Self::Error>;

    /// Applies attention from `states` to the source keys and values in `cache`.
    fn apply_cross_attention(
        &mut self,
        states: Self::HiddenStates,
        weights: &Attention<W>,
        cache: &Self::Cache,
    ) -> Result<Self::HiddenStates, Self::Error>;

    /// Applies `fc1`, a ReLU and `fc2`.
    fn apply_feed_forward(
        &mut self,
        states: Self::HiddenStates,
        weights: &FeedForward<W>,
    ) -> Result<Self::HiddenStates, Self::Error>;

    /// Applies layer normalization, without a residual connection.
    fn apply_norm(
        &mut self,
        states: Self::HiddenStates,
        weights: &W::Norm,
    ) -> Result<Self::HiddenStates, Self::Error>;
}
