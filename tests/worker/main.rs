//! Tests of the CPU backend on tiny models with random weights.

use sidetalk::internal::benchmark::Workload;
use sidetalk::internal::format::WeightLayout::{self, Interleaved, Plain};
use sidetalk::internal::format::{Encoding, Precision};
use sidetalk::internal::network::StackConfig;
use sidetalk::internal::search::{
    self, BeamParent, Constraints, DecoderInput, EncoderDecoder, Hypothesis, Prompt, Request,
    SearchError, TopKRequests,
};
use sidetalk::internal::testing::TinyModel;
use sidetalk::{
    CancelHandle, Interrupt, Interrupted, Kernels, Model, TokenId, Worker, WorkerError,
    WorkerOptions,
};

mod allocations;
mod attention;
mod methods;
mod reference;

const PRECISIONS: [Precision; 3] = [Precision::F32, Precision::Q8, Precision::Q4];

fn build_tiny_model(precision: Precision, layout: WeightLayout) -> Model {
    TinyModel { encoding: Encoding { precision, layout }, ..TinyModel::default() }.load().unwrap()
}

fn create_worker(model: &Model) -> Worker {
    Worker::new(model, &WorkerOptions::default()).unwrap()
}

fn create_worker_with_threads(model: &Model, threads: usize) -> Result<Worker, WorkerError> {
    Worker::new(model, &WorkerOptions { threads: Some(threads), ..Default::default() })
}

fn build_requests(model: &Model, count: usize) -> Vec<Request> {
    let mut rng = fastrand::Rng::with_seed(9);
    let mut random_tokens =
        |limit| Vec::from_iter((0..rng.usize(0..limit)).map(|_| TokenId(rng.u32(4..100))));
    let [from, to] = ["en", "de"].map(|code| code.parse().unwrap());
    let request = |index: usize| {
        let mut prompt = model.build_prompt(from, to, &random_tokens(40)).unwrap();
        prompt.prefix = random_tokens(5);
        let constraints = Constraints { max_tokens: 2 + index % 7, ..Constraints::default() };
        Request { prompt, constraints, ..Request::default() }
    };
    (0..count).map(request).collect()
}

fn generate(worker: &mut Worker, requests: &[Request], beam_size: usize) -> Vec<Vec<Hypothesis>> {
    search::generate(worker, requests, beam_size, &Interrupt::default(), &mut |_, _| {}).unwrap()
}

fn score_target(model: &Model, prompt: &Prompt, target: &[TokenId]) -> f32 {
    let (mut worker, interrupt) = (create_worker(model), Interrupt::default());
    search::score_targets(&mut worker, prompt, &[target.to_vec()], &interrupt).unwrap()[0]
}

fn compute_scores(model: &Model) -> Vec<f32> {
    let target = model.tokenizer().encode("die Sie ist");
    let requests = build_requests(model, 6);
    requests.iter().map(|request| score_target(model, &request.prompt, &target)).collect()
}

#[test]
fn output_is_bit_identical_across_kernels_threads_layouts_and_batches() {
    for precision in PRECISIONS {
        let model = build_tiny_model(precision, Interleaved);
        // 34 requests need two encoder passes and, at beam size 3, two output layer groups.
        let requests = build_requests(&model, 34);
        for beam_size in [1, 3] {
            let mut sequential_worker = create_worker_with_threads(&model, 1).unwrap();
            let generate_alone = |batch| generate(&mut sequential_worker, batch, beam_size);
            let expected = Vec::from_iter(requests.chunks(1).flat_map(generate_alone));
            for kernels in Kernels::available() {
                let options = WorkerOptions { threads: Some(4), kernels, ..Default::default() };
                let mut worker = Worker::new(&model, &options).unwrap();
                let actual = generate(&mut worker, &requests, beam_size);
                assert_eq!(actual, expected, "{precision} {kernels}");
            }
            let mut plain_worker = create_worker(&build_tiny_model(precision, Plain));
            assert_eq!(generate(&mut plain_worker, &requests, beam_size), expected);
        }
    }
}

#[test]
fn quantized_scores_approximate_f32_scores() {
    // The second shape has a partial block in the feed-forward layer and a padded head size.
    for (hidden_size, head_count, feed_forward_size) in [(128, 2, 64), (96, 4, 50)] {
        let load_model = |precision| {
            let encoding = Encoding { precision, layout: Interleaved };
            let stack = StackConfig { layer_count: 1, head_count, feed_forward_size };
            TinyModel { encoding, hidden_size, stack, ..TinyModel::default() }.load().unwrap()
        };
        let exact = compute_scores(&load_model(Precision::F32));
        for (precision, tolerance) in [(Precision::Q8, 0.015), (Precision::Q4, 0.15)] {
            for (score, exact) in compute_scores(&load_model(precision)).into_iter().zip(&exact) {
                let relative_error = (score / exact - 1.0).abs();
                assert!(relative_error < tolerance, "{precision}: {score}, expected {exact}");
            }
        }
    }
}

