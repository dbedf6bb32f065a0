//! Short synthetic translations, which time the placements and prepare a GPU's graphs.

use std::time::{Duration, Instant};

use super::plan::Plan;
use crate::backend::Result;
use crate::search::{self, Constraints, EncoderDecoder, InvalidRequest, Request};
use crate::{Interrupt, Model, Placement, TokenId};

/// The numbers of messages that stand for a single message and for a batch.
const BATCH_SIZES: [usize; 2] = [1, 8];
/// The source and target length of a probe's message.
const MESSAGE_TOKENS: usize = 12;
/// A message with context, which needs another encoder graph.
const CONTEXT_TOKENS: usize = 48;
/// The first run of a graph compiles its shaders, and the second makes CUDA capture it.
const WARM_UP_RUNS: usize = 2;
/// A placement must be this much faster than one that uses the GPU less, which allows for noise.
const MIN_SPEEDUP: f64 = 1.1;

/// Selects for each batch size the fastest of the CPU and the placements up to `limit`.
pub(super) fn select_plan(
    limit: Placement,
    mut measure_time: impl FnMut(Option<Placement>, usize) -> Result<Duration>,
) -> Result<Plan> {
    let mut plan = Plan([None; 2]);
    for (selected, batch_size) in plan.0.iter_mut().zip(BATCH_SIZES) {
        let mut best_time = measure_time(None, batch_size)?;
        for placement in [Placement::Split, Placement::Whole] {
            let time = measure_time(Some(placement), batch_size)?;
            if time.mul_f64(MIN_SPEEDUP) < best_time {
                (*selected, best_time) = (Some(placement), time);
            }
            if placement == limit {
                break;
            }
        }
    }
    Ok(plan)
}

/// Returns the shortest time in which `worker` translates `batch_size` messages.
pub(super) fn measure_time(
    worker: &mut dyn EncoderDecoder,
    model: &Model,
    batch_size: usize,
) -> Result<Duration> {
    (0..=WARM_UP_RUNS).try_fold(Duration::MAX, |shortest, _| {
        let start = Instant::now();
        translate_messages(worker, model, batch_size, MESSAGE_TOKENS)?;
        Ok(shortest.min(start.elapsed()))
    })
}

/// Builds and captures the graphs of a typical chat message.
pub(super) fn warm_up(worker: &mut dyn EncoderDecoder, model: &Model) -> Result<()> {
    let mut lengths = [MESSAGE_TOKENS, CONTEXT_TOKENS].repeat(WARM_UP_RUNS).into_iter();
    lengths.try_for_each(|length| translate_messages(worker, model, 1, length))
}

fn translate_messages(
    worker: &mut dyn EncoderDecoder,
    model: &Model,
    batch_size: usize,
    source_length: usize,
) -> Result<()> {
    let language = model.info().languages.first();
    let pieces = vec![TokenId::UNKNOWN; source_length];
    let prompt =
        language.and_then(|&language| model.build_prompt(language, language, &pieces).ok());
    let constraints = Constraints {
        min_tokens: MESSAGE_TOKENS,
        max_tokens: MESSAGE_TOKENS,
        ..Constraints::default()
    };
    let request = Request {
        prompt: prompt.ok_or(InvalidRequest::NoLanguages)?,
        constraints,
        ..Request::default()
    };
    search::generate(worker, &vec![request; batch_size], 1, &Interrupt::default(), &mut |_, _| {})
        .map(drop)
}
