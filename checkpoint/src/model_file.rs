//! Reads the weights of a converted model, so that it can be trained further.

use std::ops::Range;

use sidetalk::internal::format::{Matrix, TensorKind, TensorSpec};
use sidetalk::internal::network::{Parameter, ParameterKind};
use sidetalk::{Model, ModelError};

/// Returns `rows` of `parameter`, dequantized.
pub fn read_rows(
    model: &Model,
    parameter: &Parameter,
    rows: Range<usize>,
) -> Result<Vec<f32>, ModelError> {
    let (name, column_count) = (parameter.name(), parameter.column_count());
    if !matches!(parameter.kind, ParameterKind::Embedding | ParameterKind::Matrix) {
        let spec = TensorSpec { name, kind: TensorKind::F32, shape: parameter.shape.clone() };
        let data = model.file().get_tensor_data(&spec)?;
        let values: &[f32] = bytemuck::cast_slice(&data);
        return Ok(values[rows.start * column_count..rows.end * column_count].to_vec());
    }
    let matrix = Matrix::load(model.file(), &name, parameter.row_count(), column_count)?;
    let (mut values, mut scratch) = (vec![0.0; rows.len() * column_count], Vec::new());
    for (row, values) in rows.zip(values.chunks_mut(column_count)) {
        matrix.read_embedding(row, values, &mut scratch);
    }
    Ok(values)
}
