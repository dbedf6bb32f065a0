//! Stage 3: builds the search requests for a sentence and a decoding strategy.

mod constraints;
mod request;
mod strategy;

pub use constraints::DecodingHints;
pub use request::DecodingRequest;
pub use strategy::{DecodingStrategy, SearchMode, Steering};
