//! Placeholder substitution in the source sentence, and restoration in its translation.
//!
//! For any model output, [`PreparedSentence::restore`] emits each span exactly once.

mod edges;
mod enclosures;
mod placement;
mod restore;
mod syntax;

use std::ops::Range;

use self::edges::Edges;
use self::enclosures::SeparatedSentence;
pub use self::syntax::format_placeholder;
use super::casing::{Casing, Truecaser, capitalize, is_single_content_word};
use super::lexicon::Lexicon;
use super::sentences::{is_clause_separator, is_sentence_terminator};
use super::spans::{Span, SpanKind, find_spans, insert_spans};
use super::values::find_number_ranges;
use super::vocabulary::VocabularyLookup;
use super::words::{
    find_word_ranges, has_letters, is_on_word_boundaries, is_word_character, split_lowercase_words,
};
use crate::language::Language;

/// The maximum number of words of a sentence that is also decoded as typed in the first attempt.
const MAX_SHORT_SENTENCE_WORDS: usize = 3;
const BRACKETS: [(char, char); 7] =
    [('(', ')'), ('[', ']'), ('<', '>'), ('"', '"'), ('\'', '\''), ('“', '”'), ('„', '“')];

/// Selects the form in which a sentence and its spans are passed to the model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PlaceholderMode {
    /// Replace inline entities by placeholders or, in a sentence without entities, replace emoji
    /// between words by commas. If `false`, both are removed from the input.
    pub replace_entities: bool,
    /// Replace numbers, names and glossary terms by placeholders instead of passing them literally.
    pub replace_numbers_and_terms: bool,
    /// Pass the text without truecasing and without an added terminator.
    pub as_typed: bool,
    /// Translate each text in brackets or quotation marks as a separate part.
    pub separate_enclosures: bool,
}

/// A truecased sentence, separated into text fragments and protected spans.
#[derive(Debug)]
pub struct PreparedSentence {
    /// The original text with glossary terms substituted: the output if nothing is translated.
    pub verbatim: String,
    /// The text before each span, followed by the text after the last span.
    fragments: Vec<String>,
    /// `fragments` before truecasing.
    typed_fragments: Vec<String>,
    spans: Vec<ProtectedSpan>,
    casing: Casing,
    edges: Edges,
    is_slang: bool,
    capitalize_first_word: bool,
}

#[derive(Debug)]
struct ProtectedSpan {
    /// The text that must appear in the translation.
    text: String,
    kind: SpanKind,
    /// Whether `text` can be passed to the model literally.
    is_encodable: bool,
    space_before: bool,
    space_after: bool,
    /// Whether the span attaches to the next word instead of the previous one.
    attaches_to_next: bool,
    can_replace_comma: bool,
}

impl PreparedSentence {
    /// Prepares `range` of `message`, which contains `spans`. `is_continuation` is true if `range`
    /// is a non-initial part of a sentence that was split for length.
    pub fn new(
        message: &str,
        range: Range<usize>,
        spans: &[Span],
        language: Language,
        is_continuation: bool,
        vocabulary: &dyn VocabularyLookup,
    ) -> Self {
        let (mut fragments, mut protected) = (Vec::new(), Vec::new());
        let mut start = range.start;
        for span in add_number_spans(message, &range, spans) {
            let extent = extend_over_brackets(message, &span, start..range.end);
            let neighbors = [&message[range.start..extent.start], &message[extent.end..range.end]];
            fragments.push(message[start..extent.start].to_owned());
            start = extent.end;
            protected.push(ProtectedSpan::new(&message[extent], span.kind, neighbors, vocabulary));
        }
        fragments.push(message[start..range.end].to_owned());

        let pairs = protected.iter().zip(&fragments[1..]);
        let verbatim =
            pairs.fold(fragments[0].clone(), |text, (span, after)| text + &span.text + after);

        let lexicon = Lexicon::for_language(language);
        let literals = protected.iter().map(|span| match span.kind {
            SpanKind::Name | SpanKind::Number => span.text.as_str(),
            _ => " ",
        });
        let joined = (literals.zip(&fragments[1..]))
            .fold(fragments[0].clone(), |text, (literal, after)| text + literal + after);
        let casing = Casing::detect(&joined, lexicon);
        let is_single_word = is_single_content_word(&joined, lexicon);
        // A rare lowercase word, such as "brb", is slang. With a period, the model misreads it.
        let is_slang = is_single_word
            && casing == Casing::Lower
            && vocabulary.encode_word(joined.trim()).len() > 1;
        let neighbors = [&message[..range.start], &message[range.end..]];
        let edges = Edges::extract(&mut fragments, &joined, neighbors, lexicon);
        // In a message with capitals, a lone lowercase word is deliberate, as in struck text.
        let is_deliberate = is_slang && has_capitals_nearby(neighbors);
        let casing = if is_deliberate { Casing::Mixed } else { casing };
        let truecase_text =
            |text: &String| Truecaser { lexicon, vocabulary }.truecase_text(text, casing);
        Self {
            verbatim,
            fragments: fragments.iter().map(truecase_text).collect(),
            typed_fragments: fragments,
            spans: protected,
            casing,
            edges,
            is_slang,
            capitalize_first_word: !is_continuation && !is_single_word,
        }
    }

