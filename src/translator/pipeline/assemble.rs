//! Stage 6: joins the committed sentences and their separators into a [`Translation`], and
//! restores the message's formatting.

use std::iter::zip;
use std::ops::Range;

use super::segment::{SegmentedMessage, SourceSentence};
use super::validate::CheckedHypothesis;
use crate::sorting::CompactSort;
use crate::text::markup::{
    FormattedText, RenderedText, SentencePair, TextPair, WordLinks, restore_initial_case,
};
use crate::text::typography::localize_separator;
use crate::text::words::{is_unspaced, uses_spaces};
use crate::translator::parameters::TranslationParameters;
use crate::translator::translation::{Progress, Status, Translation};
use crate::{Language, MessageId, Warning};

/// The streamed text is rendered again once the sentence count has grown by 1 / this value. The
/// geometric intervals keep the total rendering time near linear in the message's length.
const RENDER_INTERVAL_DIVISOR: usize = 32;

/// Builds a message's translation incrementally, so that its text can be streamed.
pub struct TranslationBuilder<'a> {
    parameters: TranslationParameters<'a>,
    formatting: &'a FormattedText<'a>,
    separators: Vec<&'a str>,
    /// The range of each sentence in the message's plain text, and its language.
    sources: Vec<(Range<usize>, Language)>,
    /// The candidates of each appended sentence: the best, and then the alternatives.
    sentences: Vec<Vec<Candidate>>,
    /// The number of sentences that `take_unaligned` has returned or skipped.
    aligned_count: usize,
    warnings: Vec<Warning>,
    confidence: f32,
    context_turns: Vec<usize>,
    /// The streamed text, and the number of sentences in it.
    settled: (RenderedText, usize),
    /// The sentence count from which `update_progress` renders again.
    next_render_count: usize,
}

/// A sentence's translation, with its word alignment if that is needed.
type Candidate = (String, Option<WordLinks>);

/// A sentence and its translation that need word alignment.
pub struct UnalignedPair<'a> {
    pub from: Language,
    /// The source and the target text.
    pub texts: [&'a str; 2],
    /// The destination for the alignment.
    pub links: &'a mut Option<WordLinks>,
}

impl<'a> TranslationBuilder<'a> {
    pub fn new(
        parameters: TranslationParameters<'a>,
        formatting: &'a FormattedText<'a>,
        segmented: &SegmentedMessage<'a>,
    ) -> Self {
        let (sentences, aligned_count, warnings, context_turns, settled) = Default::default();
        let mut builder = Self {
            parameters,
            formatting,
            separators: segmented.separators.clone(),
            sources: segmented
                .sentences
                .iter()
                .map(|sentence| (sentence.range.clone(), sentence.language))
                .collect(),
            sentences,
            aligned_count,
            warnings,
            confidence: 1.0,
            context_turns,
            settled,
            next_render_count: 0,
        };
        builder.update_progress();
        builder
    }

    pub fn sentence_count(&self) -> usize {
        self.sentences.len()
    }

    /// Appends `best` as the translation of the next sentence, `source`.
    pub fn append_sentence(
        &mut self,
        source: &SourceSentence,
        best: &CheckedHypothesis,
        alternatives: Vec<String>,
    ) {
        // An empty output falls back to the source text. It already has a warning.
        let is_empty = best.plain_text.trim().is_empty();
        let text = if is_empty { &source.prepared.verbatim } else { &best.text };
        self.warnings.extend(&best.warnings);
        self.warnings.extend(best.has_context_leak.then_some(Warning::Addition));
        self.confidence = self.confidence.min(best.confidence);
        self.context_turns.extend(&best.context_turns);
        let text = if self.formatting.is_struck(&source.range) {
            let original = &self.formatting.plain_text()[source.range.clone()];
            restore_initial_case(original, text, self.parameters.to)
        } else {
            text.clone()
        };
        let texts = [text].into_iter().chain(alternatives);
        self.sentences.push(texts.map(|text| (text, None)).collect());
    }

    pub fn add_warnings(&mut self, warnings: Vec<Warning>) {
        self.warnings.extend(warnings);
    }