#[test]
fn drafts_and_scoring_match_stepwise_decoding() {
    for precision in PRECISIONS {
        let model = build_tiny_model(precision, Interleaved);
        let mut worker = create_worker(&model);
        for mut request in build_requests(&model, 8) {
            let expected = generate(&mut worker, &[request.clone()], 1);
            let Hypothesis { tokens, log_probability, is_finished, .. } = expected[0][0].clone();
            request.draft = [&tokens[..tokens.len() / 2], &[TokenId(7); 3]].concat();
            assert_eq!(generate(&mut worker, &[request.clone()], 1), expected);

            let state_count = tokens.len() + 1;
            let interrupt = Interrupt::default();
            let total = search::score_targets(&mut worker, &request.prompt, &[tokens], &interrupt)
                .unwrap()[0];
            let end_score = worker.score_tokens(&[(state_count - 1, TokenId::END)]).unwrap()[0];
            let end_score = if is_finished { 0.0 } else { end_score };
            assert!((total - end_score - log_probability).abs() < 1e-3);
        }
    }
}

#[test]
fn invalid_calls_are_errors_and_the_worker_stays_usable() {
    let model = build_tiny_model(Precision::Q8, Interleaved);
    let (mut worker, interrupt) = (create_worker(&model), Interrupt::default());
    let requests = build_requests(&model, 3);
    let expected = generate(&mut worker, &requests, 2);
    let cancelled = Interrupt { cancel: Some(CancelHandle::new()), deadline: None };
    cancelled.cancel.iter().for_each(CancelHandle::cancel);
    let mut unknown_state = TopKRequests::default();
    unknown_state.push(9, []);
    let input = |row, token| [DecoderInput { row, token }];

    type InvalidCall<'a> = &'a dyn Fn(&mut Worker) -> Result<(), SearchError>;
    let invalid_calls: [InvalidCall<'_>; 12] = [
        &|worker| worker.encode(&[&[]], &interrupt),
        &|worker| worker.encode(&[&[TokenId::END; 1025]], &interrupt),
        &|worker| worker.encode(&[&[TokenId(u32::MAX)]], &interrupt),
        &|worker| worker.decode_tokens(&input(0, TokenId::PAD), &interrupt),
        &|worker| worker.decode_tokens(&input(1, TokenId::END), &interrupt),
        &|worker| worker.decode_tokens(&input(0, TokenId::END), &cancelled),
        &|worker| worker.reorder_rows(&[BeamParent { row: 0, length: 2 }]),
        &|worker| worker.select_top_k(&unknown_state, 1, &mut Vec::new()),
        &|worker| worker.select_top_k(&TopKRequests::default(), usize::MAX, &mut Vec::new()),
        &|worker| worker.score_tokens(&[(0, TokenId(9999))]).map(drop),
        &|worker| worker.compute_logits(usize::MAX).map(drop),
        &|worker| {
            worker.release_memory();
            worker.decode_tokens(&input(0, TokenId::END), &interrupt)
        },
    ];
    for (index, call) in invalid_calls.iter().enumerate() {
        worker.encode(&[&[TokenId::END]], &interrupt).unwrap();
        worker.decode_tokens(&input(0, TokenId::END), &interrupt).unwrap();
        assert!(call(&mut worker).is_err(), "call {index}");
        // Continuing a failed batch must not panic.
        let _ = worker.decode_tokens(&input(0, TokenId::END), &interrupt);
        assert_eq!(generate(&mut worker, &requests, 2), expected);
    }
    assert_eq!(worker.encode(&[&[TokenId::END]], &cancelled), Err(Interrupted::Cancelled.into()));
    assert!(worker.decode_tokens(&input(0, TokenId::END), &interrupt).is_err());
    assert!(create_worker_with_threads(&model, 0).is_err());
}

#[test]
fn benchmark_measures_every_workload() {
    let model = build_tiny_model(Precision::Q4, Interleaved);
    let (mut worker, interrupt) = (create_worker(&model), Interrupt::default());
    for workload in Workload::ALL {
        let timing = workload.measure_latency(&model, &mut worker, 2, &interrupt).unwrap();
        let tokens = timing.tokens_per_second * timing.median_ms / 1e3;
        assert_eq!(tokens.round(), if workload == Workload::Bulk { 512.0 } else { 16.0 });
        assert!(timing.median_ms <= timing.slowest_ms);
    }
}
