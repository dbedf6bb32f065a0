//! Links, e-mail addresses, mentions, hashtags and phone numbers.

use std::ops::Range;

use linkify::{LinkFinder, LinkKind};

use super::cursor::{Cursor, limit_lookahead, measure_prefix};
use super::delimiters::ESCAPES;
use crate::text::normalization::characters::is_invisible;
use crate::text::words::{is_combining_mark, is_unspaced, is_word_character};

/// Top-level domains and file extensions. Other `word.word` text is two sentences without a space.
const KNOWN_EXTENSIONS: &str = "com org net edu gov int info biz io co app dev ai tv fm ly gg me xyz \
    shop store site online blog cloud tech wiki example eu de at ch uk us fr nl pt br ru cn jp kr \
    pl cz dk fi hu gr tr ua ca au nz mx ar pdf txt md csv tsv json jsonl xml html htm css doc docx \
    odt rtf tex xls xlsx ppt pptx epub zip rar tar gz iso dmg png jpg jpeg gif svg webp heic bmp \
    mov avi mkv wav ogg flac exe dll apk jar bin rs py js ts jsx tsx sh cpp java kt swift rb php \
    sql toml yml yaml ini cfg conf env lock log bak tmp";
/// Schemes whose links have no `//`.
const OPAQUE_SCHEMES: [&str; 6] = ["mailto:", "tel:", "sms:", "geo:", "magnet:", "spotify:"];
const HANDLE_PREFIXES: [&str; 5] = ["@", "#", "!", "u/", "r/"];
/// Characters that are excluded from the end of a link.
const TRAILING_PUNCTUATION: [char; 6] = ['.', ',', '!', '?', ')', '"'];
/// The minimum consecutive digits, and total digits in groups, of an identifier (not a quantity).
pub(super) const MIN_IDENTIFIER_DIGITS: usize = 5;
const MIN_GROUPED_DIGITS: usize = 7;

pub(super) fn find_links(text: &str) -> impl Iterator<Item = Range<usize>> + '_ {
    let mut finder = LinkFinder::new();
    finder.url_must_have_scheme(false);
    find_link_candidates(text).flat_map(move |mut candidate| {
        if ESCAPES.iter().any(|escape| text[candidate.clone()].starts_with(escape)) {
            candidate.start += 2;
        }
        let word = &text[candidate.clone()];
        let mut ranges = Vec::new();
        if OPAQUE_SCHEMES.iter().any(|scheme| word.len() > scheme.len() && word.starts_with(scheme))
        {
            ranges.push(0..word.trim_end_matches(TRAILING_PUNCTUATION).len());
        } else if word.contains("://") || word.contains('.') && limit_lookahead(word) == word {
            let is_link = |link: &linkify::Link<'_>| {
                *link.kind() == LinkKind::Email || is_unambiguous_link(link.as_str())
            };
            ranges.extend(finder.links(word).filter(is_link).map(|link| link.start()..link.end()));
            ranges.extend(find_nonstandard_link(word, &ranges));
        }
        ranges.into_iter().map(move |link| candidate.start + link.start..candidate.start + link.end)
    })
}

/// Finds a link with a scheme that `linkify` rejects or truncates, as at the braces of a template.
fn find_nonstandard_link(word: &str, standard_links: &[Range<usize>]) -> Option<Range<usize>> {
    let colon = word.find("://")?;
    let start = word[..colon].trim_end_matches(|letter: char| letter.is_ascii_alphanumeric()).len();
    let standard_link = standard_links.iter().find(|link| link.contains(&colon));
    let is_truncated =
        standard_link.is_none_or(|link| word[link.end..].starts_with(['{', '|', '^']));
    (start < colon && is_truncated)
        .then(|| start..word.trim_end_matches(TRAILING_PUNCTUATION).len())
}

/// Returns the maximal ranges that may contain a link. A range ends at whitespace, an escape, or a
/// character of an unspaced script that does not start a URL component.
fn find_link_candidates(text: &str) -> impl Iterator<Item = Range<usize>> + '_ {
    let mut characters = text.char_indices().peekable();
    std::iter::from_fn(move || {
        let is_delimiter = |character: char| {
            character.is_whitespace()
                || is_invisible(character)
                || "，。！？；：、（）「」".contains(character)
        };
        let (start, mut last) = characters
            .find(|&(_, character)| !is_delimiter(character) && !is_unspaced(character))?;
        while let Some((_, next)) = characters.next_if(|&(offset, next)| {
            !is_delimiter(next)
                && !ESCAPES.iter().any(|escape| text[offset..].starts_with(escape))
                && (!is_unspaced(next) || is_unspaced(last) || "/=#_".contains(last))
        }) {
            last = next;
        }
        Some(start..characters.peek().map_or(text.len(), |&(end, _)| end))
    })
}

fn is_unambiguous_link(link: &str) -> bool {
    link.contains(['/', ':'])
        || link.to_ascii_lowercase().starts_with("www.")
        || has_known_extension(link)
}

/// Whether `name` ends in one of `KNOWN_EXTENSIONS`, in lowercase or uppercase. A capitalized
/// extension is the start of a sentence instead.
pub(super) fn has_known_extension(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| {
        let matches_extension = |known: &str| {
            known == extension
                || known.eq_ignore_ascii_case(extension) && !extension.contains(char::is_lowercase)
        };
        KNOWN_EXTENSIONS.split(' ').any(matches_extension)
    })
}

