//! The serialized state of a conversation, with its ordering and eviction rules.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::message::{Message, MessageId, SpeakerId};
use super::recent_values::TurnPosition;
use super::speaker::{Speaker, Turn};
use crate::sorting::CompactSort;
use crate::{Glossary, Language};

pub(super) const MAX_SPEAKERS: usize = 64;
pub(super) const MAX_SCROLLBACK_TURNS: usize = 64;
/// The limit for all cached encoder outputs together: 512 tokens on M2M100-418M.
const MAX_ENCODER_CACHE_BYTES: usize = 2 << 20;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ConversationState {
    pub speakers: BTreeMap<SpeakerId, Speaker>,
    /// The turns that arrived after a newer one, one per record, most recently received first.
    /// `speakers` keeps only the newest turns, so it may evict these immediately.
    #[serde(default, skip_serializing_if = "VecDeque::is_empty")]
    pub scrollback: VecDeque<(SpeakerId, Speaker)>,
    /// The latest `seq` of the last evicted speaker. All data up to it is dropped from `speakers`,
    /// which makes that map independent of the order in which turns arrive.
    #[serde(rename = "horizon")]
    eviction_watermark: Option<f64>,
    /// Keyed by target language.
    pub glossaries: BTreeMap<Language, Glossary>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub likely_languages: Vec<Language>,
}

impl ConversationState {
    /// Iterates over the records of `scrollback`, then of `speakers`. A turn may be in both.
    pub fn iter_records(&self) -> impl Iterator<Item = (&SpeakerId, &Speaker)> {
        self.scrollback.iter().map(|(id, record)| (id, record)).chain(&self.speakers)
    }

    /// Iterates over all stored turns, in the order of `iter_records`.
    pub fn iter_turns_mut(&mut self) -> impl Iterator<Item = (&TurnPosition, &mut Turn)> {
        let records = self.scrollback.iter_mut().map(|(_, record)| record);
        records.chain(self.speakers.values_mut()).flat_map(|record| record.turns.iter_mut())
    }

    /// Returns the speaker and position of the message `id`, if any of its data is stored.
    pub fn find_message(&self, id: &MessageId) -> Option<(&SpeakerId, &TurnPosition)> {
        self.iter_positions().find(|(_, position)| position.id == *id)
    }

    /// Without a `seq`, an edit keeps its position and a new message is appended.
    pub fn compute_position(&self, message: &Message) -> TurnPosition {
        let find_stored_seq = || self.find_message(&message.id).map(|(_, position)| position.seq);
        let seq = message.seq.or_else(find_stored_seq).unwrap_or_else(|| {
            let seqs = self.iter_positions().map(|(_, position)| position.seq);
            let last = seqs.chain(self.eviction_watermark).max_by(f64::total_cmp).unwrap_or(0.0);
            (last + 1.0).max(last.next_up()).min(f64::MAX)
        });
        TurnPosition { seq, id: message.id.clone() }
    }

    /// Stores the turn for `message`. Above `MAX_SPEAKERS`, evicts the least recent speaker.
    pub fn insert_turn(&mut self, message: &Message, turn: Turn, is_language_certain: bool) {
        let position = self.compute_position(message);
        if let Some(mut record) = self.take_scrollback_record(&position) {
            record.insert_turn(&position, turn.clone(), is_language_certain);
            self.scrollback.push_front((message.speaker.clone(), record));
            self.scrollback.truncate(MAX_SCROLLBACK_TURNS);
        }
        let other_speakers = self.speakers.iter_mut().filter(|(id, _)| **id != message.speaker);
        other_speakers.for_each(|(_, speaker)| speaker.remove_turn(&message.id));
        let speaker = self.speakers.entry(message.speaker.clone()).or_default();
        speaker.insert_turn(&position, turn, is_language_certain);
        self.prune_speakers();
        if self.speakers.len() > MAX_SPEAKERS {
            self.eviction_watermark =
                self.speakers.values().filter_map(Speaker::find_latest_seq).min_by(f64::total_cmp);
            self.prune_speakers();
        }
    }

    /// Removes the turns `ids`, their derived data, and references to them.
    pub fn remove_turns(&mut self, ids: &BTreeSet<MessageId>) {
        let is_retained = |position: &TurnPosition| !ids.contains(&position.id);
        self.scrollback.retain(|(_, record)| record.iter_positions().all(is_retained));
        self.speakers.values_mut().for_each(|speaker| speaker.retain(is_retained));
        self.prune_speakers();
        for translation in
            self.iter_turns_mut().flat_map(|(_, turn)| turn.translations.values_mut())
        {
            translation.context.retain(|id| !ids.contains(id));
        }
    }

    /// Clears the oldest turns' encoder caches until the rest fit in `MAX_ENCODER_CACHE_BYTES`.
    pub fn evict_encoder_outputs(&mut self) {
        let mut turns = Vec::from_iter(self.iter_turns_mut());
        turns.compact_sort_by(|a, b| b.0.total_cmp(a.0));
        let mut total_bytes = 0;
        for (_, turn) in turns {
            total_bytes += turn.encoder_cache.byte_size();
            if total_bytes > MAX_ENCODER_CACHE_BYTES {
                turn.encoder_cache = Default::default();
            }
        }
    }

    /// Whether the state is within its limits. A deserialized state may not be.
    pub fn is_valid(&self) -> bool {
        self.speakers.len() <= MAX_SPEAKERS
            && self.scrollback.len() <= MAX_SCROLLBACK_TURNS
            && self.iter_records().all(|(_, record)| record.is_valid())
    }

    /// Iterates over all turns that have any stored data, with duplicates.
    pub fn iter_positions(&self) -> impl Iterator<Item = (&SpeakerId, &TurnPosition)> {
        self.iter_records()
            .flat_map(|(id, record)| record.iter_positions().map(move |position| (id, position)))
    }

    /// Returns the `scrollback` record for the turn at `position`: the existing one, a new one if
    /// the turn arrives after a newer turn, or `None`.
    fn take_scrollback_record(&mut self, position: &TurnPosition) -> Option<Speaker> {
        let has_turn = |record: &Speaker| record.turns.get(&position.id).is_some();
        if let Some(index) = self.scrollback.iter().position(|(_, record)| has_turn(record)) {
            return self.scrollback.remove(index).map(|(_, record)| record);
        }
        let is_late = self.eviction_watermark.is_some_and(|watermark| position.seq <= watermark)
            || self.iter_positions().any(|(_, other)| other.total_cmp(position).is_gt());
        (is_late && !self.speakers.values().any(has_turn)).then(Speaker::default)
    }

    /// Drops data up to the eviction watermark, and empty speakers.
    fn prune_speakers(&mut self) {
        let watermark = self.eviction_watermark;
        self.speakers.retain(|_, speaker| {
            speaker.retain(|position| watermark.is_none_or(|watermark| position.seq > watermark));
            speaker.iter_positions().next().is_some()
        });
    }
}
