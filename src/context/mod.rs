//! Which previous turns the model reads before a sentence.

mod policy;
pub(crate) mod selection;
pub(crate) mod tokenization;
pub(crate) mod window;

pub use policy::{Policy, UnknownPolicy};
