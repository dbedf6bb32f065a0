//! Conversion of a unit's inline tags to the entities that the translator projects.

use std::ops::Range;

use sidetalk::{Entity, EntityKind};

use super::types::{InlineTag, LineBreakKind, TagKind, TranslationUnit};

/// The tags of a unit, divided into those that stay with their line and those that follow words.
pub struct TagLayout<'a> {
    /// The tags at the start and at the end of each segment.
    pub edges: Vec<[Vec<&'a InlineTag>; 2]>,
    /// The other tags in source order. Their indices are those of the message's entities.
    pub projected: Vec<ProjectedTag<'a>>,
    /// Whether a projected pair must stay in its lines, so that it crosses no other markup.
    pub is_confined: bool,
}

/// A pair of tags, or an unpaired tag whose entity is the character that it attaches to.
pub struct ProjectedTag<'a> {
    pub open: &'a InlineTag,
    pub close: Option<&'a InlineTag>,
    pub entity: Entity,
    /// The indices of the segments that contain it.
    pub segments: Range<usize>,
}

impl TranslationUnit {
    /// Returns the entities for the unit's message.
    pub fn list_entities(&self) -> Vec<Entity> {
        self.lay_out_tags().projected.into_iter().map(|tag| tag.entity).collect()
    }

    pub(super) fn lay_out_tags(&self) -> TagLayout<'_> {
        let segments = self.segments.iter().enumerate();
        let tags =
            segments.flat_map(|(line, segment)| segment.tags.iter().map(move |tag| (line, tag)));
        let tags = Vec::from_iter(tags);
        let matching_indices = find_matching_tags(&tags);
        let find_edge = |(line, tag): (usize, &InlineTag)| {
            let Range { start, end } = self.segments[line].range;
            [start, end].iter().position(|&offset| offset == tag.offset)
        };

        let pairs = tags.iter().zip(&matching_indices);
        let pairs = pairs.filter_map(|(&open, index)| Some([open, tags[(*index)?]]));
        let is_spoiler = |pair: [(usize, &InlineTag); 2]| {
            pair.iter().any(|(_, tag)| tag.kind == TagKind::Open(EntityKind::Spoiler))
        };
        let is_at_edges =
            |pair: [_; 2]| !is_spoiler(pair) && pair.into_iter().all(|it| find_edge(it).is_some());
        // A projected pair that spans lines could cross one that stays at a line's edges.
        let has_cues = self.segments[1..].iter().any(|it| it.line_break == LineBreakKind::Required);
        let may_span_lines = |pair: [(usize, _); 2]| is_spoiler(pair) || pair[0].0 != pair[1].0;
        let uses_line_edges =
            has_cues || pairs.clone().all(|it| is_at_edges(it) || !may_span_lines(it));
        let is_outermost =
            |(_, tag): (usize, &InlineTag)| [0, self.text.len()].contains(&tag.offset);
        let stays_at_edges = |pair: [_; 2]| {
            is_at_edges(pair) && (uses_line_edges || pair.into_iter().all(is_outermost))
        };
        let is_confined = has_cues
            || pairs.clone().any(|it| stays_at_edges(it) && !it.into_iter().all(is_outermost));

        let has_content = |[left, right]: [&InlineTag; 2]| {
            !self.text[left.offset.min(right.offset)..left.offset.max(right.offset)]
                .trim()
                .is_empty()
        };
        let mut edges = vec![[Vec::new(), Vec::new()]; self.segments.len()];
        let (mut projected, mut unclosed_end) = (Vec::new(), 0);
        for (&(line, tag), &matching_index) in tags.iter().zip(&matching_indices) {
            let edge = find_edge((line, tag));
            let mut project_tag = |range, kind, close, last_line: usize| {
                let (entity, segments) = (Entity { range, kind }, line..last_line + 1);
                projected.push(ProjectedTag { open: tag, close, entity, segments });
            };
            match (tag.kind.get_entity_kind(), matching_index.map(|index| tags[index])) {
                (kind, Some((last_line, other))) if has_content([tag, other]) => {
                    if let Some(edge) =
                        edge.filter(|_| stays_at_edges([(line, tag), (last_line, other)]))
                    {
                        edges[line][edge].push(tag);
                    } else if let Some(kind) = kind {
                        project_tag(tag.offset..other.offset, kind, Some(other), last_line);
                    }
                }
                // Both tags of a pair around whitespace attach to the position of the first.
                (None, Some((first_line, open))) => match find_edge((first_line, open)) {
                    Some(edge) => edges[first_line][edge].push(tag),
                    None => project_tag(self.find_anchor(open), EntityKind::Style, None, line),
                },
                // A tag that a later unit closes must be outside all pairs.
                (Some(_), None) if !has_cues && tag.offset < self.text.len() => {
                    unclosed_end = if tag.offset == 0 { edges[0][0].len() } else { unclosed_end };
                    edges[0][0].insert(unclosed_end, tag);
                    unclosed_end += 1;
                }
                (Some(_), None) => edges[line][edge.unwrap_or(0)].push(tag),
                _ => match edge {
                    Some(edge) => edges[line][edge].push(tag),
                    None => project_tag(self.find_anchor(tag), EntityKind::Style, None, line),
                },
            }
        }
        TagLayout { edges, projected, is_confined }
    }

    /// Returns the range of the character that the unpaired `tag` attaches to.
    fn find_anchor(&self, tag: &InlineTag) -> Range<usize> {
        let (before, after) = self.text.split_at(tag.offset);
        if tag.kind == TagKind::Before {
            let start = self.text.len() - after.trim_start().len();
            start..self.text.ceil_char_boundary(start + 1)
        } else {
            let end = before.trim_end().len();
            self.text.floor_char_boundary(end.saturating_sub(1))..end
        }
    }
}

/// Returns the index of the matching tag for each opening or closing tag that has one.
fn find_matching_tags(tags: &[(usize, &InlineTag)]) -> Vec<Option<usize>> {
    let (mut matching_indices, mut open_indices) = (vec![None; tags.len()], Vec::new());
    for (index, (_, tag)) in tags.iter().enumerate() {
        if tag.kind.get_entity_kind().is_some() {
            open_indices.push(index);
        } else if let Some(open) = open_indices.pop_if(|_| tag.kind == TagKind::Close) {
            (matching_indices[open], matching_indices[index]) = (Some(index), Some(open));
        }
    }
    matching_indices
}
