//! Stage 5: ranks a sentence's checked hypotheses and chooses its next decoding strategy.

mod policy;
mod ranking;

pub use policy::select_next_strategy;
pub use ranking::{compute_penalty, is_better_hypothesis};
