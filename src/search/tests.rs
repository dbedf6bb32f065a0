use std::hash::{DefaultHasher, Hash, Hasher};

use super::*;
use crate::{CancelHandle, Interrupt, Interrupted, TokenId};

const VOCABULARY_SIZE: u32 = 7;

/// A model whose probabilities are derived from a hash of a row's source and target.
#[derive(Default)]
struct FakeModel {
    rows: Vec<(Vec<TokenId>, Vec<TokenId>)>,
    states: Vec<Vec<f32>>,
    /// The number of inputs in each pass.
    pass_sizes: Vec<usize>,
    /// Number of results that `select_top_k` omits, in violation of its contract.
    omitted_candidates: usize,
    /// The same for `score_tokens`.
    omitted_scores: usize,
}

fn compute_log_probabilities(source: &[TokenId], target: &[TokenId]) -> Vec<f32> {
    let mut hasher = DefaultHasher::new();
    (source, target).hash(&mut hasher);
    let mut rng = fastrand::Rng::with_seed(hasher.finish());
    let weights: Vec<f32> = (0..VOCABULARY_SIZE).map(|_| (3.0 * rng.f32()).exp()).collect();
    weights.iter().map(|weight| (weight / weights.iter().sum::<f32>()).ln()).collect()
}

impl EncoderDecoder for FakeModel {
    fn encode(&mut self, sources: &[&[TokenId]], _: &Interrupt) -> SearchResult<()> {
        self.rows = sources.iter().map(|source| (source.to_vec(), Vec::new())).collect();
        Ok(())
    }

    fn decode_tokens(
        &mut self,
        inputs: &[DecoderInput],
        interrupt: &Interrupt,
    ) -> SearchResult<()> {
        interrupt.check()?;
        self.pass_sizes.push(inputs.len());
        self.states.clear();
        for input in inputs {
            let (source, target) = &mut self.rows[input.row];
            target.push(input.token);
            self.states.push(compute_log_probabilities(source, target));
        }
        Ok(())
    }

    fn select_top_k(
        &mut self,
        top_k_requests: &TopKRequests,
        count: usize,
        candidates: &mut Vec<Candidate>,
    ) -> SearchResult<()> {
        candidates.clear();
        for (state, biases) in top_k_requests.iter() {
            let mut ranked: Vec<_> = (0..)
                .map(TokenId)
                .zip(&self.states[state])
                .map(|(token, &score)| Candidate { token, log_probability: score, score })
                .collect();
            biases.iter().for_each(|bias| ranked[bias.token.index()].score += bias.amount);
            ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
            ranked.resize(count, Candidate::PADDING);
            candidates.extend(ranked);
        }
        candidates.drain(..self.omitted_candidates);
        Ok(())
    }

    fn score_tokens(&mut self, tokens: &[(usize, TokenId)]) -> SearchResult<Vec<f32>> {
        let tokens = tokens.iter().skip(self.omitted_scores);
        Ok(tokens.map(|(state, token)| self.states[*state][token.index()]).collect())
    }

    fn reorder_rows(&mut self, parents: &[BeamParent]) -> SearchResult<()> {
        let copy_row = |&BeamParent { row, length }| {
            (self.rows[row].0.clone(), self.rows[row].1[..length].to_vec())
        };
        self.rows = parents.iter().map(copy_row).collect();
        Ok(())
    }
}

fn generate_tokens(rng: &mut fastrand::Rng, max_length: usize) -> Vec<TokenId> {
    (0..rng.usize(0..=max_length)).map(|_| TokenId(rng.u32(3..VOCABULARY_SIZE))).collect()
}

fn generate_requests() -> Vec<Request> {
    let mut rng = fastrand::Rng::with_seed(6);
    let create_request = |index| Request {
        prompt: Prompt {
            source: vec![TokenId(index)],
            start: vec![TokenId::END, TokenId(4)],
            prefix: generate_tokens(&mut rng, 3),
            context: Vec::new(),
        },
        constraints: Constraints {
            min_tokens: rng.usize(0..3),
            max_tokens: rng.usize(3..12),
            ..Constraints::default()
        },
        ..Request::default()
    };
    (0..60).map(create_request).collect()
}

fn run_search(
    decoder: &mut FakeModel,
    requests: &[Request],
    beam_size: usize,
) -> SearchResult<Vec<Vec<Hypothesis>>> {
    generate(decoder, requests, beam_size, &Interrupt::default(), &mut |_, _| {})
}

fn score_all(
    model: &mut FakeModel,
    request: &Request,
    targets: &[Vec<TokenId>],
) -> SearchResult<Vec<f32>> {
    score_targets(model, &request.prompt, targets, &Interrupt::default())
}