    /// Returns the modes of the first attempt, each with a different model input.
    ///
    /// Whether an entity is a constituent of the sentence is unknown, so it is decoded both with and
    /// without a placeholder. So is whether a short text is a sentence, and gains from truecasing.
    pub fn list_initial_modes(&self) -> Vec<PlaceholderMode> {
        let default = PlaceholderMode::default();
        let source = self.build_source(default);
        let is_short = find_word_ranges(&source).nth(MAX_SHORT_SENTENCE_WORDS).is_none();
        let is_distinct = |mode: &PlaceholderMode| self.build_source(*mode) != source;
        let with_entities = PlaceholderMode { replace_entities: true, ..default };
        let as_typed = PlaceholderMode { as_typed: true, ..default };
        let with_entities = Some(with_entities).filter(is_distinct);
        let as_typed =
            Some(as_typed).filter(|_| is_short && with_entities.is_none()).filter(is_distinct);
        [with_entities, Some(default), as_typed].into_iter().flatten().collect()
    }

    /// Returns the mode in which to retry after a failure in `mode`, if another one can help.
    pub fn select_retry_mode(
        &self,
        mode: PlaceholderMode,
        has_broken_enclosure: bool,
    ) -> Option<PlaceholderMode> {
        if has_broken_enclosure {
            return Some(PlaceholderMode { separate_enclosures: true, ..mode });
        }
        let as_typed = PlaceholderMode { as_typed: true, ..mode };
        (self.build_source(as_typed) != self.build_source(mode)).then_some(as_typed)
    }

    /// Whether there are letters outside the protected spans.
    pub fn has_words(&self) -> bool {
        self.fragments.iter().any(|text| has_letters(text))
    }

    pub fn has_entities(&self) -> bool {
        self.spans.iter().any(|span| span.kind == SpanKind::InlineEntity)
    }

    /// Whether removing an inline entity would make the sentence ungrammatical: the entity follows
    /// a preposition or article and ends its noun phrase.
    pub fn requires_entity(&self, language: Language) -> bool {
        let Some(lexicon) = Lexicon::for_language(language) else { return true };
        self.spans.iter().zip(self.fragments.windows(2)).any(|(span, adjacent)| {
            let (before, after) = (adjacent[0].trim_end(), adjacent[1].trim_start());
            let is_preposition = |word: &String| lexicon.prepositions.contains(word);
            let is_introducer = |word| is_preposition(&word) || lexicon.articles.contains(&word);
            span.kind == SpanKind::InlineEntity
                && before.ends_with(char::is_alphabetic)
                && split_lowercase_words(before).last().is_some_and(is_introducer)
                && (!after.starts_with(char::is_alphanumeric)
                    || split_lowercase_words(after).next().as_ref().is_some_and(is_preposition))
        })
    }

