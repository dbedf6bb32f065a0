//! Receipt of request bodies, with limits on their size, time and total memory.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::body::{Body, Bytes, Incoming};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::response::{HttpError, HttpResult};

/// A body above this size needs a permit for every started `BYTES_PER_PERMIT`.
const MAX_SMALL_BODY_BYTES: usize = 64 << 10;
const BYTES_PER_PERMIT: usize = 4 << 20;
const PERMIT_COUNT: usize = 32;
const BODY_TIMEOUT: Duration = Duration::from_secs(20);

/// Limits the memory of large request bodies.
pub struct UploadLimiter(Arc<Semaphore>);

/// A body with its permits, which are released when the last reference to its bytes is dropped.
#[derive(Default)]
struct Upload {
    bytes: Vec<u8>,
    permits: Vec<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Upload {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Default for UploadLimiter {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(PERMIT_COUNT)))
    }
}

impl UploadLimiter {
    pub async fn receive_body(&self, body: &mut Incoming, max_bytes: usize) -> HttpResult<Bytes> {
        timeout(BODY_TIMEOUT, self.receive_frames(body, max_bytes)).await.map_err(|_| {
            let message = format!("the body took longer than the limit of {BODY_TIMEOUT:?}");
            HttpError::new(StatusCode::REQUEST_TIMEOUT, message)
        })?
    }

    async fn receive_frames(&self, body: &mut Incoming, max_bytes: usize) -> HttpResult<Bytes> {
        let mut upload = Upload::default();
        loop {
            let length = upload.bytes.len();
            if body.size_hint().lower().saturating_add(length as u64) > max_bytes as u64 {
                let message = format!("the body is larger than the limit of {max_bytes} bytes");
                return Err(HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, message));
            }
            // Count received bytes, so that a Content-Length alone reserves nothing.
            if length > MAX_SMALL_BODY_BYTES.max(upload.permits.len() * BYTES_PER_PERMIT) {
                upload.permits.push(self.acquire_permit()?);
            }
            let Some(frame) = body.frame().await else { return Ok(Bytes::from_owner(upload)) };
            let frame = frame.map_err(|error| {
                HttpError::bad_request(format!("the body is incomplete: {error}"))
            })?;
            upload.bytes.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
        }
    }

    fn acquire_permit(&self) -> HttpResult<OwnedSemaphorePermit> {
        self.0.clone().try_acquire_owned().map_err(|_| {
            let mebibytes = (PERMIT_COUNT * BYTES_PER_PERMIT) >> 20;
            let message =
                format!("large requests are at their limit of {mebibytes} MiB; try again");
            HttpError::new(StatusCode::SERVICE_UNAVAILABLE, message)
        })
    }
}

/// Drains an unread `body`. Otherwise a client that is still sending gets a TCP reset instead of
/// the response.
pub fn drain_body(mut body: Incoming) {
    if !body.is_end_stream() {
        tokio::spawn(async move { while let Some(Ok(_)) = body.frame().await {} });
    }
}
