//! The features of a translation, and the logistic model that maps them to its confidence.

use std::array;
use std::iter::zip;

use super::coverage::Coverage;
use crate::Language;
use crate::format::ConfidenceCalibration;
use crate::search::Hypothesis;
use crate::text::checks::LengthComparison;

/// Each feature's name in a model file, and its weight for a model without a calibration.
const FEATURES: [(&str, f32); 5] = [
    ("mean_log_probability", 1.8),
    ("min_log_probability", 0.1),
    // One doubtful token decides the meaning of a short sentence.
    ("min_log_probability_per_word", 1.0),
    ("uncovered_fraction", -1.0),
    ("length_deviation", -0.8),
];
const DEFAULT_BIAS: f32 = 2.1;
/// The strength of the L2 penalty on a weight's distance from its default.
const REGULARIZATION: f32 = 1.0;
const FIT_ITERATION_COUNT: usize = 300;

/// The bias, followed by the weight of each of `FEATURES`.
type Weights = [f32; 1 + FEATURES.len()];

/// A constant 1, followed by the value of each of `FEATURES`.
#[derive(Clone, Copy, Debug)]
pub struct ConfidenceFeatures(Weights);

impl ConfidenceFeatures {
    /// `parts` are the hypotheses that together form `translation`.
    pub fn new(
        [source, translation]: [&str; 2],
        [from, to]: [Language; 2],
        parts: &[&Hypothesis],
        coverage: &Coverage,
    ) -> Self {
        let log_probabilities =
            parts.iter().flat_map(|part| &part.token_log_probabilities).copied();
        let minimum = log_probabilities.clone().fold(0.0, f32::min);
        Self([
            1.0,
            log_probabilities.clone().sum::<f32>()
                / log_probabilities.clone().count().max(1) as f32,
            minimum,
            minimum / coverage.count_words().max(1) as f32,
            coverage.compute_uncovered_fraction(),
            LengthComparison::new(source, from, translation, to).compute_ratio().ln().abs(),
        ])
    }

    /// Returns the estimated quality, from 0 to 1.
    pub fn compute_confidence(&self, calibration: Option<&ConfidenceCalibration>) -> f32 {
        self.apply_weights(&get_weights(calibration))
    }

    fn apply_weights(&self, weights: &Weights) -> f32 {
        let logit: f32 = zip(self.0, weights).map(|(value, weight)| value * weight).sum();
        // A corrupt model can yield NaN, which `max` maps to 0.
        (1.0 + (-logit).exp()).recip().max(0.0)
    }
}

fn get_weights(calibration: Option<&ConfidenceCalibration>) -> Weights {
    array::from_fn(|index| match (index.checked_sub(1), calibration) {
        (None, None) => DEFAULT_BIAS,
        (None, Some(calibration)) => calibration.bias,
        (Some(index), None) => FEATURES[index].1,
        (Some(index), Some(calibration)) => {
            calibration.weights.get(FEATURES[index].0).copied().unwrap_or(0.0)
        }
    })
}

/// Fits the confidence to each sample's quality, from 0 to 1, by logistic regression. The weights
/// are regularized towards the defaults, so few samples change little except the bias.
pub fn fit_calibration(samples: &[(ConfidenceFeatures, f32)]) -> ConfidenceCalibration {
    let defaults = get_weights(None);
    let mut weights = defaults;
    for index in (0..weights.len()).cycle().take(FIT_ITERATION_COUNT * weights.len()) {
        let strength = if index == 0 { 0.1 * REGULARIZATION } else { REGULARIZATION };
        let (mut gradient, mut curvature) =
            (strength * (weights[index] - defaults[index]), strength);
        for (features, quality) in samples {
            gradient += features.0[index] * (features.apply_weights(&weights) - quality);
            // The sigmoid's slope is at most 1/4, so this coordinate step never overshoots.
            curvature += features.0[index].powi(2) / 4.0;
        }
        weights[index] -= gradient / curvature;
    }
    let names = FEATURES.map(|(name, _)| name.to_owned());
    ConfidenceCalibration {
        bias: weights[0],
        weights: zip(names, weights[1..].iter().copied()).collect(),
        ..ConfidenceCalibration::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calibration_compensates_for_a_model_with_lower_probabilities() {
        let create_features =
            |mean| ConfidenceFeatures([1.0, mean, 3.0 * mean, 0.5 * mean, 0.1, 0.1]);
        let samples = [(create_features(-1.2), 0.8), (create_features(-2.5), 0.2)];
        assert!(samples[0].0.compute_confidence(None) < 0.35);
        let calibration = fit_calibration(&samples.repeat(50));
        for (features, quality) in samples {
            let confidence = features.compute_confidence(Some(&calibration));
            assert!((confidence - quality).abs() < 0.05, "{confidence} for {quality}");
        }
    }
}
