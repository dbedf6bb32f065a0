//! Contrastive groups for the translation of English "it" as German "er", "sie" or "es".

use std::iter::zip;

use super::{ContrastiveGroup, ContrastiveSet};
use crate::corpus::dialogue::{Dialogue, Turn, parse_languages};
use crate::formality::clause::{join_clauses, parse_clauses};

/// Each German pronoun, with the English words other than "it" that it can translate.
const PRONOUNS: [(&str, &str); 3] =
    [("er", "he him"), ("sie", "she her they them you these those"), ("es", "")];
/// In a longer sentence, the antecedent is usually in the same sentence.
const MAX_WORDS: usize = 30;

fn split_lowercase_words(text: &str) -> impl Iterator<Item = String> {
    parse_clauses(text).1.into_iter().flat_map(|clause| clause.words).map(|word| word.lowercase)
}

impl ContrastiveGroup {
    /// Returns the German pronoun in which the correct translation differs from the first incorrect
    /// one.
    pub fn find_pronoun(&self) -> Option<&'static str> {
        let [correct, incorrect, ..] = &self.targets[..] else { return None };
        let word_pairs = zip(split_lowercase_words(correct), split_lowercase_words(incorrect));
        word_pairs.filter(|(correct, incorrect)| correct != incorrect).find_map(|(correct, _)| {
            PRONOUNS.into_iter().map(|(pronoun, _)| pronoun).find(|&pronoun| pronoun == correct)
        })
    }
}

impl ContrastiveSet {
    /// Builds a ContraPro-style development set from English-German `documents`: sentences with one
    /// "it" and one German pronoun, balanced by pronoun. Returns `None` if a pronoun never occurs.
    pub fn from_documents(documents: &[Dialogue]) -> Option<Self> {
        let [from, to] = parse_languages(["en", "de"]);
        let get_texts = |turn: &Turn| {
            Some((turn.get_text_in(from)?.to_owned(), turn.get_text_in(to)?.to_owned()))
        };
        let pairs = documents.iter().flat_map(|document| document.turns.windows(2));
        let all_groups: Vec<ContrastiveGroup> = pairs
            .filter_map(|pair| build_group(get_texts(&pair[0])?, get_texts(&pair[1])?))
            .collect();
        let groups_by_pronoun = PRONOUNS.map(|(pronoun, _)| {
            Vec::from_iter(all_groups.iter().filter(|group| group.find_pronoun() == Some(pronoun)))
        });
        let count = groups_by_pronoun.iter().map(Vec::len).min().filter(|&count| count > 0)?;
        let sampled = groups_by_pronoun
            .iter()
            .flat_map(|groups| groups.iter().step_by(groups.len() / count).take(count));
        Some(Self { from, to, groups: sampled.map(|&group| group.clone()).collect() })
    }
}

fn build_group(
    previous: (String, String),
    (english, german): (String, String),
) -> Option<ContrastiveGroup> {
    let words = Vec::from_iter(split_lowercase_words(&english));
    let mut pronouns = split_lowercase_words(&german)
        .filter_map(|word| PRONOUNS.into_iter().find(|(pronoun, _)| *pronoun == word));
    let (correct, ambiguous_sources) = pronouns.next().filter(|_| pronouns.next().is_none())?;
    let count_word = |word: &str| words.iter().filter(|other| *other == word).count();
    let is_ambiguous = ambiguous_sources.split(' ').any(|word| count_word(word) > 0);
    if count_word("it") != 1 || is_ambiguous || words.len() > MAX_WORDS {
        return None;
    }
    let substitute_pronoun = |pronoun| {
        let (prefix, mut clauses) = parse_clauses(&german);
        let words = clauses.iter_mut().flat_map(|clause| &mut clause.words);
        let matches = words.filter(|word| word.lowercase == correct);
        matches.for_each(|word| word.replace_keeping_case(pronoun));
        join_clauses(prefix, &clauses)
    };
    let incorrect =
        PRONOUNS.into_iter().map(|(pronoun, _)| pronoun).filter(|&other| other != correct);
    let targets = [correct].into_iter().chain(incorrect).map(substitute_pronoun).collect();
    Some(ContrastiveGroup { context: vec![previous], source: english, targets, distance: None })
}
