//! Detection of a negation that only one of a source and its translation has.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::language::Language;
use crate::text::sentences::{is_clause_separator, is_sentence_terminator};
use crate::text::words::{compute_weighted_length, is_combining_mark, is_unspaced};

/// In a longer source, implicit cues match by accident too often for their counts to be compared.
const MAX_COUNTED_LENGTH: f32 = 40.0;
/// A correct translation of a longer source often paraphrases some word of it with a negation.
const MAX_ADDED_NEGATION_LENGTH: f32 = 80.0;
/// Languages in which neutral and polite questions are often negated.
const NEGATIVE_QUESTION_LANGUAGES: [&str; 3] = ["ja", "ko", "zh"];

static CUE_LISTS: LazyLock<BTreeMap<&str, CueList>> =
    LazyLock::new(|| parse_cue_lists(include_str!("negation.txt")));

/// One language's patterns, as substrings of normalized text. `negation.txt` explains each kind.
#[derive(Default)]
struct CueList {
    explicit: Vec<String>,
    implicit: Vec<String>,
    idioms: Vec<String>,
    neutral: Vec<String>,
}

fn parse_cue_lists(table: &str) -> BTreeMap<&str, CueList> {
    let mut lists = BTreeMap::<_, CueList>::new();
    for line in table.lines().filter(|line| !line.starts_with('#')) {
        let [codes, kind, patterns] = Vec::from_iter(line.splitn(3, ' '))[..] else { continue };
        for code in codes.split(',') {
            let list = lists.entry(code).or_default();
            *match kind {
                "explicit" => &mut list.explicit,
                "implicit" => &mut list.implicit,
                "idiom" => &mut list.idioms,
                _ => &mut list.neutral,
            } = patterns.split(' ').map(parse_pattern).collect();
        }
    }
    lists
}

fn parse_pattern(pattern: &str) -> String {
    let is_open = |edge: char| edge == '*' || is_unspaced(edge);
    let [start, end] = [pattern.starts_with(is_open), pattern.ends_with(is_open)]
        .map(|is_open| if is_open { "" } else { " " });
    [start, &pattern.trim_matches('*').replace('_', " "), end].concat()
}

/// Returns the lowercase words of `text`, and a comma after each clause, all between single spaces.
fn normalize_text(text: &str) -> String {
    let mut normalized = String::from(" ");
    let mut characters = text.chars().chain([',']).peekable();
    while let Some(character) = characters.next() {
        let is_in_word = !normalized.ends_with(' ');
        if character.is_alphanumeric() || is_combining_mark(character) {
            normalized.extend(character.to_lowercase());
        } else if is_in_word
            && "'’‘´`".contains(character)
            && characters.peek().is_some_and(|next| next.is_alphabetic())
        {
            normalized.push('\'');
        } else if character != '\u{AD}' {
            let ends_clause = is_clause_separator(character) || is_sentence_terminator(character);
            normalized.extend(is_in_word.then_some(' '));
            normalized.extend(ends_clause.then_some(", "));
        }
    }
    normalized
}

/// Replaces the matches of `patterns` in `text` by spaces. Returns the number of patterns found.
fn remove_matches(text: &mut String, patterns: &[String]) -> usize {
    let mut count = 0;
    for pattern in patterns {
        count += usize::from(text.contains(pattern));
        // Adjacent matches share a space, so one pass replaces only every second one.
        while text.contains(pattern) {
            *text = text.replace(pattern, " ");
        }
    }
    count
}

/// A normalized text without its idioms and explicit cues.
struct Polarity<'a> {
    remainder: String,
    cues: &'a CueList,
    idiom_count: usize,
    /// The number of occurrences of all explicit cues.
    cue_count: usize,
    /// The number of occurrences of the most frequent one. Unlike `cue_count`, it counts "ne … pas"
    /// as one negation.
    negation_count: usize,
}

impl<'a> Polarity<'a> {
    fn new(text: &str, cues: &'a CueList) -> Self {
        let mut remainder = normalize_text(text);
        let (mut idiom_count, mut cue_count, mut negation_count) = (0, 0, 0);
        // An idiom contains an explicit cue, so most texts need only this search.
        if cues.explicit.iter().any(|pattern| remainder.contains(pattern)) {
            idiom_count = remove_matches(&mut remainder, &cues.idioms);
            remove_matches(&mut remainder, &cues.neutral);
            for count in cues.explicit.iter().map(|pattern| remainder.matches(pattern).count()) {
                (cue_count, negation_count) = (cue_count + count, negation_count.max(count));
            }
            remove_matches(&mut remainder, &cues.explicit);
        }
        Self { remainder, cues, idiom_count, cue_count, negation_count }
    }

