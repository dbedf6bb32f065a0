//! Divide and rule (Lupo et al. 2022): splits sentences, and uses earlier parts as context.

use std::iter::zip;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sidetalk::internal::text::is_unspaced;
use sidetalk_eval::corpus::{Dialogue, Turn};
use sidetalk_eval::{ReadError, parse_json, read_text};

use crate::checksum::serialize_file_name;

/// The minimum number of source words for splitting a sentence in two and in three.
const MIN_WORDS_FOR_HALVES: usize = 7;
const MIN_WORDS_FOR_THIRDS: usize = 15;
/// The minimum number of source words on either side of a split between coreferent mentions.
const MIN_COREFERENCE_PART_WORDS: usize = 3;

/// The choice of split points. An annotation file has one line per turn of the corpus.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SplitRule {
    /// Splits each side at half its word count.
    #[default]
    Middle,
    /// Like `Middle`, and also splits long sentences into thirds.
    Multi,
    /// Splits nearest to the middle where no alignment link of this Pharaoh file crosses.
    Aligned(#[serde(serialize_with = "serialize_file_name")] PathBuf),
    /// Splits between two mentions of a cluster in this file, or otherwise in the middle.
    Coreference(#[serde(serialize_with = "serialize_file_name")] PathBuf),
}

/// The number of words before a split, in the source and in the target.
type SplitPoint = [usize; 2];

/// A turn with the byte ranges of the words on each side.
struct SentencePair<'a> {
    turn: &'a Turn,
    words: [Vec<Range<usize>>; 2],
}

impl SplitRule {
    /// Returns one dialogue per sentence part after the first, with the preceding parts as context.
    pub fn split_sentences(&self, dialogues: &[Dialogue]) -> Result<Vec<Dialogue>, ReadError> {
        let turns = Vec::from_iter(dialogues.iter().flat_map(|dialogue| &dialogue.turns));
        let lines = match self {
            Self::Middle | Self::Multi => vec![String::new(); turns.len()],
            Self::Aligned(path) | Self::Coreference(path) => read_annotations(path, turns.len())?,
        };
        let mut parts = Vec::new();
        for ((turn, line), line_number) in zip(zip(turns, lines), 1..) {
            let pair = SentencePair::new(turn);
            let wrap_error = |path, reason| ReadError::at_line(path, line_number, reason);
            let point = match self {
                Self::Middle | Self::Multi => Some(pair.split_at_ratio(1, 2)),
                Self::Aligned(path) => {
                    pair.find_aligned_split(&line).map_err(|reason| wrap_error(path, reason))?
                }
                Self::Coreference(path) => {
                    let line = if line.is_empty() { "[]" } else { &line };
                    let clusters: Vec<_> = parse_json(path, line_number, line)?;
                    let point = pair.find_coreference_split(&clusters);
                    Some(point.map_err(|reason| wrap_error(path, reason))?)
                }
            };
            let word_count = pair.words[0].len();
            if let Some(point) = point.filter(|_| word_count >= MIN_WORDS_FOR_HALVES) {
                parts.extend(pair.build_dialogues(&[point]));
            }
            if *self == Self::Multi && word_count >= MIN_WORDS_FOR_THIRDS {
                let points = [1, 2].map(|third| pair.split_at_ratio(third, 3));
                parts.extend(pair.build_dialogues(&points));
            }
        }
        Ok(parts)
    }

    pub(crate) fn path_mut(&mut self) -> Option<&mut PathBuf> {
        match self {
            Self::Middle | Self::Multi => None,
            Self::Aligned(path) | Self::Coreference(path) => Some(path),
        }
    }
}

/// An empty line is a turn without annotations, so only surplus trailing ones are ignored.
fn read_annotations(path: &Path, turn_count: usize) -> Result<Vec<String>, ReadError> {
    let text = read_text(path)?;
    let (max_count, min_count) = (text.lines().count(), text.trim_end().lines().count());
    if !(min_count..=max_count).contains(&turn_count) {
        let count = max_count.min(min_count.max(turn_count));
        let reason = format!("expected one line for each of {turn_count} turns, found {count}");
        return Err(ReadError::new(path, reason));
    }
    Ok(text.lines().take(turn_count).map(|line| line.trim().to_owned()).collect())
}

/// Splits at whitespace. In a script without spaces, each character is a word.
fn find_word_ranges(text: &str) -> Vec<Range<usize>> {
    let (mut words, mut is_in_word) = (Vec::<Range<usize>>::new(), false);
    for (start, character) in text.char_indices() {
        let (end, is_space) = (start + character.len_utf8(), character.is_whitespace());
        let is_word_character = !is_space && !is_unspaced(character);
        match words.last_mut() {
            Some(word) if is_in_word && is_word_character => word.end = end,
            _ => words.extend((!is_space).then_some(start..end)),
        }
        is_in_word = is_word_character;
    }
    words
}

