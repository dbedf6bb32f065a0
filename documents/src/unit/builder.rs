//! Construction of translation units from the ranges that a parser reports.

use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use sidetalk::internal::text::{has_letters, is_sentence_terminator, is_unspaced};

use super::sentences::{continues_sentence, ends_sentence};
use super::syntax::Syntax;
use super::types::{
    InlineTag, LineBreakKind, PLACEHOLDER_RANGE, Segment, TagKind, TranslationUnit, UnitList,
    is_placeholder,
};
use crate::edit::Edit;
use crate::summary::SkipReason;

/// A unit of this size ends at the next sentence boundary, and one of twice this size at the next
/// word boundary. This bounds the latency of a batch.
const TARGET_UNIT_BYTES: usize = 2000;
const MAX_SPEAKER_BYTES: usize = 256;

/// Collects units from ranges reported in source order. Unreported ranges are preserved.
#[derive(Default)]
pub struct UnitBuilder<'a> {
    source: &'a str,
    syntax: Syntax,
    list: UnitList,
    edits: Vec<Edit>,
    unit: TranslationUnit,
    segment: Segment,
    /// End offset of the last reported range, or `None` if no unit is open.
    cursor: Option<usize>,
    /// End offset of the previous unit.
    min_start: usize,
    /// The text offset and the kind of each opening tag of `unit` that is not closed yet.
    open_tags: Vec<(usize, TagKind)>,
    /// The number of tags that earlier units left open.
    inherited_tag_count: usize,
    /// The pending line break before the next range.
    line_break: Option<LineBreakKind>,
    speaker: Arc<str>,
    reply_to: Option<usize>,
    starts_chat: bool,
}

impl<'a> UnitBuilder<'a> {
    /// Creates a builder that appends to `list`.
    pub fn new(source: &'a str, list: UnitList) -> Self {
        Self { source, starts_chat: !list.units.is_empty(), list, ..Self::default() }
    }

