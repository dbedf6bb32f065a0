//! Beam search that matches transformers with `early_stopping=True` and `length_penalty=1`.

use super::attention::attach_attention;
use super::decoder::select_top_k;
use super::request::start_batch;
use super::{
    BeamParent, BeamScore, Candidate, DecoderInput, EncoderDecoder, Hypothesis, InvalidRequest,
    Observer, Request, SearchResult, TopKRequests,
};
use crate::sorting::CompactSort;
use crate::{Interrupt, TokenId};

#[derive(Clone, Default)]
struct Beam {
    hypothesis: Hypothesis,
    /// The ranking score, including biases. It is length-normalized once the beam is finished.
    score: f32,
}

/// The search state of one request. Its active beams occupy consecutive rows.
struct BeamSearch<'a> {
    request: &'a Request,
    beam_size: usize,
    active: Vec<Beam>,
    finished: Vec<Beam>,
}

pub(super) fn generate(
    decoder: &mut dyn EncoderDecoder,
    requests: &[Request],
    beam_size: usize,
    interrupt: &Interrupt,
    observer: Observer<'_>,
) -> SearchResult<Vec<Vec<Hypothesis>>> {
    start_batch(decoder, requests.iter().map(|request| &request.prompt), interrupt)?;

    let create_search = |request| BeamSearch {
        request,
        beam_size,
        active: vec![Beam::default()],
        finished: vec![],
    };
    let mut searches: Vec<_> = requests.iter().map(create_search).collect();
    let (mut inputs, mut top_k_requests) = (Vec::new(), TopKRequests::default());
    let (mut candidates, mut parents) = (Vec::new(), Vec::new());
    let top_k = compute_top_k(beam_size);
    loop {
        inputs.clear();
        top_k_requests.clear();
        for (index, search) in searches.iter().enumerate() {
            search.append_inputs(index, &mut inputs, &mut top_k_requests);
        }
        if top_k_requests.is_empty() {
            return searches.into_iter().map(BeamSearch::into_hypotheses).collect();
        }
        decoder.decode_tokens(&inputs, interrupt)?;
        select_top_k(decoder, &top_k_requests, top_k, &mut candidates)?;

        parents.clear();
        let mut row = 0;
        for (index, search) in searches.iter_mut().enumerate() {
            let row_count = search.active.len();
            let candidates = &candidates[row * top_k..][..row_count * top_k];
            search.extend_beams(decoder, row, candidates, &mut parents)?;
            row += row_count;
            if let Some(best_beam) = search.active.first() {
                observer(index, &best_beam.hypothesis.tokens);
            }
        }
        decoder.reorder_rows(&parents)?;
    }
}

/// Returns the candidate count per beam. One beam can supply all next beams and the end token.
fn compute_top_k(beam_size: usize) -> usize {
    beam_size + 1
}

impl BeamSearch<'_> {
    fn append_inputs(
        &self,
        search_index: usize,
        inputs: &mut Vec<DecoderInput>,
        top_k_requests: &mut TopKRequests,
    ) {
        let Request { prompt, constraints, .. } = self.request;
        for &Beam { ref hypothesis, score } in &self.active {
            let to_input = |token| DecoderInput { row: top_k_requests.len(), token };
            match hypothesis.tokens.last() {
                Some(&token) => inputs.push(to_input(token)),
                None => inputs.extend(prompt.forced_tokens().map(to_input)),
            }
            let (biases, beam) =
                (constraints.list_biases(&hypothesis.tokens), BeamScore { search_index, score });
            top_k_requests.push_with_beam(inputs.len() - 1, biases, Some(beam));
        }
    }

    /// Extends the beams by one token. `candidates` holds the top-k list of each active beam.
    fn extend_beams(
        &mut self,
        decoder: &mut dyn EncoderDecoder,
        first_row: usize,
        candidates: &[Candidate],
        parents: &mut Vec<BeamParent>,
    ) -> SearchResult<()> {
        let beams = std::mem::take(&mut self.active);
        let Some(step) = beams.first().map(|beam| beam.hypothesis.tokens.len()) else {
            return Ok(());
        };
        let top_k = compute_top_k(self.beam_size);
        let sum_scores = |index: usize| beams[index / top_k].score + candidates[index].score;
        let mut ranking: Vec<usize> =
            (0..candidates.len()).filter(|&index| sum_scores(index).is_finite()).collect();
        ranking.sort_by(|&a, &b| sum_scores(b).total_cmp(&sum_scores(a)));

        let Request { prompt, constraints, .. } = self.request;
        let initial_parent_count = parents.len();
        for (rank, &index) in ranking.iter().enumerate() {
            let Candidate { token, log_probability, .. } = candidates[index];
            let is_final = token == TokenId::END || step + 1 == constraints.max_tokens;
            if (if is_final { rank } else { self.active.len() }) >= self.beam_size {
                continue;
            }
            let (mut hypothesis, score) =
                (beams[index / top_k].hypothesis.clone(), sum_scores(index));
            let row = first_row + index / top_k;
            hypothesis.push_token(token, log_probability);
            if is_final {
                attach_attention(decoder, row, self.request, &mut hypothesis)?;
                // The length includes the language tag and the end token, but not the start token.
                let length = prompt.start.len() + step;
                self.finished.push(Beam { hypothesis, score: score / length as f32 });
            } else {
                self.active.push(Beam { hypothesis, score });
                parents.push(BeamParent { row, length: prompt.forced_length() + step });
            }
        }
        if self.finished.len() >= self.beam_size {
            self.active.clear();
            parents.truncate(initial_parent_count);
        }
        Ok(())
    }

    fn into_hypotheses(mut self) -> SearchResult<Vec<Hypothesis>> {
        if self.finished.is_empty() {
            return Err(InvalidRequest::AllTokensBanned.into());
        }
        self.finished.compact_sort_by(|a, b| b.score.total_cmp(&a.score));
        Ok(self.finished.into_iter().take(self.beam_size).map(|beam| beam.hypothesis).collect())
    }
}
