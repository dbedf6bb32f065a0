//! The unquantized model's predictions, and a quantized model's divergence from them.

use ndarray::{ArrayViewMut1, Axis};
use rayon::prelude::*;
use sidetalk::internal::network::Stack;
use sidetalk::internal::search::{DecoderInput, EncoderDecoder, LogitBias, TopKRequests};
use sidetalk::{Interrupt, TokenId};

use crate::Result;
use crate::algebra::compute_mean_and_error;
use crate::reference_network::{ReferenceNetwork, softmax};
use crate::samples::{BATCH_SIZE, ModelRunner, Sample};

/// The number of top tokens that are compared individually. The rest form a single bucket.
const TOP_K: usize = 32;
/// The number of hidden states per parallel task, which bounds the memory for logits.
const TASK_STATES: usize = 128;
/// The number of correction rounds. At 8 bits, about one draft in ten needs one round.
const CORRECTION_ROUNDS: usize = 3;
/// The lower bound on the remaining probability mass. Smaller values are rounding error.
const MIN_TAIL_PROBABILITY: f32 = 1e-5;

/// The `TOP_K` tokens with their probabilities, in descending order.
type Prediction = Vec<(TokenId, f32)>;

/// A sample with the unquantized model's teacher-forced predictions.
pub struct Reference {
    pub sample: Sample,
    predictions: Vec<Prediction>,
}

/// The difference between two models' predictions at one position.
#[derive(Clone, Copy)]
pub struct Difference {
    /// The Kullback-Leibler divergence in nats.
    pub divergence: f32,
    pub is_same_top_token: bool,
}

pub fn predict_samples(network: &ReferenceNetwork, samples: Vec<Sample>) -> Result<Vec<Reference>> {
    if samples.is_empty() {
        return Ok(Vec::new());
    }
    let states = network.run_forward(&samples, &mut |_, _| {})?;
    let chunks = Vec::from_iter(states.axis_chunks_iter(Axis(0), TASK_STATES)).into_par_iter();
    let predict = |chunk| {
        Vec::from_iter(network.compute_logits(chunk).rows_mut().into_iter().map(select_top_k))
    };
    let mut predictions = chunks.flat_map_iter(predict).collect::<Vec<_>>().into_iter();
    let reference = |sample: Sample| Reference {
        predictions: predictions.by_ref().take(sample.prediction_count()).collect(),
        sample,
    };
    Ok(samples.into_iter().map(reference).collect())
}

/// Computes the unquantized model's greedy translations by speculative decoding, because it is too
/// slow to run per token: it corrects each draft's first mismatch, and `draft_runner` continues.
pub fn translate_drafts(
    network: &ReferenceNetwork,
    draft_runner: &mut ModelRunner,
    drafts: Vec<Sample>,
) -> Result<Vec<Reference>> {
    let mut references = predict_samples(network, drafts)?;
    for _ in 0..CORRECTION_ROUNDS {
        let (mut unfinished, mut finished) = (Vec::new(), Vec::new());
        references.retain(|reference| {
            let Some((index, token)) = reference.find_first_mismatch() else { return true };
            let mut sample = reference.sample.clone();
            sample.target.truncate(index);
            if token == TokenId::END {
                finished.push(sample);
            } else {
                sample.target.push(token);
                unfinished.push(sample);
            }
            false
        });
        draft_runner.complete_targets(&mut unfinished)?;
        references.extend(predict_samples(network, [unfinished, finished].concat())?);
    }
    Ok(references)
}

fn select_top_k(mut logits: ArrayViewMut1<f32>) -> Prediction {
    softmax(logits.view_mut());
    let mut top_tokens = Prediction::with_capacity(TOP_K + 1);
    for (token, &probability) in (0..).map(TokenId).zip(&logits) {
        // Search never selects the padding token.
        let is_top_k = top_tokens.get(TOP_K - 1).is_none_or(|last| probability > last.1);
        if is_top_k && token != TokenId::PAD {
            let index = top_tokens.partition_point(|other| other.1 >= probability);
            top_tokens.insert(index, (token, probability));
            top_tokens.truncate(TOP_K);
        }
    }
    top_tokens
}

impl Reference {
    fn find_first_mismatch(&self) -> Option<(usize, TokenId)> {
        let drafted = self.sample.target.iter().chain([&TokenId::END]).take(self.sample.max_tokens);
        let best = self.predictions.iter().map(|prediction| prediction[0].0);
        best.enumerate().zip(drafted).find_map(|(best, &token)| (best.1 != token).then_some(best))
    }
}

/// Teacher-forces each reference translation through `runner`, and compares every prediction.
pub fn compare_predictions(
    runner: &mut ModelRunner,
    references: &[Reference],
) -> Result<Vec<Vec<Difference>>> {
    let (worker, interrupt) = (&mut runner.worker, Interrupt::default());
    let mut differences = Vec::new();
    for batch in references.chunks(BATCH_SIZE) {
        let (mut inputs, mut requests, mut scored) =
            (Vec::new(), TopKRequests::default(), Vec::new());
        for (row, Reference { sample, predictions }) in batch.iter().enumerate() {
            let tokens = sample.build_input_tokens(Stack::Decoder);
            inputs.extend(tokens.into_iter().map(|token| DecoderInput { row, token }));
            for (state, prediction) in (inputs.len() - predictions.len()..).zip(predictions) {
                requests.push(state, [LogitBias::ban(TokenId::PAD)]);
                scored.extend(prediction.iter().map(|&(token, _)| (state, token)));
            }
        }
        let sources = batch.iter().map(|reference| &reference.sample.prompt.source[..]);
        worker.encode(&Vec::from_iter(sources), &interrupt)?;
        worker.decode_tokens(&inputs, &interrupt)?;
        let mut best = Vec::new();
        worker.select_top_k(&requests, 1, &mut best)?;
        let (mut scores, mut best) = (worker.score_tokens(&scored)?.into_iter(), best.into_iter());
        let mut difference = |prediction: &Prediction| Difference {
            divergence: compute_divergence(prediction, &mut scores),
            is_same_top_token: best.next().is_some_and(|best| best.token == prediction[0].0),
        };
        for reference in batch {
            differences.push(reference.predictions.iter().map(&mut difference).collect());
        }
    }
    Ok(differences)
}

/// Computes the KL divergence, consuming one log-probability from `scores` per top token.
fn compute_divergence(prediction: &Prediction, scores: impl Iterator<Item = f32>) -> f32 {
    let term = |p: f32, log_q: f32| p * (p.max(f32::MIN_POSITIVE).ln() - log_q);
    let (mut sum, mut tails) = (0.0, [1.0; 2]);
    for (&(_, probability), score) in prediction.iter().zip(scores) {
        sum += term(probability, score);
        tails = [tails[0] - probability, tails[1] - score.exp()];
    }
    let [expected_tail, actual_tail] = tails.map(|tail: f32| tail.max(MIN_TAIL_PROBABILITY));
    (sum + term(expected_tail, actual_tail.ln())).max(0.0)
}

pub fn compute_mean_divergence(differences: &[Vec<Difference>]) -> f32 {
    let divergences = differences.iter().flatten().map(|difference| difference.divergence);
    compute_mean_and_error(&Vec::from_iter(divergences)).0
}
