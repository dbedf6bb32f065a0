//! Validation and conversion of arguments. `name` is the parameter that an error reports.

use std::ffi::{CStr, c_char};
use std::fmt::Display;
use std::slice;

use serde::de::DeserializeOwned;
use sidetalk_bindings::SidetalkError;

use crate::error::Result;

/// A string parameter: NULL, or NUL-terminated and valid during the call.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

/// An array of strings.
#[repr(C)]
pub struct StringList {
    /// The strings. It may be NULL if `count` is 0.
    items: *const *const c_char,
    /// The number of strings.
    count: usize,
}

/// One message of a chat.
#[repr(C)]
pub struct Message {
    /// Unique in its conversation. The same id with a new text is an edit.
    id: Text,
    /// The id of the author.
    speaker: Text,
    /// The source text.
    text: Text,
    /// The source language, or NULL to detect it.
    from: Text,
    /// NULL, or a JSON object with other fields, such as `seq`, `glossary` and `entities`.
    fields_json: Text,
}

pub fn create_argument_error(name: &str, reason: impl Display) -> SidetalkError {
    SidetalkError::InvalidArgument(format!("{name} {reason}"))
}

pub fn require_argument<T>(value: Option<T>, name: &str) -> Result<T> {
    value.ok_or_else(|| create_argument_error(name, "is NULL"))
}

impl Text {
    pub fn read_optional(self, name: &str) -> Result<Option<String>> {
        if self.0.is_null() {
            return Ok(None);
        }
        // SAFETY: the caller passed a NUL-terminated string.
        let text = unsafe { CStr::from_ptr(self.0) }.to_str();
        Ok(Some(text.map_err(|_| create_argument_error(name, "is not UTF-8"))?.to_owned()))
    }

    pub fn read_required(self, name: &str) -> Result<String> {
        require_argument(self.read_optional(name)?, name)
    }

    /// NULL gives the default value.
    pub fn parse_json<T: DeserializeOwned + Default>(self, name: &str) -> Result<T> {
        let Some(json) = self.read_optional(name)? else { return Ok(T::default()) };
        serde_json::from_str(&json).map_err(|error| {
            // serde quotes a string of the wrong type, which may be message text.
            let reason = error.to_string();
            let reason = match (reason.split_once('"'), reason.rsplit_once('"')) {
                (Some((start, _)), Some((_, end))) => format!("{}{end}", start.trim_end()),
                _ => reason,
            };
            create_argument_error(name, format_args!("is invalid: {reason}"))
        })
    }
}

impl StringList {
    pub fn read_items(&self, name: &str) -> Result<Vec<String>> {
        if self.count == 0 {
            return Ok(Vec::new());
        }
        let items = require_argument((!self.items.is_null()).then_some(self.items), name)?;
        // SAFETY: the caller passed an array of `count` pointers.
        let items = unsafe { slice::from_raw_parts(items, self.count) }.iter().enumerate();
        items.map(|(index, &item)| Text(item).read_required(&format!("{name}[{index}]"))).collect()
    }
}

pub fn read_message(message: Option<&Message>) -> Result<sidetalk_bindings::Message> {
    let message = require_argument(message, "message")?;
    Ok(sidetalk_bindings::Message {
        id: message.id.read_required("message.id")?,
        speaker: message.speaker.read_required("message.speaker")?,
        text: message.text.read_required("message.text")?,
        from: message.from.read_optional("message.from")?,
        ..message.fields_json.parse_json("message.fields_json")?
    })
}
