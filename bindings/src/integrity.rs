//! Verification of model files.

use sidetalk::{Integrity, Model};

use crate::error::{Result, catch_panic};

/// The result of a verification that detected no corruption.
#[uniffi::remote(Enum)]
pub enum Integrity {
    /// The content matches the checksum.
    Intact,
    /// The file has no checksum (format 1), so corrupt weights cannot be detected.
    Unknown,
}

/// Hashes the model file at `path`, even if it was verified before. Blocks until it is done.
#[uniffi::export]
pub fn verify_model(path: String) -> Result<Integrity> {
    catch_panic(|| Ok(Model::open(path)?.verify()?))
}

/// Sets the directory in which this process records the model files that it has verified.
#[uniffi::export]
pub fn set_cache_directory(path: String) {
    sidetalk::set_cache_directory(path);
}
