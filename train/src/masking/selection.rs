//! Selects the words to mask.

use std::collections::BTreeMap;
use std::iter::zip;
use std::ops::Range;
use std::path::PathBuf;

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use sidetalk::Language;
use sidetalk::internal::text::split_sentences;
use sidetalk_eval::corpus::Dialogue;
use sidetalk_eval::masks::{Masks, TextLocation};
use unicode_segmentation::UnicodeSegmentation;

use super::cache::GainCache;
use super::language_model::{LanguageModel, ScoringInput};
use crate::checksum::serialize_file_name;
use crate::device::Device;
use crate::error::{Result, TrainError};
use crate::network::MAX_SENTENCE_CHARACTERS;
use crate::validation::RecipeError::{ExactlyOneRequired, MissingDependency};
use crate::validation::{Validation, check_positive, check_value, require};

/// The number of previous sentences that the language model gets as context (Kaiser 2023).
const CONTEXT_SENTENCE_COUNT: usize = 2;
/// The number of sentences that are scored between two cache writes.
const SCORING_BATCH_SIZE: usize = 64;

pub enum MaskingEvent {
    /// The language model has scored `completed` of `total` uncached sentences.
    Scoring { completed: usize, total: usize },
    /// `masked_count` of the `word_count` words in `language` were selected.
    Masked { language: Language, masked_count: usize, word_count: usize },
}

/// The `mask` table of a data source.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MaskingConfig {
    /// The language model that scores the words of each source language.
    #[serde(default)]
    pub models: BTreeMap<Language, ModelDirectory>,
    /// The source languages whose words are selected at random, instead of `models`.
    #[serde(default)]
    pub random: Vec<Language>,
    /// Masks the words whose probability gain from context exceeds this.
    pub threshold: Option<f32>,
    /// Masks this fraction of the words, those with the highest gain, instead of `threshold`.
    pub rate: Option<f32>,
    /// Masks only this many dialogues from the start of the corpus, to bound the scoring cost.
    pub dialogues: Option<usize>,
    /// The directory of the gain cache.
    #[serde(default = "default_cache_directory", skip_serializing)]
    pub cache: PathBuf,
}

/// A directory with a GPT-2 or XLM-RoBERTa model in the transformers format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelDirectory(#[serde(serialize_with = "serialize_file_name")] pub PathBuf);

fn default_cache_directory() -> PathBuf {
    "masking-cache".into()
}

impl MaskingConfig {
    pub(crate) fn validate(&self) -> Validation {
        let Self { models, random, threshold, rate, dialogues, .. } = self;
        let error = ExactlyOneRequired("mask.models", "mask.random");
        require(models.is_empty() != random.is_empty(), error)?;
        let error = ExactlyOneRequired("mask.threshold", "mask.rate");
        require(threshold.is_some() != rate.is_some(), error)?;
        let error = MissingDependency("mask.random", "mask.rate");
        require(random.is_empty() || rate.is_some(), error)?;
        let key = if rate.is_some() { "mask.rate" } else { "mask.threshold" };
        let value = rate.or(*threshold).unwrap_or_default();
        check_value(key, value, value > 0.0 && value < 1.0, "above 0 and below 1")?;
        check_positive("mask.dialogues", dialogues.unwrap_or(1))
    }

