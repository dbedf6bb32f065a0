//! Tests of CPU fallback, with a mock GPU that wraps a CPU worker and injects faults.

use std::iter::zip;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use super::*;
use crate::Device::{Auto, Vulkan};
use crate::GpuError::ValidationFailed;
use crate::backend::Accelerator;
use crate::search::{self, Constraints, Hypothesis, Request};
use crate::testing::TinyModel;
use crate::{Gpu, Placement};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    /// The call returns an error.
    Error,
    /// GPU use is suspended and the call returns an error.
    Rejected,
    /// Like `Rejected`, but GPU use is resumed before the error is returned.
    RejectedThenResumed,
    /// GPU use is suspended and the call succeeds.
    SuspendedWithoutError,
    WrongWeights,
    /// The encoder output is correct, but every log-probability is 0.
    WrongProbabilities,
    /// The log-probabilities are correct, but the tokens are not the top k.
    WrongTokens,
}

#[derive(Default)]
struct MockState {
    call_count: AtomicUsize,
    /// The 1-based index of the call at which an error or suspension is injected.
    failing_call: AtomicUsize,
    row_count: AtomicUsize,
    switch: OnceLock<GpuSwitch>,
}

struct MockGpu(Worker, Fault, Arc<MockState>);

impl MockGpu {
    fn inject_fault(&mut self) -> Result<&mut Worker> {
        let Self(worker, fault, mock) = self;
        let call = mock.call_count.fetch_add(1, Ordering::Relaxed) + 1;
        if call == mock.failing_call.load(Ordering::Relaxed) {
            if *fault != Fault::Error {
                mock.switch.get().unwrap().leave();
            }
            if *fault == Fault::RejectedThenResumed {
                mock.switch.get().unwrap().resume();
            }
            if *fault != Fault::SuspendedWithoutError {
                return Err(GpuError::Failed("device lost".into()).into());
            }
        }
        Ok(worker)
    }
}

impl Accelerator for MockGpu {
    fn release_memory(&mut self) {}
}

impl EncoderDecoder for MockGpu {
    fn encode(&mut self, sources: &[&[TokenId]], interrupt: &Interrupt) -> Result<()> {
        self.2.row_count.store(sources.len(), Ordering::Relaxed);
        self.inject_fault()?.encode(sources, interrupt)
    }

    fn compute_encoder_output(
        &mut self,
        sentences: &[&[TokenId]],
        interrupt: &Interrupt,
    ) -> Result<Vec<EncoderOutput>> {
        self.inject_fault()?.compute_encoder_output(sentences, interrupt)
    }

    fn decode_tokens(&mut self, inputs: &[DecoderInput], interrupt: &Interrupt) -> Result<()> {
        self.inject_fault()?.decode_tokens(inputs, interrupt)
    }

    fn select_top_k(
        &mut self,
        requests: &TopKRequests,
        count: usize,
        candidates: &mut Vec<Candidate>,
    ) -> Result<()> {
        let inner_count = if self.1 == Fault::WrongTokens { 64 } else { count };
        self.inject_fault()?.select_top_k(requests, inner_count, candidates)?;
        let tails = candidates.chunks(inner_count).flat_map(|row| &row[inner_count - count..]);
        *candidates = tails.copied().collect();
        for candidate in candidates.iter_mut().filter(|_| self.1 == Fault::WrongProbabilities) {
            (candidate.log_probability, candidate.score) = (0.0, 0.0);
        }
        Ok(())
    }

    fn supports_lookahead(&self, _: usize) -> bool {
        true
    }

