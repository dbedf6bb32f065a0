//! The word alignment of one sentence, and the projection of a range within that sentence.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Range;

use unicode_properties::UnicodeEmoji;
use unicode_segmentation::UnicodeSegmentation;

use super::entity::{AlignedRanges, EntityKind};
use super::offsets::{merge_ranges_if, trim_range};
use crate::text::sentences::{is_clause_separator, is_sentence_terminator};
use crate::text::words::{find_whole_matches, is_unspaced};

const ENCLOSING_PUNCTUATION: &str = "\"'()[]¿¡«»„“”‘’‹›「」『』（）";
/// The score of a link that is estimated from the position in the sentence.
const POSITION_SCORE: f32 = 1e-4;
/// A spoiler covers each target word that has this total score with the hidden source words.
const MIN_HIDDEN_SCORE: f32 = 0.03;
/// A spoiler also covers each target word that has no link of this score to a visible word.
const MIN_VISIBLE_SCORE: f32 = 0.4;
/// The parts of a spoiler are joined over this number of words.
const MAX_SPOILER_GAP: usize = 1;

/// A pair of words with the model's alignment score, from 0 to 1.
pub type ScoredWords = (AlignedRanges, f32);

/// The scored links between the words of a sentence and of its translation.
#[derive(Clone)]
pub struct WordLinks {
    source_words: Vec<Range<usize>>,
    target_words: Vec<Range<usize>>,
    /// The score of each linked `(source, target)` index pair.
    scores: BTreeMap<(usize, usize), f32>,
    /// The best target index for each source word, and the best source index for each target word.
    best_targets: Vec<usize>,
    best_sources: Vec<usize>,
    /// Whether the scores come from the model, and not only from spelling and position.
    is_measured: bool,
}

impl WordLinks {
    /// Links the words of `source` and `target`. A word without `model_scores` is linked to an
    /// identical word, or else by its relative position.
    pub fn new([source, target]: [&str; 2], model_scores: Option<Vec<ScoredWords>>) -> Self {
        let [source_words, target_words] = [source, target].map(find_spaced_words);
        let (source_count, target_count) = (source_words.len(), target_words.len());
        let (is_measured, mut scores) = (model_scores.is_some(), BTreeMap::new());
        for (words, score) in model_scores.into_iter().flatten() {
            let source_index = find_overlapping(&source_words, &words.source).next();
            if let Some(key) =
                source_index.zip(find_overlapping(&target_words, &words.target).next())
            {
                *scores.entry(key).or_default() += score;
            }
        }

        let mut occurrences = HashMap::<&str, VecDeque<usize>>::new();
        for (index, word) in target_words.iter().enumerate() {
            occurrences.entry(&target[word.clone()]).or_default().push_back(index);
        }
        for (index, word) in source_words.iter().enumerate() {
            let is_unscored = scores.range((index, 0)..(index + 1, 0)).next().is_none();
            let identical =
                occurrences.get_mut(&source[word.clone()]).and_then(VecDeque::pop_front);
            scores.extend(identical.filter(|_| is_unscored).map(|target| ((index, target), 1.0)));
        }

        let step_count =
            if source_count.min(target_count) > 0 { source_count.max(target_count) } else { 0 };
        for step in 0..step_count {
            let scale_step = |count: usize| (2 * step + 1) * count / (2 * step_count);
            scores
                .entry((scale_step(source_count), scale_step(target_count)))
                .or_insert(POSITION_SCORE);
        }
        let entries = || scores.iter().map(|(&key, &score)| (key, score));
        let best_targets = select_best(source_count, entries());
        let transposed = entries().map(|((source, target), score)| ((target, source), score));
        let best_sources = select_best(target_count, transposed);
        Self { source_words, target_words, scores, best_targets, best_sources, is_measured }
    }

    /// Returns each word of either text with its best link. Without the model's scores, only
    /// identical words are listed.
    pub(super) fn list_aligned_words(&self) -> impl Iterator<Item = AlignedRanges> {
        let links = self.scores.iter().filter(|&(&(source, target), &score)| {
            score > POSITION_SCORE
                && (self.best_targets[source] == target || self.best_sources[target] == source)
        });
        links.map(|(&(source, target), _)| AlignedRanges {
            source: self.source_words[source].clone(),
            target: self.target_words[target].clone(),
        })
    }

    /// Returns the start of the best target word for the source word after `offset` if
    /// `attaches_to_next`, and otherwise the end of that for the word before it.
    pub(super) fn project_offset(&self, offset: usize, attaches_to_next: bool) -> Option<usize> {
        let next = self.source_words.partition_point(|word| word.end <= offset);
        let get_target = |source: usize| self.target_words.get(*self.best_targets.get(source)?);
        let next_target = get_target(next).filter(|_| attaches_to_next || next == 0);
        next_target.map(|word| word.start).or_else(|| Some(get_target(next.checked_sub(1)?)?.end))
    }

