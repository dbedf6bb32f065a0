//! Stage 1: splits a message into sentences to translate and separators to copy.

use std::ops::Range;

use crate::context::tokenization::encode_with_fallback;
use crate::conversation::HistoryView;
use crate::text::detection::{LanguagePrior, detect_sentence_language, is_written_in};
use crate::text::glossary::find_terms;
use crate::text::names::NameFinder;
use crate::text::normalization::NormalizedMessage;
use crate::text::placeholders::{PlaceholderMode, PreparedSentence};
use crate::text::register::SourcePronouns;
use crate::text::sentences::{bisect_range, find_sentence_ranges};
use crate::text::spans::{
    Span, SpanKind, add_unknown_spans, find_overlapping_spans, find_spans, insert_spans, iter_gaps,
};
use crate::text::words::{find_whole_matches, has_letters, is_formula};
use crate::tokenizer::Tokenizer;
use crate::{Glossary, Language, Message};

/// Longer sentences are split: they are rare in training data, and they enlarge the KV cache.
const MAX_SENTENCE_TOKENS: usize = 128;
/// Sentences of at least this size are split without being tokenized.
const MAX_TOKENIZED_BYTES: usize = 4000;

pub struct SegmentedMessage<'a> {
    pub sentences: Vec<SourceSentence>,
    /// The untranslated text before each sentence and after the last one.
    pub separators: Vec<&'a str>,
    /// Whether any word is left untranslated because the vocabulary lacks its characters.
    pub has_unknown_words: bool,
}

/// A sentence with the results of its source-side analysis.
pub struct SourceSentence {
    /// The byte range in the message's text.
    pub range: Range<usize>,
    /// The language of this sentence, which in a mixed message may differ from the message's.
    pub language: Language,
    pub prepared: PreparedSentence,
    /// The sentence without its protected spans.
    pub plain_text: String,
    pub pronouns: SourcePronouns,
}

/// Segments `message` with the glossary and the participants' names of its conversation.
pub fn segment_turn<'a>(
    tokenizer: &Tokenizer,
    view: &HistoryView<'_>,
    message: &'a Message,
    [from, to]: [Language; 2],
) -> SegmentedMessage<'a> {
    build_segments(tokenizer, message, [from, to], view.get_glossary(to), &view.list_participants())
}

/// Segments `message` outside a conversation. Its own glossary's terms override those of `glossary`.
pub fn segment_message<'a>(
    tokenizer: &Tokenizer,
    message: &'a Message,
    languages: [Language; 2],
    glossary: Option<&Glossary>,
) -> SegmentedMessage<'a> {
    build_segments(tokenizer, message, languages, glossary, &[])
}

fn build_segments<'a>(
    tokenizer: &Tokenizer,
    message: &'a Message,
    [from, to]: [Language; 2],
    glossary: Option<&Glossary>,
    participants: &[&str],
) -> SegmentedMessage<'a> {
    let mut normalized = normalize_message(tokenizer, message, [from, to], glossary);
    let has_unknown_words = add_unknown_spans(&normalized.text, &mut normalized.spans, tokenizer);
    let (text, spans) = (&*normalized.text, &normalized.spans);
    let mut sentence_ranges = find_sentence_ranges(text, spans, from);
    if sentence_ranges.len() > 1 {
        // The model corrupts a sentence that is already in the target language.
        sentence_ranges
            .retain(|range| !is_written_in(&text[range.clone()], to.primary(), from.primary()));
    }

    let name_finder = NameFinder::new(participants, [from, to]);
    let (mut sentences, mut separators, mut previous_end) = (Vec::new(), Vec::new(), 0);
    for sentence_range in sentence_ranges {
        let parts =
            split_sentence(tokenizer, text, spans, sentence_range, from, name_finder.as_ref());
        for (range, prepared) in parts {
            let plain_text = prepared.build_plain_text();
            let pronouns = SourcePronouns::detect(&plain_text, from);
            let range = normalized.to_original_range(range);
            // A deleted character between two sentences is in the range of both.
            let range = range.start.max(previous_end)..range.end;
            separators.push(&message.text[previous_end..range.start]);
            previous_end = range.end;
            sentences.push(SourceSentence {
                range,
                language: from,
                prepared,
                plain_text,
                pronouns,
            });
        }
    }
    separators.push(&message.text[previous_end..]);
    SegmentedMessage { sentences, separators, has_unknown_words }
}

