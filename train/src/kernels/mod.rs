//! The forward and backward passes of every training operation.
//!
//! [`CpuKernels`] works in place on vectors. [`CandleKernels`] composes the same operations from
//! tensor operations on any device. Neither uses candle's autograd, which copies every gradient,
//! computes gradients for frozen weights, and silently drops them at fused operations.

mod candle;
mod cpu;
mod interface;

pub use candle::CandleKernels;
pub use cpu::CpuKernels;
pub use interface::*;
