//! Translation and scoring with only the model and its context window: no protected spans, checks,
//! retries or register control. The results therefore measure what the model has learned.

use std::iter::zip;

use sidetalk::internal::context::{
    ContextSelector, Policy, PreviousTurn, TokenizedPair, Window, build_window,
};
use sidetalk::internal::format::ContextLayout;
use sidetalk::internal::search::{self, Constraints, EncoderDecoder, Request, SearchError};
use sidetalk::internal::text::split_sentences;
use sidetalk::{Interrupt, Language, Model, TokenId, UnsupportedLanguage};

use crate::contrastive::{ContrastiveGroup, ContrastiveSet};
use crate::corpus::{Dialogue, Turn};
use crate::masks::{Masks, TextLocation, encode_masked};

/// The maximum number of dialogues that are decoded together.
const BATCH_SIZE: usize = 32;

/// Runs a model without the chat pipeline, for results that are comparable to published ones.
pub struct RawTranslator<'a> {
    model: &'a Model,
    decoder: &'a mut dyn EncoderDecoder,
    layout: ContextLayout,
}

/// An error of [`RawTranslator`].
#[derive(Debug, thiserror::Error)]
pub enum RawTranslationError {
    /// The model does not support one of the languages.
    #[error(transparent)]
    Language(#[from] UnsupportedLanguage),
    /// A text is too long, or the model is corrupt.
    #[error(transparent)]
    Search(#[from] SearchError),
    /// [`ContextSource::OtherDialogue`] was requested for fewer than two dialogues.
    #[error("context from another document requires at least 2 documents, got {dialogue_count}")]
    TooFewDialogues {
        /// The number of dialogues in the corpus.
        dialogue_count: usize,
    },
}

/// Options for [`RawTranslator::translate_dialogues`].
#[derive(Clone, Copy, Debug, Default)]
pub struct RawTranslationOptions<'a> {
    /// Selects the speakers whose turns are used as context.
    pub policy: Policy,
    /// The origin of the context turns.
    pub context_source: ContextSource,
    /// Words to mask in the current sentence. They are not masked in the context.
    pub masks: Option<&'a Masks>,
}

/// The origin of a turn's context.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ContextSource {
    /// The previous turns with the model's translations.
    #[default]
    Translated,
    /// The previous turns with their reference translations.
    Reference,
    /// The same number of turns from another dialogue, with references: a control condition.
    OtherDialogue,
}

/// The decoding state of one dialogue.
struct DialogueState<'a> {
    index: usize,
    /// The completed turns, with the model's translations as targets.
    translated_turns: Vec<Turn>,
    /// The sentences of the current turn. Empty when the dialogue is complete.
    sentences: Vec<&'a str>,
    /// The translations of a prefix of `sentences`.
    translations: Vec<String>,
}

impl<'a> RawTranslator<'a> {
    /// `max_turns` overrides the number of context turns that the model was trained with.
    pub fn new(
        model: &'a Model,
        decoder: &'a mut dyn EncoderDecoder,
        max_turns: Option<usize>,
    ) -> Self {
        let layout = model.info().context;
        let layout = max_turns.map_or(layout, |count| layout.with_max_turns(count));
        Self { model, decoder, layout }
    }

    /// Returns the maximum number of previous turns in a window.
    pub fn context_turn_count(&self) -> usize {
        self.layout.max_turns()
    }

    /// Translates each turn sentence by sentence with greedy search. The result is in corpus order.
    pub fn translate_dialogues(
        &mut self,
        dialogues: &[Dialogue],
        options: RawTranslationOptions,
    ) -> Result<Vec<String>, RawTranslationError> {
        let dialogue_count = dialogues.len();
        if options.context_source == ContextSource::OtherDialogue && dialogue_count < 2 {
            return Err(RawTranslationError::TooFewDialogues { dialogue_count });
        }
        let mut pending = (0..dialogue_count).map(|index| DialogueState::new(dialogues, index));
        let (mut results, mut batch) = (vec![Vec::new(); dialogue_count], Vec::new());
        loop {
            batch.extend(pending.by_ref().take(BATCH_SIZE - batch.len()));
            if batch.is_empty() {
                return Ok(results.into_iter().flatten().map(|turn: Turn| turn.target).collect());
            }
            let requests = batch.iter().map(|state| self.build_request(dialogues, state, options));
            let requests = requests.collect::<Result<Vec<_>, _>>()?;
            let interrupt = Interrupt::default();
            let outputs = search::generate(self.decoder, &requests, 1, &interrupt, &mut |_, _| {})?;
            for (state, hypotheses) in zip(&mut batch, outputs) {
                state.add_sentence(dialogues, self.model.tokenizer().decode(&hypotheses[0].tokens));
            }
            for state in batch.extract_if(.., |state| state.sentences.is_empty()) {
                results[state.index] = state.translated_turns;
            }
        }
    }

