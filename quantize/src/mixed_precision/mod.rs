//! Selects 4 or 8 bits for each matrix.

mod ranking;
mod search;
mod tensor_set;

pub use search::{SearchResult, search_mixed_precision};
