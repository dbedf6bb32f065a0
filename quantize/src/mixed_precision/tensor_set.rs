//! A model's tensors at both 8 and 4 bits.

use std::collections::{BTreeMap, BTreeSet};

use sidetalk::internal::format::blocks::BlockKind;
use sidetalk::internal::format::{Encoding, Gguf, Precision, TensorKind, WeightLayout};
use sidetalk::internal::network::{Parameter, ParameterKind};
use sidetalk::{Model, ModelInfo};
use sidetalk_checkpoint::Checkpoint;

use crate::Result;
use crate::calibration::CalibrationResult;
use crate::encoding::{self, Tensor};
use crate::progress::ProgressReporter;

/// The names of the layers that use 4 bits, and of the high-precision row lists that are omitted.
pub type Q4Selection<'a> = BTreeSet<&'a str>;

/// A layer quantized to 4 bits.
pub struct Q4Layer {
    matrix: Tensor,
    bias: Option<Tensor>,
    pub high_precision_rows: Option<[Tensor; 2]>,
    pub weight_count: usize,
    pub relative_error: f32,
}

/// Builds a model for any [`Q4Selection`] without copying tensor data.
pub struct QuantizedTensorSet {
    info: ModelInfo,
    layout: WeightLayout,
    tokenizer: Vec<Tensor>,
    q8_tensors: Vec<(Parameter, Tensor)>,
    pub q4_layers: BTreeMap<String, Q4Layer>,
}

impl QuantizedTensorSet {
    /// Quantizes every matrix to 8 bits.
    pub fn new(
        checkpoint: &Checkpoint,
        info: &ModelInfo,
        layout: WeightLayout,
        progress: &mut ProgressReporter,
    ) -> Result<Self> {
        let (encoding, mut data) =
            (Encoding { precision: Precision::Q8, layout }, BTreeMap::<_, Vec<u8>>::new());
        encoding::encode_weights(checkpoint, encoding, progress, &mut |name, bytes| {
            data.entry(name.to_owned()).or_default().extend(bytes);
            Ok(())
        })?;
        let tensor = |parameter: Parameter| {
            let spec = parameter.describe_tensor(encoding);
            let bytes = data.remove(&spec.name).unwrap_or_default();
            (parameter, (spec, bytes.into()))
        };
        let q8_tensors = Parameter::list_all(info.config).into_iter().map(tensor).collect();
        let tokenizer = encoding::list_tokenizer_tensors(checkpoint);
        Ok(Self { info: info.clone(), layout, tokenizer, q8_tensors, q4_layers: BTreeMap::new() })
    }

    pub fn add_q4_layers(&mut self, mut calibration: CalibrationResult) {
        let encoding = Encoding { precision: Precision::Q4, layout: self.layout };
        for tensors in self.q8_tensors.chunk_by(|first, second| first.0.layer == second.0.layer) {
            let (parameter, _) = &tensors[0];
            let Some(quantized) = calibration.quantized.remove(&parameter.layer) else { continue };
            let correct_bias = |(_, (spec, bias)): &(Parameter, Tensor)| {
                let pairs = bias.as_floats().iter().zip(&quantized.bias_correction);
                let sums = pairs.map(|(bias, correction)| bias + correction);
                (spec.clone(), Vec::from_iter(sums.flat_map(f32::to_le_bytes)).into())
            };
            let (bias, relative_error) =
                (tensors.get(1).map(correct_bias), quantized.relative_error());
            let blocks = encoding.arrange_blocks(quantized.blocks, parameter.column_count());
            let layer = Q4Layer {
                matrix: (parameter.describe_tensor(encoding), blocks.into()),
                bias,
                high_precision_rows: calibration.high_precision_rows.remove(&parameter.layer),
                weight_count: parameter.row_count() * parameter.column_count(),
                relative_error,
            };
            self.q4_layers.insert(parameter.layer.clone(), layer);
        }
    }

    /// Returns the tokenizer's tables and the network's tensors for `selection`.
    pub fn select_tensors(&self, selection: &Q4Selection) -> Vec<Tensor> {
        let weights = self.q8_tensors.iter().map(|(parameter, q8_tensor)| {
            let is_q4 = selection.contains(&*parameter.layer);
            match self.q4_layers.get(&parameter.layer).filter(|_| is_q4) {
                Some(layer) if parameter.kind != ParameterKind::Bias => &layer.matrix,
                Some(Q4Layer { bias: Some(bias), .. }) => bias,
                _ => q8_tensor,
            }
        });
        let rows = self.select_high_precision_rows(selection);
        self.tokenizer.iter().chain(weights).chain(rows).cloned().collect()
    }

    pub fn build_model(&self, selection: &Q4Selection) -> Result<Model> {
        let gguf = Gguf::from_tensors(self.info.to_metadata(), self.select_tensors(selection))?;
        Ok(Model::from_gguf(gguf)?)
    }

    /// Returns the mean bits per quantized weight, including block scales and high-precision rows.
    pub fn compute_bits_per_weight(&self, selection: &Q4Selection) -> f32 {
        let matrices = self.q8_tensors.iter().filter(|(_, (spec, _))| spec.kind != TensorKind::F32);
        let row_sizes = self.select_high_precision_rows(selection).map(|(_, data)| data.len());
        let (mut bytes, mut weight_count) = (row_sizes.sum::<usize>(), 0);
        for (parameter, _) in matrices {
            let kind =
                if selection.contains(&*parameter.layer) { BlockKind::Q4 } else { BlockKind::Q8 };
            bytes += parameter.row_count() * kind.row_bytes(parameter.column_count());
            weight_count += parameter.row_count() * parameter.column_count();
        }
        if weight_count == 0 { 32.0 } else { 8.0 * bytes as f32 / weight_count as f32 }
    }

    fn select_high_precision_rows(&self, selection: &Q4Selection) -> impl Iterator<Item = &Tensor> {
        let selected =
            self.q4_layers.iter().filter(|(layer, _)| selection.contains(layer.as_str()));
        let available = selected.filter_map(|(_, layer)| layer.high_precision_rows.as_ref());
        available.filter(|[(index_spec, _), _]| !selection.contains(&*index_spec.name)).flatten()
    }
}
