//! Indexes a checkpoint's tensors by name, across one file or several shards.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayViewMut2, s};
use serde::Deserialize;
use sidetalk::internal::network::{Parameter, Untied};

use crate::stored_tensor::{StoredTensor, check_finite};
use crate::{CheckpointError, Result, files, safetensors_file, torch};

/// The file names of the weights, in transformers' order of preference. A sharded checkpoint has
/// `<name>.index_path.json` instead.
pub const WEIGHT_FILES: [&str; 2] = ["model.safetensors", "pytorch_model.bin"];

const SHARED_EMBEDDING: &str = "shared.weight";
const ENCODER_EMBEDDING: &str = "encoder.embed_tokens.weight";
const DECODER_EMBEDDING: &str = "decoder.embed_tokens.weight";
const OUTPUT_EMBEDDING: &str = "lm_head.weight";
const EMBEDDING_NAMES: [&str; 4] =
    [SHARED_EMBEDDING, ENCODER_EMBEDDING, DECODER_EMBEDDING, OUTPUT_EMBEDDING];

/// A tensor whose name contains one of these affects the output, so it cannot be ignored. Stored
/// sinusoids (`embed_positions.weights`) can: transformers also recomputes them.
const SIGNIFICANT_SUBSTRINGS: [&str; 4] =
    [".layers.", "layernorm_embedding.", ".project_", "lm_head.bias"];
const LEARNED_POSITIONS: &str = "embed_positions.weight";
/// The approximate number of values per chunk when two tensors are compared.
const COMPARISON_CHUNK_SIZE: usize = 1 << 18;

#[derive(Deserialize)]
struct ShardIndex {
    weight_map: BTreeMap<String, PathBuf>,
}

/// A LoRA update, which adds `up * down` to a matrix.
pub struct LoraUpdate {
    pub up: Array2<f32>,
    pub down: Array2<f32>,
    /// DoRA only: the norm of each row after the update.
    pub magnitudes: Option<Vec<f32>>,
}

impl LoraUpdate {
    fn merge_into(&self, rows: Range<usize>, mut values: ArrayViewMut2<f32>) {
        general_mat_mul(1.0, &self.up.slice(s![rows.clone(), ..]), &self.down, 1.0, &mut values);
        if let Some(magnitudes) = &self.magnitudes {
            for (mut row, magnitude) in values.rows_mut().into_iter().zip(&magnitudes[rows]) {
                row *= magnitude / row.dot(&row).sqrt();
            }
        }
    }
}

#[derive(Clone)]
struct Tensor {
    stored: StoredTensor,
    adapter: Option<Arc<LoraUpdate>>,
}

/// Tensors by name, without the `model.` prefix.
#[derive(Clone)]
pub struct Weights(BTreeMap<String, Tensor>);

pub fn strip_model_prefix(name: &str) -> &str {
    name.trim_start_matches("model.")
}

/// Lists the tensors in the file at `path`, whose extension selects the format.
pub fn list_tensors(path: &Path) -> Result<Vec<(String, StoredTensor)>> {
    if path.extension().is_some_and(|extension| extension == "bin") {
        torch::list_tensors(path)
    } else {
        safetensors_file::list_tensors(path)
    }
}

/// Lists the shard file names in the index file at `index_path`.
pub fn list_shards(index_path: &Path) -> Result<BTreeSet<PathBuf>> {
    let ShardIndex { weight_map } = files::read_json(index_path)?;
    let shards: BTreeSet<_> = weight_map.into_values().collect();
    if let Some(shard) = shards.iter().find(|shard| shard.file_name() != Some(shard.as_os_str())) {
        let reason = format!("the shard {} is outside the checkpoint directory", shard.display());
        return Err(CheckpointError::invalid(index_path, reason));
    }
    Ok(shards)
}

impl Weights {
    pub fn new(tensors: Vec<(String, StoredTensor)>) -> Self {
        let entry = |(name, stored): (String, _)| {
            (strip_model_prefix(&name).to_owned(), Tensor { stored, adapter: None })
        };
        Self(tensors.into_iter().map(entry).collect())
    }

    pub fn open(directory: &Path) -> Result<Self> {
        for file_name in WEIGHT_FILES {
            let index_path = directory.join(format!("{file_name}.index.json"));
            if directory.join(file_name).exists() {
                return Ok(Self::new(list_tensors(&directory.join(file_name))?));
            } else if index_path.exists() {
                let shards = list_shards(&index_path)?;
                let tensor_lists = shards.iter().map(|shard| list_tensors(&directory.join(shard)));
                return Ok(Self::new(tensor_lists.collect::<Result<Vec<_>, _>>()?.concat()));
            }
        }
        let reason = "found neither model.safetensors nor pytorch_model.bin, nor a shard index";
        Err(CheckpointError::invalid(directory, reason))
    }

