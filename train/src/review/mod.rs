//! Evaluates a finished run through the chat layer, and decides what its checkpoint claims.

mod data;
mod languages;
mod report;
mod reviewer;
mod scores;

pub use data::{hold_out_data, select_validation_data};
pub use report::Review;
pub use reviewer::Reviewer;
