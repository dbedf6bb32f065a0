//! The model description in a file's metadata.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    AlignmentLayers, ConfidenceCalibration, Config, ContextLayout, ContextMethod, Extension,
    Metadata, ModelError, Precision, PromptLayout, StackConfig, Value,
};
use crate::Language;

const NAME: &str = "general.name";
const LICENCE: &str = "general.license";
const DESCRIPTION: &str = "general.description";
const LANGUAGES: &str = "general.languages";
const PRECISION: &str = "sidetalk.precision";
const PROMPT_LAYOUT: &str = "sidetalk.prompt_layout";
const CONTEXT: &str = "sidetalk.context";
const CONTEXT_OFF: &str = "sidetalk.context_off";
const CONTEXT_ON: &str = "sidetalk.context_on";
const REGISTER_ON: &str = "sidetalk.register_on";
const ALIGNMENT_LAYERS: &str = "sidetalk.alignment_layers";
const CONFIDENCE: &str = "sidetalk.confidence";
const REPORT: &str = "sidetalk.report";
const UNTIED: &str = "sidetalk.untied";
const VOCABULARY_SIZE: &str = "sidetalk.vocabulary";
const HIDDEN_SIZE: &str = "sidetalk.width";
const EMBEDDING_SCALE: &str = "sidetalk.embedding_scale";
const ENCODER_KEYS: [&str; 3] =
    ["sidetalk.encoder.layers", "sidetalk.encoder.heads", "sidetalk.encoder.feed_forward"];
const DECODER_KEYS: [&str; 3] =
    ["sidetalk.decoder.layers", "sidetalk.decoder.heads", "sidetalk.decoder.feed_forward"];

/// The description of a model, from its file's metadata.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ModelInfo {
    /// A short name, such as `m2m100-418m`.
    pub name: String,
    /// The licence of the weights, as an SPDX expression.
    pub licence: String,
    /// The model card: purpose, training data and limitations.
    pub description: String,
    /// The supported source and target languages.
    pub languages: Vec<Language>,
    /// The network's hyperparameters.
    pub config: Config,
    /// The overall precision of the weights.
    pub precision: ModelPrecision,
    /// The position of the language tags in the input.
    pub prompt_layout: PromptLayout,
    /// The arrangement of context turns in the input.
    pub context: ContextLayout,
    /// The `[source, target]` pairs for which context reduces quality, and is off by default.
    pub context_off: Vec<[Language; 2]>,
    /// The only `[source, target]` pairs with context by default. `None` means no restriction.
    pub context_on: Option<Vec<[Language; 2]>>,
    /// The only `[source, target]` pairs in which an inferred register steers the translation.
    /// `None` means no restriction.
    pub register_on: Option<Vec<[Language; 2]>>,
    /// The layers that give the word alignment, if the converter chose them.
    pub alignment_layers: Option<AlignmentLayers>,
    /// The calibration of the confidence, if the converter fitted one.
    pub confidence: Option<ConfidenceCalibration>,
    /// The converter's comparison with the unquantized model, or null if none was run.
    pub report: serde_json::Value,
}

/// The overall precision of a model. It is informational: each matrix records its own encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ModelPrecision {
    /// Unquantized.
    F32,
    /// All matrices have 8 bits.
    Q8,
    /// A mixture of 4-bit and 8-bit matrices.
    Mixed,
    /// All but a few matrices have 4 bits.
    Q4,
}

impl From<Precision> for ModelPrecision {
    fn from(precision: Precision) -> Self {
        match precision {
            Precision::F32 => Self::F32,
            Precision::Q8 => Self::Q8,
            Precision::Q4 => Self::Q4,
        }
    }
}

impl fmt::Display for ModelPrecision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl ModelInfo {
    /// Whether context is used by default from `from` to `to`, which are codes of the model.
    pub fn is_context_on(&self, from: Language, to: Language) -> bool {
        !self.context_off.contains(&[from, to])
            && self.context_on.as_ref().is_none_or(|pairs| pairs.contains(&[from, to]))
    }

    /// Whether an inferred register steers translations from `from` to `to` by default.
    pub fn is_register_steering_on(&self, from: Language, to: Language) -> bool {
        self.register_on.as_ref().is_none_or(|pairs| pairs.contains(&[from, to]))
    }
}

