//! Reads a PEFT LoRA adapter. Its updates are merged into the base weights when those are read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::config::CONFIG_FILE;
use crate::stored_tensor::StoredTensor;
use crate::weights::{self, LoraUpdate, Weights};
use crate::{CheckpointError, Result, files};

/// The file name of an adapter's configuration.
pub const ADAPTER_CONFIG_FILE: &str = "adapter_config.json";
/// The file names of an adapter's weights, in PEFT's order of preference.
pub const ADAPTER_WEIGHT_FILES: [&str; 2] = ["adapter_model.safetensors", "adapter_model.bin"];

/// Configuration keys that change the adapter's computation or its base model.
const UNSUPPORTED_KEYS: [&str; 4] =
    ["layer_replication", "use_qalora", "alora_invocation_tokens", "target_parameters"];
const BASE_MODIFYING_INITS: [&str; 5] = ["pissa", "olora", "corda", "loftq", "lora_ga"];

#[derive(Deserialize)]
pub struct Adapter {
    peft_type: String,
    base_model_name_or_path: Option<String>,
    lora_alpha: Option<f32>,
    alpha_pattern: Option<BTreeMap<String, f32>>,
    use_rslora: Option<bool>,
    modules_to_save: Option<Vec<String>>,
    #[serde(flatten)]
    other_keys: BTreeMap<String, Value>,
    #[serde(skip)]
    directory: PathBuf,
}

impl Adapter {
    /// Returns `None` if `directory` contains no adapter configuration.
    pub fn read_optional(directory: &Path) -> Result<Option<Self>> {
        let path = directory.join(ADAPTER_CONFIG_FILE);
        if !path.exists() {
            return Ok(None);
        }
        let adapter = Self { directory: directory.to_owned(), ..files::read_json(&path)? };
        adapter.check_config().map_err(|reason| CheckpointError::invalid(&path, reason))?;
        Ok(Some(adapter))
    }

    fn check_config(&self) -> Result<(), String> {
        if self.peft_type != "LORA" {
            return Err(format!("peft_type is {:.40?}, expected \"LORA\"", self.peft_type));
        }
        let reject = |reason| Err(format!("{reason}; merge the adapter with PEFT first"));
        let is_set = |key: &&str| {
            self.other_keys.get(*key).is_some_and(|value| !value.is_null() && value != false)
        };
        if let Some(key) = UNSUPPORTED_KEYS.into_iter().find(is_set) {
            return reject(format!("{key} is unsupported"));
        }
        let initializer =
            self.other_keys.get("init_lora_weights").and_then(Value::as_str).unwrap_or_default();
        if BASE_MODIFYING_INITS.iter().any(|name| initializer.to_lowercase().starts_with(name)) {
            return reject(format!(
                "init_lora_weights {initializer:.40?} changes the base weights"
            ));
        }
        let is_pattern =
            |character: char| !character.is_alphanumeric() && !"._".contains(character);
        let mut keys = self.alpha_pattern.iter().flat_map(BTreeMap::keys);
        match keys.find(|key| key.contains(is_pattern)) {
            Some(key) => reject(format!("alpha_pattern {key:.40?} is not a layer name")),
            None => Ok(()),
        }
    }

    /// The directory or Hub repository of the base model.
    pub fn base_model(&self) -> &str {
        self.base_model_name_or_path.as_deref().unwrap_or_default()
    }

    /// Finds the base model in the adapter's directory, or at `base_model_name_or_path`.
    pub fn find_base_directory(&self) -> Result<PathBuf> {
        let base = self.base_model();
        let candidates = [self.directory.clone(), self.directory.join(base), base.into()];
        candidates.into_iter().find(|path| path.join(CONFIG_FILE).exists()).ok_or_else(|| {
            let reason = format!("the base model is {base:.200?}; pass its directory with --base");
            CheckpointError::invalid(&self.directory, reason)
        })
    }

