//! The result type of backend operations.

pub(crate) type Result<T, E = crate::search::SearchError> = std::result::Result<T, E>;
