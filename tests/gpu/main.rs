//! Compares the device in `SIDETALK_DEVICE` (default: `ggml-cpu`) with the CPU backend.

mod lookahead;
mod starter;
mod tiny;

use sidetalk::internal::format::{Encoding, Gguf, Matrix, Precision, WeightLayout};
use sidetalk::internal::network::{Parameter, ParameterKind};
use sidetalk::{Device, Model, Placement, Worker, WorkerOptions};

/// Selects the device under test explicitly, which disables CPU fallback.
fn build_options(placement: Placement) -> WorkerOptions {
    let device = std::env::var("SIDETALK_DEVICE").map_or(Device::GgmlCpu, |name| {
        Device::ALL.into_iter().find(|device| device.name() == name).expect("SIDETALK_DEVICE")
    });
    assert!(!matches!(device, Device::Cpu | Device::Auto));
    WorkerOptions { threads: Some(1), device, placement, ..WorkerOptions::default() }
}

/// Returns a worker on the device under test and a reference worker on the CPU.
fn create_workers(model: &Model, options: &WorkerOptions) -> [Worker; 2] {
    let cpu_options =
        WorkerOptions { device: Device::Cpu, full_output_layer: true, ..options.clone() };
    [options, &cpu_options].map(|options| Worker::new(model, options).unwrap())
}

/// Returns the model in `bytes` with its weights dequantized to f32.
fn load_dequantized_model(bytes: Vec<u8>) -> Model {
    let file = Gguf::parse(&bytes.clone().into()).unwrap();
    let model = Model::from_bytes(bytes).unwrap();
    let encoding = Encoding { precision: Precision::F32, layout: WeightLayout::Plain };
    let weights = Parameter::list_all(model.info().config).into_iter().map(|parameter| {
        let (spec, rows, columns) =
            (parameter.describe_tensor(encoding), parameter.row_count(), parameter.column_count());
        if !matches!(parameter.kind, ParameterKind::Embedding | ParameterKind::Matrix) {
            return (spec.clone(), file.get_tensor_data(&spec).unwrap());
        }
        let matrix = Matrix::load(&file, &parameter.name(), rows, columns).unwrap();
        let mut values = vec![0.0; rows * columns];
        for (row, values) in values.chunks_mut(columns).enumerate() {
            matrix.read_row(row, values, &mut Vec::new());
        }
        (spec, encoding.encode(&values, columns.try_into().unwrap()).into())
    });
    let tables =
        model.tokenizer().list_tensors().map(|(spec, table)| (spec, table.to_vec().into()));
    let file = Gguf::from_tensors(model.info().to_metadata(), tables.chain(weights));
    Model::from_gguf(file.unwrap()).unwrap()
}

fn max_abs_difference(actual: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(actual.len(), expected.len());
    let differences =
        actual.iter().zip(expected).map(|(a, b)| if a == b { 0.0 } else { (a - b).abs() });
    differences.max_by(f32::total_cmp).unwrap_or_default()
}
