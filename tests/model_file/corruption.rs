//! Seeded mutation tests for every region of a file. `SIDETALK_MUTATIONS` sets the case count.

use std::ops::Range;

use fastrand::Rng;
use sidetalk::internal::format::{Bytes, Encoding, Gguf, Integrity, Precision, WeightLayout};
use sidetalk::internal::search::{self, Constraints, Request};
use sidetalk::internal::testing::TinyModel;
use sidetalk::{Interrupt, Model, ModelError, Worker, WorkerOptions};

use crate::{FORMAT_1, FORMAT_2, FORMAT_3, load_expected};

/// Runs tokenization, scoring and search. Errors and wrong output are acceptable; panics are not.
fn run_model(model: &Model, text: &str) {
    let tokens = model.tokenizer().encode(text);
    model.tokenizer().decode(&tokens);
    let Some(&language) = model.info().languages.first() else { return };
    let request = Request {
        prompt: model.build_prompt(language, language, &tokens[..tokens.len().min(8)]).unwrap(),
        constraints: Constraints { max_tokens: 3, ..Constraints::default() },
        ..Request::default()
    };
    let options = WorkerOptions { threads: Some(1), ..WorkerOptions::default() };
    let (mut worker, interrupt) = (Worker::new(model, &options).unwrap(), Interrupt::default());
    let _ = search::score_targets(&mut worker, &request.prompt, &[vec![]], &interrupt);
    for beam_size in [1, 2] {
        let requests = std::slice::from_ref(&request);
        let results =
            search::generate(&mut worker, requests, beam_size, &interrupt, &mut |_, _| {});
        for hypothesis in results.iter().flatten().flatten() {
            model.tokenizer().decode(&hypothesis.tokens);
        }
    }
}

/// Returns the byte ranges to sample uniformly, so that small tables are mutated often too.
fn list_regions(file: &[u8]) -> Vec<Range<usize>> {
    let bytes = Bytes::from(file.to_vec());
    let (gguf, model) = (Gguf::parse(&bytes).unwrap(), Model::from_bytes(file.to_vec()).unwrap());
    let get_offset =
        |name: &str| gguf.get_tensor(name).unwrap().data.as_ptr().addr() - bytes.as_ptr().addr();
    let tables: Vec<_> = (model.tokenizer().list_tensors())
        .map(|(spec, table)| get_offset(&spec.name)..get_offset(&spec.name) + table.len())
        .collect();
    let (header, weights) = (0..tables[0].start, tables[tables.len() - 1].end..file.len());
    [vec![0..1024, header.clone(), header, weights.clone(), weights], tables].concat()
}

fn mutate_region(file: &mut [u8], region: Range<usize>, rng: &mut Rng) {
    let start = rng.usize(region.clone());
    let max_length = if rng.bool() { 8 } else { region.len() };
    let end = region.end.min(start + rng.usize(1..=max_length));
    match rng.u8(..4) {
        0 => file[start] ^= 1 << rng.u8(..8),
        1 => file[start..end].fill(0),
        2 => file[start..end].fill(0xff),
        _ => rng.fill(&mut file[start..end]),
    }
}

#[test]
fn mutated_files_fail_verification_without_panicking() {
    let mutation_count =
        std::env::var("SIDETALK_MUTATIONS").map_or(2000, |count| count.parse().unwrap());
    let build_tiny_file = |precision, layout| {
        TinyModel { encoding: Encoding { precision, layout }, ..TinyModel::default() }.to_bytes()
    };
    let originals = [
        FORMAT_1.to_vec(),
        FORMAT_2.to_vec(),
        build_tiny_file(Precision::Q4, WeightLayout::Interleaved),
        build_tiny_file(Precision::Q8, WeightLayout::Plain),
        build_tiny_file(Precision::F32, WeightLayout::Plain),
    ];
    let regions = originals.each_ref().map(|file| list_regions(file));
    let text: String = load_expected().texts.into_iter().map(|(text, _)| text).collect();
    let mut loaded_count = 0;
    for seed in 0..mutation_count {
        let (mut rng, index) = (Rng::with_seed(seed), seed as usize % originals.len());
        let mut file = originals[index].clone();
        mutate_region(&mut file, rng.choice(&regions[index]).unwrap().clone(), &mut rng);
        let has_checksum = originals[index] != FORMAT_1;
        let is_modified = file != originals[index];
        let is_rejected = Model::from_bytes(file.clone()).is_err();
        assert!(!has_checksum || is_rejected == is_modified, "seed {seed}");
        // A file without a checksum, or with a recomputed one, reaches the back end.
        if let Ok(model) = Gguf::parse(&file.into()).and_then(Model::from_gguf) {
            run_model(&model, &text);
            loaded_count += 1;
        }
    }
    let expected = mutation_count / 10..mutation_count * 9 / 10;
    assert!(expected.contains(&loaded_count), "{loaded_count} of {mutation_count} files loaded");
}

#[test]
fn only_a_matching_checksum_is_intact() {
    let verify_file = |file: &[u8]| Model::from_bytes(file.to_vec()).ok()?.verify().ok();
    let mut file = TinyModel::default().to_bytes();
    assert_eq!(verify_file(&file), Some(Integrity::Intact));
    assert_eq!(verify_file(FORMAT_1), Some(Integrity::Unknown));
    assert_eq!(verify_file(&[&file[..], b"more"].concat()), None);
    let key = b"format_version\x04\0\0\0";
    let version_offset =
        file.windows(key.len()).position(|window| window == key).unwrap() + key.len();
    file[version_offset] = 1;
    assert_eq!(verify_file(&file), None);
}

#[test]
fn truncated_files_are_detected() {
    for file in [FORMAT_1, FORMAT_2, FORMAT_3] {
        for length in (4..file.len()).step_by(97).chain(4..600).chain(file.len() - 64..file.len()) {
            let result = Model::from_static(&file[..length]);
            assert!(matches!(result, Err(ModelError::Truncated)), "{length}: {result:?}");
        }
    }
}
