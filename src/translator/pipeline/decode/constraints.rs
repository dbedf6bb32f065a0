//! The length limits, bans and biases of a search request.

use std::num::NonZero;

use super::strategy::{DecodingStrategy, SearchMode, Steering};
use crate::search::{
    Constraints, DraftSource, LogitBias, PhraseBias, SequenceBias, compute_length_limit,
};
use crate::sorting::CompactSort;
use crate::text::checks::has_repetition;
use crate::translator::parameters::TranslationParameters;
use crate::translator::pipeline::segment::SourceSentence;
use crate::{Register, TokenId};

const NO_REPEAT_NGRAM_SIZE: usize = 4;
/// The bias towards a placeholder or glossary term that the output does not contain yet.
const PLACEHOLDER_BONUS: f32 = 2.0;
/// The bias towards a term that a previous turn used. It is small, to decide only near ties.
const SUGGESTED_TERM_BONUS: f32 = 1.0;
/// The bias towards the required register's pronouns while the other register's are banned.
const PRONOUN_BONUS: f32 = 2.0;

/// The information about a sentence's translation that is known before it is decoded.
#[derive(Default)]
pub struct DecodingHints {
    pub required_register: Option<Register>,
    /// The target words with which previous turns translated the sentence's terms.
    pub suggested_terms: Vec<String>,
    /// The formal verb forms of previous hypotheses, if the informal register is required.
    pub banned_verbs: Vec<String>,
    /// The draft for speculative decoding.
    pub draft: Vec<TokenId>,
    /// The translation of a previous turn that is similar to the sentence.
    pub similar_translation: Option<DraftSource>,
}

/// Returns the constraints for `source`, which is all or half of `sentence` and has
/// `source_token_count` tokens.
pub fn build_constraints(
    parameters: TranslationParameters<'_>,
    sentence: &SourceSentence,
    hints: &DecodingHints,
    strategy: DecodingStrategy,
    source: &str,
    source_token_count: usize,
) -> Constraints {
    let ban_sequence = |preceding_tokens, token, skip_at_sequence_start| SequenceBias {
        preceding_tokens,
        skip_at_sequence_start,
        bias: LogitBias::ban(token),
    };
    // Some models use the end token as their separator, and it must not be banned.
    let separator = parameters.layout().separator().filter(|&token| token != TokenId::END);
    let banned_tokens = [TokenId::UNKNOWN].into_iter().chain(separator);
    let mut sequence_biases =
        Vec::from_iter(banned_tokens.map(|token| ban_sequence(Vec::new(), token, false)));

    let favor_phrase =
        |text: &str, bonus| PhraseBias { alternatives: vec![parameters.encode_text(text)], bonus };
    let mut phrase_biases: Vec<_> = (sentence.prepared.list_placeholders(strategy.placeholders))
        .filter(|placeholder| source.contains(placeholder))
        .map(|placeholder| favor_phrase(&placeholder, PLACEHOLDER_BONUS))
        .chain(hints.suggested_terms.iter().map(|term| favor_phrase(term, SUGGESTED_TERM_BONUS)))
        .collect();

    if let Some(register) = hints.required_register.filter(|_| strategy.steering >= Steering::Bans)
    {
        let list_cues = |register| sentence.pronouns.list_register_cues(parameters.to, register);
        let verbs = hints.banned_verbs.iter().map(|verb| (verb.clone(), true));
        for (word, applies_at_start) in list_cues(register.opposite()).into_iter().chain(verbs) {
            let mut tokens = parameters.encode_text(&word);
            let Some(last_token) = tokens.pop() else { continue };
            sequence_biases.push(ban_sequence(tokens, last_token, !applies_at_start));
        }
        // With bans alone, the model omits the pronoun instead of changing it.
        let cues = list_cues(register).into_iter().map(|(word, _)| parameters.encode_text(&word));
        let mut alternatives = Vec::from_iter(cues.filter(|tokens| tokens.len() == 1));
        alternatives.compact_sort();
        alternatives.dedup();
        let bonus =
            PRONOUN_BONUS * if strategy.steering == Steering::StrongBans { 2.0 } else { 1.0 };
        let pronoun_bias = PhraseBias { alternatives, bonus };
        phrase_biases.extend(sentence.pronouns.has_second_person.then_some(pronoun_bias));
    }

    let bans_repeats = strategy.search == SearchMode::WideBeam && !has_repetition("", source);
    Constraints {
        // After a forced prefix that ends in a period, a model without context training would
        // emit the end token first.
        min_tokens: parameters.options.min_tokens.max(1),
        max_tokens: parameters.options.resolve_max_tokens(compute_length_limit(source_token_count)),
        sequence_biases,
        phrase_biases,
        no_repeat_ngram_size: NonZero::new(NO_REPEAT_NGRAM_SIZE).filter(|_| bans_repeats),
    }
}
