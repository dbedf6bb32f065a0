//! Fixtures, helpers and imports that all conversion tests share.

pub use std::fs;
pub use std::path::{Path, PathBuf};

pub use safetensors::Dtype;
use safetensors::SafeTensors;
use safetensors::tensor::TensorView;
pub use serde_json::{Value, json};
pub use sidetalk::internal::format::ContextLayout;
pub use sidetalk::internal::format::Precision::{self, F32, Q4, Q8};
pub use sidetalk::internal::search::Request;
pub use sidetalk::{Model, TokenId};
pub use sidetalk_checkpoint::Checkpoint;
pub use sidetalk_quantize::{ConversionSummary, ConvertOptions, ModelRunner, Result, convert};
pub use tempfile::TempDir;

pub fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/data").join(name)
}

pub fn read_fixture(name: &str) -> Vec<u8> {
    fs::read(get_fixture_path(name)).unwrap()
}

pub fn get_shared_path(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("SIDETALK_SHARED").unwrap()).join(name)
}

/// Returns options for round-to-nearest quantization.
pub fn build_options(precision: Precision) -> ConvertOptions {
    ConvertOptions { precision: Some(precision), no_calibration: true, ..ConvertOptions::default() }
}

/// Converts the checkpoint at `path`, and asserts that no temporary or partial file remains.
pub fn run_conversion(
    path: &Path,
    options: ConvertOptions,
) -> Result<(Vec<u8>, ConversionSummary)> {
    let options = ConvertOptions { name: Some("test".to_owned()), ..options };
    let (checkpoint, output_directory) = (Checkpoint::open(path)?, TempDir::new().unwrap());
    let output = output_directory.path().join("model.gguf");
    let result = convert(&checkpoint, &output, &options, &mut |_| {});
    assert_eq!(fs::read_dir(&output_directory).unwrap().count(), usize::from(result.is_ok()));
    result.map(|summary| (fs::read(output).unwrap(), summary))
}

pub fn convert_and_load(
    path: &Path,
    options: ConvertOptions,
) -> Result<(Model, ConversionSummary)> {
    let (bytes, summary) = run_conversion(path, options)?;
    Ok((Model::from_bytes(bytes)?, summary))
}

pub fn load_model(path: &Path, precision: Precision) -> Model {
    convert_and_load(path, build_options(precision)).unwrap().0
}

pub fn create_runner(model: &Model) -> ModelRunner {
    ModelRunner::new(model.clone()).unwrap()
}

pub fn build_request(runner: &ModelRunner, [from, to, text]: [&str; 3]) -> Request {
    runner.build_request(from.parse().unwrap(), to.parse().unwrap(), text).unwrap()
}

/// Teacher-forces `target`, and returns the logits after its last token.
pub fn compute_logits(
    runner: &mut ModelRunner,
    source: &[TokenId],
    target: &[TokenId],
) -> Vec<f32> {
    runner.force_decode(source, target).unwrap();
    runner.worker.compute_logits(target.len() - 1).unwrap()
}

#[track_caller]
pub fn assert_error<T>(result: Result<T>, expected: &str) {
    let message = result.err().unwrap().to_string();
    assert!(message.contains(expected), "{expected}: {message}");
}

#[track_caller]
pub fn assert_rejected(checkpoint: &TestCheckpoint, expected: &str) {
    assert_error(run_conversion(checkpoint.path(), build_options(Q8)), expected);
}

#[track_caller]
pub fn assert_same_model(actual: &Path, expected: &Path) {
    let [actual, expected] =
        [actual, expected].map(|path| run_conversion(path, build_options(F32)));
    assert!(actual.unwrap().0 == expected.unwrap().0);
}

/// Returns the maximum absolute difference between `expected` and the start of `actual`.
pub fn compute_max_error(actual: &[f32], expected: &[f32]) -> f32 {
    assert!(actual.len() >= expected.len());
    let differences = actual.iter().zip(expected).map(|(left, right)| (left - right).abs());
    differences.max_by(f32::total_cmp).unwrap()
}

