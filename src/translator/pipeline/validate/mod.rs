//! Stage 4: converts a hypothesis to text, restores its protected spans, and checks it.

mod leaks;
mod output;

use std::iter::zip;

pub use output::restore_partial_output;

use self::leaks::has_context_leak;
use self::output::{RestoredOutput, restore_output};
use super::decode::{DecodingRequest, DecodingStrategy, Steering};
use super::segment::SourceSentence;
use crate::confidence::{ConfidenceFeatures, Coverage};
use crate::search::Hypothesis;
use crate::sorting::CompactSort;
use crate::text::placeholders::PlaceholderMode;
use crate::text::words::split_lowercase_words;
use crate::translator::parameters::TranslationParameters;
use crate::{Register, Warning};

/// The confidence below which a hypothesis gets [`Warning::LowConfidence`].
const MIN_CONFIDENCE: f32 = 0.35;
/// The threshold while the model's preferred words are banned, which lowers the probabilities.
const MIN_CONFIDENCE_WITH_BANS: f32 = 0.03;
/// The factor on the confidence of a hypothesis that fails a check of its content.
const FAILED_CHECK_FACTOR: f32 = 0.5;

/// A translation of one sentence, with the results of its checks.
#[derive(Clone, Debug)]
pub struct CheckedHypothesis {
    pub strategy: DecodingStrategy,
    pub text: String,
    /// The text without its protected spans.
    pub plain_text: String,
    pub warnings: Vec<Warning>,
    pub mean_log_probability: f32,
    /// The estimated quality, from 0 to 1.
    pub confidence: f32,
    /// Whether the context or primer appears to have been copied into it or to have truncated it.
    pub has_context_leak: bool,
    /// Whether the model dropped, duplicated or corrupted an entity's placeholder.
    pub has_placeholder_error: bool,
    /// Whether the model dropped a bracket, or one quotation mark of a pair.
    pub has_broken_enclosure: bool,
    /// Whether the sentence was decoded in several parts, one of which has no words.
    pub has_empty_part: bool,
    /// Another form of the source that may fix a failed check.
    pub retry_mode: Option<PlaceholderMode>,
    /// Whether it avoids the steered register by not addressing the reader.
    pub omits_second_person: bool,
    /// The `turn_index` of each context entry that it was decoded with.
    pub context_turns: Vec<usize>,
}

impl Default for CheckedHypothesis {
    /// Returns the hypothesis of a sentence that has no words to decode.
    fn default() -> Self {
        let (strategy, text, plain_text, warnings, context_turns) = Default::default();
        Self {
            strategy,
            text,
            plain_text,
            warnings,
            mean_log_probability: 0.0,
            confidence: 1.0,
            has_context_leak: false,
            has_placeholder_error: false,
            has_broken_enclosure: false,
            has_empty_part: false,
            retry_mode: None,
            omits_second_person: false,
            context_turns,
        }
    }
}

/// Checks the translation that `parts` form, which has one hypothesis for each part of `request`.
pub fn check_hypothesis(
    parameters: TranslationParameters<'_>,
    sentence: &SourceSentence,
    required_register: Option<Register>,
    request: &DecodingRequest,
    parts: &[&Hypothesis],
) -> CheckedHypothesis {
    let parameters = TranslationParameters { from: sentence.language, ..parameters };
    let (source, strategy) = (sentence.plain_text.as_str(), request.strategy);
    let RestoredOutput {
        text,
        plain_text,
        mut warnings,
        has_placeholder_error,
        has_broken_enclosure,
        has_empty_part,
    } = restore_output(parameters, sentence, strategy.placeholders, parts);

    let token_count: usize = parts.iter().map(|part| part.tokens.len() + 1).sum();
    let mean_log_probability =
        parts.iter().map(|part| part.log_probability).sum::<f32>() / token_count as f32;
    let (mut confidence, has_omission) =
        estimate_quality(parameters, [source, &plain_text], request, parts);
    let min_confidence =
        if strategy.steering >= Steering::Bans { MIN_CONFIDENCE_WITH_BANS } else { MIN_CONFIDENCE };
    // A name is rare, but a copy of it is correct.
    let is_low_confidence = confidence < min_confidence
        && !split_lowercase_words(&plain_text).eq(split_lowercase_words(source));
    let has_cue =
        |register| sentence.pronouns.has_register_cue(&plain_text, parameters.to, register);
    let checks = [
        (Warning::Omission, has_omission),
        (Warning::LowConfidence, is_low_confidence),
        (Warning::WrongRegister, required_register.map(Register::opposite).is_some_and(has_cue)),
        (Warning::Truncated, parts.iter().any(|part| !part.is_finished)),
    ];
    warnings.extend(checks.into_iter().filter_map(|(warning, failed)| failed.then_some(warning)));
    warnings.compact_sort();
    warnings.dedup();
    if warnings
        .iter()
        .any(|warning| !matches!(warning, Warning::LowConfidence | Warning::WrongRegister))
    {
        confidence *= FAILED_CHECK_FACTOR;
    }

    let retry_mode = (has_broken_enclosure || !warnings.is_empty())
        .then(|| sentence.prepared.select_retry_mode(strategy.placeholders, has_broken_enclosure));
    CheckedHypothesis {
        has_broken_enclosure,
        has_empty_part,
        retry_mode: retry_mode.flatten(),
        has_context_leak: has_context_leak(parameters, request, source, &plain_text),
        has_placeholder_error,
        omits_second_person: strategy.steering > Steering::None
            && required_register.is_some_and(|register| {
                sentence.pronouns.omits_second_person(&plain_text, parameters.to, register)
            }),
        context_turns: request.context.iter().filter_map(|entry| entry.turn_index).collect(),
        strategy,
        text,
        plain_text,
        warnings,
        mean_log_probability,
        confidence,
    }
}

/// Returns the confidence of `translation`, and whether its attention indicates an omission.
fn estimate_quality(
    TranslationParameters { model, from, to, .. }: TranslationParameters<'_>,
    [source, translation]: [&str; 2],
    request: &DecodingRequest,
    parts: &[&Hypothesis],
) -> (f32, bool) {
    let inputs = zip(&request.parts, &request.source_token_counts).zip(parts);
    let coverage =
        Coverage::new(model, inputs.map(|((input, &count), &part)| (&input.prompt, count, part)));
    let features = ConfidenceFeatures::new([source, translation], [from, to], parts, &coverage);
    let calibration = model.info().confidence.as_ref();
    let is_reliable = calibration.is_none_or(|calibration| !calibration.has_unreliable_attention);
    (features.compute_confidence(calibration), is_reliable && coverage.has_omission())
}