    /// Returns the model input for `mode`, before any separation into parts.
    pub fn build_source(&self, mode: PlaceholderMode) -> String {
        let mut source = self.render_source(mode).0;
        let capitalizes = self.capitalize_first_word && !mode.as_typed;
        let first_word = find_word_ranges(&source).next().filter(|_| capitalizes);
        if let Some(word) =
            first_word.filter(|word| !source[word.clone()].contains(char::is_uppercase))
        {
            source = source[..word.start].to_owned() + &capitalize(&source[word.start..]);
        }
        source.truncate(source.trim_end().len());
        source.extend(self.edges.get_terminator(mode.as_typed || self.is_slang));
        source
    }

    /// Returns the model inputs for `mode`: one, or several with `mode.separate_enclosures`.
    pub fn list_parts(&self, mode: PlaceholderMode) -> Vec<String> {
        let source = self.build_source(mode);
        if mode.separate_enclosures {
            SeparatedSentence::new(&source, self.count_placeholders(mode)).list_parts()
        } else {
            vec![source]
        }
    }

    /// Combines the model's `outputs` for `list_parts`, if `mode.separate_enclosures` is set.
    pub fn join_parts(&self, mode: PlaceholderMode, outputs: &[String], to: Language) -> String {
        SeparatedSentence::new(&self.build_source(mode), self.count_placeholders(mode))
            .join_parts(outputs, to)
    }

    /// Returns the sentence without symbols and entities, as the reference for output checks.
    pub fn build_plain_text(&self) -> String {
        let mut plain_text =
            self.edges.restore_ending(&self.build_source(PlaceholderMode::default()));
        for (span, placeholder) in self.assign_placeholders(PlaceholderMode::default()) {
            if let Some(placeholder) = placeholder.filter(|_| !span.is_encodable) {
                plain_text = plain_text.replacen(&placeholder, &span.text, 1);
            }
        }
        plain_text
    }

    /// Returns the placeholders and literal glossary terms that the model must copy to its output.
    pub fn list_placeholders(&self, mode: PlaceholderMode) -> impl Iterator<Item = String> {
        self.assign_placeholders(mode).filter_map(|(span, placeholder)| {
            placeholder.filter(|text| !span.is_literal_value(text))
        })
    }

    fn count_placeholders(&self, mode: PlaceholderMode) -> usize {
        let placeholders = self.assign_placeholders(mode);
        placeholders
            .filter(|(span, text)| text.as_ref().is_some_and(|text| *text != span.text))
            .count()
    }

    fn assign_placeholders(
        &self,
        mode: PlaceholderMode,
    ) -> impl Iterator<Item = (&ProtectedSpan, Option<String>)> {
        let mut placeholders = (0..).map(format_placeholder);
        self.spans.iter().map(move |span| {
            let placeholder = match span.kind {
                SpanKind::Symbol => None,
                SpanKind::InlineEntity if !mode.replace_entities => None,
                _ if span.is_encodable && !mode.replace_numbers_and_terms => {
                    Some(span.text.clone())
                }
                _ => placeholders.next(),
            };
            (span, placeholder)
        })
    }

    /// Returns the text with placeholders, and the byte offset of each span in it.
    fn render_source(&self, mode: PlaceholderMode) -> (String, Vec<usize>) {
        let fragments = if mode.as_typed { &self.typed_fragments } else { &self.fragments };
        let mut source = fragments[0].clone();
        let mut offsets = Vec::with_capacity(self.spans.len());
        let inserts_commas = mode.replace_entities && !self.has_entities();
        let placeholders = self.assign_placeholders(mode);
        for ((span, placeholder), text) in placeholders.zip(&fragments[1..]) {
            if let Some(placeholder) = placeholder {
                offsets.push(source.len());
                let separate_words = !span.is_literal_value(&placeholder);
                append_text(&mut source, &placeholder, separate_words);
                append_text(&mut source, text, separate_words);
            } else {
                source.truncate(source.trim_end().len());
                offsets.push(source.len());
                source.extend((inserts_commas && span.can_replace_comma).then_some(','));
                append_after_removed_span(&mut source, text, span.space_before || span.space_after);
            }
        }
        (source, offsets)
    }
}

