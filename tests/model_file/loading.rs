use std::io::Write;
use std::num::NonZero;

use sidetalk::internal::format::{
    Bytes, ConfigError, ContextLayout, Encoding, FORMAT_VERSION, Gguf, GgufWriter,
    HighPrecisionRows, Matrix, Metadata, Precision, SegmentEncoding, TensorKind, TensorSpec,
    WeightLayout,
};
use sidetalk::internal::network::{Parameter, ParameterKind, PositionalEncoding};
use sidetalk::internal::search::{self, Prompt};
use sidetalk::internal::testing::TinyModel;
use sidetalk::{Interrupt, Language, Model, ModelError, TokenId, Worker, WorkerOptions};

use crate::{Expected, FORMAT_1, FORMAT_2, FORMAT_3, load_expected, load_fixture_model};

fn get_load_error(bytes: Vec<u8>) -> String {
    Model::from_bytes(bytes).unwrap_err().to_string()
}

fn patch_fixture(old: &[u8], new: &[u8]) -> Vec<u8> {
    patch_file(FORMAT_1, old, new)
}

/// Returns `file` with `new` written at the first occurrence of `old`.
fn patch_file(file: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut bytes = file.to_vec();
    let start = bytes.windows(old.len()).position(|window| window == old).unwrap();
    bytes[start..][..new.len()].copy_from_slice(new);
    bytes
}

#[test]
fn every_format_version_matches_transformers_scores() {
    let Expected { source, target, logits, .. } = load_expected();
    let prompt = Prompt { source, start: target, ..Prompt::default() };
    let log_normalizer = logits.iter().map(|logit| logit.exp()).sum::<f32>().ln();
    let files: [_; FORMAT_VERSION as usize] = [FORMAT_1, FORMAT_2, FORMAT_3];
    for (version, file) in (1..).zip(files) {
        let model = Model::from_static(file).unwrap();
        assert!(model.format_version() == version && model.verify().is_ok());
        let mut worker = Worker::new(&model, &WorkerOptions::default()).unwrap();
        let scores =
            search::score_targets(&mut worker, &prompt, &[vec![]], &Interrupt::default()).unwrap();
        let expected = logits[TokenId::END.index()] - log_normalizer;
        assert!((scores[0] - expected).abs() < 0.03, "{scores:?}");
    }
}

#[test]
fn model_loads_from_a_file_range() {
    let length = FORMAT_1.len() as u64;
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&[&[0; 4100], FORMAT_1, b"more"].concat()).unwrap();
    let load = |offset, length| Model::from_file_range(&file, offset, length);
    assert_eq!(load(4100, length).unwrap().info(), load_fixture_model().info());
    assert!(matches!(load(4102, length), Err(ModelError::Misaligned(4102))));
    for length in [length - 1, length + 5, u64::MAX] {
        assert!(matches!(load(4100, length), Err(ModelError::Truncated)), "{length}");
    }
}

