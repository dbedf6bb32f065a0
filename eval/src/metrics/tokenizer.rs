//! sacreBLEU-compatible tokenization for BLEU.

use std::ops::RangeInclusive;

use sidetalk::Language;

/// Characters that sacreBLEU's `zh` tokenizer isolates. The first range (punctuation and symbols)
/// replicates a bug: supplementary ideographs were intended, but scores depend on it.
const CHINESE_RANGES: [RangeInclusive<char>; 13] = [
    '\u{2001}'..='\u{2a6d}',
    '\u{2e80}'..='\u{2fdf}',
    '\u{2ff0}'..='\u{303f}',
    '\u{3100}'..='\u{312f}',
    '\u{31a0}'..='\u{31ef}',
    '\u{3200}'..='\u{4db5}',
    '\u{4e00}'..='\u{9fbb}',
    '\u{f900}'..='\u{fa2d}',
    '\u{fa30}'..='\u{fa6a}',
    '\u{fa70}'..='\u{fad9}',
    '\u{fe10}'..='\u{fe1f}',
    '\u{fe30}'..='\u{fe4f}',
    '\u{ff00}'..='\u{ffef}',
];

const MARKUP_REPLACEMENTS: [(&str, &str); 6] = [
    ("<skipped>", ""),
    ("-\n", ""),
    ("&quot;", "\""),
    ("&amp;", "&"),
    ("&lt;", "<"),
    ("&gt;", ">"),
];

/// A word tokenizer for BLEU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BleuTokenizer {
    /// sacreBLEU's `13a`: splits at whitespace and punctuation.
    Mteval13a,
    /// sacreBLEU's `zh`: additionally makes each Chinese character a token.
    Chinese,
    /// sacreBLEU's `char`, for other scripts without spaces.
    Characters,
}

impl BleuTokenizer {
    /// Returns the conventional tokenizer for `language`.
    pub fn for_language(language: Language) -> Self {
        match language.primary().as_str() {
            "zh" => Self::Chinese,
            "ja" | "km" | "lo" | "my" | "th" => Self::Characters,
            _ => Self::Mteval13a,
        }
    }

    pub(super) fn tokenize(self, text: &str) -> Vec<String> {
        let text = text.trim_end_matches(is_python_whitespace);
        let padded = match self {
            Self::Mteval13a => {
                let unescape =
                    |text: String, (markup, replacement)| text.replace(markup, replacement);
                pad_punctuation(&format!(
                    " {} ",
                    MARKUP_REPLACEMENTS.into_iter().fold(text.to_owned(), unescape)
                ))
            }
            Self::Chinese => {
                let is_chinese =
                    |character| CHINESE_RANGES.iter().any(|range| range.contains(&character));
                pad_punctuation(&pad_characters(
                    text.trim_start_matches(is_python_whitespace),
                    is_chinese,
                ))
            }
            Self::Characters => pad_characters(text, |_| true),
        };
        padded
            .split(is_python_whitespace)
            .filter(|word| !word.is_empty())
            .map(str::to_owned)
            .collect()
    }
}

/// Pads punctuation with spaces, except apostrophes, hyphens in words, and number separators.
fn pad_punctuation(text: &str) -> String {
    let is_digit = |character: char| character.is_ascii_digit();
    let is_period_or_comma = |character| matches!(character, '.' | ',');
    let text =
        pad_characters(text, |symbol| symbol.is_ascii_punctuation() && !"',-.".contains(symbol));
    let text = pad_pairs(&text, 1, |first, second| !is_digit(first) && is_period_or_comma(second));
    let text = pad_pairs(&text, 0, |first, second| is_period_or_comma(first) && !is_digit(second));
    pad_pairs(&text, 1, |first, second| is_digit(first) && second == '-')
}

fn pad_characters(text: &str, should_pad: impl Fn(char) -> bool) -> String {
    let mut padded = String::with_capacity(text.len());
    for character in text.chars() {
        if should_pad(character) {
            padded.extend([' ', character, ' ']);
        } else {
            padded.push(character);
        }
    }
    padded
}

/// Pads the character at `pad_index` (0 or 1) of each non-overlapping matching pair with spaces.
fn pad_pairs(text: &str, pad_index: usize, is_match: impl Fn(char, char) -> bool) -> String {
    let mut padded = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(first) = characters.next() {
        match characters.next_if(|&second| is_match(first, second)) {
            Some(second) if pad_index == 0 => padded.extend([' ', first, ' ', second]),
            Some(second) => padded.extend([first, ' ', second, ' ']),
            None => padded.push(first),
        }
    }
    padded
}

/// Matches Python's `str.isspace`: Unicode whitespace plus four ASCII separators.
pub(super) fn is_python_whitespace(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}
