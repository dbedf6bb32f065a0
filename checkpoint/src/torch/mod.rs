//! Lists the tensors in a `torch.save` file.

mod container;
mod objects;
mod pickle;

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use self::container::Storages;
use self::objects::{REBUILD_PARAMETER, REBUILD_TENSOR, TensorView};
use self::pickle::{GlobalFilter, ObjectIndex, Pickle};
use crate::stored_tensor::{ElementType, StoredTensor};
use crate::{CheckpointError, Result, files};

type Tensors = Vec<(String, StoredTensor)>;

/// Lists the tensors of a `state_dict`.
pub fn list_tensors(path: &Path) -> Result<Tensors> {
    read_pickle(path, is_tensor_global, |pickle, storages| {
        locate_tensors(path, pickle, Some(pickle.root), storages)
    })
}

/// Returns the model tensors of a fairseq checkpoint, and its model and task settings.
pub fn read_fairseq_state(path: &Path) -> Result<(Tensors, BTreeMap<String, Value>)> {
    read_pickle(path, is_training_state_global, |pickle, storages| {
        let (root, config) = (pickle.root, pickle.get_field(pickle.root, "cfg"));
        let sections = ["task", "model"].map(|name| pickle.get_field(config?, name));
        let sections = [pickle.get_field(root, "args")].into_iter().chain(sections).flatten();
        let parse_setting = |(key, value): (&str, _)| {
            let value = match pickle.as_sequence(value).filter(|_| key == "langs") {
                Some(items) => items.iter().filter_map(|&item| pickle.as_scalar(item)).collect(),
                None => pickle.as_scalar(value)?,
            };
            Some((key.to_owned(), value))
        };
        let settings = sections.filter_map(|section| pickle.list_entries(section)).flatten();
        let tensors = locate_tensors(path, pickle, pickle.get_field(root, "model"), storages)?;
        Ok((tensors, settings.filter_map(parse_setting).collect()))
    })
}

fn read_pickle<T>(
    path: &Path,
    is_allowed: GlobalFilter,
    extract: impl FnOnce(&Pickle<'_>, &Storages) -> Result<T, String>,
) -> Result<T> {
    let mut buffer = Vec::new();
    let container = container::read_container(files::open_file(path)?, is_allowed, &mut buffer);
    let extracted = container.and_then(|(pickle, storages)| extract(&pickle, &storages));
    extracted.map_err(|reason| CheckpointError::invalid(path, reason))
}

fn is_tensor_global(module: &str, name: &str) -> bool {
    match module {
        "torch._utils" => [REBUILD_TENSOR, REBUILD_PARAMETER].contains(&name),
        "torch" => name.ends_with("Storage"),
        _ => false,
    }
}

/// fairseq also pickles its options, meters and optimizer. Nothing is executed, but any other
/// global indicates that the file is not a fairseq checkpoint.
fn is_training_state_global(module: &str, name: &str) -> bool {
    let names = match module.split('.').next().unwrap_or(module) {
        "fairseq" | "omegaconf" | "typing" => {
            return name.starts_with(char::is_uppercase) && !name.contains('.');
        }
        "argparse" => "Namespace",
        "collections" => "defaultdict Counter",
        "builtins" | "__builtin__" => "bool dict float int list long set str tuple unicode",
        "numpy" => "_reconstruct dtype ndarray scalar",
        "_codecs" => "encode",
        "torch" => "device Size",
        _ => "",
    };
    names.split_whitespace().any(|allowed| allowed == name) || is_tensor_global(module, name)
}

fn locate_tensors(
    path: &Path,
    pickle: &Pickle<'_>,
    dictionary: Option<ObjectIndex>,
    storages: &Storages,
) -> Result<Tensors, String> {
    let entries = dictionary.and_then(|dictionary| pickle.list_entries(dictionary));
    let entries = entries.ok_or("the pickle is not a state_dict")?;
    let locate = |(name, view): (&str, TensorView<'_>)| {
        let range = storages.get(view.storage.key);
        let range = range.ok_or_else(|| format!("the data of {name} is missing or compressed"))?;
        let element_type = validate_view(&view, range.end - range.start);
        let element_size = element_type.clone().map_or(0, ElementType::size_in_bytes);
        let (offset, shape) = (range.start + (view.offset * element_size) as u64, view.shape);
        Ok((name.to_owned(), StoredTensor { path: path.to_owned(), offset, shape, element_type }))
    };
    entries.filter_map(|(name, value)| Some((name, pickle.as_view(value)?))).map(locate).collect()
}

/// Returns the element type. Fails unless `view` is contiguous and fits in `storage_bytes`.
fn validate_view(view: &TensorView<'_>, storage_bytes: u64) -> Result<ElementType, String> {
    let element_type = match view.storage.class {
        "FloatStorage" => ElementType::F32,
        "HalfStorage" => ElementType::F16,
        "BFloat16Storage" => ElementType::Bf16,
        other => return Err(format!("is a {other:.40}, expected f32, f16 or bf16")),
    };
    let mut element_count = 1_usize;
    for (&length, &stride) in view.shape.iter().zip(&view.strides).rev() {
        if length > 1 && stride != element_count {
            return Err("is not contiguous; save the model as safetensors".to_owned());
        }
        element_count = element_count.saturating_mul(length);
    }
    let capacity = storage_bytes / element_type.size_in_bytes() as u64;
    if element_count.saturating_add(view.offset) as u64 > capacity {
        return Err("exceeds its storage".to_owned());
    }
    Ok(element_type)
}
