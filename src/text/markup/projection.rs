//! Projection of ranges from a text onto its translation.

use std::borrow::Cow;
use std::ops::Range;

use super::entity::{Entity, EntityKind, TranslatedEntity};
use super::offsets::merge_ranges;
use super::word_links::WordLinks;

/// A text and its translation. The text between their sentences differs only in leading spaces.
#[derive(Clone, Copy)]
pub struct TextPair<'a> {
    /// The source text.
    pub source: &'a str,
    /// The translation.
    pub target: &'a str,
    /// The translated sentences, in order.
    pub sentences: &'a [SentencePair<'a>],
}

/// The byte ranges of a sentence in both texts of a [`TextPair`].
pub struct SentencePair<'a> {
    /// The range in the source text.
    pub source: Range<usize>,
    /// The range in the translation.
    pub target: Range<usize>,
    /// If `None`, the links are estimated where they are needed.
    pub links: Option<&'a WordLinks>,
}

/// Projects `entities` by spelling and position alone, as for a decoder without attention.
pub fn project_without_model(texts: [&str; 2], entities: &[Entity]) -> Vec<TranslatedEntity> {
    let ([source, target], links) = (texts, WordLinks::new(texts, None));
    let sentence =
        SentencePair { source: 0..source.len(), target: 0..target.len(), links: Some(&links) };
    let pair = TextPair { source, target, sentences: &[sentence] };
    let project_entity = |(source_index, entity)| {
        let ranges = pair.project_entity(entity).into_iter();
        ranges.map(move |range| TranslatedEntity { range, source_index })
    };
    entities.iter().enumerate().flat_map(project_entity).collect()
}

impl TextPair<'_> {
    /// Returns the sorted, non-empty ranges of the translation that correspond to `entity`.
    pub fn project_entity(self, Entity { range, kind }: &Entity) -> Vec<Range<usize>> {
        if range.is_empty() {
            return Vec::new();
        }
        // Only the first and the last sentence can be covered in part.
        let [first, last] = [range.start, range.end].map(|offset| self.find_sentence(offset));
        let inner_start = first.map_or(range.start, |sentence| sentence.source.end);
        let inner_end = last.map_or(range.end, |sentence| sentence.source.start);
        let inner = (inner_start < inner_end)
            .then(|| self.map_offset(inner_start)..self.map_offset(inner_end));
        let last = last.filter(|_| first.is_none() || inner_start <= inner_end);
        let parts = first.into_iter().chain(last);
        let parts = parts.flat_map(|sentence| self.project_part(sentence, range, *kind));
        merge_ranges(self.target, parts.chain(inner))
    }

    /// Maps `offset` to the start of the next word's translation if `attaches_to_next`, and to the
    /// end of the previous word's translation otherwise.
    pub(super) fn project_offset(self, offset: usize, attaches_to_next: bool) -> usize {
        let Some(sentence) = self.find_sentence(offset) else { return self.map_offset(offset) };
        let links = self.get_links(sentence);
        let projected = links.project_offset(offset - sentence.source.start, attaches_to_next);
        projected.map_or(sentence.target.end, |offset| sentence.target.start + offset)
    }

    /// Returns the sentence that has `offset` strictly inside.
    pub(super) fn find_sentence(&self, offset: usize) -> Option<&SentencePair<'_>> {
        let index = self.sentences.partition_point(|sentence| sentence.source.end <= offset);
        self.sentences.get(index).filter(|sentence| sentence.source.start < offset)
    }

    /// Maps an `offset` that is not strictly inside a sentence.
    pub(super) fn map_offset(self, offset: usize) -> usize {
        let index = self.sentences.partition_point(|sentence| sentence.source.end <= offset);
        let previous = self.sentences[..index].last();
        let (source_start, target_start) =
            previous.map_or((0, 0), |previous| (previous.source.end, previous.target.end));
        if offset == source_start {
            return target_start;
        }
        let (source_end, target_end) = match self.sentences.get(index) {
            Some(next) => (next.source.start, next.target.start),
            None => (self.source.len(), self.target.len()),
        };
        let mapped = target_end.saturating_sub(source_end.saturating_sub(offset)).max(target_start);
        self.target.floor_char_boundary(mapped)
    }

    /// Projects the part of `range` that is in `sentence`.
    fn project_part(
        self,
        sentence: &SentencePair<'_>,
        range: &Range<usize>,
        kind: EntityKind,
    ) -> Vec<Range<usize>> {
        let SentencePair { source, target, .. } = sentence;
        let part =
            range.start.saturating_sub(source.start)..range.end.min(source.end) - source.start;
        let ranges = self.get_links(sentence).project_range(self.get_texts(sentence), part, kind);
        ranges
            .into_iter()
            .map(|range| target.start + range.start..target.start + range.end)
            .collect()
    }

    fn get_texts(&self, sentence: &SentencePair<'_>) -> [&str; 2] {
        [&self.source[sentence.source.clone()], &self.target[sentence.target.clone()]]
    }

    fn get_links<'b>(self, sentence: &SentencePair<'b>) -> Cow<'b, WordLinks> {
        let estimate_links = || Cow::Owned(WordLinks::new(self.get_texts(sentence), None));
        sentence.links.map_or_else(estimate_links, Cow::Borrowed)
    }
}
