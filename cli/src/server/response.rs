//! HTTP responses: complete, streamed and error responses.

use std::convert::Infallible;
use std::fmt::Display;
use std::pin::Pin;
use std::task::Poll;

use futures_util::stream;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Bytes, Frame};
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{Response, StatusCode};
use serde_json::{Value, json};
use sidetalk::{MessageError, SearchError, TranslateError};
use sidetalk_documents::DocumentError;
use tokio::sync::mpsc;

use super::task::AbortOnDrop;
use crate::translation::explain_error;

/// The content security policy restricts the page to this origin and forbids framing.
const COMMON_HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CACHE_CONTROL, "no-store"),
    (header::ALLOW, "GET, HEAD, OPTIONS, POST"),
];
pub const JSON_TYPE: &str = "application/json";
/// The capacity of the progress channel. Updates are dropped when it is full.
const PROGRESS_CAPACITY: usize = 64;

type Body = UnsyncBoxBody<Bytes, Infallible>;
pub type HttpResponse = Response<Body>;

pub type HttpResult<T = HttpResponse> = Result<T, HttpError>;

/// An error response with a status code and a JSON body.
pub struct HttpError {
    status: StatusCode,
    body: Value,
}

impl HttpError {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, body: json!({ "error": message.to_string() }) }
    }

    pub fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    /// Status 500, for a panic during translation.
    pub fn internal_error() -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal error during translation")
    }

    /// Status 400 with `body`, which has fields besides `error`.
    pub fn with_body(body: Value) -> Self {
        Self { status: StatusCode::BAD_REQUEST, body }
    }

    pub fn into_response(self) -> HttpResponse {
        let mut response = build_json(&self.body);
        *response.status_mut() = self.status;
        if [StatusCode::TOO_MANY_REQUESTS, StatusCode::SERVICE_UNAVAILABLE].contains(&self.status) {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}

impl From<TranslateError> for HttpError {
    fn from(error: TranslateError) -> Self {
        let status = match error {
            TranslateError::Message(MessageError::TooLarge { .. }) => StatusCode::PAYLOAD_TOO_LARGE,
            TranslateError::Search(SearchError::Invalid(_)) => StatusCode::BAD_REQUEST,
            TranslateError::Search(_) | TranslateError::ModelChanged => {
                StatusCode::INTERNAL_SERVER_ERROR
            }
            _ => StatusCode::BAD_REQUEST,
        };
        Self::new(status, explain_error(error))
    }
}

impl From<DocumentError> for HttpError {
    fn from(error: DocumentError) -> Self {
        Self::bad_request(error)
    }
}

pub fn build_content(content_type: &'static str, content: impl Into<Bytes>) -> HttpResponse {
    build_response(content_type, Full::new(content.into()).boxed_unsync())
}

pub fn build_json(value: &Value) -> HttpResponse {
    build_content(JSON_TYPE, format_json_line(value))
}

/// The channel for progress updates. Use `try_send`, so that a slow client cannot block work.
pub type ProgressSender = mpsc::Sender<Value>;

/// Responds with the JSON line that `work` returns. With `stream`, the body is JSON Lines: progress
/// updates, then the result or an error.
pub async fn respond_with<F>(stream: bool, work: impl FnOnce(ProgressSender) -> F) -> HttpResult
where
    F: Future<Output = HttpResult<Bytes>> + Send + 'static,
{
    let (sender, mut progress) = mpsc::channel(PROGRESS_CAPACITY);
    if !stream {
        drop(progress);
        return Ok(build_content(JSON_TYPE, work(sender).await?));
    }
    // Spawn `work`: if it were polled with the body, a stalled client would keep its queue slot.
    let mut pending = Some(AbortOnDrop::spawn(work(sender)));
    let lines = stream::poll_fn(move |context| {
        let Some(work) = &mut pending else { return Poll::Ready(None) };
        let next = match progress.poll_recv(context) {
            Poll::Ready(Some(update)) => format_json_line(&update),
            _ => {
                let result = std::task::ready!(Pin::new(&mut work.0).poll(context));
                pending = None;
                result
                    .unwrap_or_else(|_| Err(HttpError::internal_error()))
                    .unwrap_or_else(|error| format_json_line(&error.body))
            }
        };
        Poll::Ready(Some(Ok(Frame::data(next))))
    });
    Ok(build_response("application/x-ndjson", StreamBody::new(lines).boxed_unsync()))
}

pub fn format_json_line(value: &Value) -> Bytes {
    format!("{value}\n").into()
}

fn build_response(content_type: &'static str, body: Body) -> HttpResponse {
    let mut response = Response::new(body);
    for (name, value) in COMMON_HEADERS.into_iter().chain([(header::CONTENT_TYPE, content_type)]) {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
