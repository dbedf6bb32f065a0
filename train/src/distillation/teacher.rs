//! Translates the monolingual corpora with the teacher, and filters the translations.

use std::iter::zip;
use std::path::Path;

use crc32c::crc32c;
use sidetalk::TranslationOptions;
use sidetalk_eval::corpus::{Dialogue, Turn};

use super::cache::{CachedTranslation, TranslationCache};
use super::monolingual::read_dialogues;
use crate::checksum::{compute_dialogue_checksum, compute_weight_checksum};
use crate::error::{Result, TrainError};
use crate::inference::{BATCH_SIZE, create_translator, split_into_sections, translate_sections};
use crate::recipe::{Corpora, TeacherRecipe};

/// Longer messages are omitted, which bounds the memory of a batch.
const MAX_MESSAGE_BYTES: usize = 8 << 10;

/// A progress event of the teacher.
pub enum DistillationEvent<'a> {
    /// `completed` of the `total` sections of `corpus` are translated.
    Translating { corpus: &'a str, completed: usize, total: usize },
    /// `accepted` of the `total` messages of `corpus` have a translation that passes the checks.
    Filtered { corpus: &'a str, accepted: usize, total: usize },
}

/// Returns each corpus of `recipe` with its translations, of which it computes only those that are
/// not cached.
pub fn translate_corpora(
    recipe: &TeacherRecipe,
    run_directory: &Path,
    observer: &mut dyn FnMut(DistillationEvent),
) -> Result<Corpora> {
    let teacher = recipe.model.open("teacher.model")?;
    let mut translator = create_translator(&teacher, run_directory)?;
    let teacher_checksum = compute_weight_checksum(&teacher)?;
    // Every input is checked first, because translation can take hours.
    let mut corpora = Corpora::new();
    for (name, corpus) in &recipe.corpora {
        for language in [corpus.from, corpus.to] {
            let result = translator.model().resolve_language(language);
            result.map_err(|error| TrainError::Translate(error.into()))?;
        }
        corpora.insert(name.clone(), read_dialogues(corpus)?);
    }

    let options = TranslationOptions { beam: recipe.beam, ..TranslationOptions::default() };
    let cache_directory = recipe.cache.clone().unwrap_or_else(|| run_directory.join("teacher"));
    for (corpus, dialogues) in &mut corpora {
        let message_count = count_turns(dialogues);
        for Dialogue { turns } in dialogues.iter_mut() {
            turns.retain(|turn| turn.source.len() <= MAX_MESSAGE_BYTES);
        }
        let sections = split_into_sections(dialogues);
        let inputs = [teacher_checksum, compute_dialogue_checksum(dialogues), recipe.beam as u32];
        let checksum = crc32c(bytemuck::cast_slice(&inputs));
        let mut cache =
            TranslationCache::open(&cache_directory, checksum, &recipe.create_output_guard())?;
        for batch in sections.get(cache.sections.len()..).unwrap_or_default().chunks(BATCH_SIZE) {
            let (completed, total) = (cache.sections.len(), sections.len());
            observer(DistillationEvent::Translating { corpus, completed, total });
            for translations in translate_sections(&mut translator, &options, batch)? {
                cache.append_section(translations)?;
            }
        }
        let sections = zip(sections, cache.sections);
        *dialogues = Vec::from_iter(sections.flat_map(|(turns, translations)| {
            filter_section(turns, translations, recipe.min_confidence)
        }));
        let accepted = count_turns(dialogues);
        observer(DistillationEvent::Filtered { corpus, accepted, total: message_count });
        if accepted == 0 {
            return Err(TrainError::NoAcceptedTranslations(corpus.clone()));
        }
    }
    Ok(corpora)
}

fn count_turns(dialogues: &[Dialogue]) -> usize {
    dialogues.iter().map(|dialogue| dialogue.turns.len()).sum()
}

/// Splits the section at each rejected turn, so that a turn's context is the text that preceded it.
fn filter_section(
    turns: &[Turn],
    translations: Vec<CachedTranslation>,
    min_confidence: f32,
) -> Vec<Dialogue> {
    let turns = Vec::from_iter(zip(turns, translations).map(|(turn, translation)| {
        let is_accepted = translation.passed && translation.confidence >= min_confidence;
        is_accepted.then(|| Turn { target: translation.text, ..turn.clone() })
    }));
    let runs = turns.split(Option::is_none).filter(|run| !run.is_empty());
    runs.map(|run| Dialogue { turns: run.iter().flatten().cloned().collect() }).collect()
}
