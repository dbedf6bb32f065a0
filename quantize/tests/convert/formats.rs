//! All serialization formats of a checkpoint convert to the same file.

use crate::support::*;

#[track_caller]
fn assert_same_as_fixture(checkpoint: &TestCheckpoint) {
    assert_same_model(checkpoint.path(), &get_fixture_path("checkpoint"));
}

#[test]
fn logits_match_transformers() {
    #[derive(serde::Deserialize)]
    struct Expected {
        source: Vec<TokenId>,
        target: Vec<TokenId>,
        logits: Vec<f32>,
    }
    let Expected { source, target, logits } =
        serde_json::from_slice(&read_fixture("expected.json")).unwrap();
    for (precision, tolerance) in [(F32, 1e-4), (Q8, 0.05), (Q4, 0.6)] {
        let mut runner = create_runner(&load_model(&get_fixture_path("checkpoint"), precision));
        let error = compute_max_error(&compute_logits(&mut runner, &source, &target), &logits);
        assert!(error < tolerance, "{precision}: {error}");
    }
}

#[test]
fn safetensors_may_be_half_precision_or_sharded() {
    let (directory, tensors) = (TestCheckpoint::new(), read_fixture_tensors());
    for dtype in [Dtype::F16, Dtype::BF16] {
        assert_same_as_fixture(directory.save_tensors("model.safetensors", &tensors, dtype));
    }
    let directory = TestCheckpoint::without_weights();
    let mut index = json!({});
    for (shard, tensors) in ["one", "two"].into_iter().zip([&tensors[..9], &tensors[9..]]) {
        directory.save_tensors(shard, tensors, Dtype::F32);
        tensors.iter().for_each(|(name, ..)| index["weight_map"][name] = shard.into());
    }
    assert_same_as_fixture(directory.write_file("model.safetensors.index.json", index.to_string()));
}

#[test]
fn a_pickle_may_be_zip_or_zip64_or_sharded() {
    let directory = TestCheckpoint::without_weights();
    // These shards contain bf16 parameters, in pickle protocols 2 and 4.
    for name in ["shard-0.bin", "shard-1.bin"] {
        directory.write_file(name, read_fixture(&format!("pickled/{name}")));
    }
    let index = json!({"weight_map": {"a": "shard-0.bin", "b": "shard-1.bin"}});
    assert_same_as_fixture(directory.write_file("pytorch_model.bin.index.json", index.to_string()));
    for bytes in [read_fixture("pickled/pytorch_model.bin"), rewrite_pickle(|_| {})] {
        let directory = TestCheckpoint::without_weights();
        assert_same_as_fixture(directory.write_file("pytorch_model.bin", bytes));
    }
}

#[test]
fn tied_embedding_aliases_are_accepted() {
    for alias in ["lm_head", "model.encoder.embed_tokens", "decoder.embed_tokens"] {
        let mut tensors = read_fixture_tensors();
        tensors.iter_mut().for_each(|(name, ..)| *name = name.replace("model.shared", alias));
        tensors.push(("model.encoder.embed_positions.weights".into(), vec![1], vec![0.0]));
        assert_same_as_fixture(&TestCheckpoint::from_tensors(&tensors));
    }
}

#[test]
fn language_tags_may_be_listed_or_implied() {
    let listed = json!({"added_tokens_decoder": {"121": {"content": "__af__", "special": true}}});
    let directory = TestCheckpoint::new();
    for (file, content) in [
        ("tokenizer_config.json", r#"{"language_codes": "m2m100"}"#),
        ("tokenizer_config.json", &listed.to_string()),
        ("added_tokens.json", "\u{feff}{\r\n\"__zu__\": 220}\r\n"),
    ] {
        assert_same_as_fixture(directory.write_file(file, content));
    }
}

#[test]
fn config_specifies_languages_and_context() {
    let directory = TestCheckpoint::new();
    let context = json!({"layout": "k-to-k", "separator": 221, "turns": 2});
    directory.write_file("added_tokens.json", r#"{"<sep>": 221}"#);
    directory.set_config_value("sidetalk_languages", json!(["en", "DE"]));
    directory.set_config_value("sidetalk_context", context);
    let model = load_model(directory.path(), Q8);
    let separator = model.tokenizer().get_token_id("<sep>").unwrap();
    assert!(model.tokenizer().is_special(separator));
    let expected = ContextLayout::KToK { separator, turns: 2, tokens: 96, selective: false };
    assert_eq!(model.info().context, expected);
    assert_eq!(json!(model.info().languages), json!(["de", "en"]));
}

#[test]
fn command_line_options_are_stored_in_the_model() {
    let directory = TestCheckpoint::new();
    directory.write_file("card.txt", "A card.\n");
    let options = "--precision Q4 --no-calibration --max-size 1MB --layout plain --name mine --licence MIT --card card.txt \
                   --trained-languages fr,en";
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_sidetalk-quantize"));
    command.current_dir(directory.path()).args([".", "out.gguf"]).args(options.split(' '));
    let output = command.output().unwrap();
    assert!(output.status.success() && output.stdout.is_empty(), "{output:?}");
    let info = json!(Model::open(directory.path().join("out.gguf")).unwrap().info());
    let keys = ["name", "licence", "description", "precision", "languages"];
    let expected = json!(["mine", "MIT", "A card.", "q4", ["en", "fr"]]);
    assert_eq!(json!(keys.map(|key| &info[key])), expected);
}
