//! The HTTP server.
//!
//! One thread multiplexes all connections, so a slow client occupies only a socket. Work that grows
//! with a request's size runs on other threads; see [`queue`].

mod access;
mod chat;
mod connections;
mod conversations;
mod downloads;
mod files;
mod idle;
mod job;
mod libre;
mod origin;
mod page;
mod parameters;
mod queue;
mod response;
mod router;
mod task;
mod upload;

pub use access::AccessControl;
pub use connections::run_server;
pub use origin::AllowedOrigin;
pub use queue::RequestQueue;
pub use router::Router;
