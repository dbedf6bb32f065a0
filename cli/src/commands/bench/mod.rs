mod compare;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use sidetalk::internal::benchmark::{Environment, Report, SustainedTiming, Timing, Workload};
use sidetalk::{Device, Gpu, Interrupt, Placement, WorkerOptions};

use crate::model::{ModelArguments, start_worker};
use crate::output::{print_json, print_line};

/// Benchmark a model on this machine: load time, latency, tokens per second and memory
///
/// With a GPU and no --placement, both placements are measured, and then the CPU.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sidetalk bench --workload message --threads 2
  sidetalk bench --model m2m100-418m --json > laptop.json
  sidetalk bench --compare laptop.json phone.json")]
pub struct Arguments {
    /// The workloads to run: message, context, beam or bulk [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = parse_workload)]
    workload: Vec<Workload>,
    /// The number of timed runs of each workload, after the first run
    #[arg(long, value_name = "N", default_value = "9")]
    runs: NonZeroUsize,
    /// Afterwards repeat the context workload for this duration, to detect throttling
    #[arg(long, value_name = "SECONDS")]
    sustained: Option<u32>,
    /// Print one JSON object for each placement
    #[arg(long)]
    json: bool,
    /// Print a table of saved --json reports instead of measuring
    #[arg(long, value_name = "FILE", num_args = 1.., exclusive = true)]
    compare: Vec<PathBuf>,
    #[command(flatten)]
    model: ModelArguments,
}

fn parse_workload(name: &str) -> Result<Workload> {
    let workload =
        Workload::ALL.into_iter().find(|candidate| candidate.name().eq_ignore_ascii_case(name));
    workload
        .with_context(|| format!("choose from {}", Workload::ALL.map(Workload::name).join(", ")))
}

pub fn run_command(arguments: Arguments) -> Result<()> {
    if !arguments.compare.is_empty() {
        return compare::print_comparison(&arguments.compare);
    }
    let mut options = arguments.model.build_worker_options();
    // The automatic device may move work to the CPU, which would not time the placement.
    if options.device == Device::Auto
        && let Some(gpu) = Gpu::list().unwrap_or_default().first()
    {
        options.device = gpu.device;
    }
    let ran_on_gpu = run_benchmark(&arguments, &options)?;
    if ran_on_gpu && arguments.model.placement.is_none() {
        let split = WorkerOptions { placement: Placement::Split, ..options.clone() };
        for options in [split, WorkerOptions { device: Device::Cpu, ..options }] {
            if !arguments.json {
                print_line("")?;
            }
            run_benchmark(&arguments, &options)?;
        }
    }
    Ok(())
}

/// Measures and prints one report. Returns whether the worker used a GPU.
fn run_benchmark(arguments: &Arguments, options: &WorkerOptions) -> Result<bool> {
    let start = Instant::now();
    let model = arguments.model.load_model()?;
    let mut worker = start_worker(&model, options)?;
    let status = worker.gpu_switch().status();
    let load_ms = start.elapsed().as_secs_f64() * 1e3;
    let mut report =
        Report { load_ms: Some(load_ms), ..Report::new(&model, &worker, options.placement) };
    if !arguments.json {
        print_heading(&report.environment, load_ms)?;
    }
    let workloads =
        if arguments.workload.is_empty() { &Workload::ALL } else { &arguments.workload[..] };
    let interrupt = &Interrupt::default();
    for workload in workloads {
        let timing =
            workload.measure_latency(&model, &mut worker, arguments.runs.get(), interrupt)?;
        if !arguments.json {
            print_timing(&timing)?;
        }
        report.workloads.push(timing);
        // Release buffers so that each workload's memory use is measured independently.
        worker.release_memory();
    }
    if let Some(seconds) = arguments.sustained {
        let duration = Duration::from_secs(seconds.into());
        let timing =
            Workload::Context.measure_sustained_latency(&model, &mut worker, duration, interrupt);
        report.sustained = Some(timing?);
    }
    if worker.gpu_switch().status() != status {
        bail!("the GPU failed during the run, so the timings include CPU fallback");
    }
    if arguments.json {
        print_json(&report)?;
    } else {
        print_line("")?;
        compare::print_descriptions(workloads.iter().copied())?;
        report.sustained.iter().try_for_each(print_sustained)?;
    }
    Ok(report.environment.gpu.is_some())
}

fn print_heading(environment: &Environment, load_ms: f64) -> Result<()> {
    let Environment { version, cpu, cores, kernels, threads, model, precision, .. } = environment;
    let backend = format!("{kernels} kernels, {threads} threads");
    let device = match (&environment.gpu, environment.placement) {
        (Some(gpu), Some(Placement::Split)) => format!("encoder on {gpu}, decoder with {backend}"),
        (Some(gpu), _) => format!("on {gpu}"),
        (None, _) => backend,
    };
    print_line(format!("sidetalk {version} on {cpu}, {cores} cores"))?;
    print_line(format!("Model {model:?} at {precision}, {device}, loaded in {load_ms:.1} ms\n"))?;
    let headings = ["first ms", "median ms", "slowest ms", "tokens/s", "private MB", "resident MB"];
    print_row("workload", headings.map(String::from))
}

fn print_timing(timing: &Timing) -> Result<()> {
    let metrics = [
        Some(timing.first_ms),
        Some(timing.median_ms),
        Some(timing.slowest_ms),
        Some(timing.tokens_per_second),
        timing.memory.map(|memory| memory.private_mb),
        timing.memory.map(|memory| memory.resident_mb),
    ];
    let cells =
        metrics.map(|metric| metric.map_or("-".to_owned(), |metric| format!("{metric:.1}")));
    print_row(timing.workload.name(), cells)
}

fn print_sustained(sustained: &SustainedTiming) -> Result<()> {
    print_line("")?;
    print_row("until s", ["runs", "median ms"].map(String::from))?;
    for period in &sustained.periods {
        let cells = [period.runs.to_string(), format!("{:.1}", period.median_ms)];
        print_row(&format!("{:.1}", period.end_seconds), cells)?;
    }
    let slowdown = sustained.slowdown;
    print_line(format!("At the end, a run takes {slowdown:.2} times as long as at first"))
}

fn print_row<const CELL_COUNT: usize>(label: &str, cells: [String; CELL_COUNT]) -> Result<()> {
    let cells = cells.map(|cell| format!("{cell:>12}")).concat();
    print_line(format!("{label:<8}{cells}"))
}
