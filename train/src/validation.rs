//! Checks of recipe values, and the errors that they return.

use std::fmt::Debug;
use std::ops::RangeInclusive;

/// An invalid value in a recipe or a comparison file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RecipeError {
    #[error("`{key}` is {value}, but must be {expected}")]
    InvalidValue { key: &'static str, value: String, expected: String },
    #[error("exactly one of `{0}` and `{1}` must be set")]
    ExactlyOneRequired(&'static str, &'static str),
    #[error("`{0}` and `{1}` cannot both be set")]
    ConflictingKeys(&'static str, &'static str),
    #[error("`{0}` requires `{1}`")]
    MissingDependency(&'static str, &'static str),
    #[error("`{0}` must not be empty")]
    EmptyList(&'static str),
    #[error("{0}")]
    Deserialize(String),
    #[error("stage {number}: {cause}")]
    InStage { number: usize, cause: Box<Self> },
    #[error("method {name:?}: {cause}")]
    InMethod { name: String, cause: Box<Self> },
}

pub type Validation = Result<(), RecipeError>;
type Key = &'static str;

pub fn require(condition: bool, error: RecipeError) -> Validation {
    if condition { Ok(()) } else { Err(error) }
}

/// Returns [`RecipeError::InvalidValue`] unless `is_valid`. `expected` follows "must be".
pub fn check_value(key: Key, value: impl Debug, is_valid: bool, expected: &str) -> Validation {
    let (value, expected) = (format!("{value:?}"), expected.to_owned());
    require(is_valid, RecipeError::InvalidValue { key, value, expected })
}

pub fn check_range<T: Debug + PartialOrd>(
    key: Key,
    value: T,
    range: RangeInclusive<T>,
) -> Validation {
    let expected = format!("from {:?} to {:?}", range.start(), range.end());
    check_value(key, &value, range.contains(&value), &expected)
}

pub fn check_positive<T: Debug + Default + PartialOrd>(key: Key, value: T) -> Validation {
    check_value(key, &value, value > T::default(), "above 0")
}
