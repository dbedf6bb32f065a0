use std::collections::{BTreeSet, HashMap};
use std::fs;

use candle_core::{DType, Device, Tensor};
use fastrand::Rng;
use serde_json::json;
use sidetalk_eval::corpus::Dialogue;
use sidetalk_eval::masks::{MASK, TextLocation, list_spare_tokens};
use sidetalk_train::data::{ExampleBuilder, Mixture, Stream};
use sidetalk_train::masking::*;
use sidetalk_train::recipe::Corpora;

use crate::data::create_turn;
use crate::{NEW_MODEL, Project};

/// Writes a GPT-2 without layers, whose probabilities can be computed by hand. Its hidden state is
/// the sign of the position embedding's first channel: -1 at positions 0 to 2, and 1 after. The
/// logits are that sign times 1 for "lamp", 0.5 for "it", and 0 for the other two tokens.
fn write_language_model(project: &Project) {
    fs::create_dir(project.path("gpt")).unwrap();
    let config = json!({
        "model_type": "gpt2", "bos_token_id": 0, "eos_token_id": 0, "n_layer": 0, "n_head": 1,
        "layer_norm_epsilon": 0.0, "activation_function": "gelu_new",
    });
    let tokenizer = json!({
        "pre_tokenizer": { "type": "Whitespace" },
        "model": {
            "type": "WordLevel", "unk_token": "?", "vocab": { "^": 0, "?": 1, "lamp": 2, "it": 3 },
        },
    });
    project.write_file("gpt/config.json", &config.to_string());
    project.write_file("gpt/tokenizer.json", &tokenizer.to_string());
    let create_table = |first_channel: Vec<f32>| {
        let rows = Vec::from_iter(first_channel.into_iter().map(|value| vec![value, 0.0]));
        Tensor::new(rows, &Device::Cpu).unwrap()
    };
    let tensors = HashMap::from([
        ("wte.weight", create_table(vec![0.0, 0.0, 1.0, 0.5])),
        ("wpe.weight", create_table([vec![-9.0; 3], vec![9.0; 13]].concat())),
        ("ln_f.weight", Tensor::ones(2, DType::F32, &Device::Cpu).unwrap()),
        ("ln_f.bias", Tensor::zeros(2, DType::F32, &Device::Cpu).unwrap()),
    ]);
    candle_core::safetensors::save(&tensors, project.path("gpt/model.safetensors")).unwrap();
}

#[test]
fn gain_is_the_probability_difference_with_and_without_context() {
    let project = Project::new();
    write_language_model(&project);
    let model = LanguageModel::open(&project.path("gpt"), &Device::Cpu).unwrap();
    let sentence = format!("lamp it so{}", " lamp".repeat(20));
    let words = find_maskable_words(&sentence);
    let create_input = |sentence, words| ScoringInput { context: vec!["a b c d"], sentence, words };
    let inputs =
        [create_input(&sentence[..15], words[..4].to_vec()), create_input(&sentence, words)];
    let gains = model.compute_gains(&inputs).unwrap();
    // gains[0][0] = e / 6.367 - (1 / e) / 2.974. The fourth word has sign 1 even without context.
    for (gain, expected) in gains[0].iter().zip([0.3033, 0.0550, -0.1791, 0.0]) {
        assert!((gain - expected).abs() < 1e-4, "{gains:?}");
    }
    assert_eq!(gains[1], [0.0; 23], "a sentence of maximum length gets no context");
}

#[test]
fn only_words_can_be_masked() {
    let text = "Don't call 555-1234 at 8:30pm, Zoë! 我有2个。";
    let words = Vec::from_iter(find_maskable_words(text).into_iter().map(|word| &text[word]));
    assert_eq!(words, ["Don't", "call", "at", "Zoë", "我", "有", "个"]);
}

