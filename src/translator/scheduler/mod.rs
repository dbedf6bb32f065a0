//! Runs messages through the pipeline, and is the only caller of the model.
//!
//! [`formatting`] converts markup to ranges.
//! [`prepare`] handles the messages that need no model. Every other message becomes a
//! [`message::MessageState`], with a [`sentence::SentenceState`] for each sentence. [`batch`]
//! decodes the pending sentences of all messages together until each is committed.

mod batch;
mod driver;
mod encoder_cache;
mod formatting;
mod message;
mod prepare;
mod sentence;

pub use batch::ProgressListener;
pub use driver::{Response, translate_messages};
pub use encoder_cache::EncoderOutputs;
