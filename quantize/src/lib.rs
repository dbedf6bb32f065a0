//! Converts an M2M100-family checkpoint to a sidetalk model file, and validates the result.
//!
//! ```no_run
//! use sidetalk_checkpoint::Checkpoint;
//! use sidetalk_quantize::{ConvertOptions, convert};
//!
//! let checkpoint = Checkpoint::open("m2m100_418M")?;
//! convert(&checkpoint, "m2m100.gguf".as_ref(), &ConvertOptions::default(), &mut |_| {})?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Without calibration, [`convert`] streams the tensors through `encoding`. For q4 and `auto`,
//! `mixed_precision` translates the built-in `text` into `samples`, runs them through the
//! `reference_network` for [`calibration`], and evaluates each candidate with `check`. Finally,
//! `measurement` runs the converted model to choose the settings that the file stores.

mod algebra;
mod approximate_output;
mod arguments;
mod check;
mod convert;
mod encoding;
mod error;
mod measurement;
mod mixed_precision;
mod options;
mod progress;
mod reference_network;
mod samples;
mod sparsity;
mod text;

pub mod calibration;
pub mod reference_outputs;

pub use approximate_output::ApproximationCheck;
pub use arguments::ConvertArguments;
pub use check::report::{FailedMetrics, Metrics, PrecisionTrial, Report};
pub use convert::{ConversionSummary, convert};
pub use error::{ConvertError, Result};
pub use measurement::{DirectionTrial, Measurements};
pub use options::{ContextLayoutKind, ContextOptions, ConvertOptions};
pub use progress::{Progress, create_progress_listener};
#[doc(hidden)]
pub use samples::ModelRunner;
pub use sparsity::SparsityCheck;
