//! The crate's error type.

/// The result of a call into ggml.
pub type Result<T> = std::result::Result<T, Error>;

/// The reason why a ggml operation failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The arguments failed validation, and ggml was not called.
    #[error("invalid arguments: {0}")]
    InvalidArguments(String),
    /// The device does not support an operation, or not at this size.
    #[error("the device does not support {0}")]
    Unsupported(String),
    /// A tensor exceeds the device's maximum buffer size.
    #[error("a tensor of {bytes} bytes exceeds the device's limit of {limit} bytes")]
    TooLarge {
        /// The tensor's size in bytes.
        bytes: usize,
        /// The value of [`Backend::max_tensor_bytes`](crate::Backend::max_tensor_bytes).
        limit: usize,
    },
    /// The device or its driver failed.
    #[error("{0}")]
    Driver(String),
}

/// Returns [`Error::InvalidArguments`] with the formatted message unless `$condition` holds.
macro_rules! ensure {
    ($condition:expr, $message:literal) => {
        if !$condition {
            return Err($crate::Error::InvalidArguments(format!($message)));
        }
    };
}
pub(crate) use ensure;
