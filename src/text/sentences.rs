//! Sentence segmentation. It is required because M2M100 models translate only the first sentence.

use std::ops::Range;

use super::abbreviations::{get_first_word, get_last_word, is_abbreviation};
use super::lexicon::{Lexicon, WordSet};
use super::spans::{Span, SpanKind, find_overlapping_spans, find_spans};
use super::words::{
    compute_weighted_length, find_word_ranges, has_letters, is_line_break, is_unspaced,
};
use crate::language::Language;

/// Characters that end a sentence if whitespace follows.
const SPACED_TERMINATORS: &str = ".!?…؟۔։;";
/// Characters that end a sentence without following whitespace.
const UNSPACED_TERMINATORS: &str = "。！？｡।॥።፧។။";
const CLOSING_PUNCTUATION: &str = "\"')]}»«”“’‘」』）";
const CLAUSE_SEPARATORS: &str = ",;:–—，、；：،؛";
const MAX_BRACKET_CHARACTERS: usize = 30;
const BULLETS: &str = "-–—*+•‣◦·>#";

/// Whether `character` can end a sentence, in any script.
pub fn is_sentence_terminator(character: char) -> bool {
    SPACED_TERMINATORS.contains(character) || UNSPACED_TERMINATORS.contains(character)
}

/// Whether `character` can end a clause, such as a comma or colon.
pub fn is_clause_separator(character: char) -> bool {
    CLAUSE_SEPARATORS.contains(character)
}

/// Splits `text` at the translator's sentence boundaries, and omits sentences without letters.
///
/// ```
/// use sidetalk::internal::text::split_sentences;
/// let sentences = split_sentences("- Ask Dr. Lee. he knows", "en".parse()?);
/// assert_eq!(sentences, ["Ask Dr. Lee.", "he knows"]);
/// # Ok::<(), sidetalk::InvalidLanguage>(())
/// ```
pub fn split_sentences(text: &str, language: Language) -> Vec<&str> {
    let ranges = find_sentence_ranges(text, &find_spans(text, Vec::new()), language);
    ranges.into_iter().map(|range| &text[range]).filter(|text| has_letters(text)).collect()
}

/// Pairs the sentences of `source` and `target` in order. If their sentence counts differ, returns
/// the two whole texts as one pair.
pub fn align_sentences<'a>(
    source: &'a str,
    from: Language,
    target: &'a str,
    to: Language,
) -> Vec<(&'a str, &'a str)> {
    let (sources, targets) = (split_sentences(source, from), split_sentences(target, to));
    if sources.len() == targets.len() {
        sources.into_iter().zip(targets).collect()
    } else {
        vec![(source.trim(), target.trim())]
    }
}

fn find_span_at(spans: &[Span], offset: usize) -> Option<&Span> {
    find_overlapping_spans(spans, &(offset..offset + 1)).first()
}

/// Returns the byte range of each sentence. The text between ranges is layout: whitespace, list
/// markers, and leading or trailing symbols. No boundary is inside one of `spans`.
pub fn find_sentence_ranges(text: &str, spans: &[Span], language: Language) -> Vec<Range<usize>> {
    let lexicon = Lexicon::for_language(language);
    let mut ranges = Vec::new();
    let mut start = measure_list_marker(text);
    let mut offset = start;
    while let Some(character) = text[offset..].chars().next() {
        let mut next = offset + character.len_utf8();
        let (end, resume_offset) = if let Some(span) = find_span_at(spans, offset) {
            // The list marker may overlap the start of the span.
            start = if span.range.start < start { span.range.end } else { start };
            next = span.range.end;
            if is_after_final_colon(text, span) {
                ranges.extend(trim_layout(text, spans, start..offset));
                start = next;
            }
            (is_boundary_span(text, span, start, lexicon).then_some(next), next)
        } else if is_line_break(character) {
            (Some(offset), next + measure_list_marker(&text[next..]))
        } else if is_sentence_terminator(character) {
            while let Some(following) = text[next..].chars().next()
                && (is_sentence_terminator(following) || CLOSING_PUNCTUATION.contains(following))
                && find_span_at(spans, next).is_none()
            {
                next += following.len_utf8();
            }
            next += measure_spaced_quote(&text[next..]);
            let parts = [&text[start..offset], &text[offset..next], &text[next..]];
            (is_sentence_boundary(parts, language).then_some(next), next)
        } else {
            (None, next)
        };
        if let Some(end) = end {
            ranges.extend(trim_layout(text, spans, start..end));
            start = resume_offset;
        }
        offset = resume_offset;
    }
    ranges.extend(trim_layout(text, spans, start..text.len()));
    ranges
}

