//! Greedy search, with speculative and contrastive decoding.

use std::iter::zip;

use super::attention::attach_attention;
use super::decoder::{score_tokens, select_top_k};
use super::draft::find_draft;
use super::lookahead::select_ahead;
use super::request::start_batch;
use super::{
    BeamParent, Candidate, DecoderInput, EncoderDecoder, Hypothesis, InvalidRequest, Observer,
    Request, SearchResult, TopKRequests,
};
use crate::{Interrupt, TokenId};

/// Number of top tokens that contrastive decoding reranks.
const CONTRAST_CANDIDATES: usize = 8;
/// The contrastive score is `p(token | prompt) - CONTRAST_WEIGHT * p(token | contrast)`.
const CONTRAST_WEIGHT: f32 = 0.7;

/// The largest batch that looks up drafts. A larger one is compute-bound, so verifying a token
/// costs as much as generating it.
const MAX_DRAFTING_SEQUENCES: usize = 2;

/// A request whose generation is not complete.
struct ActiveSequence<'a> {
    index: usize,
    request: &'a Request,
    /// The batch row of the prompt. The contrast prompt, if any, has the next row.
    row: usize,
    /// The draft tokens to verify in this step.
    draft: &'a [TokenId],
    /// A buffer for the generated tokens followed by `draft`.
    drafted_tokens: Vec<TokenId>,
    /// The number of further tokens that the decoder selected ahead in this step.
    lookahead_count: usize,
    contrast_state: Option<usize>,
}

pub(super) fn generate(
    decoder: &mut dyn EncoderDecoder,
    requests: &[Request],
    interrupt: &Interrupt,
    observer: Observer<'_>,
) -> SearchResult<Vec<Hypothesis>> {
    let has_contrast = requests.iter().any(|request| request.contrast.is_some());
    if has_contrast && requests.len() > 1 {
        // Run each request separately: a larger top-k must not change the other requests' scores.
        let generate_single = |(index, request)| {
            let observer = &mut |_, tokens: &[TokenId]| observer(index, tokens);
            generate(decoder, std::slice::from_ref(request), interrupt, observer)
        };
        let results: Result<Vec<_>, _> = requests.iter().enumerate().map(generate_single).collect();
        return Ok(results?.concat());
    }
    start_batch(decoder, requests.iter().flat_map(Request::list_prompts), interrupt)?;

    let top_k = if has_contrast { CONTRAST_CANDIDATES } else { 1 };
    let mut hypotheses = vec![Hypothesis::default(); requests.len()];
    let mut active = ActiveSequence::from_requests(requests);
    let (mut inputs, mut top_k_requests) = (Vec::new(), TopKRequests::default());
    let (mut candidates, mut parents) = (Vec::new(), Vec::new());
    while !active.is_empty() {
        inputs.clear();
        top_k_requests.clear();
        let can_look_ahead = !has_contrast && decoder.supports_lookahead(active.len());
        let uses_lookup = active.len() <= MAX_DRAFTING_SEQUENCES && !can_look_ahead;
        for sequence in &mut active {
            let generated = &hypotheses[sequence.index].tokens;
            sequence.select_draft(generated, uses_lookup);
            sequence.append_inputs(generated, &mut inputs, &mut top_k_requests);
        }
        decoder.decode_tokens(&inputs, interrupt)?;
        let mut accepted = Vec::new();
        if can_look_ahead && active.iter().all(|sequence| sequence.draft.is_empty()) {
            let rows = active.iter().map(|sequence| {
                (&sequence.request.constraints, &hypotheses[sequence.index].tokens[..])
            });
            accepted = select_ahead(decoder, &Vec::from_iter(rows), &top_k_requests, interrupt)?;
        }
        if accepted.is_empty() {
            select_top_k(decoder, &top_k_requests, top_k, &mut candidates)?;
        } else {
            candidates = accepted.concat();
        }

        let mut remaining = &mut candidates[..];
        let mut active_count = 0;
        parents.clear();
        for position in 0..active.len() {
            let sequence = &mut active[position];
            sequence.lookahead_count = accepted.get(position).map_or(0, |steps| steps.len() - 1);
            let list_count = sequence.draft.len() + sequence.lookahead_count + 1;
            let (top_lists, rest) = remaining.split_at_mut(list_count * top_k);
            remaining = rest;
            if let Some(state) = sequence.contrast_state {
                rank_by_contrast(decoder, state, top_lists)?;
            }
            let hypothesis = &mut hypotheses[sequence.index];
            let is_active = sequence.accept_tokens(top_lists.iter().step_by(top_k), hypothesis)?;
            attach_attention(decoder, sequence.row, sequence.request, hypothesis)?;
            observer(sequence.index, &hypothesis.tokens);
            if is_active {
                sequence.append_parents(hypothesis.tokens.len(), &mut parents);
                active.swap(active_count, position);
                active_count += 1;
            }
        }
        active.truncate(active_count);
        decoder.reorder_rows(&parents)?;
    }
    Ok(hypotheses)
}

