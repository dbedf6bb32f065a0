//! The runtime's network definition, with trainable parameters and automatic differentiation.

mod context_module;
mod example;
mod loss;
mod parameters;
mod pass;
mod plans;
mod tape;

pub use example::{Example, MAX_SENTENCE_CHARACTERS};
pub use loss::Objective;
pub use parameters::{Gradients, LoraConfig, Model, Parameter, initialize_values};
