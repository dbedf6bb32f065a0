//! Detection of a source that the model copied instead of translating it.

use std::collections::BTreeSet;

use crate::language::Language;
use crate::text::words::{compute_weighted_length, split_lowercase_words, split_words};

/// The minimum weighted length of the copied words, without capitalized ones, which may be names.
const MIN_COPIED_LENGTH: f32 = 14.0;
/// The minimum ratio of that length to the length of all uncapitalized words.
const MIN_COPIED_FRACTION: f32 = 0.9;
/// Groups of languages so similar that a correct translation may equal its source.
const SIMILAR_LANGUAGES: [&str; 9] = [
    "af nl",
    "ast es gl pt",
    "bg mk",
    "bs hr sr",
    "ca oc",
    "cs sk",
    "da nb nn no sv",
    "id ms",
    "yue zh",
];

/// Whether nearly all of the words of `translation` are those of `source`. Unlike language
/// detection, this needs no data about either language.
pub(super) fn is_untranslated(
    source: &str,
    from: Language,
    translation: &str,
    to: Language,
) -> bool {
    let source_words = BTreeSet::from_iter(split_lowercase_words(source));
    let (mut copied_length, mut total_length) = (0.0, 0.0);
    for word in split_words(translation) {
        if !word.contains(|character: char| character.is_uppercase() || character.is_numeric()) {
            let length = compute_weighted_length(word);
            copied_length += if source_words.contains(word) { length } else { 0.0 };
            total_length += length;
        }
    }
    let contains_both = |group: &&str| {
        [from, to]
            .iter()
            .all(|language| group.split(' ').any(|code| code == language.primary().as_str()))
    };
    copied_length >= MIN_COPIED_LENGTH.max(MIN_COPIED_FRACTION * total_length)
        && !SIMILAR_LANGUAGES.iter().any(contains_both)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copy_is_flagged_unless_it_is_a_name_or_the_languages_are_similar() {
        for (text, from, to, expected) in [
            ("Nitakuja kesho asubuhi na mapema.", "sw", "en", true),
            ("Nitakuja kesho asubuhi na mapema.", "sw", "yo", true),
            ("Royal Albert Hall, South Kensington", "en", "de", false),
            ("Sutra ujutro dolazim na posao.", "bs", "hr", false),
        ] {
            let actual = is_untranslated(text, from.parse().unwrap(), text, to.parse().unwrap());
            assert_eq!(actual, expected, "{text}");
        }
    }
}
