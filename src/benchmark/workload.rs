//! The fixed workloads and their measurement.
//!
//! Source tokens are arbitrary and output lengths are forced, so the amount of computation depends
//! only on the model's shape.

use std::fs;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::backend::Result;
use crate::search::{self, Constraints, InvalidRequest, Request};
use crate::sorting::CompactSort;
use crate::{Interrupt, Model, TokenId, Worker};

/// The number of tokens generated per message in every workload.
pub const OUTPUT_TOKENS: usize = 16;
/// The number of periods in a sustained run.
const PERIOD_COUNT: u32 = 10;

/// A representative translation request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Workload {
    /// A chat message of 16 tokens.
    Message,
    /// A message with context, 48 tokens in total.
    Context,
    /// Like `Context`, with a beam size of 5.
    Beam,
    /// A batch of 32 messages.
    Bulk,
}

/// The latency of a workload.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Timing {
    /// The measured workload.
    pub workload: Workload,
    /// What one run of the workload computes.
    pub description: String,
    /// The latency of the first run, which includes page faults on the model file.
    pub first_ms: f64,
    /// The median latency of the subsequent runs.
    pub median_ms: f64,
    /// The maximum latency of the subsequent runs.
    pub slowest_ms: f64,
    /// Output throughput at the median latency.
    pub tokens_per_second: f64,
    /// The process's memory use after the runs, if the operating system reports it.
    pub memory: Option<MemoryUse>,
}

/// The latency under continuous load, which shows thermal throttling.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SustainedTiming {
    /// The measured workload.
    pub workload: Workload,
    /// Ten periods of equal duration, in order.
    pub periods: Vec<Period>,
    /// The ratio of the last period's median latency to the first's.
    pub slowdown: f64,
}

/// One period of a sustained run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Period {
    /// The end of the period, relative to the start of the sustained run.
    pub end_seconds: f64,
    /// The number of runs in the period.
    pub runs: usize,
    /// The median latency of those runs.
    pub median_ms: f64,
}

/// The memory use of this process in MB (1,000,000 bytes).
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct MemoryUse {
    /// Anonymous resident memory, which the operating system cannot evict.
    pub private_mb: f64,
    /// The resident set size, including mapped file pages.
    pub resident_mb: f64,
}

impl Workload {
    /// All variants, in ascending order of cost.
    pub const ALL: [Self; 4] = [Self::Message, Self::Context, Self::Beam, Self::Bulk];

