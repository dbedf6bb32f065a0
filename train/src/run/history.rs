//! The metrics of a run, by step.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

pub const TRAINING_LOSS: &str = "loss/training";
pub const VALIDATION_LOSS: &str = "loss/validation";
pub const LEARNING_RATE: &str = "rate";

/// Saved with the run state, so the logs of a resumed run have no gaps or duplicates.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct MetricHistory {
    pub points: Vec<MetricPoint>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct MetricPoint {
    pub series: String,
    /// The step number, counted across all stages.
    pub step: usize,
    /// Seconds since the Unix epoch.
    pub time: u64,
    pub value: f32,
}

impl MetricHistory {
    pub fn record_value(&mut self, series: &str, step: usize, value: f32) {
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        self.points.push(MetricPoint { series: series.to_owned(), step, time, value });
    }
}