impl<'a> SentencePair<'a> {
    fn new(turn: &'a Turn) -> Self {
        Self { turn, words: [find_word_ranges(&turn.source), find_word_ranges(&turn.target)] }
    }

    fn word_counts(&self) -> SplitPoint {
        self.words.each_ref().map(Vec::len)
    }

    fn split_at_ratio(&self, numerator: usize, denominator: usize) -> SplitPoint {
        self.word_counts().map(|word_count| word_count * numerator / denominator)
    }

    fn find_aligned_split(&self, line: &str) -> Result<Option<SplitPoint>, String> {
        let [source_count, target_count] = self.word_counts();
        let mut links = vec![Vec::new(); source_count];
        for link in line.split_whitespace() {
            let indices = link.split_once('-').and_then(|(source, target)| {
                source.parse::<usize>().ok().zip(target.parse::<usize>().ok())
            });
            let is_valid = |&(source, target): &_| source < source_count && target < target_count;
            let (source, target) = indices.filter(is_valid).ok_or_else(|| {
                format!("invalid link {link:?} for {source_count} and {target_count} words")
            })?;
            links[source].push(target);
        }
        // `lower` and `upper` bound the target points that no link crosses, for each source point.
        let (mut lower, mut upper) =
            (vec![1; source_count + 1], vec![target_count - 1; source_count + 1]);
        for (forward, backward) in zip(0..source_count, (0..source_count).rev()) {
            lower[forward + 1] = links[forward].iter().fold(lower[forward], |a, b| a.max(b + 1));
            upper[backward] = links[backward].iter().fold(upper[backward + 1], |a, &b| a.min(b));
        }
        let points = (1..source_count).filter(|&point| lower[point] <= upper[point]);
        let point = points.min_by_key(|point| point.abs_diff(source_count / 2));
        let Some(point) = point else { return Ok(None) };
        let [_, target_point] = self.split_at_ratio(point, source_count);
        Ok(Some([point, target_point.clamp(lower[point], upper[point])]))
    }

    /// Each cluster lists the `[start, end]` character offsets of its mentions in the source.
    fn find_coreference_split(&self, clusters: &[Vec<[usize; 2]>]) -> Result<SplitPoint, String> {
        let (source, words) = (&self.turn.source, &self.words[0]);
        let starts = source.char_indices().map(|(offset, _)| offset);
        let offsets = Vec::from_iter(starts.chain([source.len()]));
        let last = words.len().saturating_sub(MIN_COREFERENCE_PART_WORDS);
        let (middle, length, mut points) = (words.len() / 2, offsets.len() - 1, Vec::new());
        for cluster in clusters {
            let mentions = cluster.iter().map(|&[start, end]| match offsets.get(end) {
                Some(&end_byte) if start < end => Ok([offsets[start], end_byte]),
                _ => Err(format!("invalid mention [{start}, {end}] for {length} characters")),
            });
            let mut mentions = mentions.collect::<Result<Vec<_>, _>>()?;
            mentions.sort_unstable();
            for pair in mentions.windows(2) {
                let lower = words.partition_point(|word| word.start < pair[0][1]);
                let upper = words.partition_point(|word| word.end <= pair[1][0]);
                let (lower, upper) = (lower.max(MIN_COREFERENCE_PART_WORDS), upper.min(last));
                points.extend((lower <= upper).then(|| middle.clamp(lower, upper)));
            }
        }
        let point = points.into_iter().min_by_key(|point| point.abs_diff(middle));
        Ok(point.map_or(self.split_at_ratio(1, 2), |point| self.split_at_ratio(point, words.len())))
    }

    /// Returns no dialogues if any part would be empty.
    fn build_dialogues(&self, points: &[SplitPoint]) -> Vec<Dialogue> {
        let points = [&[[0, 0]], points, &[self.word_counts()]].concat();
        let parts = points.windows(2).map(|bounds| {
            let extract_part = |side: usize, text: &str| {
                let words = &self.words[side][bounds[0][side]..bounds[1][side]];
                Some(text[words.first()?.start..words.last()?.end].to_owned())
            };
            let source = extract_part(0, &self.turn.source)?;
            Some(Turn { source, target: extract_part(1, &self.turn.target)?, ..self.turn.clone() })
        });
        let parts: Vec<Turn> = parts.collect::<Option<_>>().unwrap_or_default();
        (2..=parts.len()).map(|count| Dialogue { turns: parts[..count].to_vec() }).collect()
    }
}
