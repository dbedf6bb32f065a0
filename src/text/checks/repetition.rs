//! Detection of repetition loops and repeated clauses, and removal of loops.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use crate::text::sentences::find_clause_starts;
use crate::text::words::{compute_weighted_length, find_word_ranges, has_letters};

/// The maximum distance in words between the starts of two copies.
const MAX_PERIOD: usize = 60;
/// A longer word may contain a loop, so each of its characters is compared as a word.
const MAX_WORD_CHARACTERS: usize = 40;
/// The minimum repeated weight of two copies, and of more than two.
const MIN_PAIR_WEIGHT: f32 = 10.0;
const MIN_LOOP_WEIGHT: f32 = 6.0;
/// A shorter repeated clause is usually a name.
const MIN_CLAUSE_WORDS: usize = 3;
/// The maximum ratio of the translation's repeated weight to the source's.
const MAX_EXPANSION: f32 = 2.5;
/// The minimum fraction of a text's weight in two copies that do not form a whole clause.
const MIN_REPEATED_FRACTION: f32 = 0.8;

struct Word {
    range: Range<usize>,
    /// The hash of the lowercase text.
    key: u64,
    /// The weighted length. It is 0 for a number, whose groups of digits may be equal.
    weight: f32,
}

/// A maximal sequence of words, each of which equals the word `period` positions before it.
struct Repetition {
    indices: Range<usize>,
    period: usize,
    weight: f32,
}

impl Repetition {
    /// Returns the number of complete, consecutive copies. It is 1 if the copies are not adjacent.
    fn count_copies(&self) -> usize {
        1 + self.indices.len() / self.period
    }
}

/// The words of a text, with all their repetitions.
struct RepetitionIndex<'a> {
    text: &'a str,
    words: Vec<Word>,
    repetitions: Vec<Repetition>,
}

impl<'a> RepetitionIndex<'a> {
    fn new(text: &'a str) -> Self {
        let (words, mut repetitions) = (list_words(text), Vec::new());
        for period in 1..words.len().min(MAX_PERIOD + 1) {
            let mut start = period;
            for end in period..=words.len() {
                if end < words.len() && words[end].key == words[end - period].key {
                    continue;
                }
                if start < end {
                    let weight = sum_weights(&words[start..end]);
                    repetitions.push(Repetition { indices: start..end, period, weight });
                }
                start = end + 1;
            }
        }
        Self { text, words, repetitions }
    }

    /// Returns the repetition with adjacent copies that has the largest weight.
    fn find_longest_run(&self) -> Option<&Repetition> {
        let runs = self.repetitions.iter().filter(|repetition| repetition.count_copies() > 1);
        runs.max_by(|left, right| left.weight.total_cmp(&right.weight))
    }

    fn find_loop(&self, source: &str) -> Option<&Repetition> {
        let run = self.find_longest_run()?;
        let is_loop = match run.count_copies() {
            // A doubled word is reduplication or emphasis: "perusahaan-perusahaan", "very very".
            2 => {
                run.period > 1 && run.weight >= MIN_PAIR_WEIGHT && exceeds_repetitions(run, source)
            }
            _ => {
                run.weight >= MIN_LOOP_WEIGHT
                    && RepetitionIndex::new(source)
                        .find_longest_run()
                        .is_none_or(|other| run.weight > MAX_EXPANSION * other.weight)
            }
        };
        is_loop.then_some(run)
    }

    /// Whether a copy in `repetition` contains a whole clause, or the copies form most of the text.
    fn repeats_clause(&self, repetition: &Repetition) -> bool {
        let Repetition { ref indices, period, weight } = *repetition;
        if indices.len() < MIN_CLAUSE_WORDS || weight < MIN_PAIR_WEIGHT {
            return false;
        }
        let to_index = |offset| self.words.partition_point(|word| word.range.start < offset);
        let mut boundaries = vec![0];
        boundaries.extend(find_clause_starts(self.text).map(to_index).chain([self.words.len()]));
        let is_repeated_clause = |clause: &[usize]| {
            let is_in_copy =
                |shift| indices.start <= clause[0] + shift && clause[1] + shift <= indices.end;
            (is_in_copy(0) || is_in_copy(period))
                && sum_weights(&self.words[clause[0]..clause[1]]) >= MIN_PAIR_WEIGHT
        };
        boundaries.windows(2).any(is_repeated_clause)
            || 2.0 * weight >= MIN_REPEATED_FRACTION * sum_weights(&self.words)
    }

