use serde::Serialize;
use sidetalk::{Device, DeviceStatus, Gpu, GpuError, Model, Worker, WorkerOptions};

use crate::model::ModelArguments;
use crate::output::{print_json, print_line};

/// List the CPU and the GPUs, and validate each GPU against the CPU
#[derive(clap::Args)]
#[command(mut_arg("device", |device| device.hide(true)))]
#[command(after_help = "\
Examples:
  sidetalk devices")]
pub struct Arguments {
    /// Print one JSON object for each device
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelArguments,
}

#[derive(Serialize)]
struct DeviceRow {
    device: Device,
    name: String,
    memory_mb: Option<u64>,
    /// Whether `--device` selects this device for its back end.
    is_used: bool,
    /// The reason why the device is unusable.
    problem: Option<String>,
}

pub fn run_command(arguments: Arguments) -> anyhow::Result<()> {
    let model = arguments.model.load_model()?;
    let options = WorkerOptions { device: Device::Cpu, ..arguments.model.build_worker_options() };
    let worker = Worker::new(&model, &options)?;
    let name = format!("{} kernels, {} threads", worker.kernels().name(), worker.thread_count());
    let cpu =
        DeviceRow { device: Device::Cpu, name, memory_mb: None, is_used: true, problem: None };
    let mut rows = vec![cpu];
    let gpus = Gpu::list()?;
    for device in [Device::Cuda, Device::Vulkan, Device::Metal] {
        rows.extend(probe_gpus(&model, &WorkerOptions { device, ..options.clone() }, &gpus));
    }
    for row in rows {
        if arguments.json { print_json(&row) } else { print_line(row.format_line()) }?;
    }
    Ok(())
}

/// Returns a row for each GPU of `options.device`, or one row with an error if there is none.
fn probe_gpus(model: &Model, options: &WorkerOptions, gpus: &[Gpu]) -> Vec<DeviceRow> {
    let device = options.device;
    let status = Worker::new(model, options).map(|worker| worker.gpu_switch().status());
    let mut selected_gpu = if let Ok(DeviceStatus::Gpu(gpu)) = &status { Some(gpu) } else { None };
    let problem = status.as_ref().err().map(ToString::to_string);
    let build_row = |gpu: &Gpu| DeviceRow {
        device,
        name: gpu.name.clone(),
        memory_mb: Some(gpu.memory_mb),
        is_used: selected_gpu.take_if(|selected| *selected == gpu).is_some(),
        problem: problem.clone(),
    };
    let rows = Vec::from_iter(gpus.iter().filter(|gpu| gpu.device == device).map(build_row));
    if !rows.is_empty() {
        return rows;
    }
    let problem = problem.or_else(|| Some(GpuError::NotFound(device).to_string()));
    vec![DeviceRow { device, name: String::new(), memory_mb: None, is_used: false, problem }]
}

impl DeviceRow {
    fn format_line(&self) -> String {
        let status = match (&self.problem, self.memory_mb, self.is_used) {
            (Some(problem), ..) => problem,
            (None, None, _) => "",
            (None, Some(_), true) => "agrees with the CPU",
            (None, Some(_), false) => "another of its kind is used",
        };
        let memory = self.memory_mb.map(|size| format!("{size} MB")).unwrap_or_default();
        let parts = [&self.name, &memory, status].into_iter().filter(|part| !part.is_empty());
        format!("{:<8}{}", self.device.name(), Vec::from_iter(parts).join(", "))
    }
}
