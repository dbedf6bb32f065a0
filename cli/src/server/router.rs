//! Request routing.

use std::sync::Arc;

use hyper::body::Incoming;
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use serde_json::json;

use super::access::{AccessControl, add_cors_headers};
use super::conversations::ConversationStore;
use super::downloads::{DOWNLOAD_PATH, DownloadStore};
use super::idle::IdleTimer;
use super::parameters::Parameters;
use super::queue::RequestQueue;
use super::response::{self, HttpError, HttpResponse, HttpResult};
use super::upload::{UploadLimiter, drain_body};
use super::{chat, files, libre, page};

type Request = hyper::Request<Incoming>;

pub struct Router {
    queue: RequestQueue,
    access: AccessControl,
    uploads: UploadLimiter,
    downloads: DownloadStore,
    conversations: ConversationStore,
}

impl Router {
    pub fn new(queue: RequestQueue, access: AccessControl) -> Self {
        let (uploads, downloads, conversations) = Default::default();
        Self { queue, access, uploads, downloads, conversations }
    }

    pub async fn handle_request(&self, request: Request, timer: &IdleTimer) -> HttpResponse {
        let (head, mut body) = request.into_parts();
        // Tolerate the extra slash that results when clients join a base URL and a path.
        let path = head.uri.path().trim_end_matches('/');
        let path = path.strip_prefix('/').filter(|suffix| suffix.starts_with('/')).unwrap_or(path);
        let is_link_target = path.is_empty() || path.starts_with(DOWNLOAD_PATH);
        let response = match self.access.check_origin(&head, is_link_target) {
            Ok(()) => {
                let result = self.route_request(path, &head, &mut body, timer).await;
                let mut response = result.unwrap_or_else(HttpError::into_response);
                add_cors_headers(&head, &mut response);
                response
            }
            Err(error) => error.into_response(),
        };
        drain_body(body);
        response
    }

    async fn route_request(
        &self,
        path: &str,
        head: &Parts,
        body: &mut Incoming,
        timer: &IdleTimer,
    ) -> HttpResult {
        match head.method {
            Method::GET | Method::HEAD | Method::POST => {}
            Method::OPTIONS => return Ok(response::build_content("text/plain", "")),
            _ => {
                return Err(HttpError::new(StatusCode::METHOD_NOT_ALLOWED, "expected GET or POST"));
            }
        }
        if let Some(file_id) = path.strip_prefix(DOWNLOAD_PATH) {
            return self.downloads.handle_download(file_id);
        }
        let model = self.queue.model();
        let max_body_bytes = match path {
            "/languages" => return Ok(libre::handle_languages(model)),
            "/frontend/settings" => {
                return Ok(libre::handle_settings(model, self.access.needs_key()));
            }
            "/health" => return Ok(response::build_json(&json!({ "status": "ok" }))),
            "/chat" => chat::MAX_LINE_BYTES,
            "/translate" | "/detect" => libre::MAX_BODY_BYTES,
            "/translate_file" | "/document" => files::MAX_UPLOAD_BYTES,
            _ => {
                let report_missing = || HttpError::new(StatusCode::NOT_FOUND, "no such endpoint");
                return page::find_file(path).ok_or_else(report_missing);
            }
        };
        let body = self.uploads.receive_body(body, max_body_bytes).await?;
        let parameters = Arc::new(Parameters::from_request(head, body).await?);
        self.access.check_key(head, &parameters)?;
        let permit = self.queue.acquire_permit(estimate_cost(head, &parameters), timer)?;
        match path {
            "/chat" => chat::handle_chat(permit, &parameters, &self.conversations).await,
            "/detect" => libre::handle_detect(&permit, &parameters),
            "/document" => files::handle_document(permit, parameters).await,
            "/translate_file" => {
                files::handle_translate_file(permit, parameters, head, self.downloads.clone()).await
            }
            _ => libre::handle_translate(permit, parameters).await,
        }
    }
}

/// Returns the request's size in bytes times the number of translations that it asks for.
fn estimate_cost(head: &Parts, parameters: &Parameters) -> usize {
    let byte_count = parameters.body.len() + head.uri.query().map_or(0, str::len);
    // The endpoint reports an invalid value.
    let alternatives: usize = parameters.parse_optional("alternatives").ok().flatten().unwrap_or(0);
    byte_count.saturating_mul(alternatives.saturating_add(1))
}
