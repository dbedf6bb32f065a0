//! Detection of protected spans: substrings that the translation must preserve byte for byte.

mod addresses;
mod cursor;
mod delimiters;
mod streets;
mod symbols;
mod technical;
mod unknown;

use std::ops::Range;

use self::cursor::{Cursor, MAX_LOOKAHEAD_BYTES, limit_lookahead, measure_prefix};
use self::unknown::UnknownRanges;
use super::normalization::characters::normalize_characters;
use super::vocabulary::VocabularyLookup;
use super::words::{is_cased, is_line_break, is_word_character};
use crate::sorting::CompactSort;

/// A byte range of a message that the model must not rewrite.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    pub range: Range<usize>,
    pub kind: SpanKind,
}

/// The grammatical function of a span, which determines how it is passed to the model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SpanKind {
    /// A span without grammatical function, such as an emoji. It is never passed to the model.
    Symbol,
    /// A span that can function as a noun, such as a link, mention or inline code.
    InlineEntity,
    /// A number. The model may localize its format, but must preserve its value.
    Number,
    /// A glossary term, with its translation.
    Term(String),
    /// A personal name. The model may inflect or transliterate it, but must not translate it.
    Name,
    /// Syntax between texts that are translated separately, such as the pipe between table cells.
    Delimiter,
}

