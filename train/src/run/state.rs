//! The serialized state of a run.

use serde::{Deserialize, Serialize};

use super::history::MetricHistory;
use crate::data::StreamCursor;

/// Everything that is needed to resume a run, except tensors.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RunState {
    /// The output of `RunIdentity::serialize_started_stages` at the last save.
    pub identity: String,
    #[serde(rename = "stage")]
    pub stage_index: usize,
    /// The number of completed steps across all stages.
    pub total_steps: usize,
    #[serde(rename = "current")]
    pub current_stage: StageState,
    pub history: MetricHistory,
    /// Whether the end of each training corpus is held out for the review.
    #[serde(default)]
    pub has_holdout: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct StageState {
    pub steps: usize,
    pub cursors: Vec<StreamCursor>,
    /// The validation loss and `total_steps` of each retained snapshot, lowest loss first.
    #[serde(rename = "best")]
    pub best_snapshots: Vec<(f32, usize)>,
    /// The number of validations since the last improvement.
    #[serde(rename = "stale")]
    pub stale_validation_count: usize,
}

impl RunState {
    /// Whether this state was read from a save, or has been saved since.
    pub fn is_saved(&self) -> bool {
        !self.identity.is_empty()
    }
}

impl StageState {
    /// Records a validation `loss`. Returns whether it is among the `max_count` lowest.
    pub fn record_validation(&mut self, loss: f32, total_steps: usize, max_count: usize) -> bool {
        let rank = self.best_snapshots.partition_point(|&(other_loss, _)| other_loss <= loss);
        self.stale_validation_count = if rank == 0 { 0 } else { self.stale_validation_count + 1 };
        self.best_snapshots.insert(rank, (loss, total_steps));
        self.best_snapshots.truncate(max_count);
        rank < max_count
    }
}
