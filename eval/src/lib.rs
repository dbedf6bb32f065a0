//! Corpus readers and translation metrics for `sidetalk eval` and the trainer.
//!
//! ```
//! use sidetalk_eval::metrics::Metric;
//!
//! let pairs = [("Wo ist die Lampe?", "Wo ist die Lampe?")];
//! assert_eq!(Metric::Chrf.score_corpus(pairs), 100.0);
//! ```

mod chat;
mod file;
mod pairs;
mod table;

pub mod attention;
pub mod confidence;
pub mod contrastive;
pub mod corpus;
pub mod formality;
pub mod masks;
pub mod metrics;
pub mod raw;
pub mod reference;
pub mod scripted;

pub use chat::translate_chat;
pub use file::{ReadError, parse_json, read_lines, read_text};
pub use pairs::read_glossary;
