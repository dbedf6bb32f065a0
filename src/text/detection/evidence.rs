//! The log-likelihood of a text under each language.

use std::iter::zip;
use std::sync::LazyLock;

use unicode_script::Script;

use super::model::MODEL;
use super::scripts::{list_languages, select_informative_words, uses_script};
use crate::language::Language;
use crate::text::words::compute_weighted_length;

/// The length of the prefix that is analyzed.
pub(super) const MAX_SAMPLE_BYTES: usize = 1000;

// Any word may be a loanword or a name, which limits its evidence against a language, in nats.
const MAX_WORD_PENALTY: f32 = 8.0;
const MAX_INITIAL_WORD_PENALTY: f32 = 6.0;
const MAX_NAME_PENALTY: f32 = 2.5;
/// The limit for a Han character whose log-probability is above the threshold in both languages.
const MAX_SHARED_HAN_PENALTY: f32 = 0.3;
const SHARED_HAN_THRESHOLD: f32 = -10.5;
/// The expected penalty of a word in a language that the model lacks.
const UNKNOWN_WORD_PENALTY: f32 = 3.5;
/// The penalty of a Latin word in a language with another script.
const TRANSLITERATED_WORD_PENALTY: f32 = 2.5;
/// The penalty of a language that the model lacks, relative to the closest one that it has.
const RELATED_LANGUAGE_PENALTY: f32 = 1.0;

static LATIN_CANDIDATES: LazyLock<(Vec<Language>, Vec<usize>)> = LazyLock::new(|| {
    let languages = MODEL.languages.iter().copied().filter(|code| code.as_str() != "kk");
    index_candidates(languages.filter(|&language| uses_script(language, Script::Latin)).collect())
});

/// Returns `candidates` with their indices in the model.
fn index_candidates(candidates: Vec<Language>) -> (Vec<Language>, Vec<usize>) {
    let indices = candidates.iter().filter_map(|code| MODEL.languages.binary_search(code).ok());
    let indices = indices.collect();
    (candidates, indices)
}

/// The evidence from the words in a text's main script.
pub(super) struct Evidence {
    pub script: Script,
    /// The languages that are detected in `script`.
    pub candidates: Vec<Language>,
    pub weighted_length: f32,
    pub word_count: usize,
    /// For each word, one entry for each candidate. Empty if there is a single candidate.
    words: Vec<Vec<WordEvidence>>,
    /// The sum of the words' scores for each candidate.
    scores: Vec<f32>,
}

#[derive(Clone, Copy)]
struct WordEvidence {
    /// The log-likelihood, relative to that of the word's most likely language.
    score: f32,
    /// The log-probability, to which no penalty limit applies.
    log_probability: f32,
    is_frequent: bool,
}

impl Evidence {
    /// Returns `None` if `text` has no informative word.
    pub fn new(text: &str) -> Option<Self> {
        let sample = &text[..text.floor_char_boundary(MAX_SAMPLE_BYTES)];
        let (script, words) = select_informative_words(sample)?;
        let (candidates, indices) = match script {
            Script::Latin => LATIN_CANDIDATES.clone(),
            _ => index_candidates(list_languages(script).collect()),
        };
        let has_names = sample.contains(char::is_lowercase);
        let score_word = |(position, word): (usize, &&str)| {
            let scores = MODEL.score_word(word);
            let values = || indices.iter().map(|&index| scores.log_probabilities[index]);
            let is_shared = || values().all(|value| value > SHARED_HAN_THRESHOLD);
            let max_penalty = match has_names && word.starts_with(char::is_uppercase) {
                true if position == 0 => MAX_INITIAL_WORD_PENALTY,
                true => MAX_NAME_PENALTY,
                false if script == Script::Han && is_shared() => MAX_SHARED_HAN_PENALTY,
                false => MAX_WORD_PENALTY,
            };
            let best = values().fold(f32::MIN, f32::max);
            Vec::from_iter(indices.iter().map(|&index| WordEvidence {
                score: (scores.log_probabilities[index] - best).max(-max_penalty),
                log_probability: scores.log_probabilities[index],
                is_frequent: scores.is_frequent[index],
            }))
        };
        let scored_words = words.iter().enumerate().filter(|_| !indices.is_empty());
        let word_evidence = Vec::from_iter(scored_words.map(score_word));
        let mut scores = vec![0.0; candidates.len()];
        for word in &word_evidence {
            zip(&mut scores, word).for_each(|(sum, evidence)| *sum += evidence.score);
        }
        Some(Self {
            words: word_evidence,
            scores,
            weighted_length: words.iter().copied().map(compute_weighted_length).sum(),
            word_count: words.len(),
            script,
            candidates,
        })
    }

    fn find_candidate(&self, language: Language) -> Option<usize> {
        let mut codes = language.primary().list_fallbacks();
        codes.find_map(|code| self.candidates.binary_search(&code).ok())
    }

    /// Iterates over the candidates and their log-likelihoods.
    pub fn iter_scores(&self) -> impl Iterator<Item = (Language, f32)> {
        zip(self.candidates.iter().copied(), self.scores.iter().copied())
    }

    /// Returns the log-likelihood of a language that is not a candidate, nor related to one.
    pub fn score_unknown_language(&self) -> f32 {
        -UNKNOWN_WORD_PENALTY * self.words.len() as f32
    }

    /// Returns the log-likelihood of any `language`.
    pub fn score_language(&self, language: Language) -> f32 {
        if let Some(index) = self.find_candidate(language) {
            self.scores[index]
        } else if uses_script(language, self.script) {
            let related = self.iter_scores().filter(|(candidate, _)| candidate.as_str() != "en");
            let scores = related.map(|(_, score)| score - RELATED_LANGUAGE_PENALTY);
            scores.fold(self.score_unknown_language() - RELATED_LANGUAGE_PENALTY, f32::max)
        } else if self.script == Script::Latin {
            -TRANSLITERATED_WORD_PENALTY * self.words.len() as f32
        } else {
            f32::NEG_INFINITY
        }
    }

    /// Whether any word is among the most frequent ones of `language`.
    pub fn has_frequent_word(&self, language: Language) -> bool {
        let index = self.find_candidate(language);
        index.is_some_and(|index| self.words.iter().any(|word| word[index].is_frequent))
    }

    /// Returns the log-odds of `language` against `other` without the penalty limits, if both
    /// are candidates.
    pub fn compute_unclamped_odds(&self, language: Language, other: Language) -> Option<f32> {
        let (index, other_index) = self.find_candidate(language).zip(self.find_candidate(other))?;
        let words = self.words.iter();
        Some(
            words.map(|word| word[index].log_probability - word[other_index].log_probability).sum(),
        )
    }

    /// Returns the total log-odds of the frequent words of `language` that favor it over `other`.
    pub fn sum_support(&self, language: Language, other: Language) -> f32 {
        let indices = self.find_candidate(language).zip(self.find_candidate(other));
        indices.map_or(0.0, |(index, other_index)| {
            let words = self.words.iter().filter(|word| word[index].is_frequent);
            words.map(|word| (word[index].score - word[other_index].score).max(0.0)).sum()
        })
    }
}
