//! The kinds of graphs, and the recording of each.

use sidetalk_ggml::{DataType, Graph, Node, Result, Tensor};

use super::cache::LayerCache;
use super::device_weights::DeviceWeights;
use super::inputs::{GraphInput, InputSpec};
use super::output::OutputSizes;
use super::recorder::{GraphRecorder, PassSizes, Step};
use super::sublayers::require_tensor;
use crate::backend::MappedModel;

/// An upper bound that allows for matrices split into several tensors.
const MAX_NODES_PER_LAYER: usize = 512;
const MAX_NODES_PER_OUTPUT_PART: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum GraphKind {
    Encode,
    EncodeOnly,
    FillCaches,
    /// Runs the decoder and stores its hidden states.
    Decode,
    /// Runs the output layer on stored states. Each further step first decodes the selected tokens.
    Select {
        output: OutputSizes,
        step_count: usize,
    },
}

pub(super) type GraphKey = (GraphKind, PassSizes);

pub(super) struct RecordedGraph {
    pub key: GraphKey,
    pub graph: Graph,
    pub inputs: Vec<InputSpec>,
    /// The layer of each of the first outputs, which are cross-attention keys or queries. The
    /// encoder output or the results of the output layer follow.
    pub logged_layers: Vec<usize>,
}

/// The device memory that graphs share.
#[derive(Default)]
pub(super) struct SharedTensors {
    pub caches: Vec<LayerCache>,
    /// The hidden states of the last decoder pass.
    pub states: Option<Tensor>,
}

pub(super) fn record_graph(
    MappedModel { network, alignment_layers, .. }: &MappedModel,
    device: &mut DeviceWeights,
    cache_dtype: DataType,
    SharedTensors { caches, states }: &mut SharedTensors,
    key @ (kind, sizes): GraphKey,
) -> Result<RecordedGraph> {
    let max_nodes = match kind {
        GraphKind::Select { step_count, .. } => {
            let output_nodes =
                MAX_NODES_PER_OUTPUT_PART * device.count_parts(network.output_layer());
            MAX_NODES_PER_LAYER * (1 + (step_count - 1) * network.decoder_layers.len())
                + step_count * output_nodes
        }
        _ => MAX_NODES_PER_LAYER * (network.encoder_layers.len() + network.decoder_layers.len()),
    };
    let mut recorder = GraphRecorder::new(device, max_nodes, &network.config, cache_dtype, sizes);
    let mut outputs = Vec::new();
    match kind {
        GraphKind::Encode => drop(network.encode(&mut recorder, caches)?),
        GraphKind::EncodeOnly => outputs.push(network.run_encoder(&mut recorder)?),
        GraphKind::FillCaches => {
            let mut source = recorder.add_states(GraphInput::Sources, sizes.tokens)?;
            if let (Some(module), 1..) = (&network.context_module, sizes.sentence_summaries) {
                let context = recorder.add_states(GraphInput::Context, sizes.context_tokens)?;
                source = module.apply_context(&mut recorder, source, &context)?;
            }
            network.fill_cross_attention_caches(&mut recorder, &source, caches)?;
        }
        GraphKind::Decode => {
            let rows = network.decode(&mut recorder, caches)?;
            let (table, indices) =
                add_state_table(&mut recorder, states, GraphInput::TokenIndices)?;
            recorder.builder.scatter(table, rows, indices)?;
        }
        GraphKind::Select { output, step_count } => {
            let (table, indices) =
                add_state_table(&mut recorder, states, GraphInput::StateIndices)?;
            let (weights, rows) =
                (network.output_layer(), recorder.builder.gather(table, indices)?);
            let mut tokens = output.record_selection(&mut recorder, weights, rows, &mut outputs)?;
            for index in 1..step_count {
                recorder.step = Step { index, tokens, ..Step::default() };
                let rows = network.decode(&mut recorder, caches)?;
                tokens = output.record_selection(&mut recorder, weights, rows, &mut outputs)?;
            }
        }
    }
    let GraphRecorder { builder, mut projections, inputs, .. } = recorder;
    projections.retain(|(layer, _)| alignment_layers.indices().contains(layer));
    let (logged_layers, logged): (_, Vec<_>) = projections.into_iter().unzip();
    let graph = builder.finish(&[logged, outputs].concat())?;
    Ok(RecordedGraph { key, graph, inputs, logged_layers })
}

/// Adds the stored hidden states, and an input with an index into them for each token.
fn add_state_table(
    recorder: &mut GraphRecorder<'_>,
    states: &Option<Tensor>,
    content: GraphInput,
) -> Result<(Node, Node)> {
    let states = require_tensor(states.as_ref())?;
    let indices = recorder.add_indices(content, recorder.sizes.tokens, states.rows())?;
    Ok((recorder.builder.add_tensor(states)?, indices))
}
