//! Tells the period of an abbreviation or an ordinal number from one that ends a sentence.

use unicode_segmentation::UnicodeSegmentation;

use super::lexicon::Lexicon;
use super::words::{is_combining_mark, is_unspaced, is_word_character};
use crate::language::Language;

/// Abbreviations for the languages without a lexicon, from `scripts/build_abbreviations.py`. Each
/// line starts with its language code.
const ABBREVIATIONS: &str = include_str!("abbreviations.txt");
/// Titles and street types, which precede a name in many languages.
const NAME_PREFIXES: &str = "dr dra prof doc ing mgr mr mrs ms sr sra st św sv ul др проф св ул вул \
    डॉ डा प्रो श्री कु ডা মো யு திரு திருமதி";
/// Abbreviations that often end a sentence.
const FINAL_ABBREVIATIONS: &str = "etc usw co uu";
/// The languages without a lexicon that write an ordinal number with a period.
const ORDINAL_LANGUAGES: &str = "bs cs da et fi hr hu is lb lv nb no pl sk sl sr tr";
/// Before a lowercase word, any word of at most this many letters is taken for an abbreviation.
const MAX_UNLISTED_LETTERS: usize = 3;
/// The length of the text after a period that is searched for a letter.
const MAX_LOOKAHEAD_BYTES: usize = 32;

pub(super) fn get_first_word(text: &str) -> &str {
    &text[..text.len() - text.trim_start_matches(is_in_word).len()]
}

pub(super) fn get_last_word(text: &str) -> &str {
    &text[text.trim_end_matches(is_in_word).len()..]
}

fn is_in_word(character: char) -> bool {
    is_word_character(character) || is_combining_mark(character) && !is_unspaced(character)
}

fn contains_word(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry == word)
}

/// Whether the period between `before` and `after` belongs to an abbreviation or an ordinal.
/// `before` starts at the start of the sentence.
pub(super) fn is_abbreviation(before: &str, after: &str, language: Language) -> bool {
    let (word, lexicon) = (get_last_word(before), Lexicon::for_language(language));
    let prefix = &before[..before.len() - word.len()];
    let (next, next_word) = (after.chars().next(), get_first_word(after).to_lowercase());
    let lowercase = word.to_lowercase();
    let continues = continues_sentence(after);
    if word.starts_with(|first: char| first.is_ascii_digit()) {
        let is_short = word.len() <= 2 && !prefix.ends_with([':', '.', ',', '$']);
        let Some(lexicon) = lexicon else {
            let has_ordinals = contains_word(ORDINAL_LANGUAGES, language.primary().as_str());
            return continues || is_short && has_ordinals;
        };
        return is_short
            && lexicon.ordinal_cues.as_ref().is_some_and(|ordinals| {
                ordinals.predecessors.contains(&get_last_word(prefix.trim_end()).to_lowercase())
                    || ordinals.successors.contains(&next_word)
                    || continues && !next.is_some_and(char::is_alphabetic)
                    || next.is_some_and(char::is_numeric)
            });
    }
    if is_single_letter(word) {
        let is_after_period = prefix.trim_end().ends_with('.');
        // "p.m." often ends a sentence, and so do "it's." and "I.".
        let may_end_sentence = lexicon.is_some()
            && (lowercase == "m" && is_after_period || word == "I")
            || prefix.ends_with(['\'', '’', '/', '=', '_', '-']);
        // An initial precedes a name, so the letter in "plan B. Call me" is a label instead.
        let is_label = word != lowercase
            && !is_after_period
            && next.is_some_and(char::is_uppercase)
            && next_word.len() > 1
            && lexicon.is_some_and(|lexicon| lexicon.common_words.contains(&next_word));
        return !may_end_sentence && !is_label || continues && is_after_period;
    }
    contains_word(NAME_PREFIXES, &lowercase)
        || match lexicon {
            Some(lexicon) => {
                lexicon.abbreviations.contains(&lowercase)
                    || contains_word(FINAL_ABBREVIATIONS, &lowercase) && continues
            }
            None => is_generic_abbreviation(before, continues, language),
        }
        || lowercase == "no" && next.is_some_and(char::is_numeric)
}

/// Whether Unicode's sentence rules (UAX #29) forbid a break between a period and `after`: its
/// first letter is lowercase, or it starts with a comma or a similar mark.
fn continues_sentence(after: &str) -> bool {
    let text = format!("a. {}", &after[..after.floor_char_boundary(MAX_LOOKAHEAD_BYTES)]);
    text.split_sentence_bounds().next().is_some_and(|first| first.len() > "a. ".len())
}

/// Whether `word` is one letter of an alphabet. A Hangul syllable is a word, such as "네".
fn is_single_letter(word: &str) -> bool {
    word.chars().count() == 1 && !word.starts_with(|first| matches!(first, '가'..='힣'))
}

/// The rules for a language without a lexicon.
fn is_generic_abbreviation(before: &str, continues: bool, language: Language) -> bool {
    let word = get_last_word(before);
    let is_short = word.chars().count() <= MAX_UNLISTED_LETTERS;
    // Only a writer who does not capitalize can start a sentence in lowercase.
    let is_capitalized = before.trim_start().starts_with(char::is_uppercase);
    let lacks_vowels = (2..=MAX_UNLISTED_LETTERS).contains(&word.len())
        && word.bytes().all(|byte| byte.is_ascii() && !b"aeiouyw".contains(&(byte | 0x20)))
        && word.ends_with(char::is_lowercase);
    let is_listed = || {
        let mut lines = ABBREVIATIONS.lines().filter_map(|line| line.split_once(' '));
        let line = lines.find(|(code, _)| *code == language.primary().as_str());
        line.is_some_and(|(_, list)| contains_word(list, word))
    };
    // The name of a Latin letter is short in the scripts of India, as in "यू.एस.".
    let is_initial = (1..=3).contains(&word.graphemes(true).count())
        && word.chars().count() <= 4
        && (before[..before.len() - word.len()].ends_with('.')
            || contains_word("bn ta", language.primary().as_str()) && word != before.trim_start());
    // Thai and Lao have periods only in abbreviations.
    before.ends_with(|last| matches!(last, '\u{E00}'..='\u{EFF}'))
        || continues && (is_short || is_capitalized)
        || is_initial
        || lacks_vowels
        || is_listed()
}
