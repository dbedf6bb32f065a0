//! An LRU cache of graphs.

use super::graphs::{GraphKey, RecordedGraph};

const MAX_GRAPHS: usize = 64;
/// Exempt from the memory limit. Otherwise each step would evict a graph that the next one needs.
const MIN_GRAPHS: usize = 2;

/// The graphs that are not in use, least recently used first.
#[derive(Default)]
pub(super) struct GraphCache(Vec<RecordedGraph>);

impl GraphCache {
    /// Removes and returns the graph of `key`. On a miss, evicts graphs down to `max_bytes`.
    pub fn take_graph(&mut self, key: GraphKey, max_bytes: usize) -> Option<RecordedGraph> {
        if let Some(index) = self.0.iter().position(|recorded| recorded.key == key) {
            return Some(self.0.remove(index));
        }
        while self.is_full(max_bytes) {
            self.0.remove(0);
        }
        None
    }

    pub fn insert_graph(&mut self, recorded: RecordedGraph) {
        self.0.push(recorded);
    }

    fn is_full(&self, max_bytes: usize) -> bool {
        let bytes: usize = self.0.iter().map(|recorded| recorded.graph.allocated_bytes()).sum();
        self.0.len() >= MAX_GRAPHS || self.0.len() > MIN_GRAPHS && bytes > max_bytes
    }
}
