//! Interleaves projected tags with a translation, so that they are nested and never empty.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use super::offsets::{overlaps, trim_range};

/// An opening and a closing tag. An unpaired tag has one empty range, and only `open`.
pub struct TagPair<'a> {
    /// The opening markup.
    pub open: &'a str,
    /// The closing markup.
    pub close: &'a str,
    /// The range between the tags in the source text.
    pub source_range: Range<usize>,
    /// The projected ranges in the translation.
    pub ranges: Vec<Range<usize>>,
    /// Whether the pair may be written several times. If not, its longest range is used.
    pub is_repeatable: bool,
}

/// A part of a translation with tags.
#[derive(Clone)]
pub enum Fragment<'a> {
    /// A range of the translation.
    Text(Range<usize>),
    /// Source text, for a pair that has no word of its own in the translation.
    SourceText(Range<usize>),
    /// A tag, or the space before such a pair.
    Markup(&'a str),
}

impl TagPair<'_> {
    fn is_link(&self) -> bool {
        self.close.starts_with(']') || self.close.eq_ignore_ascii_case("</a>")
    }

    fn overlaps(&self, other: &Self) -> bool {
        overlaps(&self.source_range, &other.source_range)
    }

    /// Whether nesting in `outer` would be new, and invalid as for two links.
    fn conflicts_with(&self, outer: &Self) -> bool {
        let (inner_range, outer_range) = (&self.source_range, &outer.source_range);
        (inner_range.end <= outer_range.start || outer_range.end <= inner_range.start)
            && (self.open == outer.open || self.is_link() && outer.is_link())
    }
}

/// Returns the fragments of `text` with `pairs`, which are in source order.
pub fn interleave_tags<'a>(text: &str, pairs: &[TagPair<'a>]) -> Vec<Fragment<'a>> {
    // At one offset, empty ranges come first, and then the outermost.
    let create_key =
        |range: Range<usize>, index| (range.start, !range.is_empty(), Reverse(range.end), index);
    let mut queue = BTreeSet::new();
    for (index, TagPair { ranges, is_repeatable, .. }) in pairs.iter().enumerate() {
        let longest = ranges.iter().max_by_key(|range| range.len());
        let used = ranges.iter().filter(|&range| *is_repeatable || Some(range) == longest);
        queue.extend(used.map(|range| create_key(range.clone(), index)));
    }

    let (mut fragments, mut stack, mut cursor) = (Vec::new(), Vec::<(usize, usize)>::new(), 0);
    let mut push_markup = |offset: usize, markup: &[Fragment<'a>]| {
        fragments.push(Fragment::Text(std::mem::replace(&mut cursor, offset)..offset));
        fragments.extend_from_slice(markup);
    };
    loop {
        let next = queue.pop_first();
        let limit = next.map_or(text.len(), |(start, ..)| start);
        // A pair that ends at a fallback label stays open for it if their source ranges overlap.
        let label = next.filter(|&(_, has_text, ..)| !has_text).map(|(.., index)| &pairs[index]);
        let stays_open = |&&(end, outer): &&(usize, usize)| {
            end > limit || end == limit && label.is_some_and(|it| it.overlaps(&pairs[outer]))
        };
        let open_count = stack.iter().take_while(stays_open).count();
        for (end, index) in stack.drain(open_count..).rev() {
            push_markup(end, &[Fragment::Markup(pairs[index].close)]);
        }
        let Some((start, _, Reverse(mut end), index)) = next else { break };
        let pair = &pairs[index];
        let open = Fragment::Markup(pair.open);
        if start == end && pair.source_range.is_empty() {
            push_markup(start, &[open]);
            continue;
        } else if start == end {
            let open_tags = stack.iter().map(|&(_, outer)| pairs[outer].open);
            push_markup(start, &build_fallback_label(pair, pairs, open_tags.collect()));
            continue;
        }
        let conflict = stack.iter().find(|&&(_, outer)| pair.conflicts_with(&pairs[outer]));
        let crossing = stack.last().filter(|&&(outer_end, _)| outer_end < end);
        if let Some(&(outer_end, _)) = conflict.or(crossing) {
            // The remainder of the range is written after the outer pair.
            let remainder = trim_range(text, outer_end..end.max(outer_end));
            if !remainder.is_empty() || !pair.is_repeatable {
                queue.insert(create_key(remainder, index));
            }
            if conflict.is_some() || !pair.is_repeatable {
                continue;
            }
            end = outer_end;
        }
        push_markup(start, &[open]);
        stack.push((end, index));
    }
    push_markup(text.len(), &[]);
    fragments
}

/// Returns `pair` around its source text. Each of `pairs` that formats that text, such as a
/// spoiler, is repeated around it unless it is in `open_tags`.
fn build_fallback_label<'a>(
    pair: &TagPair<'a>,
    pairs: &[TagPair<'a>],
    mut open_tags: BTreeSet<&'a str>,
) -> Vec<Fragment<'a>> {
    open_tags.insert(pair.open);
    let outer_pairs = pairs.iter().filter(|other| {
        other.is_repeatable && other.overlaps(pair) && open_tags.insert(other.open)
    });
    let nested_pairs = Vec::from_iter(outer_pairs.chain([pair]));
    let mut fragments = vec![Fragment::Markup(" ")];
    fragments.extend(nested_pairs.iter().map(|pair| Fragment::Markup(pair.open)));
    fragments.push(Fragment::SourceText(pair.source_range.clone()));
    fragments.extend(nested_pairs.iter().rev().map(|pair| Fragment::Markup(pair.close)));
    fragments
}
