//! Builds the approximate output layer, and checks it against the full layer.

use std::fmt;

use rayon::prelude::*;
use sidetalk::internal::format::ApproximateOutputLayerBuilder;
use sidetalk::internal::network::{DECODER_NORM, Parameter, ParameterKind};
use sidetalk::internal::search::{
    Candidate, DecoderInput, EncoderDecoder, LogitBias, Prompt, TopKRequests,
};
use sidetalk::{Interrupt, Language, Model, TokenId, Worker, WorkerOptions};
use sidetalk_checkpoint::Checkpoint;

use crate::encoding::{Tensor, split_rows};
use crate::{Result, text};

/// The approximate number of embedding chunks that are sampled for statistics.
const SAMPLED_CHUNK_COUNT: usize = 32;
/// The number of sentences that the check decodes, and the number of steps for each.
const SENTENCE_COUNT: usize = 32;
const STEP_COUNT: usize = 12;
/// The limit on the mean log-probability error of the selected tokens. The error affects only
/// confidence checks, not ranking.
const MAX_MEAN_ERROR: f32 = 0.1;

/// Returns the layer's tensors, or none if the hidden size does not support an approximation.
pub(crate) fn build_tensors(checkpoint: &Checkpoint) -> Result<Vec<Tensor>> {
    let config = checkpoint.config();
    let build_parameter = |layer: &str, kind, shape| Parameter { layer: layer.into(), kind, shape };
    let [norm_weight, norm_bias] = [ParameterKind::NormWeight, ParameterKind::Bias].map(|kind| {
        checkpoint.read_tensor(&build_parameter(DECODER_NORM, kind, vec![config.hidden_size]))
    });
    let (layer, kind) = (config.untied.get_output_layer_name(), ParameterKind::Embedding);
    let embedding = build_parameter(layer, kind, vec![config.vocabulary_size, config.hidden_size]);
    let chunks: Vec<_> = split_rows(&embedding).map(|(_, rows)| rows).collect();

    let mut sample = Vec::new();
    for rows in chunks.iter().step_by(chunks.len().div_ceil(SAMPLED_CHUNK_COUNT)) {
        sample.extend(checkpoint.read_rows(&embedding, rows.clone())?);
    }
    let builder = ApproximateOutputLayerBuilder::new(&sample, &norm_weight?, &norm_bias?);
    let Some(builder) = builder else { return Ok(Vec::new()) };
    let quantize_chunk = |rows| Ok(builder.quantize_rows(&checkpoint.read_rows(&embedding, rows)?));
    let approximate = chunks.into_par_iter().map(quantize_chunk).collect::<Result<_>>()?;
    Ok(builder.finish(approximate).into_iter().map(|(spec, data)| (spec, data.into())).collect())
}

/// The comparison of a model's approximate output layer with its full output layer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ApproximationCheck {
    /// The number of compared tokens: the best and the second best at each decoding step.
    pub token_count: usize,
    /// The number of compared tokens that differ.
    pub mismatch_count: usize,
    /// The mean absolute difference of the compared tokens' log-probabilities.
    pub mean_error: f32,
}

impl ApproximationCheck {
    /// Decodes built-in sentences with each output layer, and compares the selected tokens.
    /// Returns `None` if `model` has no approximate output layer.
    pub fn measure(model: &Model) -> Result<Option<Self>> {
        if !model.has_approximate_output_layer() {
            return Ok(None);
        }
        let (full, approximate) = (select_tokens(model, true)?, select_tokens(model, false)?);
        let (token_count, mut mismatch_count, mut error) = (full.len(), 0, 0.0);
        for (expected, actual) in full.iter().zip(&approximate) {
            mismatch_count += usize::from(expected.token != actual.token);
            error += (expected.log_probability - actual.log_probability).abs();
        }
        Ok(Some(Self { token_count, mismatch_count, mean_error: error / token_count as f32 }))
    }

    /// Whether the approximation is accurate enough to store.
    pub fn has_passed(&self) -> bool {
        self.mismatch_count == 0 && self.mean_error <= MAX_MEAN_ERROR
    }
}

/// Returns up to `count` built-in sentences, with target languages spread over the model's.
pub(crate) fn build_prompts(model: &Model, count: usize) -> Vec<Prompt> {
    let targets = &model.info().languages;
    let sentences = text::select_sources(text::CHECK, model);
    let prompt = |(index, &(from, text)): (usize, &(Language, &str))| {
        let pieces = model.tokenizer().encode(text);
        model.build_prompt(from, targets[index * targets.len() / count], &pieces).ok()
    };
    sentences.iter().take(count).enumerate().filter_map(prompt).collect()
}

/// Returns the best and the second-best token of each step. The second best is the stricter test,
/// because many other tokens often have similar scores.
fn select_tokens(model: &Model, full_output_layer: bool) -> Result<Vec<Candidate>> {
    let threads = Some(rayon::current_num_threads());
    let mut worker =
        Worker::new(model, &WorkerOptions { full_output_layer, threads, ..Default::default() })?;
    let (prompts, interrupt) = (build_prompts(model, SENTENCE_COUNT), Interrupt::default());
    let sources: Vec<&[TokenId]> = prompts.iter().map(|prompt| &prompt.source[..]).collect();
    worker.encode(&sources, &interrupt)?;
    let mut next_tokens = Vec::from_iter(prompts.iter().map(|prompt| prompt.start.clone()));
    let mut selected = Vec::new();
    for _ in 0..STEP_COUNT {
        let (mut inputs, mut states) = (Vec::new(), Vec::new());
        for (row, tokens) in next_tokens.iter().enumerate() {
            inputs.extend(tokens.iter().map(|&token| DecoderInput { row, token }));
            states.push(inputs.len() - 1);
        }
        worker.decode_tokens(&inputs, &interrupt)?;
        let mut banned = vec![TokenId::END; prompts.len()];
        for rank in 0..2 {
            let (mut requests, mut best) = (TopKRequests::default(), Vec::new());
            for (&state, &banned) in states.iter().zip(&banned) {
                requests.push(state, [TokenId::PAD, TokenId::END, banned].map(LogitBias::ban));
            }
            worker.select_top_k(&requests, 1, &mut best)?;
            banned = best.iter().map(|candidate| candidate.token).collect();
            if rank == 0 {
                next_tokens = banned.iter().map(|&token| vec![token]).collect();
            }
            selected.extend(best);
        }
    }
    Ok(selected)
}

impl fmt::Display for ApproximationCheck {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { token_count, mismatch_count, mean_error } = self;
        write!(
            formatter,
            "The output layer's sketch is {}: {mismatch_count} of {token_count} choices differ, and \
             log-probabilities by {mean_error:.3} on average",
            if self.has_passed() { "kept" } else { "left out" }
        )
    }
}
