//! Greedy search, beam search and scoring of token sequences, for any [`EncoderDecoder`].

#![expect(missing_docs, reason = "self-explanatory internal items have no doc comment")]

mod attention;
mod beam;
mod constraints;
mod decoder;
mod draft;
mod error;
mod generation;
mod greedy;
mod lookahead;
mod request;
mod scoring;
#[cfg(test)]
mod tests;

pub use attention::compute_forced_attention;
pub use constraints::{
    Constraints, DEFAULT_MAX_TOKENS, LogitBias, PhraseBias, SequenceBias, compute_length_limit,
};
pub use decoder::{
    AttentionMatrix, BeamParent, BeamScore, Candidate, DecoderInput, EncodedSource, EncoderDecoder,
    EncoderOutput, TopKRequests,
};
pub use draft::DraftSource;
pub use error::{InvalidRequest, MAX_BEAM_SIZE, MAX_SEQUENCE_TOKENS, SearchError, SearchResult};
pub use generation::{generate, validate_beam_size, validate_token_limits};
pub use request::{Hypothesis, Observer, Prompt, Request};
pub(crate) use scoring::count_fitting_sequences;
pub use scoring::score_targets;
