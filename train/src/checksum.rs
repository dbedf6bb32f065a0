//! Checksums that detect whether the inputs of a saved run or cached result have changed.

use std::fs::File;
use std::io;
use std::path::Path;

use crc32c::{Crc32cWriter, crc32c_append};
use serde::Serializer;
use sidetalk::internal::network::Parameter;
use sidetalk_checkpoint::Checkpoint;
use sidetalk_eval::corpus::Dialogue;

use crate::error::{Result, WithPath};

/// Only the last tensors are hashed: they differ between any two runs, and are fast to read.
const CHECKSUM_TENSOR_COUNT: usize = 4;

pub fn compute_weight_checksum(checkpoint: &Checkpoint) -> Result<u32> {
    let specs = Parameter::list_all(checkpoint.config());
    specs.iter().rev().take(CHECKSUM_TENSOR_COUNT).try_fold(0, |checksum, spec| {
        Ok(crc32c_append(checksum, bytemuck::cast_slice(&checkpoint.read_tensor(spec)?)))
    })
}

pub fn compute_dialogue_checksum(dialogues: &[Dialogue]) -> u32 {
    let turns = dialogues.iter().flat_map(|dialogue| &dialogue.turns);
    let texts = turns.flat_map(|turn| {
        [&turn.speaker, turn.from.as_str(), turn.to.as_str(), &turn.source, &turn.target]
    });
    texts.fold(dialogues.len() as u32, |checksum, text| crc32c_append(checksum, text.as_bytes()))
}

pub fn compute_file_checksum(paths: &[impl AsRef<Path>]) -> Result<u32> {
    let mut checksum = Crc32cWriter::new(io::sink());
    for path in paths {
        let result = File::open(path).and_then(|mut file| io::copy(&mut file, &mut checksum));
        result.with_path(path.as_ref())?;
    }
    Ok(checksum.crc32c())
}

/// Serializes only the file name of `path`, so that a run resumes after its inputs have moved.
pub fn serialize_file_name<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.file_name().unwrap_or_default().display())
}
