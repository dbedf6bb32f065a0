//! Computes the self-check's metrics, and applies its pass criteria.

use std::collections::{BTreeMap, BTreeSet};

use sidetalk::internal::text::check_translation;
use sidetalk::{Language, Model, Warning};

use super::reference::{self, Difference, Reference};
use super::report::{FailedMetrics, Metrics};
use crate::Result;
use crate::algebra::compute_mean_and_error;
use crate::samples::{ModelRunner, Sample};

/// The maximum mean KL divergence per token, in nats. research/quantization.md derives it.
pub const MAX_DIVERGENCE: f32 = 0.005;
/// The minimum fraction of positions at which both models have the same top token.
pub const MIN_AGREEMENT: f32 = 0.95;
/// A single language has few tokens, so its limits are relaxed by this many standard errors.
const PER_LANGUAGE_MARGIN: f32 = 2.0;
/// A translation ends early if its length is below this fraction of the other model's.
const EARLY_END_RATIO: f32 = 0.6;
/// Either model can fail a hard sentence by chance. The quantized model's excess of failures may be
/// this many standard deviations (a sign test), which three failures against none exceed.
const FAILURE_MARGIN: f32 = 1.5;

/// The metrics of one quantized model.
pub struct CheckResult {
    pub overall: Metrics,
    pub languages: BTreeMap<Language, Metrics>,
}

impl CheckResult {
    pub fn has_passed(&self) -> bool {
        self.overall.passed && self.languages.values().all(|metrics| metrics.passed)
    }
}

/// The per-sentence differences between a quantized model and the references.
pub struct Comparison<'a> {
    runner: ModelRunner,
    references: &'a [Reference],
    differences: Vec<Vec<Difference>>,
    /// The quantized model's translations. Empty until `generate_translations` is called.
    translations: Vec<Sample>,
}

impl<'a> Comparison<'a> {
    /// Compares teacher-forced predictions only, which is faster than decoding.
    pub fn new(model: Model, references: &'a [Reference]) -> Result<Self> {
        let mut runner = ModelRunner::new(model)?;
        let differences = reference::compare_predictions(&mut runner, references)?;
        runner.worker.release_memory();
        Ok(Self { runner, references, differences, translations: Vec::new() })
    }

    /// Decodes with the quantized model, at most once. Its output equals the reference up to the
    /// first top-token mismatch, so decoding starts there.
    pub fn generate_translations(&mut self) -> Result<()> {
        if !self.translations.is_empty() {
            return Ok(());
        }
        self.translations.extend(self.references.iter().map(|reference| reference.sample.clone()));
        let pairs = self.translations.iter_mut().zip(&self.differences);
        let diverging = pairs.filter_map(|(sample, differences)| {
            sample.target.truncate(differences.iter().position(|token| !token.is_same_top_token)?);
            Some(sample)
        });
        self.runner.complete_targets(diverging)?;
        self.runner.worker.release_memory();
        Ok(())
    }

    /// Each sentence counts towards both its source and its target language.
    pub fn compute_result(&self) -> CheckResult {
        let (mut overall, mut languages) =
            (Accumulator::default(), BTreeMap::<_, Accumulator>::new());
        for (index, Reference { sample, .. }) in self.references.iter().enumerate() {
            let actual = self.translations.get(index).unwrap_or(sample);
            let failures = [[actual, sample], [sample, actual]]
                .map(|pair| detect_failures(&self.runner.model, pair));
            overall.add_sentence(&self.differences[index], failures);
            for language in BTreeSet::from([sample.from, sample.to]) {
                let accumulator = languages.entry(language).or_default();
                accumulator.add_sentence(&self.differences[index], failures);
            }
        }
        let languages = languages.into_iter().map(|(language, accumulator)| {
            (language, accumulator.compute_metrics(PER_LANGUAGE_MARGIN))
        });
        CheckResult { overall: overall.compute_metrics(0.0), languages: languages.collect() }
    }
}

/// Returns `[ends_early, repeats]` for `actual`. Both are false if `baseline` itself failed.
fn detect_failures(model: &Model, [actual, baseline]: [&Sample; 2]) -> [bool; 2] {
    let has_repetition = |sample: &Sample| {
        let [source, target] =
            [&sample.prompt.source, &sample.target].map(|tokens| model.tokenizer().decode(tokens));
        check_translation(&source, sample.from, &target, sample.to).contains(&Warning::Repetition)
    };
    let is_comparable =
        actual.target != baseline.target && !baseline.is_truncated() && !has_repetition(baseline);
    let is_short = (actual.target.len() as f32) < EARLY_END_RATIO * baseline.target.len() as f32;
    [is_comparable && is_short, is_comparable && (actual.is_truncated() || has_repetition(actual))]
}

