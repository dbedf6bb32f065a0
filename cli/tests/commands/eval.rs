use serde_json::json;
use sidetalk::internal::format::ContextLayout;
use sidetalk::internal::testing::TinyModel;

use crate::{Sandbox, expect_success, parse_json_lines};

#[test]
fn corpus_scores_by_direction_match_eval_text() {
    let sandbox = Sandbox::new();
    let turns = json!({"one": [
        {"speaker": "customer", "source": "Ich habe einen Hund.\nEr ist alt.", "target": "I have a dog. He is old."},
        {"speaker": "agent", "source": "I am very tired today.", "target": "Ich bin heute sehr müde."},
    ]});
    sandbox.write_file("chat.json", turns.to_string());
    let reports = parse_json_lines(
        sandbox.expect_output("eval corpus chat.json --format bcontrast --output out --json"),
    );
    assert_eq!([&reports[0]["direction"], &reports[1]["direction"]], ["de-en", "en-de"]);
    assert!(reports.iter().all(|report| report["chrf"].as_f64() > Some(50.0)), "{reports:?}");
    let sources = sandbox.read_file("out/de-en.sources.txt");
    assert_eq!(sources, "Ich habe einen Hund. Er ist alt.\n");
    let command = "eval text out/de-en.translations.txt out/de-en.references.txt --to en --json";
    assert_eq!(parse_json_lines(sandbox.expect_output(command))[0]["bleu"], reports[0]["bleu"]);
}

#[test]
fn two_systems_are_compared_line_by_line() {
    let sandbox = Sandbox::new();
    sandbox.write_file("references", "the lamp is on the table\n".repeat(20));
    sandbox.write_file("empty", "\n".repeat(20));
    sandbox.write_file("short", "the lamp\n");
    assert_eq!(
        sandbox.expect_output("eval text references references --to en --against empty"),
        "lines 20  bleu 100.00  chrf 100.00  bleu_against 0.00  bleu_p 0.0001  chrf_against 0.00  chrf_p 0.0001\n"
    );
    sandbox.expect_error("eval text short references --to en", "short has 1 lines, expected 20");
    sandbox.expect_error("eval corpus short --format tsv --from en --to de", "short, line 1");
}

#[test]
fn contrastive_tie_counts_as_incorrect() {
    let sandbox = Sandbox::new();
    sandbox.write_file("en.txt", "Hello. <SEP> Thank you.\n".repeat(4));
    let targets = ["Danke.", "Der Zug.", "Danke.", "Danke."];
    sandbox.write_file("de.txt", targets.map(|text| format!("Hallo. <SEP> {text}\n")).concat());
    sandbox.write_file("sentence_groups.txt", "0\n2\n4\n");
    for context in ["reference", "translated", "none"] {
        let output = sandbox
            .run_command(&format!("eval contrastive . --context {context} --output {context}"), "");
        assert_eq!(expect_success(output), "en-de  groups 2  accuracy 50.00\n");
    }
    let read_scores = |name| sandbox.read_file(name);
    assert_ne!(read_scores("reference"), read_scores("none"));
    let compared = sandbox.expect_output("eval contrastive . --against none");
    assert!(compared.ends_with("accuracy_against 50.00  accuracy_p 1.0000\n"), "{compared}");
}

#[test]
fn register_accuracy_uses_requested_formality() {
    let sandbox = Sandbox::new();
    sandbox.write_file("en", "Are you tired?\nIt is raining.\n");
    sandbox.write_file("formal", "[F]Sind Sie[/F] müde?\nEs regnet.\n");
    sandbox.write_file("informal", "[F]Bist du[/F] müde?\nEs regnet.\n");
    let command = "eval register en formal informal --from en --to de";
    for register in ["formal", "informal"] {
        assert_eq!(
            sandbox.expect_output(&format!("{command} --formality {register}")),
            "en-de  lines 2  decided 1  matched_accuracy 100.00  accuracy 50.00\n"
        );
    }
    sandbox.expect_error(command, "--formality formal or informal");
}

#[test]
fn attention_is_measured_only_for_concatenation_layouts() {
    let sandbox = Sandbox::new();
    sandbox.write_file("en.txt", "a b <SEP> c\na b <SEP> c\nc\nc\n");
    sandbox.write_file("de.txt", "a <SEP> b\na <SEP> c\nb\nc\n");
    sandbox.write_file("sentence_groups.txt", "0\n2\n4\n");
    sandbox.write_file("tiny.gguf", TinyModel::default().to_bytes());
    let report =
        &parse_json_lines(sandbox.expect_output("eval attention . --model tiny --json"))[0];
    // Each word is two pieces; the language tag and end token belong to the current sentence.
    assert_eq!([&report["groups"], &report["uniform"]], [&json!(1), &json!(50.0)]);
    let [mean, first, second] =
        ["current", "layer_1", "layer_2"].map(|key| report[key].as_f64().unwrap());
    assert!(first != second && mean == (first + second) / 2.0 && (1.0..99.0).contains(&mean));

    let context = ContextLayout::MultiEncoder { turns: 1, tokens: 96, untranslated: false };
    sandbox.write_file("tiny.gguf", TinyModel { context, ..TinyModel::default() }.to_bytes());
    sandbox.expect_error("eval attention . --model tiny", "encodes each sentence separately");
}

#[test]
fn raw_model_resolves_pronoun_from_given_context() {
    let sandbox = Sandbox::new();
    let text = "Where is the lamp?\nIt is here.\n<d>\nWhere is the table?\nIt is here.\n";
    sandbox.write_file("en", text);
    let text = "Wo ist die Lampe?\nSie ist hier.\n<d>\nWo ist der Tisch?\nEr ist hier.\n";
    sandbox.write_file("de", text);
    let command = "eval corpus en --format parallel --target de --from en --to de --output out";
    for (options, expected) in [("--turns 4", ["Sie", "Er"]), ("--other-document", ["Er", "Sie"])] {
        sandbox.expect_output(&format!("{command} --raw {options}"));
        let text = sandbox.read_file("out/en-de.translations.txt");
        let responses = Vec::from_iter(text.lines().skip(1).step_by(2));
        assert_eq!(responses, expected.map(|pronoun| format!("{pronoun} ist hier.")));
        sandbox.expect_error(&format!("{command} {options}"), "--raw");
    }
}

#[test]
fn formality_report_includes_baselines() {
    let sandbox = Sandbox::new();
    let turns =
        json!([{"speaker": "agent", "source": "Are you tired?", "target": "Sind Sie müde?"}]);
    sandbox.write_file("chat.json", json!({"one": turns, "two": turns}).to_string());
    let reports =
        parse_json_lines(sandbox.expect_output("eval formality chat.json --corpus new --json"));
    let get_accuracy = |system: &str| {
        reports.iter().find(|report| report["system"] == system).unwrap()["accuracy"].as_f64()
    };
    let systems = ["no-context", "always-sie", "always-du", "rules"];
    assert_eq!(systems.map(get_accuracy), [50.0, 50.0, 50.0, 100.0].map(Some));
    let corpus = parse_json_lines(sandbox.read_file("new"));
    assert_eq!(corpus.iter().filter(|line| line["translation"] == "Bist du müde?").count(), 1);
    assert_eq!(corpus.len(), 4);
}