fn search_single(request: &Request, beam_size: usize) -> Vec<Hypothesis> {
    let requests = std::slice::from_ref(request);
    run_search(&mut FakeModel::default(), requests, beam_size).unwrap().remove(0)
}

#[test]
fn batched_results_equal_unbatched_results() {
    let mut requests = generate_requests();
    for contrast in [None, Some(requests[0].prompt.clone())] {
        requests[7].contrast = contrast;
        for beam_size in [1, 2, 5] {
            let expected = requests.iter().map(|request| search_single(request, beam_size));
            let actual = run_search(&mut FakeModel::default(), &requests, beam_size).unwrap();
            assert_eq!(actual, Vec::from_iter(expected));
        }
    }
}

#[test]
fn finished_rows_are_removed_from_the_batch() {
    let mut decoder = FakeModel::default();
    let results = run_search(&mut decoder, &generate_requests(), 1).unwrap();
    let step_counts = results
        .iter()
        .flatten()
        .map(|result| result.tokens.len() + usize::from(result.is_finished) - 1);
    assert_eq!(decoder.pass_sizes[1..].iter().sum::<usize>(), step_counts.sum::<usize>());
}

#[test]
fn hypotheses_satisfy_constraints_and_match_their_scores() {
    for mut request in generate_requests() {
        request.constraints.sequence_biases.push(SequenceBias {
            preceding_tokens: vec![TokenId(5)],
            skip_at_sequence_start: false,
            bias: LogitBias::ban(TokenId(6)),
        });
        let Constraints { min_tokens, max_tokens, .. } = request.constraints;
        for result in [search_single(&request, 1), search_single(&request, 3)].concat() {
            assert!((min_tokens..=max_tokens).contains(&result.tokens.len()));
            assert_eq!(result.is_finished, result.tokens.len() < max_tokens);
            assert!(!result.tokens.iter().any(|&id| id == TokenId::PAD || id == TokenId::END));
            assert!(!result.tokens.windows(2).any(|pair| pair == [TokenId(5), TokenId(6)]));
            if result.is_finished {
                let targets = vec![result.tokens; 100];
                let scores = score_all(&mut FakeModel::default(), &request, &targets).unwrap();
                assert_eq!(scores.len(), targets.len());
                assert!(scores.iter().all(|score| (score - result.log_probability).abs() < 1e-4));
            }
        }
    }
}

#[test]
fn exhaustive_beam_finds_the_optimum() {
    for mut request in generate_requests() {
        request.constraints =
            Constraints { min_tokens: 2, max_tokens: 2, ..Constraints::default() };
        let predict_next = |target: &[TokenId]| {
            let forced: Vec<_> =
                request.prompt.forced_tokens().chain(target.iter().copied()).collect();
            compute_log_probabilities(&request.prompt.source, &forced)
        };
        let allowed = [0, 3, 4, 5, 6].map(TokenId);
        let score_pair = |pair: &[TokenId; 2]| {
            predict_next(&[])[pair[0].index()] + predict_next(&pair[..1])[pair[1].index()]
        };
        let pairs = allowed.into_iter().flat_map(|first| allowed.map(|second| [first, second]));
        let optimum = pairs.max_by(|a, b| score_pair(a).total_cmp(&score_pair(b))).unwrap();
        assert_eq!(search_single(&request, 5)[0].tokens, optimum);
    }
}

#[test]
fn draft_reduces_passes_without_changing_the_result() {
    let mut rng = fastrand::Rng::with_seed(7);
    for mut request in generate_requests() {
        let expected = search_single(&request, 1);
        let correct_draft = expected[0].tokens.clone();
        let correct_prefix = &correct_draft[..rng.usize(0..=correct_draft.len())];
        request.draft = [correct_prefix, &generate_tokens(&mut rng, 20)].concat();
        assert_eq!(search_single(&request, 1), expected);

        request.draft = correct_draft;
        let mut decoder = FakeModel::default();
        assert_eq!(run_search(&mut decoder, &[request], 1).unwrap(), [expected]);
        assert_eq!(decoder.pass_sizes.len(), 1);
    }
}

