//! SubRip and WebVTT parser. Only cue text is translated.
//!
//! Existing subtitle libraries reserialize the file and reject the stray lines of real files.

mod cues;
mod line;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use sidetalk::EntityKind;
use sidetalk::internal::text::is_name_or_title;

use self::cues::{Cue, find_cue_lines};
use self::line::{CueLine, LabelKind, get_tag_length, split_at_breaks};
use super::html;
use crate::error::DocumentError;
use crate::unit::{LineBreakKind, Syntax, TagKind, UnitBuilder, ends_sentence};

/// The maximum cue count of a sentence and the longest pause in it, in seconds.
const SENTENCE_LIMITS: (usize, f32) = (5, 5.0);
/// The same for captions without punctuation, where only a pause indicates a sentence's end.
const UNPUNCTUATED_LIMITS: (usize, f32) = (3, 1.0);
/// A file has punctuation if at least one in this many lines ends a sentence.
const MAX_LINES_PER_TERMINATOR: usize = 5;
/// A label that occurs this often is a speaker's name.
const MIN_NAME_COUNT: usize = 5;

pub fn parse_document(builder: &mut UnitBuilder<'_>, is_vtt: bool) -> Result<(), DocumentError> {
    let text = builder.source();
    builder.set_syntax(if is_vtt { Syntax::Html } else { Syntax::Plain });
    let mut lines = parse_lines(text, find_cue_lines(text, is_vtt)?);
    let terminated_count =
        lines.iter().filter(|it| ends_sentence(&text[it.speech.clone()])).count();
    let has_punctuation = terminated_count * MAX_LINES_PER_TERMINATOR >= lines.len();

    let (mut first_cue, mut line_break) = (0, None);
    for index in 0..lines.len() {
        if let Some(line_break) = line_break {
            builder.add_line_break(line_break);
        } else {
            builder.start_turn(&text[lines[index].speaker.clone()], None);
            first_cue = lines[index].cue.number;
        }
        line_break = find_continuation(text, &lines[index..], first_cue, has_punctuation);
        let line = &mut lines[index];
        if let Some(speech) = line.strip_ellipsis(text).filter(|_| line_break.is_some()) {
            line.speech.end = line.speech.start + speech.len();
        }
        add_line(builder, line, is_vtt);
    }
    Ok(())
}

fn parse_lines(text: &str, ranges: Vec<(Range<usize>, Cue)>) -> Vec<CueLine> {
    let mut whole_lines = Vec::from_iter(ranges.into_iter().flat_map(|(range, cue)| {
        split_at_breaks(text, range).into_iter().map(move |range| CueLine::new(text, range, cue))
    }));
    // Rolling captions repeat each line in the next cue, so it cannot be part of a longer unit.
    for index in 1..whole_lines.len() {
        let words = [index - 1, index].map(|it| list_words(&text[whole_lines[it].speech.clone()]));
        let [previous_words, words] = words;
        if previous_words.eq(words) {
            for line in &mut whole_lines[index - 1..=index] {
                (line.starts_sentence, line.is_complete) = (true, true);
            }
        }
    }
    // For each label, its count and whether its sentence ever continues in lower case.
    let (mut labels, mut mentioned_names) = (HashMap::<_, (usize, bool)>::new(), HashSet::new());
    for line in &whole_lines {
        if let Some(label) = line.find_label(text) {
            let (count, is_clause) = labels.entry(label).or_default();
            let rest = text[line.speech.start + label.len() + 1..line.speech.end].trim_start();
            (*count, *is_clause) = (*count + 1, *is_clause || rest.starts_with(char::is_lowercase));
        }
        let words = Vec::from_iter(text[line.speech.clone()].split(' '));
        let pairs = words
            .windows(2)
            .filter(|pair| pair[0].ends_with(|it: char| it.is_lowercase() || it == ','));
        let names = pairs.filter_map(|pair| list_words(pair[1]).next());
        mentioned_names
            .extend(names.filter(|it| it.starts_with(char::is_uppercase)).map(str::to_lowercase));
    }
    let classify_label = |label: &str| {
        let ((count, is_clause), lowercase) = (labels[label], label.to_lowercase());
        let is_name =
            list_words(&lowercase).any(is_name_or_title) || mentioned_names.contains(&lowercase);
        if is_name || count >= MIN_NAME_COUNT {
            LabelKind::Name
        } else if (count == 1 || is_clause) && label.contains(char::is_lowercase) {
            LabelKind::Speech
        } else {
            LabelKind::Caption
        }
    };
    let mut lines = Vec::new();
    whole_lines.into_iter().for_each(|line| line.split_into(text, classify_label, &mut lines));
    lines
}

