//! A bounded list in conversation order.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::message::MessageId;

/// A turn's sort key in the total order of all speakers' turns.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct TurnPosition {
    pub seq: f64,
    pub id: MessageId,
}

impl TurnPosition {
    pub fn total_cmp(&self, other: &Self) -> Ordering {
        self.seq.total_cmp(&other.seq).then_with(|| self.id.cmp(&other.id))
    }
}

/// The `LIMIT` latest values with their turns' positions, independent of insertion order.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct RecentValues<Value, const LIMIT: usize>(Vec<(TurnPosition, Value)>);

impl<Value, const LIMIT: usize> Default for RecentValues<Value, LIMIT> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<Value, const LIMIT: usize> RecentValues<Value, LIMIT> {
    /// Inserts `value` unless it is `None`. The list must have no value for `position.id`.
    pub fn insert(&mut self, position: &TurnPosition, value: Option<Value>) {
        let Some(value) = value else { return };
        self.0.insert(self.count_before(position), (position.clone(), value));
        if self.0.len() > LIMIT {
            self.0.remove(0);
        }
    }

    pub fn get(&self, id: &MessageId) -> Option<&Value> {
        self.0.iter().find(|(position, _)| position.id == *id).map(|(_, value)| value)
    }

    pub fn remove(&mut self, id: &MessageId) -> Option<Value> {
        let index = self.0.iter().position(|(position, _)| position.id == *id)?;
        Some(self.0.remove(index).1)
    }

    pub fn retain(&mut self, predicate: impl Fn(&TurnPosition) -> bool) {
        self.0.retain(|(position, _)| predicate(position));
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &(TurnPosition, Value)> {
        self.0.iter()
    }

    pub fn iter_positions(&self) -> impl Iterator<Item = &TurnPosition> {
        self.0.iter().map(|(position, _)| position)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&TurnPosition, &mut Value)> {
        self.0.iter_mut().map(|(position, value)| (&*position, value))
    }

    /// Iterates over the entries of other turns before `position`, newest first.
    pub fn iter_before<'a>(
        &'a self,
        position: &'a TurnPosition,
    ) -> impl Iterator<Item = &'a (TurnPosition, Value)> {
        let entries = self.0[..self.count_before(position)].iter().rev();
        entries.filter(|(other, _)| other.id != position.id)
    }

    /// Whether the list is sorted and within `LIMIT`. A deserialized list may be neither.
    pub fn is_valid(&self) -> bool {
        self.0.len() <= LIMIT && self.0.is_sorted_by(|a, b| a.0.total_cmp(&b.0).is_lt())
    }

    fn count_before(&self, position: &TurnPosition) -> usize {
        self.0.partition_point(|(other, _)| other.total_cmp(position).is_lt())
    }
}