#[test]
fn targeted_masks_follow_the_gains_and_gains_are_cached() {
    let project = Project::new();
    write_language_model(&project);
    let turns = vec![create_turn("a", "lamp a b c", "-"), create_turn("b", "it lamp 7", "-")];
    let (dialogues, language) = ([Dialogue { turns }], "en".parse().unwrap());
    let select_masks = |keys: &str| {
        let (model, cache) = (project.path("gpt"), project.path("cache"));
        let text = format!("models.en = {model:?}\ncache = {cache:?}\n{keys}");
        let (masking, mut was_scored): (MaskingConfig, _) = (toml::from_str(&text).unwrap(), false);
        let mut observer = |event| was_scored |= matches!(event, MaskingEvent::Scoring { .. });
        let device = sidetalk_train::Device::Cpu;
        let masks = masking.select_masks(&dialogues, language, false, device, 0, &mut observer);
        let masks = masks.unwrap();
        let [first, second] = [0, 1].map(|turn_index| {
            let text = &dialogues[0].turns[turn_index].source;
            let location = TextLocation { dialogue_index: 0, turn_index, language };
            masks.mask_sentence(location, text, text).replace(MASK, "#")
        });
        assert_eq!(first, "lamp a b c", "the first turn has no context, so all its gains are 0");
        (second, was_scored)
    };
    assert_eq!(select_masks("threshold = 0.1"), ("it # 7".to_owned(), true));
    assert_eq!(select_masks("threshold = 0.05"), ("# # 7".to_owned(), false));
    assert_eq!(select_masks("rate = 0.17").0, "it # 7");
    assert_eq!(select_masks("rate = 0.9").0, "# # 7");

    let cache = project.path("cache").read_dir().unwrap().next().unwrap().unwrap().path();
    let bytes = fs::read(&cache).unwrap();
    fs::write(&cache, &bytes[..bytes.len() - 3]).unwrap();
    assert_eq!(select_masks("threshold = 0.1"), ("it # 7".to_owned(), true));
    assert!(!select_masks("threshold = 0.1").1);
}

#[test]
fn random_masking_masks_a_fraction_of_the_current_source_only() {
    let project = Project::new();
    let checkpoint = project.train("out", NEW_MODEL, "steps = 1").unwrap();
    let tokenizer = checkpoint.tokenizer();
    let turns = vec![create_turn("a", "It is here, 7.", "Er ist hier, 7."); 2];
    let corpora = Corpora::from([("chats".to_owned(), vec![Dialogue { turns }; 100])]);
    let mut recipe = project.read_recipe("out", NEW_MODEL, "steps = 1\naccumulate = 50");
    let keys = "random = ['en']\nrate = 0.2\ndialogues = 50";
    recipe.stages[0].train[0].mask = Some(toml::from_str(keys).unwrap());
    let (stage, builder) = (
        &recipe.stages[0],
        ExampleBuilder::new(&checkpoint, recipe.context.unwrap_or_default()).unwrap(),
    );
    let mut streams = Stream::create_all(&stage.train, &corpora, &builder, 0).unwrap();
    streams[0].select_masks(recipe.device, &mut |_| {}).unwrap();

    let [separator, mask] = [0, 1].map(|index| list_spare_tokens(tokenizer).nth(index).unwrap());
    let tokens = streams[0].iter_clean_examples().flat_map(|example| example.source);
    assert_eq!(tokens.filter(|&token| token == mask).count(), 50 * 2 * 3 / 5);
    let mut sources = BTreeSet::new();
    for example in Mixture::new(stage, streams).sample_batches(&mut Rng::with_seed(0)).concat() {
        let mut sentences = example.source.rsplit(|&token| token == separator);
        sources.insert(tokenizer.decode(sentences.next().unwrap()));
        assert!(!sentences.flatten().chain(&example.target).any(|&token| token == mask));
    }
    assert!(sources.len() > 3 && sources.iter().all(|text| text.ends_with(", 7.")), "{sources:?}");
}
