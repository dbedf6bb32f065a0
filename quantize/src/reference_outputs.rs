//! Compares a model with reference outputs recorded from the original implementation.

use std::fmt;

use sidetalk::internal::format::ModelPrecision;
use sidetalk::{Language, Model, TokenId};
use sidetalk_eval::metrics::Metric;

use crate::Result;
use crate::samples::ModelRunner;

/// The maximum absolute error at f32. The reference values have four decimals.
const F32_TOLERANCE: f32 = 1e-3;
/// The limits for a quantized model. They detect wrong weights or wrong arithmetic, which give a
/// relative error near 1. The self-check covers quantization error.
const MAX_RELATIVE_ERROR: f32 = 0.35;
const MIN_CHRF: f64 = 50.0;

/// The known outputs of a model at f32.
pub struct ReferenceOutputs<'a> {
    /// The model's name.
    pub name: &'a str,
    /// The untrimmed vocabulary size. Token ids and activations are compared only at this size.
    pub vocabulary_size: usize,
    /// The hidden size, the encoder layer count and the decoder layer count.
    pub shape: [usize; 3],
    /// English texts, each with its encoder input ids.
    pub ids: &'a [(&'a str, &'a [u32])],
    /// The encoder input for `activations`. The decoder input is the start token, then these ids.
    pub source: &'a [u32],
    /// For each leading decoder position: the first three hidden values and the first three logits.
    pub activations: &'a [[f32; 6]],
    /// `[from, to, source, translation]` and the beam size of each reference translation.
    pub translations: &'a [([&'a str; 4], usize)],
}

const NSA_SENTENCE: [&str; 2] = [
    "L'affaire NSA souligne l'absence totale de débat sur le renseignement",
    "The NSA case highlights the total absence of intelligence debate",
];
const RESPONSE_SENTENCE: [&str; 2] = [
    "Selon moi, il y a deux niveaux de réponse de la part du gouvernement français.",
    "I think there are two levels of response from the French government.",
];
const CHOCOLATE_SENTENCE: [&str; 2] =
    ["जीवन एक चॉकलेट बॉक्स की तरह है।", "La vie est comme une boîte de chocolat."];

/// From the tests and documentation of transformers and CTranslate2.
pub const M2M100_418M: ReferenceOutputs<'static> = ReferenceOutputs {
    name: "M2M100-418M",
    vocabulary_size: 128_112,
    shape: [1024, 12, 12],
    ids: &[
        ("A test", &[128022, 58, 4183, 2]),
        (
            "In my opinion, there are two levels of response from the French government.",
            &[
                128022, 593, 1949, 115781, 4, 71586, 4234, 60633, 126233, 432, 123808, 15592, 1197,
                117132, 120618, 5, 2,
            ],
        ),
    ],
    source: &[128028, 98, 12, 30527, 2732, 159, 7755, 61904, 39144, 38, 2],
    activations: &[
        [-0.7780, -0.1676, 0.1038, -1.0448, -1.0411, 3.7992],
        [-6.7556, -1.3992, 0.0567, -3.2191, -3.2386, -1.3451],
        [-7.5383, -0.5920, -0.2779, -3.6210, -3.5993, 0.4925],
    ],
    translations: &[
        (["fr", "en", NSA_SENTENCE[0], NSA_SENTENCE[1]], 5),
        (["fr", "en", RESPONSE_SENTENCE[0], RESPONSE_SENTENCE[1]], 5),
        (["hi", "fr", CHOCOLATE_SENTENCE[0], CHOCOLATE_SENTENCE[1]], 5),
        (["zh", "en", "生活就像一盒巧克力。", "Life is like a box of chocolate."], 5),
        (["en", "de", "Hello world!", "Hallo der Welt!"], 2),
    ],
};

/// The result of comparing one kind of output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ComparisonResult {
    /// The kind of output and the measured difference.
    pub summary: String,
    /// Whether the difference is within the tolerance for the model's precision.
    pub passed: bool,
}

