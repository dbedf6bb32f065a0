//! Trains several context methods from one base with equal budgets, and evaluates each of them.
//!
//! Every step caches its result, so repeating the call resumes an interrupted comparison.

mod error;
mod measure;
mod plan;
mod runner;
mod table;

pub use error::CompareError;
pub use plan::{ComparedMethod, Comparison, SplitConfig};
pub use runner::{CompareEvent, CompareOptions, compare_methods};
