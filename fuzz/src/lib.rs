//! Fuzz targets. Each passes arbitrary bytes to the parsers of one input type, and panics if a
//! parser panics or its output violates an invariant.

mod archive;
mod chat;
mod checkpoint;
mod corpus;
mod document;
mod fixtures;
mod model;
mod text;

/// A fuzz entry point with its seed corpus.
pub struct Target {
    /// The target name on the `fuzz/run` command line.
    pub name: &'static str,
    /// Runs the target on one input.
    pub entry: fn(&[u8]),
    /// Returns valid inputs for the initial corpus.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

/// Every target.
pub const TARGETS: [Target; 7] = [
    Target { name: "text", entry: text::fuzz_input, seeds: text::generate_seeds },
    Target { name: "chat", entry: chat::fuzz_input, seeds: chat::generate_seeds },
    Target { name: "document", entry: document::fuzz_input, seeds: document::generate_seeds },
    Target { name: "archive", entry: archive::fuzz_input, seeds: archive::generate_seeds },
    Target { name: "corpus", entry: corpus::fuzz_input, seeds: corpus::generate_seeds },
    Target { name: "model", entry: model::fuzz_input, seeds: model::generate_seeds },
    Target { name: "checkpoint", entry: checkpoint::fuzz_input, seeds: checkpoint::generate_seeds },
];
