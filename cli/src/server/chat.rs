//! The `/chat` endpoint, which takes one `sidetalk chat` request.

use hyper::StatusCode;
use serde_json::json;
use sidetalk::internal::text::detect_register;

use super::conversations::ConversationStore;
use super::parameters::{Parameters, build_missing_error};
use super::queue::RequestPermit;
use super::response::{self, HttpError, HttpResult};
use crate::protocol::{Listener, Request};

/// A message occupies a model thread until it is translated, so its size is limited.
pub const MAX_LINE_BYTES: usize = 16 << 10;
/// The fields that the server adds to the protocol.
const SERVER_FIELDS: [&str; 3] = ["api_key", "require_history", "stream"];

pub async fn handle_chat(
    permit: RequestPermit,
    parameters: &Parameters,
    conversations: &ConversationStore,
) -> HttpResult {
    let line = str::from_utf8(&parameters.body)
        .map_err(|_| HttpError::bad_request("the body is not UTF-8"))?;
    let default_id = format!("request-{}", permit.number);
    let request = Request::parse(line.trim_start_matches('\u{feff}'), &default_id, &SERVER_FIELDS);
    let request = request.map_err(|response| HttpError::with_body(json!(response)))?;
    // The id is required, since a shared default would leak context between clients.
    request.conversation.as_ref().ok_or_else(|| build_missing_error("conversation"))?;
    let mut transaction = conversations.begin_transaction(request.conversation.clone()).await;
    if parameters.parse_flag("require_history")? && transaction.conversation.is_empty() {
        let message = "require_history is set, but the conversation is empty; restore its messages";
        return Err(HttpError::new(StatusCode::CONFLICT, message));
    }
    let (stream, options) = (parameters.parse_flag("stream")?, permit.options.clone());
    response::respond_with(stream, |progress| async move {
        let response = permit.run_on_model_thread(move |translator| {
            let mut send_progress = |update| _ = progress.try_send(update);
            let listener = stream.then_some(&mut send_progress as Listener<'_>);
            let conversation = &mut transaction.conversation;
            let response = request.execute_on(translator, &options, conversation, listener);
            Ok(response.with_evictions(transaction.commit()))
        });
        let response = response.await?;
        if response.is_deletion() {
            permit.release_memory();
        }
        let mut body = json!(response);
        if let Some(translation) = response.translation() {
            body["register"] = json!(detect_register(&translation.text, translation.to));
        }
        match response.error() {
            Some(_) => Err(HttpError::with_body(body)),
            None => Ok(response::format_json_line(&body)),
        }
    })
    .await
}