/// Returns the byte length of a space and a closing quote at the start of `text`, as in "Oui. »".
fn measure_spaced_quote(text: &str) -> usize {
    let quote = text.strip_prefix([' ', '\u{A0}', '\u{202F}']);
    let rest = quote.and_then(|quote| quote.strip_prefix(['»', '”', '"']));
    let rest = rest.map(|rest| rest.trim_start_matches(['"', '.']));
    let is_closing = |rest: &&str| rest.chars().next().is_none_or(|next| ", \r\n".contains(next));
    rest.filter(is_closing).map_or(0, |rest| text.len() - rest.len())
}

/// Returns the byte length of the leading indentation, bullets, numbers and checkboxes of `line`.
fn measure_list_marker(line: &str) -> usize {
    let mut rest = line.trim_start_matches(' ');
    loop {
        let end = rest.find(char::is_whitespace).unwrap_or(0);
        let marker = &rest[..end];
        let label = marker.strip_suffix(['.', ')']).unwrap_or_default().trim_start_matches('(');
        let is_number =
            (1..=3).contains(&label.len()) && label.bytes().all(|byte| byte.is_ascii_digit());
        let is_letter = label.len() == 1 && marker.ends_with(')') && has_letters(label);
        let is_bullet = end > 0 && marker.chars().all(|character| BULLETS.contains(character));
        let length =
            match ["[ ]", "[x]", "[X]"].iter().find(|checkbox| rest.starts_with(**checkbox)) {
                Some(checkbox) => checkbox.len(),
                None if is_number || is_letter || is_bullet => end,
                None => return line.len() - rest.len(),
            };
        rest = rest[length..].trim_start_matches(' ');
    }
}

/// Whether `span` is an entity that alone follows a colon, as in "Look here: example.org".
fn is_after_final_colon(text: &str, span: &Span) -> bool {
    let next = text[span.range.end..].trim_start_matches(' ').chars().next();
    span.kind == SpanKind::InlineEntity
        && text[..span.range.start].trim_end_matches(' ').ends_with([':', '：'])
        && next.is_none_or(|next| !next.is_alphanumeric() && !is_clause_separator(next))
}

/// Whether a sentence ends after `span`: a code block, a prefix such as the mention in "@ana
/// Look!", or an emoji that is used as a terminator.
fn is_boundary_span(text: &str, span: &Span, start: usize, lexicon: Option<&Lexicon>) -> bool {
    let after = text[span.range.end..].strip_prefix(' ').unwrap_or_default();
    let word = get_first_word(after);
    let is_capitalized =
        word.starts_with(char::is_uppercase) && !word.chars().skip(1).any(char::is_uppercase);
    let is_first = span.range.start <= start + 1 && !span.is_term();
    let is_not_proper_noun = |lexicon: &Lexicon| {
        let lowercase = word.to_lowercase();
        lexicon.common_words.contains(&lowercase)
            && !lexicon.capitalized_words.contains(&lowercase)
            && !lexicon.second_person.formal_if_capitalized.contains(&lowercase)
    };
    text[span.range.clone()].contains('\n')
        || is_capitalized
            && (is_first || span.kind == SpanKind::Symbol && lexicon.is_none_or(is_not_proper_noun))
}

