//! Records multi-head attention as graph nodes.

use sidetalk_ggml::{Backend, Builder, DataType, Error, Node, Result};

use super::inputs::MaskKind;
use super::recorder::{ColumnRange, GraphRecorder};
use crate::backend::MappedModel;

/// The head size of the published models. ggml/trim.cmake keeps only its fused CUDA kernels.
const FUSED_HEAD_SIZE: usize = 64;

/// Returns whether `model` uses the fused attention of `backend`, whose keys and values are f16.
pub(super) fn supports_fused_attention(model: &MappedModel, backend: &Backend) -> Result<bool> {
    let config = &model.network.config;
    let head_counts = [config.encoder.head_count, config.decoder.head_count];
    if !model.is_quantized() || head_counts != [config.hidden_size / FUSED_HEAD_SIZE; 2] {
        return Ok(false);
    }
    let mut builder = Builder::new(backend, 4);
    let queries = builder.add_input([FUSED_HEAD_SIZE, 8, 1])?;
    let (keys, mask) = (builder.convert_to_f16(queries)?, builder.add_mask_input(8, 8)?);
    match builder.attend([queries, keys, keys], 1.0, mask) {
        Err(Error::Unsupported(_)) => Ok(false),
        result => result.map(|_| config.hidden_size.is_multiple_of(FUSED_HEAD_SIZE)),
    }
}

impl GraphRecorder<'_> {
    /// Returns the concatenated outputs of all heads. In `keys`, the values follow the keys.
    pub fn attend(
        &mut self,
        queries: ColumnRange,
        mut keys: ColumnRange,
        kind: MaskKind,
        head_count: usize,
    ) -> Result<Node> {
        let (width, head_size) = (self.width, self.width / head_count);
        let is_fused = self.cache_dtype == DataType::F16;
        if is_fused && !matches!(kind, MaskKind::Source | MaskKind::Target) {
            let uncached = self.view_columns(keys, 2 * width)?;
            keys = ColumnRange { node: self.builder.convert_to_f16(uncached)?, offset: 0, ..keys };
        }
        let values = ColumnRange { offset: keys.offset + width, ..keys };
        let (query_count, key_count) = (queries.row_count, keys.row_count);
        let mask = self.get_mask(kind, key_count, query_count)?;
        let scale = (head_size as f32).sqrt().recip();
        let (queries, keys) =
            (self.view_heads(queries, head_size)?, self.view_heads(keys, head_size)?);
        let by_token = if is_fused {
            let values = self.view_heads(values, head_size)?;
            self.builder.attend([queries, keys, values], scale, mask)?
        } else {
            let keys = self.builder.make_contiguous(keys)?;
            let scores = self.multiply_exactly(keys, queries)?;
            let builder = &mut self.builder;
            let probabilities = builder.softmax(scores, scale, Some(mask))?;
            let strides = [builder.shape(values.node)?[0], 1];
            let by_channel =
                builder.view(values.node, values.offset, [1, key_count, width], strides)?;
            let by_channel = builder.make_contiguous(by_channel)?;
            let transposed = builder.reshape(by_channel, [key_count, head_size, head_count])?;
            let by_head = self.multiply_exactly(transposed, probabilities)?;
            let (shape, strides) =
                ([head_size, head_count, query_count], [head_size * query_count, head_size]);
            let by_token = self.builder.view(by_head, 0, shape, strides)?;
            self.builder.make_contiguous(by_token)?
        };
        self.builder.reshape(by_token, [width, query_count, 1])
    }

    /// Returns a view of `range` with a plane per head.
    fn view_heads(&mut self, range: ColumnRange, head_size: usize) -> Result<Node> {
        let shape = [head_size, range.row_count, self.width / head_size];
        let strides = [self.builder.shape(range.node)?[0], head_size];
        self.builder.view(range.node, range.offset, shape, strides)
    }
}