impl ReferenceOutputs<'_> {
    /// Whether `model` has this shape. Its vocabulary may be trimmed.
    pub fn matches_model_shape(&self, model: &Model) -> bool {
        let config = model.info().config;
        [config.hidden_size, config.encoder.layer_count, config.decoder.layer_count] == self.shape
            && config.vocabulary_size <= self.vocabulary_size
    }

    /// Whether `model` has this name, ignoring case and punctuation.
    pub fn matches_model_name(&self, model: &Model) -> bool {
        let normalize =
            |name: &str| String::from_iter(name.to_lowercase().matches(char::is_alphanumeric));
        normalize(&model.info().name) == normalize(self.name)
    }

    /// Runs every comparison that the vocabulary and languages of `model` support.
    pub fn compare_model(&self, model: &Model) -> Result<Vec<ComparisonResult>> {
        let (mut runner, mut results) = (ModelRunner::new(model.clone())?, Vec::new());
        if model.info().config.vocabulary_size == self.vocabulary_size {
            results.extend([self.compare_ids(model), self.compare_activations(&mut runner)?]);
        }
        results.extend(self.compare_translations(&mut runner)?);
        Ok(results)
    }

    fn compare_ids(&self, model: &Model) -> ComparisonResult {
        let (tokenizer, layout) = (model.tokenizer(), model.info().prompt_layout);
        let tag = "en".parse().ok().and_then(|english| tokenizer.get_language_tag(english));
        let is_identical = |(text, expected): &&(&str, &[u32])| {
            let prompt = tag.map(|tag| layout.build_prompt(tag, tag, &tokenizer.encode(text)));
            prompt.is_some_and(|prompt| prompt.source == to_token_ids(expected))
        };
        let (matches, total) = (self.ids.iter().filter(is_identical).count(), self.ids.len());
        let summary = format!("token ids: {matches} of {total} texts are the same");
        ComparisonResult { summary, passed: matches == total }
    }

    fn compare_activations(&self, runner: &mut ModelRunner) -> Result<ComparisonResult> {
        let source = to_token_ids(self.source);
        let target = [TokenId::END].into_iter().chain(source.clone()).take(self.activations.len());
        runner.force_decode(&source, &Vec::from_iter(target))?;
        let mut errors = Vec::new();
        for (position, expected) in self.activations.iter().enumerate() {
            let logits = runner.worker.compute_logits(position)?;
            let state = runner.worker.get_hidden_state(position).unwrap_or_default();
            let pairs = state.iter().take(3).chain(&logits).zip(expected);
            errors.extend(pairs.map(|(actual, expected)| (actual - expected).abs()));
        }
        let l2_norm = |values: &[f32]| values.iter().map(|value| value * value).sum::<f32>().sqrt();
        let max_error = errors.iter().copied().max_by(f32::total_cmp).unwrap_or(0.0);
        let passed = match runner.model.info().precision {
            ModelPrecision::F32 => max_error <= F32_TOLERANCE,
            _ => l2_norm(&errors) <= MAX_RELATIVE_ERROR * l2_norm(self.activations.as_flattened()),
        };
        let summary = format!("states and logits: off by at most {max_error:.4}");
        Ok(ComparisonResult { summary, passed })
    }

    fn compare_translations(&self, runner: &mut ModelRunner) -> Result<Option<ComparisonResult>> {
        let (model, mut pairs) = (runner.model.clone(), Vec::new());
        for &([from, to, text, expected], beam_size) in self.translations {
            let [Ok(from), Ok(to)] = [from, to].map(str::parse::<Language>) else { continue };
            let Ok(mut request) = runner.build_request(from, to, text) else { continue };
            request.constraints.max_tokens = 2 * model.tokenizer().encode(expected).len() + 8;
            let tokens = runner.search_best(&[request], beam_size)?;
            pairs.push((model.tokenizer().decode(&tokens[0]), expected));
        }
        let pairs = pairs.iter().map(|(actual, expected)| (&**actual, *expected));
        let matches = pairs.clone().filter(|(actual, expected)| actual == expected).count();
        let (total, chrf) = (pairs.len(), Metric::Chrf.score_corpus(pairs));
        let is_exact = model.info().precision == ModelPrecision::F32
            && model.info().config.vocabulary_size == self.vocabulary_size;
        let passed = matches == total || !is_exact && chrf >= MIN_CHRF;
        let summary =
            format!("translations: {matches} of {total} are the same, with a chrF of {chrf:.0}");
        // The chrF of one short sentence is too noisy, so an inexact comparison needs at least two.
        Ok((total > usize::from(!is_exact)).then_some(ComparisonResult { summary, passed }))
    }
}

fn to_token_ids(ids: &[u32]) -> Vec<TokenId> {
    ids.iter().copied().map(TokenId).collect()
}

impl fmt::Display for ComparisonResult {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let status = if self.passed { "Agrees" } else { "Differs" };
        write!(formatter, "{status} in {}", self.summary)
    }
}
