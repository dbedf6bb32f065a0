//! The parts of a cue's line: tags, dashes, a speaker label, a sound description and speech.

use std::ops::Range;

use super::cues::Cue;

/// Line prefixes that indicate a speaker change or lyrics.
const LINE_PREFIXES: [char; 6] = ['-', '–', '—', '>', '♪', '♫'];
const LINE_BREAKS: [&str; 4] = ["\\N", "<br>", "<br/>", "<br />"];
const ELLIPSES: [&str; 3] = ["...", "……", "…"];
const MAX_LABEL_BYTES: usize = 24;

/// What a capitalized label before a colon is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LabelKind {
    /// A speaker's name, which is not translated.
    Name,
    /// A speaker's role or a caption, such as "WARNING", which is translated separately.
    Caption,
    /// A part of the sentence, as in "Look: a boat".
    Speech,
}

/// One displayed line of a cue, or a label or sound description at its start.
#[derive(Clone)]
pub struct CueLine {
    pub range: Range<usize>,
    /// The text to translate, without the tags, dashes, names and notes around it.
    pub speech: Range<usize>,
    pub speaker: Range<usize>,
    /// Whether the line cannot continue the previous sentence.
    pub starts_sentence: bool,
    /// Whether the next line cannot continue it.
    pub is_complete: bool,
    pub cue: Cue,
}

impl CueLine {
    /// Finds the speech in `range` of `text`.
    pub fn new(text: &str, range: Range<usize>, cue: Cue) -> Self {
        let (mut speech, mut speaker, mut starts_sentence) = (&text[range.clone()], 0..0, false);
        loop {
            let rest = speech.trim_start_matches(LINE_PREFIXES);
            speech = if let Some(length) = get_tag_length(speech) {
                if let Some((_, name)) =
                    speech[..length].strip_prefix("<v").and_then(|it| it.split_once(' '))
                {
                    let tag_end = range.end - speech.len() + length;
                    (speaker, starts_sentence) = (tag_end - name.len()..tag_end - 1, true);
                }
                &speech[length..]
            } else if rest.len() < speech.len() && !rest.starts_with(char::is_numeric) {
                starts_sentence = true;
                rest
            } else if let Some(rest) = ELLIPSES.iter().find_map(|it| speech.strip_prefix(it)) {
                rest
            } else if let Some(rest) = speech.strip_prefix(is_padding) {
                rest
            } else {
                break;
            };
        }
        let start = range.end - speech.len();
        while let Some(rest) =
            speech.strip_suffix(|it| is_padding(it) || "♪♫".contains(it)).or(strip_last_tag(speech))
        {
            speech = rest;
        }
        let speech = start..start + speech.len();
        let is_complete = text[speech.end..range.end].contains(['♪', '♫']);
        Self { range, speech, speaker, starts_sentence, is_complete, cue }
    }

    /// Returns the capitalized words before a colon at the start of the speech.
    pub fn find_label<'a>(&self, text: &'a str) -> Option<&'a str> {
        let (label, suffix) = text[self.speech.clone()].split_once(':')?;
        let is_capitalized =
            |word: &str| word.starts_with(|first: char| first.is_uppercase() || first.is_numeric());
        let is_label = self.speaker.is_empty()
            && suffix.chars().next().is_none_or(|next| next.is_whitespace() || next == '<')
            && label.len() <= MAX_LABEL_BYTES
            && label.starts_with(char::is_uppercase)
            && label.split(' ').all(is_capitalized)
            && !label.contains(['<', '{', ',', '!', '?']);
        is_label.then_some(label)
    }

    /// Appends the line to `lines`, after its label and its sound description, if it has them.
    pub fn split_into(
        mut self,
        text: &str,
        classify_label: impl Fn(&str) -> LabelKind,
        lines: &mut Vec<Self>,
    ) {
        let label = self.find_label(text).map(|label| (label.len(), classify_label(label)));
        if let Some((length, kind)) = label.filter(|&(_, kind)| kind != LabelKind::Speech) {
            let label = self.speech.start..self.speech.start + length;
            let start = if kind == LabelKind::Name { label.end } else { label.start };
            lines.push(self.split_off_prefix(text, start..label.end));
            self.speaker = label;
        }
        let speech = &text[self.speech.clone()];
        if let Some(length) = speech.strip_prefix(['[', '(']).and_then(|it| it.find([']', ')'])) {
            let start = self.speech.start + 1;
            lines.push(self.split_off_prefix(text, start..start + length));
        }
        lines.extend((!self.range.is_empty()).then_some(self));
    }

    /// Removes and returns the line's start, up to the one-byte delimiter after `speech`.
    fn split_off_prefix(&mut self, text: &str, speech: Range<usize>) -> Self {
        let range = self.range.start..speech.end + 1;
        let rest = Self::new(text, range.end..self.range.end, self.cue);
        let prefix =
            Self { range, speech, starts_sentence: true, is_complete: true, ..self.clone() };
        (self.range, self.speech) = (rest.range, rest.speech);
        prefix
    }

    /// Returns the speech without a trailing ellipsis, if it has one.
    pub fn strip_ellipsis<'a>(&self, text: &'a str) -> Option<&'a str> {
        ELLIPSES.iter().find_map(|ellipsis| text[self.speech.clone()].strip_suffix(ellipsis))
    }

    pub fn has_leading_ellipsis(&self, text: &str) -> bool {
        ELLIPSES.iter().any(|ellipsis| text[self.range.start..self.speech.start].contains(ellipsis))
    }
}

/// Splits `range` of `text` at the line breaks that are written as markup.
pub fn split_at_breaks(text: &str, range: Range<usize>) -> Vec<Range<usize>> {
    let (mut ranges, mut start) = (Vec::new(), range.start);
    for (offset, _) in text[range.clone()].match_indices(['\\', '<']) {
        let rest = &text[range.start + offset..range.end];
        if let Some(line_break) = LINE_BREAKS.iter().find(|it| rest.starts_with(**it)) {
            ranges.push(start..range.start + offset);
            start = range.start + offset + line_break.len();
        }
    }
    ranges.push(start..range.end);
    ranges
}

/// Whether `character` is whitespace or a bidirectional control.
fn is_padding(character: char) -> bool {
    character.is_whitespace()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Returns the byte length of a leading tag such as `<i>`, `<00:01.000>` or `{\an8}`. A ruby
/// annotation is one tag, including its text.
pub fn get_tag_length(text: &str) -> Option<usize> {
    if let Some((annotation, rest)) = text.strip_prefix("<rt>").and_then(|it| it.split_once('<')) {
        let end_tag_length = if rest.starts_with("/rt>") { "</rt>".len() } else { 0 };
        return Some("<rt>".len() + annotation.len() + end_tag_length);
    }
    let end = if text.starts_with('<') { '>' } else { '}' };
    let content = text.strip_prefix(['<', '{'])?;
    let is_tag =
        content.starts_with(|first: char| first.is_ascii_alphanumeric() || "/\\".contains(first));
    let length = content.find(['<', '{', end])?;
    (is_tag && content[length..].starts_with(end)).then_some(length + 2)
}

fn strip_last_tag(text: &str) -> Option<&str> {
    let start = text.strip_suffix(['>', '}'])?.rfind(['<', '{'])?;
    (get_tag_length(&text[start..])? == text.len() - start).then_some(&text[..start])
}
