//! Size-limited readers for a checkpoint's metadata files.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::{CheckpointError, Result};

/// The size limit for data other than weights. The largest vocabularies are under 20 MB.
pub const MAX_METADATA_BYTES: u64 = 64 << 20;

pub fn read_bounded(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_METADATA_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_METADATA_BYTES {
        return Err(io::Error::other("the metadata exceeds the limit of 64 MiB"));
    }
    Ok(bytes)
}

/// Opens `path`. Fails if the file is a Git LFS pointer instead of the actual file.
pub fn open_file(path: &Path) -> Result<File> {
    const LFS_POINTER: &[u8] = b"version https://git-lfs";
    let open = || File::open(path).map_err(CheckpointError::read(path));
    let prefix = read_bounded(open()?.take(LFS_POINTER.len() as u64));
    if prefix.map_err(CheckpointError::read(path))? == LFS_POINTER {
        return Err(CheckpointError::invalid(path, "found a Git LFS pointer; run `git lfs pull`"));
    }
    open()
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    read_bounded(open_file(path)?).map_err(CheckpointError::read(path))
}

pub fn read_text(path: &Path) -> Result<String> {
    let text = String::from_utf8(read_bytes(path)?);
    let text = text.map_err(|error| CheckpointError::invalid(path, error))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Lists the files in `directory` that have `extension`, sorted by name.
pub fn list_by_extension(directory: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let entries = directory.read_dir().map_err(CheckpointError::read(directory))?;
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.is_file() && path.extension() == Some(extension.as_ref()));
    paths.sort();
    Ok(paths)
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read_text(path)?).map_err(|error| CheckpointError::invalid(path, error))
}

pub fn read_optional_json<T: DeserializeOwned + Default>(path: &Path) -> Result<T> {
    if path.exists() { read_json(path) } else { Ok(T::default()) }
}
