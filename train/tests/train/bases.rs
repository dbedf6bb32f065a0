//! Model files as the base of a recipe.

use std::path::Path;
use std::process::Command;

use sidetalk::Model;
use sidetalk::TokenId;
use sidetalk::internal::format::{
    ContextLayout, Encoding, Precision, PromptLayout, Untied, WeightLayout,
};
use sidetalk::internal::network::Parameter;
use sidetalk::internal::testing::TinyModel;
use sidetalk_checkpoint::Checkpoint;
use sidetalk_train::{Recipe, train};

use crate::{NEW_MODEL, Project};

/// Fine-tunes `base` with a negligible rate, and checks that the result equals `expected`.
fn assert_round_trip(project: &Project, output: &str, base: &str, expected: &Model) -> Model {
    let mut recipe: Recipe =
        project.read_recipe(output, &format!("model.base = {base:?}"), "steps = 1");
    recipe.stages[0].learning_rate = 1e-9;
    train(&recipe, &mut |_| {}).unwrap();
    let (result, original) =
        (Checkpoint::open(&recipe.output).unwrap(), Checkpoint::from_model(expected));
    assert_eq!(result.config(), original.config());
    for spec in Parameter::list_all(result.config()) {
        let [actual, expected] =
            [&result, &original].map(|source| source.read_tensor(&spec).unwrap());
        assert!(actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{}", spec.name());
    }
    let model = project.convert(&result, Precision::F32);
    assert_eq!(model.info().languages.len(), expected.info().languages.len());
    assert_eq!(model.info().prompt_layout, expected.info().prompt_layout);
    assert!(model.tokenizer().special_tokens().eq(expected.tokenizer().special_tokens()));
    for text in ["Wo ist die Lampe?  Sie ist hier, you see", "ﬁve Ｗörter… 好 __de__ <s>"] {
        assert_eq!(model.tokenizer().encode(text), expected.tokenizer().encode(text), "{text}");
    }
    for &language in &expected.info().languages {
        // Format 1 has the code `ns` for `nso`.
        let actual = model.tokenizer().get_language_tag(model.resolve_language(language).unwrap());
        assert_eq!(actual, expected.tokenizer().get_language_tag(language));
    }
    model
}

#[test]
fn model_file_of_each_format_version_is_a_base() {
    for name in ["format-1.gguf", "format-2.gguf", "format-3.gguf"] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/data").join(name);
        let (project, model) = (Project::new(), Model::open(&path).unwrap());
        assert_round_trip(&project, "out", path.to_str().unwrap(), &model);
    }
}

#[test]
fn weights_are_dequantized_in_every_encoding() {
    use WeightLayout::{Interleaved, Plain};
    for (precision, layout, [decoder, output], tolerance) in [
        (Precision::F32, Plain, [true, false], 0.0),
        (Precision::Q8, Interleaved, [false, true], 0.01),
        (Precision::Q4, Interleaved, [true, true], 0.1),
        (Precision::Q4, Plain, [false, false], 0.1),
    ] {
        let (encoding, untied) = (Encoding { precision, layout }, Untied { decoder, output });
        let (project, tiny) =
            (Project::new(), TinyModel { encoding, untied, ..TinyModel::default() });
        let model = tiny.load().unwrap();
        let checkpoint = Checkpoint::from_model(&model);
        for (spec, expected) in tiny.generate_weights() {
            let actual = checkpoint.read_tensor(&spec).unwrap();
            assert!(actual.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance));
        }
        std::fs::write(project.path("tiny.gguf"), tiny.to_bytes()).unwrap();
        assert_round_trip(&project, "out", "tiny.gguf", &model);
    }
}

#[test]
fn prompt_layout_and_context_settings_are_inherited() {
    let project = Project::new();
    let tables = format!("context = {{ turns = 5, tokens = 40, selective = true }}\n{NEW_MODEL}");
    let mut base = project.train("base", &tables, "steps = 1").unwrap();
    base.set_prompt_layout(PromptLayout::Small100);
    let layout = base.context_layout().with_separator(TokenId(base.tokenizer().len() as u32 - 3));
    base.set_context_method(sidetalk::internal::format::ContextMethod::Plain(layout)).unwrap();
    let expected = project.convert(&base, Precision::Q8);
    std::fs::copy(project.path("model.gguf"), project.path("base.gguf")).unwrap();
    let context = assert_round_trip(&project, "out", "base.gguf", &expected).info().context;
    assert!(matches!(context, ContextLayout::KToK { turns: 5, tokens: 40, selective: true, .. }));
    assert_eq!(context, layout);
    assert!(project.path("out/sentencepiece.bpe.model").exists());
}

#[test]
fn starter_and_pulled_models_are_found_by_name() {
    let project = Project::new();
    // A directory that is not a checkpoint must not hide the name.
    std::fs::create_dir(project.path("starter")).unwrap();
    let starter = project.read_recipe("out", "model.base = 'starter'", "steps = 1").open_base();
    assert_eq!(starter.unwrap().unwrap().name(), "starter");

    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join("m2m100-418m.gguf"), TinyModel::default().to_bytes()).unwrap();
    for (base, expected) in
        [("facebook/m2m100_418M", "The checkpoint is in"), ("small100", "no pulled model")]
    {
        project.read_recipe("out", &format!("model.base = {base:?}"), "steps = 1");
        let mut command = Command::new(env!("CARGO_BIN_EXE_sidetalk-train"));
        let command = command.arg(project.path("recipe.toml")).env("SIDETALK_HOME", home.path());
        let stderr = String::from_utf8(command.output().unwrap().stderr).unwrap();
        assert!(stderr.contains(expected), "{stderr}");
    }
}
