//! Selects the dialogues on which a result is evaluated.

use std::collections::BTreeMap;

use sidetalk_eval::corpus::{Dialogue, Turn};

use crate::inference::split_into_sections;
use crate::recipe::{Corpora, DataSource, Recipe};

/// The approximate maximum number of turns per corpus, before they are reversed.
const MAX_TURNS: usize = 600;
/// At most one in this many turns is held out.
const HOLDOUT_DIVISOR: usize = 10;
/// A score on fewer turns is meaningless.
const MIN_HOLDOUT_TURNS: usize = 10;

/// Returns a sample of each corpus that a stage validates on.
pub fn select_validation_data(recipe: &Recipe, corpora: &Corpora) -> Corpora {
    let sources = merge_sources(recipe.stages.iter().flat_map(|stage| &stage.validate));
    let sample_corpus = |(name, both_directions): (&String, bool)| {
        let sections = split_into_sections(&corpora[name]);
        let turn_count: usize = sections.iter().map(|turns| turns.len()).sum();
        let sample = sections.into_iter().step_by(turn_count.div_ceil(MAX_TURNS));
        let dialogues = sample.map(|turns| Dialogue { turns: turns.to_vec() }).collect();
        (name.clone(), add_reversed(dialogues, both_directions))
    };
    sources.into_iter().map(sample_corpus).collect()
}

/// Removes the last turns of each training corpus that is large enough, and returns them.
pub fn hold_out_data(recipe: &Recipe, corpora: &mut Corpora) -> Corpora {
    let sources = merge_sources(recipe.stages.iter().flat_map(|stage| &stage.train));
    let held_out = corpora.iter_mut().filter_map(|(name, dialogues)| {
        let both_directions = *sources.get(name)?;
        let turn_count: usize = dialogues.iter().map(|dialogue| dialogue.turns.len()).sum();
        let count = (turn_count / HOLDOUT_DIVISOR).min(MAX_TURNS);
        let tail = (count >= MIN_HOLDOUT_TURNS).then(|| split_off_turns(dialogues, count))?;
        Some((name.clone(), add_reversed(tail, both_directions)))
    });
    held_out.collect()
}

/// Maps each corpus name to whether any of `sources` uses it in both directions.
fn merge_sources<'a>(sources: impl Iterator<Item = &'a DataSource>) -> BTreeMap<&'a String, bool> {
    let mut merged = BTreeMap::new();
    for source in sources {
        *merged.entry(&source.corpus).or_default() |= source.both_directions;
    }
    merged
}

fn split_off_turns(dialogues: &mut Vec<Dialogue>, mut count: usize) -> Vec<Dialogue> {
    let mut tail = Vec::new();
    while count > 0
        && let Some(Dialogue { mut turns }) = dialogues.pop()
    {
        let removed = turns.split_off(turns.len().saturating_sub(count));
        count -= removed.len();
        tail.push(Dialogue { turns: removed });
        dialogues.extend((!turns.is_empty()).then_some(Dialogue { turns }));
    }
    tail
}

fn add_reversed(mut dialogues: Vec<Dialogue>, both_directions: bool) -> Vec<Dialogue> {
    let originals = if both_directions { dialogues.clone() } else { Vec::new() };
    dialogues.extend(originals.into_iter().map(|Dialogue { turns }| Dialogue {
        turns: turns.into_iter().map(Turn::into_reversed).collect(),
    }));
    dialogues
}