/// Returns the byte length of the match at the cursor, if any.
type Matcher = fn(Cursor<'_>) -> Option<usize>;

/// In order of precedence.
const MATCHERS: [(Matcher, SpanKind); 16] = [
    (technical::match_code, SpanKind::InlineEntity),
    (addresses::match_hardware_address, SpanKind::InlineEntity),
    (symbols::match_emoji, SpanKind::Symbol),
    (symbols::match_shortcode, SpanKind::Symbol),
    (symbols::match_emoticon, SpanKind::Symbol),
    (streets::match_street_address, SpanKind::InlineEntity),
    (technical::match_tag, SpanKind::InlineEntity),
    (technical::match_format_specifier, SpanKind::InlineEntity),
    (technical::match_template_field, SpanKind::InlineEntity),
    (addresses::match_handle, SpanKind::InlineEntity),
    (technical::match_path, SpanKind::InlineEntity),
    (technical::match_identifier, SpanKind::InlineEntity),
    (addresses::match_long_number, SpanKind::InlineEntity),
    (delimiters::match_delimiter, SpanKind::Delimiter),
    (symbols::match_markup, SpanKind::Symbol),
    (symbols::match_symbol, SpanKind::Symbol),
];

/// Adds the pattern matches in `text` to the caller's `spans`. The result is sorted and disjoint.
pub fn find_spans(text: &str, mut spans: Vec<Span>) -> Vec<Span> {
    let links = addresses::find_links(text);
    spans.extend(links.map(|range| Span { range, kind: SpanKind::InlineEntity }));
    apply_matchers(text, 0..text.len(), false, &mut spans);
    merge_spans(text, spans)
}

/// Appends the matches in `range` of `text` to `spans`. `is_branch` is true in an ICU branch.
fn apply_matchers(text: &str, range: Range<usize>, is_branch: bool, spans: &mut Vec<Span>) {
    let (mut prefix_start, mut start) = (range.start, range.start);
    while let Some(character) = text[start..range.end].chars().next() {
        let cursor = Cursor { prefix: &text[prefix_start..start], rest: &text[start..range.end] };
        if character == ' ' || character.is_alphabetic() && cursor.follows_word() {
            start += character.len_utf8();
        } else if let Some(argument) = delimiters::parse_branching_argument(cursor.rest) {
            let (offset, end) = (start, start + argument.length);
            for branch in argument.branches {
                spans.push(Span { range: start..offset + branch.start, kind: SpanKind::Delimiter });
                start = offset + branch.end;
                apply_matchers(text, offset + branch.start..start, true, spans);
            }
            spans.push(Span { range: start..end, kind: SpanKind::Delimiter });
            start = end;
        } else {
            let count_sign =
                (is_branch && character == '#').then_some((1, &SpanKind::InlineEntity));
            let mut matches =
                MATCHERS.iter().filter_map(|(matcher, kind)| Some((matcher(cursor)?, kind)));
            let Some((length, kind)) = matches.next().or(count_sign) else {
                start += character.len_utf8();
                continue;
            };
            spans.push(Span { range: start..start + length, kind: kind.clone() });
            start += length;
            prefix_start = if *kind == SpanKind::Delimiter { start } else { prefix_start };
        }
    }
}

/// Adds the words and symbols of `text` that `vocabulary` cannot encode to the sorted `spans`.
/// Returns whether there is such a word.
pub fn add_unknown_spans(
    text: &str,
    spans: &mut Vec<Span>,
    vocabulary: &dyn VocabularyLookup,
) -> bool {
    let mut unknown = UnknownRanges::default();
    iter_gaps(spans, 0..text.len()).for_each(|gap| unknown.scan_range(text, gap, vocabulary));
    let has_unknown_words = !unknown.words.is_empty();
    let create_spans = |ranges: Vec<_>, kind: SpanKind| {
        ranges.into_iter().map(move |range| Span { range, kind: kind.clone() })
    };
    let (terms, mut opaque): (Vec<_>, Vec<_>) = spans.drain(..).partition(Span::is_term);
    opaque.extend(create_spans(unknown.words, SpanKind::InlineEntity));
    opaque.extend(create_spans(unknown.symbols, SpanKind::Symbol));
    *spans = merge_spans(text, opaque);
    insert_spans(spans, terms);
    insert_spans(spans, create_spans(unknown.amounts, SpanKind::Number));
    has_unknown_words
}

/// Inserts into the sorted `spans` those of the disjoint `candidates` that overlap none of them.
pub fn insert_spans(spans: &mut Vec<Span>, candidates: impl IntoIterator<Item = Span>) {
    let is_free = |span: &Span| find_overlapping_spans(spans, &span.range).is_empty();
    let accepted = Vec::from_iter(candidates.into_iter().filter(is_free));
    spans.extend(accepted);
    spans.compact_sort_by_key(|span| span.range.start);
}

/// Sorts `spans`, and merges those that overlap or are adjacent on one line.
fn merge_spans(text: &str, mut spans: Vec<Span>) -> Vec<Span> {
    // Trim whitespace, because a sentence boundary may be located in it.
    for Span { range, .. } in &mut spans {
        let start = range.end - text[range.clone()].trim_start().len();
        *range = start..start + text[range.clone()].trim().len();
    }
    spans.retain(|span| !span.range.is_empty());
    for span in spans.iter_mut().filter(|span| span.kind != SpanKind::Delimiter) {
        extend_over_operands(text, span);
    }
    spans.compact_sort_by_key(|span| (span.range.start, span.range.end));
    let mut merged: Vec<Span> = Vec::with_capacity(spans.len());
    for span in spans {
        match merged.last_mut() {
            Some(last) if should_merge(text, last, &span) => {
                last.range.end = last.range.end.max(span.range.end);
                if span.kind == SpanKind::InlineEntity || last.kind == SpanKind::Delimiter {
                    last.kind = SpanKind::InlineEntity;
                }
            }
            _ => merged.push(span),
        }
    }
    for span in &mut merged {
        // An entity adjacent to a word, like the tag in `<br>line`, cannot function as a noun.
        let before = &text[..span.range.start];
        let follows_escape = delimiters::ESCAPES.iter().any(|escape| before.ends_with(escape));
        let is_adjacent_to_word = before.ends_with(is_word_character) && !follows_escape
            || text[span.range.end..].starts_with(|next: char| is_cased(next) || next.is_numeric());
        if span.kind == SpanKind::InlineEntity && is_adjacent_to_word {
            span.kind = SpanKind::Symbol;
        }
    }
    merged
}

/// Extends a `span` between two numbers, as in `3*4`, over both. Removing it would join them.
fn extend_over_operands(text: &str, span: &mut Span) {
    let (before, after) = (&text[..span.range.start], limit_lookahead(&text[span.range.end..]));
    if before.ends_with(char::is_numeric) && after.starts_with(char::is_numeric) {
        let is_numeric = |character: char| character.is_numeric() || ".,".contains(character);
        let before =
            &before[before.ceil_char_boundary(before.len().saturating_sub(MAX_LOOKAHEAD_BYTES))..];
        let first =
            before[before.trim_end_matches(is_numeric).len()..].trim_start_matches(['.', ',']);
        let second = after[..measure_prefix(after, is_numeric)].trim_end_matches(['.', ',']);
        let range = span.range.start - first.len()..span.range.end + second.len();
        *span = Span { range, kind: SpanKind::InlineEntity };
    }
}

fn should_merge(text: &str, first: &Span, second: &Span) -> bool {
    if [first, second].iter().any(|span| span.kind == SpanKind::Delimiter) {
        return second.range.start < first.range.end;
    }
    if second.range.start <= first.range.end {
        return true;
    }
    let is_space = |character: char| character.is_whitespace() && !is_line_break(character);
    first.kind == second.kind && text[first.range.end..second.range.start].chars().all(is_space)
}

/// Returns `text` with its characters normalized, and each span replaced by a space.
pub fn remove_spans(text: &str) -> String {
    let mut plain_text = String::with_capacity(text.len());
    for gap in iter_gaps(&find_spans(text, Vec::new()), 0..text.len()) {
        plain_text.extend((gap.start > 0).then_some(' '));
        plain_text.extend(normalize_characters(&text[gap]));
    }
    plain_text
}

/// Iterates over the parts of `range` that the sorted `spans` do not cover.
pub fn iter_gaps(spans: &[Span], range: Range<usize>) -> impl Iterator<Item = Range<usize>> + '_ {
    let starts = [range.start].into_iter().chain(spans.iter().map(|span| span.range.end));
    let ends = spans.iter().map(|span| span.range.start).chain([range.end]);
    starts.zip(ends).map(|(start, end)| start..end)
}

