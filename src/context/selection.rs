//! Context selection, shared by the translator, the evaluation and the trainer.

use std::borrow::Cow;

use super::policy::Policy;
use super::tokenization::encode_with_fallback;
use super::window::{TokenizedPair, Window, build_window};
use crate::format::ContextLayout;
use crate::text::casing::{Casing, capitalize};
use crate::text::lexicon::Lexicon;
use crate::text::sentences::{align_sentences, is_sentence_terminator};
use crate::text::spans::remove_spans;
use crate::text::terms::{find_content_words, has_anaphor};
use crate::text::typography::get_full_stop;
use crate::tokenizer::Tokenizer;
use crate::{Language, TokenId};

/// A turn is truncated to its last sentences that fit in this many tokens, in both languages.
const MAX_TURN_TOKENS: usize = 40;

/// Selects the context for the sentences of one translation direction.
#[derive(Clone, Copy, Debug)]
pub struct ContextSelector<'a> {
    /// The model's tokenizer.
    pub tokenizer: &'a Tokenizer,
    /// The model's context layout.
    pub layout: ContextLayout,
    /// The speaker filter.
    pub policy: Policy,
    /// The source language.
    pub from: Language,
    /// The target language.
    pub to: Language,
}

/// A candidate for context, in both languages.
#[derive(Clone, Debug)]
pub struct PreviousTurn<'a> {
    /// The text in the source language.
    pub source: Cow<'a, str>,
    /// The text in the target language.
    pub target: Cow<'a, str>,
    /// Whether the turn and the current message have the same speaker.
    pub is_same_speaker: bool,
    /// Whether `target` is the original and `source` its translation.
    pub written_in_target: bool,
}

/// Normalized context, as text and as tokens.
#[derive(Clone, Debug)]
pub(crate) struct ContextEntry {
    /// The index of its turn among the candidates. `None` for a primer or for a sentence of the
    /// current message.
    pub turn_index: Option<usize>,
    pub source: String,
    pub target: String,
    pub tokens: TokenizedPair,
}

impl ContextEntry {
    fn token_count(&self) -> usize {
        self.tokens.source.len().max(self.tokens.target.len())
    }

    fn prepend(&mut self, previous: Self) {
        self.source = format!("{} {}", previous.source, self.source);
        self.target = format!("{} {}", previous.target, self.target);
        self.tokens.source.splice(..0, previous.tokens.source);
        self.tokens.target.splice(..0, previous.tokens.target);
    }
}