/// A tensor's name, shape and values.
pub type Tensor = (String, Vec<usize>, Vec<f32>);

/// A modifiable copy of the tiny checkpoint.
pub struct TestCheckpoint(pub TempDir);

impl TestCheckpoint {
    pub fn new() -> Self {
        let directory = Self(TempDir::new().unwrap());
        for entry in fs::read_dir(get_fixture_path("checkpoint")).unwrap().map(Result::unwrap) {
            let name = entry.file_name().into_string().unwrap();
            directory.write_file(&name, fs::read(entry.path()).unwrap());
        }
        directory
    }

    pub fn from_tensors(tensors: &[Tensor]) -> Self {
        let directory = Self::new();
        directory.save_tensors("model.safetensors", tensors, Dtype::F32);
        directory
    }

    pub fn without_weights() -> Self {
        let directory = Self::new();
        fs::remove_file(directory.path().join("model.safetensors")).unwrap();
        directory
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write_file(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path().join(name), content).unwrap();
        self
    }

    pub fn set_config_value(&self, key: &str, value: Value) -> &Self {
        let config = fs::read(self.path().join("config.json")).unwrap();
        let mut config: Value = serde_json::from_slice(&config).unwrap();
        config[key] = value;
        self.write_file("config.json", config.to_string())
    }

    pub fn save_tensors(&self, name: &str, tensors: &[Tensor], dtype: Dtype) -> &Self {
        let bytes = |&value: &f32| match dtype {
            Dtype::F16 => half::f16::from_f32(value).to_le_bytes().to_vec(),
            Dtype::BF16 => half::bf16::from_f32(value).to_le_bytes().to_vec(),
            _ => value.to_le_bytes().to_vec(),
        };
        let data: Vec<Vec<u8>> =
            tensors.iter().map(|(.., values)| values.iter().flat_map(bytes).collect()).collect();
        let views = tensors.iter().zip(&data).map(|((name, shape, _), data)| {
            (name, TensorView::new(dtype, shape.clone(), data).unwrap())
        });
        self.write_file(name, safetensors::serialize(views, None).unwrap())
    }
}

pub fn read_fixture_tensors() -> Vec<Tensor> {
    let bytes = read_fixture("checkpoint/model.safetensors");
    let tensors = SafeTensors::deserialize(&bytes).unwrap().tensors().into_iter();
    let values = |data: &[u8]| data.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
    tensors.map(|(name, view)| (name, view.shape().to_vec(), values(view.data()))).collect()
}

pub fn find_tensor<'a>(tensors: &'a mut [Tensor], suffix: &str) -> &'a mut Tensor {
    tensors.iter_mut().find(|(name, ..)| name.ends_with(suffix)).unwrap()
}

/// Rewrites the tiny pytorch_model.bin as ZIP64, applying `modify` to its pickle.
pub fn rewrite_pickle(modify: impl Fn(&mut Vec<u8>)) -> Vec<u8> {
    let file = fs::File::open(get_fixture_path("pickled/pytorch_model.bin")).unwrap();
    let mut archive = zip::ZipArchive::new(file).unwrap();
    let mut writer = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default()
        .compression_method(zip::CompressionMethod::Stored)
        .large_file(true);
    for index in 0..archive.len() {
        let (mut entry, mut content) = (archive.by_index(index).unwrap(), Vec::new());
        std::io::copy(&mut entry, &mut content).unwrap();
        let name = entry.name().unwrap().replace("pytorch_model/", "archive/");
        if name.ends_with("data.pkl") {
            modify(&mut content);
        }
        writer.start_file(name, options).unwrap();
        std::io::Write::write_all(&mut writer, &content).unwrap();
    }
    writer.finish().unwrap().into_inner()
}
