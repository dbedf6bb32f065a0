//! Adds chat-like noise to clean sentence pairs.

use std::ops::Range;

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use sidetalk::internal::text::format_placeholder;

use super::words::{Word, capitalize_first, lowercase_first, split_words};
use crate::validation::{Validation, check_range};

const PUNCTUATION: [char; 11] = ['.', ',', '?', '!', '\'', '’', '¿', '¡', '。', '，', '？'];
const MAX_SPANS: usize = 3;

/// The probability of each kind of noise, per sentence to which it is applicable.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NoiseConfig {
    /// Lowercases the source, or only its first letter.
    pub lower_case: f32,
    /// Removes all punctuation from the source, or only trailing punctuation.
    pub punctuation: f32,
    /// Deletes, doubles or transposes a letter in the source.
    pub typos: f32,
    /// Inserts, on both sides, the placeholders that replace links, mentions and code at run time.
    pub spans: f32,
    /// Replaces a name on both sides with a random one, which the model can only copy.
    pub names: f32,
    /// Replaces a number on both sides with a random one.
    pub numbers: f32,
}

/// The byte ranges of one word in the source and in the target.
type AlignedRanges = [Range<usize>; 2];

impl NoiseConfig {
    pub(crate) fn validate(&self) -> Validation {
        check_range("noise.lower_case", self.lower_case, 0.0..=1.0)?;
        check_range("noise.punctuation", self.punctuation, 0.0..=1.0)?;
        check_range("noise.typos", self.typos, 0.0..=1.0)?;
        check_range("noise.spans", self.spans, 0.0..=1.0)?;
        check_range("noise.names", self.names, 0.0..=1.0)?;
        check_range("noise.numbers", self.numbers, 0.0..=1.0)
    }

    /// Adds noise to a `[source, target]` pair. The target changes only in copied spans.
    pub fn apply_to_pair(&self, pair: &mut [String; 2], rng: &mut Rng) {
        let Self { lower_case, punctuation, typos, spans, names, numbers } = *self;
        let [lower_case, punctuation, typos, spans, names, numbers] =
            [lower_case, punctuation, typos, spans, names, numbers]
                .map(|probability| rng.f32() < probability);
        if typos {
            add_typo(pair, rng);
        }
        if names || numbers {
            let replacements = find_shared_words(pair).into_iter().filter_map(|ranges| {
                let [source, target] = [0, 1].map(|side| &pair[side][ranges[side].clone()]);
                let text = if source.bytes().all(|byte| byte.is_ascii_digit()) {
                    numbers.then(|| generate_number(source, rng))
                } else {
                    (names && source == target).then(|| generate_name(pair, rng))
                };
                Some((ranges, text?))
            });
            let replacements = replacements.collect();
            replace_ranges(pair, replacements);
        }
        let source = &mut pair[0];
        if lower_case {
            *source = if rng.bool() { source.to_lowercase() } else { lowercase_first(source) };
        }
        if punctuation {
            let trimmed = source.trim_end_matches(PUNCTUATION);
            *source = if rng.bool() { trimmed.to_owned() } else { remove_punctuation(trimmed) };
        }
        if spans {
            add_placeholders(pair, rng);
        }
    }
}

/// Finds the names, numbers and loanwords that occur exactly once on each side, in source order.
fn find_shared_words(pair: &[String; 2]) -> Vec<AlignedRanges> {
    let sides = [split_words(&pair[0]), split_words(&pair[1])];
    let find_ranges = |word: &Word| {
        let lowercase = word.text.to_lowercase();
        let [source, target] = sides.each_ref().map(|side| {
            let mut matches = side.iter().filter(|other| other.text.to_lowercase() == lowercase);
            matches.next().copied().filter(|_| matches.next().is_none())
        });
        let (source, target) = (source?, target?);
        let is_number = lowercase.bytes().all(|byte| byte.is_ascii_digit());
        let is_name = lowercase.chars().count() > 2
            && target.is_capitalized()
            && (target.start > 0 || source.is_capitalized());
        (is_number || is_name).then(|| [source.range(), target.range()])
    };
    sides[0].iter().filter_map(find_ranges).collect()
}

