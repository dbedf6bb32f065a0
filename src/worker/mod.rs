//! The mutable state of inference: threads, caches, working memory and an optional GPU.

mod journal;
mod offload;
mod options;
mod plan;
mod probe;
mod switch;
#[cfg(test)]
mod tests;
mod validation;

use std::ops::Range;
use std::time::Duration;
use std::{fmt, io};

pub use self::options::WorkerOptions;
pub use self::switch::{DeviceStatus, GpuSwitch};

use self::journal::Call;
use self::offload::Offload;
use self::plan::{Plan, PlanCache};
use crate::backend::cpu::{CpuBackend, CpuDecoder, Kernels, resolve_thread_count};
use crate::backend::{GpuCandidate, Result, find_gpus};
use crate::search::{
    AttentionMatrix, BeamParent, Candidate, DecoderInput, EncodedSource, EncoderDecoder,
    EncoderOutput, SearchError, TopKRequests,
};
use crate::{Device, GpuError, Interrupt, Model, TokenId};

/// The reason why a [`Worker`] could not be created.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WorkerError {
    /// [`WorkerOptions::threads`] is `Some(0)`.
    #[error("threads must be at least 1, not 0")]
    NoThreads,
    /// The operating system could not spawn a thread.
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
    /// The explicitly requested GPU cannot be used.
    #[error(transparent)]
    Gpu(GpuError),
    /// The model failed on the CPU during GPU validation.
    #[error(transparent)]
    Model(SearchError),
}

/// Runs a model on one batch at a time. Any number of workers can share a [`Model`].
///
/// Its threads are parked between calls. It retains the memory of its largest batch for reuse.
pub struct Worker {
    cpu: CpuDecoder,
    offload: Option<Offload>,
}

impl Worker {
    /// Spawns the threads. The CPU backend neither reads nor copies weights here. A GPU receives a
    /// copy of the weights and is validated against the CPU. The first [`Device::Auto`] worker
    /// for a model also times both, which can take seconds.
    pub fn new(model: &Model, options: &WorkerOptions) -> Result<Self, WorkerError> {
        let gpus = (options.device != Device::Cpu).then(|| find_gpus(options.device));
        Self::with_gpus(model, options, gpus, probe::measure_time)
    }

    fn with_gpus(
        model: &Model,
        options: &WorkerOptions,
        gpus: Option<Result<Vec<GpuCandidate>, GpuError>>,
        measure_time: impl FnMut(&mut dyn EncoderDecoder, &Model, usize) -> Result<Duration>,
    ) -> Result<Self, WorkerError> {
        if options.threads == Some(0) {
            return Err(WorkerError::NoThreads);
        }
        let (weights, threads) = (model.weights(), resolve_thread_count(options.threads));
        let cpu =
            CpuBackend::new(weights.clone(), threads, options.kernels, !options.full_output_layer);
        let cpu = CpuDecoder::new(weights, cpu.map_err(WorkerError::Thread)?);
        let mut worker = Self { cpu, offload: None };
        match gpus.map(|gpus| worker.open_gpu(model, options, gpus, measure_time)) {
            Some(Err(SearchError::Gpu(error))) => Err(WorkerError::Gpu(error)),
            Some(Err(error)) => Err(WorkerError::Model(error)),
            _ => Ok(worker),
        }
    }

