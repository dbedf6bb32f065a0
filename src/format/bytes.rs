//! Shared, read-only views of a model's bytes.

use std::fmt;
use std::fs::File;
use std::ops::{Deref, Range};
use std::sync::Arc;

use memmap2::{Mmap, MmapOptions};

use super::ModelError;

/// The alignment that an APK guarantees for an uncompressed entry.
const ALIGNMENT: usize = 4;

/// A reference-counted, 4-byte-aligned view of a memory-mapped file or an in-memory buffer.
#[derive(Clone)]
pub struct Bytes {
    storage: Arc<Storage>,
    range: Range<usize>,
}

enum Storage {
    Mapped(Mmap),
    Static(&'static [u8]),
    Owned(Vec<u8>),
    Realigned(Vec<u32>),
}

impl Storage {
    fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Mapped(bytes) => bytes,
            Self::Static(bytes) => bytes,
            Self::Owned(bytes) => bytes,
            Self::Realigned(words) => bytemuck::cast_slice(words),
        }
    }
}

impl Bytes {
    /// Maps `length` bytes from `offset`. The file may be closed, renamed or deleted afterwards,
    /// but must not be modified in place.
    pub fn map(file: &File, offset: u64, length: u64) -> Result<Self, ModelError> {
        if !offset.is_multiple_of(ALIGNMENT as u64) {
            return Err(ModelError::Misaligned(offset));
        }
        // Accessing a mapped page past the end of the file raises SIGBUS.
        let file_size = file.metadata().map_err(ModelError::Map)?.len();
        if offset.checked_add(length).is_none_or(|end| end > file_size) {
            return Err(ModelError::Truncated);
        }
        let length = usize::try_from(length)
            .map_err(|_| ModelError::Map(std::io::ErrorKind::FileTooLarge.into()))?;
        #[allow(unsafe_code)]
        // SAFETY: the mapping is read-only and lies within the file. Its bytes change only if the
        // file is rewritten in place, which the documentation forbids and our tools never do.
        let mapping = unsafe { MmapOptions::new().offset(offset).len(length).map(file) };
        Ok(Self::new(Storage::Mapped(mapping.map_err(ModelError::Map)?)))
    }

    /// Borrows `bytes` if they are 4-byte aligned, and copies them otherwise.
    pub fn from_static(bytes: &'static [u8]) -> Self {
        Self::new(Storage::Static(bytes))
    }

    fn new(mut storage: Storage) -> Self {
        let bytes = storage.as_bytes();
        let range = 0..bytes.len();
        if !bytes.as_ptr().addr().is_multiple_of(ALIGNMENT) {
            let mut words = vec![0; bytes.len().div_ceil(ALIGNMENT)];
            bytemuck::cast_slice_mut(&mut words)[range.clone()].copy_from_slice(bytes);
            storage = Storage::Realigned(words);
        }
        Self { storage: Arc::new(storage), range }
    }

    /// Returns a subview, or `None` if `range` is out of bounds or misaligned.
    pub fn slice(&self, range: Range<usize>) -> Option<Self> {
        self.get(range.clone())?;
        let start = self.range.start;
        range.start.is_multiple_of(ALIGNMENT).then(|| Self {
            storage: self.storage.clone(),
            range: start + range.start..start + range.end,
        })
    }

    /// Reinterprets the bytes as `u32` values, ignoring a trailing remainder.
    pub fn as_words(&self) -> &[u32] {
        bytemuck::cast_slice(&self[..self.len() - self.len() % ALIGNMENT])
    }

    /// Reinterprets the bytes as `f32` values, ignoring a trailing remainder.
    pub fn as_floats(&self) -> &[f32] {
        bytemuck::cast_slice(self.as_words())
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self::new(Storage::Owned(bytes))
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.storage.as_bytes()[self.range.clone()]
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Bytes({})", self.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn views_are_aligned_and_preserve_content() {
        let source: &'static [u8] = Vec::from_iter(0..32).leak();
        for start in 0..8 {
            let bytes = Bytes::from_static(&source[start..]);
            assert_eq!(*bytes, source[start..]);
            assert_eq!(bytes.as_words().len(), (32 - start) / 4);
            assert_eq!(*bytes.slice(4..9).unwrap(), source[start + 4..start + 9]);
            assert!(bytes.slice(2..6).is_none() && bytes.slice(4..33).is_none());
        }
        assert!(Bytes::from(Vec::new()).as_floats().is_empty());
    }
}