    pub fn source(&self) -> &'a str {
        self.source
    }

    /// Sets the markup syntax of the current and subsequent units.
    pub fn set_syntax(&mut self, syntax: Syntax) {
        self.syntax = syntax;
    }

    /// Starts a turn that replies to the unit at index `reply_to`. Returns the new unit's index.
    pub fn start_turn(&mut self, speaker: &str, reply_to: Option<usize>) -> usize {
        self.end_unit();
        let speaker = speaker[..speaker.floor_char_boundary(MAX_SPEAKER_BYTES)].trim();
        if *speaker != *self.speaker {
            self.speaker = speaker.into();
        }
        self.reply_to = reply_to;
        self.list.units.len()
    }

    /// Starts a new chat, whose units get no context from earlier ones.
    pub fn start_chat(&mut self) {
        self.end_unit();
        self.starts_chat = true;
    }

    /// Starts a second pass over the source, for text inside the markup of earlier units.
    pub fn rewind(&mut self) {
        self.start_chat();
        self.min_start = 0;
    }

    /// Ends the current unit, and counts a passage that is not translated.
    pub fn skip_passage(&mut self, reason: SkipReason) {
        self.end_unit();
        self.list.count_skipped(reason, 1);
    }

    pub fn add_edit(&mut self, edit: Edit) {
        self.edits.push(edit);
    }

    /// Adds `range` as literal translatable text.
    pub fn add_text(&mut self, mut range: Range<usize>) {
        while !range.is_empty() {
            let (text, unit_bytes) = (&self.source[range.clone()], self.unit.text.len());
            let min_bytes = if self.can_split() { 0 } else { 4 * TARGET_UNIT_BYTES };
            let mut last = self.unit.text.chars().next_back().unwrap_or(' ');
            let boundary = text.char_indices().find(|&(offset, next)| {
                let previous = std::mem::replace(&mut last, next);
                let byte_count = unit_bytes + offset;
                is_placeholder(next)
                    || byte_count >= min_bytes && is_split_point(previous, next, byte_count)
            });
            let end = boundary.map_or(range.end, |(offset, _)| range.start + offset);
            self.add_words(range.start..end);
            range.start = end;
            match boundary {
                // Protect placeholder characters in the source, to avoid collisions.
                Some((_, next)) if is_placeholder(next) => {
                    range.start += next.len_utf8();
                    self.add_protected(end..range.start);
                }
                Some(_) => self.end_unit(),
                None => {}
            }
        }
    }

    /// Adds the entity or escape sequence at `range`, which decodes to `decoded`.
    pub fn add_escape(&mut self, range: Range<usize>, decoded: &str) {
        let is_printable =
            |&value: &char| !value.is_control() && value != ' ' && !is_placeholder(value);
        let Some(character) = decoded.parse().ok().filter(is_printable) else {
            return self.add_protected(range);
        };
        // The translation uses the first spelling of each character.
        let is_new = self.unit.escapes.iter().all(|(existing, _)| *existing != character);
        let escape = &self.source[self.advance_cursor(range)];
        self.unit.escapes.extend(is_new.then(|| (character, escape.to_owned())));
        self.unit.text.push(character);
    }

    /// Replaces `range`, such as inline code, with a placeholder that is restored when rendering.
    pub fn add_protected(&mut self, range: Range<usize>) {
        if self.unit.text.len() >= 4 * TARGET_UNIT_BYTES {
            self.end_unit();
        }
        let range = self.advance_cursor(range);
        let index = self.unit.protected_ranges.len() as u32;
        self.unit.text.extend(char::from_u32(PLACEHOLDER_RANGE.start + index));
        self.unit.protected_ranges.push(range);
    }

    pub fn add_tag(&mut self, range: Range<usize>, kind: TagKind) {
        if kind == TagKind::Close {
            return self.add_closing_tag(range);
        }
        let is_opening = kind.get_entity_kind().is_some();
        if is_opening && self.unit.text.len() >= 2 * TARGET_UNIT_BYTES && self.can_split() {
            self.end_unit();
        }
        self.push_tag(range, kind);
        self.open_tags.extend(is_opening.then_some((self.unit.text.len(), kind)));
    }

    /// Adds the superscript or subscript at `range`, which is not translated. In a number or a
    /// formula, as in "10<sup>6</sup>" or "H<sub>2</sub>O", the whole term is protected. After a
    /// word, it is a footnote mark and follows the word's translation.
    pub fn add_script(&mut self, range: Range<usize>) {
        let is_letter = |character: char| character.is_alphanumeric() && !is_unspaced(character);
        let min_start = self.segment.tags.last().map_or(self.segment.range.start, |tag| tag.offset);
        let is_adjacent = self.cursor == Some(range.start) && self.line_break.is_none();
        let text = if is_adjacent { &self.unit.text[min_start..] } else { "" };
        let base = text.rsplit(|last: char| last.is_whitespace() || is_unspaced(last)).next();
        let base = base.unwrap_or_default().trim_start_matches(['(', '"']);
        let after = &self.source[range.end..];
        let end = self.source.len() - after.trim_start_matches(is_letter).len();
        let is_term = end > range.end
            || base.ends_with(|last: char| last.is_numeric() || is_placeholder(last))
            || base.chars().count() == 1;
        if !is_term {
            return self.add_tag(range, TagKind::After);
        }
        let base = Some(base).filter(|base| self.source[..range.start].ends_with(base));
        let start = range.start - base.map_or(0, str::len);
        if start < range.start {
            self.unit.text.truncate(self.unit.text.len() - (range.start - start));
            self.cursor = Some(start);
        }
        self.add_protected(start..end);
    }

    /// Adds a line break. It ends the unit after a complete sentence, unless a tag pair is open.
    pub fn add_line_break(&mut self, line_break: LineBreakKind) {
        let text = &self.unit.text;
        if text[self.segment.range.start..].trim().is_empty() {
            return;
        }
        let is_complete = ends_sentence(text) && self.open_tags.is_empty();
        if is_complete || text.len() >= 2 * TARGET_UNIT_BYTES && self.can_split() {
            self.end_unit();
        } else {
            self.line_break = self.line_break.max(Some(line_break));
        }
    }

    /// Adds a forced line break, such as `<br>`. It ends the unit unless `next_line` continues it.
    pub fn add_hard_break(&mut self, next_line: &str) {
        let is_repeated = self.line_break == Some(LineBreakKind::Hard);
        let line = &self.unit.text[self.segment.range.start..];
        if !is_repeated && (!self.can_split() || continues_sentence(line, next_line)) {
            self.add_line_break(LineBreakKind::Hard);
        } else {
            self.end_unit();
        }
    }

    /// Ends the current unit, if one is open.
    pub fn end_unit(&mut self) {
        self.line_break = None;
        self.inherited_tag_count += take(&mut self.open_tags).len();
        let Some(mut end) = self.cursor.take() else { return };
        self.end_segment(end);
        let mut unit = take(&mut self.unit);
        if let Some(blank_segment) =
            unit.segments.pop_if(|segment| unit.text[segment.range.clone()].trim().is_empty())
        {
            // The tags of a trailing blank line join the previous line, unless it is another cue.
            end = blank_segment.separator.start;
            let offset = unit.segments.last().map_or(0, |segment| segment.range.end);
            unit.text.truncate(offset);
            let is_joined = blank_segment.line_break != LineBreakKind::Required;
            if let Some(segment) = unit.segments.last_mut().filter(|_| is_joined) {
                for InlineTag { markup, kind, .. } in blank_segment.tags {
                    let markup = std::mem::replace(&mut end, markup.end)..markup.end;
                    segment.tags.push(InlineTag { offset, markup, kind });
                }
            }
        }
        self.segment = Segment::default();
        if has_letters(&unit.text) {
            (unit.range.end, self.min_start) = (end, end);
            unit.segments.shrink_to_fit();
            (unit.speaker, unit.syntax) = (self.speaker.clone(), self.syntax);
            (unit.reply_to, unit.starts_chat) = (self.reply_to.take(), take(&mut self.starts_chat));
            self.list.units.push(unit);
        }
    }

    pub fn finish(mut self) -> (UnitList, Vec<Edit>) {
        self.end_unit();
        (self.list, self.edits)
    }

    /// Whether the unit may end here. An opening tag without its closing tag is written at the
    /// start of its line, so it must already be there.
    fn can_split(&self) -> bool {
        self.open_tags.last().is_none_or(|&(offset, _)| offset == 0)
    }

    fn add_closing_tag(&mut self, range: Range<usize>) {
        let Some((_, opening_kind)) = self.open_tags.pop() else {
            let is_stray = self.inherited_tag_count == 0;
            self.push_tag(range, if is_stray { TagKind::After } else { TagKind::Close });
            if !is_stray {
                self.inherited_tag_count -= 1;
                self.end_unit();
            }
            return;
        };
        let (mut markup, offset) = (self.advance_cursor(range), self.unit.text.len());
        // The last word's annotation, such as `<rt>`, stays inside the element.
        let is_annotation = |tag: &mut InlineTag| {
            tag.kind == TagKind::After && tag.offset == offset && !opening_kind.is_repeatable()
        };
        while let Some(annotation) = self.segment.tags.pop_if(is_annotation) {
            markup.start = annotation.markup.start;
        }
        self.segment.tags.push(InlineTag { offset, markup, kind: TagKind::Close });
    }

    fn push_tag(&mut self, range: Range<usize>, kind: TagKind) {
        let markup = self.advance_cursor(range);
        self.segment.tags.push(InlineTag { offset: self.unit.text.len(), markup, kind });
    }

    fn add_words(&mut self, mut range: Range<usize>) {
        let text = &self.source[range.clone()];
        let indentation = text.len() - text.trim_ascii_start().len();
        if self.cursor.is_none() || self.line_break.is_some() {
            range.start += indentation;
        } else if indentation > 0 && self.unit.text.len() == self.segment.range.start {
            self.add_tag(range.start..range.start + indentation, TagKind::Before);
            range.start += indentation;
        }
        if !range.is_empty() {
            let range = self.advance_cursor(range);
            self.unit.text.push_str(&self.source[range]);
        }
    }

    /// Advances `cursor` to the end of `range`, and records any skipped markup. Returns `range`,
    /// clamped because a parser may report duplicate or out-of-order ranges.
    fn advance_cursor(&mut self, range: Range<usize>) -> Range<usize> {
        let start = range.start.max(self.cursor.unwrap_or(self.min_start));
        let end = range.end.max(start);
        match (self.cursor, self.line_break.take()) {
            (None, _) => self.unit.range.start = start,
            (Some(cursor), Some(line_break)) => {
                self.end_segment(cursor);
                let text = &mut self.unit.text;
                text.extend((!text.ends_with(is_unspaced)).then_some(' '));
                self.segment.range = text.len()..text.len();
                (self.segment.line_break, self.segment.separator) = (line_break, cursor..start);
            }
            (Some(cursor), None) if cursor < start => {
                let (offset, markup) = (self.unit.text.len(), cursor..start);
                self.segment.tags.push(InlineTag { offset, markup, kind: TagKind::After });
            }
            _ => {}
        }
        self.cursor = Some(end);
        start..end
    }

    /// Ends the current segment at `source_end`. Trailing whitespace, which is always literal in
    /// the source, becomes markup so that it is not translated.
    fn end_segment(&mut self, source_end: usize) {
        let (mut segment, text) = (take(&mut self.segment), &mut self.unit.text);
        let end = text.trim_ascii_end().len().max(segment.range.start);
        let mut start = end;
        for tag in segment.tags.iter_mut().filter(|tag| tag.offset > end) {
            tag.markup.start -= tag.offset - start;
            start = std::mem::replace(&mut tag.offset, end);
        }
        if start < text.len() {
            let markup = source_end - (text.len() - start)..source_end;
            segment.tags.push(InlineTag { offset: end, markup, kind: TagKind::After });
        }
        text.truncate(end);
        segment.range.end = end;
        self.unit.segments.push(segment);
    }
}

/// Whether a unit of `unit_bytes` bytes must end between `previous` and `next`.
fn is_split_point(previous: char, next: char, unit_bytes: usize) -> bool {
    let may_end = || unit_bytes >= 2 * TARGET_UNIT_BYTES || is_sentence_terminator(previous);
    unit_bytes >= TARGET_UNIT_BYTES
        && (next == '\n' || (next.is_whitespace() || is_unspaced(next)) && may_end())
}