fn replace_ranges(pair: &mut [String; 2], mut replacements: Vec<(AlignedRanges, String)>) {
    for (side, text) in pair.iter_mut().enumerate() {
        replacements.sort_by_key(|(ranges, _)| ranges[side].start);
        for (ranges, replacement) in replacements.iter().rev() {
            text.replace_range(ranges[side].clone(), replacement);
        }
    }
}

/// Concatenates fragments of the words of `pair`, so that the name is in the same script.
fn generate_name(pair: &[String; 2], rng: &mut Rng) -> String {
    let words = [split_words(&pair[0]), split_words(&pair[1])].concat();
    let word_count = if rng.u8(..5) == 0 { 2 } else { 1 };
    let mut generate_word = || {
        let mut name = String::new();
        for _ in 0..rng.usize(2..=3) {
            let text = words[rng.usize(..words.len())].text.to_lowercase();
            let start = rng.usize(..text.chars().count().saturating_sub(1).max(1));
            name.extend(text.chars().skip(start).take(rng.usize(2..=3)));
        }
        capitalize_first(&name)
    };
    (0..word_count).map(|_| generate_word()).collect::<Vec<_>>().join(" ")
}

/// Returns a number that is usually as long as `original`. A leading 0 is kept, as in a time.
fn generate_number(original: &str, rng: &mut Rng) -> String {
    let extra_digits = if original.len() > 2 && rng.u8(..4) == 0 { rng.usize(1..8) } else { 0 };
    let first = if original.starts_with('0') { '0' } else { rng.char('2'..='9') };
    [first].into_iter().chain((1..original.len() + extra_digits).map(|_| rng.digit(10))).collect()
}

/// Skips words that also occur in the target, because their spelling cannot be inferred.
fn add_typo([source, target]: &mut [String; 2], rng: &mut Rng) {
    let is_eligible = |word: &Word| {
        let is_letters = word.text.chars().all(char::is_alphabetic);
        is_letters && word.text.chars().count() > 3 && !target.contains(word.text)
    };
    let candidates = Vec::from_iter(split_words(source).into_iter().filter(is_eligible));
    let Some(word) = rng.choice(candidates) else { return };
    let mut letters: Vec<char> = word.text.chars().collect();
    let index = rng.usize(1..letters.len() - 1);
    match rng.u8(..3) {
        0 => letters.swap(index, index + 1),
        1 => letters.insert(index, letters[index]),
        _ => drop(letters.remove(index)),
    }
    source.replace_range(word.range(), &String::from_iter(letters));
}

/// Punctuation before a digit is kept, so that numbers stay intact.
fn remove_punctuation(text: &str) -> String {
    let precedes_digit = |end: usize| text[end..].starts_with(|next: char| next.is_ascii_digit());
    let is_retained = |&(index, character): &(usize, char)| {
        !PUNCTUATION.contains(&character) || precedes_digit(index + character.len_utf8())
    };
    text.char_indices().filter(is_retained).map(|(_, character)| character).collect()
}

/// Replaces shared words with placeholders. Without any, may add one at the start or the end.
fn add_placeholders(pair: &mut [String; 2], rng: &mut Rng) {
    let mut shared = find_shared_words(pair);
    shared.truncate(MAX_SPANS);
    if !shared.is_empty() {
        let replacements = shared.into_iter().zip((0..).map(format_placeholder));
        return replace_ranges(pair, replacements.collect());
    }
    let (placeholder, variant) = (format_placeholder(0), rng.u8(..12));
    for text in pair {
        let (body, end) = text.split_at(text.trim_end_matches(PUNCTUATION).len());
        *text = match variant {
            0 => format!("{placeholder} {text}"),
            1 => format!("{body} {placeholder}{end}"),
            2 => format!("{body}: {placeholder}{end}"),
            _ => return,
        };
    }
}
