//! Detection of context that leaked into a translation.

use crate::language::Language;
use crate::text::terms::find_content_words;
use crate::text::words::{compute_weighted_length, is_unspaced, split_lowercase_words};

/// The minimum number of consecutive shared words that counts as a copy.
const MIN_COPIED_WORDS: f32 = 5.0;
/// The weighted length of a word in a script without spaces: nearly two ideographs, or four kana.
const UNSPACED_WORD_LENGTH: f32 = 5.0;

/// Whether the translation copies all or a long sequence of its context while the source does not.
/// `sentence` and `context` are both `[source, translation]`.
pub(crate) fn copies_context(sentence: [&str; 2], context: [&str; 2]) -> bool {
    let [source_overlap, target_overlap] =
        [0, 1].map(|side| measure_overlap(sentence[side], context[side]));
    target_overlap.is_copy && 3.0 * source_overlap.max_length < target_overlap.max_length
}

struct Overlap {
    /// The word count of the longest sequence that occurs in both the text and its context.
    max_length: f32,
    is_copy: bool,
}

/// Returns the number of words. In a script without spaces, `words` are single letters, so it is
/// estimated from their weighted length.
fn count_words(words: &[String]) -> f32 {
    let count_word = |word: &String| match word.starts_with(is_unspaced) {
        true => compute_weighted_length(word) / UNSPACED_WORD_LENGTH,
        false => 1.0,
    };
    words.iter().map(count_word).sum()
}

fn find_longest_shared<'a>(text: &'a [String], context: &[String]) -> &'a [String] {
    let mut longest: &[String] = &[];
    for text_start in 0..text.len() {
        for context_start in 0..context.len() {
            let pairs = text[text_start..].iter().zip(&context[context_start..]);
            let length = pairs.take_while(|(left, right)| left == right).count();
            if length > longest.len() {
                longest = &text[text_start..][..length];
            }
        }
    }
    longest
}

fn measure_overlap(text: &str, context: &str) -> Overlap {
    let [text, context] = [text, context].map(|text| Vec::from_iter(split_lowercase_words(text)));
    let shared = find_longest_shared(&text, &context);
    let max_length = count_words(shared);
    let starts_with_context =
        max_length >= 1.0 && text.starts_with(&context) && text.len() > context.len();
    let contains_context =
        shared == context && (max_length > 2.0 || max_length > 1.0 && shared == text);
    let is_copy = max_length >= MIN_COPIED_WORDS || contains_context || starts_with_context;
    Overlap { max_length, is_copy }
}

/// Whether the translation shares a content word with its context while the source shares none.
pub(crate) fn copies_context_words(sentence: [&str; 2], context: [&str; 2], to: Language) -> bool {
    let [[source, target], [context_source, context_target]] = [sentence, context]
        .map(|texts| texts.map(|text| Vec::from_iter(split_lowercase_words(text))));
    let shares_unspaced_word = |text: &[String], context: &[String]| {
        let mut runs = text.split(|word| !word.starts_with(is_unspaced));
        runs.any(|run| count_words(find_longest_shared(run, context)) >= 1.0)
    };
    let is_shared_by_source =
        |word: &String| compute_weighted_length(word) > 3.0 && context_source.contains(word);
    (find_content_words(sentence[1], to).any(|word| context_target.contains(&word.to_lowercase()))
        || shares_unspaced_word(&target, &context_target))
        && !source.iter().any(is_shared_by_source)
        && !shares_unspaced_word(&source, &context_source)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letters_without_spaces_are_not_counted_as_words() {
        let context = ["Many thanks for the old lamp.", "古いランプをどうもありがとう。"];
        assert!(!copies_context(["Cheers, Tom.", "トム、ありがとう。"], context));
        assert!(copies_context(["Cheers.", "古いランプをどうもありがとう。乾杯。"], context));
    }

    #[test]
    fn copied_word_is_detected_in_scripts_without_spaces() {
        let (context, to) = (["Where is the station?", "车站在哪里？"], "zh".parse().unwrap());
        assert!(copies_context_words(["It is far.", "车站很远。"], context, to));
        assert!(!copies_context_words(["It is far.", "它很远。"], context, to));
        assert!(!copies_context_words(["The station is far.", "车站很远。"], context, to));
    }
}