/// Matches `@name`, `#topic`, `!command`, `u/name` or `r/topic`, with a Matrix or Mastodon server.
pub(super) fn match_handle(cursor: Cursor<'_>) -> Option<usize> {
    // WhatsApp encloses the display name in directional isolates.
    if cursor.rest.starts_with("@\u{2068}") {
        let end = limit_lookahead(cursor.rest).lines().next()?.find('\u{2069}')?;
        return Some(end + '\u{2069}'.len_utf8());
    }
    let name = HANDLE_PREFIXES.iter().find_map(|prefix| cursor.rest.strip_prefix(prefix));
    let is_terminator = cursor.rest.starts_with('!') && !cursor.starts_token();
    let name = name.filter(|_| !cursor.follows_word() && !is_terminator)?;
    let is_unspaced_name = name.starts_with(is_unspaced);
    let is_letter = |character: char| {
        is_word_character(character)
            || is_combining_mark(character)
            || character == '_'
            || is_unspaced_name && is_unspaced(character)
    };
    name.starts_with(is_letter).then(|| {
        let mut length = measure_prefix(name, |next| is_letter(next) || ".-@".contains(next));
        if let Some(server) = name[length..].strip_prefix(':').map(limit_lookahead) {
            let is_host = |next: char| next.is_ascii_alphanumeric() || ".-:".contains(next);
            let server =
                server[..measure_prefix(server, is_host)].trim_end_matches(['.', '-', ':']);
            length += if server.contains('.') { server.len() + 1 } else { 0 };
        }
        cursor.rest.len() - name.len() + name[..length].trim_end_matches(['.', '-', '@']).len()
    })
}

/// Matches a MAC or IPv6 address. At least three colons are required, to exclude times of day.
pub(super) fn match_hardware_address(cursor: Cursor<'_>) -> Option<usize> {
    let rest = limit_lookahead(cursor.rest);
    if cursor.follows_word() || !rest.starts_with(|first: char| first.is_ascii_hexdigit()) {
        return None;
    }
    let length = measure_prefix(rest, |next| next.is_ascii_hexdigit() || next == ':');
    let address = rest[..length].trim_end_matches(':');
    (address.matches(':').count() > 2 && cursor.is_word_end(address.len())).then_some(address.len())
}

/// Matches a phone number, account number, date or version number.
pub(super) fn match_long_number(cursor: Cursor<'_>) -> Option<usize> {
    let is_digit = |character: char| character.is_ascii_digit();
    let rest = limit_lookahead(cursor.rest);
    let is_digit_group = rest.starts_with('0')
        && measure_prefix(rest, is_digit) == 3
        && cursor.prefix.trim_end_matches(char::is_whitespace).ends_with(is_digit);
    let is_inside_token =
        is_digit_group || cursor.follows_word() || cursor.prefix.ends_with(['.', ',', ':']);
    if is_inside_token || !rest.trim_start_matches(['+', '(']).starts_with(is_digit) {
        return None;
    }
    let (mut end, mut digit_count, mut max_group_length) = (0, 0, 0);
    loop {
        let separator =
            &rest[end..][..measure_prefix(&rest[end..], |next| " +-./()".contains(next))];
        let group_length = measure_prefix(&rest[end + separator.len()..], is_digit);
        // Exclude a final group that starts another token, as in "7:15" or "550e84".
        let after = &rest[end + separator.len() + group_length..];
        let continues = end > 0 && after.starts_with(is_word_character)
            || after.strip_prefix([',', ':']).is_some_and(|after| after.starts_with(is_digit));
        let is_separator = separator.len() <= if separator.contains('.') { 1 } else { 3 };
        if group_length == 0 || continues || !is_separator {
            break;
        }
        end += separator.len() + group_length;
        digit_count += group_length;
        max_group_length = max_group_length.max(group_length);
    }
    let number = &rest[..end];
    let is_unclosed = number.starts_with('(') && !number.contains(')');
    let is_long = max_group_length >= MIN_IDENTIFIER_DIGITS
        || digit_count >= MIN_GROUPED_DIGITS
        || number.matches('.').count() > 1;
    let has_leading_zero =
        number.starts_with('0') && max_group_length > 2 && max_group_length == number.len();
    ((is_long && !is_quantity(number) || has_leading_zero) && !is_unclosed).then_some(end)
}

/// Whether `number` is an amount or a range, whose format a translation may change.
fn is_quantity(number: &str) -> bool {
    let is_grouped = |separator| {
        let mut lengths = number.split(separator).map(str::len);
        lengths.next().is_some_and(|first| first <= 3) && lengths.all(|length| length == 3)
    };
    let is_range = |(first, last): (&str, &str)| {
        let [first, last] = [first, last].map(str::trim);
        first.len() == last.len() && first.len() <= MIN_IDENTIFIER_DIGITS && first < last
    };
    let is_round = number.ends_with("00") && number.len() <= MIN_GROUPED_DIGITS;
    number.starts_with(|first| matches!(first, '1'..='9'))
        && (is_round
            || is_grouped('.')
            || is_grouped(' ') && number.ends_with("00")
            || number.split_once('-').is_some_and(is_range))
}
