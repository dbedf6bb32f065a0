//! The conversations of `chat` and the server, with their limits.

use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroUsize;

use lru::LruCache;
use serde::Serialize;
use sidetalk::Conversation;

/// The number of evicted conversations that are recognized when they are used again.
const MAX_EVICTED_NAMES: NonZeroUsize = NonZeroUsize::new(100_000).unwrap();

/// `None` is the conversation of requests without a `conversation` field.
pub type ConversationName = Option<String>;

/// A least-recently-used cache that reports its evictions.
pub struct ConversationCache {
    /// Each conversation with its size in bytes, which is 0 without `max_bytes`.
    entries: LruCache<ConversationName, (Conversation, usize)>,
    total_bytes: usize,
    max_count: usize,
    max_bytes: Option<usize>,
    evicted_name_hashes: LruCache<u64, ()>,
    hasher: RandomState,
}

/// The response fields that report evictions.
#[derive(Default, Serialize)]
pub struct EvictionReport {
    /// The conversations that this request evicted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub evicted: Vec<ConversationName>,
    /// Whether this request's conversation had been evicted, and so started empty.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub history_evicted: bool,
}

impl ConversationCache {
    /// Creates an empty cache for `max_count` conversations with `max_bytes` in total.
    pub fn new(max_count: usize, max_bytes: Option<usize>) -> Self {
        Self {
            entries: LruCache::unbounded(),
            total_bytes: 0,
            max_count,
            max_bytes,
            evicted_name_hashes: LruCache::sparse(MAX_EVICTED_NAMES),
            hasher: RandomState::new(),
        }
    }

    /// Runs `update` on the conversation `name`, which it creates if necessary, and then enforces
    /// the limits. An empty conversation is not stored.
    pub fn update_conversation<T>(
        &mut self,
        name: ConversationName,
        update: impl FnOnce(&mut Conversation) -> T,
    ) -> (T, EvictionReport) {
        let name_hash = self.hasher.hash_one(&name);
        let history_evicted = self.evicted_name_hashes.contains(&name_hash);
        let (conversation, byte_count) = self.entries.get_or_insert_mut(name.clone(), <_>::default);
        let result = update(conversation);
        self.total_bytes -= *byte_count;
        if conversation.is_empty() {
            self.entries.pop(&name);
        } else {
            *byte_count = self.max_bytes.map_or(0, |_| conversation.estimate_size());
            self.total_bytes += *byte_count;
            self.evicted_name_hashes.pop(&name_hash);
        }
        (result, EvictionReport { evicted: self.evict_conversations(), history_evicted })
    }

    /// Iterates over the conversations, least recently used first.
    pub fn iter(&self) -> impl Iterator<Item = (&ConversationName, &Conversation)> {
        self.entries.iter().rev().map(|(name, (conversation, _))| (name, conversation))
    }

    fn evict_conversations(&mut self) -> Vec<ConversationName> {
        let (mut names, max_bytes) = (Vec::new(), self.max_bytes.unwrap_or(usize::MAX));
        while (self.entries.len() > self.max_count || self.total_bytes > max_bytes)
            && let Some((name, (_, byte_count))) = self.entries.pop_lru()
        {
            self.total_bytes -= byte_count;
            self.evicted_name_hashes.put(self.hasher.hash_one(&name), ());
            names.push(name);
        }
        names
    }
}

#[cfg(test)]
mod tests {
    use sidetalk::Message;

    use super::*;

    fn store_message(cache: &mut ConversationCache, name: &str) -> (Vec<ConversationName>, bool) {
        let english = "en".parse().unwrap();
        let message = Message { from: Some(english), ..Message::new("1", "ana", " ".repeat(9000)) };
        let (_, report) = cache.update_conversation(Some(name.into()), |conversation| {
            conversation.restore(&message, english, "", &[]).unwrap()
        });
        (report.evicted, report.history_evicted)
    }

    #[test]
    fn least_recently_used_conversation_is_evicted_and_reported() {
        for (max_count, max_bytes) in [(2, None), (100, Some(20_000))] {
            let cache = &mut ConversationCache::new(max_count, max_bytes);
            for name in ["a", "b", "a"] {
                assert_eq!(store_message(cache, name), (vec![], false));
            }
            assert!(cache.update_conversation(None, |_| ()).1.evicted.is_empty());
            assert_eq!(store_message(cache, "c"), (vec![Some("b".into())], false));
            assert_eq!(store_message(cache, "b"), (vec![Some("a".into())], true));
            assert_eq!(store_message(cache, "b"), (vec![], false));
        }
    }
}
