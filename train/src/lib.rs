//! Trains context-aware M2M100 models with the runtime's network, tokenizer and context selection.
//!
//! [`train`] runs or resumes a [`Recipe`], and writes a checkpoint in the transformers format. The
//! modules are public only for this crate's command, examples and tests.
#![allow(missing_docs, reason = "the crate is a command, not a library for others")]

mod checkpoint;
mod checksum;
mod device;
mod distillation;
mod error;
mod inference;
mod markdown;
mod review;
mod rng;
mod run;
mod validation;

pub mod augmentation;
pub mod compare;
pub mod data;
pub mod kernels;
pub mod masking;
pub mod network;
pub mod optimizer;
pub mod recipe;

pub use checkpoint::tensors;
pub use device::Device;
pub use distillation::DistillationEvent;
pub use error::TrainError;
pub use recipe::Recipe;
pub use review::Review;
pub use rng::create_rng;
pub use run::{Event, train, train_and_review};
pub use validation::RecipeError;
