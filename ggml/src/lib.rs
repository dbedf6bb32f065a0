//! A safe wrapper around ggml. It contains all of sidetalk's `unsafe` calls into ggml.
//!
//! A [`Backend`] is an opened [`Device`] that stores [`Tensor`]s. A [`Builder`] records operations
//! on them and produces a reusable [`Graph`]. Runs are queued, and reading an output waits for them.
//!
//! A failed ggml assertion aborts the process, so shapes, indices and device support are validated
//! first. Exceptions and assertions on the calling thread are caught and returned as an [`Error`].
//!
//! Shapes are in ggml's order: the first dimension is contiguous in memory.
//!
//! ```
//! use sidetalk_ggml::{Api, Builder, DataType, InputData};
//!
//! let devices = sidetalk_ggml::list_devices()?;
//! let backend = devices.iter().find(|device| device.api == Api::Cpu).unwrap().open(1)?;
//! let matrix = backend.upload(DataType::F32, 2, bytemuck::cast_slice(&[1_f32, 2., 3., 4.]))?;
//!
//! let mut builder = Builder::new(&backend, 8);
//! let (matrix, vector) = (builder.add_tensor(&matrix)?, builder.add_input([2, 1, 1])?);
//! let product = builder.matmul(matrix, vector)?;
//! let mut graph = builder.finish(&[product])?;
//! graph.enqueue(&[InputData::Floats(vec![10.0, 1.0])])?;
//! assert_eq!(graph.read_floats(0)?, [12.0, 34.0]);
//! # Ok::<(), sidetalk_ggml::Error>(())
//! ```

#![allow(unsafe_code)]

mod builder;
mod context;
mod data_type;
mod device;
mod error;
mod graph;
mod guard;
mod operations;
mod statistics;
mod tensor;

pub use builder::{Builder, Node};
pub use context::Shape;
pub use data_type::DataType;
pub use device::{Api, Backend, Device, get_driver_error, list_devices};
pub use error::{Error, Result};
pub use graph::{Graph, InputData};
pub use operations::{BinaryOp, UnaryOp};
pub use statistics::Statistics;
pub use tensor::Tensor;
