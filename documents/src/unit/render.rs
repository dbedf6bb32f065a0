//! Rendering of a translated unit with its markup.

use std::ops::Range;

use sidetalk::internal::text::{Fragment, MappedText, TagPair, interleave_tags};

use super::markdown::count_inline_elements;
use super::syntax::Syntax;
use super::tags::{ProjectedTag, TagLayout};
use super::types::{
    InlineTag, LineBreakKind, TagKind, TranslationUnit, UnitTranslation, get_placeholder_index,
    is_placeholder,
};
use crate::patch::PatchedText;

/// The text of a cue for which the translation has no remaining word.
const EMPTY_CUE_TEXT: &str = "…";

/// Writes a unit's text and markup in one syntax.
struct Renderer<'a> {
    unit: &'a TranslationUnit,
    source: &'a PatchedText<'a>,
    syntax: Syntax,
}

impl TranslationUnit {
    /// Renders translation `rank` with the markup in `source`. Returns `None` if it equals the
    /// source text.
    pub fn render_rank(&self, rank: usize, source: &PatchedText<'_>) -> Option<String> {
        let translation = self.get_changed_translation(rank)?;
        let render_as = |syntax| Renderer { unit: self, source, syntax }.render_text(translation);
        match self.syntax {
            // The meaning of a delimiter depends on the characters around it, which have changed.
            Syntax::Markdown => {
                let expected = count_inline_elements(&source.read_range(self.range.clone()));
                let mut renderings =
                    [Syntax::Markdown, Syntax::EscapedMarkdown].into_iter().filter_map(render_as);
                renderings
                    .find(|rendering| count_inline_elements(rendering) == expected)
                    .or_else(|| render_as(Syntax::MarkdownWithHtml))
            }
            Syntax::Attribute(None) => Some(format!("\"{}\"", render_as(self.syntax)?)),
            syntax => render_as(syntax),
        }
    }

    /// Returns `translation` with a newline between segments, and the range of each segment in it.
    /// The range is empty for a wrapped line that is dropped.
    fn break_lines<'a>(&self, translation: &'a str) -> (MappedText<'a>, Vec<Range<usize>>) {
        let (mut text, mut lines) = (MappedText::new(translation), Vec::new());
        for (segment, range) in self.segments.iter().zip(self.split_lines(translation)) {
            text.insert_text(if lines.is_empty() { "" } else { "\n" });
            let is_required =
                segment.line_break == LineBreakKind::Required || !segment.tags.is_empty();
            lines.push(match range.is_empty() && is_required {
                true => text.insert_text(EMPTY_CUE_TEXT),
                false => text.copy_range(range),
            });
        }
        (text, lines)
    }
}

