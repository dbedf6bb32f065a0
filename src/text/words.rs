//! Word segmentation and length measurement for scripts with and without spaces.

use std::ops::Range;

use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

use crate::language::Language;

const UNSPACED_LANGUAGES: [&str; 6] = ["ja", "km", "lo", "my", "th", "zh"];

/// Whether `language` separates words with spaces.
pub fn uses_spaces(language: Language) -> bool {
    !UNSPACED_LANGUAGES.contains(&language.primary().as_str())
}

/// Whether `character` belongs to a script that has no spaces between words.
pub fn is_unspaced(character: char) -> bool {
    is_ideograph(character)
        || matches!(character, '\u{0E00}'..='\u{0EFF}' | '\u{1000}'..='\u{109F}'
            | '\u{1780}'..='\u{17FF}' | '\u{3040}'..='\u{30FF}' | '\u{FF66}'..='\u{FF9F}')
}

pub fn is_ideograph(character: char) -> bool {
    matches!(character, '\u{3005}' | '\u{3400}'..='\u{9FFF}' | '\u{F900}'..='\u{FAFF}'
        | '\u{20000}'..='\u{3FFFF}')
}

pub fn is_line_break(character: char) -> bool {
    matches!(character, '\t'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

pub fn is_combining_mark(character: char) -> bool {
    !character.is_ascii() && character.general_category_group() == GeneralCategoryGroup::Mark
}

/// Whether `character` is a letter or digit of a script that separates words with spaces.
pub fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() && !is_unspaced(character)
}

/// Whether `character` is a letter of a script that has uppercase and lowercase.
pub fn is_cased(character: char) -> bool {
    character.is_lowercase() || character.is_uppercase()
}

pub fn is_latin_letter(character: char) -> bool {
    character.is_alphabetic() && matches!(character, 'A'..='\u{2AF}' | '\u{1E00}'..='\u{1EFF}')
}

/// Whether `text` contains an alphabetic character of any script.
pub fn has_letters(text: &str) -> bool {
    text.chars().any(char::is_alphabetic)
}

/// Whether `text` is a formula such as `a = b + 1`: it has an operator and no multi-letter word.
pub fn is_formula(text: &str) -> bool {
    let is_operand = |word: &str| word.len() == 1 || !has_letters(word);
    text.contains(['=', '+', '<', '>', '×']) && split_words(text).all(is_operand)
}

/// Returns the byte range of each word. In a script without spaces, each letter is a word.
pub fn find_word_ranges(text: &str) -> impl Iterator<Item = Range<usize>> + '_ {
    let mut characters = text.char_indices().peekable();
    std::iter::from_fn(move || {
        let (start, first) = characters.find(|(_, character)| character.is_alphanumeric())?;
        let continues_word = |&(_, next): &(usize, char)| {
            is_combining_mark(next) || is_word_character(first) && is_word_character(next)
        };
        while characters.next_if(continues_word).is_some() {}
        Some(start..characters.peek().map_or(text.len(), |&(end, _)| end))
    })
}

pub fn split_words(text: &str) -> impl Iterator<Item = &str> {
    find_word_ranges(text).map(|range| &text[range])
}

pub fn split_lowercase_words(text: &str) -> impl Iterator<Item = String> + '_ {
    split_words(text).map(str::to_lowercase)
}

/// Whether both ends of `range` are word boundaries in `text`.
pub fn is_on_word_boundaries(text: &str, range: &Range<usize>) -> bool {
    let is_inside_word = |offset| {
        text[..offset].ends_with(is_word_character) && text[offset..].starts_with(is_word_character)
    };
    !is_inside_word(range.start) && !is_inside_word(range.end)
}

/// Returns the occurrences of `pattern` in `text` that start and end at word boundaries.
pub fn find_whole_matches<'a>(
    text: &'a str,
    pattern: &'a str,
) -> impl Iterator<Item = Range<usize>> + 'a {
    let ranges = text.match_indices(pattern).map(|(start, pattern)| start..start + pattern.len());
    ranges.filter(|range| !range.is_empty() && is_on_word_boundaries(text, range))
}

/// Returns the approximate number of Latin letters with the information content of `character`.
pub fn get_character_weight(character: char) -> f32 {
    match character {
        _ if is_ideograph(character) => 2.8,
        '\u{AC00}'..='\u{D7AF}' => 2.3,
        '\u{1200}'..='\u{139F}' => 1.6,
        '\u{3040}'..='\u{30FF}' => 1.4,
        '\u{0590}'..='\u{06FF}' if character.is_alphanumeric() => 1.2,
        _ if character.is_alphanumeric() || is_combining_mark(character) => 1.0,
        _ => 0.0,
    }
}

/// Returns the sum of the character weights of `text`, a length comparable across scripts.
pub fn compute_weighted_length(text: &str) -> f32 {
    text.chars().map(get_character_weight).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn split_words_supports_spaced_and_unspaced_scripts() {
        let cases: [(&str, &[&str]); 4] = [
            ("It's 5 o'clock!", &["It", "s", "5", "o", "clock"]),
            ("我爱Rust语", &["我", "爱", "Rust", "语"]),
            ("नमस्ते दुनिया।", &["नमस्ते", "दुनिया"]),
            ("Cafe\u{301}, bitte", &["Cafe\u{301}", "bitte"]),
        ];
        for (text, expected) in cases {
            assert_eq!(split_words(text).collect::<Vec<_>>(), expected);
        }
    }
}
