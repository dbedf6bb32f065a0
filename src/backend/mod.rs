//! The CPU and GPU implementations of the network's sublayers, and the code that they share.

mod accelerator;
mod attention_log;
mod batch;
pub mod cpu;
mod driver;
mod embedder;
#[cfg(feature = "ggml")]
mod ggml;
mod gpus;
mod result;
mod weights;

pub(crate) use accelerator::{Accelerator, GpuCandidate};
use attention_log::{AttentionLog, Projection};
pub(crate) use batch::Batch;
pub(crate) use driver::{Backend, Driver, PassKind};
use embedder::Embedder;
pub(crate) use gpus::find_gpus;
pub(crate) use result::Result;

pub(crate) use weights::MappedModel;
