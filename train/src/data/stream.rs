//! One translation direction of one corpus, as an endless sequence of shuffled epochs.

use std::borrow::Cow;
use std::collections::BTreeSet;

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use sidetalk::Language;
use sidetalk_eval::corpus::Dialogue;
use sidetalk_eval::masks::Masks;

use super::example_builder::{Direction, ExampleBuilder, ExampleLocation};
use crate::augmentation::{Derivation, NoiseConfig};
use crate::device::Device;
use crate::error::{Result, TrainError};
use crate::masking::{MaskingConfig, MaskingEvent};
use crate::network::{Example, MAX_SENTENCE_CHARACTERS};
use crate::recipe::{Corpora, DataSource};
use crate::rng::create_rng;

/// The read position of a stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StreamCursor {
    #[serde(rename = "pass")]
    epoch: u64,
    position: usize,
}

/// The examples of one data source in one translation direction.
pub struct Stream<'a> {
    pub(super) source: &'a DataSource,
    corpus: &'a [Dialogue],
    builder: &'a ExampleBuilder,
    direction: Direction,
    seed: u64,
    pub(super) cursor: StreamCursor,
    /// The dialogues of the current epoch.
    dialogues: Cow<'a, [Dialogue]>,
    /// The shuffled `[dialogue, turn, sentence]` indices of the current epoch.
    order: Vec<[u32; 3]>,
    /// The number of sentences skipped for exceeding [`MAX_SENTENCE_CHARACTERS`].
    pub skipped_count: usize,
    masks: Masks,
}

impl<'a> Stream<'a> {
    /// Creates one stream per direction of each of `sources`.
    pub fn create_all(
        sources: &'a [DataSource],
        corpora: &'a Corpora,
        builder: &'a ExampleBuilder,
        seed: u64,
    ) -> Result<Vec<Self>> {
        let mut streams = Vec::new();
        for source in sources {
            let (corpus, previous_count) = (&corpora[&source.corpus][..], streams.len());
            let dialogues = match source.derive {
                Some(Derivation::Split) => {
                    Cow::Owned(source.rule.clone().unwrap_or_default().split_sentences(corpus)?)
                }
                _ => Cow::Borrowed(corpus),
            };
            let directions = collect_directions(corpus, source.both_directions);
            for language in source.mask.iter().flat_map(MaskingConfig::languages) {
                if directions.iter().all(|&[from, _]| from != language) {
                    return Err(TrainError::MissingMaskLanguage(language));
                }
            }
            for languages in directions {
                let mut stream = Self {
                    source,
                    corpus,
                    builder,
                    direction: builder.resolve_direction(&source.corpus, languages)?,
                    seed: create_rng(&[seed, streams.len() as u64]).u64(..),
                    cursor: StreamCursor::default(),
                    dialogues: dialogues.clone(),
                    order: Vec::new(),
                    skipped_count: 0,
                    masks: Masks::default(),
                };
                stream.start_epoch();
                streams.extend((stream.example_count() > 0).then_some(stream));
            }
            if streams.len() == previous_count {
                return Err(TrainError::EmptyCorpus(source.corpus.clone()));
            }
        }
        Ok(streams)
    }

    /// Selects the words to mask, if the data source configures masking for the source language.
    pub fn select_masks(
        &mut self,
        device: Device,
        observer: &mut dyn FnMut(MaskingEvent),
    ) -> Result<()> {
        if let Some(masking) = self.get_masking_config() {
            let ([from, _], both_directions) = (self.languages(), self.source.both_directions);
            self.masks = masking.select_masks(
                self.corpus,
                from,
                both_directions,
                device,
                self.seed,
                observer,
            )?;
        }
        Ok(())
    }

    fn get_masking_config(&self) -> Option<&'a MaskingConfig> {
        let ([from, _], masking) = (self.languages(), self.source.mask.as_ref());
        masking.filter(|masking| masking.languages().any(|language| language == from))
    }

    /// Returns the corpus name, derivation and direction, for logs.
    pub fn format_name(&self) -> String {
        let [from, to] = self.languages();
        let derivation = self.source.derive.map(|kind| format!(" {kind:?}").to_lowercase());
        let masked = if self.get_masking_config().is_some() { " masked" } else { "" };
        format!("{}{}{masked} {from}-{to}", self.source.corpus, derivation.unwrap_or_default())
    }

    /// The source and the target language.
    pub fn languages(&self) -> [Language; 2] {
        self.direction.languages
    }

    /// The number of examples in the current epoch.
    pub fn example_count(&self) -> usize {
        self.order.len()
    }

    /// Iterates over the examples of the current epoch, without noise and with maximum context.
    pub fn iter_clean_examples(&self) -> impl Iterator<Item = Example> {
        let locations = self.order.iter().map(|&indices| self.locate_example(indices));
        locations.map(|location| self.builder.build_example(location, None))
    }

    pub(super) fn seek(&mut self, cursor: StreamCursor) {
        if std::mem::replace(&mut self.cursor, cursor).epoch != cursor.epoch {
            self.start_epoch();
        }
    }

    pub(super) fn next_example(&mut self, noise: &NoiseConfig, rng: &mut Rng) -> Example {
        while self.cursor.position >= self.example_count() {
            self.seek(StreamCursor { epoch: self.cursor.epoch + 1, position: 0 });
        }
        self.cursor.position += 1;
        let location = self.locate_example(self.order[self.cursor.position - 1]);
        self.builder.build_example(location, Some((noise, rng)))
    }

    fn locate_example(&self, indices: [u32; 3]) -> ExampleLocation<'_> {
        let [dialogue_index, turn_index, sentence_index] = indices.map(|index| index as usize);
        ExampleLocation {
            dialogue_index,
            turns: &self.dialogues[dialogue_index].turns[..=turn_index],
            sentence_index,
            direction: self.direction,
            needs_context: self.source.derive.is_some(),
            masks: &self.masks,
        }
    }

    fn start_epoch(&mut self) {
        let mut rng = create_rng(&[self.seed, self.cursor.epoch]);
        let generate = |kind: Derivation| kind.generate_dialogues(self.corpus, &mut rng);
        if let Some(dialogues) = self.source.derive.and_then(generate) {
            self.dialogues = Cow::Owned(dialogues);
        }
        (self.order, self.skipped_count) = (Vec::new(), 0);
        for (Dialogue { turns }, dialogue_index) in self.dialogues.iter().zip(0..) {
            let start = if self.source.derive.is_some() { turns.len() - 1 } else { 0 };
            for (turn, turn_index) in turns.iter().zip(0..).skip(start) {
                if !self.source.both_directions && turn.from != self.direction.languages[0] {
                    continue;
                }
                for (pair, index) in self.direction.align_sentences(turn).into_iter().zip(0..) {
                    if pair.iter().any(|text| text.chars().count() > MAX_SENTENCE_CHARACTERS) {
                        self.skipped_count += 1;
                    } else {
                        self.order.push([dialogue_index, turn_index, index]);
                    }
                }
            }
        }
        rng.shuffle(&mut self.order);
    }
}

fn collect_directions(corpus: &[Dialogue], both_directions: bool) -> BTreeSet<[Language; 2]> {
    let turns = corpus.iter().flat_map(|dialogue| &dialogue.turns);
    let directions = turns.map(|turn| [turn.from, turn.to]);
    let reversed = directions.clone().filter(|_| both_directions).map(|[from, to]| [to, from]);
    directions.chain(reversed).collect()
}
