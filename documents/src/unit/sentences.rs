//! Heuristics for where a sentence ends.

use sidetalk::internal::text::{is_common_word, is_sentence_terminator};

use super::types::is_word_character;

/// Whether `text` ends with a sentence terminator, ignoring trailing quotes and emoji.
pub fn ends_sentence(text: &str) -> bool {
    text[text.trim_end_matches(|last| !is_word_character(last)).len()..]
        .contains(is_sentence_terminator)
}

/// Whether `next_line` continues the sentence of `line` after a forced line break, which also
/// separates the lines of addresses and lists.
pub fn continues_sentence(line: &str, next_line: &str) -> bool {
    let (line, next_line) = (line.trim(), next_line.trim());
    let (Some(last_word), Some(next_word)) =
        (line.split_whitespace().next_back(), next_line.split_whitespace().next())
    else {
        return false;
    };
    let is_address = next_word.trim_end_matches('.').contains(['@', '.', '/']);
    if ends_sentence(line) || line.ends_with(':') || is_address {
        return false;
    } else if next_word.starts_with(char::is_lowercase) {
        return last_word != line || ends_sentence(next_line);
    }
    let has_lowercase = |text: &str| text.contains(char::is_lowercase);
    let is_caseless = next_word.starts_with(|it: char| it.is_alphabetic() && !it.is_uppercase());
    // A stop word before the break needs a continuation, and a capitalized one starts a sentence.
    let is_incomplete = is_common_word(last_word)
        || !has_lowercase(next_line) && is_common_word(&last_word.to_lowercase());
    let starts_sentence = has_lowercase(next_word) && is_common_word(&next_word.to_lowercase());
    ends_sentence(next_line) && (is_caseless || is_incomplete && !starts_sentence)
}