/// Finds the protected spans and glossary terms of `message`, and normalizes the other text.
fn normalize_message<'a>(
    tokenizer: &Tokenizer,
    message: &'a Message,
    [from, to]: [Language; 2],
    glossary: Option<&Glossary>,
) -> NormalizedMessage<'a> {
    let text = message.text.as_str();
    let keep_matches = message.keep.iter().flat_map(|literal| find_whole_matches(text, literal));
    let keep_spans = keep_matches
        .chain(message.keep_ranges.iter().cloned())
        .map(|range| Span { range, kind: SpanKind::InlineEntity });
    let spans = find_spans(text, keep_spans.collect());
    let mut normalized = NormalizedMessage::new(text, spans, tokenizer);
    let glossaries = Vec::from_iter(glossary.into_iter().chain([&message.glossary]));
    let terms = find_terms(&normalized.text, from, &glossaries, &normalized.spans);
    insert_spans(&mut normalized.spans, terms);
    let prior = LanguagePrior { conversation: vec![from, to], ..LanguagePrior::default() };
    normalized.standardize_spelling(from, |sentence| {
        detect_sentence_language(sentence, from, &prior).primary() != from.primary()
    });
    normalized
}

/// Bisects `sentence_range` until each part fits in `MAX_SENTENCE_TOKENS`. Returns the parts that
/// have translatable text.
fn split_sentence(
    tokenizer: &Tokenizer,
    text: &str,
    spans: &[Span],
    sentence_range: Range<usize>,
    from: Language,
    name_finder: Option<&NameFinder>,
) -> Vec<(Range<usize>, PreparedSentence)> {
    let (mut parts, mut stack) = (Vec::new(), vec![sentence_range.clone()]);
    while let Some(range) = stack.pop() {
        let inner_spans = find_overlapping_spans(spans, &range);
        let gaps = || iter_gaps(inner_spans, range.clone());
        let has_words =
            gaps().any(|gap| has_letters(&text[gap])) && !is_formula(&text[range.clone()]);
        if !has_words && !inner_spans.iter().any(Span::is_term) {
            continue;
        }
        let byte_count = gaps().map(|gap| gap.len()).sum::<usize>() + inner_spans.len();
        let is_continuation = range.start > sentence_range.start;
        let prepare_part = || {
            let names =
                name_finder.into_iter().flat_map(|finder| finder.find_names(text, range.clone()));
            let mut spans = inner_spans.to_vec();
            insert_spans(&mut spans, names.map(|range| Span { range, kind: SpanKind::Name }));
            PreparedSentence::new(text, range.clone(), &spans, from, is_continuation, tokenizer)
        };
        let fits_limit = |part: &PreparedSentence| {
            let mode = PlaceholderMode { replace_entities: true, ..<_>::default() };
            byte_count < MAX_SENTENCE_TOKENS / 2 && inner_spans.is_empty()
                || encode_with_fallback(tokenizer, &part.build_source(mode)).len()
                    <= MAX_SENTENCE_TOKENS
        };
        let part = (byte_count < MAX_TOKENIZED_BYTES).then(prepare_part).filter(fits_limit);
        if part.is_none()
            && let Some(halves) = bisect_range(text, spans, range.clone())
        {
            stack.extend(halves.into_iter().rev().flatten());
        } else {
            parts.push((range.clone(), part.unwrap_or_else(prepare_part)));
        }
    }
    parts
}