#[test]
fn invalid_path_error_names_the_cause() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("empty"), "").unwrap();
    for (name, expected) in [("absent", "absent: "), ("", "not a file"), ("empty", "is empty")] {
        let message = Model::open(directory.path().join(name)).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn invalid_file_error_names_the_cause() {
    for (bytes, expected) in [
        (b"PK\x03\x04".to_vec(), "GGUF magic number"),
        (patch_fixture(b"GGUF\x03", b"GGUF\x01"), "GGUF version 1"),
        (patch_fixture(b"sidetalk", b"mistral3"), "architecture \"mistral3\""),
        (patch_fixture(b"format_version", b"format_version\x04\0\0\0\x09"), "format version 9"),
        (patch_fixture(b"sidetalk.width", b"sidetalk.width\x04\0\0\0\x40"), "shared.weight"),
        (
            patch_file(FORMAT_3, b"general.alignment", b"general.alignment\x04\0\0\0\0"),
            "0 is neither 32 nor 64",
        ),
        (patch_fixture(b"m2m100", b"m3m100"), "sidetalk.prompt_layout"),
        (patch_fixture(b"tokenizer.ranks", b"tokenizer.ranch"), "tokenizer.ranks is missing"),
        (patch_fixture(b"fc2.bias", b"fc1.bias"), "twice"),
        (patch_fixture(b"__de__", b"__dd__"), "no tag for the language de"),
    ] {
        let message = get_load_error(bytes);
        assert!(message.contains(expected), "{expected}: {message}");
    }
}

fn create_layout(separator_id: u32, turns: usize) -> ContextLayout {
    ContextLayout::KToK { separator: TokenId(separator_id), turns, tokens: 96, selective: false }
}

#[test]
fn context_layout_is_validated_and_round_trips() {
    let create_model = |context| TinyModel { context, ..TinyModel::default() };
    let get_error = |context| get_load_error(create_model(context).to_bytes());
    let last_id = TinyModel::default().build_config().vocabulary_size as u32 - 1;
    let context = create_layout(last_id, 3);
    assert_eq!(create_model(context).load().unwrap().info().context, context);
    assert!(get_error(create_layout(last_id + 1, 3)).contains("separator"));
    assert!(get_error(create_layout(last_id, usize::MAX)).contains("turns"));
}

#[test]
fn language_resolves_to_a_supported_code() {
    let model = TinyModel::default().load().unwrap();
    let [de, de_at, en_us, fr, ja] =
        ["de", "de-AT", "en-US", "fr", "ja"].map(|code| code.parse::<Language>().unwrap());
    assert_eq!(model.resolve_language(de_at), Ok(de));
    let prompt = model.build_prompt(en_us, fr, &[TokenId(9)]).unwrap();
    let get_id = |piece| model.tokenizer().get_token_id(piece).unwrap();
    assert_eq!(prompt.source, [get_id("__en__"), TokenId(9), TokenId::END]);
    assert_eq!(prompt.start, [TokenId::END, get_id("__fr__")]);
    let error = model.build_prompt(de, ja, &[]).unwrap_err();
    assert!(error.to_string().ends_with("\"ja\"; it supports de, en, fr"), "{error}");
}

#[test]
fn format_1_resolves_the_standard_code_of_northern_sotho() {
    let resolved = load_fixture_model().resolve_language("nso".parse().unwrap());
    assert_eq!(resolved.unwrap().as_str(), "ns");
}

#[test]
fn matrix_without_columns_encodes_to_no_bytes() {
    let encoding = Encoding { precision: Precision::Q8, layout: WeightLayout::Interleaved };
    let matrix = Parameter { layer: "fc1".into(), kind: ParameterKind::Matrix, shape: vec![3, 0] };
    assert!(matrix.encode(encoding, &[]).is_empty());
    assert!(encoding.arrange_blocks(Vec::new(), 0).is_empty());
}

#[test]
fn learned_segment_table_of_the_wrong_length_is_rejected() {
    let mut model = TinyModel { context: create_layout(4, 2), ..TinyModel::default() };
    model.positions.segments = Some(SegmentEncoding::Learned);
    let config = model.build_config();
    let get_error = |length| PositionalEncoding::new(&config, Some(&vec![0.0; length])).err();
    let error = ConfigError::SegmentTableLength { actual: 191, expected: 192 };
    assert_eq!([191, 192].map(get_error), [Some(error), None]);
}

#[test]
fn only_embedding_lookups_read_high_precision_rows() {
    let encoding = Encoding { precision: Precision::Q4, layout: Default::default() };
    let values = Vec::from_iter((0..96).map(|index| (index as f32).sin()));
    let q4_bytes = encoding.encode(&values, NonZero::new(32).unwrap());
    let q4_tensor = (encoding.describe_tensor("table", 3, 32), q4_bytes.into());
    let [indices, copies] = HighPrecisionRows::build_tensors("table", &[2], &values[64..]);
    let file = Gguf::from_tensors(Metadata::default(), [indices, copies, q4_tensor]).unwrap();
    let matrix = Matrix::load(&file, "table", 3, 32).unwrap();
    let is_close = |read: fn(&Matrix, usize, &mut [f32], &mut Vec<u8>), row: usize| {
        let mut actual = [0.0; 32];
        read(&matrix, row, &mut actual, &mut Vec::new());
        (0..32).all(|column| (actual[column] - values[32 * row + column]).abs() < 0.01)
    };
    assert!(is_close(Matrix::read_embedding, 2));
    assert!(!is_close(Matrix::read_embedding, 1) && !is_close(Matrix::read_row, 2));
}

#[test]
fn writer_accepts_only_the_data_in_its_header() {
    let create_spec =
        |name: &str| TensorSpec { name: name.into(), kind: TensorKind::I8, shape: vec![3] };
    let specs = ["a", "b"].map(create_spec);
    let create_writer = || GgufWriter::new(Vec::new(), Metadata::default(), &specs).unwrap();
    assert!(create_writer().write_tensor("b", &[1]).is_err());
    assert!(create_writer().write_tensor("a", &[1; 4]).is_err());
    assert!(create_writer().finish().is_err());
    let mut writer = create_writer();
    for (name, chunk) in [("a", &[1, 2][..]), ("a", &[3]), ("b", &[4, 5, 6])] {
        writer.write_tensor(name, chunk).unwrap();
    }
    let file = Gguf::parse(&Bytes::from(writer.finish().unwrap())).unwrap();
    let data = ["a", "b"].map(|name| file.get_tensor(name).unwrap().data.to_vec());
    assert_eq!(data, [[1, 2, 3], [4, 5, 6]]);
}
