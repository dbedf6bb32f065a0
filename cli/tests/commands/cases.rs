//! Adversarial chat messages on the starter model. The kinds of failure come from public bug
//! reports; the cases are model-written.

use std::collections::BTreeMap;

use fancy_regex::Regex;
use serde_json::{Value, json};
use sidetalk::internal::format::ContextLayout;

use crate::chat::run_chat;
use crate::parse_json_lines;

/// Each line has `turns` for `sidetalk chat`, and conditions on the response to the last one.
const CASE_FILES: [&str; 2] =
    [include_str!("../data/chat-cases.jsonl"), include_str!("../data/message-cases.jsonl")];

fn satisfies_conditions(case: &Value, response: &Value) -> bool {
    let text = response["text"].as_str().unwrap();
    let check_all = |key: &str, predicate: &dyn Fn(&str) -> bool| {
        case[key].as_array().into_iter().flatten().all(|item| predicate(item.as_str().unwrap()))
    };
    let matches = |pattern: &str| Regex::new(pattern).unwrap().is_match(text).unwrap();
    let field_pairs = [("equals", "text"), ("status", "status"), ("language", "from")];
    check_all("once", &|part| text.matches(part).count() == 1)
        && check_all("matches", &matches)
        && check_all("absent", &|pattern| !matches(pattern))
        && check_all("context_without", &|id| {
            !response["context"].as_array().unwrap().contains(&id.into())
        })
        && field_pairs.iter().all(|(case_key, response_key)| {
            case.get(case_key).is_none_or(|value| *value == response[response_key])
        })
        && case["max_chars"]
            .as_u64()
            .is_none_or(|max_chars| text.chars().count() as u64 <= max_chars)
}

#[test]
fn every_case_passes_and_at_most_a_fifth_by_a_warning() {
    let is_context_trained =
        sidetalk_starter::model().unwrap().info().context != ContextLayout::Sentence;
    let mut cases = parse_json_lines(CASE_FILES.concat());
    cases.retain(|case| is_context_trained || case.get("needs").is_none());
    let (mut failures, mut warned) = (BTreeMap::<&str, Vec<String>>::new(), Vec::new());
    for case in &cases {
        let turns = case["turns"].as_array().unwrap();
        let response = run_chat("--threads 1", turns).pop().unwrap();
        if satisfies_conditions(case, &response) {
            continue;
        }
        let report = format!("{} -> {response}", turns[turns.len() - 1]["text"]);
        if case["or_warning"] == true && response["warnings"] != json!([]) {
            warned.push(report);
        } else {
            failures.entry(case["kind"].as_str().unwrap()).or_default().push(report);
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
    assert!(5 * warned.len() <= cases.len(), "{warned:#?}");
}
