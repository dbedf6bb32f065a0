//! The interface of a GPU backend.

use std::sync::Arc;

use super::{Backend, Driver, MappedModel};
use crate::search::EncoderDecoder;
use crate::{Gpu, GpuError};

/// A model loaded on a GPU.
pub(crate) trait Accelerator: EncoderDecoder + Send {
    /// Frees the caches and working memory, but not the weights.
    fn release_memory(&mut self);
}

impl<B: Backend + Send> Accelerator for Driver<B> {
    fn release_memory(&mut self) {
        Self::release_memory(self);
    }
}

/// Takes the model, the CPU thread count and the maximum buffer size in bytes.
type OpenFn =
    dyn Fn(&Arc<MappedModel>, usize, usize) -> Result<Box<dyn Accelerator>, GpuError> + Send;

/// A detected GPU and the function that opens it.
pub(crate) struct GpuCandidate {
    pub gpu: Gpu,
    pub open: Box<OpenFn>,
}
