//! Scoring of given targets by teacher forcing.

use super::decoder::score_tokens;
use super::request::start_batch;
use super::{BeamParent, DecoderInput, EncoderDecoder, Prompt, SearchResult};
use crate::{Interrupt, TokenId};

/// Maximum number of target tokens in one decoder pass. It bounds the key-value cache.
const MAX_GROUP_TOKENS: usize = 256;

/// Returns each target's summed log-probability given `prompt`, including the end token.
///
/// `targets` must not include the end token. The source is encoded once per group of targets.
pub fn score_targets(
    decoder: &mut dyn EncoderDecoder,
    prompt: &Prompt,
    targets: &[Vec<TokenId>],
    interrupt: &Interrupt,
) -> SearchResult<Vec<f32>> {
    targets.iter().try_for_each(|target| prompt.validate(target.len()))?;
    let mut scores = Vec::with_capacity(targets.len());
    while scores.len() < targets.len() {
        let remaining = &targets[scores.len()..];
        let lengths = remaining.iter().map(|target| target.len() + 1);
        let group_size = count_fitting_sequences(lengths, MAX_GROUP_TOKENS);
        scores.extend(score_group(decoder, prompt, &remaining[..group_size], interrupt)?);
    }
    Ok(scores)
}

/// Returns how many leading sequences have at most `max_tokens` in total, but at least 1.
pub(crate) fn count_fitting_sequences(
    lengths: impl Iterator<Item = usize>,
    max_tokens: usize,
) -> usize {
    let mut total_length = 0;
    let is_within_limit = |length: &usize| {
        total_length += length;
        total_length <= max_tokens
    };
    lengths.take_while(is_within_limit).count().max(1)
}

fn score_group(
    decoder: &mut dyn EncoderDecoder,
    prompt: &Prompt,
    targets: &[Vec<TokenId>],
    interrupt: &Interrupt,
) -> SearchResult<Vec<f32>> {
    // All targets share the prompt except its last token, whose state predicts their first token.
    let forced = Vec::from_iter(prompt.forced_tokens().map(|token| DecoderInput { row: 0, token }));
    let (shared, last) = forced.split_at(forced.len() - 1);
    start_batch(decoder, [prompt], interrupt)?;
    decoder.decode_tokens(shared, interrupt)?;
    decoder.reorder_rows(&vec![BeamParent { row: 0, length: shared.len() }; targets.len()])?;

    let (mut inputs, mut labels) = (Vec::new(), Vec::new());
    for (row, target) in targets.iter().enumerate() {
        let tokens = [&last[0].token].into_iter().chain(target);
        inputs.extend(tokens.map(|&token| DecoderInput { row, token }));
        labels.extend(target.iter().copied().chain([TokenId::END]));
    }
    decoder.decode_tokens(&inputs, interrupt)?;
    let labels: Vec<(usize, TokenId)> = labels.into_iter().enumerate().collect();
    let mut scores = score_tokens(decoder, &labels)?.into_iter();
    Ok(targets.iter().map(|target| scores.by_ref().take(target.len() + 1).sum()).collect())
}
