//! Conversation state: each speaker's recent turns, language, register and terms.

mod api;
mod encoder_cache;
mod history_view;
mod message;
mod recent_values;
mod snapshot;
mod speaker;
mod state;
#[cfg(test)]
mod tests;

pub use api::Conversation;
pub(crate) use history_view::{HistoryTurn, HistoryView};
pub use message::{
    Formality, MAX_MESSAGE_BYTES, Message, MessageError, MessageId, SpeakerId, UnknownFormality,
};
pub use snapshot::SnapshotError;
pub(crate) use speaker::{StoredTranslation, Turn};
