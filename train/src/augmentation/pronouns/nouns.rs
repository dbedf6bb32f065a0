//! Infers the genders and English translations of German nouns from sentence pairs.

use std::collections::{BTreeSet, HashMap};

use super::grammar::{
    ADJECTIVE_ENDINGS, COPULAS, DETERMINERS, ENGLISH_DETERMINERS, FEMININE_ENDINGS, GENDERS,
    Gender, PERSONAL_SUBJECTS, UNLIKELY_ANTECEDENTS,
};
use crate::augmentation::words::Word;

/// The minimum fraction of a noun's determiners that must allow its gender.
const MIN_GENDER_AGREEMENT: f32 = 0.85;
/// A noun denotes a person if more than this fraction of its uses predicate it of a person.
const MAX_PERSON_RATIO: f32 = 0.03;

pub type Nouns<'a> = HashMap<&'a str, Noun>;

/// A singular noun that "it" can refer to.
pub struct Noun {
    pub gender: Gender,
    pub english: String,
}

/// A determiner, an optional adjective and a noun. `determiner` and `noun` are word indices.
#[derive(Clone, Copy)]
pub struct NounPhrase {
    pub determiner: usize,
    pub noun: usize,
    allowed_genders: [bool; 4],
}

#[derive(Default)]
struct NounStatistics<'a> {
    occurrence_count: usize,
    gender_counts: [usize; 4],
    cooccurrences: HashMap<&'a str, usize>,
}

pub fn find_noun_phrases<'a>(words: &'a [Word]) -> impl Iterator<Item = NounPhrase> + 'a {
    (1..words.len()).filter(|&noun| words[noun].is_capitalized()).filter_map(|noun| {
        let parse_phrase = |determiner: usize| {
            let entry = DETERMINERS.iter().find(|(list, _)| words[determiner].is_in(list));
            entry.map(|&(_, allowed_genders)| NounPhrase { determiner, noun, allowed_genders })
        };
        let previous_word = words[noun - 1];
        let is_adjective = !previous_word.is_capitalized()
            && ADJECTIVE_ENDINGS.iter().any(|ending| previous_word.text.ends_with(ending));
        let adjective_start = noun.checked_sub(2).filter(|_| is_adjective);
        parse_phrase(noun - 1).or_else(|| parse_phrase(adjective_start?))
    })
}

/// Returns the nouns of `[english, german]` pairs that have a clear gender and denote no person.
pub fn infer_nouns<'a>(sentences: impl Iterator<Item = [&'a [Word<'a>]; 2]>) -> Nouns<'a> {
    let mut nouns: HashMap<&str, NounStatistics> = HashMap::new();
    let [mut word_counts, mut person_counts]: [HashMap<&str, usize>; 2] = Default::default();
    for [english, german] in sentences {
        let distinct_words: BTreeSet<_> = english.iter().map(|word| word.text).collect();
        distinct_words.iter().for_each(|word| *word_counts.entry(word).or_default() += 1);
        if let [subject, verb, determiner, .., last] = english[..]
            && english.len() <= 5
            && subject.is_in(PERSONAL_SUBJECTS)
            && verb.is_in(COPULAS)
            && determiner.is_in(ENGLISH_DETERMINERS)
        {
            *person_counts.entry(last.text).or_default() += 1;
        }
        for phrase in find_noun_phrases(german) {
            let statistics = nouns.entry(german[phrase.noun].text).or_default();
            statistics.occurrence_count += 1;
            for (count, allowed) in statistics.gender_counts.iter_mut().zip(phrase.allowed_genders)
            {
                *count += usize::from(allowed);
            }
            let cooccurrences = &mut statistics.cooccurrences;
            distinct_words.iter().for_each(|word| *cooccurrences.entry(word).or_default() += 1);
        }
    }
    let infer_noun = |(german, statistics): (&'a str, NounStatistics)| {
        // The Dice coefficient. Ties are broken by the word, so the result is deterministic.
        let NounStatistics { ref cooccurrences, occurrence_count, .. } = statistics;
        let scores = cooccurrences.iter().map(|(&word, &count)| {
            (count as f32 / (word_counts[word] + occurrence_count) as f32, word)
        });
        let (_, english) = scores.max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(b.1)))?;
        let person_count = person_counts.get(english).copied().unwrap_or(0);
        let is_person = person_count as f32 > MAX_PERSON_RATIO * word_counts[english] as f32;
        let is_unlikely = Word { text: english, start: 0 }.is_in(UNLIKELY_ANTECEDENTS);
        let gender = statistics.infer_gender(german).filter(|_| !is_person && !is_unlikely)?;
        Some((german, Noun { gender, english: english.to_owned() }))
    };
    nouns.into_iter().filter_map(infer_noun).collect()
}

impl NounStatistics<'_> {
    fn infer_gender(&self, noun: &str) -> Option<Gender> {
        let [singular @ .., plural] = self.gender_counts;
        let gender = GENDERS.into_iter().max_by_key(|&gender| singular[gender as usize])?;
        let max_count = singular[gender as usize];
        let has_feminine_ending = gender == Gender::Feminine
            && FEMININE_ENDINGS.iter().any(|ending| noun.ends_with(ending));
        let is_unambiguous = singular.iter().filter(|&&count| count == max_count).count() == 1
            && (max_count > plural || has_feminine_ending)
            && max_count as f32 >= MIN_GENDER_AGREEMENT * self.occurrence_count as f32;
        is_unambiguous.then_some(gender)
    }
}