    /// Lists the file of each tensor.
    pub fn list_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.values().map(|tensor| &tensor.stored.path)
    }

    /// Adds an entry for every embedding name. A checkpoint can store a tied embedding under any
    /// one of them.
    pub fn expand_tied_embeddings(&mut self, is_output_tied: bool) -> Result<()> {
        if !is_output_tied {
            self.get_tensor(OUTPUT_EMBEDDING)?;
        }
        let stored_name = EMBEDDING_NAMES.into_iter().find(|name| self.0.contains_key(*name));
        let shared = self.get_tensor(stored_name.unwrap_or(SHARED_EMBEDDING))?.clone();
        for name in EMBEDDING_NAMES {
            self.0.entry(name.to_owned()).or_insert_with(|| shared.clone());
        }
        Ok(())
    }

    /// Compares the embeddings, and returns which of them differ and so must remain untied.
    pub fn detect_untied_embeddings(&mut self) -> Result<Untied> {
        let untied = Untied {
            decoder: self.tensors_differ(ENCODER_EMBEDDING, DECODER_EMBEDDING)?,
            output: self.tensors_differ(DECODER_EMBEDDING, OUTPUT_EMBEDDING)?,
        };
        self.0.insert(SHARED_EMBEDDING.to_owned(), self.get_tensor(ENCODER_EMBEDDING)?.clone());
        Ok(untied)
    }

    fn tensors_differ(&self, first: &str, second: &str) -> Result<bool> {
        let ([rows, columns], pair) =
            (self.get_matrix_shape(first)?, [self.get_tensor(first)?, self.get_tensor(second)?]);
        if pair[0].stored == pair[1].stored {
            return Ok(pair.iter().any(|tensor| tensor.adapter.is_some()));
        }
        let chunk_rows = COMPARISON_CHUNK_SIZE.div_ceil(columns.max(1));
        for start in (0..rows).step_by(chunk_rows) {
            let chunk = start..rows.min(start + chunk_rows);
            let read = |name| self.read_rows(name, &[rows, columns], chunk.clone());
            if read(first)? != read(second)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Replaces the tensor `name`, and also the tensors tied to it unless `unties` is set.
    pub fn replace_tensor(&mut self, name: &str, stored: StoredTensor, unties: bool) -> Result<()> {
        let old = self.get_tensor(name)?.stored.clone();
        let tied = EMBEDDING_NAMES.into_iter().filter(|embedding| {
            !unties && self.0.get(*embedding).is_some_and(|embedding| embedding.stored == old)
        });
        for name in Vec::from_iter(tied.chain([name])) {
            self.0.insert(name.to_owned(), Tensor { stored: stored.clone(), adapter: None });
        }
        Ok(())
    }

    pub fn set_lora_update(&mut self, name: &str, update: LoraUpdate) {
        self.0.entry(name.to_owned()).and_modify(|tensor| tensor.adapter = Some(Arc::new(update)));
    }

    fn get_tensor(&self, name: &str) -> Result<&Tensor> {
        self.0.get(name).ok_or_else(|| CheckpointError::tensor(name, "is missing"))
    }

    pub fn get_matrix_shape(&self, name: &str) -> Result<[usize; 2]> {
        let shape = &self.get_tensor(name)?.stored.shape;
        shape[..].try_into().map_err(|_| {
            CheckpointError::tensor(name, format!("has the shape {shape:?}, expected a matrix"))
        })
    }

    /// Returns the shape of the encoder embedding.
    pub fn get_embedding_shape(&self) -> Result<[usize; 2]> {
        self.get_matrix_shape(ENCODER_EMBEDDING)
    }

    /// Reads `rows` of the tensor `name`, which must have `shape`. A vector counts as one row.
    pub fn read_rows(&self, name: &str, shape: &[usize], rows: Range<usize>) -> Result<Vec<f32>> {
        let (Tensor { stored, adapter }, columns) =
            (self.get_tensor(name)?, shape.last().copied().unwrap_or(1));
        stored.check_shape(name, shape)?;
        let mut values = stored.read_range(rows.start * columns..rows.end * columns)?;
        if let Some(adapter) = adapter {
            let matrix = ArrayViewMut2::from_shape((rows.len(), columns), &mut values);
            adapter.merge_into(rows, matrix.expect("the value count matches the shape"));
        }
        check_finite(name, values)
    }

    /// Checks that every parameter is present and that no significant tensor is left over.
    /// Otherwise a checkpoint with extra layers would silently convert to a different model.
    pub fn check_parameters(&self, parameters: &[Parameter]) -> Result<()> {
        let mut required = BTreeSet::new();
        for parameter in parameters {
            let name = parameter.name();
            self.get_tensor(&name)?.stored.check_shape(&name, &parameter.shape)?;
            required.insert(name);
        }
        let is_significant = |name: &str| {
            name.ends_with(LEARNED_POSITIONS)
                || SIGNIFICANT_SUBSTRINGS.iter().any(|substring| name.contains(substring))
        };
        let extra = self.0.keys().find(|name| is_significant(name) && !required.contains(*name));
        let reason = "is not part of the configured network";
        extra.map_or(Ok(()), |name| Err(CheckpointError::tensor(name, reason)))
    }
}
