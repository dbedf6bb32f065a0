//! Serialization of a conversation as versioned JSON.

use std::io;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::api::Conversation;
use super::state::ConversationState;

/// Incremented whenever a snapshot's fields or their meaning change. Version 2 only adds optional
/// fields and warnings, so both versions have one parser.
const SNAPSHOT_VERSION: u32 = 2;

/// The error from [`Conversation::from_snapshot`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SnapshotError {
    /// A later release wrote the snapshot. Use [`Conversation::restore`] instead.
    #[error(
        "the snapshot has version {0}, and this release reads up to version {SNAPSHOT_VERSION}"
    )]
    UnsupportedVersion(u32),
    /// The input is not a snapshot, or was modified or truncated.
    #[error("the snapshot is corrupt")]
    Corrupt,
}

#[derive(Serialize, Deserialize)]
struct Snapshot<Content> {
    version: u32,
    conversation: Content,
}

struct ByteCounter(usize);

impl io::Write for ByteCounter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Conversation {
    /// Serializes the conversation as JSON. It contains message text, so protect it accordingly.
    pub fn snapshot(&self) -> String {
        // Serialization fails only for a map with non-string keys, which the state does not have.
        serde_json::to_string(&Snapshot { version: SNAPSHOT_VERSION, conversation: &self.0 })
            .unwrap_or_default()
    }

    /// Estimates the memory use in bytes, without copying any text.
    pub fn estimate_size(&self) -> usize {
        let mut counter = ByteCounter(0);
        // Neither serialization nor the counter can fail.
        let _ = serde_json::to_writer(&mut counter, &self.0);
        let turns = self.0.iter_records().flat_map(|(_, record)| record.turns.iter());
        counter.0 + turns.map(|(_, turn)| turn.encoder_cache.byte_size()).sum::<usize>()
    }

    /// Deserializes a [`snapshot`](Self::snapshot).
    pub fn from_snapshot(snapshot: &str) -> Result<Self, SnapshotError> {
        // The parser's error is discarded, because it may quote message text.
        let header: Snapshot<IgnoredAny> =
            serde_json::from_str(snapshot).or(Err(SnapshotError::Corrupt))?;
        if !(1..=SNAPSHOT_VERSION).contains(&header.version) {
            return Err(SnapshotError::UnsupportedVersion(header.version));
        }
        let Snapshot::<ConversationState> { conversation: state, .. } =
            serde_json::from_str(snapshot).or(Err(SnapshotError::Corrupt))?;
        if state.is_valid() { Ok(Self(state)) } else { Err(SnapshotError::Corrupt) }
    }
}
