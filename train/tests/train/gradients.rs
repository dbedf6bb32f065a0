use std::iter::zip;

use candle_core::Device;
use fastrand::Rng;
use sidetalk::TokenId;
use sidetalk::internal::network::{Config, Extension, ParameterKind};
use sidetalk_checkpoint::Checkpoint;
use sidetalk_train::kernels::Operand::{Plain, Transposed};
use sidetalk_train::kernels::{CandleKernels, CpuKernels, Kernels, Precision};
use sidetalk_train::network::{Example, LoraConfig, Model, Objective, Parameter};
use sidetalk_train::optimizer::{Optimizer, OptimizerKind, UpdateConfig};

use crate::{NEW_MODEL, Project};

const OBJECTIVE: Objective =
    Objective { label_smoothing: 0.1, context_discount: 0.3, dropout: 0.2, layer_drop: 0.15 };
const ADAPTERS: [Option<LoraConfig>; 2] = [None, Some(LoraConfig { rank: 3, alpha: 6.0 })];

/// Returns a model without extension, with and without adapters, and one for each extension.
fn train_bases(project: &Project) -> Vec<(Checkpoint, Option<LoraConfig>)> {
    let train = |output, tables: &str| project.train(output, tables, "steps = 2").unwrap();
    let mut bases = Vec::from(ADAPTERS.map(|lora| (train("base", NEW_MODEL), lora)));
    let positions = "shift = 3\nsegments = 'learned'\nsegment_width = 4\npersistent = true";
    let tables = format!("{NEW_MODEL}\n[context.positions]\n{positions}");
    bases.push((train("segments", &tables), None));
    bases.push((train("module", "model.base = 'base'\ncontext.layout = 'multi-encoder'"), None));
    bases
}

pub fn create_cpu() -> CpuKernels {
    CpuKernels::new(Precision::F32).unwrap()
}

pub fn load_model<K: Kernels>(kernels: K, base: &Checkpoint, lora: Option<LoraConfig>) -> Model<K> {
    Model::new(kernels, base, base.config().extension, lora, Rng::with_seed(2)).unwrap()
}

fn generate_batches(config: Config) -> Vec<Vec<Example>> {
    let mut rng = Rng::with_seed(1);
    let mut generate_example = |index: usize| {
        let context = 2..rng.usize(2..6);
        let [mut source, mut target]: [Vec<_>; 2] =
            [rng.usize(1..20), context.end + rng.usize(1..20)]
                .map(|length| (0..length).map(|_| TokenId(rng.u32(2..100))).collect());
        let mut context_sentences = Vec::new();
        match config.extension {
            Extension::None => {}
            Extension::Segments(segments) => {
                [source[0], target[1]] = [segments.separator; 2];
            }
            Extension::ContextModule => {
                context_sentences.extend(target.chunks(3).take(index).map(Vec::from))
            }
        }
        Example { source, target, context, context_sentences }
    };
    (0..3).map(|_| (0..4).map(&mut generate_example).collect()).collect()
}

/// Applies one update, so that the adapters are nonzero.
fn create_updated_model<K: Kernels>(
    kernels: K,
    base: &Checkpoint,
    lora: Option<LoraConfig>,
    optimizer_kind: OptimizerKind,
) -> Model<K> {
    let mut model = load_model(kernels, base, lora);
    // With the initial gate bias, the context module's gradients would be too small to check.
    for Parameter { spec, value, .. } in &mut model.parameters {
        if spec.kind == ParameterKind::Bias && spec.layer.contains("gate") {
            *value = model.kernels.create_zeros([1, spec.column_count()]).unwrap();
        }
    }
    let (batches, mut rng) = (generate_batches(model.config()), Rng::with_seed(3));
    let (_, gradients) = model.compute_gradients(&batches, OBJECTIVE, &mut rng).unwrap();
    let config =
        UpdateConfig { step: 1, learning_rate: 0.01, weight_decay: 0.1, max_gradient_norm: 0.5 };
    let mut optimizer = Optimizer::new(&model, optimizer_kind).unwrap();
    assert!(optimizer.update_parameters(&mut model, gradients, config).unwrap());
    model
}

/// Returns the loss and the values of each gradient.
fn backpropagate<K: Kernels>(model: &Model<K>) -> (f32, Vec<Vec<f32>>) {
    let (batches, mut rng) = (generate_batches(model.config()), Rng::with_seed(4));
    let (loss, gradients) = model.compute_gradients(&batches, OBJECTIVE, &mut rng).unwrap();
    let download = |matrix| model.kernels.download_matrix(&matrix).unwrap();
    (loss, gradients.into_iter().map(|gradient| gradient.map_or(Vec::new(), download)).collect())
}

fn compute_norm(values: impl Iterator<Item = f32>) -> f32 {
    values.map(|value| value * value).sum::<f32>().sqrt()
}

#[track_caller]
fn assert_close(actual: &[f32], expected: &[f32], tolerance: f32, name: &str) {
    assert_eq!(actual.len(), expected.len(), "{name}");
    let error = compute_norm(zip(actual, expected).map(|(actual, expected)| actual - expected));
    assert!(error <= tolerance * compute_norm(expected.iter().copied()) + 1e-6, "{name}: {error}");
}

