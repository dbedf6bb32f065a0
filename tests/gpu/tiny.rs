//! Tests every call, precision and context method on tiny models with random weights.

use fastrand::Rng;
use sidetalk::internal::format::ContextLayout::{KToK, MultiEncoder};
use sidetalk::internal::format::WeightLayout::{self, Interleaved, Plain};
use sidetalk::internal::format::{Encoding, Precision};
use sidetalk::internal::network::{Extension, SegmentEncoding, SentencePositions, Untied};
use sidetalk::internal::search::{
    BeamParent, DecoderInput, EncodedSource, EncoderDecoder, InvalidRequest, LogitBias,
    SearchError, TopKRequests,
};
use sidetalk::internal::testing::TinyModel;
use sidetalk::{
    CancelHandle, Device, DeviceStatus, Interrupt, Interrupted, Model, Placement, TokenId, Worker,
    WorkerOptions,
};

use super::{build_options, create_workers, load_dequantized_model, max_abs_difference};

/// Tolerances per token log-probability. Devices differ in how they quantize matmul inputs.
const F32_TOLERANCE: f32 = 1e-3;
const QUANTIZED_TOLERANCE: f32 = 0.25;

fn build_spec(precision: Precision, layout: WeightLayout) -> TinyModel {
    TinyModel { encoding: Encoding { precision, layout }, ..TinyModel::default() }
}

/// Returns a quantized model with the head size that fused attention needs.
pub fn build_fused_spec(precision: Precision) -> TinyModel {
    TinyModel { hidden_size: 128, ..build_spec(precision, Interleaved) }
}

pub fn build_f32_spec() -> TinyModel {
    build_spec(Precision::F32, Plain)
}

/// Makes the same random calls on a GPU worker and a CPU worker, and compares all results.
struct Harness {
    workers: [Worker; 2],
    model: Model,
    rng: Rng,
    tolerance: f32,
    /// The target length of each row.
    lengths: Vec<usize>,
}

impl Harness {
    fn new(spec: &TinyModel, options: &WorkerOptions) -> Self {
        let model = spec.load().unwrap();
        let is_f32 = spec.encoding.precision == Precision::F32;
        let tolerance = if is_f32 { F32_TOLERANCE } else { QUANTIZED_TOLERANCE };
        let mut workers = create_workers(&model, options);
        if !is_f32 {
            // The CPU rounds a quantized model's activations too, which would add its own error.
            let cpu_options = WorkerOptions { device: Device::Cpu, ..options.clone() };
            workers[1] =
                Worker::new(&load_dequantized_model(spec.to_bytes()), &cpu_options).unwrap();
        }
        Self { workers, model, rng: Rng::with_seed(7), tolerance, lengths: Vec::new() }
    }

    /// Returns a non-padding token. 10% are the last token, which some tests use as the separator.
    fn random_token(&mut self) -> TokenId {
        let last = self.model.info().config.vocabulary_size as u32 - 1;
        TokenId(self.rng.u32(2..last + last / 9).min(last))
    }

    fn run_batch(&mut self, row_count: usize, max_length: usize, step_count: usize) {
        self.start_batch(row_count, max_length);
        for step in 0..step_count {
            let inputs = self.decode_tokens(if step == 0 { max_length } else { 2 });
            self.compare_top_k(inputs, [1, 4, 10][step % 3]);
            self.compare_attention();
            self.reorder_rows(row_count);
        }
    }

    fn start_batch(&mut self, row_count: usize, max_length: usize) {
        let mut source =
            |_| (0..self.rng.usize(1..=max_length)).map(|_| self.random_token()).collect();
        let sources: Vec<Vec<TokenId>> = (0..row_count).map(&mut source).collect();
        let slices = Vec::from_iter(sources.iter().map(Vec::as_slice));
        let interrupt = &Interrupt::default();
        for worker in &mut self.workers {
            if self.model.info().config.extension != Extension::ContextModule {
                worker.encode(&slices, interrupt).unwrap();
                continue;
            }
            let states = worker.compute_encoder_output(&slices, interrupt).unwrap();
            let encoded = (0..row_count).map(|row| EncodedSource {
                tokens: sources[row].clone(),
                encoder_output: states[row].clone(),
                context: states[row.saturating_sub(3)..row].to_vec(),
            });
            worker.start_from_encoder_output(&Vec::from_iter(encoded), interrupt).unwrap();
        }
        self.lengths = vec![0; row_count];
    }

