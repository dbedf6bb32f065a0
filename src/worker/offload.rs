//! Routes a worker's calls to its GPU, or to the CPU if the GPU has failed or is suspended.

use super::journal::{Call, Journal};
use super::plan::Plan;
use super::validation::validate_gpu;
use super::{DeviceStatus, GpuSwitch, WorkerOptions};
use crate::backend::cpu::{CpuDecoder, resolve_thread_count};
use crate::backend::{Accelerator, GpuCandidate, Result};
use crate::search::{
    Candidate, DecoderInput, EncodedSource, EncoderDecoder, EncoderOutput, SearchError,
    TopKRequests,
};
use crate::{Device, Gpu, GpuError, Interrupt, Model, Placement, TokenId};

pub(super) struct Offload {
    pub switch: GpuSwitch,
    pub on_fallback: Box<dyn FnMut(&GpuError) + Send>,
    pub plan: Plan,
    model: Model,
    options: WorkerOptions,
    candidates: Result<Vec<GpuCandidate>, GpuError>,
    accelerator: Option<Box<dyn Accelerator>>,
    /// The calls of the current batch, while that batch runs on the GPU.
    journal: Option<Journal>,
}

impl Offload {
    pub fn new(
        model: &Model,
        options: &WorkerOptions,
        candidates: Result<Vec<GpuCandidate>, GpuError>,
        plan: Plan,
    ) -> Self {
        Self {
            switch: GpuSwitch::new(DeviceStatus::Opening),
            on_fallback: Box::new(|_| ()),
            plan,
            model: model.clone(),
            options: options.clone(),
            candidates,
            accelerator: None,
            journal: None,
        }
    }

    /// Ends the current batch, and opens the GPU if the status is `Opening`.
    pub fn prepare_batch(&mut self, cpu: &mut CpuDecoder, interrupt: &Interrupt) -> Result<()> {
        self.journal = None;
        cpu.end_batch();
        let mut state = self.switch.lock();
        if state.status != DeviceStatus::Opening {
            return Ok(());
        }
        state.was_suspended = false;
        drop(state);
        // The system may have rejected work on a device that stayed open during a suspension.
        self.accelerator = None;
        match self.open_first_valid_gpu(cpu, interrupt) {
            Ok((gpu, accelerator)) => {
                let mut state = self.switch.lock();
                if !state.was_suspended {
                    state.status = DeviceStatus::Gpu(gpu);
                    self.accelerator = Some(accelerator);
                }
                Ok(())
            }
            Err(SearchError::Gpu(error)) => self.handle_gpu_failure(error),
            Err(other) => Err(other),
        }
    }

    /// Returns the first GPU that passes validation, or the error of the last candidate.
    fn open_first_valid_gpu(
        &self,
        cpu: &mut CpuDecoder,
        interrupt: &Interrupt,
    ) -> Result<(Gpu, Box<dyn Accelerator>)> {
        let mut result = Err(GpuError::NotFound(self.options.device).into());
        let thread_count = resolve_thread_count(self.options.threads);
        let buffer_limit = self.options.gpu_buffer_limit.unwrap_or(usize::MAX);
        for GpuCandidate { gpu, open } in self.candidates.as_ref().map_err(GpuError::clone)? {
            let placement = self.plan.get_largest_placement();
            let placement = placement.ok_or_else(|| GpuError::NotFaster(gpu.to_string()))?;
            let opened = open(self.model.weights(), thread_count, buffer_limit);
            result = opened.map_err(SearchError::Gpu).and_then(|mut opened| {
                validate_gpu(&self.model, placement, &mut *opened, cpu, interrupt)?;
                Ok((gpu.clone(), opened))
            });
            cpu.release_memory();
            if !matches!(result, Err(SearchError::Gpu(_))) {
                break;
            }
        }
        result
    }

    /// Closes the GPU. Returns `error` if the device was explicitly requested and not suspended.
    fn handle_gpu_failure(&mut self, error: GpuError) -> Result<()> {
        self.accelerator = None;
        let mut state = self.switch.lock();
        if state.was_suspended {
            return Ok(());
        }
        if self.options.device != Device::Auto {
            state.status = DeviceStatus::Opening;
            return Err(error.into());
        }
        state.status = DeviceStatus::FellBack(error.clone());
        drop(state);
        (self.on_fallback)(&error);
        Ok(())
    }

    /// Runs `operation` on the GPU. Returns `None` if the caller must fall back to the CPU.
    fn try_on_gpu<T>(
        &mut self,
        operation: impl FnOnce(&mut dyn EncoderDecoder) -> Result<T>,
    ) -> Result<Option<T>> {
        self.close_if_suspended();
        let Some(gpu) = &mut self.accelerator else { return Ok(None) };
        match operation(&mut **gpu) {
            Err(SearchError::Gpu(error)) => self.handle_gpu_failure(error).map(|()| None),
            result => result.map(Some),
        }
    }

