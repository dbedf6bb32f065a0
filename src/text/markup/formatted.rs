//! A message as plain text and formatted ranges.

use std::cmp::Reverse;
use std::ops::Range;

use super::entity::{AlignedRanges, Entity, EntityKind, TranslatedEntity};
use super::nesting::{Fragment, TagPair, interleave_tags};
use super::offsets::{MappedText, OffsetMap, merge_ranges, merge_ranges_if, overlaps, trim_range};
use super::parse::parse_markup;
use super::projection::TextPair;
use super::struck::{StruckRange, extract_struck_text, get_body_start, restore_struck_text};
use crate::sorting::CompactSort;

/// A text whose entities and inline markup are converted to ranges.
pub struct FormattedText<'a> {
    /// The text without delimiters. Each struck range is moved to a line of its own before the
    /// rest, so that it is not translated together with its correction.
    plain_text: String,
    /// The entities in their given order, and then the delimiter pairs.
    marks: Vec<Mark<'a>>,
    struck_ranges: Vec<StruckRange>,
    /// The text without delimiters, in its original order.
    stripped_text: String,
    /// The maps from the original text to `stripped_text`, and from there to `plain_text`.
    maps: [OffsetMap; 2],
    /// The sorted offsets in `plain_text` that are projected through word alignment.
    boundaries: Vec<usize>,
    /// The sorted, disjoint spoiler ranges in `plain_text`.
    spoilers: Vec<Range<usize>>,
}

struct Mark<'a> {
    kind: EntityKind,
    /// `None` for an entity.
    delimiters: Option<[&'a str; 2]>,
    stripped_range: Range<usize>,
}

/// A translation with its inline markup and entities.
#[derive(Default)]
pub struct RenderedText {
    /// The text with inline markup.
    pub text: String,
    /// The entities, sorted by start.
    pub entities: Vec<TranslatedEntity>,
    /// The aligned words, if they were requested.
    pub alignment: Vec<AlignedRanges>,
}

impl<'a> FormattedText<'a> {
    /// Parses `text`. Delimiters in `keep_ranges` and in verbatim `entities` are text.
    pub fn parse(text: &'a str, entities: &[Entity], keep_ranges: &[Range<usize>]) -> Self {
        let verbatim = entities.iter().filter(|entity| entity.kind == EntityKind::Verbatim);
        let excluded = verbatim.map(|entity| &entity.range).chain(keep_ranges).cloned();
        let pairs = parse_markup(text, &merge_ranges(text, excluded));
        let mut delimiters =
            Vec::from_iter(pairs.iter().flat_map(|pair| [&pair.open, &pair.close]));
        delimiters.compact_sort_by_key(|range| range.start);
        let (mut stripped, mut cursor) = (MappedText::new(text), 0);
        for delimiter in delimiters.into_iter().chain([&(text.len()..text.len())]) {
            stripped.copy_range(cursor..delimiter.start);
            cursor = delimiter.end;
        }
        let (stripped_text, strip_map) = stripped.finish();

        let create_mark = |range, kind, delimiters| {
            let stripped_range = strip_map.map_extent(range).unwrap_or_default();
            Mark { kind, delimiters, stripped_range }
        };
        let entities = entities.iter().map(|it| create_mark(it.range.clone(), it.kind, None));
        let marks = Vec::from_iter(entities.chain(pairs.iter().map(|pair| {
            let delimiters = [&text[pair.open.clone()], &text[pair.close.clone()]];
            create_mark(pair.open.end..pair.close.start, pair.kind, Some(delimiters))
        })));
        let struck_marks = marks.iter().filter(|mark| mark.kind == EntityKind::Strikethrough);
        let ranges =
            struck_marks.map(|mark| trim_range(&stripped_text, mark.stripped_range.clone()));
        let ranges = merge_ranges_if(ranges, |gap| gap.is_empty());
        let (plain, struck_ranges) = extract_struck_text(&stripped_text, &ranges);
        let (plain_text, move_map) = plain.finish();

        let list_ranges = |predicate: fn(EntityKind) -> bool| {
            let marks = marks.iter().filter(move |mark| predicate(mark.kind));
            marks.flat_map(|mark| move_map.map_range(mark.stripped_range.clone()))
        };
        let spoilers = merge_ranges(&plain_text, list_ranges(|kind| kind == EntityKind::Spoiler));
        let aligned_ranges = list_ranges(|kind| kind != EntityKind::Verbatim);
        let mut boundaries = Vec::from_iter(aligned_ranges.flat_map(|it| [it.start, it.end]));
        boundaries.extend(struck_ranges.iter().map(|struck| struck.offset));
        boundaries.sort_unstable();
        let maps = [strip_map, move_map];
        Self { plain_text, marks, struck_ranges, stripped_text, maps, boundaries, spoilers }
    }