    /// Returns the pairs that were appended since the last call and need word alignment.
    pub fn take_unaligned(&mut self) -> impl Iterator<Item = UnalignedPair<'_>> {
        let (formatting, options) = (self.formatting, self.parameters.options);
        let first = std::mem::replace(&mut self.aligned_count, self.sentences.len());
        zip(&self.sources, &mut self.sentences).skip(first).flat_map(
            move |(&(ref range, from), candidates)| {
                let source = &formatting.plain_text()[range.clone()];
                let count = match formatting.needs_alignment(range) {
                    true => 1 + options.alternatives,
                    false => usize::from(options.alignment),
                };
                let candidates = candidates.iter_mut().take(count);
                candidates.map(move |(text, links)| UnalignedPair {
                    from,
                    texts: [source, text.as_str()],
                    links,
                })
            },
        )
    }

    /// Extends the streamed text as far as its formatting is final, if a rendering is due.
    pub fn update_progress(&mut self) {
        let count = self.sentences.len();
        if count >= self.next_render_count.min(self.sources.len()) {
            self.settled = self.render_rank(0, false);
            self.next_render_count = count + count / RENDER_INTERVAL_DIVISOR + 1;
        }
    }

    /// Whether the partial translation of the next sentence, `source`, can follow the streamed text.
    pub fn allows_tentative(&self, source: &SourceSentence) -> bool {
        self.settled.1 == self.sentences.len() && self.formatting.allows_tentative(&source.range)
    }

    pub fn get_progress<'b>(&'b self, tentative: &'b str) -> Progress<'b> {
        let RenderedText { text, entities, .. } = &self.settled.0;
        Progress { settled: text, entities, tentative }
    }

    /// Returns the translation. `turn_ids` maps the hypotheses' turn indices to message ids.
    pub fn finish(mut self, turn_ids: &[MessageId]) -> Translation {
        self.warnings.compact_sort();
        self.warnings.dedup();
        self.context_turns.sort_unstable();
        self.context_turns.dedup();
        let TranslationParameters { from, to, options, .. } = self.parameters;
        let counts = self.sentences.iter().map(|candidates| candidates.len() - 1);
        let alternative_count = counts.max().unwrap_or(0).min(options.alternatives);
        let alternatives = (1..=alternative_count).map(|rank| self.render_rank(rank, false).0);
        let (alternatives, alternative_entities) =
            alternatives.map(|rendered| (rendered.text, rendered.entities)).unzip();
        let RenderedText { text, entities, alignment } = self.render_rank(0, options.alignment).0;
        Translation {
            status: Status::Translated,
            text,
            from: Some(from),
            to,
            warnings: self.warnings,
            confidence: self.confidence,
            context: self.context_turns.iter().map(|&index| turn_ids[index].clone()).collect(),
            alternatives,
            entities,
            alternative_entities,
            alignment,
        }
    }

    /// Renders each sentence's candidate at `rank`, or its best if it has fewer. Also returns the
    /// number of sentences that were rendered, which excludes those whose formatting is not final.
    fn render_rank(&self, rank: usize, includes_alignment: bool) -> (RenderedText, usize) {
        let (mut target, mut sentences) = (self.separators[0].to_owned(), Vec::new());
        for (index, candidates) in self.sentences.iter().enumerate() {
            let (text, links) = candidates.get(rank).unwrap_or(&candidates[0]);
            let range = target.len()..target.len() + text.len();
            sentences.push(SentencePair {
                source: self.sources[index].0.clone(),
                target: range,
                links: links.as_ref(),
            });
            target += &self.join_separator(text, index);
        }
        let plain_text = self.formatting.plain_text();
        let next_source = self.sources.get(sentences.len());
        let source = next_source.map_or(plain_text, |(next, _)| &plain_text[..next.start]);
        let pair = TextPair { source, target: &target, sentences: &sentences };
        let pair = self.formatting.find_final_prefix(pair);
        (self.formatting.render(pair, includes_alignment), pair.sentences.len())
    }

    /// Returns `sentence` followed by the separator after the sentence at `index`.
    fn join_separator(&self, sentence: &str, index: usize) -> String {
        let separator = self.separators[index + 1];
        let TranslationParameters { from, to, .. } = self.parameters;
        let is_last = index + 2 == self.separators.len();
        let separator =
            if is_last { separator } else { localize_separator(sentence, separator, to) };
        // In "请看example.org", only the change of script marks the word boundary.
        let needs_space = !uses_spaces(from)
            && separator.starts_with(char::is_alphanumeric)
            && !sentence.ends_with(is_unspaced);
        [sentence, if needs_space { " " } else { "" }, separator].concat()
    }
}
