//! The stages of a translation, in order. A stage uses only earlier stages, and none runs the
//! model or changes a conversation.
//!
//! 1. [`segment`] splits a message into source sentences and the text between them.
//! 2. [`select_context`] chooses the previous turns that the model reads.
//! 3. [`decode`] builds the search requests for a sentence and a decoding strategy.
//! 4. [`validate`] restores the protected spans in a hypothesis and checks it.
//! 5. [`retry`] ranks the checked hypotheses and chooses the next strategy, if any.
//! 6. [`assemble`] joins the committed sentences into a translation.

pub mod assemble;
pub mod decode;
pub mod retry;
pub mod segment;
pub mod select_context;
pub mod validate;
