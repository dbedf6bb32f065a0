//! Builds the example for one sentence of a dialogue, with the runtime's context selection.

use fastrand::Rng;
use sidetalk::internal::context::{ContextSelector, Policy, PreviousTurn};
use sidetalk::internal::format::{ContextLayout, PromptLayout};
use sidetalk::internal::text::align_sentences;
use sidetalk::internal::tokenizer::Tokenizer;
use sidetalk::{Language, TokenId};
use sidetalk_checkpoint::Checkpoint;
use sidetalk_eval::corpus::Turn;
use sidetalk_eval::masks::{Masks, TextLocation, encode_masked, list_spare_tokens};

use crate::augmentation::NoiseConfig;
use crate::error::{Result, TrainError};
use crate::network::Example;
use crate::recipe::{ContextRecipe, LayoutKind};

/// Converts sentences and their context to model input.
#[derive(Clone, Debug)]
pub struct ExampleBuilder {
    tokenizer: Tokenizer,
    prompt_layout: PromptLayout,
    pub layout: ContextLayout,
    policy: Policy,
}

/// A source and a target language, with their language tags.
#[derive(Clone, Copy, Debug)]
pub(super) struct Direction {
    pub languages: [Language; 2],
    tags: [TokenId; 2],
}

/// Identifies one sentence of a corpus.
pub(super) struct ExampleLocation<'a> {
    pub dialogue_index: usize,
    /// The turns of the dialogue, up to and including the one that contains the sentence.
    pub turns: &'a [Turn],
    pub sentence_index: usize,
    pub direction: Direction,
    /// Whether the translation depends on the context, which disables sampling and the policy.
    pub needs_context: bool,
    /// The masks of the corpus. They apply to the current sentence, never to its context.
    pub masks: &'a Masks,
}

impl ExampleBuilder {
    /// Creates a builder for the tokenizer and prompt layout of `base`. The separator is that of
    /// `base`, or else the last filler token, which has an embedding but is unused in pretraining.
    pub fn new(base: &Checkpoint, context: ContextRecipe) -> Result<Self> {
        let ContextRecipe { layout, turns, tokens, policy, untranslated, selective, .. } = context;
        let tokenizer = base.tokenizer().clone();
        let separator = base.context_layout().separator().or(list_spare_tokens(&tokenizer).next());
        let separator = separator.ok_or(TrainError::MissingSeparator);
        use ContextLayout::{KToK, KToOne, MultiEncoder, Sentence};
        let layout = match layout {
            LayoutKind::Sentence => Sentence,
            LayoutKind::KToOne => KToOne { separator: separator?, turns, tokens, untranslated },
            LayoutKind::KToK => KToK { separator: separator?, turns, tokens, selective },
            LayoutKind::MultiEncoder => MultiEncoder { turns, tokens, untranslated },
        };
        Ok(Self { tokenizer, prompt_layout: base.prompt_layout(), layout, policy })
    }

    pub(super) fn resolve_direction(
        &self,
        corpus: &str,
        languages: [Language; 2],
    ) -> Result<Direction> {
        let [from, to] = languages.map(|language| {
            let mut codes = [language, language.primary()].into_iter();
            let tag = codes.find_map(|code| self.tokenizer.get_language_tag(code));
            tag.ok_or_else(|| TrainError::UnsupportedLanguage { corpus: corpus.into(), language })
        });
        Ok(Direction { languages, tags: [from?, to?] })
    }

    /// Builds the example at `location`. With `training`, it adds noise and samples the number of
    /// context turns; otherwise it uses the maximum.
    pub(super) fn build_example(
        &self,
        location: ExampleLocation,
        mut training: Option<(&NoiseConfig, &mut Rng)>,
    ) -> Example {
        let ExampleLocation { turns, sentence_index, direction, needs_context, .. } = location;
        let has_context = self.layout != ContextLayout::Sentence;
        let max_turns = if has_context { self.layout.max_turns() } else { 0 };
        // Without context, a multi-encoder runs only its frozen base and gets no gradient.
        let min_turns = usize::from(matches!(self.layout, ContextLayout::MultiEncoder { .. }));
        let turn_count = match &mut training {
            Some((_, rng)) if !needs_context => rng.usize(min_turns..=max_turns),
            _ => max_turns,
        };
        let policy = match (turn_count, needs_context) {
            (0, _) => Policy::None,
            (_, true) => Policy::Both,
            (_, false) => self.policy,
        };
        let mut add_noise = |pair: [&str; 2]| {
            let mut pair = pair.map(str::to_owned);
            if let Some((noise, rng)) = &mut training {
                noise.apply_to_pair(&mut pair, rng);
            }
            pair
        };

        let (current, previous_turns) = turns.split_last().expect("`turns` has the current turn");
        let ([from, to], sentences) = (direction.languages, direction.align_sentences(current));
        let [source, target] = sentences[sentence_index];
        let text = current.get_text_in(from).expect("the current turn has aligned sentences");
        let (dialogue_index, turn_index) = (location.dialogue_index, previous_turns.len());
        let key = TextLocation { dialogue_index, turn_index, language: from };
        let [source, target] =
            add_noise([&location.masks.mask_sentence(key, text, source), target]);

        // Context that the policy excludes is dropped here only to save the cost of its noise.
        let pairs = sentences[..sentence_index].iter().filter(|_| policy.includes_speaker(true));
        let pairs = Vec::from_iter(pairs.map(|&pair| add_noise(pair)));
        let sentences = Vec::from_iter(pairs.iter().map(|[source, target]| [&**source, target]));
        let previous_turns = previous_turns.iter().rev().filter_map(|turn| {
            let is_same_speaker = turn.speaker == current.speaker;
            let turn = policy.includes_speaker(is_same_speaker).then_some(turn)?;
            let [source, target] = add_noise(direction.get_texts(turn)?).map(Into::into);
            let written_in_target = turn.from == current.to;
            Some(PreviousTurn { source, target, is_same_speaker, written_in_target })
        });

        let (tokenizer, layout) = (&self.tokenizer, self.layout.with_max_turns(turn_count));
        let selector = ContextSelector { tokenizer, layout, policy, from, to };
        let source = encode_masked(tokenizer, &source);
        let window = selector.select_window(&sentences, previous_turns, &source);
        let [source_tag, target_tag] = direction.tags;
        let prompt = self.prompt_layout.build_windowed_prompt(source_tag, target_tag, window);
        Example::new(prompt, &tokenizer.encode(&target))
    }
}

impl Direction {
    /// Splits `turn` into `[source, target]` sentence pairs, the unit that the runtime translates.
    pub fn align_sentences(self, turn: &Turn) -> Vec<[&str; 2]> {
        let Some([source, target]) = self.get_texts(turn) else { return Vec::new() };
        let [from, to] = self.languages;
        align_sentences(source, from, target, to).into_iter().map(Into::into).collect()
    }

    fn get_texts(self, turn: &Turn) -> Option<[&str; 2]> {
        Some([turn.get_text_in(self.languages[0])?, turn.get_text_in(self.languages[1])?])
    }
}
