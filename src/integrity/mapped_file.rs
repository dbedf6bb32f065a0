//! The open file behind a memory-mapped model.

use std::fs::{File, Metadata};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use super::cache::CacheEntry;
use crate::format::{Bytes, Gguf, Integrity, ModelError};

/// The size and modification time, which renaming or deleting a file does not change.
type FileVersion = (u64, Option<SystemTime>);

/// A byte range of a file that contains a model.
pub(crate) struct MappedFile {
    file: File,
    offset: u64,
    length: u64,
    /// The last bytes when the range was mapped, which are the checksum from format 2.
    checksum: Option<[u8; 32]>,
    /// The last version that was checked, and whether it had the original content.
    last_check: Mutex<(FileVersion, bool)>,
}

impl MappedFile {
    /// Maps `length` bytes from `offset`.
    pub fn map(file: &File, offset: u64, length: u64) -> Result<(Self, Bytes), ModelError> {
        let file = file.try_clone().map_err(ModelError::Map)?;
        let version = get_version(&file.metadata().map_err(ModelError::Map)?);
        let bytes = Bytes::map(&file, offset, length)?;
        let (checksum, last_check) = (bytes.last_chunk().copied(), Mutex::new((version, true)));
        Ok((Self { file, offset, length, checksum, last_check }, bytes))
    }

    /// Verifies the checksum, unless the cache has an entry for this version of the file.
    pub fn verify_on_first_use(&self) -> Result<(), ModelError> {
        match self.create_cache_entry() {
            Some(entry) if entry.is_recorded() => Ok(()),
            _ => self.verify().map(drop),
        }
    }

    /// Verifies the checksum, and updates the cache.
    pub fn verify(&self) -> Result<Integrity, ModelError> {
        let entry = self.create_cache_entry();
        // A temporary mapping checks the current size, and leaves no pages resident.
        let result = self.map_again().and_then(|bytes| Gguf::parse(&bytes)?.verify());
        if let Some(entry) = entry {
            entry.record_result(matches!(result, Ok(Integrity::Intact)));
        }
        result
    }

    /// Whether the content differs from what was mapped. Costs one `fstat`, and hashes the file
    /// only after its size or modification time has changed.
    pub fn is_modified(&self) -> bool {
        let Ok(version) = self.file.metadata().as_ref().map(get_version) else { return true };
        let mut last_check = self.last_check.lock().unwrap_or_else(PoisonError::into_inner);
        if last_check.0 != version {
            let has_same_checksum = |bytes: Bytes| bytes.last_chunk() == self.checksum.as_ref();
            let is_original = self.map_again().is_ok_and(has_same_checksum)
                && matches!(self.verify(), Ok(Integrity::Intact));
            *last_check = (version, is_original);
        }
        !last_check.1
    }

    fn map_again(&self) -> Result<Bytes, ModelError> {
        Bytes::map(&self.file, self.offset, self.length)
    }

    fn create_cache_entry(&self) -> Option<CacheEntry> {
        CacheEntry::new(&self.file.metadata().ok()?, self.offset, self.length)
    }
}

fn get_version(metadata: &Metadata) -> FileVersion {
    (metadata.len(), metadata.modified().ok())
}
