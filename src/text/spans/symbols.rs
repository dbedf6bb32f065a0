//! Emoji, emoticons, markup and symbols.

use unicode_properties::{GeneralCategory, UnicodeEmoji, UnicodeGeneralCategory};
use unicode_segmentation::UnicodeSegmentation;

use super::cursor::{Cursor, limit_lookahead, measure_prefix, starts_with_escaped_quote};
use crate::text::normalization::characters::is_invisible;
use crate::text::words::{
    has_letters, is_combining_mark, is_ideograph, is_line_break, is_unspaced, is_word_character,
};

/// Emoticons that `match_sideways_emoticon` does not cover.
#[rustfmt::skip]
const EMOTICONS: [&str; 24] = [
    "¯\\_(ツ)_/¯", "</3", "<3", "^.^", "^-^", "^^", "-.-", ">_<", ">.<", "o_O", "O_o", "o.O", "T.T",
    "\\o/", "\\m/", "\\o", "o/", "xD", "XD", "B-)", "8-)", "orz", "uwu", "UwU",
];
const MARKUP_DELIMITERS: [char; 3] = ['*', '_', '~'];
/// The outlines of a kaomoji's face.
const FACE_OUTLINES: [(char, char); 4] = [('(', ')'), ('（', '）'), ('ʕ', 'ʔ'), ('༼', '༽')];
/// The maximum number of characters in a kaomoji's face, and in each arm.
const MAX_FACE_LENGTH: usize = 20;
const MAX_ARM_LENGTH: usize = 6;

pub(super) fn match_emoji(cursor: Cursor<'_>) -> Option<usize> {
    let mut characters = cursor.rest.chars();
    let is_emoji = match characters.next()? {
        '0'..='9' | '#' | '*' => matches!(characters.next(), Some('\u{FE0F}' | '\u{20E3}')),
        first => !first.is_ascii() && first.is_emoji_char(),
    };
    is_emoji.then(|| cursor.rest.graphemes(true).next().map(str::len))?
}

/// Matches an emoji shortcode such as `:green_apple:`.
pub(super) fn match_shortcode(cursor: Cursor<'_>) -> Option<usize> {
    let name = limit_lookahead(cursor.rest.strip_prefix(':')?);
    let length = measure_prefix(name, |next| next.is_ascii_alphanumeric() || "_+-".contains(next));
    let is_time = cursor.follows_digit();
    (length > 0 && !is_time && name[length..].starts_with(':')).then_some(length + 2)
}

pub(super) fn match_emoticon(cursor: Cursor<'_>) -> Option<usize> {
    let listed = EMOTICONS.iter().find(|emoticon| cursor.rest.starts_with(**emoticon));
    let length = listed.map(|emoticon| emoticon.len()).or_else(|| match_sideways_emoticon(cursor));
    let length = length.or_else(|| match_symmetric_face(cursor));
    match_kaomoji(cursor).or(length.filter(|&length| cursor.is_word_end(length)))
}

fn match_sideways_emoticon(cursor: Cursor<'_>) -> Option<usize> {
    let rest = limit_lookahead(cursor.rest);
    let after_eyes = rest.strip_prefix('>').unwrap_or(rest).strip_prefix([':', ';', '='])?;
    let after_nose = after_eyes.strip_prefix(['-', '\'', '^']).unwrap_or(after_eyes);
    // Directly after a word, the other mouth characters are ambiguous with punctuation.
    let mouths = if cursor.follows_word() { ")(DP" } else { ")(][DPpOoSsx3/\\|*$@" };
    let mouth = after_nose.chars().next().filter(|&mouth| mouths.contains(mouth))?;
    Some(rest.len() - after_nose.len() + measure_prefix(after_nose, |next| next == mouth))
}

/// Matches two equal eyes around a mouth, such as `-_-` or `ಠ_ಠ`.
fn match_symmetric_face(cursor: Cursor<'_>) -> Option<usize> {
    let eye = &cursor.rest[..cursor.rest.ceil_char_boundary(1)];
    let after = cursor.rest[eye.len()..].strip_prefix(['_', '‿', 'ω'])?.strip_prefix(eye)?;
    let is_eye = eye != "_" && !eye.starts_with(char::is_whitespace);
    (is_eye && !after.starts_with('_')).then_some(cursor.rest.len() - after.len())
}