    fn open_gpu(
        &mut self,
        model: &Model,
        options: &WorkerOptions,
        gpus: Result<Vec<GpuCandidate>, GpuError>,
        mut measure_time: impl FnMut(&mut dyn EncoderDecoder, &Model, usize) -> Result<Duration>,
    ) -> Result<()> {
        let measured_gpus = gpus.as_ref().ok().filter(|_| options.device == Device::Auto);
        let cache = measured_gpus.map(|gpus| PlanCache::new(model, options, gpus));
        let cached_plan = cache.as_ref().and_then(PlanCache::load_plan);
        let requested_plan = Plan([Some(options.placement); 2]);
        let offload = Offload::new(model, options, gpus, cached_plan.unwrap_or(requested_plan));
        let (switch, interrupt) = (offload.switch.clone(), &Interrupt::default());
        let get_open_device = || match switch.status() {
            DeviceStatus::Gpu(gpu) => Some(gpu.device),
            _ => None,
        };
        self.offload.insert(offload).prepare_batch(&mut self.cpu, interrupt)?;

        if let Some(cache) = cache.filter(|_| cached_plan.is_none() && get_open_device().is_some())
        {
            let plan = probe::select_plan(options.placement, |placement, batch_size| {
                self.set_plan(Plan([placement; 2]));
                measure_time(self, model, batch_size)
            })?;
            // After a GPU failure the times are the CPU's.
            if get_open_device().is_none() {
                self.set_plan(requested_plan);
                return Ok(());
            }
            cache.store_plan(plan);
            self.set_plan(plan);
            self.cpu.release_memory();
            if let Some(offload) = &mut self.offload
                && plan.get_largest_placement() != Some(options.placement)
            {
                // Reopening frees the weights that the plan does not use.
                switch.lock().status = DeviceStatus::Opening;
                offload.prepare_batch(&mut self.cpu, interrupt)?;
            }
        }
        if get_open_device() == Some(Device::Cuda) { probe::warm_up(self, model) } else { Ok(()) }
    }

    fn set_plan(&mut self, plan: Plan) {
        self.offload.iter_mut().for_each(|offload| offload.plan = plan);
    }

    /// Returns the number of threads, including the calling thread.
    pub fn thread_count(&self) -> usize {
        self.cpu.backend.thread_count()
    }

    /// Returns the SIMD kernels in use.
    pub fn kernels(&self) -> Kernels {
        self.cpu.backend.kernels()
    }

    /// Returns a thread-safe handle to query the device and to suspend or resume GPU use.
    pub fn gpu_switch(&self) -> GpuSwitch {
        let switch = self.offload.as_ref().map(|offload| offload.switch.clone());
        switch.unwrap_or_else(|| GpuSwitch::new(DeviceStatus::Cpu))
    }

    /// Calls `listener` with the cause whenever [`Device::Auto`] falls back to the CPU, and
    /// immediately if it already has.
    pub fn on_fallback(&mut self, mut listener: impl FnMut(&GpuError) + Send + 'static) {
        if let Some(offload) = &mut self.offload {
            if let DeviceStatus::FellBack(error) = offload.switch.status() {
                listener(&error);
            }
            offload.on_fallback = Box::new(listener);
        }
    }

    /// Frees the caches and working memory, which ends the current batch.
    pub fn release_memory(&mut self) {
        self.cpu.release_memory();
        self.offload.iter_mut().for_each(Offload::release_memory);
    }

    /// Returns the hidden state of input `state` of the last decoder pass, if that ran on the CPU.
    pub fn get_hidden_state(&self, state: usize) -> Option<&[f32]> {
        self.cpu.validate_state(state).ok().map(|()| self.cpu.backend.get_hidden_state(state))
    }

    /// Computes the logits of [hidden state](Self::get_hidden_state) `state` for every token.
    pub fn compute_logits(&mut self, state: usize) -> Result<Vec<f32>> {
        self.cpu.validate_state(state).map(|()| self.cpu.backend.compute_logits(state))
    }

    /// Decodes `inputs` in the CPU's current batch, and returns each layer's fraction of nonzero
    /// values after the ReLU. It is NaN for a layer that is not quantized.
    pub fn measure_relu_densities(
        &mut self,
        inputs: &[DecoderInput],
        interrupt: &Interrupt,
    ) -> Result<Vec<f32>> {
        *self.cpu.backend.relu_densities() = Some(Vec::new());
        let result = self.cpu.decode_tokens(inputs, interrupt);
        let densities = self.cpu.backend.relu_densities().take();
        result.map(|()| densities.unwrap_or_default())
    }

