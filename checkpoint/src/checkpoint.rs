//! Detects a checkpoint's format, validates it and reads its tensors.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use ndarray::Array2;
use sidetalk::internal::format::{ContextLayout, PromptLayout};
use sidetalk::internal::network::{Config, Parameter, ParameterKind};
use sidetalk::internal::tokenizer::{Tokenizer, Vocabulary};
use sidetalk::{Language, Model};

use crate::adapter::{ADAPTER_WEIGHT_FILES, Adapter};
use crate::config::{CONFIG_FILE, CheckpointConfig, ContextSettings};
use crate::stored_tensor::check_finite;
use crate::vocabulary::TokenizerDefinition;
use crate::vocabulary::export::export_tokenizer;
use crate::vocabulary::transformers::{self, VOCAB_FILE};
use crate::weights::Weights;
use crate::{CheckpointError, Result, fairseq, files, model_file};

#[derive(Clone)]
enum WeightSource {
    Files(Weights),
    Model(Model),
}

/// A checkpoint whose tensor names and shapes match its configuration. Tensors are read on demand.
#[derive(Clone)]
pub struct Checkpoint {
    name: String,
    pub(crate) config: Config,
    pub(crate) context: ContextSettings,
    pub(crate) prompt_layout: PromptLayout,
    pub(crate) languages: Vec<Language>,
    pub(crate) vocabulary: Vocabulary,
    pub(crate) tokenizer: Tokenizer,
    weights: WeightSource,
    weight_files: BTreeSet<PathBuf>,
    standard_directory: Option<PathBuf>,
    /// The row count of the embedding on disk.
    stored_row_count: usize,
    /// Maps token ids to embedding rows on disk, if the vocabulary is trimmed.
    pub(crate) retained_rows: Option<Vec<usize>>,
}

impl Checkpoint {
    /// Reads the configuration, the tokenizer and the tensor index. `path` is a transformers or
    /// PEFT directory, or a fairseq `.pt` file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with_base(path.as_ref(), None)
    }

    /// Like [`open`](Self::open), with the directory of an adapter's base model in `base`.
    pub fn open_with_base(path: &Path, base: Option<&Path>) -> Result<Self> {
        let invalid = |reason| CheckpointError::invalid(path, reason);
        let resolved = std::path::absolute(path).and_then(|path| path.metadata().map(|_| path));
        let resolved = resolved.map_err(CheckpointError::read(path))?;
        let adapter = Adapter::read_optional(path)?;
        let (mut config, context, definition, mut weights) = match (adapter, base) {
            (Some(adapter), _) => {
                let base =
                    base.map_or_else(|| adapter.find_base_directory(), |base| Ok(base.into()));
                read_directory(&base?, Some((path, adapter)))?
            }
            (None, Some(_)) => return Err(invalid("--base requires a LoRA adapter".to_owned())),
            (None, None) => match find_fairseq_file(&resolved)? {
                Some(file) => fairseq::read_checkpoint(&file)?,
                None => read_directory(path, None)?,
            },
        };
        let TokenizerDefinition { vocabulary, languages, prompt_layout } = definition;
        config.untied = weights.detect_untied_embeddings()?;
        weights.check_parameters(&Parameter::list_all(config))?;
        let name = if resolved.is_dir() {
            resolved.canonicalize().unwrap_or(resolved)
        } else {
            resolved.with_extension("")
        };
        let has_standard_files = path.join(CONFIG_FILE).exists() && path.join(VOCAB_FILE).exists();
        let adapter_files = ADAPTER_WEIGHT_FILES.map(|name| path.join(name));
        let weight_files = weights
            .list_files()
            .chain(adapter_files.iter().filter(|path| path.exists()))
            .cloned()
            .collect();
        Ok(Self {
            name: name.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            config,
            context,
            prompt_layout,
            languages,
            tokenizer: Tokenizer::new(&vocabulary).map_err(|error| invalid(error.to_string()))?,
            vocabulary,
            weights: WeightSource::Files(weights),
            weight_files,
            standard_directory: has_standard_files.then(|| path.to_owned()),
            stored_row_count: config.vocabulary_size,
            retained_rows: None,
        })
    }

    /// Wraps a converted model. Its tensors are dequantized when they are read.
    pub fn from_model(model: &Model) -> Self {
        let (info, tokenizer) = (model.info(), model.tokenizer().clone());
        let is_restricted = info.context_on.is_some() || !info.context_off.is_empty();
        let directions = list_directions(&info.languages);
        let directions = directions.filter(|&[from, to]| info.is_context_on(from, to));
        let directions = is_restricted.then(|| directions.collect());
        Self {
            name: info.name.clone(),
            config: info.config,
            context: ContextSettings { layout: info.context, directions },
            prompt_layout: info.prompt_layout,
            languages: info.languages.clone(),
            vocabulary: tokenizer.to_vocabulary(),
            tokenizer,
            weights: WeightSource::Model(model.clone()),
            weight_files: BTreeSet::new(),
            standard_directory: None,
            stored_row_count: info.config.vocabulary_size,
            retained_rows: None,
        }
    }

    /// The model that was passed to [`from_model`](Self::from_model), without any overrides.
    pub fn model(&self) -> Option<&Model> {
        if let WeightSource::Model(model) = &self.weights { Some(model) } else { None }
    }

    /// The name of the checkpoint's directory or file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The files that the weights are read from; empty after [`from_model`](Self::from_model).
    pub fn weight_files(&self) -> &BTreeSet<PathBuf> {
        &self.weight_files
    }

    /// The network configuration.
    pub fn config(&self) -> Config {
        self.config
    }

    /// `sidetalk_context` from config.json, or the sentence-level layout if that key is absent.
    pub fn context_layout(&self) -> ContextLayout {
        self.context.layout
    }

    /// `sidetalk_context_on` from config.json: the only `[source, target]` pairs that use context.
    pub fn context_directions(&self) -> Option<&[[Language; 2]]> {
        self.context.directions.as_deref()
    }

    /// The positions of the language tags in a prompt.
    pub fn prompt_layout(&self) -> PromptLayout {
        self.prompt_layout
    }

    /// `sidetalk_languages` from config.json, or every tagged language if that key is absent.
    pub fn languages(&self) -> &[Language] {
        &self.languages
    }

    /// The directory, if it has config.json and M2M100's tokenizer files, which can be copied.
    pub fn standard_directory(&self) -> Option<&Path> {
        self.standard_directory.as_deref()
    }

    /// Returns the name and the contents of each file that transformers needs for the tokenizer.
    pub fn export_tokenizer(&self) -> Vec<(&'static str, Vec<u8>)> {
        export_tokenizer(&self.vocabulary, self.prompt_layout)
    }

    /// The tokenizer, identical to that of the converted model.
    pub fn tokenizer(&self) -> &Tokenizer {
        &self.tokenizer
    }

    /// Returns the size of all weights in bytes, at f32.
    pub fn compute_f32_size(&self) -> u64 {
        let size =
            |tensor: &Parameter| tensor.row_count() * tensor.column_count() * size_of::<f32>();
        Parameter::list_all(self.config).iter().map(|tensor| size(tensor) as u64).sum()
    }

    /// Reads a tensor in row-major order. Fails if a value is NaN or infinite.
    pub fn read_tensor(&self, parameter: &Parameter) -> Result<Vec<f32>> {
        self.read_rows(parameter, 0..parameter.row_count())
    }

    /// Reads a tensor as a matrix.
    pub fn read_matrix(&self, parameter: &Parameter) -> Result<Array2<f32>> {
        let shape = (parameter.row_count(), parameter.column_count());
        let matrix = Array2::from_shape_vec(shape, self.read_tensor(parameter)?);
        Ok(matrix.expect("the value count matches the shape"))
    }

    /// Reads a range of a tensor's rows.
    pub fn read_rows(&self, parameter: &Parameter, rows: Range<usize>) -> Result<Vec<f32>> {
        let is_embedding = parameter.kind == ParameterKind::Embedding;
        let Some(retained_rows) = self.retained_rows.as_ref().filter(|_| is_embedding) else {
            return self.read_stored_rows(parameter, rows);
        };
        let shape = vec![self.stored_row_count, parameter.column_count()];
        let stored = Parameter { shape, ..parameter.clone() };
        let mut values = Vec::with_capacity(rows.len() * parameter.column_count());
        for run in retained_rows[rows].chunk_by(|row, next| row + 1 == *next) {
            values.extend(self.read_stored_rows(&stored, run[0]..run[0] + run.len())?);
        }
        Ok(values)
    }

    fn read_stored_rows(&self, parameter: &Parameter, rows: Range<usize>) -> Result<Vec<f32>> {
        let name = parameter.name();
        match &self.weights {
            WeightSource::Files(weights) => weights.read_rows(&name, &parameter.shape, rows),
            WeightSource::Model(model) => {
                let values = model_file::read_rows(model, parameter, rows);
                let to_error =
                    |error| CheckpointError::tensor(&name, format!("is invalid: {error}"));
                check_finite(&name, values.map_err(to_error)?)
            }
        }
    }
}

