//! The JSON Lines protocol of `sidetalk chat` and the server's `/chat` endpoint.

mod cache;
mod fields;
mod ranges;
mod request;
mod response;

pub use cache::{ConversationCache, ConversationName, EvictionReport};
pub use request::{Listener, Request};
pub use response::Response;
