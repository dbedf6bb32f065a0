//! Samples batches from several streams.

use fastrand::Rng;

use super::stream::{Stream, StreamCursor};
use crate::network::Example;
use crate::recipe::Stage;

/// The training streams of a stage, each with its sampling probability.
pub struct Mixture<'a> {
    stage: &'a Stage,
    streams: Vec<Stream<'a>>,
    probabilities: Vec<f64>,
}

impl<'a> Mixture<'a> {
    /// Computes the sampling probabilities of `streams` with `stage.temperature`.
    pub fn new(stage: &'a Stage, streams: Vec<Stream<'a>>) -> Self {
        let compute_weight = |stream: &Stream| {
            stream.source.weight * (stream.example_count() as f64).powf(stage.temperature.recip())
        };
        let total: f64 = streams.iter().map(compute_weight).sum();
        let probabilities = streams.iter().map(|stream| compute_weight(stream) / total).collect();
        Self { stage, streams, probabilities }
    }

    /// Each stream with its sampling probability.
    pub fn streams(&self) -> impl Iterator<Item = (&Stream<'a>, f64)> {
        self.streams.iter().zip(self.probabilities.iter().copied())
    }

    pub fn cursors(&self) -> Vec<StreamCursor> {
        self.streams.iter().map(|stream| stream.cursor).collect()
    }

    pub fn seek(&mut self, cursors: &[StreamCursor]) {
        self.streams.iter_mut().zip(cursors).for_each(|(stream, &cursor)| stream.seek(cursor));
    }

    /// Samples the batches of one update. Batches are packed, so no bucketing by length is needed.
    pub fn sample_batches(&mut self, rng: &mut Rng) -> Vec<Vec<Example>> {
        let Stage { batch_tokens, accumulation_steps, ref noise, .. } = *self.stage;
        let mut examples = std::iter::repeat_with(|| {
            let mut remaining = rng.f64();
            let index = self.probabilities.iter().position(|probability| {
                remaining -= probability;
                remaining < 0.0
            });
            self.streams[index.unwrap_or_default()].next_example(noise, rng)
        });
        (0..accumulation_steps).map(|_| Example::take_batch(&mut examples, batch_tokens)).collect()
    }
}
