//! Truecasing: normalizes letter case and spacing to match the model's training data.

use super::lexicon::Lexicon;
use super::vocabulary::VocabularyLookup;
use super::words::{
    find_word_ranges, is_cased, is_word_character, split_lowercase_words, split_words,
};
use crate::token::TokenId;

/// Shorter all-caps text, such as "BMW", is `Casing::Upper` only if it has a common word.
const MIN_ALL_CAPS_LETTERS: usize = 4;
/// A common word that is conventionally written in uppercase.
const CONVENTIONAL_ALL_CAPS: &str = "OK";

/// The cost that `estimate_cost` adds per piece, and per unknown token.
const PIECE_COST: f32 = 2.3;
const UNKNOWN_PIECE_COST: f32 = 30.0;
/// A word is capitalized if that raises its cost by less than a margin. This margin is negative
/// because the vocabulary also counts sentence-initial capitalization.
const PROPER_NOUN_MARGIN: f32 = -2.0;
/// Margins for languages that capitalize all nouns: the default, the margin for a verb ending, and
/// the magnitudes of the evidence from the previous word and from a derivational suffix.
const NOUN_MARGIN: f32 = 2.5;
const VERB_ENDING_MARGIN: f32 = 0.0;
const PREVIOUS_WORD_MARGIN: f32 = 3.0;
const SUFFIX_MARGIN: f32 = 9.0;

/// The letter case of a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Casing {
    Mixed,
    Lower,
    Upper,
}

impl Casing {
    pub fn detect(text: &str, lexicon: Option<&Lexicon>) -> Self {
        let uppercase_count = text.chars().filter(|character| character.is_uppercase()).count();
        let lowercase_count =
            text.chars().filter(|&letter| letter.is_lowercase() && letter != 'ß').count();
        let is_emphasis = |word| word != CONVENTIONAL_ALL_CAPS && is_common_word(word, lexicon);
        match (uppercase_count, lowercase_count) {
            // In a script without case, the cased letters are only acronyms and loanwords.
            _ if text.contains(|letter: char| letter.is_alphabetic() && !is_cased(letter)) => {
                Self::Mixed
            }
            (0, 1..) => Self::Lower,
            (MIN_ALL_CAPS_LETTERS.., 0) => Self::Upper,
            (2.., 0) if split_words(text).any(is_emphasis) => Self::Upper,
            _ => Self::Mixed,
        }
    }

    /// Converts the translation `text` to uppercase if the source was all uppercase.
    pub fn apply(self, text: &str) -> String {
        if self == Self::Upper { text.to_uppercase() } else { text.to_owned() }
    }
}

pub fn capitalize(word: &str) -> String {
    let mut characters = word.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

/// Returns `text` without its sentence-initial capital, unless the first word may require one.
pub fn decapitalize_sentence(text: &str, lexicon: Option<&Lexicon>) -> String {
    let word = split_words(text).next().filter(|word| text.starts_with(word)).unwrap_or_default();
    let lowercase = word.to_lowercase();
    let keeps_capital = is_all_caps(word)
        || lexicon.is_some_and(|lexicon| {
            lexicon.capitalized_words.contains(&lowercase)
                || lexicon.second_person.formal_if_capitalized.contains(&lowercase)
                || lexicon.noun_cues.is_some() && !lexicon.common_words.contains(&lowercase)
        });
    if keeps_capital { text.to_owned() } else { lowercase + &text[word.len()..] }
}

fn is_common_word(word: &str, lexicon: Option<&Lexicon>) -> bool {
    lexicon.is_some_and(|lexicon| lexicon.common_words.contains(&word.to_lowercase()))
}

/// Whether `text` is a single uncommon word, which would read as a proper noun if capitalized.
pub fn is_single_content_word(text: &str, lexicon: Option<&Lexicon>) -> bool {
    let mut words = split_words(text);
    words.next().is_some_and(|word| !is_common_word(word, lexicon)) && words.next().is_none()
}

/// Restores conventional letter case from a language's lexicon and a model's vocabulary.
#[derive(Clone, Copy)]
pub struct Truecaser<'a> {
    pub lexicon: Option<&'a Lexicon>,
    pub vocabulary: &'a dyn VocabularyLookup,
}

