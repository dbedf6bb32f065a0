//! Vocabulary trimming for a subset of languages.

use crate::support::*;

fn load_trimmed(directory: &Path, codes: &str) -> Result<Model> {
    let languages = Some(codes.split(',').map(|code| code.parse().unwrap()).collect());
    Ok(convert_and_load(directory, ConvertOptions { languages, ..build_options(F32) })?.0)
}

fn encode_pieces<'a>(model: &'a Model, text: &str) -> Vec<&'a str> {
    let tokenizer = model.tokenizer();
    tokenizer.encode(text).into_iter().map(|token| tokenizer.get_piece(token)).collect()
}

#[test]
fn retained_tokens_keep_their_logits() {
    let directory = TestCheckpoint::new();
    let context = json!({"layout": "k-to-k", "separator": 228, "turns": 2});
    let original = load_model(directory.set_config_value("sidetalk_context", context).path(), F32);
    let trimmed = load_trimmed(directory.path(), "en-US,de").unwrap();
    assert_eq!(json!(trimmed.info().languages), json!(["de", "en"]));
    assert_eq!([&original, &trimmed].map(|model| encode_pieces(model, "生活").len()), [1, 3]);
    let separator = |model: &Model| {
        model.tokenizer().get_piece(model.info().context.separator().unwrap()).to_owned()
    };
    assert_eq!(separator(&trimmed), separator(&original));

    let [original_logits, trimmed_logits] = [&original, &trimmed].map(|model| {
        let mut runner = create_runner(model);
        let prompt = build_request(&runner, ["de", "en", "Die Küche ist kaputt"]).prompt;
        compute_logits(&mut runner, &prompt.source, &prompt.start)
    });
    assert!(trimmed_logits.len() < original_logits.len());
    for (token, logit) in (0..).map(TokenId).zip(trimmed_logits) {
        let original_id = original.tokenizer().get_token_id(trimmed.tokenizer().get_piece(token));
        assert_eq!(logit, original_logits[original_id.unwrap().index()]);
    }
}

#[test]
fn languages_without_a_tag_or_script_are_rejected() {
    let directory = TestCheckpoint::new();
    directory.write_file("added_tokens.json", r#"{"__tlh__": 224}"#);
    directory.set_config_value("sidetalk_languages", json!(["en", "tlh"]));
    for (codes, expected_message) in [
        ("de", "is not trained on \"de\""),
        ("en,xx", "no tag for the language \"xx\""),
        ("tlh", "the script of \"tlh\""),
    ] {
        assert_error(load_trimmed(directory.path(), codes), expected_message);
    }
}

#[test]
#[ignore = "needs SIDETALK_SHARED"]
fn trimming_the_m2m100_vocabulary_adds_no_unknown_tokens() {
    let (shared, mut tensors) = (get_shared_path("data"), read_fixture_tensors());
    let (_, shape, values) = find_tensor(&mut tensors, "shared.weight");
    (shape[0], *values) = (128_112, vec![0.0; 128_112 * shape[1]]);
    let directory = TestCheckpoint::from_tensors(&tensors);
    for name in ["vocab.json", "sentencepiece.bpe.model"] {
        directory.write_file(name, fs::read(shared.join("m2m100-tokenizer").join(name)).unwrap());
    }
    let original = load_model(directory.set_config_value("vocab_size", json!(128_112)).path(), F32);
    let trimmed = load_trimmed(directory.path(), "en,de,fr").unwrap();
    assert!(trimmed.tokenizer().len() < 67_000, "{}", trimmed.tokenizer().len());
    assert!(!encode_pieces(&trimmed, "I flew to București, przecież.").contains(&"<unk>"));
    for entry in fs::read_dir(shared.join("flores200-devtest/devtest")).unwrap().map(Result::unwrap)
    {
        let (name, text) =
            (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap());
        let mut changed_count = 0;
        for line in text.lines() {
            let [before, after] = [&original, &trimmed].map(|model| encode_pieces(model, line));
            let count_unknown =
                |pieces: &[&str]| pieces.iter().filter(|piece| **piece == "<unk>").count();
            assert!(count_unknown(&after) <= count_unknown(&before), "{name}: {line}");
            changed_count += usize::from(before != after);
        }
        if ["eng", "deu", "fra"].contains(&&name[..3]) {
            println!("{name}: {changed_count} lines are split differently");
            assert!(changed_count < 30);
        }
    }
}
