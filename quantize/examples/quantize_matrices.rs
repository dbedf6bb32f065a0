//! Exposes the converter's GPTQ quantization to scripts/bart.py, whose model sidetalk cannot run.
//!
//! A request on standard input has four u32 (input count, row count, column count, and 1 for a tied
//! output layer), then the inputs and the weights as f32. The response has the dequantized weights,
//! then each row's bias correction.

use std::io::{self, Read, Write};

use ndarray::Array2;
use sidetalk::internal::format::blocks::BlockKind;
use sidetalk_quantize::calibration::{ActivationStatistics, quantize_gptq};

fn read_matrix(row_count: usize, column_count: usize) -> anyhow::Result<Array2<f32>> {
    let mut values = vec![0.0; row_count * column_count];
    io::stdin().read_exact(bytemuck::cast_slice_mut(&mut values))?;
    Ok(Array2::from_shape_vec((row_count, column_count), values)?)
}

fn main() -> anyhow::Result<()> {
    let mut header = [0_u32; 4];
    while io::stdin().read_exact(bytemuck::cast_slice_mut(&mut header)).is_ok() {
        let [input_count, row_count, column_count, is_output] =
            header.map(|number| number as usize);
        let (activations, weights) =
            (read_matrix(input_count, column_count)?, read_matrix(row_count, column_count)?);
        let statistics = if is_output == 1 {
            ActivationStatistics::from_output_inputs(activations.view(), true)
        } else {
            ActivationStatistics::from_layer_inputs(activations.view())
        };
        let quantized = quantize_gptq(weights.view(), &statistics);
        let mut values = vec![0.0; weights.len()];
        BlockKind::Q4.dequantize(&quantized.blocks, &mut values);
        values.extend(quantized.bias_correction);
        io::stdout().write_all(bytemuck::cast_slice(&values))?;
        io::stdout().flush()?;
    }
    Ok(())
}