    /// Returns the text to translate.
    pub fn plain_text(&self) -> &str {
        &self.plain_text
    }

    /// Whether the text has any entity or inline markup.
    pub fn has_marks(&self) -> bool {
        !self.marks.is_empty()
    }

    /// Returns the ranges of `plain_text` that `range` of the original text became.
    pub fn map_range(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let [strip_map, move_map] = &self.maps;
        strip_map.map_extent(range).into_iter().flat_map(|range| move_map.map_range(range))
    }

    /// Returns all entities and inline markup as entities of `plain_text`.
    pub fn list_entities(&self) -> impl Iterator<Item = Entity> {
        self.marks.iter().flat_map(|mark| self.split_mark(mark))
    }

    /// Whether the `sentence` of `plain_text` is struck text that was moved.
    pub fn is_struck(&self, sentence: &Range<usize>) -> bool {
        sentence.start < get_body_start(&self.struck_ranges)
    }

    /// Whether rendering needs the word alignment of the `sentence` of `plain_text`.
    pub fn needs_alignment(&self, sentence: &Range<usize>) -> bool {
        let index = self.boundaries.partition_point(|&offset| offset <= sentence.start);
        self.boundaries.get(index).is_some_and(|&offset| offset < sentence.end)
    }

    /// Whether the `sentence` of `plain_text` may be shown without its formatting while it is
    /// decoded. That would expose a spoiler, and misplace struck text.
    pub fn allows_tentative(&self, sentence: &Range<usize>) -> bool {
        let index = self.spoilers.partition_point(|spoiler| spoiler.end <= sentence.start);
        self.struck_ranges.is_empty()
            && self.spoilers.get(index).is_none_or(|spoiler| spoiler.start >= sentence.end)
    }

