//! Access to the repository's fixture files, and binary patches of them.

use std::fs;
use std::path::{Path, PathBuf};

/// Resolves `relative` against the repository root.
pub fn get_repository_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(relative)
}

pub fn read_fixture(relative: &str) -> Vec<u8> {
    fs::read(get_repository_path(relative)).unwrap()
}

/// Overwrites part of `file`. `patch` is a 4-byte little-endian offset followed by the new bytes.
pub fn apply_patch(mut file: Vec<u8>, patch: &[u8]) -> Vec<u8> {
    if let Some((offset, bytes)) = patch.split_first_chunk() {
        let start = u32::from_le_bytes(*offset) as usize % file.len();
        file[start..].iter_mut().zip(bytes).for_each(|(old, new)| *old = *new);
    }
    file
}

/// Builds a no-op patch from `length` bytes of `file` at `start`.
pub fn build_patch(file: &[u8], start: usize, length: usize) -> Vec<u8> {
    [&(start as u32).to_le_bytes(), &file[start..file.len().min(start + length)]].concat()
}