#[test]
fn draft_sources_reduce_passes_without_changing_the_result() {
    let (mut rng, mut pass_counts) = (fastrand::Rng::with_seed(8), [0, 0]);
    for mut request in generate_requests() {
        request.constraints.no_repeat_ngram_size = std::num::NonZero::new(3);
        let mut run_request = |request: &Request, index: usize| {
            let mut decoder = FakeModel::default();
            let results = run_search(&mut decoder, std::slice::from_ref(request), 1).unwrap();
            pass_counts[index] += decoder.pass_sizes.len();
            results.concat()
        };
        let expected = run_request(&request, 0);
        let sources = [generate_tokens(&mut rng, 20), expected[0].tokens.clone()];
        request.draft_sources =
            sources.map(|tokens| DraftSource { tokens, min_match_length: 1 }).to_vec();
        assert_eq!(run_request(&request, 1), expected);
    }
    assert!(10 * pass_counts[1] < 9 * pass_counts[0], "{pass_counts:?}");
}

#[test]
fn contrastive_decoding_penalizes_tokens_likely_under_the_contrast() {
    let mut changed_count = 0;
    for mut request in generate_requests() {
        request.constraints =
            Constraints { min_tokens: 1, max_tokens: 1, ..Constraints::default() };
        let greedy_token = search_single(&request, 1)[0].tokens[0].index();
        let contrast = Prompt { source: vec![TokenId(99)], ..request.prompt.clone() };
        let predict_first = |prompt: &Prompt| {
            compute_log_probabilities(&prompt.source, &Vec::from_iter(prompt.forced_tokens()))
        };
        let distributions = [&request.prompt, &contrast].map(predict_first);
        request.contrast = Some(contrast);
        let contrastive_token = search_single(&request, 1)[0].tokens[0].index();
        assert!(distributions.iter().all(|row| row[contrastive_token] <= row[greedy_token]));
        changed_count += usize::from(contrastive_token != greedy_token);
    }
    assert!(changed_count > 5);
}

#[test]
fn invalid_requests_are_rejected() {
    let valid = generate_requests().remove(0);
    let with_limits = |min_tokens, max_tokens| Request {
        constraints: Constraints { min_tokens, max_tokens, ..Constraints::default() },
        ..valid.clone()
    };
    let mut all_banned = valid.clone();
    all_banned.constraints.sequence_biases.extend((0..VOCABULARY_SIZE).map(|id| SequenceBias {
        preceding_tokens: Vec::new(),
        skip_at_sequence_start: false,
        bias: LogitBias::ban(TokenId(id)),
    }));
    let cases = [
        (valid.clone(), 0, "beam"),
        (valid.clone(), MAX_BEAM_SIZE + 1, "beam"),
        (with_limits(0, 0), 1, "at least 1"),
        (with_limits(3, 2), 1, "min_tokens (3) must not exceed max_tokens (2)"),
        (with_limits(0, usize::MAX), 1, "exceeds the limit"),
        (Request::default(), 1, "source (0 tokens)"),
        (all_banned.clone(), 1, "ban every token"),
        (all_banned, 2, "ban every token"),
    ];
    for (request, beam_size, expected_message) in cases {
        let error =
            run_search(&mut FakeModel::default(), &[request], beam_size).unwrap_err().to_string();
        assert!(error.contains(expected_message), "{error}");
    }
}

#[test]
fn too_few_decoder_results_are_an_error() {
    let mut request = generate_requests().remove(0);
    let create_error = |method, expected| {
        SearchError::from(InvalidRequest::ResultCount { method, expected, actual: expected - 1 })
    };
    let mut decoder = FakeModel { omitted_candidates: 1, ..FakeModel::default() };
    for (beam_size, top_k) in [(1, 1), (3, 4)] {
        let result = run_search(&mut decoder, std::slice::from_ref(&request), beam_size);
        assert_eq!(result, Err(create_error("select_top_k", top_k)));
    }
    let mut decoder = FakeModel { omitted_scores: 1, ..FakeModel::default() };
    let result = score_all(&mut decoder, &request, &[vec![]]);
    assert_eq!(result, Err(create_error("score_tokens", 1)));
    request.contrast = Some(request.prompt.clone());
    let error = run_search(&mut decoder, &[request], 1).unwrap_err();
    assert!(error.to_string().starts_with("score_tokens returned"), "{error}");
}

#[test]
fn cancellation_stops_the_next_step() {
    for beam_size in [1, 3] {
        let (cancel, mut decoder) = (CancelHandle::new(), FakeModel::default());
        let interrupt = Interrupt { cancel: Some(cancel.clone()), deadline: None };
        let observer: Observer<'_> = &mut |_, _| cancel.cancel();
        let result = generate(&mut decoder, &generate_requests(), beam_size, &interrupt, observer);
        assert_eq!(result, Err(Interrupted::Cancelled.into()));
        assert_eq!(decoder.pass_sizes.len(), 1);
    }
}