fn is_sentence_boundary([before, punctuation, after]: [&str; 3], language: Language) -> bool {
    if is_in_brackets(before, punctuation, after) {
        return false;
    }
    let is_after_unspaced = before.ends_with(is_unspaced) && punctuation.starts_with(['?', '!']);
    if is_after_unspaced || punctuation.contains(|mark| UNSPACED_TERMINATORS.contains(mark)) {
        // A quotation is part of the sentence that reports it.
        let is_quotation = punctuation.ends_with(|last| CLOSING_PUNCTUATION.contains(last));
        return !is_quotation || before.contains(['：', ':']);
    }
    let word = get_last_word(before);
    let next = after.trim_start_matches(' ').chars().next();
    if after.starts_with(|next: char| next.is_alphanumeric() || next.is_ascii_punctuation()) {
        let parts = [word, punctuation, get_first_word(after)];
        return is_unspaced_boundary(parts, Lexicon::for_language(language));
    }
    let continues = next.is_some_and(|next| next.is_lowercase() || is_clause_separator(next));
    let is_ellipsis = punctuation.contains('…') || punctuation.contains("..");
    if punctuation.ends_with(|last| CLOSING_PUNCTUATION.contains(last)) {
        // In a script without letter case, a reporting clause may follow too.
        return !continues && next.is_none_or(|next| next.is_uppercase() || !next.is_alphabetic());
    }
    match punctuation {
        _ if is_ellipsis => !continues,
        // The semicolon is a question mark in Greek only.
        ";" => word.ends_with(|last| matches!(last, '\u{370}'..='\u{3FF}')),
        "." => !is_abbreviation(before, after.trim_start_matches(' '), language),
        _ => true,
    }
}

/// Whether `punctuation` is inside a short parenthesis or title, as in "the song (Help! Live)". A
/// parenthesis that starts the sentence or ends with a terminator has sentences of its own.
fn is_in_brackets(before: &str, punctuation: &str, after: &str) -> bool {
    let is_bracket = |character: char| "()（）《》".contains(character);
    let find_bracket = |&(_, character): &(usize, char)| is_bracket(character);
    let previous = before.char_indices().rev().take(MAX_BRACKET_CHARACTERS).find(find_bracket);
    let next = after.char_indices().take(MAX_BRACKET_CHARACTERS).find(find_bracket);
    let (Some((start, '(' | '（' | '《')), Some((end, ')' | '）' | '》'))) = (previous, next)
    else {
        return false;
    };
    has_letters(&before[..start])
        && !after[..end].ends_with(is_sentence_terminator)
        && !punctuation.contains(is_bracket)
}

/// Whether `punctuation` ends a sentence although no space precedes `next`, as in "ok.see you".
fn is_unspaced_boundary([word, punctuation, next]: [&str; 3], lexicon: Option<&Lexicon>) -> bool {
    let letter_count = word.chars().count();
    if letter_count < 2 || !next.starts_with(char::is_alphabetic) {
        return false;
    }
    if punctuation.ends_with(['?', '!']) {
        return true;
    }
    let is_listed = |word: &str, list: fn(&Lexicon) -> &WordSet| {
        lexicon.is_some_and(|lexicon| list(lexicon).contains(&word.to_lowercase()))
    };
    let is_word = next.len() > 1 || is_listed(next, |lexicon| &lexicon.capitalized_words);
    let is_capitalized = letter_count > 2
        && word.ends_with(char::is_lowercase)
        && next.starts_with(char::is_uppercase);
    let is_common = punctuation == "."
        && word.ends_with(char::is_alphabetic)
        && is_word
        && is_listed(next, |lexicon| &lexicon.common_words);
    (is_capitalized || is_common) && !is_listed(word, |lexicon| &lexicon.abbreviations)
}