    /// Takes two steps.
    fn look_ahead(
        &mut self,
        requests: &TopKRequests,
        interrupt: &Interrupt,
    ) -> Result<Vec<Candidate>> {
        let row_count = self.2.row_count.load(Ordering::Relaxed);
        let worker = self.inject_fault()?;
        let (mut step_requests, mut best) = (TopKRequests::default(), [Vec::new(), Vec::new()]);
        requests
            .iter()
            .take(row_count)
            .for_each(|(state, biases)| step_requests.push(state, biases.to_vec()));
        worker.select_top_k(&step_requests, 1, &mut best[0])?;
        let inputs = zip(0.., &best[0]).map(|(row, best)| DecoderInput { row, token: best.token });
        worker.decode_tokens(&Vec::from_iter(inputs), interrupt)?;
        step_requests.clear();
        for (row, (_, biases)) in requests.iter().skip(row_count).take(row_count).enumerate() {
            step_requests.push(row, biases.to_vec());
        }
        worker.select_top_k(&step_requests, 1, &mut best[1])?;
        Ok(best.concat())
    }

    fn score_tokens(&mut self, tokens: &[(usize, TokenId)]) -> Result<Vec<f32>> {
        self.inject_fault()?.score_tokens(tokens)
    }

    fn compute_attention(
        &mut self,
        row: usize,
        tokens: Range<usize>,
    ) -> Result<Vec<AttentionMatrix>> {
        self.inject_fault()?.compute_attention(row, tokens)
    }

    fn reorder_rows(&mut self, parents: &[BeamParent]) -> Result<()> {
        self.2.row_count.store(parents.len(), Ordering::Relaxed);
        self.inject_fault()?.reorder_rows(parents)
    }
}

fn create_cpu_worker(seed: u64) -> Worker {
    let model = TinyModel { seed, ..TinyModel::default() }.load().unwrap();
    Worker::new(&model, &WorkerOptions { threads: Some(1), ..Default::default() }).unwrap()
}

/// Creates a worker with one mock GPU per fault. Each GPU's name is its fault.
fn create_worker(
    faults: &[Fault],
    device: Device,
    placement: Placement,
) -> Result<(Worker, Arc<MockState>), WorkerError> {
    let options = WorkerOptions { threads: Some(1), device, placement, ..Default::default() };
    let times = if placement == Placement::Whole { &[4, 2, 1, 4, 2, 1][..] } else { &[2, 1, 2, 1] };
    create_timed_worker(faults, &options, times)
}

/// `times` are the probe's results in seconds: CPU, split and whole for a message, then for a batch.
fn create_timed_worker(
    faults: &[Fault],
    options: &WorkerOptions,
    times: &[u64],
) -> Result<(Worker, Arc<MockState>), WorkerError> {
    let mock = Arc::<MockState>::default();
    let to_candidate = |&fault: &Fault| {
        let (name, mock) = (format!("{fault:?}"), mock.clone());
        let gpu = Gpu { device: Vulkan, name, memory_mb: 1, is_integrated: false };
        let seed = u64::from(fault == Fault::WrongWeights);
        let create_mock = move || Box::new(MockGpu(create_cpu_worker(seed), fault, mock.clone()));
        GpuCandidate { gpu, open: Box::new(move |_, _, _| Ok(create_mock())) }
    };
    let model = TinyModel::default().load().unwrap();
    let (gpus, mut times) = (Some(Ok(faults.iter().map(to_candidate).collect())), times.iter());
    let worker = Worker::with_gpus(&model, options, gpus, |_, _, _| {
        Ok(Duration::from_secs(*times.next().unwrap()))
    })?;
    mock.switch.set(worker.gpu_switch()).unwrap();
    mock.call_count.store(0, Ordering::Relaxed);
    Ok((worker, mock))
}

type Results = (Vec<Vec<Hypothesis>>, Vec<Vec<Hypothesis>>, Vec<f32>, Vec<AttentionMatrix>);

