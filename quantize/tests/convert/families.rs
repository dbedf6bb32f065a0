//! Other M2M100-family models and fine-tunes. scripts/families.py compares them with transformers.

use sidetalk_quantize::{ContextLayoutKind, ContextOptions};

use crate::support::*;

const QUERY_LAYER: &str = "model.decoder.layers.1.self_attn.q_proj";

fn format_prompt(model: &Model, [from, to]: [&str; 2]) -> [String; 2] {
    let prompt = build_request(&create_runner(model), [from, to, ""]).prompt;
    [prompt.source, prompt.start].map(|tokens| {
        Vec::from_iter(tokens.iter().map(|&token| model.tokenizer().get_piece(token))).join(" ")
    })
}

#[test]
fn small100_source_starts_with_the_target_tag() {
    for (file, content) in [
        ("tokenization_small100.py", ""),
        ("tokenizer_config.json", r#"{"tokenizer_class": "SMALL100Tokenizer"}"#),
    ] {
        let model = load_model(TestCheckpoint::new().write_file(file, content).path(), Q8);
        assert_eq!(format_prompt(&model, ["en", "de"]), ["__de__ </s>", "</s>"]);
    }
}

#[test]
fn nllb_accepts_bcp_47_codes() {
    let mut tensors = read_fixture_tensors();
    let (_, shape, values) = find_tensor(&mut tensors, "shared.weight");
    shape[0] *= 2;
    values.extend(values.clone());
    let directory = TestCheckpoint::from_tensors(&tensors);
    directory.set_config_value("vocab_size", json!(458));
    for (legacy, expected) in [(false, "__en__ </s>"), (true, "</s> __en__")] {
        let config = json!({"tokenizer_class": "NllbTokenizer", "legacy_behaviour": legacy});
        directory.write_file("tokenizer_config.json", config.to_string());
        let model = load_model(directory.path(), Q8);
        assert_eq!(format_prompt(&model, ["en-GB", "zh-TW"]), [expected, "</s> __zh-Hant__"]);
        assert_eq!(model.info().languages.len(), 202);
        // As in NLLB-200, English is the 47th tag.
        assert_eq!(model.tokenizer().get_token_id("__en__"), Some(TokenId(121 + 46)));
    }
}

#[test]
fn added_tokens_round_trip() {
    let config = json!({"added_tokens_decoder": {"222": {"content": "glamp", "special": false}}});
    let directory = TestCheckpoint::new();
    directory.write_file("tokenizer_config.json", config.to_string());
    directory.write_file("added_tokens.json", r#"{"gl": 121, "__tlh__": 224}"#);
    let model = load_model(directory.path(), Q8);
    let (tokenizer, text) = (model.tokenizer(), "Die glamp ist gl");
    let expected =
        [tokenizer.encode("Die"), vec![TokenId(222)], tokenizer.encode("ist"), vec![TokenId(121)]];
    assert_eq!(tokenizer.encode(text), expected.concat());
    assert_eq!(tokenizer.decode(&expected.concat()), text);
    // The added token has replaced the first language tag.
    let is_supported = |code: &str| model.resolve_language(code.parse().unwrap()).is_ok();
    assert!(is_supported("tlh") && !is_supported("af"));
}

#[test]
fn an_untied_output_layer_determines_the_logits() {
    let logits = |factor: f32| {
        let mut tensors = read_fixture_tensors();
        let (_, shape, mut values) = find_tensor(&mut tensors, "shared.weight").clone();
        values.iter_mut().for_each(|value| *value *= factor);
        tensors.push(("lm_head.weight".into(), shape, values));
        let directory = TestCheckpoint::from_tensors(&tensors);
        directory.set_config_value("tie_word_embeddings", json!(false));
        let model = load_model(directory.path(), F32);
        assert_eq!(model.info().config.untied.output, factor != 1.0);
        compute_logits(&mut create_runner(&model), &[TokenId(9), TokenId::END], &[TokenId::END])
    };
    assert_eq!(logits(2.0), Vec::from_iter(logits(1.0).iter().map(|logit| 2.0 * logit)));
}

fn create_adapter(config: Value, extra: &[Tensor]) -> TestCheckpoint {
    let lora_tensor = |name, shape, value| {
        (format!("base_model.model.{QUERY_LAYER}.lora_{name}.weight"), shape, vec![value; 64])
    };
    let directory = TestCheckpoint(TempDir::new().unwrap());
    let lora = [lora_tensor("A", vec![2, 32], 0.25), lora_tensor("B", vec![32, 2], 0.125)];
    directory.write_file("adapter_config.json", config.to_string());
    directory.save_tensors("adapter_model.safetensors", &[&lora, extra].concat(), Dtype::F32);
    directory
}

#[test]
fn a_lora_adapter_is_merged() {
    let mut merged = read_fixture_tensors();
    let (.., values) = find_tensor(&mut merged, &format!("{QUERY_LAYER}.weight"));
    values.iter_mut().for_each(|value| *value += 8.0 / 2.0 * (2.0 * 0.25 * 0.125));
    let expected = TestCheckpoint::from_tensors(&merged);
    let config = json!({"peft_type": "LORA", "lora_alpha": 99, "alpha_pattern": {"q_proj": 8}, "base_model_name_or_path": get_fixture_path("checkpoint")});
    assert_same_model(create_adapter(config, &[]).path(), expected.path());
}

#[test]
fn unsupported_adapters_are_rejected() {
    let unsupported =
        [(format!("base_model.model.{QUERY_LAYER}.lora_B.bias"), vec![32], vec![0.0; 32])];
    for (key, value, extra, expected_message) in [
        ("peft_type", json!("IA3"), &[][..], "IA3"),
        ("base_model_name_or_path", json!("a/b"), &[], "\"a/b\"; pass its directory with --base"),
        ("init_lora_weights", json!("pissa_niter_4"), &[], "changes the base"),
        ("alpha_pattern", json!({".*q": 3}), &[], "alpha_pattern"),
        ("lora_bias", json!(true), &unsupported, "q_proj.lora_B.bias is not a supported"),
    ] {
        let mut config =
            json!({"peft_type": "LORA", "base_model_name_or_path": get_fixture_path("checkpoint")});
        config[key] = value;
        assert_rejected(&create_adapter(config, extra), expected_message);
    }
}

#[test]
fn a_fairseq_checkpoint_converts_to_the_same_model() {
    let directory = TestCheckpoint(TempDir::new().unwrap());
    directory.write_file("spm.model", read_fixture("checkpoint/sentencepiece.bpe.model"));
    let dictionary = fs::read_to_string(get_fixture_path("fairseq/dict.txt")).unwrap();
    for (name, dictionary) in [
        ("legacy.pt", dictionary.clone()),
        ("zip.pt", format!("\u{feff}{}\r\n", dictionary.replace('\n', "\r\n"))),
    ] {
        directory.write_file("model.pt", read_fixture(&format!("fairseq/{name}")));
        directory.write_file("dict.txt", dictionary);
        for path in [directory.path(), &directory.path().join("model.pt")] {
            assert_same_model(path, &get_fixture_path("checkpoint"));
        }
    }
    let legacy = read_fixture("fairseq/legacy.pt");
    let replace_bytes = |old: &[u8], new: &[u8]| {
        let start = legacy.windows(old.len()).position(|window| window == old).unwrap();
        [&legacy[..start], new, &legacy[start + old.len()..]].concat()
    };
    for (bytes, expected_message) in [
        (replace_bytes(b"argparse\nNamespace", b"builtins\nprint"), "builtins.print"),
        (replace_bytes(b"relu", b"gelu"), "activation_fn is \"gelu\""),
        (legacy[..legacy.len() - 9].to_vec(), "truncated"),
    ] {
        assert_rejected(directory.write_file("model.pt", bytes), expected_message);
    }
}

#[test]
fn context_options_override_the_layout() {
    let directory = TestCheckpoint::new();
    directory.write_file("added_tokens.json", r#"{"BREAK": 225}"#);
    let convert_with_separator = |separator: &str| {
        let (separator, turns) = (Some(separator.into()), 3.try_into().ok());
        let context = Some(ContextOptions { layout: ContextLayoutKind::KToOne, separator, turns });
        convert_and_load(directory.path(), ConvertOptions { context, ..build_options(Q8) })
    };
    for separator in ["BREAK", "225"] {
        let (model, _) = convert_with_separator(separator).unwrap();
        let layout = model.info().context;
        assert!(matches!(layout, ContextLayout::KToOne { separator: TokenId(225), turns: 3, .. }));
        assert!(!model.tokenizer().encode("BREAK").contains(&TokenId(225)));
    }
    assert_error(convert_with_separator("<brk>"), "no token \"<brk>\"");
}
