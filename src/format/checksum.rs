//! The file checksum: the last 32 bytes are the SHA-256 of all preceding bytes.

use sha2::{Digest, Sha256};

use super::reader::read_alignment;
use super::{Corruption, Gguf, ModelError, TensorKind, TensorSpec};

const TENSOR_NAME: &str = "sha256";
pub(super) const DIGEST_BYTES: usize = 32;
/// The first format version that requires a checksum.
const MIN_CHECKSUM_VERSION: u32 = 2;

/// The result of a verification that detected no corruption.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Integrity {
    /// The content matches the checksum.
    Intact,
    /// The file has no checksum (format 1), so corrupt weights cannot be detected.
    Unknown,
}

/// The checksum is stored as a tensor, so that other GGUF readers see no trailing bytes. Zeros
/// before the digest fill it to the file's `alignment`, so that no padding follows.
pub(super) fn describe_tensor(alignment: usize) -> TensorSpec {
    TensorSpec::new(TENSOR_NAME, TensorKind::I8, &[alignment])
}

impl Gguf {
    /// Hashes the entire file, and compares the digest with the stored checksum.
    pub fn verify(&self) -> Result<Integrity, ModelError> {
        // Check for the tensor too, so that a corrupt version number cannot skip verification.
        if self.version() < MIN_CHECKSUM_VERSION && self.get_tensor(TENSOR_NAME).is_none() {
            return Ok(Integrity::Unknown);
        }
        self.get_tensor_data(&describe_tensor(read_alignment(self.metadata())?))?;
        match self.bytes().split_last_chunk::<DIGEST_BYTES>() {
            Some((body, digest)) if Sha256::digest(body)[..] == *digest => Ok(Integrity::Intact),
            _ => Err(Corruption::ChecksumMismatch.into()),
        }
    }
}