    /// Returns the lowercase name, as accepted by `--workload`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Message => "message",
            Self::Context => "context",
            Self::Beam => "beam",
            Self::Bulk => "bulk",
        }
    }

    /// Explains what one run computes.
    pub fn describe(self) -> String {
        let (source_tokens, beam_size, batch_size) = self.dimensions();
        let input = match self {
            Self::Message => "one message".to_owned(),
            Self::Context | Self::Beam => "one message with context".to_owned(),
            Self::Bulk => format!("a batch of {batch_size} messages"),
        };
        format!(
            "{input}, {source_tokens} source and {OUTPUT_TOKENS} output tokens per message, \
             beam size {beam_size}"
        )
    }

    /// Times a first run and `runs.max(1)` further runs, each with different source tokens.
    pub fn measure_latency(
        self,
        model: &Model,
        worker: &mut Worker,
        runs: usize,
        interrupt: &Interrupt,
    ) -> Result<Timing> {
        let times = (0..=runs.max(1)).map(|run| self.time_run(model, worker, run, interrupt));
        let mut times = times.collect::<Result<Vec<_>, _>>()?;
        let first_ms = times.remove(0);
        let median_ms = sort_and_get_median(&mut times);
        let (.., batch_size) = self.dimensions();
        Ok(Timing {
            workload: self,
            description: self.describe(),
            first_ms,
            median_ms,
            slowest_ms: times[times.len() - 1],
            tokens_per_second: (batch_size * OUTPUT_TOKENS) as f64 / median_ms * 1e3,
            memory: MemoryUse::read_current(),
        })
    }

    /// Repeats the workload for `duration`, and at least once per period.
    pub fn measure_sustained_latency(
        self,
        model: &Model,
        worker: &mut Worker,
        duration: Duration,
        interrupt: &Interrupt,
    ) -> Result<SustainedTiming> {
        let (start, mut run, mut periods) = (Instant::now(), 0, Vec::new());
        for period in 1..=PERIOD_COUNT {
            let mut times = Vec::new();
            while times.is_empty() || start.elapsed() < duration / PERIOD_COUNT * period {
                times.push(self.time_run(model, worker, run, interrupt)?);
                run += 1;
            }
            periods.push(Period {
                end_seconds: start.elapsed().as_secs_f64(),
                runs: times.len(),
                median_ms: sort_and_get_median(&mut times),
            });
        }
        let slowdown = periods[periods.len() - 1].median_ms / periods[0].median_ms;
        Ok(SustainedTiming { workload: self, periods, slowdown })
    }

    /// Returns the source length, beam size and batch size.
    fn dimensions(self) -> (usize, usize, usize) {
        match self {
            Self::Message => (16, 1, 1),
            Self::Context => (48, 1, 1),
            Self::Beam => (48, 5, 1),
            Self::Bulk => (16, 1, 32),
        }
    }

    /// Returns the latency in milliseconds. `run` selects the source tokens.
    fn time_run(
        self,
        model: &Model,
        worker: &mut Worker,
        run: usize,
        interrupt: &Interrupt,
    ) -> Result<f64> {
        let (source_tokens, beam_size, batch_size) = self.dimensions();
        let requests = (0..batch_size)
            .map(|message| build_request(model, source_tokens, run * batch_size + message));
        let requests = requests.collect::<Result<Vec<_>>>()?;
        let start = Instant::now();
        search::generate(worker, &requests, beam_size, interrupt, &mut |_, _| {})?;
        Ok(start.elapsed().as_secs_f64() * 1e3)
    }
}

fn sort_and_get_median(times: &mut [f64]) -> f64 {
    times.compact_sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// Builds a request whose source has `length` tokens, including the language tag and end token.
fn build_request(model: &Model, length: usize, request_index: usize) -> Result<Request> {
    // A prime stride distributes the tokens over the vocabulary.
    const STRIDE: u64 = 7919;
    let (info, tokenizer) = (model.info(), model.tokenizer());
    let vocabulary_size = info.config.vocabulary_size;
    let indices = (0..vocabulary_size).map(|offset| (request_index * length + offset) as u64);
    let tokens = indices.map(|index| TokenId((index * STRIDE % vocabulary_size as u64) as u32));
    let ordinary_tokens = tokens.filter(|&token| !tokenizer.is_special(token));
    let pieces: Vec<TokenId> = ordinary_tokens.cycle().take(length - 2).collect();
    let languages = info.languages.first().zip(info.languages.last());
    let prompt = languages.and_then(|(&from, &to)| model.build_prompt(from, to, &pieces).ok());
    let (min_tokens, max_tokens) = (OUTPUT_TOKENS, OUTPUT_TOKENS);
    let constraints = Constraints { min_tokens, max_tokens, ..Constraints::default() };
    let prompt = prompt.ok_or(InvalidRequest::NoLanguages)?;
    Ok(Request { prompt, constraints, ..Request::default() })
}

impl MemoryUse {
    /// Reads `/proc/self/status`. Returns `None` except on Linux and Android.
    pub fn read_current() -> Option<Self> {
        let status = fs::read_to_string("/proc/self/status").ok()?;
        let read_mb = |key| {
            let line = status.lines().find_map(|line| line.strip_prefix(key))?;
            Some(line.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0 / 1e6)
        };
        Some(Self { private_mb: read_mb("RssAnon:")?, resident_mb: read_mb("VmRSS:")? })
    }
}
