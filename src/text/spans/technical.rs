//! Matchers for code, tags, format specifiers, paths and identifiers.

use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

use super::addresses::{MIN_IDENTIFIER_DIGITS, has_known_extension};
use super::cursor::{Cursor, limit_lookahead, measure_prefix};
use crate::text::normalization::characters::is_invisible;
use crate::text::words::{is_cased, is_word_character};

const FENCE: &str = "```";
/// Template delimiters other than braces.
const TEMPLATE_BRACKETS: [(&str, &str); 3] = [("<%", "%>"), ("<?", "?>"), ("[[", "]]")];
/// An uppercase word with at least this many digits is an identifier, as is the form `12A`.
const MIN_SERIAL_DIGITS: usize = 3;
/// A word with more characters is treated as an identifier.
const MAX_WORD_LENGTH: usize = 80;

/// Matches text between equal backtick sequences. An unclosed fence extends to the end of input.
pub(super) fn match_code(cursor: Cursor<'_>) -> Option<usize> {
    let backtick_count = measure_prefix(cursor.rest, |next| next == '`');
    let (opening, rest) = cursor.rest.split_at(backtick_count);
    if opening.starts_with(FENCE) {
        return Some(rest.find(opening).map_or(cursor.rest.len(), |end| end + 2 * backtick_count));
    }
    // A backtick after a letter is a mistyped apostrophe.
    if backtick_count == 0
        || cursor.prefix.trim_end_matches(is_invisible).ends_with(is_word_character)
    {
        return None;
    }
    let end = rest.find(opening)?;
    (!rest[..end].contains("\n\n")).then_some(end + 2 * backtick_count)
}

/// Matches `<b>`, `</s>`, `<@123>` or `&amp;`.
pub(super) fn match_tag(cursor: Cursor<'_>) -> Option<usize> {
    if let Some(name) = cursor.rest.strip_prefix('&') {
        let length = measure_prefix(name, |next| next.is_ascii_alphanumeric() || next == '#');
        return (length > 1 && name[length..].starts_with(';')).then_some(length + 2);
    }
    let content = limit_lookahead(cursor.rest.strip_prefix('<')?);
    let end = content.find(['<', '>', '\n'])?;
    let has_tag_start =
        content.starts_with(|first: char| first.is_ascii_alphabetic() || "/@#:!|".contains(first));
    (has_tag_start && content[end..].starts_with('>')).then_some(end + 2)
}

/// Matches `{name}`, `{{name}}`, `${name}`, `$NAME` or a `printf` conversion.
pub(super) fn match_format_specifier(cursor: Cursor<'_>) -> Option<usize> {
    let rest = limit_lookahead(cursor.rest);
    let body = rest.strip_prefix(['$', '%', '#']).unwrap_or(rest);
    let sigil_length = rest.len() - body.len();
    if body.starts_with('{') {
        return Some(sigil_length + match_braces(body)?);
    }
    let length = match rest.as_bytes().first()? {
        b'$' if body.starts_with(|first: char| first.is_ascii_alphabetic()) => {
            measure_prefix(body, |next| next.is_ascii_alphanumeric() || next == '_')
        }
        b'%' if !cursor.follows_digit() => match_printf_conversion(body)?,
        _ => return None,
    };
    cursor.is_word_end(sigil_length + length).then_some(sigil_length + length)
}

/// Matches `<%= name %>`, `[[name]]`, `[NAME]` or `:name`.
pub(super) fn match_template_field(cursor: Cursor<'_>) -> Option<usize> {
    let rest = limit_lookahead(cursor.rest);
    if let Some((open, close)) = TEMPLATE_BRACKETS.iter().find(|(open, _)| rest.starts_with(open)) {
        let length = rest[open.len()..].lines().next()?.find(close)?;
        return Some(open.len() + length + close.len());
    }
    if let Some(name) = rest.strip_prefix('[') {
        let length = measure_prefix(name, |next| next.is_ascii_uppercase() || next == '_');
        let after = name[length..].strip_prefix(']')?;
        return (length > 1 && !after.starts_with('(')).then_some(length + 2);
    }
    let is_attached = cursor.prefix.ends_with(|last: char| !last.is_whitespace());
    let name = rest.strip_prefix(':').filter(|_| !is_attached)?;
    let length = measure_prefix(name, |next| next.is_ascii_lowercase() || next == '_');
    (length > 1 && cursor.is_word_end(length + 1)).then_some(length + 1)
}

fn match_braces(text: &str) -> Option<usize> {
    let mut depth = 0;
    let is_balanced = |character| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        depth == 0
    };
    text.lines().next()?.find(is_balanced).map(|end| end + 1)
}

/// Matches the text after the `%` in `%d`, `%1$s`, `%(name)s` or `%NAME%`.
fn match_printf_conversion(text: &str) -> Option<usize> {
    let variable_length = measure_prefix(text, |next| next.is_ascii_alphabetic() || next == '_');
    if variable_length > 1 && text[variable_length..].starts_with('%') {
        return Some(variable_length + 1);
    }
    let name_end = if text.starts_with('(') { text.find(')')? + 1 } else { 0 };
    let flags_end =
        name_end + measure_prefix(&text[name_end..], |next| "0123456789$.+-#lhz".contains(next));
    text[flags_end..].starts_with(|kind| "sdifuxXcegpvr@".contains(kind)).then_some(flags_end + 1)
}

