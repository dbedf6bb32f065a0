//! Records the network's sublayers as graph nodes.

use sidetalk_ggml::{Error, Node, Result, Tensor, UnaryOp};

use super::cache::LayerCache;
use super::inputs::{GraphInput, MaskKind};
use super::recorder::{ColumnRange, GraphRecorder};
use crate::backend::weights::{Attention, FeedForward, MappedWeights, Norm};
use crate::format::Linear;
use crate::network::{Stack, Sublayers};

impl GraphRecorder<'_> {
    /// Records `states + fc2(relu(fc1(norm(states))))`.
    pub fn add_feed_forward(
        &mut self,
        states: Node,
        norm: Option<&Norm>,
        weights: &FeedForward,
    ) -> Result<Node> {
        let hidden = self.apply_linears(states, norm, &[&weights.fc1])?;
        let hidden = self.builder.apply_unary(UnaryOp::Relu, hidden)?;
        let output = self.apply_linears(hidden, None, &[&weights.fc2])?;
        self.add(output, states)
    }

    /// Records attention for the projected `queries`, and the output projection.
    pub fn apply_attention(
        &mut self,
        queries: Node,
        keys: ColumnRange,
        kind: MaskKind,
        weights: &Attention,
    ) -> Result<Node> {
        let attended =
            self.attend(self.select_columns(queries, 0)?, keys, kind, weights.head_count)?;
        self.apply_linears(attended, None, &[&weights.out_proj])
    }

    /// Writes the keys and values in `projected` to the step's slots, and returns the whole cache.
    fn append_to_cache(&mut self, projected: ColumnRange, cache: &Option<Tensor>) -> Result<Node> {
        let cache = require_tensor(cache.as_ref())?;
        let slots = match self.step.slots {
            Some(slots) => slots,
            None => self.add_indices(GraphInput::Slots, self.sizes.tokens, cache.rows())?,
        };
        self.step.slots = Some(slots);
        let rows = self.view_columns(projected, 2 * self.width)?;
        let cache = self.builder.add_tensor(cache)?;
        self.builder.scatter(cache, rows, slots)
    }

    /// Records what [`Embedder`](crate::backend::Embedder) computes on the host.
    fn embed_on_device(&mut self, tokens: Node, embedding: &Linear) -> Result<Node> {
        let shape = [self.sizes.tokens, 1, 1];
        let tokens = self.builder.reshape(tokens, shape)?;
        let table = self
            .builder
            .add_tensor(require_tensor(self.device.get_matrix(&[embedding])?.first())?)?;
        let mut rows = self.builder.gather(table, tokens)?;
        if let [index_table, differences] =
            &self.device.get_embedding_corrections(&embedding.matrix)?[..]
        {
            let builder = &mut self.builder;
            let (index_table, differences) =
                (builder.add_tensor(index_table)?, builder.add_tensor(differences)?);
            let indices = builder.gather(index_table, tokens)?;
            let indices = builder.reshape(indices, shape)?;
            let corrections = builder.gather(differences, indices)?;
            rows = self.add(rows, corrections)?;
        }
        let scaled = self.builder.apply_unary(UnaryOp::Scale(self.embedding_scale), rows)?;
        self.add_positions(scaled)
    }
}

pub(super) fn require_tensor(tensor: Option<&Tensor>) -> Result<&Tensor> {
    tensor.ok_or_else(|| Error::InvalidArguments("a tensor of the graph is not allocated".into()))
}

impl Sublayers<MappedWeights> for GraphRecorder<'_> {
    type HiddenStates = Node;
    type Cache = LayerCache;
    type Error = Error;

    fn embed(&mut self, stack: Stack, embedding: &Linear) -> Result<Node> {
        self.is_decoder = stack == Stack::Decoder;
        match self.step.tokens {
            Some(tokens) => self.embed_on_device(tokens, embedding),
            None => {
                self.add_states(GraphInput::Embedded(embedding.matrix.clone()), self.sizes.tokens)
            }
        }
    }

    fn add_positions(&mut self, states: Node) -> Result<Node> {
        let positions = match self.step.positions {
            Some(positions) => positions,
            None => self.add_states(GraphInput::Positions, self.sizes.tokens)?,
        };
        self.step.positions = Some(positions);
        self.add(states, positions)
    }

    fn apply_self_attention(
        &mut self,
        states: Node,
        weights: &Attention,
        cache: Option<&mut LayerCache>,
    ) -> Result<Node> {
        let linears = [&weights.q_proj, &weights.k_proj, &weights.v_proj];
        let projected = self.apply_linears(states, Some(&weights.norm), &linears)?;
        let (mut keys, mut kind) = (self.select_columns(projected, self.width)?, MaskKind::Encoder);
        if let Some(cache) = cache {
            let node = self.append_to_cache(keys, &cache.target)?;
            keys = ColumnRange { node, offset: 0, row_count: self.sizes.target_slots };
            kind = MaskKind::Target;
        }
        let attended = self.apply_attention(projected, keys, kind, weights)?;
        self.add(attended, states)
    }

    fn cache_cross_attention_kv(
        &mut self,
        source: &Node,
        weights: &Attention,
        cache: &mut LayerCache,
    ) -> Result<()> {
        let projected = self.apply_linears(*source, None, &[&weights.k_proj, &weights.v_proj])?;
        self.projections.push((cache.layer, projected));
        self.append_to_cache(self.select_columns(projected, 0)?, &cache.source).map(drop)
    }

    fn apply_cross_attention(
        &mut self,
        states: Node,
        weights: &Attention,
        cache: &LayerCache,
    ) -> Result<Node> {
        let queries = self.apply_linears(states, Some(&weights.norm), &[&weights.q_proj])?;
        self.projections.push((cache.layer, queries));
        let node = self.builder.add_tensor(require_tensor(cache.source.as_ref())?)?;
        let keys = ColumnRange { node, offset: 0, row_count: self.sizes.source_slots };
        let attended = self.apply_attention(queries, keys, MaskKind::Source, weights)?;
        self.add(attended, states)
    }

    fn apply_feed_forward(&mut self, states: Node, weights: &FeedForward) -> Result<Node> {
        self.add_feed_forward(states, Some(&weights.norm), weights)
    }

    fn apply_norm(&mut self, states: Node, weights: &Norm) -> Result<Node> {
        self.record_norm(states, weights)
    }
}