/// Runs greedy search with a draft, beam search, target scoring and forced attention.
fn run_searches(worker: &mut Worker) -> Result<Results> {
    let requests = [3, 5].map(|length| {
        let tokens = Vec::from_iter((10..10 + length).map(TokenId));
        let mut request = Request { draft: tokens.clone(), ..Request::default() };
        (request.prompt.source, request.prompt.start) = (tokens, vec![TokenId::END]);
        request.constraints = Constraints { max_tokens: length as usize, ..Constraints::default() };
        request
    });
    let interrupt = &Interrupt::default();
    let mut generate =
        |beam_size| search::generate(worker, &requests, beam_size, interrupt, &mut |_, _| {});
    let (greedy, beams, Request { prompt, draft, .. }) = (generate(1)?, generate(3)?, &requests[0]);
    let scores = search::score_targets(worker, prompt, std::slice::from_ref(draft), interrupt)?;
    let mut attention =
        search::compute_forced_attention(worker, &[(prompt.clone(), draft)], interrupt)?;
    Ok((greedy, beams, scores, attention.remove(0)))
}

#[test]
fn fallback_at_any_call_gives_the_cpu_result() {
    let expected = run_searches(&mut create_cpu_worker(0)).unwrap();
    let device_lost = DeviceStatus::FellBack(GpuError::Failed("device lost".into()));
    let cases = [
        (Auto, Fault::Error, device_lost),
        (Vulkan, Fault::Rejected, DeviceStatus::Suspended),
        (Vulkan, Fault::SuspendedWithoutError, DeviceStatus::Suspended),
    ];
    for (device, fault, status) in cases {
        for placement in Placement::ALL {
            let (mut worker, mock) = create_worker(&[fault], device, placement).unwrap();
            assert_eq!(run_searches(&mut worker).unwrap(), expected);
            let call_count = mock.call_count.load(Ordering::Relaxed);
            assert!(call_count >= if placement == Placement::Whole { 25 } else { 3 });
            for call in 1..=call_count {
                let (mut worker, mock) = create_worker(&[fault], device, placement).unwrap();
                mock.failing_call.store(call, Ordering::Relaxed);
                assert_eq!(run_searches(&mut worker).unwrap(), expected, "{fault:?} at {call}");
                assert_eq!(worker.gpu_switch().status(), status);
                assert_eq!(mock.call_count.load(Ordering::Relaxed), call);
            }
        }
    }
}

#[test]
fn fallback_reports_its_cause_and_the_gpu_can_be_resumed() {
    let (mut worker, mock) = create_worker(&[Fault::Error], Auto, Placement::Whole).unwrap();
    let reasons = Arc::new(Mutex::new(Vec::new()));
    let recorded_reasons = reasons.clone();
    worker.on_fallback(move |error| recorded_reasons.lock().unwrap().push(error.to_string()));
    mock.failing_call.store(4, Ordering::Relaxed);
    let expected = run_searches(&mut worker).unwrap();
    assert_eq!(*reasons.lock().unwrap(), ["the GPU failed: device lost"]);

    worker.gpu_switch().resume();
    assert_eq!(run_searches(&mut worker).unwrap(), expected);
    assert!(matches!(worker.gpu_switch().status(), DeviceStatus::Gpu(_)));
}

#[test]
fn error_during_suspension_is_not_a_device_failure() {
    let (mut worker, mock) =
        create_worker(&[Fault::RejectedThenResumed], Vulkan, Placement::Whole).unwrap();
    mock.failing_call.store(4, Ordering::Relaxed);
    assert_eq!(run_searches(&mut worker), run_searches(&mut create_cpu_worker(0)));
    assert!(matches!(worker.gpu_switch().status(), DeviceStatus::Gpu(_)));
}

#[test]
fn failure_of_an_explicit_device_is_an_error_and_the_device_is_reopened() {
    let (mut worker, mock) = create_worker(&[Fault::Error], Vulkan, Placement::Whole).unwrap();
    mock.failing_call.store(4, Ordering::Relaxed);
    assert!(matches!(run_searches(&mut worker), Err(SearchError::Gpu(GpuError::Failed(_)))));
    assert_eq!(run_searches(&mut worker), run_searches(&mut create_cpu_worker(0)));
    assert!(matches!(worker.gpu_switch().status(), DeviceStatus::Gpu(_)));
}

