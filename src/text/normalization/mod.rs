//! Rewrites a message to the form in which the model reads it.

pub mod characters;
mod message;
mod spelling;

pub use message::NormalizedMessage;
