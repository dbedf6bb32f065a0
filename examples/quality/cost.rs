//! The time and memory overhead of the chat pipeline.

use std::alloc::System;
use std::cell::Cell;
use std::ops::Range;
use std::time::{Duration, Instant};

use sidetalk::context::Policy;
use sidetalk::internal::search::{
    AttentionMatrix, BeamParent, Candidate, DecoderInput, EncoderDecoder, SearchError, TopKRequests,
};
use sidetalk::internal::testing::TinyModel;
use sidetalk::{
    Conversation, Interrupt, TokenId, TranslationOptions, Translator, Worker, WorkerOptions,
};

use crate::evaluation::Target::AtMost;
use crate::evaluation::{Evaluation, build_message};

#[global_allocator]
static ALLOCATOR: cap::Cap<System> = cap::Cap::new(System, usize::MAX);

/// Accumulates the time spent in a worker's methods.
struct TimedDecoder<'a>(Worker, &'a Cell<Duration>);

impl TimedDecoder<'_> {
    fn time_call<T>(&mut self, call: impl FnOnce(&mut Worker) -> T) -> T {
        let start = Instant::now();
        let result = call(&mut self.0);
        self.1.set(self.1.get() + start.elapsed());
        result
    }
}

impl EncoderDecoder for TimedDecoder<'_> {
    fn encode(&mut self, sources: &[&[TokenId]], interrupt: &Interrupt) -> Result<(), SearchError> {
        self.time_call(|worker| worker.encode(sources, interrupt))
    }

    fn decode_tokens(
        &mut self,
        inputs: &[DecoderInput],
        interrupt: &Interrupt,
    ) -> Result<(), SearchError> {
        self.time_call(|worker| worker.decode_tokens(inputs, interrupt))
    }

    fn select_top_k(
        &mut self,
        requests: &TopKRequests,
        count: usize,
        candidates: &mut Vec<Candidate>,
    ) -> Result<(), SearchError> {
        self.time_call(|worker| worker.select_top_k(requests, count, candidates))
    }

    fn score_tokens(&mut self, tokens: &[(usize, TokenId)]) -> Result<Vec<f32>, SearchError> {
        self.time_call(|worker| worker.score_tokens(tokens))
    }

    fn compute_attention(
        &mut self,
        row: usize,
        tokens: Range<usize>,
    ) -> Result<Vec<AttentionMatrix>, SearchError> {
        self.time_call(|worker| worker.compute_attention(row, tokens))
    }

    fn reorder_rows(&mut self, parents: &[BeamParent]) -> Result<(), SearchError> {
        self.time_call(|worker| worker.reorder_rows(parents))
    }
}

/// Reports medians over every third dialogue, which are more robust to system load than sums.
pub fn measure_time(evaluation: &mut Evaluation) -> anyhow::Result<()> {
    let (model, model_time) = (evaluation.translator.model().clone(), Cell::default());
    let decoder = TimedDecoder(Worker::new(&model, &WorkerOptions::default())?, &model_time);
    let mut translator = Translator::with_decoder(&model, decoder);
    let options = TranslationOptions::default();
    let without_context = TranslationOptions { context: Policy::None, ..options.clone() };
    let (mut turn_ratios, mut message_ratios) = (Vec::new(), Vec::new());
    for dialogue in evaluation.datasets.read_bcontrast()?.into_iter().step_by(3) {
        let mut conversation = Conversation::new();
        for (index, turn) in dialogue.turns.iter().enumerate() {
            let message = build_message(index.to_string(), &turn.speaker, turn);
            model_time.take();
            let turn_seconds = measure_seconds(|| {
                translator.translate(&mut conversation, &message, turn.to, &options)
            })?;
            turn_ratios.push(turn_seconds / model_time.take().as_secs_f64().max(f64::MIN_POSITIVE));
            let message_seconds = measure_seconds(|| {
                translator.preview(&Conversation::new(), &message, turn.to, &without_context)
            })?;
            let raw_seconds = measure_seconds(|| {
                translator.translate_raw(&[&turn.source], turn.from, turn.to, &options)
            })?;
            message_ratios.push(message_seconds / raw_seconds);
        }
    }
    for (name, mut ratios) in [
        ("a chat turn, over its time in the model", turn_ratios),
        ("a message, over the bare model", message_ratios),
    ] {
        ratios.sort_by(f64::total_cmp);
        let label = format!("Time of {name}: % more, median");
        evaluation.report_goal(&label, 100.0 * (ratios[ratios.len() / 2] - 1.0), AtMost(10.0));
    }
    Ok(())
}

fn measure_seconds<T, Error>(call: impl FnOnce() -> Result<T, Error>) -> Result<f64, Error> {
    let start = Instant::now();
    call().map(|_| start.elapsed().as_secs_f64())
}

/// Measures heap growth in a conversation with new speakers every 100 messages. The model has
/// random weights, so every second turn is restored with its reference to supply context and terms.
pub fn measure_memory(evaluation: &mut Evaluation) -> anyhow::Result<()> {
    const MESSAGE_COUNT: usize = 100_000;
    let turns = evaluation.datasets.read_bcontrast_turns()?;
    let mut translator = Translator::new(&TinyModel::default().load()?)?;
    let options = TranslationOptions { min_tokens: 2, max_tokens: Some(2), ..Default::default() };
    let (mut conversation, initial_bytes) = (Conversation::new(), ALLOCATOR.allocated());
    let mut peaks = [0; 10];
    for (index, turn) in turns.iter().cycle().take(MESSAGE_COUNT).enumerate() {
        let speaker = format!("{}-{}", turn.speaker, index / 100);
        let message = build_message(format!("{index:06}"), &speaker, turn);
        if index % 2 == 0 {
            conversation.restore(&message, turn.to, &turn.target, &[])?;
        } else {
            translator.translate(&mut conversation, &message, turn.to, &options)?;
        }
        let peak = &mut peaks[index * 10 / MESSAGE_COUNT];
        *peak = ALLOCATOR.allocated().saturating_sub(initial_bytes).max(*peak);
    }
    let [first_peak, .., last_peak] = peaks.map(|bytes| bytes as f64 / 1e6);
    let label = "Heap in MB over messages 90,000 to 100,000, against the first 10,000";
    evaluation.report_metric(label, last_peak, AtMost(1.05 * first_peak));
    Ok(())
}
