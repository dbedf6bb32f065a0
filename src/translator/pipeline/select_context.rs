//! Stage 2: applies the shared context selection to a conversation's stored turns.

use std::borrow::Cow;

use super::segment::SourceSentence;
use crate::context::selection::{ContextEntry, PreviousTurn};
use crate::conversation::{HistoryTurn, HistoryView};
use crate::text::register::get_primer;
use crate::text::terms::has_anaphor;
use crate::translator::parameters::TranslationParameters;
use crate::{Language, MessageId, Register};

/// The size limit for a turn that is translated only to be used as context.
const MAX_MISSING_TRANSLATION_BYTES: usize = 300;

/// The previous turns that were selected for a message.
#[derive(Default)]
pub struct History {
    /// Most relevant first.
    pub entries: Vec<ContextEntry>,
    /// The id for each `turn_index` in `entries`.
    pub turn_ids: Vec<MessageId>,
}

/// A turn that is stored in only one of the two languages, because its readers needed no
/// translation.
#[derive(Clone, Copy)]
pub struct MissingTranslation<'a> {
    turn_index: usize,
    pub text: &'a str,
    pub from: Language,
    pub to: Language,
}

/// The turns that precede a message, most relevant first.
pub struct ContextCandidates<'a> {
    parameters: TranslationParameters<'a>,
    turns: Vec<HistoryTurn<'a>>,
}

impl<'a> ContextCandidates<'a> {
    /// Has no turns if none of `sentences` would use them.
    pub fn new(
        parameters: TranslationParameters<'a>,
        view: &'a HistoryView<'_>,
        sentences: &[SourceSentence],
    ) -> Self {
        let uses_history = sentences.iter().enumerate().any(|(index, sentence)| {
            parameters.selector().uses_history(index) && needs_context(parameters, sentence)
        });
        let turns = uses_history.then(|| view.list_turns([parameters.from, parameters.to]));
        Self { parameters, turns: turns.unwrap_or_default() }
    }

    /// Returns the first turn that would be selected if its other language were available. Only
    /// this one turn is translated, which bounds the cost per message.
    pub fn find_missing_translation(&self) -> Option<MissingTranslation<'a>> {
        let selector = self.parameters.selector();
        let missing = self.turns.iter().enumerate().find_map(|(turn_index, turn)| {
            let (text, from, to) = match self.get_texts(turn) {
                [Some(source), None] => (source, selector.from, selector.to),
                [None, Some(target)] => (target, selector.to, selector.from),
                _ => return None,
            };
            let is_eligible = selector.policy.includes_speaker(turn.is_same_speaker)
                && text.len() <= MAX_MISSING_TRANSLATION_BYTES;
            is_eligible.then_some(MissingTranslation { turn_index, text, from, to })
        })?;
        let preceding_entries = self.select_entries(missing.turn_index, None);
        (!selector.is_sufficient(&preceding_entries)).then_some(missing)
    }

    /// Selects the history. `supplied` is the missing translation, if the caller has produced it.
    pub fn select_history(&self, supplied: Option<(MissingTranslation<'_>, String)>) -> History {
        let supplied = supplied.as_ref().map(|(missing, text)| (missing.turn_index, text.as_str()));
        let entries = self.select_entries(self.turns.len(), supplied);
        let turn_count =
            entries.last().and_then(|entry| entry.turn_index).map_or(0, |last| last + 1);
        let turn_ids = self.turns[..turn_count].iter().map(|turn| turn.id.clone()).collect();
        History { entries, turn_ids }
    }

    /// Selects among the first `turn_count` turns. `supplied` is a turn's index and missing text.
    fn select_entries(
        &self,
        turn_count: usize,
        supplied: Option<(usize, &str)>,
    ) -> Vec<ContextEntry> {
        let turns = self.turns[..turn_count].iter().enumerate().filter_map(|(index, turn)| {
            let supplied =
                supplied.and_then(|(turn_index, text)| (turn_index == index).then_some(text));
            let [source, target] =
                self.get_texts(turn).map(|text| text.or(supplied).map(Cow::from));
            let written_in_target = turn.turn.language == Some(self.parameters.to.primary());
            let is_same_speaker = turn.is_same_speaker;
            Some((
                index,
                PreviousTurn {
                    source: source?,
                    target: target?,
                    is_same_speaker,
                    written_in_target,
                },
            ))
        });
        self.parameters.selector().select_history(turns)
    }

    /// Returns a turn's stored `[source, target]` texts.
    fn get_texts(&self, &HistoryTurn { turn, .. }: &HistoryTurn<'a>) -> [Option<&'a str>; 2] {
        let parameters = self.parameters;
        let source = turn.get_text_in(parameters.from.primary());
        // A forced prefix in another script would switch the output to that script.
        let target = turn.get_text_in(parameters.to.primary());
        let target = target.filter(|_| parameters.matches_target_variant(turn));
        // A layout without a forced prefix does not need the target text.
        [source, target.or(source.filter(|_| !parameters.layout().forces_target()))]
    }
}

/// Whether `sentence` is decoded with context. Unneeded context degrades some models' output.
pub fn needs_context(parameters: TranslationParameters<'_>, sentence: &SourceSentence) -> bool {
    let TranslationParameters { model, options, from, to } = parameters;
    // The context is in the message's language, so a sentence in another language cannot use it.
    sentence.language == from
        && (options.force_context || model.info().is_context_on(from, to))
        && (!parameters.layout().is_selective() || has_anaphor(&sentence.plain_text, from))
}

/// Returns an example sentence in `register`, or `None` if the target language has none.
pub fn create_primer(
    parameters: TranslationParameters<'_>,
    register: Register,
) -> Option<ContextEntry> {
    let target = get_primer(parameters.to, register)?;
    // Without a forced prefix, the target-language primer has to be on the encoder side.
    let source =
        get_primer(parameters.from, register).filter(|_| parameters.layout().forces_target());
    let mut primer = parameters.selector().create_entry(source.unwrap_or(target), target);
    primer.tokens.written_in_target = source.is_none();
    Some(primer)
}
