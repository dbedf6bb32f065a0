//! Streams a checkpoint's tensors through round-to-nearest quantization.

use std::ops::Range;

use rayon::prelude::*;
use sidetalk::ModelInfo;
use sidetalk::internal::format::{Bytes, Encoding, TensorSpec};
use sidetalk::internal::network::Parameter;
use sidetalk_checkpoint::{Checkpoint, CheckpointError};

use crate::Result;
use crate::measurement::MAX_DIRECTIONS;
use crate::progress::ProgressReporter;

/// The approximate number of weights per chunk, small enough for a core's cache.
const CHUNK_WEIGHTS: usize = 1 << 17;
/// The number of chunks that are encoded in parallel between writes.
const CHUNKS_PER_BATCH: usize = 32;
/// Upper bounds on the file's overhead: per tensor (header entry and padding), per language (list
/// and report entries), and for the remaining metadata.
const BYTES_PER_TENSOR: usize = 144;
const BYTES_PER_LANGUAGE: usize = 192;
const BYTES_PER_DIRECTION: usize = 256;
const FIXED_METADATA_BYTES: usize = 4096;

pub type Tensor = (TensorSpec, Bytes);

/// Receives a tensor name and the next chunk of that tensor's data.
pub type Sink<'a> = &'a mut dyn FnMut(&str, &[u8]) -> Result<()>;

pub fn encode_weights(
    checkpoint: &Checkpoint,
    encoding: Encoding,
    progress: &mut ProgressReporter,
    sink: Sink,
) -> Result<()> {
    let parameters = Parameter::list_all(checkpoint.config());
    let chunks: Vec<_> = parameters.iter().flat_map(split_rows).collect();
    progress.start_step("Converting", chunks.len());
    for batch in chunks.chunks(CHUNKS_PER_BATCH) {
        let encode = |(parameter, rows): &(&Parameter, Range<usize>)| {
            let values = checkpoint.read_rows(parameter, rows.clone())?;
            Ok::<_, CheckpointError>(parameter.encode(encoding, &values))
        };
        let encoded: Vec<_> = batch.par_iter().map(encode).collect();
        for ((parameter, _), bytes) in batch.iter().zip(encoded) {
            sink(&parameter.describe_tensor(encoding).name, &bytes?)?;
        }
        progress.advance(batch.len());
    }
    Ok(())
}

/// Splits `parameter` into row ranges that can be encoded independently.
pub fn split_rows(parameter: &Parameter) -> impl Iterator<Item = (&Parameter, Range<usize>)> {
    let chunk_rows =
        CHUNK_WEIGHTS.div_ceil(parameter.column_count()).next_multiple_of(Encoding::ROW_GROUP_SIZE);
    let rows = parameter.row_count();
    (0..rows).step_by(chunk_rows).map(move |start| (parameter, start..rows.min(start + chunk_rows)))
}

pub fn list_tokenizer_tensors(checkpoint: &Checkpoint) -> Vec<Tensor> {
    checkpoint.tokenizer().list_tensors().map(|(spec, table)| (spec, table.clone())).collect()
}

/// Returns a tight upper bound on the size of a file with the tensors in `specs`.
pub fn estimate_file_size(info: &ModelInfo, specs: impl IntoIterator<Item = TensorSpec>) -> u64 {
    let bytes = |TensorSpec { kind, shape, .. }| {
        BYTES_PER_TENSOR + kind.compute_byte_size(&shape).unwrap_or(0)
    };
    let string_bytes = info.name.len() + info.licence.len() + info.description.len();
    let language_count = info.languages.len();
    let direction_count = (language_count * language_count).min(MAX_DIRECTIONS);
    let header_bytes = FIXED_METADATA_BYTES
        + string_bytes
        + BYTES_PER_LANGUAGE * language_count
        + BYTES_PER_DIRECTION * direction_count;
    specs.into_iter().map(bytes).chain([header_bytes]).map(|bytes| bytes as u64).sum()
}
