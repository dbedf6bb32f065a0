//! The cross-attention of a target sequence.

use std::iter::zip;

use super::error::check_result_count;
use super::request::start_batch;
use super::{
    AttentionMatrix, DecoderInput, EncoderDecoder, Hypothesis, Prompt, Request, SearchResult,
};
use crate::{Interrupt, TokenId};

/// Teacher-forces all `sequences` as one batch. Returns each target's attention in each alignment
/// layer, which is an empty list if `decoder` has no attention.
pub fn compute_forced_attention(
    decoder: &mut dyn EncoderDecoder,
    sequences: &[(Prompt, &[TokenId])],
    interrupt: &Interrupt,
) -> SearchResult<Vec<Vec<AttentionMatrix>>> {
    let mut inputs = Vec::new();
    for (row, (prompt, target)) in sequences.iter().enumerate() {
        prompt.validate(target.len())?;
        let tokens = prompt.forced_tokens().chain(target.iter().copied());
        inputs.extend(tokens.map(|token| DecoderInput { row, token }));
    }
    start_batch(decoder, sequences.iter().map(|(prompt, _)| prompt), interrupt)?;
    decoder.decode_tokens(&inputs, interrupt)?;
    zip(0.., sequences)
        .map(|(row, (prompt, target))| compute_target_attention(decoder, row, prompt, target.len()))
        .collect()
}

/// Sets the attention of `hypothesis`, whose tokens are in `row`, if it is finished and requested.
pub(super) fn attach_attention(
    decoder: &mut dyn EncoderDecoder,
    row: usize,
    request: &Request,
    hypothesis: &mut Hypothesis,
) -> SearchResult<()> {
    if request.needs_attention && hypothesis.is_finished {
        let token_count = hypothesis.tokens.len();
        let layers = compute_target_attention(decoder, row, &request.prompt, token_count)?;
        hypothesis.attention = AttentionMatrix::compute_mean(&layers);
    }
    Ok(())
}

/// Returns each alignment layer's attention for the `token_count` tokens after `prompt` in `row`.
fn compute_target_attention(
    decoder: &mut dyn EncoderDecoder,
    row: usize,
    prompt: &Prompt,
    token_count: usize,
) -> SearchResult<Vec<AttentionMatrix>> {
    let (start, expected_length) = (prompt.forced_length(), prompt.source.len());
    let layers = decoder.compute_attention(row, start..start + token_count)?;
    for AttentionMatrix { source_length, weights } in &layers {
        check_result_count("compute_attention", expected_length, *source_length)?;
        check_result_count("compute_attention", token_count * expected_length, weights.len())?;
    }
    Ok(layers)
}
