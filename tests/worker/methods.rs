//! Tests of sentence positions and the multi-encoder.

use std::slice::from_ref;

use sidetalk::internal::context::{TokenizedPair, build_window};
use sidetalk::internal::format::{ContextLayout, ContextMethod, Encoding, Precision};
use sidetalk::internal::network::{
    PositionalEncoding, SegmentEncoding, SentencePositions, Stack, TokenPosition,
};
use sidetalk::internal::search::{Constraints, EncodedSource, EncoderDecoder, Prompt, Request};
use sidetalk::internal::testing::TinyModel;
use sidetalk::{Interrupt, Kernels, Model, TokenId, Worker, WorkerOptions};

use crate::reference::ReferenceNetwork;
use crate::{PRECISIONS, create_worker, generate, score_target};

const MULTI_ENCODER: ContextLayout =
    ContextLayout::MultiEncoder { turns: 3, tokens: 96, untranslated: true };

fn separator_token() -> TokenId {
    TokenId(TinyModel::default().build_config().vocabulary_size as u32 - 1)
}

fn k_to_k() -> ContextLayout {
    ContextLayout::KToK { separator: separator_token(), turns: 2, tokens: 96, selective: false }
}

fn build_spec(context: ContextLayout, positions: &str) -> TinyModel {
    let positions = serde_json::from_str(positions).unwrap();
    with_precision(Precision::F32, &TinyModel { context, positions, ..TinyModel::default() })
}

fn with_precision(precision: Precision, spec: &TinyModel) -> TinyModel {
    TinyModel { encoding: Encoding { precision, ..spec.encoding }, ..spec.clone() }
}

