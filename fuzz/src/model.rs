//! Fuzzes model files. A corrupt file may cause errors or wrong output, but no panic.

use std::sync::LazyLock;

use sidetalk::internal::format::Gguf;
use sidetalk::internal::testing::TinyModel;
use sidetalk::{Model, TranslationOptions, Translator, Worker, WorkerOptions};

use crate::fixtures::{apply_patch, build_patch, read_fixture};

static FILES: LazyLock<[Vec<u8>; 2]> =
    LazyLock::new(|| [read_fixture("tests/data/format-2.gguf"), TinyModel::default().to_bytes()]);

/// The first byte of `input` selects the file, and the remainder is a patch.
pub fn fuzz_input(input: &[u8]) {
    let Some((&selector, patch)) = input.split_first() else { return };
    let _ = Model::from_bytes(patch.get(4..).unwrap_or_default().to_vec());
    let file = apply_patch(FILES[usize::from(selector) % FILES.len()].clone(), patch);
    // `from_bytes` would reject every patch by its checksum.
    let Ok(model) = Gguf::parse(&file.into()).and_then(Model::from_gguf) else { return };
    model.tokenizer().decode(&model.tokenizer().encode("Ist die Tür zu? ﬁ ² e\u{301} 中 ｶﾞ"));
    let (Some(&from), Some(&to)) = (model.info().languages.first(), model.info().languages.last())
    else {
        return;
    };
    let worker = Worker::new(&model, &WorkerOptions { threads: Some(1), ..Default::default() });
    let options = TranslationOptions { min_tokens: 1, max_tokens: Some(1), ..Default::default() };
    let mut translator = Translator::with_decoder(&model, worker.unwrap());
    let _ = translator.translate_texts(&["Ja. It"], from, to, &options);
}

/// Returns patches that cover the whole header, and chunks of the header and tokenizer tables.
pub fn generate_seeds() -> Vec<Vec<u8>> {
    let pieces = (0..24_000).step_by(500).map(|start| (start, 500)).chain([(0, 12_000)]);
    let inputs = FILES.iter().zip(0..).flat_map(|(file, selector)| {
        pieces
            .clone()
            .map(move |(start, length)| [vec![selector], build_patch(file, start, length)].concat())
    });
    inputs.collect()
}