    /// Returns the total log-probability of each of `targets`, given `context` and `source`.
    pub fn score_targets(
        &mut self,
        [from, to]: [Language; 2],
        context: &[TokenizedPair],
        source: &str,
        targets: &[String],
    ) -> Result<Vec<f32>, RawTranslationError> {
        let tokenizer = self.model.tokenizer();
        let window = build_window(self.layout, context, &tokenizer.encode(source));
        let prompt = self.model.build_windowed_prompt(from, to, window)?;
        let targets = Vec::from_iter(targets.iter().map(|text| tokenizer.encode(text)));
        Ok(search::score_targets(self.decoder, &prompt, &targets, &Interrupt::default())?)
    }

    /// Lazily scores the targets of each group of `set`, with the context that the set specifies.
    pub fn score_groups(
        &mut self,
        set: &ContrastiveSet,
    ) -> impl Iterator<Item = Result<Vec<f32>, RawTranslationError>> {
        set.groups.iter().map(|ContrastiveGroup { context, source, targets, .. }| {
            let context = tokenize_context(self.model, context);
            self.score_targets([set.from, set.to], &context, source, targets)
        })
    }

    fn build_request(
        &self,
        dialogues: &[Dialogue],
        state: &DialogueState,
        options: RawTranslationOptions,
    ) -> Result<Request, RawTranslationError> {
        let (dialogue_index, turn_index) = (state.index, state.translated_turns.len());
        let turn = &dialogues[dialogue_index].turns[turn_index];
        let location = TextLocation { dialogue_index, turn_index, language: turn.from };
        let sentence = state.sentences[state.translations.len()];
        let tokenizer = self.model.tokenizer();
        let source = match options.masks {
            Some(masks) => {
                encode_masked(tokenizer, &masks.mask_sentence(location, &turn.source, sentence))
            }
            None => tokenizer.encode(sentence),
        };
        let window = self.select_window(dialogues, state, options, &source);
        // Without `min_tokens`, a model that is not fine-tuned stops right after a forced prefix.
        let mut constraints = Constraints { min_tokens: 1, ..Constraints::default() };
        constraints.max_tokens =
            constraints.max_tokens.min(search::compute_length_limit(source.len()));
        let prompt = self.model.build_windowed_prompt(turn.from, turn.to, window)?;
        Ok(Request { prompt, constraints, ..Request::default() })
    }

    /// Returns the window for `source`, the next sentence of `state`.
    fn select_window(
        &self,
        dialogues: &[Dialogue],
        state: &DialogueState,
        RawTranslationOptions { policy, context_source, .. }: RawTranslationOptions,
        source: &[TokenId],
    ) -> Window {
        let (turns, turn_index) = (&dialogues[state.index].turns, state.translated_turns.len());
        let (previous_turns, translations) = match context_source {
            ContextSource::Translated => (&state.translated_turns[..], &state.translations[..]),
            ContextSource::Reference => (&turns[..turn_index], &state.translations[..]),
            ContextSource::OtherDialogue => {
                let other_turns = &dialogues[(state.index + 1) % dialogues.len()].turns;
                (&other_turns[..turn_index.min(other_turns.len())], &[][..])
            }
        };
        let &Turn { ref speaker, from, to, .. } = &turns[turn_index];
        let previous_turns = previous_turns.iter().rev().filter_map(|turn| {
            Some(PreviousTurn {
                source: turn.get_text_in(from)?.into(),
                target: turn.get_text_in(to)?.into(),
                is_same_speaker: turn.speaker == *speaker,
                written_in_target: turn.from == to,
            })
        });
        let sentences =
            zip(&state.sentences, translations).map(|(&source, target)| [source, target]);
        let (tokenizer, layout) = (self.model.tokenizer(), self.layout);
        let selector = ContextSelector { tokenizer, layout, policy, from, to };
        selector.select_window(&Vec::from_iter(sentences), previous_turns, source)
    }
}

impl<'a> DialogueState<'a> {
    fn new(dialogues: &'a [Dialogue], index: usize) -> Self {
        let sentences = split_turn(&dialogues[index].turns[0]);
        Self { index, translated_turns: Vec::new(), sentences, translations: Vec::new() }
    }

    /// Records the next sentence's `translation`, and starts the next turn after the last sentence.
    fn add_sentence(&mut self, dialogues: &'a [Dialogue], translation: String) {
        self.translations.push(translation);
        if self.translations.len() == self.sentences.len() {
            let (turns, turn_index) = (&dialogues[self.index].turns, self.translated_turns.len());
            let target = std::mem::take(&mut self.translations).join(" ");
            self.translated_turns.push(Turn { target, ..turns[turn_index].clone() });
            self.sentences = turns.get(turn_index + 1).map(split_turn).unwrap_or_default();
        }
    }
}

pub(crate) fn tokenize_context(model: &Model, context: &[(String, String)]) -> Vec<TokenizedPair> {
    let tokenize_pair = |(source, target): &(String, String)| {
        let [source, target] = [source, target].map(|text| model.tokenizer().encode(text));
        TokenizedPair { source, target, written_in_target: false }
    };
    context.iter().map(tokenize_pair).collect()
}

/// Returns at least one sentence, even if the turn contains only symbols.
fn split_turn(turn: &Turn) -> Vec<&str> {
    let sentences = split_sentences(&turn.source, turn.from);
    if sentences.is_empty() { vec![&turn.source] } else { sentences }
}
