//! Compares translations with and without a feature, in the most common directions.

use std::iter::zip;

use serde::{Deserialize, Serialize};
use sidetalk::{Language, Model};
use sidetalk_eval::metrics::Metric;

use crate::Result;
use crate::algebra::compute_mean_and_error;
use crate::samples::{ModelRunner, Sample};
use crate::text;

/// Covers English with each of 17 languages, and all directions among the first six of them.
pub const MAX_DIRECTIONS: usize = 64;
/// Below this chrF the model does not translate the direction, so a comparison shows nothing.
const MIN_BASELINE_CHRF: f32 = 15.0;
/// The limit on the mean chrF loss plus its standard error. Rephrasing stays within it, but one
/// ruined translation in twelve does not.
const MAX_CHRF_LOSS: f32 = 5.0;

/// The effect of context or register steering on translation quality in one direction.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DirectionTrial {
    /// The source language.
    pub from: Language,
    /// The target language.
    pub to: Language,
    /// The mean chrF with the feature minus the mean chrF without.
    pub chrf_change: f32,
    /// The standard error of `chrf_change`.
    pub chrf_error: f32,
    /// Whether the feature was not shown to be harmless, which disables it by default.
    #[serde(rename = "harms")]
    pub may_degrade_quality: bool,
}

/// The lines of a parallel text in one direction.
pub struct ParallelLines {
    pub direction: [Language; 2],
    pub sources: Vec<&'static str>,
    pub targets: Vec<&'static str>,
}

/// Returns the directions of `parallel_text` that `model` supports. Those with its first language,
/// which is English, come first.
pub fn list_directions(parallel_text: &'static str, model: &Model) -> Vec<ParallelLines> {
    let lines = text::select_supported(parallel_text, model);
    let groups = Vec::from_iter(lines.chunk_by(|first, second| first.0 == second.0));
    let pairs = (0..groups.len())
        .flat_map(|high| (0..high).flat_map(move |low| [[low, high], [high, low]]));
    let mut pairs = Vec::from_iter(pairs);
    pairs.sort_by_key(|pair| !pair.contains(&0));
    let collect_lines = |pair: [usize; 2]| {
        let [sources, targets] =
            pair.map(|index| groups[index].iter().map(|line| line.1).collect());
        ParallelLines { direction: pair.map(|index| groups[index][0].0), sources, targets }
    };
    pairs.into_iter().take(MAX_DIRECTIONS).map(collect_lines).collect()
}

/// Compares the plain translation of each `(source, reference)` in `cases` with the corresponding
/// result of `translate_with_feature`.
pub fn run_trial(
    runner: &mut ModelRunner,
    direction @ [from, to]: [Language; 2],
    cases: &[(&str, &str)],
    translate_with_feature: impl FnOnce(&mut ModelRunner) -> Result<Vec<String>>,
) -> Result<DirectionTrial> {
    let score_translations = |translations: Vec<String>| {
        Vec::from_iter(zip(translations, cases).map(|(translation, &(_, reference))| {
            Metric::Chrf.score_corpus([(translation.as_str(), reference)]) as f32
        }))
    };
    let samples = cases.iter().map(|(source, _)| Sample::new(&runner.model, direction, source));
    let samples = samples.collect::<Result<_>>()?;
    let baseline = score_translations(runner.translate_samples(samples)?);
    let mut changes = Vec::new();
    if compute_mean_and_error(&baseline).0 >= MIN_BASELINE_CHRF {
        let scores = score_translations(translate_with_feature(runner)?);
        changes.extend(zip(scores, baseline).map(|(score, baseline)| score - baseline));
    }
    let (chrf_change, chrf_error) = compute_mean_and_error(&changes);
    let may_degrade_quality = !is_harmless(&changes);
    Ok(DirectionTrial { from, to, chrf_change, chrf_error, may_degrade_quality })
}

fn is_harmless(chrf_changes: &[f32]) -> bool {
    let (mean, error) = compute_mean_and_error(chrf_changes);
    !chrf_changes.is_empty() && error - mean <= MAX_CHRF_LOSS
}

#[cfg(test)]
mod tests {
    use sidetalk::internal::testing::TinyModel;

    use super::*;

    #[test]
    fn harmlessness_needs_evidence() {
        assert!(is_harmless(&[0.0, -8.0, 0.0, 12.0, -5.0, 0.0]) && is_harmless(&[20.0; 6]));
        assert!(!is_harmless(&[-60.0, 0.0, 0.0, 10.0, 0.0, 0.0]));
        assert!(!is_harmless(&[-6.0; 6]) && !is_harmless(&[]));
    }

    #[test]
    fn every_direction_with_english_is_listed() {
        let codes = "en de fr es pt it ru zh ja ko ar hi tr nl pl uk vi id sw".split(' ');
        let languages = codes.flat_map(str::parse).collect();
        let model = TinyModel { languages, ..TinyModel::default() }.load().unwrap();
        for parallel_text in [text::DIALOGUES, text::REGISTERS] {
            let directions = list_directions(parallel_text, &model);
            let has_english =
                |lines: &&ParallelLines| lines.direction.contains(&model.info().languages[0]);
            assert_eq!((directions.len(), directions.iter().filter(has_english).count()), (64, 34));
            assert!(directions.iter().all(|lines| lines.sources.len() == lines.targets.len()));
        }
    }
}