/// Trims whitespace, symbols and code blocks from `range`. Returns `None` if nothing remains.
fn trim_layout(text: &str, spans: &[Span], mut range: Range<usize>) -> Option<Range<usize>> {
    let is_layout =
        |span: &&Span| span.kind == SpanKind::Symbol || text[span.range.clone()].contains('\n');
    loop {
        let part = text.get(range.clone())?;
        let start = range.end - part.trim_start().len();
        let end = range.start + part.trim_end().len();
        if start >= end {
            return None;
        }
        let [first, last] =
            [start, end - 1].map(|offset| find_span_at(spans, offset).filter(is_layout));
        let trimmed =
            first.map_or(start, |span| span.range.end)..last.map_or(end, |span| span.range.start);
        if trimmed == range {
            return Some(range);
        }
        range = trimmed;
    }
}

/// Splits `range` near its midpoint, preferring a clause boundary, then a word boundary, then a
/// character boundary. Returns `None` if `range` is a single span or character.
pub fn bisect_range(
    text: &str,
    spans: &[Span],
    range: Range<usize>,
) -> Option<[Option<Range<usize>>; 2]> {
    let part = &text[range.clone()];
    let is_outside_spans = |&offset: &usize| {
        let offset = range.start + offset;
        range.start < offset
            && find_span_at(spans, offset).is_none_or(|span| span.range.start == offset)
    };
    let distance = |offset: &usize| offset.abs_diff(part.len() / 2);
    let word_starts = || find_word_ranges(part).map(|word| word.start).filter(is_outside_spans);
    let after_space = |&offset: &usize| part[..offset].ends_with(char::is_whitespace);
    let is_central = |offset: &usize| distance(offset) <= part.len() / 3;
    let offsets = part.char_indices().map(|(offset, _)| offset);
    let boundary = find_clause_starts(part)
        .filter(is_outside_spans)
        .filter(is_central)
        .min_by_key(distance)
        .or_else(|| word_starts().filter(after_space).filter(is_central).min_by_key(distance))
        .or_else(|| word_starts().filter(is_central).min_by_key(distance))
        .or_else(|| offsets.filter(is_outside_spans).min_by_key(distance))?;
    let middle = range.start + boundary;
    Some([range.start..middle, middle..range.end].map(|half| trim_layout(text, spans, half)))
}

/// Returns the start offset of each clause except the first.
pub fn find_clause_starts(text: &str) -> impl Iterator<Item = usize> + '_ {
    text.match_indices(is_clause_separator).filter_map(|(offset, separator)| {
        let rest = &text[offset + separator.len()..];
        let is_separated = !separator.is_ascii() || rest.starts_with(' ');
        (is_separated && !rest.trim_start().is_empty())
            .then(|| text.len() - rest.trim_start().len())
    })
}