impl Renderer<'_> {
    fn render_text(&self, translation: &UnitTranslation) -> Option<String> {
        let unit = self.unit;
        let layout = unit.lay_out_tags();
        let (text, lines) = unit.break_lines(&translation.text);
        let ((text, map), mut entity_ranges) =
            (text.finish(), vec![Vec::new(); layout.projected.len()]);
        for entity in &translation.entities {
            entity_ranges[entity.source_index].extend(map.map_extent(entity.range.clone()));
        }
        let markups = Vec::from_iter(layout.projected.iter().map(|tag| {
            [self.render_tag(tag.open), tag.close.map(|it| self.render_tag(it)).unwrap_or_default()]
        }));
        let pairs = layout.projected.iter().zip(&markups).zip(entity_ranges);
        let pairs = pairs.map(|((tag, markup), ranges)| {
            let [first, last] = [tag.segments.start, tag.segments.end - 1].map(|it| &lines[it]);
            tag.build_pair(markup, ranges, [first, last], layout.is_confined)
        });

        let mut tagged_lines = vec![String::new()];
        let mut fragments = interleave_tags(&text, &Vec::from_iter(pairs)).into_iter().peekable();
        while let Some(fragment) = fragments.next() {
            let line = tagged_lines.last_mut()?;
            match fragment {
                Fragment::Markup(markup) => *line += markup,
                // A pair without translated words may be empty in HTML, unless it is a link.
                Fragment::SourceText(_)
                    if self.syntax == Syntax::Html
                        && !matches!(fragments.peek(), Some(Fragment::Markup(it)) if it.ends_with("</a>")) =>
                    {}
                Fragment::SourceText(range) => {
                    *line += &self.escape_text(&unit.text[range].replace(is_placeholder, ""));
                }
                Fragment::Text(range) => {
                    let mut parts =
                        text[range].splitn(lines.len(), '\n').map(|it| self.escape_text(it));
                    line.extend(parts.next());
                    tagged_lines.extend(parts);
                }
            }
        }
        Some(self.join_lines(&layout, tagged_lines))
    }

    fn render_tag(&self, tag: &InlineTag) -> String {
        let markup = self.source.read_range(tag.markup.clone());
        self.syntax.convert_tag(markup, tag.kind == TagKind::Close)
    }

    /// Adds each segment's separator and edge tags to its entry of `tagged_lines`.
    fn join_lines(&self, layout: &TagLayout<'_>, tagged_lines: Vec<String>) -> String {
        let mut rendering = String::new();
        for (index, tagged_line) in tagged_lines.into_iter().enumerate() {
            let [leading, trailing] = layout.edges[index]
                .each_ref()
                .map(|tags| String::from_iter(tags.iter().map(|tag| self.render_tag(tag))));
            let segment = &self.unit.segments[index];
            if !tagged_line.is_empty() || segment.line_break == LineBreakKind::Hard {
                rendering += &self.source.read_range(segment.separator.clone());
            }
            let (line, source_line) =
                (leading + &tagged_line + &trailing, &self.unit.text[segment.range.clone()]);
            rendering += &self.syntax.escape_block_marker(line, source_line);
        }
        rendering
    }

    /// Escapes markup characters in the translated `text`, and restores protected content.
    fn escape_text(&self, text: &str) -> String {
        let (unit, mut output) = (self.unit, String::with_capacity(text.len()));
        for character in text.chars() {
            let protected_range =
                get_placeholder_index(character).and_then(|index| unit.protected_ranges.get(index));
            if let Some(range) = protected_range {
                output += &self.source.read_range(range.clone());
            } else if let Some((_, escape)) = unit.escapes.iter().find(|it| it.0 == character) {
                output += escape;
            } else {
                self.syntax.push_escaped(character, &unit.text, &mut output);
            }
        }
        output
    }
}

impl ProjectedTag<'_> {
    /// Returns the tags with the `ranges` of their entity. If `is_confined`, they stay in the
    /// `first` and the `last` line, as in the source.
    fn build_pair<'a>(
        &self,
        [open, close]: &'a [String; 2],
        mut ranges: Vec<Range<usize>>,
        [first, last]: [&Range<usize>; 2],
        is_confined: bool,
    ) -> TagPair<'a> {
        let is_repeatable = self.close.is_some() && self.open.kind.is_repeatable();
        if is_confined && !is_repeatable {
            for Range { start, end } in &mut ranges {
                (*start, *end) =
                    (first.end.min(first.start.max(*start)), last.end.min(last.start.max(*end)));
            }
            ranges.retain(|range| !range.is_empty());
        }
        // Character formatting is omitted if its words have no translation.
        if ranges.is_empty() && !matches!(self.open.kind, TagKind::OpenRun(_) if is_repeatable) {
            ranges.push(first.start..last.end);
        }
        let mut source_range = self.entity.range.clone();
        if self.close.is_none() {
            let is_before = self.open.kind == TagKind::Before;
            let offset = if is_before { ranges[0].start } else { ranges[ranges.len() - 1].end };
            (source_range, ranges) = (0..0, vec![Range { start: offset, end: offset }]);
        }
        TagPair { open, close, source_range, ranges, is_repeatable }
    }
}
