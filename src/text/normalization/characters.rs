//! Replacement of look-alike apostrophes and invisible characters, which change the tokenization.

use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

use crate::text::words::is_unspaced;

/// Whether `character` controls only hyphenation, line breaking, joining or text direction.
pub fn is_invisible(character: char) -> bool {
    matches!(character, '\u{AD}' | '\u{34F}' | '\u{61C}' | '\u{200B}'..='\u{200F}'
        | '\u{202A}'..='\u{202E}' | '\u{2060}'..='\u{2069}' | '\u{FEFF}')
}

/// Returns the replacement for the character at byte `offset` of `text`, if it needs one.
pub fn get_replacement(text: &str, offset: usize) -> Option<&'static str> {
    let mut characters = text[offset..].chars();
    let character = characters.next()?;
    let (previous, next) = (text[..offset].chars().next_back(), characters.clone().next());
    let mut neighbors = previous.into_iter().chain(next);
    let is_between_letters = || {
        text[..offset].trim_end_matches(is_invisible).ends_with(char::is_alphabetic)
            && characters.as_str().trim_start_matches(is_invisible).starts_with(char::is_alphabetic)
    };
    match character {
        '‘' | '’' | '‚' | '‛' | '´' | 'ʼ' | 'ʹ' | '＇' | '᾽' | '΄' => Some("'"),
        // Elsewhere, these delimit code and denote feet or minutes.
        '`' | '′' if is_between_letters() => Some("'"),
        '|' if is_danda(&text[..offset], &text[offset + 1..]) => Some("।"),
        // This separates words in Thai, Khmer, Lao and Burmese.
        '\u{200B}' if neighbors.clone().any(is_unspaced) => None,
        // Joiners are part of the spelling in Persian and in Indic scripts.
        '\u{200C}' | '\u{200D}' if neighbors.any(can_join) => None,
        _ => is_invisible(character).then_some(""),
    }
}

/// Whether a pipe between `before` and `after` is typed for the full stop of an Indic script. A
/// table cell is shorter, or has spaces on both sides.
pub fn is_danda(before: &str, after: &str) -> bool {
    let is_indic = |character| matches!(character, '\u{900}'..='\u{B7F}');
    let is_line_end = after.is_empty() || after.starts_with(['\r', '\n']);
    let sentence = before.strip_suffix(' ').filter(|_| is_line_end).unwrap_or(before);
    sentence.ends_with(is_indic)
        && (is_line_end || after.starts_with(' '))
        && !before.starts_with(' ')
        && sentence
            .rsplit([' ', '|'])
            .next()
            .is_some_and(|word| sentence[..sentence.len() - word.len()].ends_with(' '))
}

fn can_join(character: char) -> bool {
    use GeneralCategory::{NonspacingMark, OtherLetter, SpacingMark};
    matches!(character.general_category(), OtherLetter | NonspacingMark | SpacingMark)
}

/// Iterates over the characters of `text` with their replacements applied.
pub fn normalize_characters(text: &str) -> impl Iterator<Item = char> + '_ {
    text.char_indices().filter_map(|(offset, character)| match get_replacement(text, offset) {
        Some(replacement) => replacement.chars().next(),
        None => Some(character),
    })
}

/// Returns the ASCII equivalent of a typographic quotation mark or dash.
pub fn get_ascii_punctuation(character: char) -> Option<&'static str> {
    match character {
        '“' | '”' | '„' | '‟' | '«' | '»' | '‹' | '›' | '「' | '」' | '『' | '』' => {
            Some("\"")
        }
        '\u{2010}'..='\u{2015}' | '−' => Some("-"),
        '‽' | '⁈' | '⁉' => Some("?!"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn apostrophes_are_unified_and_invisible_characters_removed() {
        for (text, expected) in [
            ("don´t isn`t can′t won‘t Itʼs", "don't isn't can't won't It's"),
            ("\u{FEFF}wa\u{AD}ter win\u{200B}dow Auf\u{200C}lage", "water window Auflage"),
            ("\u{200F}\u{2068}Mia\u{2069} \u{202B}שלום\u{202C}", "Mia שלום"),
        ] {
            assert_eq!(String::from_iter(normalize_characters(text)), expected);
        }
    }

    #[test]
    fn orthographic_joiners_and_primes_are_kept() {
        for text in ["می\u{200C}خواهم", "ශ්\u{200D}රී", "അവന്\u{200D} ", "ខ្ញុំ\u{200B}ទៅ", "5′ `a`"]
        {
            assert_eq!(String::from_iter(normalize_characters(text)), text);
        }
    }
}
