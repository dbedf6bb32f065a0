//! The state of one message, whose sentences are decoded in any order and committed in order.

use std::iter::{repeat_with, zip};
use std::slice;

use super::sentence::{ConsistencyChecks, Sentence};
use crate::context::selection::ContextEntry;
use crate::text::markup::FormattedText;
use crate::text::register::detect_register;
use crate::translator::parameters::TranslationParameters;
use crate::translator::pipeline::assemble::TranslationBuilder;
use crate::translator::pipeline::decode::{DecodingHints, DecodingRequest};
use crate::translator::pipeline::segment::SegmentedMessage;
use crate::translator::pipeline::select_context::{History, needs_context};
use crate::translator::translation::Translation;
use crate::{MessageId, Register, TokenId, UnsupportedLanguage};

pub struct MessageState<'a> {
    pub parameters: TranslationParameters<'a>,
    pub sentences: Vec<Sentence>,
    /// The number of leading sentences that are struck text.
    struck_count: usize,
    history: History,
    /// The register of the first committed sentence that has one.
    register: Option<Register>,
    pub builder: TranslationBuilder<'a>,
}

impl<'a> MessageState<'a> {
    /// Sentences beyond the length of `hints` have none.
    pub fn new(
        parameters: TranslationParameters<'a>,
        formatting: &'a FormattedText<'a>,
        segmented: SegmentedMessage<'a>,
        hints: Vec<DecodingHints>,
        history: History,
    ) -> Self {
        let builder = TranslationBuilder::new(parameters, formatting, &segmented);
        let hints = hints.into_iter().chain(repeat_with(DecodingHints::default));
        // Struck text neither has context nor serves as context.
        let struck_count =
            segmented.sentences.partition_point(|it| formatting.is_struck(&it.range));
        let sentences =
            zip(segmented.sentences, hints).enumerate().map(|(index, (source, hints))| {
                let has_context = !history.entries.is_empty()
                    || index > struck_count && parameters.selector().uses_previous_sentences();
                let uses_context =
                    index >= struck_count && has_context && needs_context(parameters, &source);
                Sentence::new(source, hints, uses_context)
            });
        Self {
            parameters,
            sentences: sentences.collect(),
            struck_count,
            history,
            register: None,
            builder,
        }
    }

    pub fn committed_count(&self) -> usize {
        self.builder.sentence_count()
    }

    pub fn is_complete(&self) -> bool {
        self.committed_count() == self.sentences.len()
    }

    /// Whether the sentence at `index` needs an uncommitted translation as its forced prefix.
    pub fn is_blocked(&self, index: usize) -> bool {
        self.sentences[index].uses_context
            && index > self.committed_count()
            && self.parameters.selector().uses_previous_sentences()
            && self.parameters.layout().forces_target()
    }

    /// Returns a request for each pending strategy of the sentence at `index`.
    pub fn build_requests(
        &self,
        index: usize,
    ) -> Result<Vec<DecodingRequest>, UnsupportedLanguage> {
        let sentence @ Sentence { source, hints, .. } = &self.sentences[index];
        let pending = sentence.get_pending_strategies();
        let uses_context = pending.iter().any(|strategy| strategy.uses_context);
        let context = if uses_context { self.select_context(index) } else { Vec::new() };
        let build_request =
            |&strategy| DecodingRequest::new(self.parameters, source, hints, strategy, &context);
        pending.iter().map(build_request).collect()
    }

    fn select_context(&self, index: usize) -> Vec<ContextEntry> {
        let previous_sentences = self.sentences[self.struck_count..index].iter().map(|sentence| {
            let target = if self.parameters.layout().forces_target() {
                &sentence
                    .get_committed_hypothesis()
                    .filter(|best| best.warnings.is_empty())?
                    .plain_text
            } else {
                ""
            };
            sentence.source.prepared.has_words().then_some([&sentence.source.plain_text, target])
        });
        self.parameters
            .selector()
            .select_sentence_context(previous_sentences, &self.history.entries)
    }

    /// Commits decoded sentences in order, up to the first that is still decoding or needs a
    /// retry. Returns whether any was committed.
    pub fn commit_sentences(&mut self) -> bool {
        let (parameters, initial_count) = (self.parameters, self.committed_count());
        // With a forced prefix, `validate` has already compared with the preceding translations.
        let layout = parameters.layout();
        let leak_check_count = if layout.forces_target() { 0 } else { layout.max_turns() };
        while let (committed, [sentence, remaining @ ..]) =
            self.sentences.split_at_mut(self.builder.sentence_count())
        {
            let previous = committed.iter().rev().take(leak_check_count).filter_map(|previous| {
                Some([
                    &*previous.source.plain_text,
                    &previous.get_committed_hypothesis()?.plain_text,
                ])
            });
            let checks = ConsistencyChecks {
                previous_sentences: previous.collect(),
                register: self.register,
            };
            let alternatives = sentence.try_commit(parameters, &checks);
            let Some((alternatives, best)) = alternatives.zip(sentence.get_committed_hypothesis())
            else {
                break;
            };
            self.builder.append_sentence(&sentence.source, best, alternatives);
            if !remaining.is_empty() {
                self.register = (self.register.or(sentence.hints.required_register))
                    .or_else(|| detect_register(&best.plain_text, parameters.to));
            }
        }
        self.committed_count() > initial_count
    }

    /// Returns the multi-encoder inputs whose outputs later messages can reuse, each with its
    /// turn: the history entries, and the last sentence of this message, whose id is `message_id`.
    pub fn list_cache_keys(&self, message_id: &MessageId) -> Vec<(MessageId, Vec<TokenId>)> {
        if !self.parameters.is_multi_encoder() {
            return Vec::new();
        }
        let selector = self.parameters.selector();
        let last =
            self.sentences.last().map(|last| selector.create_entry(&last.source.plain_text, ""));
        let keys = self.history.entries.iter().chain(&last).filter_map(|entry| {
            let id = entry.turn_index.map_or(message_id, |index| &self.history.turn_ids[index]);
            let window = selector.build_window(slice::from_ref(entry), &[]);
            Some((id.clone(), self.parameters.build_prompt(window).ok()?.context.pop()?))
        });
        keys.collect()
    }

    pub fn into_translation(self) -> Translation {
        self.builder.finish(&self.history.turn_ids)
    }
}
