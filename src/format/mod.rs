//! The GGUF model file, and the plain data types that it stores.

#![expect(missing_docs, reason = "self-explanatory internal items have no doc comment")]

mod approximate_output;
pub mod blocks;
mod bytes;
mod checksum;
mod config;
mod context_layout;
mod encoding;
mod error;
mod info;
mod matrix;
mod measurements;
mod metadata;
mod prompt_layout;
mod reader;
mod segments;
mod tensor;
pub mod transposed;
mod writer;

pub(crate) use approximate_output::{ApproximateOutputLayer, ApproximateWeights, BitPlane};
pub use approximate_output::{ApproximateOutputLayerBuilder, ApproximateRows};
pub use bytes::Bytes;
pub use checksum::Integrity;
pub use config::{Config, Extension, StackConfig, Untied};
pub use context_layout::{
    ContextLayout, ContextMethod, DEFAULT_CONTEXT_TOKENS, MAX_CONTEXT_TOKENS,
};
pub(crate) use encoding::Storage;
pub use encoding::{Encoding, Precision, WeightLayout};
pub use error::{ConfigError, Corruption, FormatMismatch, ModelError};
pub use info::{ModelInfo, ModelPrecision};
pub use matrix::{HighPrecisionRows, Matrix, TransposedMatrix};
pub(crate) use matrix::{Linear, load_floats, load_vector};
pub use measurements::{AlignmentLayers, AlignmentStep, ConfidenceCalibration};
pub use metadata::{Metadata, Value};
pub use prompt_layout::PromptLayout;
pub use reader::{Gguf, Tensor};
pub(crate) use segments::MAX_BOUNDARIES;
pub use segments::{SegmentEncoding, Segments, SentencePositions};
pub use tensor::{TensorKind, TensorSpec};
pub use writer::GgufWriter;

/// Incremented whenever an older library would misread a newer file.
pub const FORMAT_VERSION: u32 = 3;

const MAGIC: &[u8] = b"GGUF";
const GGUF_VERSION: u32 = 3;
/// The tensor alignment of new files in bytes: a cache line, as in the transposed layout.
const ALIGNMENT: usize = transposed::LINE_BYTES;
/// GGUF's alignment for a file without [`ALIGNMENT_KEY`].
const DEFAULT_ALIGNMENT: usize = 32;
const ALIGNMENT_KEY: &str = "general.alignment";
/// Not `m2m100`, so that other runtimes do not misinterpret the tensor names and layouts.
const ARCHITECTURE: &str = "sidetalk";
const ARCHITECTURE_KEY: &str = "general.architecture";
const VERSION_KEY: &str = "sidetalk.format_version";

#[cfg(target_endian = "big")]
compile_error!("model files are little-endian and are read without conversion");
