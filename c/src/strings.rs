//! Strings that are returned to C.

use std::ffi::{CString, c_char};

use serde::Serialize;
use sidetalk_bindings::SidetalkError;

/// A JSON argument can contain U+0000, which would end a C string early.
pub fn encode_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

pub fn allocate_string(text: &str) -> *mut c_char {
    encode_string(text).into_raw()
}

pub fn format_json(value: &impl Serialize) -> Result<String, SidetalkError> {
    serde_json::to_string(value).map_err(|error| SidetalkError::Internal(error.to_string()))
}

/// Frees a string that a function returned as `char *`.
#[unsafe(no_mangle)]
#[allow(clippy::missing_safety_doc, reason = "the header's preamble has the contract")]
pub unsafe extern "C" fn sidetalk_string_free(string: *mut c_char) {
    if !string.is_null() {
        // SAFETY: `string` came from `allocate_string`, and is freed once.
        drop(unsafe { CString::from_raw(string) });
    }
}