/// Matches a kaomoji such as `d(^_^)b`: an outlined face without a word, and optional arms.
fn match_kaomoji(cursor: Cursor<'_>) -> Option<usize> {
    let is_opening = |character| FACE_OUTLINES.iter().any(|&(opening, _)| opening == character);
    let max_left_length = if cursor.starts_token() { MAX_ARM_LENGTH } else { 0 };
    let characters = cursor.rest.char_indices().take(max_left_length + 1);
    let (face_start, opening) = characters
        .take_while(|(_, next)| !next.is_whitespace())
        .find(|&(_, next)| is_opening(next))?;
    let &(_, closing) = FACE_OUTLINES.iter().find(|outline| outline.0 == opening)?;
    let inside = &cursor.rest[face_start + opening.len_utf8()..];
    let (face_length, _) =
        inside.char_indices().take(MAX_FACE_LENGTH).find(|&(_, next)| next == closing)?;
    if !is_arm(&cursor.rest[..face_start]) || !is_face(&inside[..face_length]) {
        return None;
    }
    let after = &inside[face_length + closing.len_utf8()..];
    let arm = &after[..measure_prefix(limit_lookahead(after), |next| !next.is_whitespace())];
    let arm = arm.trim_end_matches(['.', ',', '!', '?', ')', '。']);
    let has_arm = arm.chars().count() <= MAX_ARM_LENGTH && is_arm(arm);
    Some(cursor.rest.len() - after.len() + if has_arm { arm.len() } else { 0 })
}

fn is_face(text: &str) -> bool {
    let is_letter = |character: char| character.is_alphanumeric() || is_combining_mark(character);
    let is_feature =
        |character: char| !is_letter(character) && !" .,-+/?!%$€“”\"、，".contains(character);
    let is_word = |word: &str| word.len() > 1 && word.is_ascii() || word.chars().count() > 3;
    let characters = Vec::from_iter(text.chars());
    // Some faces consist of letters, such as `ಠ益ಠ`, or of punctuation, such as `-.-`.
    let has_eyes = characters.windows(3).any(|face| {
        let has_letter_eyes =
            is_word_character(face[0]) && !face[0].is_ascii() && is_unspaced(face[1]);
        face[0] == face[2] && face[0] != face[1] && (has_letter_eyes || !has_letters(text))
    });
    let has_features = text.matches(is_feature).count() >= 2 || text.contains('_');
    !text.contains(|character: char| is_line_break(character) || character.is_ascii_digit())
        && (has_eyes || has_features && !text.split(|character| !is_letter(character)).any(is_word))
}

/// Whether `text` has no word: it has at most one distinct letter, apart from katakana strokes.
fn is_arm(text: &str) -> bool {
    let is_stroke =
        |character| matches!(character, '\u{30A0}'..='\u{30FF}' | '\u{FF66}'..='\u{FF9F}' | '彡');
    let mut letters = text.chars().filter(|&letter| letter.is_alphanumeric() && !is_stroke(letter));
    let first = letters.next();
    letters.all(|letter| Some(letter) == first)
        && !first.is_some_and(is_ideograph)
        && !text.starts_with('(')
}

/// Matches the delimiters of `*bold*`, `_italic_` and `~~strikethrough~~`, if they are unpaired.
pub(super) fn match_markup(cursor: Cursor<'_>) -> Option<usize> {
    let length = measure_prefix(cursor.rest, |next| MARKUP_DELIMITERS.contains(&next));
    // Between letters, a delimiter is part of the word, as in "Lehrer*innen".
    (length > 0 && (!cursor.follows_word() || cursor.is_word_end(length))).then_some(length)
}

/// Matches a pictograph, or a character that the tokenizer would drop or normalize.
pub(super) fn match_symbol(cursor: Cursor<'_>) -> Option<usize> {
    let character = cursor.rest.chars().next()?;
    let is_symbol = match character {
        _ if character.is_whitespace() => false,
        _ if "°№".contains(character) || is_invisible(character) => false,
        _ if starts_with_escaped_quote(cursor.rest) => false,
        '\u{2190}'..='\u{21FF}' | '\u{FE30}'..='\u{FE4F}' | '^' | '\\' => true,
        _ if character.is_ascii() => character.is_control(),
        _ => matches!(
            character.general_category(),
            GeneralCategory::OtherSymbol
                | GeneralCategory::Control
                | GeneralCategory::Format
                | GeneralCategory::PrivateUse
                | GeneralCategory::Unassigned
        ),
    };
    is_symbol.then(|| cursor.rest.graphemes(true).next().map(str::len))?
}
