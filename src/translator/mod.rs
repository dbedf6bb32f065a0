//! Translation of messages. Each module uses only those listed after it:
//!
//! - [`api`]: the public [`Translator`], which records results in the conversation.
//! - [`scheduler`]: the state of each message and sentence, and the batching of model calls.
//! - [`pipeline`]: the stages that a sentence passes through.
//! - [`parameters`], [`options`] and [`translation`]: the input and result types.

mod api;
mod options;
mod parameters;
mod pipeline;
mod scheduler;
mod translation;

pub use api::Translator;
pub use options::TranslationOptions;
pub use translation::{Progress, Status, TranslateError, Translation};
