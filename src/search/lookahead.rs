//! Several greedy steps in one call to the decoder.
//!
//! A later step's biases depend on tokens that are not known yet. The decoder gets the biases that
//! hold if those tokens trigger none, and a step is accepted if the true biases select the same token.

use std::collections::BTreeMap;

use super::error::check_result_count;
use super::{Candidate, Constraints, EncoderDecoder, SearchResult, TopKRequests};
use crate::{Interrupt, TokenId};

/// Most short messages end in the first call. Later calls waste fewer steps after the end token.
const FIRST_STEP_COUNT: usize = 8;
const LATER_STEP_COUNT: usize = 4;

/// Continues each of `rows`, given as its constraints and generated tokens, from the state of its
/// request in `first_requests`. Returns each row's accepted candidates, or no rows if the decoder
/// took no step.
pub(super) fn select_ahead(
    decoder: &mut dyn EncoderDecoder,
    rows: &[(&Constraints, &[TokenId])],
    first_requests: &TopKRequests,
    interrupt: &Interrupt,
) -> SearchResult<Vec<Vec<Candidate>>> {
    let is_first_call = rows.iter().all(|(constraints, generated)| {
        generated.is_empty() && constraints.max_tokens > LATER_STEP_COUNT
    });
    let step_count = if is_first_call { FIRST_STEP_COUNT } else { LATER_STEP_COUNT };
    let mut requests = first_requests.clone();
    // The pad token is never generated, so no constraint refers to it.
    let assume_tokens =
        |generated: &[TokenId], step| [generated, &vec![TokenId::PAD; step]].concat();
    for step in 1..step_count {
        for (constraints, generated) in rows {
            requests.push(0, constraints.list_biases(&assume_tokens(generated, step)));
        }
    }
    let candidates = decoder.look_ahead(&requests, interrupt)?;
    if candidates.is_empty() {
        return Ok(Vec::new());
    }
    check_result_count(
        "look_ahead",
        candidates.len().next_multiple_of(rows.len()),
        candidates.len(),
    )?;
    let accept_steps = |(row, &(constraints, generated)): (usize, &(&Constraints, &[TokenId]))| {
        let (mut tokens, mut accepted) = (generated.to_vec(), Vec::new());
        for (step, &candidate) in candidates[row..].iter().step_by(rows.len()).enumerate() {
            let sum_biases = |tokens: &[TokenId]| sum_biases(constraints, tokens);
            let is_valid = step == 0
                || candidate.score.is_finite()
                    && stays_best(
                        candidate.token,
                        &sum_biases(&assume_tokens(generated, step)),
                        &sum_biases(&tokens),
                    );
            if !is_valid || tokens.len() == constraints.max_tokens {
                break;
            }
            tokens.push(candidate.token);
            accepted.push(candidate);
        }
        accepted
    };
    Ok(rows.iter().enumerate().map(accept_steps).collect())
}

type Biases = BTreeMap<TokenId, f32>;

fn sum_biases(constraints: &Constraints, generated: &[TokenId]) -> Biases {
    let mut sums = Biases::new();
    for bias in constraints.list_biases(generated) {
        *sums.entry(bias.token).or_default() += bias.amount;
    }
    sums
}

/// Returns whether `best`, which ranks first with the `assumed` biases, does with the `actual` ones.
fn stays_best(best: TokenId, assumed: &Biases, actual: &Biases) -> bool {
    assumed.keys().chain(actual.keys()).all(|token| {
        let [assumed, actual] =
            [assumed, actual].map(|sums| sums.get(token).copied().unwrap_or(0.0));
        if *token == best { actual >= assumed } else { actual <= assumed }
    })
}
