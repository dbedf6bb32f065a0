//! The self-check report, which is stored in the model file.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use sidetalk::{Language, ModelInfo};

use crate::measurement::DirectionTrial;

/// The maximum number of languages in the printed table.
const MAX_PRINTED_LANGUAGES: usize = 12;

/// The comparison of a quantized model with the unquantized one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// Whether the model passed, overall and in every language.
    pub passed: bool,
    /// The mean bits per weight of the quantized matrices, including block scales.
    pub bits_per_weight: f32,
    /// The upper limit on `divergence`.
    pub max_divergence: f32,
    /// The lower limit on `agreement`.
    pub min_agreement: f32,
    /// The metrics over all sentences.
    pub overall: Metrics,
    /// The metrics over the sentences from or into each language.
    pub languages: BTreeMap<Language, Metrics>,
    /// Every evaluated precision candidate, smallest first.
    pub trials: Vec<PrecisionTrial>,
    /// The effect of context in each evaluated direction.
    pub context: Vec<DirectionTrial>,
    /// The effect of register steering in each evaluated direction.
    #[serde(default)]
    pub register: Vec<DirectionTrial>,
}

/// The self-check's metrics on a set of sentences.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metrics {
    /// The number of sentences.
    #[serde(rename = "sentences")]
    pub sentence_count: usize,
    /// The mean Kullback-Leibler divergence of a token's prediction, in nats.
    pub divergence: f32,
    /// The fraction of positions at which both models have the same top token.
    pub agreement: f32,
    /// The number of translations that end early only in the quantized model.
    pub early_ends: usize,
    /// The number of translations that repeat only in the quantized model.
    #[serde(rename = "loops")]
    pub repetitions: usize,
    /// The number of early ends and repetitions that occur only in the unquantized model.
    #[serde(rename = "cured")]
    pub reference_only_failures: usize,
    /// Whether all metrics are within their limits.
    pub passed: bool,
    /// The metrics that are not. Reports of earlier releases record none.
    #[serde(default)]
    pub failed: FailedMetrics,
}

/// Whether each criterion of the self-check failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedMetrics {
    /// The divergence is too high.
    pub divergence: bool,
    /// The agreement is too low.
    pub agreement: bool,
    /// Significantly more translations end early or repeat.
    pub early_ends_and_loops: bool,
}

impl Metrics {
    /// Returns the status, with each criterion that failed.
    pub(crate) fn describe_status(&self) -> String {
        let FailedMetrics { divergence, agreement, early_ends_and_loops } = self.failed;
        let criteria = [
            (divergence, "divergence too high"),
            (agreement, "same best too low"),
            (early_ends_and_loops, "too many early ends and loops"),
        ];
        let reasons = criteria.into_iter().filter_map(|(failed, reason)| failed.then_some(reason));
        match Vec::from_iter(reasons).join(", ") {
            reasons if reasons.is_empty() => format_status(self.passed).to_owned(),
            reasons => format!("FAILED: {reasons}"),
        }
    }
}

/// The result for one candidate mix of 4 and 8 bits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PrecisionTrial {
    /// The candidate's mean bits per weight.
    pub bits_per_weight: f32,
    /// The candidate's mean divergence over all sentences.
    pub divergence: f32,
    /// Whether the candidate passed.
    pub passed: bool,
}

impl Report {
    /// Parses the report that is stored in `info`, if there is one.
    pub fn from_model_info(info: &ModelInfo) -> Option<Self> {
        Self::deserialize(&info.report).ok()
    }
}

fn format_status(passed: bool) -> &'static str {
    if passed { "passed" } else { "FAILED" }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { bits_per_weight: bits, max_divergence, min_agreement, .. } = self;
        let status = format_status(self.passed);
        writeln!(f, "Self-check against f32 at {bits:.2} bits a weight: {status}")?;
        writeln!(f, "  Language  Sentences  Divergence  Same best  Early ends  Loops  Cured")?;
        let mut rows =
            Vec::from_iter(self.languages.iter().map(|(code, metrics)| (code.as_str(), metrics)));
        rows.sort_by(|(_, left), (_, right)| {
            left.passed.cmp(&right.passed).then(right.divergence.total_cmp(&left.divergence))
        });
        let omitted = rows.split_off(rows.len().min(MAX_PRINTED_LANGUAGES));
        for (label, metrics) in [("all", &self.overall)].into_iter().chain(rows) {
            let Metrics { sentence_count, divergence, early_ends, repetitions, .. } = metrics;
            let (percent, status) = (100.0 * metrics.agreement, metrics.describe_status());
            write!(f, "  {label:<8}{sentence_count:>11}{divergence:>12.4}{percent:>10.1}%")?;
            writeln!(
                f,
                "{early_ends:>12}{repetitions:>7}{:>7}  {status}",
                metrics.reference_only_failures
            )?;
        }
        write!(f, "  {:<19}{max_divergence:>12.4}{:>10.1}%", "limit", 100.0 * min_agreement)?;
        if !omitted.is_empty() {
            let failed_count = omitted.iter().filter(|(_, metrics)| !metrics.passed).count();
            write!(f, "\n  Of {} more languages, {failed_count} failed; ", omitted.len())?;
            write!(f, "`sidetalk info --json` lists all.")?;
        }
        for trial in self.trials.iter().filter(|_| self.trials.len() > 1) {
            let (bits, status) = (trial.bits_per_weight, format_status(trial.passed));
            write!(f, "\n  Tried {bits:.2} bits: divergence {:.4}, {status}", trial.divergence)?;
        }
        Ok(())
    }
}