impl ContextSelector<'_> {
    /// Returns the window for the sentence `source`.
    ///
    /// `previous_sentences` are the `[source, target]` texts that precede it in its own turn, oldest
    /// first. `previous_turns` are ordered newest first, and are consumed lazily.
    pub fn select_window<'t>(
        self,
        previous_sentences: &[[&str; 2]],
        previous_turns: impl IntoIterator<Item = PreviousTurn<'t>>,
        source: &[TokenId],
    ) -> Window {
        let history = self.select_history(previous_turns.into_iter().enumerate());
        let sentences = previous_sentences.iter().copied().map(Some);
        self.build_window(&self.select_sentence_context(sentences, &history), source)
    }

    /// Returns the context that the indexed `turns` provide for a message. Both are ordered most
    /// relevant first.
    pub(crate) fn select_history<'t>(
        self,
        turns: impl Iterator<Item = (usize, PreviousTurn<'t>)>,
    ) -> Vec<ContextEntry> {
        let mut turns =
            turns.filter(|(_, turn)| self.policy.includes_speaker(turn.is_same_speaker));
        let mut history = Vec::new();
        while !self.is_sufficient(&history)
            && let Some((turn_index, turn)) = turns.next()
        {
            for mut entry in self.split_turn(&turn) {
                entry.turn_index = Some(turn_index);
                entry.tokens.written_in_target = turn.written_in_target;
                history.push(entry);
            }
        }
        history
    }

    /// Returns the context of one sentence, most relevant first: the `previous_sentences` of its
    /// message (oldest first, `None` where unusable), then the message's `history`.
    pub(crate) fn select_sentence_context<'t>(
        self,
        previous_sentences: impl DoubleEndedIterator<Item = Option<[&'t str; 2]>> + ExactSizeIterator,
        history: &[ContextEntry],
    ) -> Vec<ContextEntry> {
        let history = if self.uses_history(previous_sentences.len()) { history } else { &[] };
        let max_sentences =
            if self.uses_previous_sentences() { self.layout.max_turns() } else { 0 };
        let sentences = previous_sentences.rev().take(max_sentences).flatten();
        let mut candidates = sentences
            .map(|[source, target]| self.create_entry(source, target))
            .chain(history.iter().cloned());
        let mut context = Vec::new();
        while !self.is_sufficient(&context)
            && let Some(entry) = candidates.next()
        {
            context.push(entry);
        }
        context
    }

    /// Whether a sentence's context includes the preceding sentences of its message.
    pub(crate) fn uses_previous_sentences(self) -> bool {
        self.policy.includes_speaker(true)
    }

    /// Whether previous turns can be in the context of a message's sentence at `sentence_index`.
    pub(crate) fn uses_history(self, sentence_index: usize) -> bool {
        !self.uses_previous_sentences() || sentence_index < self.layout.max_turns()
    }

    /// Whether `context` needs no further entry. A selective layout stops at the first entry that
    /// can contain a pronoun's antecedent.
    pub(crate) fn is_sufficient(self, context: &[ContextEntry]) -> bool {
        let has_antecedent = |entry: &ContextEntry| {
            !has_anaphor(&entry.source, self.from)
                && find_content_words(&entry.source, self.from).next().is_some()
        };
        context.len() >= self.layout.max_turns()
            || self.layout.is_selective() && context.iter().any(has_antecedent)
    }

    /// Returns the window for `source` and `context`, which is ordered most relevant first.
    pub(crate) fn build_window(self, context: &[ContextEntry], source: &[TokenId]) -> Window {
        let pairs = Vec::from_iter(context.iter().rev().map(|entry| entry.tokens.clone()));
        build_window(self.layout, &pairs, source)
    }

    /// Normalizes and tokenizes a text and its translation.
    pub(crate) fn create_entry(self, source: &str, target: &str) -> ContextEntry {
        let source = normalize_context(source, self.from);
        let target = normalize_context(target, self.to);
        let encode_text = |text: &str| {
            let mut tokens = encode_with_fallback(self.tokenizer, text);
            tokens.retain(|&token| token != TokenId::UNKNOWN);
            tokens
        };
        let tokens = TokenizedPair {
            source: encode_text(&source),
            target: encode_text(&target),
            written_in_target: false,
        };
        ContextEntry { turn_index: None, source, target, tokens }
    }

    /// Returns the last sentences of `turn`, newest first: one entry each for a selective layout,
    /// and a single entry for any other.
    fn split_turn(self, turn: &PreviousTurn<'_>) -> Vec<ContextEntry> {
        let mut sentences = align_sentences(&turn.source, self.from, &turn.target, self.to)
            .into_iter()
            .rev()
            .map(|(source, target)| self.create_entry(source, target))
            .filter(|entry| !entry.source.is_empty() && !entry.target.is_empty());
        if self.layout.is_selective() {
            return sentences.take(self.layout.max_turns()).collect();
        }
        let Some(mut merged) = sentences.next() else { return Vec::new() };
        while let Some(previous) = sentences.next()
            && previous.token_count() + merged.token_count() <= MAX_TURN_TOKENS
        {
            merged.prepend(previous);
        }
        vec![merged]
    }
}

/// Removes protected spans, which the model would copy into its output, and adds a sentence
/// terminator, which marks the boundary of the context.
fn normalize_context(text: &str, language: Language) -> String {
    let mut text = remove_spans(text).split_whitespace().collect::<Vec<_>>().join(" ");
    if Casing::detect(&text, Lexicon::for_language(language)) == Casing::Upper {
        text = text.to_lowercase();
    }
    if text.ends_with(|last: char| last.is_alphanumeric() && !is_sentence_terminator(last)) {
        text += get_full_stop(language);
    }
    capitalize(&text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TinyModel;

    #[test]
    fn window_follows_policy_and_layout() {
        let model = TinyModel::default().load().unwrap();
        let [from, to] = ["en", "de"].map(|code| code.parse().unwrap());
        let turns = [("it is red", true), ("My car is old.", false), ("Hello.", true)];
        let turns = turns.map(|(source, is_same_speaker)| PreviousTurn {
            source: source.into(),
            target: "Ja.".into(),
            is_same_speaker,
            written_in_target: false,
        });
        let k_to_k = |selective| ContextLayout::KToK {
            separator: TokenId::END,
            turns: 4,
            tokens: 96,
            selective,
        };
        for (layout, policy, expected) in [
            (k_to_k(false), Policy::Both, "Hello. My car is old. It is red. It is."),
            (k_to_k(true), Policy::Both, "My car is old. It is red. It is."),
            (k_to_k(false), Policy::Own, "Hello. It is red. It is."),
            (k_to_k(false), Policy::Other, "My car is old."),
            (k_to_k(false), Policy::None, ""),
            (ContextLayout::Sentence, Policy::Both, "It is red. It is."),
        ] {
            let selector =
                ContextSelector { tokenizer: model.tokenizer(), layout, policy, from, to };
            let window = selector.select_window(&[["It is.", "Ja."]], turns.clone(), &[]);
            assert_eq!(model.tokenizer().decode(&window.source), expected, "{layout:?} {policy:?}");
        }
    }
}
