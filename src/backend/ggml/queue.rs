//! Queues graph runs on the device, and owns the memory that they use.

use std::sync::Arc;

use sidetalk_ggml::{DataType, Tensor};

use super::attention::supports_fused_attention;
use super::cache::{LayerCache, grow_matrix};
use super::device_weights::DeviceWeights;
use super::graph_cache::GraphCache;
use super::graphs::{GraphKey, GraphKind, RecordedGraph, SharedTensors, record_graph};
use super::inputs::StepData;
use crate::backend::{AttentionLog, Embedder, MappedModel, Projection, Result};

pub(super) struct GraphQueue {
    pub model: Arc<MappedModel>,
    pub device: DeviceWeights,
    cache_dtype: DataType,
    embedder: Embedder,
    tensors: SharedTensors,
    graphs: GraphCache,
    /// The runs whose attention is not logged yet, in order, each with its unpadded row count.
    unlogged: Vec<(RecordedGraph, usize)>,
}

impl GraphQueue {
    pub fn new(model: Arc<MappedModel>, device: DeviceWeights) -> sidetalk_ggml::Result<Self> {
        let is_fused = supports_fused_attention(&model, &device.backend)?;
        let cache_dtype = if is_fused { DataType::F16 } else { DataType::F32 };
        let embedder = Embedder::new(&model);
        let (tensors, graphs, unlogged) = Default::default();
        Ok(Self { model, device, cache_dtype, embedder, tensors, graphs, unlogged })
    }

    /// Grows the cache that `select_cache` returns in every layer.
    pub fn reserve_slots(
        &mut self,
        select_cache: fn(&mut LayerCache) -> &mut Option<Tensor>,
        slot_count: usize,
        log: &mut AttentionLog,
    ) -> Result<()> {
        let network = &self.model.network;
        let (shape, layer_count) =
            ([2 * network.config.hidden_size, slot_count], network.decoder_layers.len());
        self.tensors.caches.resize_with(layer_count, LayerCache::default);
        for layer in 0..layer_count {
            self.tensors.caches[layer].layer = layer;
            let old = select_cache(&mut self.tensors.caches[layer]).clone();
            if let Some(grown) = self.grow_if_smaller(old, self.cache_dtype, shape, log)? {
                *select_cache(&mut self.tensors.caches[layer]) = Some(grown);
            }
        }
        Ok(())
    }

    pub fn reserve_states(&mut self, row_count: usize, log: &mut AttentionLog) -> Result<()> {
        let (old, shape) =
            (self.tensors.states.clone(), [self.model.network.config.hidden_size, row_count]);
        if let Some(grown) = self.grow_if_smaller(old, DataType::F32, shape, log)? {
            self.tensors.states = Some(grown);
        }
        Ok(())
    }

    /// Returns a replacement for `old` if it lacks rows, and then drops all graphs.
    fn grow_if_smaller(
        &mut self,
        old: Option<Tensor>,
        dtype: DataType,
        shape: [usize; 2],
        log: &mut AttentionLog,
    ) -> Result<Option<Tensor>> {
        match &old {
            Some(old) if shape[1] <= old.rows() => return Ok(None),
            Some(_) => {
                self.update_log(log)?;
                self.graphs = GraphCache::default();
            }
            None => {}
        }
        Ok(Some(grow_matrix(old.as_ref(), &self.device.backend, dtype, shape)?))
    }

    /// Queues a run of the graph of `key`. The caller hands it back with [`Self::finish_run`].
    pub fn start_run(&mut self, key: GraphKey, steps: &[StepData<'_>]) -> Result<RecordedGraph> {
        let Self { model, device, cache_dtype, embedder, tensors, graphs, .. } = self;
        let mut recorded = match graphs.take_graph(key, device.max_tensor_bytes / 2) {
            Some(recorded) => recorded,
            None => record_graph(model, device, *cache_dtype, tensors, key)?,
        };
        let data =
            recorded.inputs.iter().map(|input| steps[input.step].build_input(input, embedder));
        recorded.graph.enqueue(&data.collect::<Result<Vec<_>>>()?)?;
        Ok(recorded)
    }

    /// Like [`Self::start_run`], for a graph that adds to `log`. Its last outputs are logged first.
    pub fn start_logged_run(
        &mut self,
        key: GraphKey,
        steps: &[StepData<'_>],
        log: &mut AttentionLog,
    ) -> Result<RecordedGraph> {
        if self.unlogged.iter().any(|(recorded, _)| recorded.key == key) {
            self.update_log(log)?;
        }
        self.start_run(key, steps)
    }

    pub fn finish_run(&mut self, recorded: RecordedGraph, row_count: usize) {
        match recorded.logged_layers.is_empty() {
            true => self.graphs.insert_graph(recorded),
            false => self.unlogged.push((recorded, row_count)),
        }
    }

    /// Appends the cross-attention keys and queries of all runs so far to `log`.
    pub fn update_log(&mut self, log: &mut AttentionLog) -> Result<()> {
        for (mut recorded, row_count) in self.unlogged.drain(..) {
            let (kind, sizes) = recorded.key;
            let projection = match kind {
                GraphKind::Decode | GraphKind::Select { .. } => Projection::Queries,
                _ => Projection::Keys,
            };
            for (output, &layer) in recorded.logged_layers.iter().enumerate() {
                let values = recorded.graph.read_floats(output)?;
                let rows = values.chunks(values.len() / sizes.tokens);
                log.append(layer, projection, rows.take(row_count));
            }
            self.graphs.insert_graph(recorded);
        }
        Ok(())
    }

    pub fn discard_unlogged_runs(&mut self) {
        self.unlogged.drain(..).for_each(|(recorded, _)| self.graphs.insert_graph(recorded));
    }

    pub fn release_memory(&mut self) {
        (self.unlogged, self.graphs, self.tensors) = Default::default();
    }
}