impl<'a> ActiveSequence<'a> {
    fn from_requests(requests: &'a [Request]) -> Vec<Self> {
        let mut row_count = 0;
        let create_sequence = |(index, request): (usize, &'a Request)| {
            let row = row_count;
            row_count += request.list_prompts().count();
            Self {
                index,
                request,
                row,
                draft: &[],
                drafted_tokens: Vec::new(),
                lookahead_count: 0,
                contrast_state: None,
            }
        };
        requests.iter().enumerate().map(create_sequence).collect()
    }

    /// Selects the request's whole draft in the first step. Later steps look one up if `uses_lookup`.
    fn select_draft(&mut self, generated: &[TokenId], uses_lookup: bool) {
        let draft = match generated {
            _ if self.request.contrast.is_some() => &[],
            [] => &self.request.draft[..],
            _ if uses_lookup => {
                find_draft(&self.request.draft, &self.request.draft_sources, generated)
            }
            _ => &[],
        };
        let max_length = self.request.constraints.max_tokens - generated.len() - 1;
        self.draft = &draft[..draft.len().min(max_length)];
    }

    /// Appends the tokens not yet decoded, and a top-k request for each position to predict.
    fn append_inputs(
        &mut self,
        generated: &[TokenId],
        inputs: &mut Vec<DecoderInput>,
        top_k_requests: &mut TopKRequests,
    ) {
        let constraints = &self.request.constraints;
        for (offset, prompt) in self.request.list_prompts().enumerate() {
            let to_input = |token| DecoderInput { row: self.row + offset, token };
            match generated.last() {
                Some(&token) => inputs.push(to_input(token)),
                None => inputs.extend(prompt.forced_tokens().map(to_input)),
            }
            if offset > 0 {
                self.contrast_state = Some(inputs.len() - 1);
                continue;
            }
            top_k_requests.push(inputs.len() - 1, constraints.list_biases(generated));
            if !self.draft.is_empty() {
                generated.clone_into(&mut self.drafted_tokens);
            }
            for &token in self.draft {
                self.drafted_tokens.push(token);
                top_k_requests.push(inputs.len(), constraints.list_biases(&self.drafted_tokens));
                inputs.push(to_input(token));
            }
        }
    }

    /// Accepts tokens up to the first draft mismatch. Returns whether generation continues.
    fn accept_tokens<'b>(
        &self,
        best_candidates: impl Iterator<Item = &'b Candidate>,
        hypothesis: &mut Hypothesis,
    ) -> SearchResult<bool> {
        for (position, candidate) in best_candidates.enumerate() {
            if candidate.score == f32::NEG_INFINITY {
                return Err(InvalidRequest::AllTokensBanned.into());
            }
            hypothesis.push_token(candidate.token, candidate.log_probability);
            if hypothesis.is_finished {
                return Ok(false);
            }
            if position >= self.lookahead_count
                && self.draft.get(position) != Some(&candidate.token)
            {
                break;
            }
        }
        Ok(hypothesis.tokens.len() < self.request.constraints.max_tokens)
    }

    /// Keeps the sequence's rows for the next step, without the rejected draft tokens.
    fn append_parents(&mut self, generated_count: usize, parents: &mut Vec<BeamParent>) {
        let old_row = std::mem::replace(&mut self.row, parents.len());
        for (row, prompt) in (old_row..).zip(self.request.list_prompts()) {
            parents.push(BeamParent { row, length: prompt.forced_length() + generated_count - 1 });
        }
    }
}

/// Moves the candidate with the highest contrastive score to index 0.
fn rank_by_contrast(
    decoder: &mut dyn EncoderDecoder,
    state: usize,
    candidates: &mut [Candidate],
) -> SearchResult<()> {
    let allowed = candidates.iter().take_while(|candidate| candidate.score > f32::NEG_INFINITY);
    let tokens: Vec<_> = allowed.map(|candidate| (state, candidate.token)).collect();
    let contrast_scores = score_tokens(decoder, &tokens)?;
    let scores = zip(&*candidates, contrast_scores)
        .map(|(candidate, contrast)| candidate.score.exp() - CONTRAST_WEIGHT * contrast.exp());
    // Reversed, so that the first of equal scores is selected.
    if let Some((index, _)) = scores.enumerate().rev().max_by(|(_, a), (_, b)| a.total_cmp(b)) {
        candidates.swap(0, index);
    }
    Ok(())
}
