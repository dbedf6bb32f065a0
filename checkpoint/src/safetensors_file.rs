//! Parses the header of a safetensors file.

use std::io::Read;
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use crate::stored_tensor::{ElementType, StoredTensor};
use crate::{CheckpointError, Result, files};

pub fn list_tensors(path: &Path) -> Result<Vec<(String, StoredTensor)>> {
    let read_error = CheckpointError::read(path);
    let truncation_error = || CheckpointError::invalid(path, "truncated or not a safetensors file");
    let mut file = files::open_file(path)?;
    let file_size = file.metadata().map_err(read_error)?.len();
    let mut header_size = [0; 8];
    file.read_exact(&mut header_size).map_err(|_| truncation_error())?;
    let header_size = u64::from_le_bytes(header_size);
    let data_start = header_size.checked_add(8).filter(|&start| start <= file_size);
    let data_start = data_start.ok_or_else(truncation_error)?;

    // Deserialization checks that the tensor offsets, shapes and dtypes are consistent.
    let header = files::read_bounded(file.take(header_size)).map_err(read_error)?;
    let metadata: Metadata =
        serde_json::from_slice(&header).map_err(|error| CheckpointError::invalid(path, error))?;
    if metadata.data_len() as u64 > file_size - data_start {
        return Err(truncation_error());
    }
    let locate_tensor = |tensor: &TensorInfo| StoredTensor {
        path: path.to_owned(),
        offset: data_start + tensor.data_offsets.0 as u64,
        shape: tensor.shape.clone(),
        element_type: match tensor.dtype {
            Dtype::F32 => Ok(ElementType::F32),
            Dtype::F16 => Ok(ElementType::F16),
            Dtype::BF16 => Ok(ElementType::Bf16),
            other => Err(format!("is {other:?}, expected f32, f16 or bf16")),
        },
    };
    Ok(metadata.tensors().into_iter().map(|(name, tensor)| (name, locate_tensor(tensor))).collect())
}