#[derive(Default)]
struct Accumulator {
    sentence_count: usize,
    divergences: Vec<f32>,
    disagreements: Vec<f32>,
    /// `[early_end ends, repetitions]` unique to the quantized model, then those unique to the
    /// reference.
    failures: [[usize; 2]; 2],
}

impl Accumulator {
    fn add_sentence(&mut self, differences: &[Difference], failures: [[bool; 2]; 2]) {
        self.sentence_count += 1;
        self.divergences.extend(differences.iter().map(|difference| difference.divergence));
        self.disagreements
            .extend(differences.iter().map(|difference| f32::from(!difference.is_same_top_token)));
        let counts = self.failures.as_flattened_mut().iter_mut().zip(failures.as_flattened());
        counts.for_each(|(count, &has_failed)| *count += usize::from(has_failed));
    }

    fn compute_metrics(&self, margin: f32) -> Metrics {
        let [(divergence, divergence_error), (disagreement, disagreement_error)] =
            [&self.divergences, &self.disagreements].map(|values| compute_mean_and_error(values));
        let [quantized_only, reference_only] =
            self.failures.map(|[early_end, repetitions]| (early_end + repetitions) as f32);
        // NaN exceeds every limit.
        let exceeds = |value: f32, limit: f32| value.is_nan() || value > limit;
        let failed = FailedMetrics {
            divergence: exceeds(divergence - margin * divergence_error, MAX_DIVERGENCE),
            agreement: exceeds(disagreement - margin * disagreement_error, 1.0 - MIN_AGREEMENT),
            early_ends_and_loops: quantized_only - reference_only
                > FAILURE_MARGIN * (quantized_only + reference_only).sqrt(),
        };
        let [[early_ends, repetitions], _] = self.failures;
        Metrics {
            sentence_count: self.sentence_count,
            divergence,
            agreement: 1.0 - disagreement,
            early_ends,
            repetitions,
            reference_only_failures: reference_only as usize,
            passed: failed == FailedMetrics::default(),
            failed,
        }
    }
}

#[cfg(test)]
mod tests {
    use sidetalk::internal::testing::TinyModel;

    use super::*;

    #[test]
    fn each_criterion_fails_independently() {
        let [no_failure, early_end, reference_only] =
            [[[false; 2]; 2], [[true, false], [false; 2]], [[false; 2], [false, true]]];
        for (divergence, is_same_top_token, failures, expected) in [
            (0.001, true, [no_failure, early_end, early_end, no_failure], "passed"),
            (0.001, true, [early_end, early_end, early_end, reference_only], "passed"),
            (
                0.001,
                true,
                [early_end, early_end, early_end, no_failure],
                "FAILED: too many early ends and loops",
            ),
            (0.1, true, [no_failure; 4], "FAILED: divergence too high"),
            (0.001, false, [no_failure; 4], "FAILED: same best too low"),
        ] {
            let mut accumulator = Accumulator::default();
            let differences = [Difference { divergence, is_same_top_token }; 9];
            failures.iter().for_each(|&failures| accumulator.add_sentence(&differences, failures));
            let metrics = accumulator.compute_metrics(PER_LANGUAGE_MARGIN);
            assert_eq!(metrics.describe_status(), expected, "{failures:?}");
            assert_eq!(metrics.passed, expected == "passed");
        }
    }

    #[test]
    fn early_ends_and_repetitions_are_distinguished_from_paraphrases() {
        let model = TinyModel::default().load().unwrap();
        let languages = ["en", "de"].map(|code| code.parse().unwrap());
        let sample = |target| Sample {
            target: model.tokenizer().encode(target),
            ..Sample::new(&model, languages, "I am late, so start without me.").unwrap()
        };
        let reference = sample("Ich bin spät dran, fangt ohne mich an.");
        for (target, expected) in [
            ("Ich komme später, also fangt schon an.", [false, false]),
            ("Ich bin spät dran.", [true, false]),
            ("Ich bin spät spät spät spät spät dran.", [false, true]),
        ] {
            let actual = detect_failures(&model, [&sample(target), &reference]);
            assert_eq!(actual, expected, "{target}");
        }
    }
}
