//! The message and conversation that a queued translation applies to.

use std::sync::{Arc, Mutex};

use sidetalk::{Conversation, Message};

/// Copy-on-write conversation state, or `None` once closed. Readers clone the inner `Arc`.
pub(crate) type SharedConversation = Arc<Mutex<Option<Arc<Conversation>>>>;

pub(crate) struct MessageRequest {
    pub conversation: SharedConversation,
    pub message: Message,
    pub mode: RequestMode,
}

/// The kind of a translation call. Not for use by apps.
#[derive(Clone, Copy, PartialEq, Eq, uniffi::Enum)]
pub enum RequestMode {
    /// Stores the message and its translation.
    Translate,
    /// Like `Translate`, and also sends the partial text after each token.
    Stream,
    /// Stores nothing.
    Preview,
}

impl MessageRequest {
    pub fn is_other_version_of(&self, message: &Message) -> bool {
        self.message.id == message.id && self.message.text != message.text
    }

    /// A preview supersedes only other previews, because its edit has not been sent yet.
    pub fn supersedes(&self, previous: &Self) -> bool {
        previous.is_other_version_of(&self.message)
            && (self.mode != RequestMode::Preview || previous.mode == RequestMode::Preview)
    }
}