impl ProtectedSpan {
    fn new(
        text: &str,
        kind: SpanKind,
        [before, after]: [&str; 2],
        vocabulary: &dyn VocabularyLookup,
    ) -> Self {
        let (text, is_encodable) = match &kind {
            SpanKind::Term(term) => {
                (&**term, vocabulary.can_encode(term) && find_spans(term, Vec::new()).is_empty())
            }
            SpanKind::Number | SpanKind::Name => (text, vocabulary.can_encode(text)),
            SpanKind::Symbol | SpanKind::InlineEntity | SpanKind::Delimiter => (text, false),
        };
        let (space_before, space_after) =
            (before.ends_with(char::is_whitespace), after.starts_with(char::is_whitespace));
        let follows_word = before.trim_end().ends_with(|last| !is_punctuation(last));
        let attaches_to_next = after.trim_start().starts_with(char::is_alphanumeric)
            && (!follows_word || space_before && !space_after);
        let can_replace_comma = kind == SpanKind::Symbol
            && space_after
            && before.trim_end().ends_with(char::is_alphabetic)
            && after.trim_start().starts_with(char::is_alphabetic)
            && [before, after].iter().all(|side| side.trim().contains(' '))
            && !text.starts_with(['*', '_', '~', '<']);
        Self {
            text: text.to_owned(),
            kind,
            is_encodable,
            space_before,
            space_after,
            attaches_to_next,
            can_replace_comma,
        }
    }

    /// Whether `placeholder` is the span's own number or name, whose form the model may adapt.
    fn is_literal_value(&self, placeholder: &str) -> bool {
        matches!(self.kind, SpanKind::Number | SpanKind::Name) && placeholder == self.text
    }
}

fn is_punctuation(character: char) -> bool {
    is_sentence_terminator(character) || is_clause_separator(character)
}

/// Whether the end of `before` or the start of `after` has an uppercase letter.
fn has_capitals_nearby([before, after]: [&str; 2]) -> bool {
    const MAX_DISTANCE: usize = 100;
    let preceding = before.chars().rev().take(MAX_DISTANCE);
    preceding.chain(after.chars().take(MAX_DISTANCE)).any(char::is_uppercase)
}

/// Returns `spans` plus the numbers in `range`, except short numbers that are part of a word.
fn add_number_spans(message: &str, range: &Range<usize>, spans: &[Span]) -> Vec<Span> {
    let numbers = find_number_ranges(&message[range.clone()])
        .map(|number| range.start + number.start..range.start + number.end)
        .filter(|number| number.len() > 2 || is_on_word_boundaries(message, number))
        .map(|range| Span { range, kind: SpanKind::Number });
    let mut all_spans = spans.to_vec();
    insert_spans(&mut all_spans, numbers);
    all_spans
}

/// Extends an entity or symbol over enclosing brackets or quotes, so no empty pair remains.
fn extend_over_brackets(message: &str, span: &Span, bounds: Range<usize>) -> Range<usize> {
    let Range { start, end } = span.range;
    let encloses = |&&(open, close): &&(char, char)| {
        message[bounds.start.min(start)..start].ends_with(open)
            && message[end..bounds.end].starts_with(close)
    };
    match BRACKETS.iter().find(encloses) {
        Some((open, close)) if !span.kind.is_content() => {
            start - open.len_utf8()..end + close.len_utf8()
        }
        _ => start.max(bounds.start)..end,
    }
}

/// Appends `suffix`. With `separate_words`, inserts a space between adjacent alphanumerics.
fn append_text(text: &mut String, suffix: &str, separate_words: bool) {
    let is_adjacent =
        text.ends_with(char::is_alphanumeric) && suffix.starts_with(char::is_alphanumeric);
    text.extend((separate_words && is_adjacent).then_some(' '));
    text.push_str(suffix);
}

/// Appends the text `after` a removed span, without duplicate spaces or clause separators.
fn append_after_removed_span(source: &mut String, after: &str, had_space: bool) {
    let mut after = after.trim_start();
    if source.is_empty() || source.ends_with(is_clause_separator) {
        after = after.trim_start_matches(is_clause_separator).trim_start();
    }
    if had_space && !source.is_empty() && !after.starts_with(is_punctuation) {
        source.push(' ');
    }
    let ends_in_word = source.ends_with(is_word_character);
    append_text(source, after, ends_in_word);
}