    fn has_repeated_clause(&self, source: &str) -> bool {
        let clauses = self.repetitions.iter().filter(|repetition| self.repeats_clause(repetition));
        let longest = clauses.max_by(|left, right| left.weight.total_cmp(&right.weight));
        longest.is_some_and(|clause| exceeds_repetitions(clause, source))
    }
}

/// Whether `repetition` is too long to translate any sequence that `source` has twice.
fn exceeds_repetitions(repetition: &Repetition, source: &str) -> bool {
    let source_repetitions = RepetitionIndex::new(source).repetitions;
    source_repetitions.iter().all(|other| repetition.weight > MAX_EXPANSION * other.weight)
}

fn list_words(text: &str) -> Vec<Word> {
    let create_word = |range: Range<usize>| {
        let (word, mut hasher) = (&text[range.clone()], DefaultHasher::new());
        word.to_lowercase().hash(&mut hasher);
        let weight = if has_letters(word) { compute_weighted_length(word) } else { 0.0 };
        Word { range, key: hasher.finish(), weight }
    };
    let mut words = Vec::new();
    for range in find_word_ranges(text) {
        if text[range.clone()].chars().nth(MAX_WORD_CHARACTERS).is_none() {
            words.push(create_word(range));
            continue;
        }
        for (offset, character) in text[range.clone()].char_indices() {
            let start = range.start + offset;
            words.push(create_word(start..start + character.len_utf8()));
        }
    }
    words
}

fn sum_weights(words: &[Word]) -> f32 {
    words.iter().map(|word| word.weight).sum()
}

/// Whether `translation` has a loop or a repeated clause that `source` lacks.
pub(crate) fn has_repetition(source: &str, translation: &str) -> bool {
    let index = RepetitionIndex::new(translation);
    index.find_loop(source).is_some() || index.has_repeated_clause(source)
}

/// Shortens each loop in `translation` to the copy count of the longest run in `source`.
pub(crate) fn remove_repetitions(source: &str, translation: &str) -> String {
    let max_copies =
        RepetitionIndex::new(source).find_longest_run().map_or(1, Repetition::count_copies);
    let mut text = translation.to_owned();
    loop {
        let index = RepetitionIndex::new(&text);
        let Some(run) = index.find_loop(source).filter(|run| run.count_copies() > max_copies)
        else {
            return text;
        };
        // Keep the last copies, because they include the final punctuation, and the first word,
        // because it may be capitalized.
        let first = run.indices.start - run.period;
        let last = first + (run.count_copies() - max_copies) * run.period;
        let removed_range = index.words[first].range.end..index.words[last].range.end;
        text.replace_range(removed_range, "");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remove_repetitions_keeps_as_many_copies_as_the_source() {
        let repeated = format!("Oh {}nicht jetzt", "nein, ".repeat(30));
        assert_eq!(remove_repetitions("oh no no, wait", &repeated), "Oh nein, nein, nicht jetzt");
        assert_eq!(remove_repetitions("Go home.", "Geh heim heim heim heim."), "Geh heim.");
        assert_eq!(remove_repetitions("Go.", "Geh, geh, geh, geh: 100.000."), "Geh: 100.000.");
        assert_eq!(remove_repetitions("Funny.", &"ha".repeat(30)), "ha");
    }

    #[test]
    fn zeros_and_reduplication_are_not_loops() {
        for translation in [
            "The car costs 100,000 yuan.",
            "Es sind 1.000.000.000.000 oder 1000000000.",
            "Perusahaan-perusahaan itu tutup.",
            "Die Frau, die die Diebe sah.",
        ] {
            assert!(!has_repetition("这辆车要10万元。", translation), "{translation}");
        }
    }

    #[test]
    fn repeated_clause_is_detected_unless_the_source_repeats_it() {
        for (source, translation, expected) in [
            ("I am tired, and I want to sleep.", "Ich bin müde, und ich bin müde.", true),
            ("I am tired and want to sleep.", "Ich bin müde und ich bin müde.", true),
            ("Sorry, I am late.", "Es tut mir leid, ich bin spät dran, es tut mir leid.", true),
            ("I am sorry, I am late.", "我很抱歉，我迟到了，我很抱歉。", true),
            ("I am tired, Tom, I am tired.", "Ich bin müde, Tom, ich bin müde.", false),
            ("I want tea or coffee.", "Ich will einen Tee oder ich will einen Kaffee.", false),
        ] {
            assert_eq!(has_repetition(source, translation), expected, "{translation}");
        }
    }
}
