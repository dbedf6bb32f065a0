//! The retry policy, a pure function of a sentence's best hypothesis and previous attempts.

use crate::Warning;
use crate::text::placeholders::PlaceholderMode;
use crate::translator::options::TranslationOptions;
use crate::translator::pipeline::decode::{DecodingStrategy, SearchMode, Steering};
use crate::translator::pipeline::validate::CheckedHypothesis;

/// After this many attempts, the only retry is one without context.
const MAX_ATTEMPTS: usize = 7;
/// Minimum mean token log-probability for retries. Below it, the only retry is one without context.
const MIN_RETRY_LOG_PROBABILITY: f32 = -4.0;

/// Returns the next strategy that is not in `attempted`, or `None` if `best` is final.
/// `can_bisect` tells whether the source has a clause boundary in a placeholder mode.
pub fn select_next_strategy(
    best: &CheckedHypothesis,
    attempted: &[DecodingStrategy],
    options: &TranslationOptions,
    can_bisect: impl Fn(PlaceholderMode) -> bool,
) -> Option<DecodingStrategy> {
    let strategy = best.strategy;
    let retries = if options.min_tokens > 0 {
        Vec::new()
    } else if best.has_context_leak || best.has_placeholder_error {
        // The default strategy has no context and no placeholders, so it can have neither error.
        let default = DecodingStrategy::default();
        vec![DecodingStrategy { placeholders: strategy.placeholders, ..default }, default]
    } else if attempted.len() >= MAX_ATTEMPTS
        || best.mean_log_probability < MIN_RETRY_LOG_PROBABILITY
    {
        let without_context = DecodingStrategy { uses_context: false, ..strategy };
        Vec::from_iter(strategy.uses_context.then_some(without_context))
    } else if options.max_tokens.is_some() && best.warnings.contains(&Warning::Truncated) {
        Vec::new()
    } else {
        let register_warning = best.omits_second_person.then_some(Warning::WrongRegister);
        let warnings = [&best.warnings, register_warning.as_slice()].concat();
        let mut retries = list_retry_strategies(strategy, &warnings);
        if let Some(placeholders) = best.retry_mode {
            let index = if best.has_broken_enclosure { 0 } else { retries.len() };
            let steering = strategy.steering;
            retries.insert(index, DecodingStrategy { placeholders, steering, ..<_>::default() });
        }
        retries
    };
    let alternatives = DecodingStrategy { search: SearchMode::Alternatives, ..strategy };
    let candidates = retries.into_iter().chain((options.alternatives > 0).then_some(alternatives));
    candidates.filter(|candidate| !attempted.contains(candidate)).find(|candidate| {
        candidate.search != SearchMode::Bisected || can_bisect(candidate.placeholders)
    })
}

/// Returns the strategies that may fix the `warnings` of `strategy`, most likely first.
fn list_retry_strategies(
    strategy: DecodingStrategy,
    warnings: &[Warning],
) -> Vec<DecodingStrategy> {
    use SearchMode::*;

    let base = DecodingStrategy { uses_context: false, search: Default, ..strategy };
    let with_search = |search| DecodingStrategy { search, ..base };
    let with_steering = |steering, search| DecodingStrategy { steering, search, ..base };
    let placeholders = PlaceholderMode { replace_numbers_and_terms: true, ..base.placeholders };
    let with_placeholders = |search| DecodingStrategy { placeholders, search, ..base };

    let mut retries = Vec::new();
    if strategy.uses_context && warnings.iter().any(|&warning| warning != Warning::WrongRegister) {
        retries.push(base);
    }
    for warning in warnings {
        match warning {
            Warning::Repetition
            | Warning::Addition
            | Warning::Truncated
            | Warning::ChangedNegation => {
                retries.extend([WideBeam, SourceContrastive].map(with_search));
            }
            Warning::Omission => retries.extend([Bisected, WideBeam].map(with_search)),
            Warning::LowConfidence => retries.push(with_search(WideBeam)),
            Warning::WrongLanguage => {
                retries.extend([LanguageContrastive, WideBeam].map(with_search))
            }
            Warning::ChangedNumber | Warning::MisplacedTerm => {
                retries.push(with_search(WideBeam));
                retries.extend([Default, WideBeam].map(with_placeholders));
            }
            // The primer comes first: bans alone can yield "du" after a verb inflected for "Sie".
            Warning::WrongRegister => retries.extend([
                DecodingStrategy { steering: Steering::Primer, search: Default, ..strategy },
                with_steering(Steering::Bans, WideBeam),
                with_steering(Steering::Bans, RegisterContrastive),
                with_steering(Steering::StrongBans, WideBeam),
                with_steering(Steering::Bans, Bisected),
            ]),
        }
    }
    retries
}

