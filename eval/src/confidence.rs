//! Calibration of a model's confidence by round-trip translation, which needs no references.

use std::iter::zip;

use sidetalk::internal::confidence::{ConfidenceFeatures, Coverage, fit_calibration};
use sidetalk::internal::context::encode_with_fallback;
use sidetalk::internal::format::ConfidenceCalibration;
use sidetalk::internal::search::{
    Constraints, EncoderDecoder, Hypothesis, Request, compute_length_limit, generate,
};
use sidetalk::internal::text::is_unspaced;
use sidetalk::{Interrupt, Language, Model, SearchError};

use crate::metrics::Metric;

const BATCH_SIZE: usize = 16;
/// If attention indicates an omission in more of the sentences, it does not align this model's words.
const MAX_OMISSION_RATE: f32 = 0.1;

/// One sentence's greedy translation.
struct Sample {
    text: String,
    features: ConfidenceFeatures,
    has_omission: bool,
}

/// Translates each of `sentences`, given with `[from, to]`, and translates the result back. Fits the
/// confidence of the first translation to the chrF of the second against the original.
///
/// Sentences are skipped if `model` lacks a language, or if their script has no spaces: its chrF
/// is on another scale.
pub fn calibrate_confidence(
    model: &Model,
    decoder: &mut dyn EncoderDecoder,
    sentences: &[(&str, [Language; 2])],
) -> Result<ConfidenceCalibration, SearchError> {
    let mut sentences = sentences.to_vec();
    sentences.retain(|(text, languages)| {
        !text.contains(is_unspaced)
            && languages.iter().all(|&code| model.resolve_language(code).is_ok())
    });
    let (mut samples, mut omission_count) = (Vec::new(), 0);
    for batch in sentences.chunks(BATCH_SIZE) {
        let translations = translate_batch(model, decoder, batch)?;
        let reversed =
            zip(&translations, batch).map(|(sample, &(_, [from, to]))| (&*sample.text, [to, from]));
        let round_trips = translate_batch(model, decoder, &Vec::from_iter(reversed))?;
        for (sample, (round_trip, (source, _))) in zip(&translations, zip(round_trips, batch)) {
            let chrf = Metric::Chrf.score_corpus([(&*round_trip.text, *source)]);
            samples.push((sample.features, chrf as f32 / 100.0));
            omission_count += usize::from(sample.has_omission);
        }
    }
    let has_unreliable_attention = omission_count as f32 > MAX_OMISSION_RATE * samples.len() as f32;
    Ok(ConfidenceCalibration { has_unreliable_attention, ..fit_calibration(&samples) })
}

fn translate_batch(
    model: &Model,
    decoder: &mut dyn EncoderDecoder,
    sentences: &[(&str, [Language; 2])],
) -> Result<Vec<Sample>, SearchError> {
    let tokenizer = model.tokenizer();
    let build_request = |&(text, [from, to]): &(&str, [Language; 2])| {
        let tokens = encode_with_fallback(tokenizer, text);
        let prompt = model.build_prompt(from, to, &tokens).expect("both languages are supported");
        let constraints = Constraints {
            max_tokens: compute_length_limit(tokens.len()),
            ..Constraints::default()
        };
        (Request { prompt, constraints, needs_attention: true, ..Request::default() }, tokens.len())
    };
    let (requests, token_counts): (Vec<_>, Vec<_>) = sentences.iter().map(build_request).unzip();
    let results = generate(decoder, &requests, 1, &Interrupt::default(), &mut |_, _| {})?;
    let create_sample = |index: usize| {
        let ((source, languages), hypothesis): (_, &Hypothesis) =
            (sentences[index], &results[index][0]);
        let parts = [(&requests[index].prompt, token_counts[index], hypothesis)];
        let (coverage, text) = (Coverage::new(model, parts), tokenizer.decode(&hypothesis.tokens));
        let features =
            ConfidenceFeatures::new([source, &text], languages, &[hypothesis], &coverage);
        Sample { text, features, has_omission: coverage.has_omission() }
    };
    Ok((0..sentences.len()).map(create_sample).collect())
}