    fn close_if_suspended(&mut self) {
        if self.switch.lock().was_suspended {
            self.accelerator = None;
        }
    }

    pub fn release_memory(&mut self) {
        self.journal = None;
        self.close_if_suspended();
        self.accelerator.iter_mut().for_each(|gpu| gpu.release_memory());
    }

    pub fn compute_encoder_output(
        &mut self,
        cpu: &mut CpuDecoder,
        sentences: &[&[TokenId]],
        interrupt: &Interrupt,
    ) -> Result<Vec<EncoderOutput>> {
        self.prepare_batch(cpu, interrupt)?;
        let encode =
            |decoder: &mut dyn EncoderDecoder| decoder.compute_encoder_output(sentences, interrupt);
        if self.plan.get_placement(sentences.len()).is_none() {
            return encode(cpu);
        }
        self.try_on_gpu(encode)?.map_or_else(|| encode(cpu), Ok)
    }

    /// Starts a new batch with `call`.
    pub fn begin_batch(
        &mut self,
        cpu: &mut CpuDecoder,
        call: Call,
        interrupt: &Interrupt,
    ) -> Result<()> {
        self.prepare_batch(cpu, interrupt)?;
        match (self.plan.get_placement(call.count_rows().unwrap_or_default()), call) {
            (Some(Placement::Whole), call) => {
                self.journal = Some(Journal { calls: Vec::new(), interrupt: interrupt.clone() });
                self.run_and_record(cpu, call, Some(interrupt))
            }
            (Some(Placement::Split), Call::Encode(sources)) => {
                let slices = Vec::from_iter(sources.iter().map(Vec::as_slice));
                let outputs = self.compute_encoder_output(cpu, &slices, interrupt)?;
                let encoded = sources.into_iter().zip(outputs).map(|(tokens, encoder_output)| {
                    EncodedSource { tokens, encoder_output, context: Vec::new() }
                });
                cpu.start_from_encoder_output(&Vec::from_iter(encoded), interrupt)
            }
            (_, call) => call.run(cpu, interrupt),
        }
    }

    /// Runs `call`, which modifies the batch, and appends it to the journal.
    pub fn run_and_record(
        &mut self,
        cpu: &mut CpuDecoder,
        call: Call,
        interrupt: Option<&Interrupt>,
    ) -> Result<()> {
        if let (Some(journal), Some(interrupt)) = (&mut self.journal, interrupt) {
            journal.interrupt.clone_from(interrupt);
        }
        self.run_with_fallback(cpu, |decoder| {
            call.run(decoder, interrupt.unwrap_or(&Interrupt::default()))
        })?;
        if let Some(journal) = &mut self.journal {
            journal.calls.push(call);
        }
        Ok(())
    }

    pub fn supports_lookahead(&self, row_count: usize) -> bool {
        let gpu = self.journal.as_ref().and(self.accelerator.as_ref());
        gpu.is_some_and(|gpu| gpu.supports_lookahead(row_count))
    }

    /// Runs [`EncoderDecoder::look_ahead`], and journals the tokens that it appended.
    pub fn look_ahead(
        &mut self,
        cpu: &mut CpuDecoder,
        requests: &TopKRequests,
        interrupt: &Interrupt,
    ) -> Result<Vec<Candidate>> {
        let candidates =
            self.run_with_fallback(cpu, |decoder| decoder.look_ahead(requests, interrupt))?;
        if let Some(journal) = self.journal.as_mut().filter(|_| !candidates.is_empty()) {
            let rows = (0..journal.count_rows()).cycle();
            let appended = &candidates[..candidates.len() - journal.count_rows()];
            let inputs =
                rows.zip(appended).map(|(row, best)| DecoderInput { row, token: best.token });
            journal.calls.push(Call::Decode(inputs.collect()));
        }
        Ok(candidates)
    }

    /// Runs `operation` on the GPU. If that is unavailable, replays the batch on the CPU first.
    pub fn run_with_fallback<T>(
        &mut self,
        cpu: &mut CpuDecoder,
        mut operation: impl FnMut(&mut dyn EncoderDecoder) -> Result<T>,
    ) -> Result<T> {
        if self.journal.is_some()
            && let Some(result) = self.try_on_gpu(&mut operation)?
        {
            return Ok(result);
        }
        self.journal.take().map_or(Ok(()), |journal| journal.replay(cpu))?;
        operation(cpu)
    }
}
