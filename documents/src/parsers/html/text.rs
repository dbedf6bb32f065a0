//! HTML text and its character references.

use std::ops::Range;

use html5gum::{Token, Tokenizer};

use super::elements::is_inline;
use crate::unit::{LineBreakKind, UnitBuilder};

const MAX_ENTITY_BYTES: usize = 33;

/// Parses the text in `range`, treating line breaks as spaces.
pub fn parse_lines(builder: &mut UnitBuilder<'_>, range: Range<usize>) {
    let mut start = range.start;
    for line in builder.source()[range].split_inclusive('\n') {
        if line.ends_with('\n') {
            parse_text(builder, start..start + line.trim_ascii_end().len());
            builder.add_line_break(LineBreakKind::Wrap);
        } else {
            parse_text(builder, start..start + line.len());
        }
        start += line.len();
    }
}

/// Parses the text in `range` and decodes its character references.
pub fn parse_text(builder: &mut UnitBuilder<'_>, range: Range<usize>) {
    let (source, mut start) = (&builder.source()[..range.end], range.start);
    for (offset, _) in source[range.start..].match_indices('&') {
        let remainder = &source[range.start + offset..];
        let is_name_byte = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'#';
        let name = remainder[1..].bytes().take(MAX_ENTITY_BYTES).take_while(is_name_byte);
        let length = 1 + name.count();
        let has_semicolon = remainder[length..].starts_with(';');
        let entity = &remainder[..length + usize::from(has_semicolon)];
        let decoded = Tokenizer::new(entity).find_map(|token| match token {
            Ok(Token::String(text)) => String::from_utf8(text.value.0).ok(),
            _ => None,
        });
        // Some references are valid without a semicolon, but "AT&T" has none.
        let is_reference = |it: &String| has_semicolon || it != entity && it.chars().count() == 1;
        let Some(decoded) = decoded.filter(is_reference) else { continue };
        builder.add_text(start..range.start + offset);
        start = range.start + offset + entity.len();
        builder.add_escape(start - entity.len()..start, &decoded);
    }
    builder.add_text(start..range.end);
}

/// Returns the text of `html` without tags, up to the first tag that is not inline.
pub fn extract_inline_text(html: &str) -> String {
    let mut pieces = html.split('<');
    let first = pieces.next();
    let rest = pieces.map_while(|piece| {
        let (tag, text) = piece.split_once('>')?;
        let name = tag.trim_start_matches('/').split_whitespace().next()?;
        is_inline(&name.to_ascii_lowercase()).then_some(text)
    });
    first.into_iter().chain(rest).collect()
}