#[test]
fn gpu_that_fails_validation_is_never_used() {
    let cases = [
        (Fault::WrongWeights, Placement::Split),
        (Fault::WrongWeights, Placement::Whole),
        (Fault::WrongProbabilities, Placement::Whole),
        (Fault::WrongTokens, Placement::Whole),
    ];
    for (fault, placement) in cases {
        let error = create_worker(&[fault], Vulkan, placement).err();
        assert!(matches!(error, Some(WorkerError::Gpu(ValidationFailed(_)))), "{fault:?}");

        let (mut worker, _) = create_worker(&[fault], Auto, placement).unwrap();
        let status = worker.gpu_switch().status();
        assert!(matches!(status, DeviceStatus::FellBack(ValidationFailed(_))));
        assert_eq!(run_searches(&mut worker), run_searches(&mut create_cpu_worker(0)));

        let (worker, _) = create_worker(&[fault, Fault::Error], Auto, placement).unwrap();
        let status = worker.gpu_switch().status();
        assert!(matches!(status, DeviceStatus::Gpu(gpu) if gpu.name == "Error"));
    }
}

/// Returns options with their own entry in the process-wide cache of plans.
fn build_auto_options(cache_entry: usize) -> WorkerOptions {
    let gpu_buffer_limit = Some(cache_entry);
    WorkerOptions { threads: Some(1), device: Auto, gpu_buffer_limit, ..Default::default() }
}

#[test]
fn auto_runs_each_batch_size_where_it_was_measured_fastest() {
    // The number of GPU calls for one pass is 0 on the CPU, 1 if split, and 2 if whole.
    let cases = [
        ([100, 200, 300, 100, 50, 20], [0, 2]),
        ([100, 50, 49, 100, 95, 99], [1, 0]),
        ([100, 200, 50, 100, 50, 60], [2, 1]),
    ];
    for (index, (times, expected)) in cases.iter().enumerate() {
        // The second worker has no times to measure, so it must use the cached plan.
        for times in [&times[..], &[]] {
            let (mut worker, mock) =
                create_timed_worker(&[Fault::Error], &build_auto_options(index), times).unwrap();
            let call_counts = [1, 5].map(|batch_size| {
                let (interrupt, token) = (&Interrupt::default(), TokenId::END);
                worker.encode(&vec![&[token][..]; batch_size], interrupt).unwrap();
                worker.decode_tokens(&[DecoderInput { row: 0, token }], interrupt).unwrap();
                mock.call_count.swap(0, Ordering::Relaxed)
            });
            assert_eq!(call_counts, *expected);
        }
    }
}

#[test]
fn auto_closes_a_gpu_that_is_not_faster_and_stores_the_plan() {
    let directory = tempfile::tempdir().unwrap();
    let probe_cache = directory.path().join("probes");
    let options =
        WorkerOptions { probe_cache: Some(probe_cache.clone()), ..build_auto_options(100) };
    let (mut worker, mock) = create_timed_worker(&[Fault::Error], &options, &[1; 6]).unwrap();
    let status = DeviceStatus::FellBack(GpuError::NotFaster("Error (vulkan)".into()));
    assert_eq!(worker.gpu_switch().status(), status);
    worker.gpu_switch().resume();
    assert_eq!(run_searches(&mut worker), run_searches(&mut create_cpu_worker(0)));
    assert_eq!(
        (worker.gpu_switch().status(), mock.call_count.load(Ordering::Relaxed)),
        (status, 0)
    );
    let file = std::fs::read_dir(probe_cache).unwrap().next().unwrap().unwrap();
    assert_eq!(std::fs::read_to_string(file.path()).unwrap(), "cpu cpu");
}
