//! Runs the trainer on a job from `scripts/against_pytorch.py`, which compares it with PyTorch.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Context;
use clap::Parser;
use serde::Deserialize;
use serde_json::json;
use sidetalk_checkpoint::Checkpoint;
use sidetalk_train::create_rng;
use sidetalk_train::kernels::{CandleKernels, CpuKernels, Kernels, Precision};
use sidetalk_train::network::{Example, Model, Objective};
use sidetalk_train::optimizer::{Optimizer, OptimizerKind, UpdateConfig};
use sidetalk_train::tensors::write_tensors;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Arguments {
    /// The job, as JSON
    job: PathBuf,
    /// The safetensors file for the first update's gradients, with other results as metadata
    output: PathBuf,
}

#[derive(Deserialize)]
struct Job {
    checkpoint: PathBuf,
    /// Whether to run the candle kernels, which GPUs use, on the CPU.
    candle: bool,
    precision: Precision,
    label_smoothing: f32,
    context_discount: f32,
    /// The batches of each update. All updates but the first are timed.
    updates: Vec<Vec<Vec<Example>>>,
}

fn main() -> ExitCode {
    sidetalk_terminal::run_command(|Arguments { job, output }| {
        rayon::ThreadPoolBuilder::new().use_current_thread().build_global()?;
        let job: Job = serde_json::from_slice(&fs::read(job)?)?;
        if job.candle {
            run_job(CandleKernels::new(candle_core::Device::Cpu, job.precision), &job, &output)
        } else {
            let kernels = CpuKernels::new(job.precision).context("this CPU lacks AVX-512 BF16")?;
            run_job(kernels, &job, &output)
        }
    })
}

fn run_job<K: Kernels>(kernels: K, job: &Job, output: &Path) -> anyhow::Result<()> {
    let (&Job { label_smoothing, context_discount, .. }, mut rng) = (job, create_rng(&[]));
    let objective = Objective { label_smoothing, context_discount, ..Objective::default() };
    let base = Checkpoint::open(&job.checkpoint)?;
    let mut model = Model::new(kernels, &base, base.config().extension, None, rng.fork())?;
    let (first_update, timed_updates) = job.updates.split_first().context("`updates` is empty")?;
    let scores = model.score_examples(&first_update.concat())?;
    let (loss, gradients) = model.compute_gradients(first_update, objective, &mut rng)?;

    let mut optimizer = Optimizer::new(&model, OptimizerKind::Adamw)?;
    let start = Instant::now();
    for (batches, step) in timed_updates.iter().zip(1..) {
        let (_, gradients) = model.compute_gradients(batches, objective, &mut rng)?;
        let config =
            UpdateConfig { step, learning_rate: 1e-4, weight_decay: 0.0, max_gradient_norm: 1.0 };
        optimizer.update_parameters(&mut model, gradients, config)?;
    }
    let results = json!({"loss": loss, "scores": scores, "seconds": start.elapsed().as_secs_f64()});

    let gradients: Vec<_> =
        gradients.into_iter().collect::<Option<_>>().context("a gradient is missing")?;
    let specs = model.parameters.iter().map(|parameter| &parameter.spec);
    let shapes = specs.map(|spec| (spec.name(), spec.shape.clone())).collect();
    let get_values = |index: usize| Ok(model.kernels.download_matrix(&gradients[index])?);
    Ok(write_tensors(output, ("results", &results.to_string()), shapes, get_values)?)
}
