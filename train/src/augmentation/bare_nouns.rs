//! Single-noun sentences, as in a list or a short answer. Sentence corpora lack them, so a model
//! would otherwise treat every isolated word as a name.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fastrand::Rng;
use sidetalk_eval::corpus::{Dialogue, Turn};

use super::words::{capitalize_first, split_words};

/// Thresholds above which a source word and a target noun count as translations of each other.
const MIN_COOCCURRENCES: usize = 3;
const MIN_DICE_COEFFICIENT: f32 = 0.5;

/// Returns one dialogue per noun, half of them with a random sentence as context. A noun is a word
/// that is capitalized only in the target, as in German.
pub fn generate_dialogues(turns: &[&Turn], rng: &mut Rng) -> Vec<Dialogue> {
    let mut word_counts: HashMap<&str, usize> = HashMap::new();
    let mut turns_by_noun: BTreeMap<&str, Vec<&Turn>> = BTreeMap::new();
    for &turn in turns {
        let words = collect_lowercase_words(turn);
        words.into_iter().for_each(|word| *word_counts.entry(word).or_default() += 1);
        let nouns =
            split_words(&turn.target).into_iter().skip(1).filter(|word| word.is_capitalized());
        nouns.for_each(|noun| turns_by_noun.entry(noun.text).or_default().push(turn));
    }
    let build_dialogue = |(noun, noun_turns): (&str, Vec<&Turn>)| {
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        for word in noun_turns.iter().flat_map(|turn| collect_lowercase_words(turn)) {
            *counts.entry(word).or_default() += 1;
        }
        let compute_dice =
            |word| 2.0 * counts[word] as f32 / (word_counts[word] + noun_turns.len()) as f32;
        let word = counts.keys().max_by(|a, b| compute_dice(*a).total_cmp(&compute_dice(*b)))?;
        if counts[word] < MIN_COOCCURRENCES || compute_dice(word) < MIN_DICE_COEFFICIENT {
            return None;
        }
        let [source, target] = [*word, noun].map(|text| capitalize_first(text) + ".");
        let context_turn = rng.choice(turns).filter(|_| rng.bool()).map(|&turn| turn.clone());
        let last = Turn { source, target, ..noun_turns[0].clone() };
        Some(Dialogue { turns: context_turn.into_iter().chain([last]).collect() })
    };
    turns_by_noun.into_iter().filter_map(build_dialogue).collect()
}

fn collect_lowercase_words(turn: &Turn) -> BTreeSet<&str> {
    let words = split_words(&turn.source).into_iter();
    words.filter(|word| !word.is_capitalized()).map(|word| word.text).collect()
}
