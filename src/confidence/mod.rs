//! Quality estimation: a logistic model of features that decoding yields at almost no cost.

mod coverage;
mod features;

pub use coverage::Coverage;
pub use features::{ConfidenceFeatures, fit_calibration};