    /// Returns the longest prefix of `pair` whose rendering cannot change, if `pair.source` is a
    /// prefix of `plain_text`.
    pub fn find_final_prefix<'b>(&self, pair: TextPair<'b>) -> TextPair<'b> {
        let mut end = pair.source.len();
        if end < self.plain_text.len() && !self.struck_ranges.is_empty() {
            end = 0;
        }
        let mut ranges = Vec::from_iter(self.list_entities().map(|entity| entity.range));
        ranges.compact_sort_by_key(|range| Reverse(range.start));
        for Range { start, end: range_end } in ranges {
            if start < end && end < range_end {
                end = pair.find_sentence(start).map_or(start, |sentence| sentence.source.start);
            }
        }
        let count = pair.sentences.partition_point(|sentence| sentence.source.end <= end);
        let (source, target) = (&pair.source[..end], &pair.target[..pair.map_offset(end)]);
        TextPair { source, target, sentences: &pair.sentences[..count] }
    }

    /// Renders the translation in `pair`, whose source is `plain_text` or a final prefix of it.
    pub fn render(&self, pair: TextPair<'_>, includes_alignment: bool) -> RenderedText {
        if pair.source.is_empty() {
            return RenderedText::default();
        }
        let (text, move_map) = restore_struck_text(pair, &self.struck_ranges).finish();
        let project_mark = |mark| {
            let entities = self.split_mark(mark).filter(|it| it.range.end <= pair.source.len());
            let ranges = entities.flat_map(|entity| pair.project_entity(&entity));
            merge_ranges(&text, ranges.flat_map(|range| move_map.map_range(range)))
        };
        let (mut tag_pairs, mut entity_ranges) = (Vec::new(), Vec::new());
        for (index, mark) in self.marks.iter().enumerate() {
            let ranges = project_mark(mark);
            let Some([open, close]) = mark.delimiters else {
                entity_ranges.extend(ranges.into_iter().map(|range| (index, range)));
                continue;
            };
            // A link's target is written once.
            let is_repeatable = mark.kind == EntityKind::Spoiler || !open.contains(['[', '=']);
            let source_range = mark.stripped_range.clone();
            tag_pairs.push(TagPair { open, close, source_range, ranges, is_repeatable });
        }

        let (mut tagged, mut labels) = (MappedText::new(&text), Vec::new());
        for fragment in interleave_tags(&text, &tag_pairs) {
            match fragment {
                Fragment::Text(range) => _ = tagged.copy_range(range),
                Fragment::SourceText(source) => {
                    let target = tagged.insert_text(&self.stripped_text[source.clone()]);
                    labels.push(AlignedRanges { source, target });
                }
                Fragment::Markup(markup) => _ = tagged.insert_text(markup),
            }
        }
        let (text, tag_map) = tagged.finish();
        let entities = entity_ranges.into_iter().filter_map(|(source_index, range)| {
            Some(TranslatedEntity { range: tag_map.map_extent(range)?, source_index })
        });
        let mut entities = Vec::from_iter(entities);
        for label in labels {
            self.format_label(label, &mut entities);
        }
        entities.compact_sort_by_key(|entity| entity.range.start);
        let alignment = includes_alignment.then(|| self.list_alignment(pair, [move_map, tag_map]));
        RenderedText { text, entities, alignment: alignment.unwrap_or_default() }
    }

    /// Applies each entity that overlaps the source of the fallback `label` to its target range.
    fn format_label(&self, label: AlignedRanges, entities: &mut Vec<TranslatedEntity>) {
        for (source_index, mark) in self.marks.iter().enumerate() {
            let covers_label = |entity: &TranslatedEntity| {
                entity.source_index == source_index && overlaps(&entity.range, &label.target)
            };
            if mark.delimiters.is_none()
                && overlaps(&mark.stripped_range, &label.source)
                && !entities.iter().any(covers_label)
            {
                entities.push(TranslatedEntity { range: label.target.clone(), source_index });
            }
        }
    }

    fn split_mark(&self, mark: &Mark<'_>) -> impl Iterator<Item = Entity> {
        let (kind, ranges) = (mark.kind, self.maps[1].map_range(mark.stripped_range.clone()));
        merge_ranges(&self.plain_text, ranges).into_iter().map(move |range| Entity { range, kind })
    }

    /// Returns the aligned words of `pair` as ranges of the original text and of the rendering.
    fn list_alignment(
        &self,
        pair: TextPair<'_>,
        target_maps: [OffsetMap; 2],
    ) -> Vec<AlignedRanges> {
        let source_maps = [self.maps[1].invert(), self.maps[0].invert()];
        let map_word = |[first, second]: &[OffsetMap; 2], start: usize, word: Range<usize>| {
            second.map_extent(first.map_range(start + word.start..start + word.end).next()?)
        };
        let mut alignment = Vec::new();
        for sentence in pair.sentences {
            let words = sentence.links.into_iter().flat_map(|links| links.list_aligned_words());
            alignment.extend(words.filter_map(|AlignedRanges { source, target }| {
                Some(AlignedRanges {
                    source: map_word(&source_maps, sentence.source.start, source)?,
                    target: map_word(&target_maps, sentence.target.start, target)?,
                })
            }));
        }
        alignment.compact_sort_by_key(|words| (words.source.start, words.target.start));
        alignment
    }
}
