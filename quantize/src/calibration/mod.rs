//! Quantizes every matrix to 4 bits, using its activations on calibration text.

mod gptq;
mod statistics;

pub use gptq::{QuantizedMatrix, quantize_gptq};
pub use statistics::ActivationStatistics;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ndarray::Axis;
use sidetalk::internal::format::HighPrecisionRows;
use sidetalk::internal::format::blocks::BLOCK_SIZE;
use sidetalk::internal::network::{OUTPUT_LAYER, Parameter, ParameterKind, Stack};
use sidetalk_checkpoint::Checkpoint;

use crate::Result;
use crate::encoding::Tensor;
use crate::progress::ProgressReporter;
use crate::reference_network::ReferenceNetwork;
use crate::samples::Sample;

/// An embedding gets a high-precision copy of at most one in this many rows, up to a maximum.
const VOCABULARY_DIVISOR: usize = 8;
const MAX_HIGH_PRECISION_ROWS: usize = 4096;

/// Calibration results by layer name.
pub(crate) struct CalibrationResult {
    /// Every matrix that the samples exercise and whose column count is a multiple of `BLOCK_SIZE`.
    pub quantized: BTreeMap<String, QuantizedMatrix>,
    /// The rows of each embedding's most frequent tokens, at 8 bits.
    pub high_precision_rows: BTreeMap<String, [Tensor; 2]>,
}

pub(crate) fn calibrate_layers(
    checkpoint: &Checkpoint,
    network: &ReferenceNetwork,
    samples: &[Sample],
    progress: &mut ProgressReporter,
) -> Result<CalibrationResult> {
    progress.start_step("Calibrating", checkpoint.compute_f32_size() as usize / size_of::<f32>());
    let (mut quantized, mut high_precision_rows) = (BTreeMap::new(), BTreeMap::new());
    let states = network.run_forward(samples, &mut |input, layers| {
        if input.ncols().is_multiple_of(BLOCK_SIZE) {
            let statistics = ActivationStatistics::from_layer_inputs(input);
            for (layer, weights) in layers {
                quantized.insert((*layer).to_owned(), quantize_gptq(weights.view(), &statistics));
                progress.advance(weights.len());
            }
        }
    })?;
    let config = checkpoint.config();
    let is_table = |parameter: &Parameter| {
        parameter.kind == ParameterKind::Embedding && config.hidden_size.is_multiple_of(BLOCK_SIZE)
    };
    let token_ids = find_frequent_tokens(samples, config.vocabulary_size);
    let indices = Vec::from_iter(token_ids.iter().map(|&row| row as usize));
    for table in Parameter::list_all(config).into_iter().filter(is_table) {
        let (weights, is_embedding) =
            (network.get_table(&table.layer), table.layer != OUTPUT_LAYER);
        let is_output = table.layer == config.untied.get_output_layer_name();
        let statistics = if is_output {
            ActivationStatistics::from_output_inputs(states.view(), is_embedding)
        } else {
            ActivationStatistics::without_inputs(config.hidden_size)
        };
        let mut matrix = quantize_gptq(weights, &statistics);
        if is_embedding {
            let frequent_rows = weights.select(Axis(0), &indices);
            if is_output {
                // Lookups use the high-precision copies, so these rows are fitted to the output
                // layer alone.
                let statistics = ActivationStatistics::from_output_inputs(states.view(), false);
                matrix.replace_rows(&indices, &quantize_gptq(frequent_rows.view(), &statistics));
            }
            let values = Vec::from_iter(frequent_rows);
            let tensors = HighPrecisionRows::build_tensors(&table.name(), &token_ids, &values);
            high_precision_rows.insert(table.layer.clone(), tensors);
        }
        progress.advance(weights.len());
        quantized.insert(table.layer, matrix);
    }
    Ok(CalibrationResult { quantized, high_precision_rows })
}

/// Returns the most frequent token ids in ascending order. Ties go to the lower id, because
/// vocabularies are sorted by frequency.
fn find_frequent_tokens(samples: &[Sample], vocabulary_size: usize) -> Vec<u32> {
    let mut counts = vec![0; vocabulary_size];
    for sample in samples {
        let tokens = [Stack::Encoder, Stack::Decoder].map(|stack| sample.build_input_tokens(stack));
        tokens.iter().flatten().for_each(|token| counts[token.index()] += 1);
    }
    let mut rows = Vec::from_iter(0..vocabulary_size as u32);
    rows.sort_by_key(|&row| Reverse(counts[row as usize]));
    rows.truncate(vocabulary_size.div_ceil(VOCABULARY_DIVISOR).min(MAX_HIGH_PRECISION_ROWS));
    rows.sort_unstable();
    rows
}