#[test]
fn gradients_match_finite_differences() {
    let project = Project::new();
    for (base, lora) in train_bases(&project) {
        let mut model = create_updated_model(create_cpu(), &base, lora, OptimizerKind::Adamw);
        for (index, gradient) in backpropagate(&model).1.into_iter().enumerate() {
            let parameter = &model.parameters[index];
            let (name, original) = (parameter.spec.name(), parameter.value.clone());
            assert_eq!(parameter.trainable, !gradient.is_empty(), "{name}");
            // Softmax is invariant to a shift of all keys, so the key bias has a zero gradient.
            if gradient.is_empty() || name.ends_with("k_proj.bias") {
                continue;
            }
            let slope = compute_norm(gradient.iter().copied());
            let column_count = parameter.spec.column_count();
            let direction = model.kernels.upload_matrix(gradient, column_count).unwrap();
            let [above, below, _] = [0.02, -0.02, 0.0].map(|step| {
                let value = &mut model.parameters[index].value;
                *value = original.clone();
                model.kernels.scale_and_add(value, 1.0, &direction, step / slope).unwrap();
                backpropagate(&model).0
            });
            let measured = (above - below) / 0.04;
            assert!((measured - slope).abs() < 0.03 * slope + 1e-4, "{name}: {measured}, {slope}");
        }
    }
}

/// Returns the GPU in a build with the `cuda` feature, and otherwise the CPU.
fn open_candle_device() -> Device {
    Device::cuda_if_available(0).unwrap()
}

#[test]
fn candle_gradients_match_cpu_gradients() {
    let project = Project::new();
    let kinds = [OptimizerKind::Muon, OptimizerKind::Adamw].repeat(2);
    for ((base, lora), kind) in zip(train_bases(&project), kinds) {
        let model = create_updated_model(create_cpu(), &base, lora, kind);
        let (expected_loss, expected) = backpropagate(&model);
        let candle = CandleKernels::new(open_candle_device(), Precision::F32);
        let (loss, gradients) = backpropagate(&create_updated_model(candle, &base, lora, kind));
        assert_close(&[loss], &[expected_loss], 1e-5, "loss");
        for (parameter, (actual, expected)) in zip(&model.parameters, zip(gradients, expected)) {
            assert_close(&actual, &expected, 1e-3, &parameter.spec.name());
        }
    }
}

#[test]
fn muon_update_rms_is_close_to_that_of_adamw() {
    let project = Project::new();
    let base = project.train("base", NEW_MODEL, "steps = 2").unwrap();
    let model = create_updated_model(create_cpu(), &base, None, OptimizerKind::Muon);
    for spec in model.parameters.iter().map(|parameter| &parameter.spec) {
        let value_pairs = zip(model.merge_adapter(spec).unwrap(), base.read_tensor(spec).unwrap());
        let update_norm = compute_norm(value_pairs.map(|(new, old)| new - 0.999 * old));
        let update_rms = update_norm / 0.01 / (spec.shape.iter().product::<usize>() as f32).sqrt();
        let is_expected = spec.kind != ParameterKind::Matrix || (0.1..0.25).contains(&update_rms);
        assert!(is_expected, "{}: {update_rms}", spec.name());
    }
}

/// Small integers are exact in bf16, so the result must be exact for every shape and order.
fn assert_exact_matmul<K: Kernels>(kernels: &K) {
    let mut rng = Rng::with_seed(5);
    for [m, k, n] in [[1, 1, 1], [7, 3, 65], [50, 259, 1], [97, 514, 130]] {
        let [left, right] = [m * k, k * n]
            .map(|count| Vec::from_iter((0..count).map(|_| f32::from(rng.i8(-9..9)))));
        let expected = Vec::from_iter((0..m * n).map(|index| {
            let products = (0..k).map(|i| left[index / n * k + i] * right[i * n + index % n]);
            1.0 + 0.5 * products.sum::<f32>()
        }));
        let [left, right] = [(&left, m, k), (&right, k, n)].map(|(values, height, width)| {
            let transposed = (0..values.len()).map(|i| values[i % height * width + i / height]);
            let transposed = kernels.upload_matrix(transposed.collect(), height).unwrap();
            [kernels.upload_matrix(values.clone(), width).unwrap(), transposed]
        });
        for transposes in [[false, false], [false, true], [true, false], [true, true]] {
            let left = if transposes[0] { Transposed(&left[1]) } else { Plain(&left[0]) };
            let right = if transposes[1] { Transposed(&right[1]) } else { Plain(&right[0]) };
            let mut sum = kernels.upload_matrix(vec![1.0; m * n], n).unwrap();
            kernels.accumulate_matmul(&mut sum, 0.5, left, right).unwrap();
            let actual = kernels.download_matrix(&sum).unwrap();
            assert_eq!(actual, expected, "{m}x{k}x{n} {transposes:?}");
        }
    }
}

#[test]
fn matmul_is_exact_for_every_shape_and_transposition() {
    // Bf16 is skipped on a CPU without AVX-512 BF16.
    for kernels in [Precision::F32, Precision::Bf16].into_iter().filter_map(CpuKernels::new) {
        assert_exact_matmul(&kernels);
    }
    assert_exact_matmul(&CandleKernels::new(open_candle_device(), Precision::F32));
}

#[test]
fn bf16_gradients_are_close_to_f32_gradients() {
    let project = Project::new();
    let base = project.train("base", NEW_MODEL, "steps = 2").unwrap();
    fn compute_gradients<K: Kernels>(kernels: K, base: &Checkpoint) -> Vec<f32> {
        backpropagate(&load_model(kernels, base, None)).1.concat()
    }
    let expected = compute_gradients(create_cpu(), &base);
    let on_candle =
        compute_gradients(CandleKernels::new(open_candle_device(), Precision::Bf16), &base);
    let on_cpu = CpuKernels::new(Precision::Bf16).map(|kernels| compute_gradients(kernels, &base));
    for actual in on_cpu.into_iter().chain([on_candle]) {
        assert_ne!(actual, expected);
        assert_close(&actual, &expected, 0.05, "all gradients");
    }
}
