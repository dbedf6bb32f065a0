//! Tests the greedy steps that run on the device, and counts the work that they cause.

use std::num::NonZero;

use sidetalk::internal::format::ContextLayout::KToK;
use sidetalk::internal::format::{Gguf, HighPrecisionRows, Precision};
use sidetalk::internal::network::{
    EMBEDDING, SegmentEncoding, SentencePositions, StackConfig, Untied,
};
use sidetalk::internal::search::{
    self, Constraints, EncoderDecoder, Hypothesis, LogitBias, PhraseBias, Request, SequenceBias,
};
use sidetalk::internal::testing::TinyModel;
use sidetalk::{Interrupt, Model, Placement, TokenId, Worker};
use sidetalk_ggml::Statistics;

use super::tiny::{build_f32_spec, build_fused_spec};
use super::{build_options, create_workers, max_abs_difference};

fn build_request(source: impl IntoIterator<Item = u32>, constraints: Constraints) -> Request {
    let mut request = Request { constraints, needs_attention: true, ..Request::default() };
    request.prompt.source = source.into_iter().map(TokenId).collect();
    request.prompt.start = vec![TokenId::END, TokenId(4)];
    request
}

fn generate_greedily(worker: &mut Worker, requests: &[Request]) -> Vec<Hypothesis> {
    search::generate(worker, requests, 1, &Interrupt::default(), &mut |_, _| {}).unwrap().concat()
}

/// Returns constraints that raise `favored`, and end the sequence after `length` tokens.
fn build_constraints(length: usize, favored: &[(TokenId, f32)]) -> Constraints {
    let create_bias = |&(token, amount)| SequenceBias {
        preceding_tokens: Vec::new(),
        skip_at_sequence_start: false,
        bias: LogitBias { token, amount },
    };
    let sequence_biases = favored.iter().chain(&[(TokenId::END, 100.0)]).map(create_bias).collect();
    Constraints { min_tokens: length, sequence_biases, ..Constraints::default() }
}

#[test]
fn outputs_and_attention_match_the_cpu_under_every_kind_of_constraint() {
    let separator = TokenId(build_f32_spec().build_config().vocabulary_size as u32 - 1);
    let context = KToK { separator, turns: 3, tokens: 96, selective: false };
    let segments = Some(SegmentEncoding::Learned);
    let positions =
        SentencePositions { shift: 5, segments, segment_width: Some(8), persistent: true };
    let specs = [
        TinyModel { untied: Untied { decoder: true, output: true }, ..build_f32_spec() },
        TinyModel { context, positions, ..build_f32_spec() },
    ];
    let phrase = PhraseBias { alternatives: vec![[20, 21, 22].map(TokenId).to_vec()], bonus: 4.0 };
    let requests = [
        build_request(10..20, build_constraints(14, &[])),
        build_request(
            30..33,
            Constraints { no_repeat_ngram_size: NonZero::new(2), ..build_constraints(17, &[]) },
        ),
        build_request(
            40..47,
            Constraints { phrase_biases: vec![phrase], ..build_constraints(9, &[]) },
        ),
        build_request(
            [50, separator.0, 51, separator.0, 52],
            Constraints {
                no_repeat_ngram_size: NonZero::new(2),
                ..build_constraints(11, &[(separator, 20.0)])
            },
        ),
        build_request(60..65, Constraints { max_tokens: 6, ..build_constraints(6, &[]) }),
    ];
    for spec in specs {
        let mut workers = create_workers(&spec.load().unwrap(), &build_options(Placement::Whole));
        for batch in requests.chunks(1).chain(requests.chunks(4)) {
            let [actual, expected] =
                workers.each_mut().map(|worker| generate_greedily(worker, batch));
            for (actual, expected) in actual.iter().zip(&expected) {
                assert_eq!(
                    (&actual.tokens, actual.is_finished),
                    (&expected.tokens, expected.is_finished)
                );
                let [actual, expected] = [actual, expected].map(|hypothesis| {
                    let attention = hypothesis.attention.iter().flat_map(|matrix| &matrix.weights);
                    Vec::from_iter(attention.chain(&hypothesis.token_log_probabilities).copied())
                });
                assert!(max_abs_difference(&actual, &expected) < 1e-3);
            }
        }
    }
}

#[test]
fn device_embedding_uses_the_high_precision_rows() {
    // The copy differs from its row, so a lookup that ignored it would change the scores.
    let (spec, token) = (build_fused_spec(Precision::Q4), TokenId(20));
    let base = spec.load().unwrap();
    let copy = Vec::from_iter((0..spec.hidden_size).map(|column| (column as f32).sin()));
    let copies =
        HighPrecisionRows::build_tensors(&format!("{EMBEDDING}.weight"), &[token.0], &copy);
    let weights = spec.generate_weights().into_iter().map(|(parameter, values)| {
        (parameter.describe_tensor(spec.encoding), parameter.encode(spec.encoding, &values).into())
    });
    let tables = base.tokenizer().list_tensors().map(|(spec, table)| (spec, table.to_vec().into()));
    let file = Gguf::from_tensors(base.info().to_metadata(), tables.chain(weights).chain(copies));
    let model = Model::from_gguf(file.unwrap()).unwrap();

    let requests = [build_request(10..20, build_constraints(6, &[(token, 50.0)]))];
    let score_tokens =
        |mut worker| generate_greedily(&mut worker, &requests).remove(0).token_log_probabilities;
    let [actual, expected] =
        create_workers(&model, &build_options(Placement::Whole)).map(score_tokens);
    let without_copy = score_tokens(Worker::new(&base, &Default::default()).unwrap());
    assert!(max_abs_difference(&actual, &expected) < 0.25);
    assert!(max_abs_difference(&without_copy, &expected) > 0.5);
}

#[test]
fn greedy_message_needs_few_kernels_and_round_trips() {
    // The node count depends on the layer count, which is that of M2M100-418M, but not on the width.
    let stack = StackConfig { layer_count: 12, head_count: 2, feed_forward_size: 96 };
    let model = TinyModel { stack, ..build_fused_spec(Precision::Q4) }.load().unwrap();
    let mut worker = Worker::new(&model, &build_options(Placement::Whole)).unwrap();
    let mut count_work = |source_length: u32, token_count: usize| {
        Statistics::take();
        let request =
            build_request(10..10 + source_length, build_constraints(token_count - 1, &[]));
        assert!(generate_greedily(&mut worker, &[request])[0].is_finished);
        Statistics::take()
    };
    let [short, long] = [12, 16].map(|token_count| count_work(20, token_count));
    let nodes_per_step = (long.kernel_nodes - short.kernel_nodes).div_ceil(4);
    println!("{nodes_per_step} kernel nodes per step; a message of 16 tokens: {long:?}");
    assert!(nodes_per_step <= 215);

    for token_count in [4, 8, 9, 13, 30] {
        let work = count_work(token_count as u32, token_count);
        assert!(work.round_trips * 4 <= token_count, "{token_count} tokens: {work:?}");
        assert_eq!(work.graph_builds, 0, "{token_count} tokens");
    }
    assert!(!worker.supports_lookahead(64));
}
