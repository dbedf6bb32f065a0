//! The self-check, which compares a quantized model with the unquantized one in each language.

pub mod comparison;
pub mod reference;
pub mod report;