/// Splits `text` at the clause boundary nearest to its midpoint.
pub fn bisect_at_clause(text: &str) -> Option<[&str; 2]> {
    let middle = find_clause_starts(text).min_by_key(|offset| offset.abs_diff(text.len() / 2))?;
    let halves = [text[..middle].trim_end(), &text[middle..]];
    halves.iter().all(|half| compute_weighted_length(half) > 1.0).then_some(halves)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn split_sentences_handles_abbreviations_lists_and_spans() {
        let cases: [(&str, &str, &[&str]); 19] = [
            ("en", "I see 😀 Tom there 🙂 Do you?", &["I see 😀 Tom there", "Do you?"]),
            ("en", "i am here. where are you?ok", &["i am here.", "where are you?", "ok"]),
            ("en", "ok.i am home.the end!go", &["ok.", "i am home.", "the end!", "go"]),
            (
                "en",
                "Ask Mrs.Lee at 5 p.m or so...not now",
                &["Ask Mrs.Lee at 5 p.m or so...not now"],
            ),
            ("en", "Take plan B. Call J. Lee.", &["Take plan B.", "Call J. Lee."]),
            ("de", "Ich bin 25. Komm um 9. dann", &["Ich bin 25.", "Komm um 9.", "dann"]),
            ("de", "Vom 3. bis 5. Mai im 2. Haus.", &["Vom 3. bis 5. Mai im 2. Haus."]),
            ("en", "Done.Call me!! Now", &["Done.", "Call me!!", "Now"]),
            (
                "en",
                "Mr. J. Lee pays 3.50 at 5 p.m. today.",
                &["Mr. J. Lee pays 3.50 at 5 p.m. today."],
            ),
            ("en", "At 5 p.m. Bring tea.", &["At 5 p.m.", "Bring tea."]),
            ("en", "Well... maybe. \"Go!\" he said.", &["Well... maybe.", "\"Go!\" he said."]),
            ("en", "Buy:\r\n  - tea\n\n2) milk\n> [x] jam", &["Buy:", "tea", "milk", "jam"]),
            ("en", "😀 Hi!😀 See a.b/c. Bye 👋", &["Hi!", "See a.b/c.", "Bye"]),
            ("en", "Run ```\na. B\n``` and wait", &["Run", "and wait"]),
            (
                "de",
                "Am 3. Mai kommt z. B. Dr. Abt. Gut.",
                &["Am 3. Mai kommt z. B. Dr. Abt.", "Gut."],
            ),
            ("de", "Um 19:30. Bis dann", &["Um 19:30.", "Bis dann"]),
            ("zh", "你好。你在哪里？我到了", &["你好。", "你在哪里？", "我到了"]),
            ("hi", "मैं घर पर हूँ। तुम कहाँ हो?", &["मैं घर पर हूँ।", "तुम कहाँ हो?"]),
            ("el", "Πού είσαι; Έλα.", &["Πού είσαι;", "Έλα."]),
        ];
        for (language, text, expected) in cases {
            assert_eq!(split_sentences(text, language.parse().unwrap()), expected);
        }
    }

    #[test]
    fn languages_without_lexicon_are_split_only_at_sentence_ends() {
        for (language, sentences) in [
            ("cs", "Přijedu 5. května večer. |Čekej."),
            ("ca", "Diu : « Vine. » |\"Sí\", dic."),
            ("el", "Ήρθε ο κ. Νίκος. |Έλα."),
            ("sv", "Låten (Hjälp! Live) är bra. |(Jag är hemma. |Ring mig.)"),
            ("da", "Vi ses den 5. maj."),
            ("fi", "Tulen 5. toukokuuta."),
            ("tr", "Ofis 3. katta. |Doç. Ayşe orada."),
            ("pl", "Spotkajmy się np. jutro przy ul. Długiej. |Dobrze?"),
            ("pl", "jestem w domu. |zadzwoń"),
            ("sv", "Kom ca. klockan fem."),
            ("uk", "Живу на вул. Шевченка. |Приходь."),
            ("ro", "Dr. Popescu vine. |Bine."),
            ("id", "Saya di Jl. Sudirman."),
            ("hi", "डॉ. शर्मा आए हैं. |ठीक है."),
            ("ta", "சரி. |ஜான் எஃப். கென்னடி வந்தார்."),
            ("ar", "وصل د. أحمد. |شكرا"),
            ("ko", "네. |알겠습니다."),
            ("ka", "სახლში ვარ. |მოდი."),
            ("th", "ปี พ.ศ. 2560 ดร. สมชายมา"),
            ("zh", "你在哪里?|我到了!|快点来。"),
            ("ja", "「行くの?」と聞いた。|Yahoo!ニュースだ"),
        ] {
            let text = sentences.replace('|', "");
            let expected = Vec::from_iter(sentences.split('|').map(str::trim));
            assert_eq!(split_sentences(&text, language.parse().unwrap()), expected);
        }
    }
}
