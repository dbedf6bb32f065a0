//! The results of `/translate_file`, which stay in memory for `/download_file`.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hyper::StatusCode;
use hyper::body::Bytes;
use hyper::header::CONTENT_DISPOSITION;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use subtle::ConstantTimeEq;

use super::response::{self, HttpError, HttpResult};
use super::task::AbortOnDrop;

pub const DOWNLOAD_PATH: &str = "/download_file/";
/// The same as in LibreTranslate.
const RETENTION: Duration = Duration::from_secs(30 * 60);
const MAX_FILES: usize = 1000;
const MAX_TOTAL_BYTES: usize = 256 << 20;
const ESCAPED_CHARACTERS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// The stored files, oldest first.
#[derive(Clone, Default)]
pub struct DownloadStore(Arc<Mutex<VecDeque<Download>>>);

struct Download {
    /// The random part of the URL, which grants access without the API key.
    token: String,
    escaped_name: String,
    content: Bytes,
    _expiry_task: AbortOnDrop<()>,
}

impl DownloadStore {
    /// Stores a file and returns its URL path. Above the limits, evicts the oldest files.
    pub fn insert_file(&self, name: &str, content: Bytes) -> HttpResult<String> {
        let mut random_bytes = [0; 16];
        getrandom::fill(&mut random_bytes).map_err(|_| HttpError::internal_error())?;
        let token = format!("{:032x}", u128::from_le_bytes(random_bytes));
        let escaped_name = utf8_percent_encode(name, ESCAPED_CHARACTERS).to_string();
        let path = format!("{DOWNLOAD_PATH}{token}.{escaped_name}");

        let (store, expired_token) = (self.clone(), token.clone());
        let _expiry_task = AbortOnDrop::spawn(async move {
            tokio::time::sleep(RETENTION).await;
            store.lock_files().retain(|file| file.token != expired_token);
        });
        let mut files = self.lock_files();
        let mut total_bytes =
            files.iter().map(|file| file.content.len()).sum::<usize>() + content.len();
        while (files.len() >= MAX_FILES || total_bytes > MAX_TOTAL_BYTES)
            && let Some(oldest) = files.pop_front()
        {
            total_bytes -= oldest.content.len();
        }
        files.push_back(Download { token, escaped_name, content, _expiry_task });
        Ok(path)
    }

    /// `file_id` is the part of the path after `DOWNLOAD_PATH`.
    pub fn handle_download(&self, file_id: &str) -> HttpResult {
        let token = file_id.split('.').next().unwrap_or_default().as_bytes();
        let files = self.lock_files();
        let Some(file) = files.iter().find(|file| file.token.as_bytes().ct_eq(token).into()) else {
            let minutes = RETENTION.as_secs() / 60;
            let message = format!("no such file; a translation is kept for {minutes} minutes");
            return Err(HttpError::new(StatusCode::NOT_FOUND, message));
        };
        // A generic type and `attachment` prevent uploaded HTML from running in this origin.
        let mut response =
            response::build_content("application/octet-stream", file.content.clone());
        let disposition =
            format!("attachment; filename={0}; filename*=UTF-8''{0}", file.escaped_name);
        let disposition = disposition.try_into().map_err(|_| HttpError::internal_error())?;
        response.headers_mut().insert(CONTENT_DISPOSITION, disposition);
        Ok(response)
    }

    fn lock_files(&self) -> MutexGuard<'_, VecDeque<Download>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
