//! Finds the reference for a model input, which may have context, placeholders or removed spans.

use std::ops::Range;

use sidetalk::internal::text::{align_sentences, find_word_ranges, split_sentences};

use crate::corpus::Turn;

/// The minimum fraction of a sentence's words that an input must account for to be that sentence.
const MIN_MATCHED_FRACTION: f32 = 0.85;
/// A placeholder accounts for at most this many words that the reference does not contain.
const MAX_SPAN_WORDS: usize = 4;

/// The sentence pairs of one turn.
#[derive(Default)]
pub(super) struct ReferenceScript {
    pairs: Vec<SentencePair>,
    has_unmatched_input: bool,
}

struct SentencePair {
    source: String,
    target: String,
    is_requested: bool,
}

impl ReferenceScript {
    pub fn new(turn: &Turn, normalize: impl Fn(&str) -> String) -> Self {
        let Turn { source, from, target, to, .. } = turn;
        let create_pair = |(source, target): (&str, &str)| SentencePair {
            source: normalize(source),
            target: normalize(target),
            is_requested: false,
        };
        // A multi-sentence source has no pairs unless the reference has as many sentences.
        let pairs = align_sentences(source, *from, target, *to);
        let is_aligned = pairs.len() == split_sentences(source, *from).len();
        let pairs = pairs.into_iter().filter(|_| is_aligned).map(create_pair).collect();
        Self { pairs, has_unmatched_input: false }
    }

    /// Returns the translation of the last sentence of `input`, or nothing if it has no reference.
    pub fn get_response(&mut self, input: &str) -> String {
        let matches = self.pairs.iter_mut().rev().map(|pair| (pair.match_input(input), pair));
        let best = matches.filter(|((fraction, _), _)| *fraction >= MIN_MATCHED_FRACTION).max_by(
            |((left, _), left_pair), ((right, _), right_pair)| {
                let get_priority = |pair: &SentencePair| (pair.source.len(), !pair.is_requested);
                left.total_cmp(right).then(get_priority(left_pair).cmp(&get_priority(right_pair)))
            },
        );
        let Some(((_, response), pair)) = best else {
            self.has_unmatched_input = true;
            return String::new();
        };
        pair.is_requested = true;
        response
    }

    /// Whether the pipeline's sentences are those of the pairs. The halves that a retry decodes
    /// have no reference either, but their sentence has been requested before.
    pub fn is_aligned(&self) -> bool {
        !self.has_unmatched_input
            || !self.pairs.is_empty() && self.pairs.iter().all(|pair| pair.is_requested)
    }
}

impl SentencePair {
    /// Compares the end of `input` with the source. Returns the fraction of the source's words that
    /// it accounts for, and the target with the same spans replaced or removed as in `input`.
    fn match_input(&self, input: &str) -> (f32, String) {
        let [source_words, input_words] = [&self.source, input].map(list_words);
        let (mut response, mut unmatched_count) = (self.target.clone(), 0);
        for (source_gap, input_gap) in find_differences(&source_words, &input_words) {
            let is_context = source_gap.start == 0;
            let (removed, inserted) = (&source_words[source_gap], &input_words[input_gap]);
            let (Some((first, _)), Some((last, _))) = (removed.first(), removed.last()) else {
                unmatched_count += if is_context { 0 } else { inserted.len() };
                continue;
            };
            let trailing_placeholders =
                inserted.rsplit(|(_, word)| !is_placeholder(word)).next().unwrap_or_default();
            let placeholders = trailing_placeholders.iter().map(|(range, _)| &input[range.clone()]);
            let span = self.extend_span(first.start..last.end, input);
            if response.contains(span) && (is_context || trailing_placeholders == inserted) {
                response = response.replacen(span, &Vec::from_iter(placeholders).join(" "), 1);
            } else if trailing_placeholders.is_empty() || removed.len() > MAX_SPAN_WORDS {
                unmatched_count += removed.len();
            }
        }
        (1.0 - unmatched_count as f32 / source_words.len().max(1) as f32, response)
    }

    /// Extends `range` of the source over the adjacent symbols that `input` lacks, such as `@`.
    fn extend_span(&self, range: Range<usize>, input: &str) -> &str {
        let is_removed =
            |symbol: char| !symbol.is_alphanumeric() && symbol != ' ' && !input.contains(symbol);
        let start = self.source[..range.start].trim_end_matches(is_removed).len();
        let suffix = self.source[range.end..].trim_start_matches(is_removed);
        &self.source[start..self.source.len() - suffix.len()]
    }
}

/// A word's byte range and lowercase text.
type Word = (Range<usize>, String);

fn list_words(text: &str) -> Vec<Word> {
    find_word_ranges(text).map(|range| (range.clone(), text[range].to_lowercase())).collect()
}

fn is_placeholder(word: &str) -> bool {
    word.strip_prefix('x').is_some_and(|index| index.parse::<usize>().is_ok())
}

/// Returns the index ranges in which `left` and `right` differ, from last to first. Of the longest
/// common subsequences, it uses the one that is nearest to their ends.
fn find_differences(left: &[Word], right: &[Word]) -> Vec<(Range<usize>, Range<usize>)> {
    let mut lengths = vec![vec![0; right.len() + 1]; left.len() + 1];
    for (row, (_, left_word)) in left.iter().enumerate() {
        for (column, (_, right_word)) in right.iter().enumerate() {
            let diagonal = lengths[row][column] + usize::from(left_word == right_word);
            lengths[row + 1][column + 1] =
                diagonal.max(lengths[row][column + 1]).max(lengths[row + 1][column]);
        }
    }
    let (mut row, mut column) = (left.len(), right.len());
    let (mut differences, mut ends) = (Vec::new(), (row, column));
    while row > 0 && column > 0 {
        if left[row - 1].1 == right[column - 1].1 {
            differences.push((row..ends.0, column..ends.1));
            (row, column) = (row - 1, column - 1);
            ends = (row, column);
        } else if lengths[row - 1][column] >= lengths[row][column - 1] {
            row -= 1;
        } else {
            column -= 1;
        }
    }
    differences.push((0..ends.0, 0..ends.1));
    differences
}
