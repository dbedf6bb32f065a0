//! Integration tests of the corpus readers and metrics.

mod chat_log;
mod context;
mod corpora;
mod formality;
mod glossary;
mod metrics;
mod reference;