/// Matches `/usr/bin`, `~/notes`, `C:\Users`, `/command` or `--option`.
pub(super) fn match_path(cursor: Cursor<'_>) -> Option<usize> {
    if !cursor.starts_token() {
        return None;
    }
    let drive = cursor.rest.get(1..3).filter(|&colon| colon == ":\\").map(|_| &cursor.rest[3..]);
    let prefixes = ["/", "~/", "./", "../", "--", "\\\\"];
    let name =
        drive.or_else(|| prefixes.iter().find_map(|prefix| cursor.rest.strip_prefix(prefix)))?;
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '.').then(|| {
        let length =
            measure_prefix(name, |next| is_word_character(next) || "/\\._-=~".contains(next));
        cursor.rest.len() - name.len() + name[..length].trim_end_matches('.').len()
    })
}

/// Matches a token that is not natural language: `snake_case`, `camelCase`, `main()`,
/// `src/main.rs`, `C++`, `ABC-123`, `A1B2`, `m²`.
pub(super) fn match_identifier(cursor: Cursor<'_>) -> Option<usize> {
    let rest = limit_lookahead(cursor.rest);
    let is_allowed =
        |character: char| is_cased(character) || character.is_numeric() || character == '_';
    if cursor.follows_word() || !rest.starts_with(is_allowed) {
        return None;
    }
    let mut end = measure_prefix(rest, is_allowed);
    while let Some(next) = ["-", ".", "::", "/"].iter().find_map(|infix| rest[end..].strip_prefix(infix))
&& next.starts_with(is_allowed)
// An uppercase letter after a period starts a new sentence with a missing space.
&& !(rest[end..].starts_with('.') && next.starts_with(char::is_uppercase))
    {
        if rest[end..].starts_with('-')
            && is_compound(&rest[..end], &next[..measure_prefix(next, is_allowed)])
        {
            break;
        }
        end = rest.len() - next.len() + measure_prefix(next, is_allowed);
    }
    if rest[end..].starts_with("()") || rest[end..].starts_with("++") {
        return Some(end + 2);
    }
    if end == 1 && rest.starts_with(char::is_uppercase) && rest[end..].starts_with('#') {
        return Some(end + 1);
    }
    // The lookahead limit may have truncated a long identifier.
    is_identifier(&rest[..end]).then(|| end + measure_prefix(&cursor.rest[end..], is_allowed))
}

/// Whether `code` and `word` form a compound such as "M16-Gewehr", whose `word` must be translated.
fn is_compound(code: &str, word: &str) -> bool {
    code.contains(char::is_numeric)
        && code.starts_with(char::is_uppercase)
        && !code.contains(char::is_lowercase)
        && word.len() > 3
        && word.chars().skip(1).all(char::is_lowercase)
}

fn is_identifier(word: &str) -> bool {
    // Most words are lowercase after their first letter, and match none of the rules below.
    if let [first, rest @ ..] = word.as_bytes()
        && first.is_ascii_alphabetic()
        && rest.len() < MAX_WORD_LENGTH
        && rest.iter().all(u8::is_ascii_lowercase)
    {
        return false;
    }
    let characters = || word.chars();
    let letter_then_digit = characters()
        .zip(characters().skip(1))
        .any(|(first, second)| first.is_ascii_alphabetic() && second.is_ascii_digit());
    let is_reference_code = word.split_once('-').is_some_and(|(letters, number)| {
        let digit_count = measure_prefix(number, |next| next.is_ascii_digit());
        letters.bytes().all(|byte| byte.is_ascii_uppercase()) && digit_count > 0
            || letters.bytes().all(|byte| byte.is_ascii_alphabetic())
                && digit_count >= MIN_IDENTIFIER_DIGITS
    });
    let digit_count = word.matches(char::is_numeric).count();
    let is_serial = word.is_ascii()
        && word.contains(char::is_uppercase)
        && !word.contains(char::is_lowercase)
        && (digit_count >= MIN_SERIAL_DIGITS || digit_count == 2 && word.len() == 3);
    let prefix_length = measure_prefix(word, |next| next.is_ascii_lowercase());
    let is_camel_case = prefix_length > 1
        && matches!(word.as_bytes()[prefix_length..], [b'A'..=b'Z', b'a'..=b'z', ..]);
    // The tokenizer's normalization would convert ² to 2 and ½ to 1⁄2.
    let has_special_digit = !word.is_ascii()
        && characters().any(|digit| digit.general_category() == GeneralCategory::OtherNumber);
    let is_control_token = word.len() > 4 && word.starts_with("__") && word.ends_with("__");
    let is_time = word.split_once('h').is_some_and(|(hour, minute)| {
        [hour, minute.trim_end_matches("min")].iter().all(|part| part.parse::<u8>().is_ok())
    });
    letter_then_digit && !is_time
        || is_reference_code
        || is_serial
        || is_camel_case
        || word.contains('/') && has_known_extension(word)
        || characters().count() > MAX_WORD_LENGTH
        || has_special_digit
        || is_control_token
        || word.contains("::")
        || word.trim_matches('_').contains('_')
}