    fn decode_tokens(&mut self, max_count: usize) -> usize {
        let mut inputs = Vec::new();
        for row in 0..self.lengths.len() {
            let count = self.rng.usize(1..=max_count);
            inputs.extend((0..count).map(|_| DecoderInput { row, token: self.random_token() }));
            self.lengths[row] += count;
        }
        for worker in &mut self.workers {
            worker.decode_tokens(&inputs, &Interrupt::default()).unwrap();
        }
        inputs.len()
    }

    fn compare_top_k(&mut self, state_count: usize, count: usize) {
        let mut requests = TopKRequests::default();
        for state in 0..state_count {
            let biases = (0..self.rng.usize(0..12)).map(|index| LogitBias {
                token: self.random_token(),
                amount: [f32::NEG_INFINITY, 3.0, -2.0][index % 3],
            });
            requests.push(state, Vec::from_iter(biases));
        }
        let [actual, expected] = self.workers.each_mut().map(|worker| {
            let mut candidates = Vec::new();
            worker.select_top_k(&requests, count, &mut candidates).unwrap();
            candidates
        });
        let scores = [&actual, &expected]
            .map(|candidates| Vec::from_iter(candidates.iter().map(|candidate| candidate.score)));
        self.assert_close(&scores[0], &scores[1]);

        // Near ties can be ordered differently, so both workers score the GPU's tokens.
        let selected =
            (0..).zip(&actual).map(|(index, candidate)| (index / count, candidate.token));
        let selected = Vec::from_iter(selected);
        let [gpu_scores, cpu_scores] =
            self.workers.each_mut().map(|worker| worker.score_tokens(&selected).unwrap());
        self.assert_close(&gpu_scores, &cpu_scores);
        let reported = Vec::from_iter(actual.iter().map(|candidate| candidate.log_probability));
        self.assert_close(&reported, &cpu_scores);
    }

    fn compare_attention(&mut self) {
        let row = self.rng.usize(..self.lengths.len());
        let [actual, expected] = self.workers.each_mut().map(|worker| {
            let layers = worker.compute_attention(row, 1..self.lengths[row] + 1).unwrap();
            Vec::from_iter(layers.into_iter().flat_map(|layer| layer.weights))
        });
        assert!(!actual.is_empty());
        self.assert_close(&actual, &expected);
    }

    fn reorder_rows(&mut self, max_rows: usize) {
        let parents = Vec::from_iter((0..self.rng.usize(1..=max_rows)).map(|_| {
            let row = self.rng.usize(..self.lengths.len());
            BeamParent { row, length: self.lengths[row] - self.rng.usize(0..2) }
        }));
        self.workers.iter_mut().for_each(|worker| worker.reorder_rows(&parents).unwrap());
        self.lengths = parents.iter().map(|parent| parent.length).collect();
    }

    #[track_caller]
    fn assert_close(&self, actual: &[f32], expected: &[f32]) {
        let difference = max_abs_difference(actual, expected);
        assert!(difference <= self.tolerance, "{difference} with {:?}", self.model.info());
    }
}

#[test]
fn every_precision_layout_and_placement_agrees() {
    for precision in [Precision::F32, Precision::Q8, Precision::Q4] {
        for layout in [Interleaved, Plain] {
            for placement in Placement::ALL {
                Harness::new(&build_spec(precision, layout), &build_options(placement))
                    .run_batch(3, 12, 5);
            }
        }
    }
}

#[test]
fn fused_attention_agrees() {
    let multi_encoder = MultiEncoder { turns: 3, tokens: 96, untranslated: false };
    let with_context = TinyModel { context: multi_encoder, ..build_fused_spec(Precision::Q8) };
    for spec in [build_fused_spec(Precision::Q8), build_fused_spec(Precision::Q4), with_context] {
        let mut harness = Harness::new(&spec, &build_options(Placement::Whole));
        for (row_count, max_length, step_count) in [(1, 5, 4), (3, 12, 4), (24, 50, 2)] {
            harness.run_batch(row_count, max_length, step_count);
        }
    }
}