    fn count_implicit_cues(&self) -> usize {
        let mut remainder = self.remainder.clone();
        remove_matches(&mut remainder, &self.cues.neutral);
        self.idiom_count + remove_matches(&mut remainder, &self.cues.implicit)
    }

    /// Whether `other` has too few cues to translate this text's negations. Unless `is_short`, one
    /// cue of any kind is enough.
    fn has_unmatched_negation(&self, other: &Self, is_short: bool) -> bool {
        let required_count =
            if is_short { self.negation_count } else { self.negation_count.min(1) };
        other.cue_count < required_count && {
            // In "It is not bad" and "Es ist schlecht", "schlecht" translates "bad" and not "not".
            let translated_count = if is_short { self.count_implicit_cues() } else { 0 };
            other.cue_count + other.count_implicit_cues().saturating_sub(translated_count)
                < required_count
        }
    }
}

/// Whether one text has an explicit negation for which the other has no cue. It is false if either
/// language has no cue list.
pub(super) fn has_changed_negation(
    source: &str,
    from: Language,
    target: &str,
    to: Language,
) -> bool {
    let languages = [from, to].map(Language::primary);
    let [Some(source_cues), Some(target_cues)] =
        languages.map(|language| CUE_LISTS.get(language.as_str()))
    else {
        return false;
    };
    if source.contains(['?', '？'])
        && languages.iter().any(|language| NEGATIVE_QUESTION_LANGUAGES.contains(&language.as_str()))
    {
        return false;
    }
    let source_length = compute_weighted_length(source);
    let is_short = source_length <= MAX_COUNTED_LENGTH;
    let (source, target) = (Polarity::new(source, source_cues), Polarity::new(target, target_cues));
    source.has_unmatched_negation(&target, is_short)
        || source_length <= MAX_ADDED_NEGATION_LENGTH
            && target.has_unmatched_negation(&source, is_short)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lost_and_added_negations_are_detected_in_both_directions() {
        let english = "en".parse().unwrap();
        for (source, code, target, expected) in [
            ("Don´t open the door.", "de", "Öffne die Tür.", true),
            ("Don't open the door.", "de", "Öffne die Tür nicht.", false),
            ("Neither of us has the key.", "de", "Jeder von uns hat den Schlüssel.", true),
            ("Open the door.", "de", "Öffne nie die Tür.", true),
            ("No, I do not have it.", "de", "Nein, ich habe es.", true),
            ("I don't drink and I don't smoke.", "de", "Ich trinke nicht und ich rauche.", true),
            ("I don't drink and I don't smoke.", "fr", "Je ne bois pas et ne fume pas.", false),
            ("It is not difficult.", "de", "Es ist schwierig.", true),
            ("It is not possible.", "de", "Es ist unmöglich.", false),
            ("No problem.", "de", "Gern geschehen.", false),
            ("It is nice, isn't it?", "de", "Es ist schön, oder?", false),
            ("I do not know.", "fr", "Je le sais.", true),
            ("It is not here.", "fr", "Ce n’est pas ici.", false),
            ("I am not coming.", "ru", "Я приду.", true),
            ("I am not coming.", "tr", "Geliyorum.", true),
            ("I am not coming.", "tr", "Gelmiyorum.", false),
            ("I have money.", "zh", "我没有钱。", true),
            ("Do you have money?", "zh", "你有没有钱？", false),
            ("I will not go.", "ja", "行きます。", true),
            ("I will not go.", "ja", "行きません。", false),
            ("I will not go.", "yo", "Èmi yóò lọ.", false),
        ] {
            let language = code.parse().unwrap();
            assert_eq!(
                has_changed_negation(source, english, target, language),
                expected,
                "{target}"
            );
            assert_eq!(
                has_changed_negation(target, language, source, english),
                expected,
                "{target}"
            );
        }
    }

    #[test]
    fn each_language_has_explicit_and_implicit_cues() {
        for (code, cues) in CUE_LISTS.iter() {
            assert!(!cues.explicit.is_empty() && !cues.implicit.is_empty(), "{code}");
        }
    }
}
