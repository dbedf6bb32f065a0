//! The key-value metadata in a GGUF header.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;

use super::{Corruption, ModelError};

/// GGUF's type ids for the value types that sidetalk stores.
pub(super) mod value_type {
    pub const U32: u32 = 4;
    pub const F32: u32 = 6;
    pub const STRING: u32 = 8;
    pub const ARRAY: u32 = 9;
}

/// A metadata value. The reader skips values of other GGUF types.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    U32(u32),
    F32(f32),
    String(String),
    StringArray(Vec<String>),
}

/// A file's metadata. The getters fail if the key is missing or has another type.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metadata(pub BTreeMap<String, Value>);

impl Metadata {
    pub fn set(&mut self, key: &str, value: Value) {
        self.0.insert(key.to_owned(), value);
    }

    pub(super) fn get_u32(&self, key: &str) -> Result<u32, ModelError> {
        match self.0.get(key) {
            Some(Value::U32(value)) => Ok(*value),
            _ => Err(Corruption::MissingKey(key.to_owned()).into()),
        }
    }

    pub(super) fn get_f32(&self, key: &str) -> Result<f32, ModelError> {
        match self.0.get(key) {
            Some(Value::F32(value)) => Ok(*value),
            _ => Err(Corruption::MissingKey(key.to_owned()).into()),
        }
    }

    pub fn get_string(&self, key: &str) -> Result<&str, ModelError> {
        match self.0.get(key) {
            Some(Value::String(value)) => Ok(value),
            _ => Err(Corruption::MissingKey(key.to_owned()).into()),
        }
    }

    /// Deserializes a string or a string array, such as an enum variant or language codes.
    pub(super) fn parse_strings<T: DeserializeOwned>(&self, key: &str) -> Result<T, ModelError> {
        let value = match self.0.get(key) {
            Some(Value::StringArray(values)) => values.as_slice().into(),
            _ => self.get_string(key)?.into(),
        };
        serde_json::from_value(value).map_err(|error| to_value_error(key, &error))
    }

    /// Deserializes a string value that contains JSON.
    pub fn parse_json<T: DeserializeOwned>(&self, key: &str) -> Result<T, ModelError> {
        serde_json::from_str(self.get_string(key)?).map_err(|error| to_value_error(key, &error))
    }

    pub(super) fn parse_json_or_default<T: DeserializeOwned + Default>(
        &self,
        key: &str,
    ) -> Result<T, ModelError> {
        if self.0.contains_key(key) { self.parse_json(key) } else { Ok(T::default()) }
    }
}

fn to_value_error(key: &str, error: &serde_json::Error) -> ModelError {
    Corruption::InvalidValue { key: key.to_owned(), reason: error.to_string() }.into()
}
