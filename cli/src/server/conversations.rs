//! The conversations of `/chat`, which several model threads share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use sidetalk::Conversation;
use sidetalk_terminal::print_status;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};

use crate::protocol::{ConversationCache, ConversationName, EvictionReport};

const MAX_CONVERSATIONS: usize = 1000;
/// The limit on the total size of all conversations.
const MAX_CACHE_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub struct ConversationStore(Arc<Mutex<StoreState>>);

struct StoreState {
    cache: ConversationCache,
    /// The lock of each conversation that has a request in progress.
    locks: HashMap<ConversationName, Weak<AsyncMutex<()>>>,
    eviction_count: usize,
}

/// Exclusive access to a copy of one conversation. Dropping it discards any changes.
pub struct Transaction {
    pub conversation: Conversation,
    name: ConversationName,
    evictions: EvictionReport,
    store: ConversationStore,
    _guard: OwnedMutexGuard<()>,
}

impl Default for ConversationStore {
    fn default() -> Self {
        let cache = ConversationCache::new(MAX_CONVERSATIONS, Some(MAX_CACHE_BYTES));
        Self(Arc::new(Mutex::new(StoreState { cache, locks: HashMap::new(), eviction_count: 0 })))
    }
}

impl ConversationStore {
    /// Waits for the earlier transactions on the conversation `name`, in FIFO order.
    pub async fn begin_transaction(&self, name: ConversationName) -> Transaction {
        let lock = self.lock_state().get_conversation_lock(&name);
        let _guard = lock.lock_owned().await;
        let (conversation, evictions) =
            self.lock_state().cache.update_conversation(name.clone(), |stored| stored.clone());
        Transaction { conversation, name, evictions, store: self.clone(), _guard }
    }

    fn lock_state(&self) -> MutexGuard<'_, StoreState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Transaction {
    /// Stores the conversation. The report names no evicted conversation, since a name gives access
    /// to another client's messages.
    pub fn commit(self) -> EvictionReport {
        let mut state = self.store.lock_state();
        let ((), report) =
            state.cache.update_conversation(self.name, |stored| *stored = self.conversation);
        state.log_evictions(report.evicted.len());
        self.evictions
    }
}

impl StoreState {
    fn get_conversation_lock(&mut self, name: &ConversationName) -> Arc<AsyncMutex<()>> {
        self.locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = self.locks.get(name).and_then(Weak::upgrade).unwrap_or_default();
        self.locks.insert(name.clone(), Arc::downgrade(&lock));
        lock
    }

    /// Logs the total number of evictions whenever it has doubled, which bounds the log's size.
    fn log_evictions(&mut self, count: usize) {
        let previous_count = self.eviction_count;
        self.eviction_count += count;
        if self.eviction_count.checked_ilog2() > previous_count.checked_ilog2() {
            print_status(format_args!(
                "warning: conversations evicted so far: {}; the limits are {MAX_CONVERSATIONS} \
                 conversations and {} MiB",
                self.eviction_count,
                MAX_CACHE_BYTES >> 20
            ));
        }
    }
}
