//! Commands that answer each line of JSON with a line of JSON.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use sidetalk::MAX_MESSAGE_BYTES;

use crate::input::{Line, LineReader};
use crate::output::print_json;

/// Prints the result of `handle_request` for each non-blank line of `path` or standard input.
///
/// A line that fails is answered with `{"error":…}`. The first such error is returned at the end.
pub fn answer_requests<Request: DeserializeOwned, Response: Serialize>(
    path: Option<&Path>,
    mut handle_request: impl FnMut(Request) -> Result<Response>,
) -> Result<()> {
    let mut first_error = None;
    for line in LineReader::open(path, MAX_MESSAGE_BYTES)? {
        let Line { number, text } = line?;
        if text.as_ref().is_ok_and(|text| text.trim().is_empty()) {
            continue;
        }
        let request = text.map_err(Into::into).and_then(|text| parse_request(&text));
        match request.and_then(&mut handle_request) {
            Ok(response) => print_json(&response)?,
            Err(error) => {
                print_json(&json!({"error": format!("{error:#}")}))?;
                first_error.get_or_insert(error.context(format!("line {number}")));
            }
        }
    }
    first_error.map_or(Ok(()), Err)
}

fn parse_request<Request: DeserializeOwned>(line: &str) -> Result<Request> {
    ensure!(
        line.trim_start().starts_with('{'),
        "invalid request: expected a JSON object on each line"
    );
    serde_json::from_str(line)
        .map_err(|cause| anyhow!("invalid request: {}", cause.to_string().replace(" line 1", "")))
}
