//! Validates requests, and dispatches them to greedy search or beam search.

use super::{
    Constraints, EncoderDecoder, Hypothesis, InvalidRequest, MAX_BEAM_SIZE, Observer, Request,
    SearchError, SearchResult, beam, greedy,
};
use crate::Interrupt;

/// Decodes all `requests` as one batch, and returns 1 to `beam_size` hypotheses for each, sorted by
/// descending score. A `beam_size` of 1 selects greedy search.
pub fn generate(
    decoder: &mut dyn EncoderDecoder,
    requests: &[Request],
    beam_size: usize,
    interrupt: &Interrupt,
    observer: Observer<'_>,
) -> SearchResult<Vec<Vec<Hypothesis>>> {
    validate_beam_size(beam_size)?;
    for request in requests {
        let Constraints { min_tokens, max_tokens, .. } = request.constraints;
        validate_token_limits(min_tokens, max_tokens)?;
        request.list_prompts().try_for_each(|prompt| prompt.validate(max_tokens))?;
    }
    if beam_size > 1 {
        return beam::generate(decoder, requests, beam_size, interrupt, observer);
    }
    let hypotheses = greedy::generate(decoder, requests, interrupt, observer)?;
    Ok(hypotheses.into_iter().map(|hypothesis| vec![hypothesis]).collect())
}

/// Checks that `beam_size` is 1 to [`MAX_BEAM_SIZE`].
pub fn validate_beam_size(beam_size: usize) -> SearchResult<()> {
    let is_valid = (1..=MAX_BEAM_SIZE).contains(&beam_size);
    is_valid.then_some(()).ok_or(SearchError::InvalidBeamSize(beam_size))
}

/// Checks that `max_tokens` is positive and not less than `min_tokens`.
pub fn validate_token_limits(min_tokens: usize, max_tokens: usize) -> SearchResult<()> {
    if max_tokens == 0 {
        return Err(InvalidRequest::ZeroMaxTokens.into());
    }
    let error = InvalidRequest::MinExceedsMaxTokens { min_tokens, max_tokens };
    (min_tokens <= max_tokens).then_some(()).ok_or(error.into())
}
