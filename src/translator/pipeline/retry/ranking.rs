//! Comparison of two hypotheses for the same sentence.

use crate::translator::pipeline::segment::SourceSentence;
use crate::translator::pipeline::validate::CheckedHypothesis;
use crate::{Language, Warning};

/// The gain in mean log-probability above which the hypothesis without placeholders is preferred,
/// for a sentence whose grammar requires its entity.
const REQUIRED_ENTITY_CONFIDENCE_MARGIN: f32 = 1.0;
/// The margin for a sentence with other entities.
const ENTITY_CONFIDENCE_MARGIN: f32 = 0.1;
/// The margin for a sentence with only symbols. It is negative, so that replacing an emoji by a
/// comma must be a clear gain.
const SYMBOL_CONFIDENCE_MARGIN: f32 = -0.1;
/// The margin for the sentence as typed, whose translation is worse than the truecased one on average.
const AS_TYPED_CONFIDENCE_MARGIN: f32 = 0.25;
/// Below this confidence, a hypothesis is worse than one that fails a check of its content.
const MIN_USABLE_CONFIDENCE: f32 = 0.02;

/// Returns the weighted sum of the failed checks, which is 0 if `hypothesis` passes all of them.
pub fn compute_penalty(hypothesis: &CheckedHypothesis) -> u32 {
    let get_weight = |warning: &Warning| match warning {
        Warning::LowConfidence => 2,
        Warning::WrongRegister => 4,
        Warning::MisplacedTerm | Warning::Addition | Warning::Truncated => 6,
        Warning::Omission | Warning::Repetition | Warning::ChangedNumber => 8,
        Warning::ChangedNegation => 10,
        Warning::WrongLanguage => 12,
    };
    let CheckedHypothesis { warnings, strategy, .. } = hypothesis;
    warnings.iter().map(get_weight).sum::<u32>()
        // Tie-break: with equal warnings, prefer the hypothesis decoded without context.
        + u32::from(!warnings.is_empty() && strategy.uses_context)
        + 3 * u32::from(hypothesis.omits_second_person && !warnings.contains(&Warning::WrongRegister))
        + 9 * u32::from(hypothesis.has_broken_enclosure)
        + 8 * u32::from(warnings.contains(&Warning::LowConfidence) && hypothesis.confidence < MIN_USABLE_CONFIDENCE)
        + 20 * u32::from(hypothesis.has_placeholder_error)
        + 40 * u32::from(hypothesis.has_empty_part || hypothesis.plain_text.trim().is_empty())
        + 100 * u32::from(hypothesis.has_context_leak)
}

/// Whether `candidate` replaces `best` as the translation of `sentence`, whose language is `from`.
pub fn is_better_hypothesis(
    candidate: &CheckedHypothesis,
    best: &CheckedHypothesis,
    sentence: &SourceSentence,
    from: Language,
) -> bool {
    let removes_placeholders = best.strategy.placeholders.replace_entities
        && !candidate.strategy.placeholders.replace_entities;
    let removes_truecasing =
        candidate.strategy.placeholders.as_typed && !best.strategy.placeholders.as_typed;
    if !removes_placeholders && !removes_truecasing
        || compute_penalty(candidate) != compute_penalty(best)
    {
        return compute_penalty(candidate) < compute_penalty(best);
    }
    let margin = if removes_truecasing {
        AS_TYPED_CONFIDENCE_MARGIN
    } else if sentence.prepared.requires_entity(from) {
        REQUIRED_ENTITY_CONFIDENCE_MARGIN
    } else if sentence.prepared.has_entities() {
        ENTITY_CONFIDENCE_MARGIN
    } else {
        SYMBOL_CONFIDENCE_MARGIN
    };
    candidate.plain_text != best.plain_text
        && candidate.mean_log_probability > best.mean_log_probability + margin
}
