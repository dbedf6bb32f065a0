//! Scanning primitives for the span matchers.

use crate::text::words::is_word_character;

/// A position in a text at which a matcher is applied.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub prefix: &'a str,
    pub rest: &'a str,
}

impl Cursor<'_> {
    pub fn follows_digit(self) -> bool {
        self.prefix.ends_with(|last: char| last.is_ascii_digit())
    }

    pub fn follows_word(self) -> bool {
        self.prefix.ends_with(is_word_character)
    }

    /// Whether the cursor is at the start of the text, or after whitespace or an opening mark.
    pub fn starts_token(self) -> bool {
        !self.prefix.ends_with(|last: char| !last.is_whitespace() && !"(\"'".contains(last))
    }

    /// Whether the character at byte offset `length` of `rest` is not a word character.
    pub fn is_word_end(self, length: usize) -> bool {
        !self.rest[length..].starts_with(is_word_character)
    }
}

/// Whether `text` starts with a backslash and a quotation mark. The backslash is not a span, since
/// an escaped quotation is translated in its sentence.
pub fn starts_with_escaped_quote(text: &str) -> bool {
    text.strip_prefix('\\').is_some_and(|rest| rest.starts_with(['"', '\'']))
}

/// Returns the byte length of the longest prefix of `text` whose characters satisfy `predicate`.
pub fn measure_prefix(text: &str, predicate: impl Fn(char) -> bool) -> usize {
    text.len() - text.trim_start_matches(predicate).len()
}

/// The maximum number of bytes that a matcher scans, which keeps the total time linear.
pub const MAX_LOOKAHEAD_BYTES: usize = 512;

pub fn limit_lookahead(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_LOOKAHEAD_BYTES)]
}
