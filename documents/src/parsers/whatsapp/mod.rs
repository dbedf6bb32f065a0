//! WhatsApp export parser. Timestamps, names, attachments and system notices are preserved.
//!
//! Android writes `31.12.23, 21:41 - Ana: Hi` and iOS `[12/31/23, 9:41:05 PM] Ana: Hi`, with a
//! locale-dependent date format. A message may span several lines.

mod message;

use std::collections::HashSet;

use self::message::parse_message;
use super::lines::split_lines;
use super::timestamps::strip_timestamp;
use crate::error::DocumentError;
use crate::summary::SkipReason;
use crate::unit::{UnitBuilder, ends_sentence};

/// The number of leading lines that format detection examines.
const DETECTION_LINE_COUNT: usize = 1000;

/// A line that starts with a timestamp.
struct Header<'a> {
    /// `None` for a system notice.
    speaker: Option<&'a str>,
    body: &'a str,
}

/// Detects an export. Logs and diaries also have timestamps, but few lines with a speaker.
pub fn is_export(text: &str) -> bool {
    let lines =
        split_lines(text, 0..text.len()).take(DETECTION_LINE_COUNT).filter(|line| !line.is_empty());
    let headers = Vec::from_iter(lines.map(|line| parse_header(&text[line])));
    let speakers = Vec::from_iter(headers.iter().flatten().filter_map(|header| header.speaker));
    // Apart from the first one, which is about encryption, notices are rarely sentences.
    let is_prose = |header: &&Header<'_>| header.speaker.is_none() && ends_sentence(header.body);
    let prose_count = headers.iter().flatten().skip(1).filter(is_prose).count();
    let is_group = HashSet::<&&str>::from_iter(&speakers).len() > 2;
    headers.iter().take(3).any(Option::is_some)
        && speakers.len() > 2 * prose_count
        && (is_group || 2 * speakers.len() >= headers.iter().flatten().count())
}

pub fn parse_document(builder: &mut UnitBuilder<'_>) -> Result<(), DocumentError> {
    let text = builder.source();
    let mut has_header = text.trim().is_empty();
    let mut message = Some(0..0);
    for line in split_lines(text, 0..text.len()) {
        let Some(Header { speaker, body }) = parse_header(&text[line.clone()]) else {
            if let Some(message) = message.as_mut().filter(|_| !line.is_empty()) {
                message.end = line.end;
            }
            continue;
        };
        has_header = true;
        message.take().into_iter().for_each(|message| parse_message(builder, message));
        builder.start_turn(speaker.unwrap_or_default(), None);
        if speaker.is_none() {
            builder.skip_passage(SkipReason::Notice);
        }
        message = speaker.map(|_| line.end - body.len()..line.end);
    }
    message.into_iter().for_each(|message| parse_message(builder, message));
    if has_header { Ok(()) } else { Err(DocumentError::NotWhatsApp) }
}

fn parse_header(line: &str) -> Option<Header<'_>> {
    let body = strip_timestamp(line)?;
    let precedes_space =
        |&offset: &usize| body[offset + 1..].chars().next().is_none_or(char::is_whitespace);
    // A quoted colon, as in `Ana changed the subject to "Trip: Rome"`, ends no speaker name.
    let is_unquoted =
        |&offset: &usize| body[..offset].matches(['"', '“', '”', '„']).count().is_multiple_of(2);
    let mut colons = body.match_indices(':').map(|(offset, _)| offset);
    Some(match colons.find(precedes_space).filter(is_unquoted) {
        Some(colon) => Header { speaker: Some(&body[..colon]), body: &body[colon + 1..] },
        None => Header { speaker: None, body },
    })
}
