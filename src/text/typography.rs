//! The punctuation and sentence spacing of the target language.
//!
//! M2M100's tokenizer normalizes full-width marks to ASCII, so the model cannot generate them.

use unicode_script::Script;

use super::detection::uses_script;
use super::spans::{find_overlapping_spans, find_spans};
use super::words::is_unspaced;
use crate::language::Language;

const FULL_WIDTH_MARKS: [(char, char); 8] = [
    (',', '，'),
    ('.', '。'),
    ('?', '？'),
    ('!', '！'),
    (':', '：'),
    (';', '；'),
    ('(', '（'),
    (')', '）'),
];
const JAPANESE_COMMA: char = '、';
const ARABIC_MARKS: [(char, char); 3] = [(',', '،'), (';', '؛'), ('?', '؟')];

/// Whether `language` has full-width punctuation, which needs no adjacent space.
fn is_full_width(language: Language) -> bool {
    matches!(language.primary().as_str(), "ja" | "yue" | "zh")
}

fn is_arabic_letter(character: char) -> bool {
    matches!(character, '\u{620}'..='\u{6FF}') && character.is_alphabetic()
}

/// Replaces the ASCII punctuation of the sentence `translation` with that of the language `to`.
/// Numbers, protected spans and text that is copied from `source` are unchanged.
pub fn localize_punctuation(translation: &str, source: &str, to: Language) -> String {
    let has_full_width = is_full_width(to) && translation.contains(is_unspaced);
    let marks: &[(char, char)] = match has_full_width {
        true => &FULL_WIDTH_MARKS,
        false if translation.contains(is_arabic_letter) && uses_script(to, Script::Arabic) => {
            &ARABIC_MARKS
        }
        false => return translation.to_owned(),
    };
    let is_japanese = to.primary().as_str() == "ja";
    let spans = find_spans(translation, Vec::new());
    let (mut text, mut converted_brackets, mut skips_space) = (String::new(), Vec::new(), false);
    for (offset, character) in translation.char_indices() {
        let (before, after) =
            (&translation[..offset], &translation[offset + character.len_utf8()..]);
        let mark = marks.iter().find(|&&(ascii, _)| ascii == character).filter(|_| {
            let is_prose = is_prose_mark(before, character, after, source)
                && find_overlapping_spans(&spans, &(offset..offset + 1)).is_empty();
            converted_brackets.extend((character == '(').then_some(is_prose));
            if character == ')' { converted_brackets.pop().unwrap_or(false) } else { is_prose }
        });
        match mark {
            Some(&(_, mark)) => {
                text.truncate(text.trim_end_matches(' ').len());
                text.push(if character == ',' && is_japanese { JAPANESE_COMMA } else { mark });
            }
            None if skips_space && character == ' ' => continue,
            None => text.push(character),
        }
        skips_space = has_full_width && mark.is_some();
    }
    text
}

/// Whether `mark` punctuates the sentence, and is not part of a number, an abbreviation, an
/// ellipsis or a literal from `source`.
fn is_prose_mark(before: &str, mark: char, after: &str, source: &str) -> bool {
    let (previous, next) = (before.chars().next_back(), after.chars().next());
    let neighbors = previous.zip(next);
    let is_in_number =
        neighbors.is_some_and(|(previous, next)| previous.is_numeric() && next.is_numeric());
    let is_copied = neighbors.is_some_and(|(previous, next)| {
        previous.is_alphanumeric()
            && next.is_alphanumeric()
            && source.contains(&String::from_iter([previous, mark, next]))
    });
    let is_full_stop = previous.is_some_and(is_unspaced) && next.is_none_or(|next| next == ' ');
    // A bracket after a space is set in the Latin style, which is common around Latin text.
    let is_spaced_bracket = mark == '(' && previous == Some(' ');
    !is_spaced_bracket && !is_in_number && !is_copied && (mark != '.' || is_full_stop)
}

/// Returns the whitespace between two translated sentences, given the source's `separator`.
pub fn localize_separator<'a>(previous: &str, separator: &'a str, to: Language) -> &'a str {
    match separator {
        " " if is_full_width(to) && previous.ends_with(['。', '？', '！', '，', '、']) => "",
        // In Thai and Lao, a space is the only mark of a sentence boundary.
        "" if !is_full_width(to) => " ",
        _ => separator,
    }
}

/// Returns the mark that ends a statement in `language`.
pub fn get_full_stop(language: Language) -> &'static str {
    match language.primary().as_str() {
        "lo" | "th" => "",
        "km" => "។",
        "my" => "။",
        _ if is_full_width(language) => "。",
        _ => ".",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_is_localized_outside_numbers_and_literals() {
        for (to, source, translation, expected) in [
            ("zh", "", "你好,你今天有时间吗?", "你好，你今天有时间吗？"),
            (
                "zh-Hant",
                "",
                "注意: 1,200.5元(含稅), 10:30到.",
                "注意：1,200.5元（含稅），10:30到。",
            ),
            ("ja-JP", "", "はい, 1,200円です.", "はい、1,200円です。"),
            ("ja", "", "えっと...本当?!", "えっと...本当？！"),
            ("zh", "", "看 https://a.org/?q=1,2 :)", "看 https://a.org/?q=1,2 :)"),
            ("zh", "Call f(x) on A;B", "对A;B调用f(x)!", "对A;B调用f(x)！"),
            ("zh", "", "OK, bye!", "OK, bye!"),
            ("ar", "", "مرحبا, هل معك 1,200 ?", "مرحبا، هل معك 1,200؟"),
            ("en", "", "Is it مرحبا, or 你好?", "Is it مرحبا, or 你好?"),
            ("th", "", "สวัสดี, ไหม?", "สวัสดี, ไหม?"),
        ] {
            assert_eq!(localize_punctuation(translation, source, to.parse().unwrap()), expected);
        }
    }

    #[test]
    fn sentences_are_spaced_for_the_target_language() {
        for (to, previous, separator, expected) in [
            ("zh", "你好。", " ", ""),
            ("zh", "你好", " ", " "),
            ("ja", "はい。", "\n", "\n"),
            ("th", "สวัสดี", "", " "),
            ("en", "Hello.", "", " "),
        ] {
            assert_eq!(localize_separator(previous, separator, to.parse().unwrap()), expected);
        }
    }
}
