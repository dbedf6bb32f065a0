//! The cue structure of SubRip and WebVTT files.

use std::ops::Range;

use crate::error::DocumentError;
use crate::parsers::lines::split_lines;

#[derive(Clone, Copy, Default)]
pub struct Cue {
    /// The 1-based position in the file.
    pub number: usize,
    /// The times in seconds, or NaN if they are malformed.
    pub start: f32,
    pub end: f32,
}

/// Returns the range and the cue of each displayed line.
pub fn find_cue_lines(text: &str, is_vtt: bool) -> Result<Vec<(Range<usize>, Cue)>, DocumentError> {
    let is_timing_line = |line: &Range<usize>| parse_timing(&text[line.clone()]).is_some();
    let (mut displayed_lines, mut cue, mut is_displayed) =
        (Vec::<(Range<usize>, Cue)>::new(), Cue::default(), false);
    let mut lines = split_lines(text, 0..text.len());
    let mut follows_blank = false;
    while let Some(line) = lines.next() {
        let content = &text[line.clone()];
        let is_after_blank = std::mem::replace(&mut follows_blank, content.is_empty());
        if let Some([start, end]) = parse_timing(content) {
            (cue, is_displayed) = (Cue { number: cue.number + 1, start, end }, true);
        } else if !content.is_empty() {
            let next_non_empty = lines.clone().find(|next| !next.is_empty());
            let precedes_timing = next_non_empty.as_ref().is_some_and(is_timing_line);
            let has_text =
                displayed_lines.last().is_some_and(|(_, last)| last.number == cue.number);
            let opens_block = ["NOTE", "STYLE", "REGION"]
                .contains(&content.split([' ', '\t']).next().unwrap_or_default());
            let is_number = precedes_timing && content.bytes().all(|byte| byte.is_ascii_digit());
            let is_timing_next = lines.clone().next().as_ref().is_some_and(is_timing_line);
            let is_identifier =
                precedes_timing && (is_timing_next || has_text && !content.contains(' '));
            let is_other_block = is_vtt && is_after_blank && (opens_block || is_identifier);
            is_displayed &= !is_number && !is_other_block;
            displayed_lines.extend(is_displayed.then_some((line, cue)));
        }
    }
    let is_empty = text.trim().is_empty() || is_vtt && text.trim_start().starts_with("WEBVTT");
    if cue.number > 0 || is_empty { Ok(displayed_lines) } else { Err(DocumentError::NoCues) }
}

/// Returns the start and the end of a timing line, in seconds.
fn parse_timing(line: &str) -> Option<[f32; 2]> {
    let parse_time = |text: &str| {
        let is_time =
            text.contains(':') && text.trim_start().starts_with(|it: char| it.is_ascii_digit());
        let time = text.split_whitespace().next().filter(|_| is_time)?.replace(',', ".");
        let fields = time.split(':').take(3).map(|field| field.parse().unwrap_or(f32::NAN));
        fields.reduce(|total, field| 60.0 * total + field)
    };
    let (start, end) = line.split_once("-->")?;
    Some([parse_time(start)?, parse_time(end)?])
}
