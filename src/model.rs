//! A loaded model.

use std::fmt;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::backend::MappedModel;
use crate::context::window::{ContextSegment, Window};
use crate::format::{Bytes, Corruption, Gguf, Integrity, ModelError, ModelInfo, PromptLayout};
use crate::integrity::MappedFile;
use crate::search::Prompt;
use crate::tokenizer::Tokenizer;
use crate::{Language, TokenId};

/// A loaded model. It is immutable, cheap to clone, and can be shared between threads.
///
/// Loading verifies the checksum. For a file, the result is [cached](crate::set_cache_directory)
/// until the file changes, so that later starts read no weights.
///
/// A file is memory-mapped, so it must not be modified in place while the model exists: later
/// translations fail, and truncation during one raises `SIGBUS`. To update it, write a new file and
/// rename it over the old one.
#[derive(Clone)]
pub struct Model(Arc<ModelData>);

/// Identifies a loaded model. An id is never reused within a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ModelId(u64);

impl ModelId {
    fn next() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self(NEXT_ID.fetch_add(1, Ordering::Relaxed))
    }
}

struct ModelData {
    id: ModelId,
    file: Gguf,
    mapped_file: Option<Arc<MappedFile>>,
    info: ModelInfo,
    tokenizer: Tokenizer,
    weights: Arc<MappedModel>,
}

/// A language that a model does not support.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the model {model} does not support the language \"{language}\"; it supports {}",
    join_languages(supported_languages)
)]
#[non_exhaustive]
pub struct UnsupportedLanguage {
    /// The requested language.
    pub language: Language,
    /// The model's name.
    pub model: String,
    /// The languages that the model supports.
    pub supported_languages: Vec<Language>,
}

fn join_languages(languages: &[Language]) -> String {
    languages.iter().map(Language::as_str).collect::<Vec<_>>().join(", ")
}

