//! The CPU backend. It multiplies the memory-mapped weights in place.

mod activations;
mod attention;
mod attention_statistics;
mod bit_planes;
mod context_module;
mod epilogue;
mod executor;
mod kernels;
mod matmul;
mod output;
mod pass;
mod pool;
mod threads;
mod tile_estimates;
mod top_k;
mod vector;

pub(crate) use executor::CpuBackend;
pub use kernels::Kernels;
pub(crate) use threads::resolve_thread_count;

pub(crate) type CpuDecoder = super::Driver<CpuBackend>;