pub fn list_method_specs() -> Vec<TinyModel> {
    let separator = separator_token();
    let k_to_one = ContextLayout::KToOne { separator, turns: 2, tokens: 96, untranslated: false };
    let cases = [
        (k_to_k(), "{}"),
        (k_to_k(), r#"{"shift": 7}"#),
        (k_to_k(), r#"{"shift": 7, "persistent": true}"#),
        (k_to_k(), r#"{"segments": "one-hot"}"#),
        (k_to_k(), r#"{"segments": "sinusoidal"}"#),
        (k_to_k(), r#"{"segments": "learned"}"#),
        (k_to_k(), r#"{"segments": "one-hot", "segment_width": 4}"#),
        (k_to_k(), r#"{"segments": "sinusoidal", "segment_width": 8, "persistent": true}"#),
        (k_to_k(), r#"{"segments": "learned", "segment_width": 6, "persistent": true}"#),
        (k_to_one, r#"{"shift": 3, "segments": "learned"}"#),
        (MULTI_ENCODER, "{}"),
    ];
    cases.map(|(layout, positions)| build_spec(layout, positions)).into()
}

/// Builds prompts that cycle through 0 to 3 context turns. Most test models support only 2.
pub fn build_prompts(model: &Model, count: usize) -> Vec<Prompt> {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut random_tokens =
        || Vec::from_iter((0..rng.usize(1..12)).map(|_| TokenId(rng.u32(4..100))));
    let prompt = |index: usize| {
        let pair = |turn| TokenizedPair {
            source: random_tokens(),
            target: random_tokens(),
            written_in_target: turn == 1,
        };
        let context = Vec::from_iter((0..index % 4).map(pair));
        let window =
            build_window(model.info().context.with_max_turns(3), &context, &random_tokens());
        model.build_windowed_prompt("en".parse().unwrap(), "de".parse().unwrap(), window).unwrap()
    };
    (0..count).map(prompt).collect()
}

#[test]
fn positions_and_encodings_match_hand_computed_values() {
    let positions = r#"{"shift": 10, "segments": "one-hot", "segment_width": 4}"#;
    let config = build_spec(k_to_k(), positions).build_config();
    let (token, separator) = (TokenId(5), separator_token());
    let source = [token, separator, token, token, separator, token];
    let list_positions = |stack, tokens: &[TokenId]| {
        let positions = config.list_positions(stack, &source, tokens);
        Vec::from_iter(positions.map(|position| (position.position, position.segment)))
    };
    let expected = [(0, 2), (1, 2), (12, 1), (13, 1), (14, 1), (25, 0)];
    assert_eq!(list_positions(Stack::Encoder, &source), expected);
    // Separators beyond the source's sentence count are ordinary tokens.
    let expected = [(0, 2), (11, 1), (22, 0), (23, 0)];
    assert_eq!(list_positions(Stack::Decoder, &[separator, separator, separator, token]), expected);

    let mut encoder = PositionalEncoding::new(&config, None).unwrap();
    let encoding = encoder.compute_vector(TokenPosition { position: 12, segment: 1 });
    // The sine and cosine of 14 and of 14 / 10000, with 30 channels per function.
    for (channel, expected) in [(0, 0.990_607), (29, 0.0014), (30, 0.136_737), (59, 0.999_999)] {
        assert!((encoding[channel] - expected).abs() < 1e-5, "{channel}: {}", encoding[channel]);
    }
    assert_eq!(encoding[60..], [0.0, 1.0, 0.0, 0.0]);
}

#[test]
fn every_method_matches_the_reference_at_every_precision() {
    let target = [20, 31, 7, 55].map(TokenId);
    let mut totals: Vec<f64> = Vec::new();
    for spec in list_method_specs() {
        let prompts = build_prompts(&spec.load().unwrap(), 8);
        let mut reference = ReferenceNetwork::new(&spec);
        let expected =
            Vec::from_iter(prompts.iter().map(|prompt| reference.score_target(prompt, &target)));
        for (precision, tolerance) in PRECISIONS.into_iter().zip([1e-5, 0.015, 0.15]) {
            let model = with_precision(precision, &spec).load().unwrap();
            for (prompt, expected) in prompts.iter().zip(&expected) {
                let score = f64::from(score_target(&model, prompt, &target));
                let error = (score / expected - 1.0).abs();
                assert!(error < tolerance, "{spec:?} {precision}: {score}, expected {expected}");
            }
        }
        // Distinct totals show that no method is ignored by both implementations.
        let total = expected.iter().sum::<f64>();
        assert!(totals.iter().all(|other| (other - total).abs() > 0.01), "{spec:?}");
        totals.push(total);
    }
}

#[test]
fn output_is_bit_identical_across_kernels_batches_and_drafts() {
    for spec in list_method_specs().into_iter().rev().take(3) {
        let model = with_precision(Precision::Q8, &spec).load().unwrap();
        let constraints = Constraints { max_tokens: 5, ..Constraints::default() };
        let request =
            |prompt| Request { prompt, constraints: constraints.clone(), ..Request::default() };
        let mut requests = Vec::from_iter(build_prompts(&model, 24).into_iter().map(request));
        for beam_size in [3, 1] {
            let generate_alone = |batch| generate(&mut create_worker(&model), batch, beam_size);
            let expected = Vec::from_iter(requests.chunks(1).flat_map(generate_alone));
            // A rejected separator in the draft must not shift later positions.
            for (request, results) in requests.iter_mut().zip(&expected) {
                let accepted = results[0].tokens.iter().take(2).copied();
                request.draft = accepted.chain([separator_token(); 2]).collect();
            }
            for kernels in Kernels::available() {
                let options = WorkerOptions { kernels, ..WorkerOptions::default() };
                let mut worker = Worker::new(&model, &options).unwrap();
                let actual = generate(&mut worker, &requests, beam_size);
                assert_eq!(actual, expected, "{spec:?} {kernels}");
            }
        }
    }
}

#[test]
fn attention_fraction_matches_the_reference() {
    let spec = build_spec(k_to_k(), r#"{"shift": 7}"#);
    let (model, interrupt) = (spec.load().unwrap(), Interrupt::default());
    let source = build_prompts(&model, 3).remove(2).source;
    let context = 1..source.iter().rposition(|&token| token == separator_token()).unwrap() + 1;
    let current_indices = || (0..source.len()).filter(|token| !context.contains(token));
    let mut reference = ReferenceNetwork::new(&spec);
    reference.encode(&source);

    let mut worker = create_worker(&model);
    let mut measure =
        |context| worker.measure_current_sentence_attention(&source, context, &interrupt);
    let fractions = measure(context.clone()).unwrap();
    assert_eq!(fractions.len(), spec.stack.layer_count);
    let layers = reference.attention.chunks(spec.stack.head_count);
    for (fraction, heads) in fractions.into_iter().zip(layers) {
        let rows = heads.iter().flat_map(|head| current_indices().map(|query| &head[query]));
        let total_weight: f64 =
            rows.flat_map(|weights| current_indices().map(|key| weights[key])).sum();
        let expected = total_weight / (heads.len() * current_indices().count()) as f64;
        assert!((f64::from(fraction) - expected).abs() < 1e-5, "{fraction}, not {expected}");
    }
    assert_eq!(measure(1..1), Ok(vec![1.0; 2]));
    assert!(measure(0..source.len()).is_err() && measure(1..source.len() + 1).is_err());
}

#[test]
fn invalid_encoder_outputs_are_rejected() {
    let interrupt = Interrupt::default();
    let [sentence_model, multi_encoder] = [ContextLayout::Sentence, MULTI_ENCODER]
        .map(|layout| build_spec(layout, "{}").load().unwrap());
    let tokens = vec![TokenId(5), TokenId::END];
    let mut worker = create_worker(&multi_encoder);
    let states = worker.compute_encoder_output(&[&tokens], &interrupt).unwrap().remove(0);
    let valid =
        EncodedSource { tokens, encoder_output: states.clone(), context: vec![states.clone()] };
    let is_accepted = |model, source: &EncodedSource| {
        create_worker(model).start_from_encoder_output(from_ref(source), &interrupt).is_ok()
    };
    assert!(is_accepted(&multi_encoder, &valid) && !is_accepted(&sentence_model, &valid));
    for source in [
        EncodedSource { encoder_output: states[1..].into(), ..valid.clone() },
        EncodedSource { tokens: Vec::new(), encoder_output: [].into(), ..valid.clone() },
        EncodedSource { context: vec![states[1..].into()], ..valid.clone() },
        EncodedSource { context: vec![[].into()], ..valid.clone() },
        EncodedSource { context: vec![states.clone(); 1000], ..valid.clone() },
    ] {
        assert!(!is_accepted(&multi_encoder, &source));
    }
}

#[test]
fn unknown_method_fields_fail_to_deserialize() {
    let positions =
        SentencePositions { segments: Some(SegmentEncoding::OneHot), ..Default::default() };
    let method = ContextMethod::new(k_to_k(), positions);
    let stored = serde_json::json!(method);
    assert!(serde_json::from_value::<ContextLayout>(stored.clone()).is_err());
    assert_eq!(serde_json::from_value(stored.clone()).ok(), Some(method));
    let mut extended = stored;
    extended["positions"]["rotary"] = true.into();
    assert!(serde_json::from_value::<ContextMethod>(extended).is_err());
}

#[test]
fn invalid_position_settings_give_specific_errors() {
    let config = TinyModel::default().build_config();
    for (layout, positions, expected_message) in [
        (ContextLayout::Sentence, r#"{"shift": 1}"#, "need the layout"),
        (MULTI_ENCODER, r#"{"persistent": true}"#, "need the layout"),
        (k_to_k(), r#"{"shift": 257}"#, "shift must be 0 to 256"),
        (k_to_k().with_max_turns(33), r#"{"shift": 1}"#, "at most 32"),
        (k_to_k(), r#"{"segment_width": 4}"#, "needs `segments`"),
        (k_to_k(), r#"{"segments": "learned", "segment_width": 5}"#, "even"),
        (k_to_k(), r#"{"segments": "learned", "segment_width": 62}"#, "4 to 60"),
        (
            k_to_k().with_max_turns(4),
            r#"{"segments": "one-hot", "segment_width": 4}"#,
            "do not fit",
        ),
    ] {
        let method = ContextMethod::new(layout, serde_json::from_str(positions).unwrap());
        let error = method.apply_to_config(config).unwrap_err().to_string();
        assert!(error.contains(expected_message), "{error}");
    }
}