impl Model {
    /// Memory-maps a model file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ModelError> {
        let path = path.as_ref();
        let to_open_error = |cause| ModelError::Open { path: path.to_owned(), cause };
        // Checked first, because opening a named pipe would block.
        if !path.metadata().map_err(to_open_error)?.is_file() {
            return Err(to_open_error(io::Error::other("the path is not a file")));
        }
        let file = File::open(path).map_err(to_open_error)?;
        Self::from_file_range(&file, 0, file.metadata().map_err(to_open_error)?.len())
    }

    /// Memory-maps a model that is stored uncompressed in a larger file, such as an APK. `offset`
    /// must be a multiple of 4. The file may be closed afterwards.
    pub fn from_file_range(file: &File, offset: u64, length: u64) -> Result<Self, ModelError> {
        let (mapped_file, bytes) = MappedFile::map(file, offset, length)?;
        let file = Gguf::parse(&bytes)?;
        mapped_file.verify_on_first_use()?;
        let info = ModelInfo::from_metadata(file.metadata())?;
        Self::from_parts(file, Some(Arc::new(mapped_file)), info)
    }

    /// Loads a model embedded in the program. `bytes` is copied unless it is 4-byte aligned.
    pub fn from_static(bytes: &'static [u8]) -> Result<Self, ModelError> {
        Self::load(&Bytes::from_static(bytes))
    }

    /// Loads a model from the content of a model file.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, ModelError> {
        Self::load(&bytes.into())
    }

    fn load(bytes: &Bytes) -> Result<Self, ModelError> {
        let model = Self::from_gguf(Gguf::parse(bytes)?)?;
        model.verify()?;
        Ok(model)
    }

    /// Loads a model from a parsed or in-memory GGUF file, without verifying its checksum.
    #[doc(hidden)]
    pub fn from_gguf(file: Gguf) -> Result<Self, ModelError> {
        let info = ModelInfo::from_metadata(file.metadata())?;
        Self::from_parts(file, None, info)
    }

    /// Returns a model with the same tensors and another description.
    #[doc(hidden)]
    pub fn with_info(&self, info: ModelInfo) -> Result<Self, ModelError> {
        Self::from_parts(self.0.file.clone(), self.0.mapped_file.clone(), info)
    }

    fn from_parts(
        file: Gguf,
        mapped_file: Option<Arc<MappedFile>>,
        info: ModelInfo,
    ) -> Result<Self, ModelError> {
        let tokenizer = Tokenizer::load(&file, info.config.vocabulary_size)?;
        for &language in &info.languages {
            tokenizer.get_language_tag(language).ok_or(Corruption::MissingLanguageTag(language))?;
        }
        let weights = Arc::new(MappedModel::load(&info, &file)?);
        let id = ModelId::next();
        Ok(Self(Arc::new(ModelData { id, file, mapped_file, info, tokenizer, weights })))
    }

    /// The model's description.
    pub fn info(&self) -> &ModelInfo {
        &self.0.info
    }

    /// The model's tokenizer.
    pub fn tokenizer(&self) -> &Tokenizer {
        &self.0.tokenizer
    }

    /// The parsed model file.
    #[doc(hidden)]
    pub fn file(&self) -> &Gguf {
        &self.0.file
    }

    /// The file's size in bytes.
    pub fn file_size(&self) -> usize {
        self.0.file.file_size()
    }

    /// The file's format version.
    pub fn format_version(&self) -> u32 {
        self.0.file.version()
    }

    /// Hashes the whole file, even if it was verified before. This also detects storage faults,
    /// which change no timestamp.
    pub fn verify(&self) -> Result<Integrity, ModelError> {
        self.0.mapped_file.as_deref().map_or_else(|| self.0.file.verify(), MappedFile::verify)
    }

    /// Whether the file has an approximate output layer, which accelerates greedy search.
    pub fn has_approximate_output_layer(&self) -> bool {
        self.0.weights.approximate_output_layer.is_some()
    }

    /// Returns the closest supported code: `en` for `en-US`, unless the model supports `en-US`.
    pub fn resolve_language(&self, language: Language) -> Result<Language, UnsupportedLanguage> {
        let is_supported = |candidate: &Language| self.info().languages.contains(candidate);
        let resolved = language.list_fallbacks().find(is_supported);
        resolved.ok_or_else(|| self.create_language_error(language))
    }

    /// Builds the prompt that translates `tokens` without context.
    #[doc(hidden)]
    pub fn build_prompt(
        &self,
        from: Language,
        to: Language,
        tokens: &[TokenId],
    ) -> Result<Prompt, UnsupportedLanguage> {
        let window = Window { source: tokens.to_vec(), ..Window::default() };
        self.build_windowed_prompt(from, to, window)
    }

    /// Builds the prompt that translates the source of `window` with its context.
    #[doc(hidden)]
    pub fn build_windowed_prompt(
        &self,
        from: Language,
        to: Language,
        window: Window,
    ) -> Result<Prompt, UnsupportedLanguage> {
        let get_tag = |language| {
            let tag = self.tokenizer().get_language_tag(self.resolve_language(language)?);
            tag.ok_or_else(|| self.create_language_error(language))
        };
        Ok(self.info().prompt_layout.build_windowed_prompt(get_tag(from)?, get_tag(to)?, window))
    }

    /// Whether the mapped file was modified in place after loading.
    pub(crate) fn is_file_modified(&self) -> bool {
        self.0.mapped_file.as_deref().is_some_and(MappedFile::is_modified)
    }

    pub(crate) fn id(&self) -> ModelId {
        self.0.id
    }

    pub(crate) fn weights(&self) -> &Arc<MappedModel> {
        &self.0.weights
    }

    fn create_language_error(&self, language: Language) -> UnsupportedLanguage {
        let ModelInfo { name, languages, .. } = self.info().clone();
        UnsupportedLanguage { language, model: name, supported_languages: languages }
    }
}

impl PromptLayout {
    /// Builds the prompt that translates the source of `window` with its context.
    pub fn build_windowed_prompt(
        self,
        source_tag: TokenId,
        target_tag: TokenId,
        window: Window,
    ) -> Prompt {
        // A target-language segment gets the tags of the direction in which it was translated.
        let add_tags = |ContextSegment { tokens, is_target_language }| match is_target_language {
            true => self.build_prompt(target_tag, source_tag, &tokens).source,
            false => self.build_prompt(source_tag, target_tag, &tokens).source,
        };
        let context = window.context.into_iter().map(add_tags).collect();
        let prompt = self.build_prompt(source_tag, target_tag, &window.source);
        Prompt { prefix: window.prefix, context, ..prompt }
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Model").field(&self.info().name).finish()
    }
}