/// Returns the words of `speech` outside its tags.
fn list_words(speech: &str) -> impl Iterator<Item = &str> {
    let texts = speech.split('<').filter_map(|piece| piece.rsplit('>').next());
    texts.flat_map(|text| text.split(|it: char| !it.is_alphanumeric())).filter(|it| !it.is_empty())
}

/// Returns the kind of break after `lines[0]` if `lines[1]` continues its sentence, which started
/// in `first_cue`.
fn find_continuation(
    text: &str,
    lines: &[CueLine],
    first_cue: usize,
    has_punctuation: bool,
) -> Option<LineBreakKind> {
    let [line, next, ..] = lines else { return None };
    let [speech, next_speech] = [line, next].map(|it| &text[it.speech.clone()]);
    let is_continuation =
        next_speech.starts_with(char::is_lowercase) || next.has_leading_ellipsis(text);
    let is_open = !ends_sentence(speech) || is_continuation && line.strip_ellipsis(text).is_some();
    if line.is_complete || next.starts_sentence || !is_open {
        return None;
    } else if next.cue.number == line.cue.number {
        let is_markup = !text[line.range.end..next.range.start].trim().is_empty();
        return Some(if is_markup { LineBreakKind::Hard } else { LineBreakKind::Wrap });
    }
    let (max_cues, max_pause) = if has_punctuation { SENTENCE_LIMITS } else { UNPUNCTUATED_LIMITS };
    let is_in_reach =
        |line: &CueLine| !line.starts_sentence && line.cue.number < first_cue + max_cues;
    let has_pause = (next.cue.start - line.cue.end).abs() > max_pause;
    // A line in capitals before one in mixed case is a sign or a title.
    let is_title = speech.contains(char::is_uppercase)
        && !speech.contains(char::is_lowercase)
        && next_speech.contains(char::is_lowercase);
    let mut sentence = lines[1..].iter().take_while(|line| is_in_reach(line));
    let is_continued = match has_punctuation {
        _ if is_continuation => true,
        true => {
            !is_title
                && !speech.ends_with([':', ')', ']', '-', '—'])
                && sentence.any(|line| ends_sentence(&text[line.speech.clone()]))
        }
        false => speech.starts_with(char::is_lowercase),
    };
    (is_continued && is_in_reach(next) && !has_pause).then_some(LineBreakKind::Required)
}

fn add_line(builder: &mut UnitBuilder<'_>, line: &CueLine, is_vtt: bool) {
    let text = &builder.source()[..line.range.end];
    let add_text = |builder: &mut UnitBuilder<'_>, range: Range<usize>| {
        let [start, end] =
            [line.speech.start, line.speech.end].map(|it| it.clamp(range.start, range.end));
        if range.start < start {
            builder.add_tag(range.start..start, TagKind::Before);
        }
        if is_vtt {
            html::parse_text(builder, start..end)
        } else {
            builder.add_text(start..end)
        }
        if end < range.end {
            builder.add_tag(end..range.end, TagKind::After);
        }
    };
    let mut cursor = line.range.start;
    for (offset, _) in text[line.range.start..].match_indices(['<', '{']) {
        let start = line.range.start + offset;
        let Some(length) = get_tag_length(&text[start..]).filter(|_| start >= cursor) else {
            continue;
        };
        add_text(builder, cursor..start);
        cursor = start + length;
        let kind = match &text.as_bytes()[start..cursor] {
            // The end tag of a voice span is optional, so its tags are not paired.
            b"</v>" | [b'<', b'r', b't', b'>', ..] => TagKind::After,
            [_, b'/', ..] | [b'{', b'\\', b'b' | b'i' | b'u', b'0', _] => TagKind::Close,
            [b'{', b'\\', b'b' | b'i' | b'u', b'1', _] => TagKind::Open(EntityKind::Style),
            [b'<', b'v', ..] | [_, b'\\' | b'0'..=b'9', ..] => TagKind::Before,
            _ => TagKind::Open(EntityKind::Style),
        };
        builder.add_tag(start..cursor, kind);
    }
    add_text(builder, cursor..line.range.end);
}
