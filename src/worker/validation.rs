//! Validates a GPU against the CPU, because some drivers return wrong results without an error.
//!
//! GPUs use different kernels for large and small row counts, so both are tested.

use std::iter::zip;

use crate::backend::Result;
use crate::network::Extension;
use crate::search::{
    BeamParent, DecoderInput, EncodedSource, EncoderDecoder, EncoderOutput, InvalidRequest,
    LogitBias, Prompt, TopKRequests,
};
use crate::{GpuError, Interrupt, Model, Placement, TokenId};

const TEST_SENTENCES: [&str; 2] =
    ["We meet at the station at 10, and then we take the train to the sea together.", "Yes."];
/// The number of tokens of the first sentence that are also decoded one at a time.
const SINGLE_TOKEN_STEPS: usize = 2;

/// The limits are far above rounding differences and far below the errors of faulty drivers.
const MAX_ENCODER_ERROR: f32 = 0.1;
const MAX_LOG_PROBABILITY_ERROR: f32 = 0.25;

pub(super) fn validate_gpu(
    model: &Model,
    placement: Placement,
    gpu: &mut dyn EncoderDecoder,
    cpu: &mut dyn EncoderDecoder,
    interrupt: &Interrupt,
) -> Result<()> {
    let prompts = build_prompts(model).ok_or(InvalidRequest::NoLanguages)?;
    let sources = prompts.each_ref().map(|prompt| &prompt.source[..]);
    let expected = cpu.compute_encoder_output(&sources, interrupt)?;
    let mut actual = gpu.compute_encoder_output(&sources[..1], interrupt)?;
    actual.extend(gpu.compute_encoder_output(&sources[1..], interrupt)?);
    let error = compute_relative_error(&actual, &expected);
    check_limit("relative error of the encoder output", error, MAX_ENCODER_ERROR)?;
    if placement == Placement::Split {
        return Ok(());
    }

    let has_context_module = model.info().config.extension == Extension::ContextModule;
    let encoded = [0, 1].map(|index| EncodedSource {
        tokens: sources[index].to_vec(),
        encoder_output: expected[index].clone(),
        context: expected.clone(),
    });
    let mut pair = DecoderPair { gpu, cpu, interrupt };
    pair.call_both(|decoder| match has_context_module {
        true => decoder.start_from_encoder_output(&encoded, interrupt),
        false => decoder.encode(&sources, interrupt),
    })?;
    let inputs = zip(0.., &prompts).flat_map(|(row, prompt)| {
        prompt.start.iter().chain(&prompt.prefix).map(move |&token| DecoderInput { row, token })
    });
    let inputs = Vec::from_iter(inputs);
    pair.compare_top_k(&inputs, 4)?;
    let length = prompts[0].start.len();
    pair.call_both(|decoder| decoder.reorder_rows(&[BeamParent { row: 0, length }]))?;
    let mut steps = inputs[length..].chunks(1).take(SINGLE_TOKEN_STEPS);
    steps.try_for_each(|step| pair.compare_top_k(step, 1))
}

/// Builds a prompt per test sentence, with the sentence as both source and target prefix.
fn build_prompts(model: &Model) -> Option<[Prompt; 2]> {
    let language = *model.info().languages.first()?;
    let [long, short] = TEST_SENTENCES.map(|text| {
        let prefix = model.tokenizer().encode(text);
        let prompt = model.build_prompt(language, language, &prefix).ok()?;
        Some(Prompt { prefix, ..prompt })
    });
    Some([long?, short?])
}

fn check_limit(metric: &str, error: f32, limit: f32) -> Result<()> {
    let reason = || format!("the {metric} against the CPU is {error}, above the limit of {limit}");
    if error <= limit { Ok(()) } else { Err(GpuError::ValidationFailed(reason()).into()) }
}

/// Returns the maximum over all sentences of `norm(actual - expected) / norm(expected)`.
fn compute_relative_error(actual: &[EncoderOutput], expected: &[EncoderOutput]) -> f32 {
    let errors = zip(actual, expected).map(|(actual, expected)| {
        let squared_error: f32 = zip(&**actual, &**expected).map(|(a, b)| (a - b).powi(2)).sum();
        let squared_norm: f32 = expected.iter().map(|value| value.powi(2)).sum();
        (squared_error / squared_norm.max(f32::MIN_POSITIVE)).sqrt().abs()
    });
    errors.max_by(f32::total_cmp).unwrap_or_default()
}

/// The GPU and the CPU, which receive the same calls.
struct DecoderPair<'a> {
    gpu: &'a mut dyn EncoderDecoder,
    cpu: &'a mut dyn EncoderDecoder,
    interrupt: &'a Interrupt,
}

impl DecoderPair<'_> {
    fn call_both<T>(
        &mut self,
        mut call: impl FnMut(&mut dyn EncoderDecoder) -> Result<T>,
    ) -> Result<(T, T)> {
        Ok((call(self.gpu)?, call(self.cpu)?))
    }

    /// Rescores the GPU's top tokens on the CPU, and compares with both devices' top scores.
    fn compare_top_k(&mut self, inputs: &[DecoderInput], count: usize) -> Result<()> {
        let (mut requests, interrupt) = (TopKRequests::default(), self.interrupt);
        (0..inputs.len()).for_each(|state| requests.push(state, [LogitBias::ban(TokenId::END)]));
        let (actual, expected) = self.call_both(|decoder| {
            let mut candidates = Vec::new();
            decoder.decode_tokens(inputs, interrupt)?;
            decoder.select_top_k(&requests, count, &mut candidates).map(|()| candidates)
        })?;
        let selected = zip(0.., &actual).map(|(index, candidate)| (index / count, candidate.token));
        let errors = zip(zip(&actual, expected), self.cpu.score_tokens(&Vec::from_iter(selected))?)
            .map(|((gpu, cpu), exact)| (gpu.score - exact).abs() + (cpu.score - exact).abs());
        let mean_error = errors.sum::<f32>() / (2 * actual.len()) as f32;
        check_limit("mean log-probability error", mean_error, MAX_LOG_PROBABILITY_ERROR)
    }
}