/// Returns the subslice of the sorted, disjoint `spans` that overlap `range`.
pub fn find_overlapping_spans<'a>(spans: &'a [Span], range: &Range<usize>) -> &'a [Span] {
    let spans = &spans[spans.partition_point(|span| span.range.end <= range.start)..];
    &spans[..spans.partition_point(|span| span.range.start < range.end)]
}

impl SpanKind {
    /// Whether the span is sentence content, which the output checks include.
    pub fn is_content(&self) -> bool {
        matches!(self, Self::Number | Self::Term(_) | Self::Name)
    }
}

impl Span {
    pub fn is_term(&self) -> bool {
        matches!(self.kind, SpanKind::Term(_))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find_span_texts(text: &str) -> Vec<&str> {
        find_spans(text, Vec::new()).into_iter().map(|span| &text[span.range]).collect()
    }

    #[test]
    fn find_spans_matches_each_pattern_completely() {
        #[rustfmt::skip]
        let spans = [
            "https://example.org/a_b?x=1&y=Z#top", "https://de.wikipedia.org/wiki/Köln_(Stadt)",
            "www.example.org", "example.com/a", "mailto:a@example.org", "erika.m+x@example.org",
            "@baker", "@a.b-c", "@ana@example.social", "#garden", "#größe", "<@&4242>", "<#C1|general>",
            "👩🏽‍🍳", "🇮🇹", "1️⃣", "❤️", "🏴󠁧󠁢󠁳󠁣󠁴󠁿", ":green_apple:", ":+1:", ":-)", ";)", ":D", ":'(", "xD", "<3", "^^",
            "¯\\_(ツ)_/¯", "o_O", "-_-", "(╯°□°)╯", "`git pull --rebase`", "``a ` b``", "```\nlet a;\n```",
            "{stadt}", "{{ user.name }}", "${HOME}", "$PATH", "%d", "%1$s", "%(name)s", "%.2f", "%@",
            "__fr__", "</s>", "<unk>", "&amp;", "snake_case", "main()", "report.pdf", "/usr/bin/env",
            "~/notes", "C:\\Users\\ben", "--force", "ABC-123", "A1B2C3", "v1.2.3", "192.168.0.1",
            "550e8400-e29b-41d4-a716-446655440000", "+49 30 123456", "(916) 921-2500", "0171/2345678",
            "00778800114400992211", "0042", "DE89 3704 0044 0532 0130 00", "m²", "→", "\u{7}",
            "example.shop", "config.ini", "SCAN.PDF", "src/main.rs", "getUserName", "12-34-AB",
            "ord-99812", "<%= name %>", "[[user]]", "[FIRST_NAME]", ":name", "12A", "C++", "C#",
            "https://example.org/{id}/x|y", "myapp://open/x.y", "ftp://x.y/z", "r/rust", "1.5→2",
            "AA:BB:CC:DD:EE:0F", "fe80::1ff:fe23", "@mia:example.net", "#room:example.org:8448",
            "!rust@lemmy.example", "!play", "@\u{2068}Mia Stern\u{2069}", "m(_ _)m", "d(^_^)b",
            "(╯°□°)╯︵ ┻━┻", "\\(^o^)/", "ヽ(´▽`)ノ", "(T_T)", "( ͡° ͜ʖ ͡°)", "ʕ•ᴥ•ʔ", "ಠ_ಠ", "o/",
            "Langen Straße 5",
            "Müllerstr. 12a", "Berliner Straße 3-5", "Karl-Marx-Allee 7", "221B Baker Street",
            "12 rue de la Paix", "Via della Spiga 5",
        ];
        for span in spans {
            for (before, after) in
                [("", ""), ("see ", " now"), ("See ", ", then go."), ("(so ", ".")]
            {
                let text = format!("{before}{span}{after}");
                assert_eq!(find_span_texts(&text), [span], "{text}");
            }
        }
    }

    #[test]
    fn ordinary_text_has_no_spans() {
        for text in [
            "At 7:10pm, or 19:10 Uhr: the 2nd show costs $24.50 (20% off)!",
            "Das ist z.B. ein 3-Zimmer-Haus, 50%ig sicher, und/oder 1.500,00 €.",
            "I'm home.Where are you? Note:Do it... 3 < 5 and 5 > 3, 21°C",
            "My iPhone [laughs] is from the mid-1990s, he/she said.Me too, AT 10:30AM",
            "Der Parkplatz 5 ist frei (ja) und Platz 3 (b), 2 Wege, Der Weg 4 km, w/o (a+b)",
            "From 1990-1995, 1.200.000 or 1 000 000 or 250000 people! Not 100000",
            "20h30, 22.00-23.00, № 5 (क्लिन एयर ऐक्ट) （意为“公民”） मैं घर पर हूँ|",
            "می\u{200C}خواهم بروم",
        ] {
            assert_eq!(find_span_texts(text), [""; 0], "{text}");
        }
    }

    #[test]
    fn identifier_excludes_attached_word() {
        assert_eq!(find_span_texts("Das M16-Gewehr, H5N1으로"), ["M16", "H5N1"]);
    }

    #[test]
    fn phone_number_excludes_following_time() {
        assert_eq!(find_span_texts("call +49 30 901820 7:15pm"), ["+49 30 901820"]);
    }

    #[test]
    fn spans_exclude_following_unspaced_text() {
        assert_eq!(
            find_span_texts("请看https://example.org/a谢谢@ben。"),
            ["https://example.org/a", "@ben"]
        );
    }
}
