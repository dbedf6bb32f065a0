//! Syntax that separates independent texts: table cells, escaped line breaks and ICU branches.

use std::ops::Range;

use super::cursor::{Cursor, limit_lookahead, measure_prefix};
use crate::text::normalization::characters::is_danda;

/// Escape sequences for whitespace.
pub(super) const ESCAPES: [&str; 3] = ["\\n", "\\r", "\\t"];
const BRANCHING_FORMATS: [&str; 3] = ["plural", "select", "selectordinal"];
/// An ICU argument with more nested braces is not parsed.
const MAX_BRACE_DEPTH: usize = 8;

/// Matches an escape sequence for whitespace, or the pipes between table cells.
pub(super) fn match_delimiter(cursor: Cursor<'_>) -> Option<usize> {
    let escape = ESCAPES.iter().find(|escape| cursor.rest.starts_with(**escape));
    let length = escape.map_or_else(|| measure_prefix(cursor.rest, |next| next == '|'), |_| 2);
    let is_terminator = length == 1 && is_danda(cursor.prefix, &cursor.rest[1..]);
    (length > 0 && !is_terminator).then_some(length)
}

/// An ICU MessageFormat argument such as `{n, plural, one {# book} other {# books}}`.
pub(super) struct BranchingArgument {
    pub length: usize,
    /// The range of each branch's message, without its braces.
    pub branches: Vec<Range<usize>>,
}

/// Parses the branching argument at the start of `text`.
pub(super) fn parse_branching_argument(text: &str) -> Option<BranchingArgument> {
    let header = limit_lookahead(text.strip_prefix('{')?).split(['{', '}']).next()?;
    let format = header.split(',').nth(1)?.trim();
    if !BRANCHING_FORMATS.contains(&format) {
        return None;
    }
    let (mut branches, mut depth, mut start) = (Vec::new(), 0, 0);
    for (offset, brace) in text.match_indices(['{', '}']) {
        depth = if brace == "{" { depth + 1 } else { depth - 1 };
        match (brace, depth) {
            (_, 0) => return Some(BranchingArgument { length: offset + 1, branches }),
            ("{", 2) => start = offset + 1,
            ("}", 1) => branches.push(start..offset),
            _ if depth > MAX_BRACE_DEPTH => break,
            _ => {}
        }
    }
    None
}
