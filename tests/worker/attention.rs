//! Tests of cross-attention and word alignment.

use std::iter::zip;

use sidetalk::internal::alignment::{WordAlignment, align_words};
use sidetalk::internal::format::{AlignmentLayers, AlignmentStep, Precision, PromptLayout};
use sidetalk::internal::search::{
    AttentionMatrix, EncoderDecoder, LogitBias, Request, SequenceBias, compute_forced_attention,
};
use sidetalk::{Interrupt, Model, TokenId};

use crate::methods::{build_prompts, list_method_specs};
use crate::reference::ReferenceNetwork;
use crate::{Interleaved, build_requests, build_tiny_model, create_worker, generate};

fn select_layers(model: &Model, layers: AlignmentLayers) -> Result<Model, sidetalk::ModelError> {
    let mut info = model.info().clone();
    info.alignment_layers = Some(layers);
    model.with_info(info)
}

fn align_pairs(model: &Model, pairs: &[(&str, &str)]) -> Vec<Option<WordAlignment>> {
    let ([from, to], interrupt) = (["en", "de"].map(str::parse), Interrupt::default());
    align_words(model, &mut create_worker(model), pairs, from.unwrap(), to.unwrap(), &interrupt)
        .unwrap()
}

#[test]
fn attention_matches_the_reference_for_every_method_and_step() {
    for spec in list_method_specs() {
        for (step, lag) in [(AlignmentStep::Output, 1), (AlignmentStep::Input, 0)] {
            let layers = AlignmentLayers { first: 1, count: 1, step };
            let model = select_layers(&spec.load().unwrap(), layers).unwrap();
            let target = model.tokenizer().encode("die Sie ist");
            let prompts = build_prompts(&model, 4).into_iter();
            let sequences = Vec::from_iter(prompts.map(|prompt| (prompt, &target[..])));
            let worker = &mut create_worker(&model);
            let actual = compute_forced_attention(worker, &sequences, &Interrupt::default());
            for ((prompt, _), layers) in zip(&sequences, actual.unwrap()) {
                let mut reference = ReferenceNetwork::new(&spec);
                reference.score_target(prompt, &target);
                let [.., first, second] = &reference.cross_attention[..] else { unreachable!() };
                let start = prompt.start.len() + prompt.prefix.len() - lag;
                let rows = |head: &[Vec<f64>]| head[start..][..target.len()].concat();
                let expected = Vec::from_iter(zip(rows(first), rows(second)).map(|(a, b)| a + b));
                assert_eq!((layers.len(), layers[0].weights.len()), (1, expected.len()));
                for (&actual, expected) in zip(&layers[0].weights, expected) {
                    assert!((f64::from(actual) - expected / 2.0).abs() < 1e-4, "{spec:?}");
                }
            }
        }
    }
}

#[test]
fn search_returns_the_attention_of_each_hypothesis() {
    let model = build_tiny_model(Precision::Q8, Interleaved);
    let (worker, mut requests) = (&mut create_worker(&model), build_requests(&model, 7));
    assert!(generate(worker, &requests, 1).iter().all(|best| best[0].attention.is_none()));
    for Request { constraints, needs_attention, .. } in &mut requests {
        let bias = LogitBias { token: TokenId::END, amount: 100.0 };
        let (preceding_tokens, skip_at_sequence_start) = (Vec::new(), false);
        constraints.sequence_biases =
            vec![SequenceBias { preceding_tokens, skip_at_sequence_start, bias }];
        (constraints.min_tokens, *needs_attention) = (constraints.max_tokens - 1, true);
    }
    let mut with_drafts = requests.clone();
    for (request, best) in zip(&mut with_drafts, generate(worker, &requests, 1)) {
        request.constraints.max_tokens += 3;
        request.draft = [&best[0].tokens[..], &[TokenId(7); 3]].concat();
    }
    let mut with_contrast = requests.clone();
    with_contrast[1].contrast = Some(requests[2].prompt.clone());
    for (requests, beam_size) in [(&requests, 3), (&with_drafts, 1), (&with_contrast, 1)] {
        for (request, hypotheses) in zip(requests, generate(worker, requests, beam_size)) {
            for hypothesis in hypotheses {
                let sequence = [(request.prompt.clone(), &hypothesis.tokens[..])];
                let forced = compute_forced_attention(worker, &sequence, &Interrupt::default());
                assert_eq!(
                    hypothesis.attention,
                    AttentionMatrix::compute_mean(&forced.unwrap()[0])
                );
                let terms = hypothesis.token_log_probabilities;
                assert_eq!(terms.len(), hypothesis.tokens.len() + 1);
                assert_eq!(terms.iter().sum::<f32>(), hypothesis.log_probability);
            }
        }
    }
}

#[test]
fn invalid_layers_rows_and_tokens_are_rejected() {
    let model = build_tiny_model(Precision::Q8, Interleaved);
    for (first, count) in [(0, 0), (0, 3), (2, 1), (usize::MAX, 2)] {
        let layers = AlignmentLayers { first, count, step: AlignmentStep::Output };
        assert!(select_layers(&model, layers).unwrap_err().to_string().contains("alignment layer"));
    }
    let (worker, prompt) = (&mut create_worker(&model), build_requests(&model, 1).remove(0).prompt);
    compute_forced_attention(worker, &[(prompt, &[TokenId(7)])], &Interrupt::default()).unwrap();
    for (row, tokens) in [(1, 1..2), (0, 0..1), (0, 1..99)] {
        assert!(worker.compute_attention(row, tokens).is_err());
    }
}

#[test]
fn alignment_supports_every_prompt_layout_and_skips_unusable_pairs() {
    let (model, long_text) = (build_tiny_model(Precision::Q8, Interleaved), "x ".repeat(600));
    for layout in [PromptLayout::M2m100, PromptLayout::Small100, PromptLayout::NllbLegacy] {
        let source = layout.build_prompt(TokenId(5), TokenId(6), &[TokenId(7)]).source;
        assert_eq!(source[layout.get_text_offset()], TokenId(7));

        let mut info = model.info().clone();
        info.prompt_layout = layout;
        let pairs = [("?", "a"), ("a", ""), (&*long_text, "a"), ("Ana met Bob", "BOB traf 你 Ana")];
        let alignments = align_pairs(&model.with_info(info).unwrap(), &pairs);
        let [None, None, None, Some(alignment)] = &alignments[..] else { panic!("{alignments:?}") };
        assert!(alignment.scores.iter().all(|row| (row.iter().sum::<f32>() - 1.0).abs() < 1e-4));
        let links = alignment.list_links();
        assert!(links.contains(&(0, 3)) && links.contains(&(2, 0)), "{alignment:?}");
    }
}

#[test]
fn starter_aligns_reordered_words() {
    let (source, target) = ("He has killed his brother.", "Er hat seinen Bruder getötet.");
    let alignments = align_pairs(&sidetalk_starter::model().unwrap(), &[(source, target)]);
    let links = alignments[0].as_ref().unwrap().list_links();
    assert_eq!(links, [(0, 0), (1, 1), (2, 4), (3, 2), (4, 3)]);
}
