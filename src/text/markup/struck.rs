//! Struck text, which is translated on a line of its own, apart from the words that correct it.

use std::ops::Range;

use super::offsets::MappedText;
use super::projection::TextPair;
use crate::language::Language;
use crate::sorting::CompactSort;
use crate::text::lexicon::Lexicon;
use crate::text::words::{is_word_character, split_words};

/// Struck text that [`extract_struck_text`] has moved. Offsets refer to the resulting text.
pub struct StruckRange {
    pub range: Range<usize>,
    /// The offset that it was removed from.
    pub offset: usize,
    /// The spaces before and after it that were removed with it. At most one is non-empty.
    spaces: [&'static str; 2],
}

/// Moves each of the sorted, disjoint `ranges` of `text` to a line of its own at the start.
pub fn extract_struck_text<'a>(
    text: &'a str,
    ranges: &[Range<usize>],
) -> (MappedText<'a>, Vec<StruckRange>) {
    let mut moved = MappedText::new(text);
    let copy_line = |range: &Range<usize>| {
        let line = moved.copy_range(range.clone());
        moved.insert_text("\n");
        line
    };
    let lines = Vec::from_iter(ranges.iter().map(copy_line));
    let (mut struck_ranges, mut cursor) = (Vec::new(), 0);
    for (original, range) in ranges.iter().zip(lines) {
        let spaces = match (&text[cursor..original.start], &text[original.end..]) {
            (_, after) if after.starts_with(' ') => ["", " "],
            (before, after) if before.ends_with(' ') && !after.starts_with(is_word_character) => {
                [" ", ""]
            }
            _ => ["", ""],
        };
        let offset = moved.copy_range(cursor..original.start - spaces[0].len()).end;
        cursor = original.end + spaces[1].len();
        struck_ranges.push(StruckRange { range, offset, spaces });
    }
    moved.copy_range(cursor..text.len());
    (moved, struck_ranges)
}

/// Returns the offset after the lines of `struck_ranges`.
pub fn get_body_start(struck_ranges: &[StruckRange]) -> usize {
    struck_ranges.last().map_or(0, |struck| struck.range.end + "\n".len())
}

/// Moves the translation of each of `struck_ranges` next to the translation of its adjacent word.
pub fn restore_struck_text<'a>(
    pair: TextPair<'a>,
    struck_ranges: &[StruckRange],
) -> MappedText<'a> {
    let insertions = struck_ranges
        .iter()
        .map(|struck| (pair.project_offset(struck.offset, struck.spaces[0].is_empty()), struck));
    let mut insertions = Vec::from_iter(insertions);
    insertions.compact_sort_by_key(|&(offset, _)| offset);
    let mut text = MappedText::new(pair.target);
    let mut cursor = pair.map_offset(get_body_start(struck_ranges));
    for (offset, StruckRange { range, spaces, .. }) in insertions {
        text.copy_range(cursor..offset);
        let follows_word = text.as_str().ends_with(is_word_character);
        text.insert_text(if follows_word { " " } else { spaces[0] });
        text.copy_range(pair.map_offset(range.start)..pair.map_offset(range.end));
        let precedes_word = pair.target[offset..].starts_with(is_word_character);
        text.insert_text(if precedes_word { " " } else { spaces[1] });
        cursor = offset;
    }
    text.copy_range(cursor..pair.target.len());
    text
}

/// The model capitalizes struck text as a sentence. If `source` starts in lowercase, this returns
/// its translation `target` with a leading function word of `language` in lowercase.
pub fn restore_initial_case(source: &str, target: &str, language: Language) -> String {
    let lexicon =
        Lexicon::for_language(language).filter(|_| source.starts_with(char::is_lowercase));
    // A single capital, as in the English "I", may be obligatory.
    let word = split_words(target).next().filter(|word| word.chars().count() > 1);
    match word.zip(lexicon) {
        Some((word, lexicon)) if lexicon.common_words.contains(&word.to_lowercase()) => {
            target.replacen(word, &word.to_lowercase(), 1)
        }
        _ => target.to_owned(),
    }
}