    pub fn apply_to_weights(&self, weights: &mut Weights) -> Result<()> {
        let paths = ADAPTER_WEIGHT_FILES.map(|name| self.directory.join(name));
        let path = paths.iter().find(|path| path.exists()).unwrap_or(&paths[0]);
        let mut tensors = BTreeMap::new();
        for (name, tensor) in weights::list_tensors(path)? {
            let name = weights::strip_model_prefix(name.trim_start_matches("base_model."));
            tensors.insert(name.replace(".base_layer", ""), tensor);
        }
        // PEFT trains a copy of each module in `modules_to_save`, which unties its weights.
        let is_untied = |name: &str| {
            let module = name.trim_end_matches(".weight");
            let mut saved_modules = self.modules_to_save.iter().flatten();
            saved_modules.any(|saved| module.ends_with(weights::strip_model_prefix(saved)))
        };
        let mut full_tensors: Vec<_> =
            tensors.extract_if(.., |name, _| !name.contains(".lora_")).collect();
        full_tensors.sort_by_key(|(name, _)| (is_untied(name), !name.starts_with("shared")));
        for (name, tensor) in full_tensors {
            weights.replace_tensor(&name, tensor, is_untied(&name))?;
        }
        let layers = tensors.keys().filter_map(|name| {
            name.strip_suffix(".lora_A.weight").or(name.strip_suffix(".lora_embedding_A"))
        });
        for layer in Vec::from_iter(layers.map(String::from)) {
            let name = format!("{layer}.weight");
            let update =
                self.build_update(&layer, weights.get_matrix_shape(&name)?, &mut tensors)?;
            weights.set_lora_update(&name, update);
        }
        tensors.into_keys().next().map_or(Ok(()), |name| {
            Err(CheckpointError::tensor(&name, "is not a supported LoRA tensor"))
        })
    }

    /// Removes the tensors of `layer` from `tensors`, and builds its update from them.
    fn build_update(
        &self,
        layer: &str,
        [rows, columns]: [usize; 2],
        tensors: &mut BTreeMap<String, StoredTensor>,
    ) -> Result<LoraUpdate> {
        let is_embedding = tensors.contains_key(&format!("{layer}.lora_embedding_A"));
        let magnitude_name = format!("{layer}.lora_magnitude_vector");
        let magnitude_name = [format!("{magnitude_name}.weight"), magnitude_name]
            .into_iter()
            .find(|name| !is_embedding && tensors.contains_key(name));
        let mut take_tensor = |name: &str| {
            tensors.remove(name).ok_or_else(|| CheckpointError::tensor(name, "is missing"))
        };
        let [a_name, b_name] =
            if is_embedding { ["embedding_A", "embedding_B"] } else { ["A.weight", "B.weight"] }
                .map(|suffix| format!("{layer}.lora_{suffix}"));
        let (lora_a, lora_b) = (take_tensor(&a_name)?, take_tensor(&b_name)?);
        let rank = lora_a.shape.first().copied().unwrap_or(0).max(1);
        let (mut up, down) = if is_embedding {
            let up = lora_a.read_matrix(&a_name, [rank, rows])?.reversed_axes();
            (up, lora_b.read_matrix(&b_name, [columns, rank])?.reversed_axes())
        } else {
            let up = lora_b.read_matrix(&b_name, [rows, rank])?;
            (up, lora_a.read_matrix(&a_name, [rank, columns])?)
        };
        let divisor =
            if self.use_rslora == Some(true) { (rank as f32).sqrt() } else { rank as f32 };
        up *= self.get_alpha(layer) / divisor;
        let magnitudes = magnitude_name.map(|name| take_tensor(&name)?.read_values(&name, &[rows]));
        Ok(LoraUpdate { up, down, magnitudes: magnitudes.transpose()? })
    }

    fn get_alpha(&self, layer: &str) -> f32 {
        const PEFT_DEFAULT_ALPHA: f32 = 8.0;
        let path = format!(".model.{layer}");
        let patterns = self.alpha_pattern.iter().flatten();
        let matching = patterns.filter(|(key, _)| path.ends_with(&format!(".{key}")));
        let longest_match = matching.max_by_key(|(key, _)| key.len()).map(|(_, &alpha)| alpha);
        longest_match.or(self.lora_alpha).unwrap_or(PEFT_DEFAULT_ALPHA)
    }
}