    /// Returns, per encoder layer, the mean fraction of attention that tokens outside `context`
    /// give to tokens outside `context`. Runs on the CPU and ends the current batch there.
    pub fn measure_current_sentence_attention(
        &mut self,
        source: &[TokenId],
        context: Range<usize>,
        interrupt: &Interrupt,
    ) -> Result<Vec<f32>> {
        self.cpu.end_batch();
        self.cpu.backend.measure_current_sentence_attention(source, context, interrupt)
    }

    fn run_with_fallback<T>(
        &mut self,
        mut operation: impl FnMut(&mut dyn EncoderDecoder) -> Result<T>,
    ) -> Result<T> {
        match &mut self.offload {
            Some(offload) => offload.run_with_fallback(&mut self.cpu, operation),
            None => operation(&mut self.cpu),
        }
    }
}

impl EncoderDecoder for Worker {
    fn encode(&mut self, sources: &[&[TokenId]], interrupt: &Interrupt) -> Result<()> {
        let Some(offload) = &mut self.offload else { return self.cpu.encode(sources, interrupt) };
        let sources = sources.iter().map(|source| source.to_vec()).collect();
        offload.begin_batch(&mut self.cpu, Call::Encode(sources), interrupt)
    }

    fn compute_encoder_output(
        &mut self,
        sentences: &[&[TokenId]],
        interrupt: &Interrupt,
    ) -> Result<Vec<EncoderOutput>> {
        let Some(offload) = &mut self.offload else {
            return self.cpu.compute_encoder_output(sentences, interrupt);
        };
        offload.compute_encoder_output(&mut self.cpu, sentences, interrupt)
    }

    fn start_from_encoder_output(
        &mut self,
        sources: &[EncodedSource],
        interrupt: &Interrupt,
    ) -> Result<()> {
        let Some(offload) = &mut self.offload else {
            return self.cpu.start_from_encoder_output(sources, interrupt);
        };
        offload.begin_batch(&mut self.cpu, Call::Start(sources.to_vec()), interrupt)
    }

    fn decode_tokens(&mut self, inputs: &[DecoderInput], interrupt: &Interrupt) -> Result<()> {
        let Some(offload) = &mut self.offload else {
            return self.cpu.decode_tokens(inputs, interrupt);
        };
        offload.run_and_record(&mut self.cpu, Call::Decode(inputs.to_vec()), Some(interrupt))
    }

    fn select_top_k(
        &mut self,
        requests: &TopKRequests,
        count: usize,
        candidates: &mut Vec<Candidate>,
    ) -> Result<()> {
        self.run_with_fallback(|decoder| decoder.select_top_k(requests, count, candidates))
    }

    fn supports_lookahead(&self, row_count: usize) -> bool {
        self.offload.as_ref().is_some_and(|offload| offload.supports_lookahead(row_count))
    }

    fn look_ahead(
        &mut self,
        requests: &TopKRequests,
        interrupt: &Interrupt,
    ) -> Result<Vec<Candidate>> {
        let Some(offload) = &mut self.offload else {
            return self.cpu.look_ahead(requests, interrupt);
        };
        offload.look_ahead(&mut self.cpu, requests, interrupt)
    }

    fn score_tokens(&mut self, tokens: &[(usize, TokenId)]) -> Result<Vec<f32>> {
        self.run_with_fallback(|decoder| decoder.score_tokens(tokens))
    }

    fn compute_attention(
        &mut self,
        row: usize,
        tokens: Range<usize>,
    ) -> Result<Vec<AttentionMatrix>> {
        self.run_with_fallback(|decoder| decoder.compute_attention(row, tokens.clone()))
    }

    fn reorder_rows(&mut self, parents: &[BeamParent]) -> Result<()> {
        let Some(offload) = &mut self.offload else { return self.cpu.reorder_rows(parents) };
        offload.run_and_record(&mut self.cpu, Call::Reorder(parents.to_vec()), None)
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Worker")
            .field("thread_count", &self.thread_count())
            .field("kernels", &self.kernels())
            .field("status", &self.gpu_switch().status())
            .finish()
    }
}
