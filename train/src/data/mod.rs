//! Converts corpora to batches of tokenized examples.

mod example_builder;
mod mixture;
mod stream;

pub use example_builder::ExampleBuilder;
pub use mixture::Mixture;
pub use stream::{Stream, StreamCursor};
