//! Checkpoints: pickles, safetensors, configurations, vocabularies and SentencePiece models.

use std::fs;
use std::io::{Cursor, Read, Write};
use std::path::Path;
use std::sync::LazyLock;

use sidetalk::internal::network::Parameter;
use sidetalk_checkpoint::Checkpoint;
use tempfile::TempDir;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::fixtures::{apply_patch, build_patch, read_fixture};

/// How a fuzz input modifies a checkpoint file.
#[derive(Clone, Copy)]
enum Mutation {
    Replace,
    Patch,
    /// Replaces the pickle inside a zip archive, where a patch would fail the CRC check.
    Pickle,
}

const CONFIG: &str = "checkpoint/config.json";
const VOCABULARY: &str = "checkpoint/vocab.json";
const SENTENCEPIECE: &str = "checkpoint/sentencepiece.bpe.model";
const SAFETENSORS: &[&str] = &[CONFIG, VOCABULARY, SENTENCEPIECE, "checkpoint/model.safetensors"];
const PICKLED: &[&str] = &[CONFIG, VOCABULARY, SENTENCEPIECE, "pickled/pytorch_model.bin"];
const LEGACY: &[&str] = &["fairseq/dict.txt", SENTENCEPIECE, "fairseq/legacy.pt"];
const ZIPPED: &[&str] = &["fairseq/dict.txt", SENTENCEPIECE, "fairseq/zip.pt"];

/// Each case has a checkpoint's files, the index of the file to modify, and the mutation.
const CASES: [(&[&str], usize, Mutation); 9] = [
    (SAFETENSORS, 0, Mutation::Replace),
    (SAFETENSORS, 1, Mutation::Replace),
    (SAFETENSORS, 2, Mutation::Patch),
    (SAFETENSORS, 3, Mutation::Patch),
    (PICKLED, 3, Mutation::Patch),
    (PICKLED, 3, Mutation::Pickle),
    (LEGACY, 0, Mutation::Replace),
    (LEGACY, 2, Mutation::Patch),
    (ZIPPED, 2, Mutation::Pickle),
];

static DIRECTORIES: LazyLock<[TempDir; CASES.len()]> = LazyLock::new(|| {
    CASES.map(|(files, ..)| {
        let directory = TempDir::new().unwrap();
        files.iter().for_each(|file| write_file(&directory, file, &read_original(file)));
        directory
    })
});

/// The first byte of `input` selects the case.
pub fn fuzz_input(input: &[u8]) {
    let Some((&selector, bytes)) = input.split_first() else { return };
    let case = usize::from(selector) % CASES.len();
    let (files, file_index, mutation) = CASES[case];
    let content = match mutation {
        Mutation::Replace => bytes.to_vec(),
        Mutation::Patch => apply_patch(read_original(files[file_index]), bytes),
        Mutation::Pickle => replace_pickle(read_original(files[file_index]), bytes),
    };
    write_file(&DIRECTORIES[case], files[file_index], &content);
    if let Ok(checkpoint) = Checkpoint::open(DIRECTORIES[case].path()) {
        checkpoint.tokenizer().encode("Ist die Tür zu? ﬁ");
        Parameter::list_all(checkpoint.config())
            .iter()
            .for_each(|weight| drop(checkpoint.read_tensor(weight)));
    }
}

pub fn generate_seeds() -> Vec<Vec<u8>> {
    let inputs = CASES.iter().zip(0..).flat_map(|(&(files, file_index, mutation), selector)| {
        let file = read_original(files[file_index]);
        let contents = match mutation {
            Mutation::Replace => vec![file],
            Mutation::Pickle => vec![extract_pickle(file)],
            Mutation::Patch => {
                let starts = (0..12_000).step_by(1000).chain([file.len() - 1000]);
                starts.map(|start| build_patch(&file, start, 1000)).collect()
            }
        };
        contents.into_iter().map(move |content| [vec![selector], content].concat())
    });
    inputs.collect()
}

fn read_original(file: &str) -> Vec<u8> {
    read_fixture(&format!("tests/data/{file}"))
}

fn write_file(directory: &TempDir, file: &str, content: &[u8]) {
    fs::write(directory.path().join(Path::new(file).file_name().unwrap()), content).unwrap();
}

/// Returns the archive in `file` and the index of its pickle entry.
fn open_archive(file: Vec<u8>) -> (ZipArchive<Cursor<Vec<u8>>>, usize) {
    let archive = ZipArchive::new(Cursor::new(file)).unwrap();
    let index = archive.file_names().position(|name| name.unwrap().ends_with("/data.pkl"));
    (archive, index.unwrap())
}

fn extract_pickle(file: Vec<u8>) -> Vec<u8> {
    let ((mut archive, index), mut bytes) = (open_archive(file), Vec::new());
    archive.by_index(index).unwrap().read_to_end(&mut bytes).unwrap();
    bytes
}

fn replace_pickle(file: Vec<u8>, pickle: &[u8]) -> Vec<u8> {
    let ((mut archive, pickle_index), mut writer) =
        (open_archive(file), ZipWriter::new(Cursor::new(Vec::new())));
    let name = archive.file_names().nth(pickle_index).unwrap().unwrap().into_owned();
    writer
        .start_file(
            name,
            SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored),
        )
        .unwrap();
    writer.write_all(pickle).unwrap();
    for index in (0..archive.len()).filter(|&index| index != pickle_index) {
        writer.raw_copy_file(archive.by_index_raw(index).unwrap()).unwrap();
    }
    writer.finish().unwrap().into_inner()
}
