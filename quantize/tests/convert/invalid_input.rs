//! Invalid checkpoints are rejected with an error that names the cause.

use crate::support::*;

const CORRUPTED_TENSOR: &str = "decoder.layers.1.fc2.weight";

#[track_caller]
fn assert_weights_rejected(name: &str, content: impl AsRef<[u8]>, expected: &str) {
    assert_rejected(TestCheckpoint::without_weights().write_file(name, content), expected);
}

#[test]
fn errors_name_the_invalid_tensor() {
    type Corruption = fn(&mut Tensor);
    let cases: [(Corruption, &str); 4] = [
        (|(name, ..)| *name = "other".into(), "is missing"),
        (|(_, shape, _)| shape.reverse(), "has the shape [48, 32]"),
        (|(.., values)| values[700] = f32::NAN, "contains NaN"),
        (|(.., values)| values[0] = f32::INFINITY, "contains NaN or infinity"),
    ];
    for (corrupt, reason) in cases {
        let mut tensors = read_fixture_tensors();
        corrupt(find_tensor(&mut tensors, CORRUPTED_TENSOR));
        let expected = format!("{CORRUPTED_TENSOR} {reason}");
        assert_rejected(&TestCheckpoint::from_tensors(&tensors), &expected);
    }
    let (directory, mut tensors) = (TestCheckpoint::new(), read_fixture_tensors());
    assert_rejected(directory.save_tensors("model.safetensors", &tensors, Dtype::I32), "is I32");
    let learned = "encoder.embed_positions.weight";
    tensors.push((learned.into(), vec![1], vec![0.0]));
    assert_rejected(&TestCheckpoint::from_tensors(&tensors), learned);
}

#[test]
fn errors_name_the_unsupported_setting() {
    for (key, value, expected_message) in [
        ("model_type", json!("bart"), "\"bart\""),
        ("activation_function", json!("gelu"), "\"gelu\""),
        ("tie_word_embeddings", json!(false), "lm_head.weight is missing"),
        ("decoder_start_token_id", json!(0), "decoder_start_token_id is 0"),
        ("decoder_layers", json!(1), "decoder.layers.1."),
        ("encoder_layers", json!(1_u64 << 40), "1099511627776"),
        ("encoder_attention_heads", json!(5), "5 heads"),
        ("sidetalk_languages", json!(["tlh"]), "\"tlh\""),
    ] {
        assert_rejected(TestCheckpoint::new().set_config_value(key, value), expected_message);
    }
}

#[test]
fn errors_name_the_invalid_file() {
    let text_token = r#"{"added_tokens_decoder": {"222": {"content": "gg", "single_word": true}}}"#;
    for (file, content, expected_message) in [
        ("config.json", "{", "config.json: EOF"),
        ("vocab.json", r#"{"<s>": 0, "a": 1}"#, r#""a" has the id 1 of "<pad>""#),
        ("vocab.json", r#"{"a": 4000000000}"#, "vocab_size is 229"),
        ("added_tokens.json", r#"{"__de__": 121}"#, r#"the id 121 of "__af__""#),
        ("tokenizer_config.json", r#"{"tokenizer_class": "T5Tokenizer"}"#, "T5Tokenizer"),
        ("tokenizer_config.json", text_token, "single_word token \"gg\""),
        ("sentencepiece.bpe.model", "", "not a SentencePiece model"),
        ("model.safetensors", "version https://git-lfs.github.com/spec/v1", "git lfs pull"),
    ] {
        assert_rejected(TestCheckpoint::new().write_file(file, content), expected_message);
    }
    assert_rejected(&TestCheckpoint::without_weights(), "neither model.safetensors nor");
    let index = r#"{"weight_map": {"a": "../elsewhere"}}"#;
    assert_weights_rejected("model.safetensors.index.json", index, "outside the checkpoint");
}

#[test]
fn truncated_weights_are_rejected() {
    for (fixture, name) in [("checkpoint", "model.safetensors"), ("pickled", "pytorch_model.bin")] {
        let bytes = read_fixture(&format!("{fixture}/{name}"));
        for length in [0, 100, bytes.len() / 2, bytes.len() - 30] {
            assert_weights_rejected(name, &bytes[..length], "truncated");
        }
    }
}

#[test]
fn errors_name_a_disallowed_pickle_global() {
    let by_protocol: [&[u8]; 2] =
        [b"\x80\x02cbuiltins\nprint\n)R.", b"\x80\x04\x8c\x08builtins\x8c\x05print\x93)R."];
    for pickle in by_protocol {
        let bytes = rewrite_pickle(|content| *content = pickle.to_vec());
        assert_weights_rejected("pytorch_model.bin", bytes, "builtins.print");
    }
}

#[test]
fn a_deeply_nested_pickle_returns_an_error() {
    let bytes = rewrite_pickle(|content| *content = [&b")"[..], &[0x85; 1 << 20], b"."].concat());
    assert_weights_rejected("pytorch_model.bin", bytes, "state_dict");
}

#[test]
fn mutated_headers_do_not_panic() {
    let originals = [
        ("model.safetensors", read_fixture("checkpoint/model.safetensors"), 0..7000),
        ("pytorch_model.bin", rewrite_pickle(|_| {}), 0..10_000),
    ];
    for (name, original, header_range) in originals {
        let (directory, mut rejected_count) = (TestCheckpoint::without_weights(), 0);
        for seed in 0..300 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mutate = |bytes: &mut Vec<u8>| {
                let (mut rng, length) = (fastrand::Rng::with_seed(seed), bytes.len());
                bytes[rng.usize(header_range.clone()) % length] = rng.u8(..);
            };
            let mut bytes = original.clone();
            match name {
                // Rebuild the archive, or its checksum fails before the pickle is parsed.
                "pytorch_model.bin" if seed % 3 > 0 => bytes = rewrite_pickle(mutate),
                "pytorch_model.bin" => bytes[original.len() - rng.usize(1..6000)] ^= 0x80,
                _ => mutate(&mut bytes),
            }
            rejected_count +=
                usize::from(Checkpoint::open(directory.write_file(name, bytes).path()).is_err());
        }
        assert!(rejected_count > 100, "{name}: {rejected_count}");
    }
}

#[test]
fn a_failure_preserves_the_existing_output() {
    let mut tensors = read_fixture_tensors();
    tensors[0].2[0] = f32::NAN;
    let directory = TestCheckpoint::from_tensors(&tensors);
    directory.write_file("out.gguf", "existing");
    let checkpoint = Checkpoint::open(directory.path()).unwrap();
    for (output, expected_message) in [
        ("out.gguf", "NaN"),
        (".", "not a regular file"),
        ("model.safetensors", "is not replaced"),
        ("no/out.gguf", "no/out.gguf"),
    ] {
        let output = directory.path().join(output);
        let result = convert(&checkpoint, &output, &ConvertOptions::default(), &mut |_| {});
        assert_error(result, expected_message);
    }
    assert_eq!(fs::read(directory.path().join("out.gguf")).unwrap(), b"existing");
}