#[test]
fn every_method_agrees() {
    let separator = TokenId(build_f32_spec().build_config().vocabulary_size as u32 - 1);
    let k_to_k = KToK { separator, turns: 3, tokens: 96, selective: false };
    let positions = SentencePositions {
        shift: 5,
        segments: Some(SegmentEncoding::Learned),
        segment_width: Some(8),
        persistent: true,
    };
    let multi_encoder = MultiEncoder { turns: 3, tokens: 96, untranslated: false };
    let specs = [
        TinyModel { untied: Untied { decoder: true, output: true }, ..build_f32_spec() },
        TinyModel { context: k_to_k, positions, ..build_f32_spec() },
        TinyModel { context: multi_encoder, ..build_f32_spec() },
    ];
    for spec in specs {
        for placement in Placement::ALL {
            Harness::new(&spec, &build_options(placement)).run_batch(6, 14, 3);
        }
    }
}

#[test]
fn caches_grow_and_graphs_are_reused_over_batches_of_any_size() {
    let mut harness = Harness::new(&build_f32_spec(), &build_options(Placement::Whole));
    let cases = [(1, 1, 2), (2, 9, 60), (40, 30, 4), (2, 9, 4), (1, 400, 2)];
    for (row_count, max_length, step_count) in cases {
        harness.run_batch(row_count, max_length, step_count);
    }
    harness.workers[0].release_memory();
    harness.run_batch(2, 9, 2);
}

#[test]
fn matrices_and_passes_are_split_to_fit_the_buffer_limit() {
    let small_buffers =
        WorkerOptions { gpu_buffer_limit: Some(2500), ..build_options(Placement::Whole) };
    for spec in
        [build_f32_spec(), build_spec(Precision::Q8, Interleaved), build_spec(Precision::Q4, Plain)]
    {
        Harness::new(&spec, &small_buffers).run_batch(3, 8, 3);
    }
}

#[test]
fn top_k_is_padded_when_too_few_tokens_are_allowed() {
    let mut harness = Harness::new(&build_f32_spec(), &build_options(Placement::Whole));
    harness.start_batch(1, 5);
    harness.decode_tokens(1);
    let (mut requests, mut candidates) = (TopKRequests::default(), Vec::new());
    requests.push(0, (0..1000).filter(|&id| id != 9).map(TokenId).map(LogitBias::ban));
    for count in [1, 3] {
        harness.workers[0].select_top_k(&requests, count, &mut candidates).unwrap();
        assert_eq!((candidates.len(), candidates[0].token), (count, TokenId(9)));
        assert!(candidates[0].score.is_finite());
        assert!(candidates[1..].iter().all(|padding| padding.score == f32::NEG_INFINITY));
    }
}

#[test]
fn invalid_and_cancelled_calls_are_errors_and_the_device_stays_usable() {
    let mut harness = Harness::new(&build_f32_spec(), &build_options(Placement::Whole));
    let (interrupt, cancel, unknown) = (Interrupt::default(), CancelHandle::new(), TokenId(9999));
    cancel.cancel();
    let cancelled = Interrupt { cancel: Some(cancel), deadline: None };
    let gpu = &mut harness.workers[0];
    assert_eq!(gpu.encode(&[&[unknown]], &interrupt), Err(SearchError::InvalidToken(unknown)));
    assert_eq!(gpu.encode(&[&[TokenId::END]], &cancelled), Err(Interrupted::Cancelled.into()));
    for (query, error) in [
        ((0, unknown), SearchError::InvalidToken(unknown)),
        ((1, TokenId::END), InvalidRequest::StateOutOfRange { state: 1, state_count: 1 }.into()),
    ] {
        gpu.encode(&[&[TokenId::END]], &interrupt).unwrap();
        gpu.decode_tokens(&[DecoderInput { row: 0, token: TokenId::END }], &interrupt).unwrap();
        assert_eq!(gpu.score_tokens(&[query]), Err(error));
    }
    harness.run_batch(2, 5, 2);
    assert!(matches!(harness.workers[0].gpu_switch().status(), DeviceStatus::Gpu(_)));
}
