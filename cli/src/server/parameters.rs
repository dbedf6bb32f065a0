//! A request's parameters, from its query and from a body of JSON, a form or a multipart form.

use std::borrow::Cow;
use std::convert::Infallible;
use std::fmt::Display;
use std::str::FromStr;

use futures_util::stream;
use hyper::body::Bytes;
use hyper::header::{AsHeaderName, CONTENT_TYPE};
use hyper::http::request::Parts;
use serde_json::map::Entry;
use serde_json::{Map, Value};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;

use super::response::{HttpError, HttpResult};

/// A larger body is parsed on a blocking thread, since it would delay the other connections.
const MAX_INLINE_PARSE_BYTES: usize = 16 << 10;

pub struct Parameters {
    values: Map<String, Value>,
    /// The name and content of a multipart form's file.
    pub file: Option<(String, Bytes)>,
    pub body: Bytes,
}

impl Parameters {
    pub async fn from_request(head: &Parts, body: Bytes) -> HttpResult<Self> {
        if body.len() <= MAX_INLINE_PARSE_BYTES {
            return Self::parse(head, body).await;
        }
        let (head, runtime) = (head.clone(), Handle::current());
        let task = spawn_blocking(move || runtime.block_on(Self::parse(&head, body)));
        task.await.map_err(|_| HttpError::internal_error())?
    }

    async fn parse(head: &Parts, body: Bytes) -> HttpResult<Self> {
        let mut parameters = Self { values: Map::new(), file: None, body: body.clone() };
        let content_type = get_header(head, CONTENT_TYPE).unwrap_or_default();
        // Clients often send JSON with another Content-Type. A form never starts with a brace.
        let content = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body).trim_ascii_start();
        if let Ok(boundary) = multer::parse_boundary(content_type) {
            let result = parameters.parse_multipart(boundary).await;
            result.map_err(|error| {
                HttpError::bad_request(format!("the form is malformed: {error}"))
            })?;
        } else if content.starts_with(b"{") || content_type.contains("json") && !content.is_empty()
        {
            parameters.values = serde_json::from_slice(content).map_err(|error| {
                HttpError::bad_request(format!("the body is not a JSON object: {error}"))
            })?;
        } else {
            parameters.values = parse_form(&body)?;
        }
        for (name, value) in parse_form(head.uri.query().unwrap_or_default().as_bytes())? {
            parameters.values.entry(name).or_insert(value);
        }
        Ok(parameters)
    }

    async fn parse_multipart(&mut self, boundary: String) -> anyhow::Result<()> {
        let body_stream = stream::iter([Ok::<_, Infallible>(self.body.clone())]);
        let mut parts = multer::Multipart::new(body_stream, boundary);
        while let Some(part) = parts.next_field().await? {
            let (name, file) =
                (part.name().unwrap_or_default().to_owned(), part.file_name().map(str::to_owned));
            let content = part.bytes().await?;
            match file.filter(|_| name == "file") {
                Some(file) => self.file = Some((file, content)),
                None => insert_value(&mut self.values, &name, str::from_utf8(&content)?),
            }
        }
        Ok(())
    }

    /// Returns the parameter `name`; `null` counts as missing.
    pub fn get_value(&self, name: &str) -> Option<&Value> {
        self.values.get(name).filter(|value| !value.is_null())
    }

    pub fn get_string(&self, name: &str) -> HttpResult<Option<&str>> {
        let report_type = || HttpError::bad_request(format!("{name} must be a string"));
        self.get_value(name).map(|value| value.as_str().ok_or_else(report_type)).transpose()
    }

    /// Parses the parameter `name` from a string, number or boolean. An empty string counts as
    /// missing.
    pub fn parse_optional<T: FromStr<Err: Display>>(&self, name: &str) -> HttpResult<Option<T>> {
        let text = self
            .get_value(name)
            .map(|value| value.as_str().map_or_else(|| value.to_string().into(), Cow::from));
        let parsed = text.filter(|text| !text.is_empty()).map(|text| text.parse()).transpose();
        parsed.map_err(|error| HttpError::bad_request(format!("{name}: {error}")))
    }

    /// Parses the boolean parameter `name`, which defaults to `false`.
    pub fn parse_flag(&self, name: &str) -> HttpResult<bool> {
        Ok(self.parse_optional(name)?.unwrap_or(false))
    }

    pub fn parse_required<T: FromStr<Err: Display>>(&self, name: &str) -> HttpResult<T> {
        self.parse_optional(name)?.ok_or_else(|| build_missing_error(name))
    }
}

/// Returns the header `name`. A value that is not ASCII is returned as an empty string.
pub fn get_header(head: &Parts, name: impl AsHeaderName) -> Option<&str> {
    head.headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

pub fn build_missing_error(name: &str) -> HttpError {
    HttpError::bad_request(format!("the parameter {name} is missing"))
}

fn parse_form(bytes: &[u8]) -> HttpResult<Map<String, Value>> {
    // `form_urlencoded` replaces invalid UTF-8 silently, so validate first.
    if percent_encoding::percent_decode(bytes).decode_utf8().is_err() {
        return Err(HttpError::bad_request("the parameters are not UTF-8"));
    }
    let mut values = Map::new();
    form_urlencoded::parse(bytes).for_each(|(name, text)| insert_value(&mut values, &name, &text));
    Ok(values)
}

/// Inserts a form value. A `name` that is repeated or ends in `[]` produces an array.
fn insert_value(values: &mut Map<String, Value>, name: &str, text: &str) {
    let list = name.strip_suffix("[]");
    match values.entry(list.unwrap_or(name)) {
        Entry::Vacant(entry) => {
            entry.insert(if list.is_some() { vec![text].into() } else { text.into() });
        }
        Entry::Occupied(mut entry) => match entry.get_mut() {
            Value::Array(list) => list.push(text.into()),
            first => *first = vec![first.take(), text.into()].into(),
        },
    }
}
