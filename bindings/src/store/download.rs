//! One resumable download, without the network I/O.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Mutex;

use sha2::{Digest, Sha256};
use sidetalk::Model;

use super::error::ModelStoreError::{self, DownloadFailed, HashMismatch, InsufficientSpace};
use super::error::Result;
use super::files::{InstalledModel, ModelFile, remove_files};
use crate::sync::lock_mutex;

/// A download that is in progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq, uniffi::Record)]
pub struct DownloadProgress {
    /// The size of the partial file, which includes earlier attempts.
    pub downloaded_bytes: i64,
    /// The size of the whole file, if the server states it.
    pub total_bytes: Option<i64>,
}

/// Holds the lock on a model's name until it is dropped. Not for use by apps.
///
/// Until `get_installed_model` returns a model, the caller sends a request with `get_range_header`,
/// and calls `accept_response`, `write_chunk` for the body, and `finish_request`.
#[derive(uniffi::Object)]
pub struct NativeDownload {
    target: ModelFile,
    state: Mutex<State>,
    _lock: File,
}

#[derive(Default)]
struct State {
    response: Option<Response>,
    /// The largest size of the partial file after a request. A retry must exceed it.
    max_downloaded_bytes: i64,
}

struct Response {
    file: File,
    progress: DownloadProgress,
}

#[uniffi::export]
impl NativeDownload {
    /// Returns the model if it is installed, and removes the other versions with its name.
    pub fn get_installed_model(&self) -> Result<Option<InstalledModel>> {
        let target = &self.target;
        if !target.get_path().try_exists()? {
            return Ok(None);
        }
        remove_files(&target.directory, |file| file.name == target.name && file != target)?;
        target.read_metadata().map(Some)
    }

    /// Returns the value of the `Range` header, if the download resumes.
    pub fn get_range_header(&self) -> Option<String> {
        let offset = self.get_resume_offset();
        (offset > 0).then(|| format!("bytes={offset}-"))
    }

    /// Validates a response's status and headers, and checks the free space.
    pub fn accept_response(
        &self,
        status: i32,
        content_length: Option<String>,
        content_range: Option<String>,
    ) -> Result<()> {
        let path = self.target.to_partial().get_path();
        let resume_offset = self.get_resume_offset();
        let (offset, total_bytes) = match status {
            200 => (0, content_length.and_then(|length| length.parse().ok())),
            206 => (resume_offset, parse_total_bytes(content_range, resume_offset)?),
            416 if resume_offset > 0 => {
                fs::remove_file(path)?;
                return Err(DownloadFailed(format!(
                    "the server's file is shorter than the partial download ({resume_offset} bytes), \
                     which was deleted"
                )));
            }
            _ => return Err(DownloadFailed(format!("the server returned HTTP status {status}"))),
        };
        let required_bytes = total_bytes.unwrap_or(0).saturating_sub(resume_offset);
        let available_bytes = fs4::available_space(&self.target.directory)?;
        if u64::try_from(required_bytes).is_ok_and(|required| required > available_bytes) {
            return Err(InsufficientSpace(format!(
                "the download needs {required_bytes} bytes, but {available_bytes} are available"
            )));
        }
        let mut file = File::options().write(true).create(true).truncate(offset == 0).open(path)?;
        file.seek(SeekFrom::Start(offset.cast_unsigned()))?;
        let progress = DownloadProgress { downloaded_bytes: offset, total_bytes };
        lock_mutex(&self.state).response = Some(Response { file, progress });
        Ok(())
    }

    /// Appends a part of the accepted response's body to the partial file.
    pub fn write_chunk(&self, chunk: Vec<u8>) -> Result<DownloadProgress> {
        let response = &mut lock_mutex(&self.state).response;
        // A failed write drops the response, so that no later chunk lands at the wrong offset.
        let Response { mut file, mut progress } =
            response.take().ok_or_else(|| DownloadFailed("no response was accepted".into()))?;
        file.write_all(&chunk)?;
        progress.downloaded_bytes += chunk.len() as i64;
        *response = Some(Response { file, progress });
        Ok(progress)
    }

    /// Installs the file if it is complete. Otherwise fails, unless the request extended the
    /// partial file, in which case another request is worthwhile.
    pub fn finish_request(&self, connection_error: Option<String>) -> Result<()> {
        let mut state = lock_mutex(&self.state);
        if let Some(Response { file, progress }) = state.response.take() {
            let DownloadProgress { downloaded_bytes, total_bytes } = progress;
            if total_bytes.map_or(connection_error.is_none(), |total| downloaded_bytes >= total) {
                file.sync_all()?;
                return self.install_file();
            }
            if downloaded_bytes > state.max_downloaded_bytes {
                state.max_downloaded_bytes = downloaded_bytes;
                return Ok(());
            }
        }
        let cause = connection_error.as_deref().unwrap_or("the response is incomplete");
        Err(DownloadFailed(format!("the connection failed: {cause}")))
    }
}

impl NativeDownload {
    /// Removes the partial downloads of other versions, which would never be resumed.
    pub(super) fn new(target: ModelFile, lock: File) -> Result<Self> {
        remove_files(&target.directory, |file| {
            file.is_partial && file.name == target.name && file.sha256 != target.sha256
        })?;
        Ok(Self { target, state: Mutex::default(), _lock: lock })
    }

    /// The last byte is requested again, so that the range of a complete file is satisfiable.
    fn get_resume_offset(&self) -> i64 {
        let metadata = self.target.to_partial().read_metadata();
        metadata.map_or(0, |partial| (partial.size_bytes - 1).max(0))
    }

    fn install_file(&self) -> Result<()> {
        let partial_path = self.target.to_partial().get_path();
        let result = verify_file(&partial_path, &self.target.sha256);
        match result {
            Ok(()) => fs::rename(partial_path, self.target.get_path())?,
            Err(HashMismatch(_) | ModelStoreError::InvalidModel(_)) => {
                fs::remove_file(partial_path)?;
            }
            Err(_) => {}
        }
        result
    }
}

/// Returns the total of `bytes FIRST-LAST/TOTAL`, and requires that `FIRST` is `offset`.
fn parse_total_bytes(content_range: Option<String>, offset: i64) -> Result<Option<i64>> {
    let header = content_range.unwrap_or_default();
    match header.strip_prefix(&format!("bytes {offset}-")).and_then(|rest| rest.split_once('/')) {
        Some((_, total)) => Ok(total.parse().ok()),
        None => Err(DownloadFailed(format!(
            "Content-Range ({header:?}) does not start at the requested offset ({offset})"
        ))),
    }
}

/// Hashes the file on disk, which also covers the bytes of earlier attempts.
fn verify_file(path: &Path, expected_sha256: &str) -> Result<()> {
    let (mut file, mut hasher, mut buffer) = (File::open(path)?, Sha256::new(), vec![0; 1 << 16]);
    while let byte_count @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..byte_count]);
    }
    let sha256 = String::from_iter(hasher.finalize().iter().map(|byte| format!("{byte:02x}")));
    if sha256 != expected_sha256 {
        return Err(HashMismatch(format!(
            "the downloaded file's SHA-256 is {sha256}, expected {expected_sha256}"
        )));
    }
    Model::open(path)?;
    Ok(())
}