#[cfg(test)]
mod tests {
    use super::SearchMode::{Alternatives, Bisected, SourceContrastive, WideBeam};
    use super::*;

    fn create_hypothesis(warnings: &[Warning], uses_context: bool) -> CheckedHypothesis {
        let strategy = DecodingStrategy { uses_context, ..<_>::default() };
        CheckedHypothesis { strategy, warnings: warnings.to_vec(), ..<_>::default() }
    }

    /// Returns all retries for a `best` hypothesis that no retry improves.
    fn list_retries(
        best: &CheckedHypothesis,
        options: &TranslationOptions,
    ) -> Vec<DecodingStrategy> {
        let mut attempted = vec![best.strategy];
        while let Some(strategy) = select_next_strategy(best, &attempted, options, |_| true) {
            attempted.push(strategy);
        }
        attempted.split_off(1)
    }

    #[test]
    fn warnings_and_options_determine_search_modes() {
        let default = TranslationOptions::default;
        let cases: [(&[Warning], _, &[SearchMode]); 7] = [
            (&[], default(), &[]),
            (&[Warning::Omission], default(), &[Bisected, WideBeam]),
            (&[Warning::Truncated], default(), &[WideBeam, SourceContrastive]),
            (&[Warning::Truncated], TranslationOptions { max_tokens: Some(5), ..default() }, &[]),
            (&[Warning::Omission], TranslationOptions { min_tokens: 1, ..default() }, &[]),
            (&[], TranslationOptions { alternatives: 1, ..default() }, &[Alternatives]),
            (
                &[Warning::LowConfidence],
                TranslationOptions { alternatives: 1, ..default() },
                &[WideBeam, Alternatives],
            ),
        ];
        for (warnings, options, expected) in cases {
            let retries = list_retries(&create_hypothesis(warnings, false), &options);
            assert_eq!(Vec::from_iter(retries.iter().map(|retry| retry.search)), expected);
        }
    }

    #[test]
    fn context_is_dropped_first_except_for_register_warning() {
        let [omission, register] = [Warning::Omission, Warning::WrongRegister]
            .map(|warning| list_retries(&create_hypothesis(&[warning], true), &<_>::default())[0]);
        assert_eq!(omission, DecodingStrategy::default());
        assert_eq!((register.uses_context, register.steering), (true, Steering::Primer));
    }

    #[test]
    fn context_leak_or_very_low_confidence_allows_only_retry_without_context() {
        let best = create_hypothesis(&[Warning::Omission], true);
        let leaked = CheckedHypothesis { has_context_leak: true, ..best.clone() };
        for best in [leaked, CheckedHypothesis { mean_log_probability: -4.1, ..best }] {
            assert_eq!(list_retries(&best, &<_>::default()), [DecodingStrategy::default()]);
        }
    }

    #[test]
    fn sentence_without_clause_boundary_is_not_bisected() {
        let best = create_hypothesis(&[Warning::Omission], false);
        let retry = select_next_strategy(&best, &[best.strategy], &<_>::default(), |_| false);
        assert_eq!(retry.unwrap().search, WideBeam);
    }

    #[test]
    fn attempt_count_is_bounded() {
        let warnings = [Warning::Omission, Warning::ChangedNumber, Warning::WrongRegister];
        let retries = list_retries(&create_hypothesis(&warnings, false), &<_>::default());
        assert_eq!(1 + retries.len(), MAX_ATTEMPTS);
    }
}
