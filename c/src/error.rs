//! Error reporting through an output parameter.

use std::ffi::c_char;
use std::ptr;

use sidetalk_bindings::{SidetalkError, catch_panic};

use crate::strings::{allocate_string, sidetalk_string_free};

pub type Result<T> = std::result::Result<T, SidetalkError>;

/// The cause of a failure.
#[repr(C)]
pub enum ErrorCode {
    /// The model file is missing or cannot be read.
    UnreadableModel = 1,
    /// The file is not a model, is corrupt, or was modified while it was open.
    InvalidModel,
    /// The model does not support a requested language.
    UnsupportedLanguage,
    /// An argument is NULL, is malformed or exceeds a limit.
    InvalidArgument,
    /// A snapshot is corrupt or from a later release.
    InvalidSnapshot,
    /// The translation exceeded `time_limit_ms`.
    TimedOut,
    /// The message was edited or deleted before the call completed.
    Superseded,
    /// The translator or the conversation was freed.
    Closed,
    /// The requested GPU is missing or has failed.
    GpuFailed,
    /// A bug in sidetalk or an OS error. Later calls may succeed.
    Internal,
    /// `sidetalk_call_cancel` was called.
    Cancelled,
}

/// A failure.
#[repr(C)]
pub struct Error {
    /// The cause.
    code: ErrorCode,
    /// A description in English, which never contains message text.
    message: *const c_char,
}

/// The `error` parameter: NULL, or valid for a write.
#[repr(transparent)]
pub struct ErrorSlot(*mut *mut Error);

impl ErrorSlot {
    /// Runs `operation` and stores its error or panic. The result is then NULL or false.
    pub fn capture_error<T: Default>(self, operation: impl FnOnce() -> Result<T>) -> T {
        let result = catch_panic(operation);
        if !self.0.is_null() {
            let error = result.as_ref().err().map(|error| Box::new(Error::from(error)));
            // SAFETY: the caller passed a pointer that is valid for a write.
            unsafe { self.0.write(error.map_or(ptr::null_mut(), Box::into_raw)) };
        }
        result.unwrap_or_default()
    }

    /// Like `capture_error`, for an `operation` that returns a new object.
    pub fn create_handle<T>(self, operation: impl FnOnce() -> Result<T>) -> Option<Box<T>> {
        self.capture_error(|| Ok(Some(Box::new(operation()?))))
    }

    /// Like `capture_error`, but returns whether `operation` succeeded.
    pub fn report_success(self, operation: impl FnOnce() -> Result<()>) -> bool {
        self.capture_error(|| operation().map(|()| true))
    }
}

impl From<&SidetalkError> for Error {
    fn from(error: &SidetalkError) -> Self {
        let code = match error {
            SidetalkError::UnreadableModel(_) => ErrorCode::UnreadableModel,
            SidetalkError::InvalidModel(_) => ErrorCode::InvalidModel,
            SidetalkError::UnsupportedLanguage(_) => ErrorCode::UnsupportedLanguage,
            SidetalkError::InvalidArgument(_) => ErrorCode::InvalidArgument,
            SidetalkError::InvalidSnapshot(_) => ErrorCode::InvalidSnapshot,
            SidetalkError::TimedOut => ErrorCode::TimedOut,
            SidetalkError::Superseded => ErrorCode::Superseded,
            SidetalkError::Closed => ErrorCode::Closed,
            SidetalkError::GpuFailed(_) => ErrorCode::GpuFailed,
            SidetalkError::Internal(_) => ErrorCode::Internal,
            SidetalkError::Cancelled => ErrorCode::Cancelled,
        };
        Self { code, message: allocate_string(&error.to_string()) }
    }
}

/// Frees an error and its message.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_error_free(error: Option<Box<Error>>) {
    if let Some(error) = error {
        // SAFETY: `message` came from `allocate_string`, and only `error` owns it.
        unsafe { sidetalk_string_free(error.message.cast_mut()) };
    }
}
