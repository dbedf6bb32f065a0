//! Resumable download of a single file.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use sha2::{Digest, Sha256};
use sidetalk_terminal::create_byte_progress_bar;
use ureq::http::{Method, StatusCode};

use super::client::{HubClient, HubResponse, get_header};
use super::error::{PullError, Result};
use super::lookup::HubFile;

const BUFFER_BYTES: usize = 1 << 18;

/// The download of `file` to `path`.
pub struct Transfer {
    pub file: HubFile,
    pub path: PathBuf,
}

impl Transfer {
    /// Returns the number of bytes that are neither downloaded nor cached.
    pub fn count_missing_bytes(&self, hub: &HubClient) -> u64 {
        let missing_bytes = self.file.bytes.saturating_sub(get_file_size(&self.path));
        if self.find_cached_file(hub).is_some() { 0 } else { missing_bytes }
    }

    /// Takes the file from the cache, or downloads it, and verifies its hash. A partial file is
    /// kept for resuming.
    pub fn download_file(&self, hub: &HubClient) -> Result<()> {
        let (Self { file, path }, io_error) = (self, PullError::from_io(&self.path));
        if let Some(cached) = self.find_cached_file(hub) {
            // An earlier link must be removed, since a copy onto it would truncate the cache's file.
            let _ = fs::remove_file(path);
            fs::hard_link(&cached, path)
                .or_else(|_| fs::copy(&cached, path).map(drop))
                .map_err(io_error)?;
        } else if file.bytes == 0 {
            return fs::write(path, "").map_err(io_error);
        }
        let progress = create_byte_progress_bar(format!("Downloading {}", file.name), file.bytes);
        loop {
            let initial_size = get_file_size(path);
            if initial_size < file.bytes {
                hub.retry_operation(|| get_file_size(path), || self.download_once(hub, &progress))?;
            }
            let Some(expected) = &file.sha256 else { return Ok(()) };
            if compute_sha256(path).map_err(io_error)? == *expected {
                return Ok(());
            }
            fs::remove_file(path).map_err(io_error)?;
            // Restart only if existing bytes were used, which may have been corrupt.
            if initial_size == 0 {
                let reason = "its SHA-256 differs, so it was deleted";
                return Err(PullError::from_content(hub.host(), &file.name, reason));
            }
        }
    }

    /// The size must match, so that no download appends to a link into the cache. A branch name
    /// has no snapshot.
    fn find_cached_file(&self, hub: &HubClient) -> Option<PathBuf> {
        let HubFile { repository, commit, name, bytes, .. } = &self.file;
        let path = hub.cache.as_ref()?.find_file(repository, commit, name)?;
        (get_file_size(&path) == *bytes).then_some(path)
    }

    fn download_once(&self, hub: &HubClient, progress: &ProgressBar) -> Result<()> {
        let HubFile { repository, commit, name, bytes, .. } = &self.file;
        let offset = get_file_size(&self.path);
        let HubResponse { host, response, .. } =
            hub.request_file(Method::GET, [repository, commit, name], offset)?;
        // A server may ignore the Range header. The length is checked first, so that a proxy's
        // login page cannot overwrite the partial file.
        let start = match (response.status(), response.body().content_length()) {
            (StatusCode::PARTIAL_CONTENT, _) => get_header(response.headers(), "content-range")
                .and_then(parse_range_start)
                .filter(|&start| start <= offset)
                .ok_or("unexpected Content-Range"),
            (_, Some(length)) if length != *bytes => Err("its size differs from the expected size"),
            _ => Ok(0),
        };
        let mut position = start.map_err(|reason| PullError::from_content(&host, name, reason))?;
        let io_error = PullError::from_io(&self.path);
        let mut options = File::options();
        let mut output =
            options.create(true).write(true).truncate(false).open(&self.path).map_err(io_error)?;
        output.seek(SeekFrom::Start(position)).map_err(io_error)?;
        progress.set_position(position);
        progress.reset_eta();
        let mut body = response.into_body().into_reader().take(bytes.saturating_sub(position));
        let mut buffer = vec![0; BUFFER_BYTES];
        while position < *bytes {
            let length = body.read(&mut buffer).map_err(PullError::from_connection(&host, name))?;
            if length == 0 {
                return Err(PullError::from_connection(&host, name)("the connection closed early"));
            }
            output.write_all(&buffer[..length]).map_err(io_error)?;
            position += length as u64;
            progress.set_position(position);
        }
        Ok(())
    }
}

/// Parses the start offset of a Content-Range value, such as 5 in `bytes 5-9/10`.
fn parse_range_start(content_range: &str) -> Option<u64> {
    content_range.strip_prefix("bytes ")?.split_once('-')?.0.parse().ok()
}

pub fn get_file_size(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}

pub fn compute_sha256(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher, mut buffer) =
        (File::open(path)?, Sha256::new(), vec![0; BUFFER_BYTES]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()),
            length => hasher.update(&buffer[..length]),
        }
    }
}