    /// Returns the ranges of `target` for `range` of `source`: at least one, in ascending order.
    pub(super) fn project_range(
        &self,
        [source, target]: [&str; 2],
        range: Range<usize>,
        kind: EntityKind,
    ) -> Vec<Range<usize>> {
        let range = trim_range(source, range);
        let mut covered = find_overlapping(&self.source_words, &range);
        if (kind == EntityKind::Verbatim || covered.is_empty())
            && let Some(copy) = find_copy([source, target], &range)
        {
            return vec![copy];
        } else if range.is_empty() && kind != EntityKind::Verbatim {
            return Vec::new();
        } else if self.scores.is_empty() || kind == EntityKind::Spoiler && !self.is_measured {
            return vec![Range { start: 0, end: target.len() }];
        } else if covered.is_empty() && covered.end == self.source_words.len() {
            let start = target.floor_char_boundary(target.len() - 1);
            return vec![Range { start, end: target.len() }];
        } else if covered.is_empty() {
            covered = covered.start.saturating_sub(1)..covered.start.max(1);
        }

        let runs = match kind {
            _ if covered.len() == self.source_words.len() => {
                vec![Range { start: 0, end: self.target_words.len() }]
            }
            EntityKind::Spoiler => self.select_hidden_words(&covered),
            _ => self.select_aligned_words(&covered),
        };
        // Punctuation at an edge of the source range is included at the same edge.
        let includes_opening = range.start < self.source_words[covered.start].start;
        let includes_closing = range.end > self.source_words[covered.end - 1].end;
        let words = &self.target_words;
        let to_range = |run: Range<usize>| {
            let (start, end) = (words[run.start].start, words[run.end - 1].end);
            let before = &target[words[..run.start].last().map_or(0, |word| word.end)..start];
            let after = &target[end..words.get(run.end).map_or(target.len(), |word| word.start)];
            let opening = before.rsplit(char::is_whitespace).next().filter(|_| includes_opening);
            let closing = after.split(char::is_whitespace).next().filter(|_| includes_closing);
            start - opening.map_or(0, str::len)..end + closing.map_or(0, str::len)
        };
        runs.into_iter().map(to_range).collect()
    }

    /// Returns the runs of target words that translate the `covered` source words. A run needs a
    /// link that is the best in both directions, which excludes stray function words.
    fn select_aligned_words(&self, covered: &Range<usize>) -> Vec<Range<usize>> {
        let best_targets = &self.best_targets[covered.clone()];
        let mut runs =
            find_runs(self.best_sources.iter().map(|source| covered.contains(source)), 0);
        runs.retain(|run| best_targets.iter().any(|target| run.contains(target)));
        if runs.is_empty() {
            let links = self.scores.range((covered.start, 0)..(covered.end, 0));
            let best = links.max_by(|left, right| left.1.total_cmp(right.1));
            runs.extend(best.map(|(&(_, target), _)| target..target + 1));
        }
        runs
    }

    /// Returns the runs of target words that may translate the `covered` source words.
    fn select_hidden_words(&self, covered: &Range<usize>) -> Vec<Range<usize>> {
        let mut totals = vec![(0.0, 0.0_f32); self.target_words.len()];
        for (&(source, target), &score) in &self.scores {
            let (hidden, visible) = &mut totals[target];
            if !covered.contains(&source) {
                *visible = visible.max(score);
            } else {
                *hidden += if self.best_targets[source] == target { 1.0 } else { score };
            }
        }
        let is_hidden =
            |(hidden, visible)| hidden >= MIN_HIDDEN_SCORE || visible < MIN_VISIBLE_SCORE;
        find_runs(totals.into_iter().map(is_hidden), MAX_SPOILER_GAP)
    }
}

/// Splits `text` at whitespace, so that a URL or "don't" is one word, and trims punctuation. Each
/// emoji, and each letter of a script without spaces, is a word.
pub fn find_spaced_words(text: &str) -> Vec<Range<usize>> {
    let is_standalone =
        |first: char| is_unspaced(first) || !first.is_ascii() && first.is_emoji_char();
    let is_punctuation = |character: char| {
        is_sentence_terminator(character)
            || is_clause_separator(character)
            || ENCLOSING_PUNCTUATION.contains(character)
    };
    let (mut words, mut continues_word) = (Vec::<Range<usize>>::new(), false);
    for (start, grapheme) in text.grapheme_indices(true) {
        let end = start + grapheme.len();
        if grapheme.starts_with(char::is_whitespace) {
            continues_word = false;
        } else if !grapheme.starts_with(is_punctuation) {
            let is_standalone = grapheme.starts_with(is_standalone);
            match words.last_mut() {
                Some(word) if continues_word && !is_standalone => word.end = end,
                _ => words.push(start..end),
            }
            continues_word = !is_standalone;
        }
    }
    words
}

/// Returns the indices of the sorted, disjoint `words` that overlap `range`.
fn find_overlapping(words: &[Range<usize>], range: &Range<usize>) -> Range<usize> {
    let start = words.partition_point(|word| word.end <= range.start);
    start..words.partition_point(|word| word.start < range.end).max(start)
}

/// If `range` of `source` is the n-th occurrence of its text, returns the n-th in `target`.
fn find_copy([source, target]: [&str; 2], range: &Range<usize>) -> Option<Range<usize>> {
    let text = &source[range.clone()];
    let rank = find_whole_matches(source, text).position(|occurrence| occurrence == *range)?;
    find_whole_matches(target, text).take(rank + 1).last()
}

/// Returns the column with the highest score in each of `row_count` rows.
fn select_best(
    row_count: usize,
    scores: impl Iterator<Item = ((usize, usize), f32)>,
) -> Vec<usize> {
    let mut best = vec![(0, 0.0); row_count];
    for ((row, column), score) in scores {
        if score > best[row].1 {
            best[row] = (column, score);
        }
    }
    best.into_iter().map(|(column, _)| column).collect()
}

/// Returns the maximal index ranges in which `flags` is true, apart from gaps of up to `max_gap`.
fn find_runs(flags: impl Iterator<Item = bool>, max_gap: usize) -> Vec<Range<usize>> {
    let ranges = flags.enumerate().filter(|&(_, flag)| flag).map(|(index, _)| index..index + 1);
    merge_ranges_if(ranges, |gap| gap.len() <= max_gap)
}
