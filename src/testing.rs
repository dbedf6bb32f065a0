//! A tiny model with random weights, for tests that need a [`Model`] but no meaningful output.
//!
//! ```
//! let model = sidetalk::internal::testing::TinyModel::default().load()?;
//! let tokens = model.tokenizer().encode("Is it broken?");
//! assert_eq!(model.tokenizer().decode(&tokens), "Is it broken?");
//! # Ok::<(), sidetalk::ModelError>(())
//! ```

#![expect(missing_docs, reason = "self-explanatory internal items have no doc comment")]

use std::io;

use crate::format::{
    Config, ContextLayout, ContextMethod, Encoding, Extension, GgufWriter, Precision,
    SentencePositions, StackConfig, Untied, WeightLayout,
};
use crate::network::{Parameter, ParameterKind};
use crate::tokenizer::{Tokenizer, Vocabulary};
use crate::{Language, Model, ModelError, ModelInfo, TokenId};

const LANGUAGES: [&str; 3] = ["de", "en", "fr"];
/// The BPE merges by rank. Each concatenates two characters or earlier merges.
const MERGES: &str = "en er in ch ▁t he ▁the ▁d ie ▁die ▁i ▁is ▁ist ▁it ou ▁y ▁you ▁du ▁S ▁Sie";
const OTHER_CHARACTERS: &str = "▁äöüßÄÖÜéèàç";
const UNUSED_TOKEN_COUNT: usize = 2;

/// The settings of a model with a mostly character-level vocabulary. The last two tokens are
/// special and unused, so one can serve as a context separator.
#[derive(Clone, Debug)]
pub struct TinyModel {
    /// The random seed. The weights do not depend on `encoding`.
    pub seed: u64,
    /// The supported languages: German, English and French by default.
    pub languages: Vec<Language>,
    pub encoding: Encoding,
    pub hidden_size: usize,
    /// The dimensions of both the encoder and the decoder.
    pub stack: StackConfig,
    pub untied: Untied,
    pub context: ContextLayout,
    /// The language pairs for which context is off by default.
    pub context_off: Vec<[Language; 2]>,
    pub positions: SentencePositions,
    /// Replaces the built-in vocabulary, and must have a tag for each of `languages`.
    pub vocabulary: Option<Vocabulary>,
}

impl Default for TinyModel {
    fn default() -> Self {
        Self {
            seed: 0,
            languages: LANGUAGES.into_iter().flat_map(str::parse).collect(),
            encoding: Encoding { precision: Precision::Q8, layout: WeightLayout::Interleaved },
            hidden_size: 64,
            stack: StackConfig { layer_count: 2, head_count: 2, feed_forward_size: 96 },
            untied: Untied::default(),
            context: ContextLayout::Sentence,
            context_off: Vec::new(),
            positions: SentencePositions::default(),
            vocabulary: None,
        }
    }
}

impl TinyModel {
    /// Builds and loads the model in memory.
    pub fn load(&self) -> Result<Model, ModelError> {
        Model::from_bytes(self.to_bytes())
    }

    /// Serializes the model as a GGUF file.
    ///
    /// # Panics
    /// If the dimensions or `positions` are invalid.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.write_gguf().expect("every tensor has data")
    }

    /// Builds the network configuration.
    ///
    /// # Panics
    /// If the dimensions or `positions` are invalid.
    pub fn build_config(&self) -> Config {
        let config = Config {
            vocabulary_size: self.get_vocabulary().tokens.len(),
            hidden_size: self.hidden_size,
            embedding_scale: (self.hidden_size as f32).sqrt(),
            encoder: self.stack,
            decoder: self.stack,
            untied: self.untied,
            extension: Extension::None,
        };
        let method = ContextMethod::new(self.context, self.positions);
        method.apply_to_config(config).expect("the TinyModel settings are valid")
    }

    /// Generates the unquantized values of every tensor.
    pub fn generate_weights(&self) -> Vec<(Parameter, Vec<f32>)> {
        let mut rng = fastrand::Rng::with_seed(self.seed);
        let sample_values = |parameter: Parameter| {
            // The layers' outputs must dominate the embedding, or the model repeats its input.
            let (mean, range) = match parameter.kind {
                ParameterKind::Embedding | ParameterKind::Table => (0.0, 0.5),
                ParameterKind::Matrix => (0.0, 6.0 / (parameter.column_count() as f32).sqrt()),
                ParameterKind::NormWeight => (1.0, 0.4),
                ParameterKind::Bias => (0.0, 0.2),
            };
            let count = parameter.row_count() * parameter.column_count();
            let values = (0..count).map(|_| mean + range * (rng.f32() - 0.5)).collect();
            (parameter, values)
        };
        Parameter::list_all(self.build_config()).into_iter().map(sample_values).collect()
    }

    fn get_vocabulary(&self) -> Vocabulary {
        self.vocabulary.clone().unwrap_or_else(|| build_vocabulary(&self.languages))
    }

    fn write_gguf(&self) -> io::Result<Vec<u8>> {
        let info = ModelInfo {
            licence: "MIT".to_owned(),
            description: "Random weights, for tests.".to_owned(),
            languages: self.languages.clone(),
            context: self.context,
            context_off: self.context_off.clone(),
            ..ModelInfo::new("tiny".to_owned(), self.build_config(), self.encoding.precision.into())
        };
        let tokenizer = Tokenizer::new(&self.get_vocabulary()).map_err(io::Error::other)?;
        let weights = self.generate_weights().into_iter().map(|(parameter, values)| {
            (parameter.describe_tensor(self.encoding), parameter.encode(self.encoding, &values))
        });
        let tables = tokenizer.list_tensors().map(|(spec, table)| (spec, table.to_vec()));
        let (specs, data): (Vec<_>, Vec<_>) = tables.chain(weights).unzip();
        let mut writer = GgufWriter::new(Vec::new(), info.to_metadata(), &specs)?;
        for (spec, data) in specs.iter().zip(data) {
            writer.write_tensor(&spec.name, &data)?;
        }
        writer.finish()
    }
}

fn build_vocabulary(languages: &[Language]) -> Vocabulary {
    let characters = ('!'..='~').chain(OTHER_CHARACTERS.chars()).map(String::from);
    let pieces: Vec<_> = MERGES.split(' ').map(String::from).chain(characters).collect();
    let mut tokens = Vocabulary::CONTROL_PIECES.map(String::from).to_vec();
    tokens.extend(pieces.clone());
    let first_special_id = tokens.len() as u32;
    tokens.extend(languages.iter().copied().map(Vocabulary::format_language_tag));
    tokens.extend((0..UNUSED_TOKEN_COUNT).map(|index| format!("madeupword{index}")));
    Vocabulary {
        special: (first_special_id..tokens.len() as u32).map(TokenId).collect(),
        tokens,
        scores: pieces.into_iter().zip((0..).map(|rank| -rank as f32)).collect(),
        ..Vocabulary::default()
    }
}
