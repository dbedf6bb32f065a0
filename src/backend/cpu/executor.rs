//! Runs forward passes on the CPU and owns their working memory.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::activations::Activations;
use super::attention_statistics::measure_attention_outside;
use super::kernels::Kernels;
use super::matmul::ComputeContext;
use super::output::{OutputBuffers, OutputLayer, benefits_from_approximation};
use super::pass::{Buffers, LayerCache, Pass};
use super::pool::ThreadPool;
use crate::backend::weights::MappedWeights;
use crate::backend::{AttentionLog, Backend, Batch, Embedder, MappedModel, PassKind, Result};
use crate::network::Network;
use crate::search::{Candidate, EncodedSource, InvalidRequest, TopKRequests};
use crate::{Interrupt, TokenId};

pub(crate) struct CpuBackend {
    model: Arc<MappedModel>,
    compute: ComputeContext,
    use_approximation: bool,
    embedder: Embedder,
    memory: WorkingMemory,
}

/// The allocations whose size depends on the batch.
#[derive(Default)]
struct WorkingMemory {
    caches: Vec<LayerCache>,
    buffers: Buffers,
    output: OutputBuffers,
}

impl CpuBackend {
    pub fn new(
        model: Arc<MappedModel>,
        thread_count: usize,
        kernels: Kernels,
        use_approximation: bool,
    ) -> io::Result<Self> {
        let (pool, use_bf16_kv_cache) = (ThreadPool::new(thread_count)?, model.is_quantized());
        let compute = ComputeContext { pool, kernels, use_bf16_kv_cache };
        let embedder = Embedder::new(&model);
        Ok(Self { model, compute, use_approximation, embedder, memory: WorkingMemory::default() })
    }

    pub fn thread_count(&self) -> usize {
        self.compute.pool.thread_count()
    }

    pub fn kernels(&self) -> Kernels {
        self.compute.kernels
    }

    pub fn get_hidden_state(&self, state: usize) -> &[f32] {
        self.memory.buffers.states.row(state)
    }

    pub fn compute_logits(&mut self, state: usize) -> Vec<f32> {
        self.borrow_output_layer(false).compute_logits(state)
    }

    /// While this is set, each feed-forward sublayer appends the density of its ReLU's output.
    pub fn relu_densities(&mut self) -> &mut Option<Vec<f32>> {
        &mut self.memory.buffers.relu_densities
    }

    /// Returns the output layer over the hidden states of the last pass.
    fn borrow_output_layer(&mut self, is_approximate: bool) -> OutputLayer<'_> {
        OutputLayer {
            compute: &mut self.compute,
            buffers: &mut self.memory.output,
            weights: self.model.network.output_layer(),
            approximation: self.model.approximate_output_layer.as_ref().filter(|_| is_approximate),
            states: &self.memory.buffers.states,
        }
    }

    /// Encodes `source` and measures each layer's attention. Overwrites the last hidden states.
    pub fn measure_current_sentence_attention(
        &mut self,
        source: &[TokenId],
        context: Range<usize>,
        interrupt: &Interrupt,
    ) -> Result<Vec<f32>> {
        let source_length = source.len();
        if source.get(context.clone()).is_none_or(|context| context.len() == source_length) {
            return Err(InvalidRequest::ContextOutOfRange { context, source_length }.into());
        }
        let Self { model, compute, embedder, memory: WorkingMemory { buffers, .. }, .. } = self;
        let (network, batch, mut fractions) = (&model.network, &mut Batch::default(), Vec::new());
        batch.add_sources(&network.config, &[source])?;
        let head_count = network.config.encoder.head_count;
        let log = &mut AttentionLog::new(&network.config, model.alignment_layers);
        let pass = &mut Pass { compute, buffers, embedder, batch, log, interrupt };
        network.run_encoder_with_hook(pass, |pass| {
            let (kernels, projected) = (pass.compute.kernels, &pass.buffers.projected);
            fractions.push(measure_attention_outside(kernels, projected, head_count, &context));
        })?;
        Ok(fractions)
    }
}

/// Fills the cross-attention caches. Either all `sources` have context or none has.
fn fill_source_caches(
    network: &Network<MappedWeights>,
    pass: &mut Pass,
    caches: &mut [LayerCache],
    sources: &[EncodedSource],
) -> Result<Activations> {
    let width = network.config.hidden_size;
    let mut states = std::mem::take(&mut pass.buffers.states);
    let mut context = Activations::default();
    states.assign(width, sources.iter().map(|source| &*source.encoder_output));
    context.assign(width, sources.iter().flat_map(|source| &source.context).map(|rows| &**rows));
    if let Some(module) = network.context_module.as_ref().filter(|_| context.row_count() > 0) {
        states = module.apply_context(pass, states, &context)?;
    }
    network.fill_cross_attention_caches(pass, &states, caches)?;
    Ok(states)
}

impl Backend for CpuBackend {
    /// Larger passes need more memory and are not faster.
    const MAX_ENCODER_TOKENS: usize = 256;

    fn run_pass(
        &mut self,
        kind: PassKind<'_>,
        batch: &Batch,
        log: &mut AttentionLog,
        interrupt: &Interrupt,
    ) -> Result<()> {
        let Self { model, compute, embedder, memory, .. } = self;
        let (network, WorkingMemory { caches, buffers, .. }) = (&model.network, memory);
        let pass = &mut Pass { compute, buffers, embedder, batch, log, interrupt };
        buffers.states = match kind {
            PassKind::Encode(_) => network.encode(pass, caches),
            PassKind::EncodeOnly(_) => network.run_encoder(pass),
            PassKind::FillCaches(sources) => fill_source_caches(network, pass, caches, sources),
            PassKind::Decode(_) => network.decode(pass, caches),
        }?;
        Ok(())
    }

    fn encoder_output(&self) -> &[f32] {
        self.memory.buffers.states.values()
    }

    fn clear_caches(&mut self) {
        let caches = &mut self.memory.caches;
        caches.resize_with(self.model.network.decoder_layers.len(), LayerCache::default);
        for (layer, cache) in caches.iter_mut().enumerate() {
            cache.layer = layer;
            cache.source.clear();
            cache.target.clear();
        }
    }

    fn release_memory(&mut self) {
        self.memory = WorkingMemory::default();
    }

    fn select_top_k(
        &mut self,
        requests: &TopKRequests,
        count: usize,
        candidates: &mut Vec<Candidate>,
    ) -> Result<()> {
        let is_approximate = self.use_approximation
            && benefits_from_approximation(self.model.network.output_layer(), requests, count);
        self.borrow_output_layer(is_approximate).select_top_k(requests, count, candidates)
    }

    fn score_tokens(&mut self, tokens: &[(usize, TokenId)]) -> Result<Vec<f32>> {
        self.borrow_output_layer(false).score_tokens(tokens)
    }
}
