//! The GPU backend. It builds one ggml graph per pass size and reuses it.
//!
//! Passes are queued without waiting. Weights, caches, hidden states and logits stay on the device,
//! which returns only the top-k tokens. In greedy search, one graph runs several steps.

mod attention;
mod cache;
mod context_module;
mod device_weights;
mod executor;
mod folding;
mod graph_cache;
mod graphs;
mod inputs;
mod output;
mod padding;
mod queue;
mod recorder;
mod rows;
mod sublayers;

use sidetalk_ggml::{Api, Error};

use self::device_weights::DeviceWeights;
use self::executor::GgmlBackend;
use self::queue::GraphQueue;
use super::{Driver, GpuCandidate};
use crate::search::SearchError;
use crate::{Device, Gpu, GpuError};

pub(crate) fn list_devices() -> Result<Vec<GpuCandidate>, GpuError> {
    let to_candidate = |device: sidetalk_ggml::Device| GpuCandidate {
        gpu: Gpu {
            device: match device.api {
                Api::Cuda => Device::Cuda,
                Api::Metal => Device::Metal,
                Api::Vulkan => Device::Vulkan,
                Api::Cpu => Device::GgmlCpu,
            },
            name: device.name.clone(),
            memory_mb: device.memory_bytes as u64 / 1_000_000,
            is_integrated: device.is_integrated,
        },
        open: Box::new(move |model, thread_count, buffer_limit| {
            let backend = device.open(thread_count as u16)?;
            let limit = backend.max_tensor_bytes().min(buffer_limit);
            // ggml's CPU kernels stand in for a discrete GPU in tests.
            let is_launch_bound = !device.is_integrated || device.api == Api::Cpu;
            let queue = GraphQueue::new(
                model.clone(),
                DeviceWeights::new(backend, limit, is_launch_bound),
            )?;
            Ok(Box::new(Driver::new(model, GgmlBackend::new(queue))))
        }),
    };
    Ok(sidetalk_ggml::list_devices()?.into_iter().map(to_candidate).collect())
}

impl From<Error> for GpuError {
    fn from(error: Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<Error> for SearchError {
    fn from(error: Error) -> Self {
        Self::Gpu(error.into())
    }
}
