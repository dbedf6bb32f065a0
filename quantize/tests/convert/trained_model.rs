//! Compares a small trained checkpoint with outputs recorded from transformers.

use serde::Deserialize;
use sidetalk::Interrupt;
use sidetalk::internal::search::score_targets;

use crate::support::*;

#[derive(Deserialize)]
struct Reference {
    from: String,
    to: String,
    text: String,
    ids: Vec<TokenId>,
    greedy: String,
    beam5: String,
    score: f32,
    logits: Vec<f32>,
}

fn load_references() -> (ModelRunner, Vec<Reference>) {
    let lines = fs::read_to_string(get_shared_path("standin/reference.jsonl")).unwrap();
    let references = Vec::from_iter(lines.lines().map(|line| serde_json::from_str(line).unwrap()));
    assert!(references.len() >= 600);
    (create_runner(&load_model(&get_shared_path("standin"), F32)), references)
}

#[test]
#[ignore = "needs SIDETALK_SHARED"]
fn ids_logits_and_scores_match() {
    let (mut runner, references) = load_references();
    for Reference { from, to, text, ids, greedy, score, logits, .. } in references {
        let prompt = build_request(&runner, [&from, &to, &text]).prompt;
        assert_eq!(prompt.source, ids, "{text}");
        let actual = compute_logits(&mut runner, &prompt.source, &prompt.start);
        assert!(compute_max_error(&actual, &logits) < 1e-3, "{text}");
        let targets = [runner.model.tokenizer().encode(&greedy)];
        let scores = score_targets(&mut runner.worker, &prompt, &targets, &Interrupt::default());
        assert!(compute_max_error(&scores.unwrap(), &[score]) < 1e-3, "{text}");
    }
}

fn assert_translations_match(beam_size: usize, expected: fn(&Reference) -> &str) {
    let (mut runner, references) = load_references();
    let is_identical = |line: &&Reference| {
        let request = build_request(&runner, [&line.from, &line.to, &line.text]);
        let tokens = runner.search_best(&[request], beam_size).unwrap();
        runner.model.tokenizer().decode(&tokens[0]) == expected(line)
    };
    let match_count = references.iter().filter(is_identical).count();
    println!("beam {beam_size}: {match_count} of {} translations are identical", references.len());
    assert!(100 * match_count >= 99 * references.len());
}

#[test]
#[ignore = "needs SIDETALK_SHARED"]
fn greedy_translations_match() {
    assert_translations_match(1, |line| &line.greedy);
}

#[test]
#[ignore = "needs SIDETALK_SHARED"]
fn beam_translations_match() {
    assert_translations_match(5, |line| &line.beam5);
}