    pub(crate) fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        self.models.values_mut().map(|directory| &mut directory.0).chain([&mut self.cache])
    }

    /// The source languages to mask.
    pub fn languages(&self) -> impl Iterator<Item = Language> {
        self.models.keys().chain(&self.random).copied()
    }

    /// Returns the prefix of `dialogues` to mask.
    pub fn select_dialogues<'a>(&self, dialogues: &'a [Dialogue]) -> &'a [Dialogue] {
        &dialogues[..dialogues.len().min(self.dialogues.unwrap_or(usize::MAX))]
    }

    /// Selects the masks for the texts in `language`: the originals, and with `both_directions`
    /// also the translations.
    pub fn select_masks(
        &self,
        dialogues: &[Dialogue],
        language: Language,
        both_directions: bool,
        device: Device,
        seed: u64,
        observer: &mut dyn FnMut(MaskingEvent),
    ) -> Result<Masks> {
        let dialogues = self.select_dialogues(dialogues);
        let (locations, inputs) = collect_inputs(dialogues, language, both_directions);
        if inputs.is_empty() {
            return Err(TrainError::MissingMaskLanguage(language));
        }
        let gains = match self.models.get(&language) {
            Some(directory) => self.load_or_compute_gains(directory, device, &inputs, observer)?,
            None => {
                let mut rng = Rng::with_seed(seed);
                let words = inputs.iter().map(|input| &input.words);
                words.map(|words| words.iter().map(|_| rng.f32()).collect()).collect()
            }
        };

        let mut sorted_gains = gains.concat();
        sorted_gains.sort_unstable_by(|left, right| right.total_cmp(left));
        let word_count = sorted_gains.len();
        let get_quantile =
            |rate: f32| sorted_gains.get((rate * word_count as f32).round() as usize).copied();
        // A word without a positive gain is never masked, regardless of `rate`.
        let threshold = self.threshold.or(self.rate.and_then(get_quantile)).unwrap_or(0.0).max(0.0);
        let mut masks = Masks::default();
        for ((location, start), (input, gains)) in zip(locations, zip(inputs, gains)) {
            for (word, _) in zip(input.words, gains).filter(|&(_, gain)| gain > threshold) {
                masks.0.entry(location).or_default().push(start + word.start..start + word.end);
            }
        }
        let masked_count = masks.0.values().map(Vec::len).sum();
        observer(MaskingEvent::Masked { language, masked_count, word_count });
        Ok(masks)
    }

    /// Loads the language model only if some input is not cached.
    fn load_or_compute_gains(
        &self,
        ModelDirectory(directory): &ModelDirectory,
        device: Device,
        inputs: &[ScoringInput],
        observer: &mut dyn FnMut(MaskingEvent),
    ) -> Result<Vec<Vec<f32>>> {
        let mut cache = GainCache::open(&self.cache, directory)?;
        let missing = cache.find_missing(inputs);
        if !missing.is_empty() {
            let model = LanguageModel::open(directory, &device.open()?)?;
            for (index, batch) in missing.chunks(SCORING_BATCH_SIZE).enumerate() {
                let (completed, total) = (index * SCORING_BATCH_SIZE, missing.len());
                observer(MaskingEvent::Scoring { completed, total });
                cache.insert_gains(batch, model.compute_gains(batch)?)?;
            }
        }
        Ok(inputs.iter().map(|input| cache.get_gains(input).to_vec()).collect())
    }
}

/// Returns the byte ranges of all words without a digit. Each Chinese character is one word.
pub fn find_maskable_words(sentence: &str) -> Vec<Range<usize>> {
    let words = sentence.unicode_word_indices();
    let words = words.filter(|(_, word)| !word.contains(char::is_numeric));
    words.map(|(start, word)| start..start + word.len()).collect()
}

/// Returns each source sentence that has maskable words, with its location and byte offset.
fn collect_inputs(
    dialogues: &[Dialogue],
    language: Language,
    both_directions: bool,
) -> (Vec<(TextLocation, usize)>, Vec<ScoringInput<'_>>) {
    let mut entries = Vec::new();
    for (dialogue_index, Dialogue { turns }) in dialogues.iter().enumerate() {
        let mut history: Vec<&str> = Vec::new();
        for (turn_index, turn) in turns.iter().enumerate() {
            let Some(text) = turn.get_text_in(language) else { continue };
            let location = TextLocation { dialogue_index, turn_index, language };
            for sentence in split_sentences(text, language) {
                let context =
                    history[history.len().saturating_sub(CONTEXT_SENTENCE_COUNT)..].to_vec();
                let words = find_maskable_words(sentence);
                if (both_directions || turn.from == language)
                    && !words.is_empty()
                    && sentence.chars().count() <= MAX_SENTENCE_CHARACTERS
                {
                    let start = sentence.as_ptr().addr() - text.as_ptr().addr();
                    entries.push(((location, start), ScoringInput { context, sentence, words }));
                }
                history.push(sentence);
            }
        }
    }
    entries.into_iter().unzip()
}