/// Lists each `[source, target]` pair of two different `languages`.
pub fn list_directions(languages: &[Language]) -> impl Iterator<Item = [Language; 2]> {
    let pairs = languages.iter().flat_map(|&from| languages.iter().map(move |&to| [from, to]));
    pairs.filter(|[from, to]| from != to)
}

/// Returns `path` if it is a `.pt` file, or the only `.pt` file in a directory without config.json.
fn find_fairseq_file(path: &Path) -> Result<Option<PathBuf>> {
    let invalid = |reason| CheckpointError::invalid(path, reason);
    if path.is_dir() {
        let has_config = path.join(CONFIG_FILE).exists();
        let mut files = if has_config { Vec::new() } else { files::list_by_extension(path, "pt")? };
        if files.len() > 1 {
            return Err(invalid("the directory contains several checkpoints; pass one .pt file"));
        }
        return Ok(files.pop());
    }
    if !path.is_file() || path.extension().is_none_or(|extension| extension != "pt") {
        return Err(invalid("expected a checkpoint directory or a fairseq .pt file"));
    }
    Ok(Some(path.to_owned()))
}

fn read_directory(
    directory: &Path,
    adapter: Option<(&Path, Adapter)>,
) -> Result<(Config, ContextSettings, TokenizerDefinition, Weights)> {
    let CheckpointConfig { mut config, context, prompt_layout, languages, is_output_tied } =
        CheckpointConfig::read_file(&directory.join(CONFIG_FILE))?;
    let mut weights = Weights::open(directory)?;
    weights.expand_tied_embeddings(is_output_tied)?;
    let mut tokenizer_directory = directory;
    if let Some((adapter_directory, adapter)) = adapter {
        // An adapter can add tokens and resize the embeddings.
        adapter.apply_to_weights(&mut weights)?;
        config.vocabulary_size = weights.get_embedding_shape()?[0];
        config.validate().map_err(|reason| CheckpointError::invalid(adapter_directory, reason))?;
        if transformers::has_tokenizer(adapter_directory) {
            tokenizer_directory = adapter_directory;
        }
    }
    let mut definition = transformers::read_tokenizer(tokenizer_directory, config.vocabulary_size)?;
    definition.languages = languages.unwrap_or(definition.languages);
    definition.prompt_layout = prompt_layout.unwrap_or(definition.prompt_layout);
    Ok((config, context, definition, weights))
}