#[doc(hidden)]
impl ModelInfo {
    /// Creates a description whose other fields are empty or default.
    pub fn new(name: String, config: Config, precision: ModelPrecision) -> Self {
        Self {
            name,
            licence: String::new(),
            description: String::new(),
            languages: Vec::new(),
            config,
            precision,
            prompt_layout: PromptLayout::default(),
            context: ContextLayout::default(),
            context_off: Vec::new(),
            context_on: None,
            register_on: None,
            alignment_layers: None,
            confidence: None,
            report: serde_json::Value::Null,
        }
    }

    /// Parses and validates the description in `metadata`.
    pub fn from_metadata(metadata: &Metadata) -> Result<Self, ModelError> {
        let get_size = |key| metadata.get_u32(key).map(|size| size as usize);
        let read_stack = |[layers_key, heads_key, feed_forward_key]: [&'static str; 3]| {
            Ok::<_, ModelError>(StackConfig {
                layer_count: get_size(layers_key)?,
                head_count: get_size(heads_key)?,
                feed_forward_size: get_size(feed_forward_key)?,
            })
        };
        let config = Config {
            vocabulary_size: get_size(VOCABULARY_SIZE)?,
            hidden_size: get_size(HIDDEN_SIZE)?,
            embedding_scale: metadata.get_f32(EMBEDDING_SCALE)?,
            encoder: read_stack(ENCODER_KEYS)?,
            decoder: read_stack(DECODER_KEYS)?,
            untied: metadata.parse_json_or_default(UNTIED)?,
            extension: Extension::None,
        };
        let method: ContextMethod = metadata.parse_json(CONTEXT)?;
        let config = method.apply_to_config(config)?;
        method.layout().validate(config.vocabulary_size)?;
        Ok(Self {
            name: metadata.get_string(NAME)?.to_owned(),
            licence: metadata.get_string(LICENCE)?.to_owned(),
            description: metadata.get_string(DESCRIPTION)?.to_owned(),
            languages: metadata.parse_strings(LANGUAGES)?,
            config,
            precision: metadata.parse_strings(PRECISION)?,
            prompt_layout: metadata.parse_strings(PROMPT_LAYOUT)?,
            context: method.layout(),
            context_off: metadata.parse_json_or_default(CONTEXT_OFF)?,
            context_on: metadata.parse_json_or_default(CONTEXT_ON)?,
            register_on: metadata.parse_json_or_default(REGISTER_ON)?,
            alignment_layers: metadata.parse_json_or_default(ALIGNMENT_LAYERS)?,
            confidence: metadata.parse_json_or_default(CONFIDENCE)?,
            report: metadata.parse_json_or_default(REPORT)?,
        })
    }

    /// The inverse of [`from_metadata`](Self::from_metadata).
    pub fn to_metadata(&self) -> Metadata {
        let config = self.config;
        let method = ContextMethod::new(self.context, config.sentence_positions());
        let mut metadata = Metadata::default();
        for (key, text) in [
            (NAME, self.name.clone()),
            (LICENCE, self.licence.clone()),
            (DESCRIPTION, self.description.clone()),
            (PRECISION, self.precision.to_string()),
            (PROMPT_LAYOUT, self.prompt_layout.to_string()),
            (CONTEXT, serde_json::json!(method).to_string()),
            (CONTEXT_OFF, serde_json::json!(self.context_off).to_string()),
            (REPORT, self.report.to_string()),
            (UNTIED, serde_json::json!(config.untied).to_string()),
        ] {
            metadata.set(key, Value::String(text));
        }
        for (key, value) in [
            (CONTEXT_ON, serde_json::json!(self.context_on)),
            (REGISTER_ON, serde_json::json!(self.register_on)),
            (ALIGNMENT_LAYERS, serde_json::json!(self.alignment_layers)),
            (CONFIDENCE, serde_json::json!(self.confidence)),
        ] {
            if !value.is_null() {
                metadata.set(key, Value::String(value.to_string()));
            }
        }
        let mut set_size = |(key, size): (&str, usize)| metadata.set(key, Value::U32(size as u32));
        set_size((VOCABULARY_SIZE, config.vocabulary_size));
        set_size((HIDDEN_SIZE, config.hidden_size));
        for (keys, stack) in [(ENCODER_KEYS, config.encoder), (DECODER_KEYS, config.decoder)] {
            let sizes = [stack.layer_count, stack.head_count, stack.feed_forward_size];
            keys.into_iter().zip(sizes).for_each(&mut set_size);
        }
        metadata.set(EMBEDDING_SCALE, Value::F32(config.embedding_scale));
        let languages = self.languages.iter().map(Language::to_string).collect();
        metadata.set(LANGUAGES, Value::StringArray(languages));
        metadata
    }
}
