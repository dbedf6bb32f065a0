//! Converts checkpoints and runs the resulting models.

mod approximate_output;
mod calibration;
mod families;
mod formats;
mod invalid_input;
mod measurements;
mod reference_outputs;
mod sparsity;
mod support;
mod trained_model;
mod trimming;