impl Truecaser<'_> {
    /// Truecases `text`, a fragment of a sentence with `casing`, and inserts missing spaces. With
    /// `Casing::Mixed`, only words that are uppercase for emphasis are recased.
    pub fn truecase_text(self, text: &str, casing: Casing) -> String {
        let has_emphasis =
            casing == Casing::Mixed && split_words(text).any(|word| self.is_emphasized(word));
        let needs_truecasing = |word: &str| {
            casing != Casing::Mixed
                || has_emphasis
                    && (self.is_emphasized(word)
                        || is_all_caps(word) && is_common_word(word, self.lexicon))
        };
        let mut output = String::with_capacity(text.len());
        let (mut previous, mut end) = ("", 0);
        for range in find_word_ranges(text) {
            let (separator, word) = (&text[end..range.start], &text[range.clone()]);
            output.push_str(separator);
            if is_space_missing(previous, separator, word) {
                output.push(' ');
            }
            if needs_truecasing(word) {
                output.push_str(&self.truecase_word(word, &previous.to_lowercase(), separator));
            } else {
                output.push_str(word);
            }
            (previous, end) = (word, range.end);
        }
        output + &text[end..]
    }

    /// Whether `word` is a dictionary word in uppercase, as opposed to an acronym.
    fn is_emphasized(self, word: &str) -> bool {
        let is_single_piece = |word: &str| self.vocabulary.encode_word(word).len() == 1;
        let is_dictionary_word = || {
            let (lowercase, letter_count) = (word.to_lowercase(), word.chars().count());
            letter_count > 2 && is_common_word(word, self.lexicon)
                || letter_count >= MIN_ALL_CAPS_LETTERS
                    && (is_single_piece(&lowercase) || is_single_piece(&capitalize(&lowercase)))
        };
        is_all_caps(word) && is_dictionary_word() && !is_single_piece(word)
    }

    /// Returns `word` in lowercase or capitalized, given the `previous` word and the `separator`.
    fn truecase_word(self, word: &str, previous: &str, separator: &str) -> String {
        let mut lowercase = word.to_lowercase();
        if word.contains("SS") {
            // Uppercasing maps ß to SS, so both spellings are candidates.
            let with_sharp_s = lowercase.replace("ss", "ß");
            let min_cost =
                |word: &str| self.estimate_cost(word).min(self.estimate_cost(&capitalize(word)));
            if min_cost(&with_sharp_s) < min_cost(&lowercase) {
                lowercase = with_sharp_s;
            }
        }
        let capitalized = capitalize(&lowercase);
        let should_capitalize = match self.lexicon {
            Some(lexicon) if lexicon.capitalized_words.contains(&lowercase) => true,
            Some(lexicon) if lexicon.common_words.contains(&lowercase) => {
                let bigram = format!("{previous}+{lowercase}");
                lexicon.capitalized_words.contains(&bigram)
                    || lexicon.second_person.likely_formal_bigrams.contains(&bigram)
            }
            _ if separator.ends_with(['\'', '’']) => false,
            _ => {
                let margin = self.compute_capitalization_margin(&lowercase, previous);
                self.estimate_cost(&capitalized) < self.estimate_cost(&lowercase) + margin
            }
        };
        if should_capitalize { capitalized } else { lowercase }
    }

    fn compute_capitalization_margin(self, word: &str, previous: &str) -> f32 {
        let Some(cues) = self.lexicon.and_then(|lexicon| lexicon.noun_cues.as_ref()) else {
            return PROPER_NOUN_MARGIN;
        };
        let suffix_margin = match word {
            _ if cues.suffixes.has_suffix_of(word) => SUFFIX_MARGIN,
            _ if cues.adjective_suffixes.has_suffix_of(word) => -SUFFIX_MARGIN,
            _ if cues.verb_endings.has_suffix_of(word) => VERB_ENDING_MARGIN,
            _ => NOUN_MARGIN,
        };
        let [noun_evidence, non_noun_evidence] = [&cues.determiners, &cues.non_noun_predecessors]
            .map(|words| f32::from(words.contains(previous)));
        suffix_margin + PREVIOUS_WORD_MARGIN * (noun_evidence - non_noun_evidence)
    }

    /// Estimates the negative log-probability of `word`. Token ids are frequency ranks, and by
    /// Zipf's law a piece's frequency is inversely proportional to its rank.
    fn estimate_cost(self, word: &str) -> f32 {
        let piece_cost = |piece: TokenId| match piece {
            TokenId::UNKNOWN => UNKNOWN_PIECE_COST,
            TokenId(rank) => PIECE_COST + (rank as f32 + 10.0).ln(),
        };
        self.vocabulary.encode_word(word).into_iter().map(piece_cost).sum()
    }
}

pub fn is_all_caps(word: &str) -> bool {
    word.chars().nth(1).is_some() && word.chars().all(char::is_uppercase)
}

/// Whether `separator` has no space, as in "hi,how", so `after` gets no word-start marker.
fn is_space_missing(before: &str, separator: &str, after: &str) -> bool {
    let is_letter = |character: char| character.is_alphabetic() && is_word_character(character);
    matches!(separator, "," | ";" | "…" | ".." | "..." | "....")
        && before.ends_with(is_letter)
        && after.starts_with(is_letter)
}

/// Returns the terminator to append to `text`, if it ends in a letter or digit.
pub fn infer_missing_terminator(text: &str, lexicon: Option<&Lexicon>) -> Option<char> {
    let lexicon = lexicon.filter(|_| text.trim_end().ends_with(char::is_alphanumeric))?;
    let first_word = split_lowercase_words(text).next()?;
    Some(if lexicon.question_words.contains(&first_word) { '?' } else { '.' })
}
