//! Parser for the inline markup that chat apps have in common: `*bold*`, `_italic_`, `~struck~`,
//! `||spoiler||`, `>!spoiler!<`, `[label](target)` and inline HTML tags.

use std::ops::Range;

use super::entity::EntityKind;
use crate::sorting::CompactSort;
use crate::text::words::{is_unspaced, is_word_character};

const INLINE_TAGS: &str =
    "a b code del em font i ins kbd mark s small span spoiler strike strong tg-spoiler tt u";
/// The characters besides whitespace after which `*`, `_` or `~` can open a pair.
const OPENING_CONTEXT: &str = "*_~|![(>\"'„“‘«»¿¡—，、。：";
/// The characters at the end of a URL that are not part of it.
const URL_TRAILERS: [char; 11] = ['*', '_', '~', '|', '.', ',', '!', '?', ')', '"', ']'];
/// The size limit for a tag or a link target, which keeps parsing linear.
const MAX_DELIMITER_BYTES: usize = 2048;
/// The limit for unclosed delimiters. Beyond it, the oldest one becomes text.
const MAX_DEPTH: usize = 32;

/// The byte ranges of an opening delimiter and of its closing delimiter.
pub struct DelimiterPair {
    pub open: Range<usize>,
    pub close: Range<usize>,
    pub kind: EntityKind,
}

