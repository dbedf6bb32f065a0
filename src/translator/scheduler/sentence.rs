//! The state machine of one sentence.

use std::mem::take;

use crate::search::Hypothesis;
use crate::text::checks::copies_context;
use crate::text::register::find_formal_verbs;
use crate::text::sentences::bisect_at_clause;
use crate::translator::parameters::TranslationParameters;
use crate::translator::pipeline::decode::{
    DecodingHints, DecodingRequest, DecodingStrategy, SearchMode,
};
use crate::translator::pipeline::retry::{
    compute_penalty, is_better_hypothesis, select_next_strategy,
};
use crate::translator::pipeline::segment::SourceSentence;
use crate::translator::pipeline::validate::{CheckedHypothesis, check_hypothesis};
use crate::{Register, Warning};

/// The transitions are `Decoding` to `Decoded`, and `Decoded` to `Decoding` or `Committed`.
pub enum SentenceState {
    /// The strategies in `pending`, at least one, have yet to be decoded.
    Decoding { pending: Vec<DecodingStrategy>, best: Option<CheckedHypothesis> },
    /// The retry policy accepts the hypothesis. It has yet to be checked against the preceding
    /// sentences, which may have been decoded in the same batch.
    Decoded(CheckedHypothesis),
    /// The hypothesis is in the message's text, and never changes again.
    Committed(CheckedHypothesis),
}

/// The checks that can run only after the preceding sentences of a message are committed.
pub struct ConsistencyChecks<'a> {
    /// The `[source, target]` texts of preceding sentences that the output must not copy.
    pub previous_sentences: Vec<[&'a str; 2]>,
    /// The register of the message so far.
    pub register: Option<Register>,
}

pub struct Sentence {
    pub source: SourceSentence,
    pub hints: DecodingHints,
    pub uses_context: bool,
    state: SentenceState,
    attempted: Vec<DecodingStrategy>,
    alternatives: Vec<String>,
}

impl Sentence {
    pub fn new(source: SourceSentence, hints: DecodingHints, uses_context: bool) -> Self {
        let state = if source.prepared.has_words() {
            let pending = DecodingStrategy::list_initial(&source, uses_context);
            SentenceState::Decoding { pending, best: None }
        } else {
            SentenceState::Decoded(CheckedHypothesis::default())
        };
        Self { source, hints, uses_context, state, attempted: Vec::new(), alternatives: Vec::new() }
    }

    pub fn get_pending_strategies(&self) -> &[DecodingStrategy] {
        if let SentenceState::Decoding { pending, .. } = &self.state { pending } else { &[] }
    }

    pub fn get_committed_hypothesis(&self) -> Option<&CheckedHypothesis> {
        if let SentenceState::Committed(best) = &self.state { Some(best) } else { None }
    }

    /// Validates the `results` of a pending strategy, which has the ranked hypotheses of each part
    /// of `request`. After the last pending strategy, applies the retry policy.
    pub fn record_results(
        &mut self,
        parameters: TranslationParameters<'_>,
        request: &DecodingRequest,
        results: &[Vec<Hypothesis>],
    ) {
        let SentenceState::Decoding { pending, best } = &mut self.state else { return };
        pending.retain(|&strategy| strategy != request.strategy);
        self.attempted.push(request.strategy);
        let register = self.hints.required_register;
        for rank in 0..results.iter().map(Vec::len).min().unwrap_or(0) {
            let parts = Vec::from_iter(results.iter().map(|hypotheses| &hypotheses[rank]));
            let candidate = check_hypothesis(parameters, &self.source, register, request, &parts);
            if register == Some(Register::Informal)
                && candidate.warnings.contains(&Warning::WrongRegister)
            {
                let verbs = find_formal_verbs(&candidate.plain_text, parameters.to);
                self.hints.banned_verbs.extend(verbs.into_iter().map(str::to_owned));
            }
            match best {
                Some(best) if request.strategy.search == SearchMode::Alternatives => {
                    if candidate.text != best.text
                        && !self.alternatives.contains(&candidate.text)
                        && compute_penalty(&candidate) <= compute_penalty(best)
                    {
                        self.alternatives.push(candidate.text);
                    }
                }
                Some(best)
                    if !is_better_hypothesis(&candidate, best, &self.source, parameters.from) => {}
                _ => *best = Some(candidate),
            }
        }
        if pending.is_empty() {
            let best = best.take().expect("the search returns at least one hypothesis per request");
            self.apply_retry_policy(parameters, best);
        }
    }

    /// Commits a `Decoded` sentence and returns its alternatives. Returns `None` if the sentence is
    /// in another state, or if one of the `checks` fails and the retry policy has a strategy left.
    pub fn try_commit(
        &mut self,
        parameters: TranslationParameters<'_>,
        checks: &ConsistencyChecks<'_>,
    ) -> Option<Vec<String>> {
        while let SentenceState::Decoded(best) = &mut self.state {
            let mut best = take(best);
            if !self.flag_inconsistency(parameters, &mut best, checks) {
                self.state = SentenceState::Committed(best);
                return Some(take(&mut self.alternatives));
            }
            // The alternatives were compared with the hypothesis before it was flagged.
            self.alternatives.clear();
            self.attempted.retain(|strategy| strategy.search != SearchMode::Alternatives);
            self.apply_retry_policy(parameters, best);
        }
        None
    }

    /// Flags `best` for the first of the `checks` that it newly fails, and returns whether it did.
    fn flag_inconsistency(
        &mut self,
        parameters: TranslationParameters<'_>,
        best: &mut CheckedHypothesis,
        checks: &ConsistencyChecks<'_>,
    ) -> bool {
        let texts = [self.source.plain_text.as_str(), &best.plain_text];
        if best.strategy.uses_context
            && !best.has_context_leak
            && checks.previous_sentences.iter().any(|&previous| copies_context(texts, previous))
        {
            best.has_context_leak = true;
            return true;
        }
        let (Some(register), None) = (checks.register, self.hints.required_register) else {
            return false;
        };
        self.hints.required_register = Some(register);
        let has_wrong_register = self.source.pronouns.has_register_cue(
            &best.plain_text,
            parameters.to,
            register.opposite(),
        );
        best.warnings.extend(has_wrong_register.then_some(Warning::WrongRegister));
        has_wrong_register
    }

    fn apply_retry_policy(
        &mut self,
        parameters: TranslationParameters<'_>,
        best: CheckedHypothesis,
    ) {
        let can_bisect =
            |mode| bisect_at_clause(&self.source.prepared.build_source(mode)).is_some();
        self.state =
            match select_next_strategy(&best, &self.attempted, parameters.options, can_bisect) {
                Some(strategy) => {
                    SentenceState::Decoding { pending: vec![strategy], best: Some(best) }
                }
                None => SentenceState::Decoded(best),
            };
    }
}