#[derive(Clone, Copy, PartialEq)]
enum Delimiter<'a> {
    /// A run of `*`, `_` or `~`, which the same run closes.
    Emphasis(&'a str),
    /// A spoiler, with its closing delimiter.
    Spoiler(&'static str),
    Link,
    /// An HTML start tag, with its name.
    Tag(&'a str),
}

/// Returns the pairs in `text`, sorted by `open`. The sorted, disjoint `excluded` ranges, code and
/// URLs contain no delimiters.
pub fn parse_markup(text: &str, excluded: &[Range<usize>]) -> Vec<DelimiterPair> {
    let (mut pairs, mut stack) = (Vec::new(), Vec::<(Range<usize>, Delimiter<'_>)>::new());
    let (mut offset, mut last_word_offset, mut excluded) = (0, 0, excluded.iter().peekable());
    while let Some(character) = text[offset..].chars().next() {
        if let Some(range) = excluded.next_if(|range| range.start <= offset) {
            (last_word_offset, offset) = (range.start, range.end.max(offset));
            continue;
        }
        let limit = excluded.peek().map_or(text.len(), |range| range.start);
        let (before, rest) = (&text[..offset], &text[offset..limit]);
        let find_closer = |(index, (open, delimiter)): (usize, &(Range<usize>, Delimiter<'_>))| {
            let has_word = last_word_offset >= open.end;
            Some((index, delimiter.match_closer(&text[open.end..offset], has_word, rest)?))
        };
        offset += if character.is_alphanumeric() {
            last_word_offset = offset;
            character.len_utf8()
        } else if let Some((index, length)) = stack.iter().enumerate().rev().find_map(find_closer) {
            let (open, delimiter) = stack.remove(index);
            let kind = delimiter.get_kind(&text[open.clone()]);
            pairs.push(DelimiterPair { open, close: offset..offset + length, kind });
            length
        } else if let Some((delimiter, length)) = match_opener(before, rest) {
            stack.drain(..stack.len().saturating_sub(MAX_DEPTH - 1));
            stack.push((offset..offset + length, delimiter));
            length
        } else if let Some(length) = match_literal(before, rest) {
            last_word_offset = offset;
            length
        } else {
            match character {
                '\n' => stack.retain(|(open, _)| open.len() > 1),
                ']' => drop(stack.pop_if(|(_, delimiter)| *delimiter == Delimiter::Link)),
                _ => {}
            }
            character.len_utf8()
        };
    }
    pairs.compact_sort_by_key(|pair| pair.open.start);
    pairs
}

/// Returns the opening delimiter at the start of `rest`, with its byte length.
fn match_opener<'a>(before: &str, rest: &'a str) -> Option<(Delimiter<'a>, usize)> {
    match *rest.as_bytes() {
        [b'|', b'|', ..] => Some((Delimiter::Spoiler("||"), 2)),
        [b'>', b'!', ..] => Some((Delimiter::Spoiler("!<"), 2)),
        [b'!', b'[', ..] => Some((Delimiter::Link, 2)),
        [b'[', ..] => Some((Delimiter::Link, 1)),
        [b'<', ..] => {
            let content = &rest[1..rest.floor_char_boundary(MAX_DELIMITER_BYTES)];
            let end = content.find(['<', '>']).filter(|&end| content[end..].starts_with('>'))?;
            let name = content[..end].split(' ').next()?;
            let is_inline = INLINE_TAGS.split(' ').any(|known| known.eq_ignore_ascii_case(name));
            is_inline.then_some((Delimiter::Tag(name), end + 2))
        }
        [symbol @ (b'*' | b'_' | b'~'), ..] if !before.ends_with(char::from(symbol)) => {
            let (run, after) = split_run(rest, char::from(symbol));
            // After a letter of an unspaced script, a single `~` lengthens the syllable.
            let can_open = before.chars().next_back().is_none_or(|last| {
                last.is_whitespace()
                    || OPENING_CONTEXT.contains(last)
                    || is_unspaced(last) && run != "~"
            });
            // `__init__` and `__fr__` are identifiers.
            let is_identifier = run == "__"
                && after
                    .trim_start_matches(|next: char| next.is_ascii_lowercase())
                    .starts_with(run);
            // In `*_*`, the underscore is part of an emoticon.
            let is_emoticon = run == "_"
                && after
                    .starts_with(|next: char| !next.is_alphanumeric() && before.ends_with(next));
            (can_open && !is_identifier && !is_emoticon && !after.starts_with(char::is_whitespace))
                .then_some((Delimiter::Emphasis(run), run.len()))
        }
        _ => None,
    }
}

/// Returns the byte length of an escape sequence, code span or URL at the start of `rest`.
fn match_literal(before: &str, rest: &str) -> Option<usize> {
    if let Some(escaped) = rest.strip_prefix('\\') {
        escaped.starts_with(|first: char| first.is_ascii_punctuation()).then_some(2)
    } else if rest.starts_with("://") {
        let end = rest.find(|next: char| next.is_whitespace() || "<]".contains(next));
        Some(rest[..end.unwrap_or(rest.len())].trim_end_matches(URL_TRAILERS).len())
    } else if rest.starts_with('`') && !before.ends_with(is_word_character) {
        let (run, after) = split_run(rest, '`');
        Some(after.find(run).map_or(run.len(), |length| length + 2 * run.len()))
    } else {
        None
    }
}

/// Splits `text` after its leading repetitions of `symbol`.
fn split_run(text: &str, symbol: char) -> (&str, &str) {
    text.split_at(text.len() - text.trim_start_matches(symbol).len())
}

impl Delimiter<'_> {
    /// Returns the byte length of the closing delimiter at the start of `rest`. `content` is the
    /// text since the opening delimiter, and `has_word` whether it has a letter or digit.
    fn match_closer(self, content: &str, has_word: bool, rest: &str) -> Option<usize> {
        match self {
            Self::Emphasis(run) => {
                let after = rest.strip_prefix(run)?;
                let is_inside_word = run != "**" && after.starts_with(is_word_character);
                let is_valid = has_word && !content.ends_with(char::is_whitespace);
                (is_valid && !is_inside_word).then_some(run.len())
            }
            Self::Spoiler(closer) => {
                (rest.starts_with(closer) && !content.trim_end().is_empty()).then_some(closer.len())
            }
            Self::Link => {
                let target = rest.strip_prefix("](").filter(|_| has_word)?;
                let mut depth = 1;
                let end = target.bytes().take(MAX_DELIMITER_BYTES).position(|byte| {
                    depth += i32::from(byte == b'(') - i32::from(byte == b')');
                    depth == 0
                })?;
                (!target[..end].contains('\n')).then_some(end + "]()".len())
            }
            Self::Tag(name) => {
                let (actual, after) = rest.strip_prefix("</")?.split_at_checked(name.len())?;
                (has_word && actual.eq_ignore_ascii_case(name) && after.starts_with('>'))
                    .then_some(name.len() + "</>".len())
            }
        }
    }

    fn get_kind(self, open: &str) -> EntityKind {
        match self {
            Self::Emphasis(run) if run.starts_with('~') => EntityKind::Strikethrough,
            Self::Emphasis(_) | Self::Link => EntityKind::Style,
            Self::Spoiler(_) => EntityKind::Spoiler,
            Self::Tag(name) => EntityKind::from_tag(name, open),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_markup_finds_only_paired_delimiters() {
        #[rustfmt::skip]
        let cases: [(&str, &[&str]); 12] = [
            ("a *b* _c d_, ~e~ ~~f~~ ||g|| >!h!<", &["b", "c d", "e", "f", "g", "h"]),
            ("**a *b*** **Haus**tür", &["a *b*", "b", "Haus"]),
            ("[x] [a](https://b.org/c_(d)) ![e](f \"g\")", &["a", "e"]),
            ("<B>a</b> <a href=\"x\">b</a> <p>c</p> <i></i>", &["a", "b"]),
            ("*see https://a.org/_b_/~c~d*", &["see https://a.org/_b_/~c~d"]),
            ("||a\nb|| *c\nd*", &["a\nb"]),
            ("我**喜欢**茶，好~好~", &["喜欢"]),
            ("`*a*` \\*b\\* ```\n||c||\n```", &[]),
            ("2*3*4, a * b * c, Lehrer*innen und Schüler*innen", &[]),
            ("snake_case_name __init__ __fr__", &[]),
            ("-_- hi -_- *_* ¯\\_(ツ)_/¯", &[]),
            ("~5 or ~10, a || b, * c\n* d", &[]),
        ];
        for (text, expected) in cases {
            let pairs = parse_markup(text, &[]);
            let actual = pairs.iter().map(|pair| &text[pair.open.end..pair.close.start]);
            assert_eq!(Vec::from_iter(actual), expected, "{text}");
        }
    }
}
