//! The response line for a request.

use serde::Serialize;
use serde_json::{Map, Value};
use sidetalk::{Language, MessageId, Translation, Warning};

use super::cache::EvictionReport;

/// The response line for a request.
#[derive(Serialize)]
pub struct Response {
    #[serde(flatten)]
    echo: EchoedFields,
    #[serde(flatten)]
    payload: Payload,
    #[serde(flatten)]
    pub(crate) evictions: EvictionReport,
}

/// The response fields that depend only on the request.
#[derive(Default, Serialize)]
pub(super) struct EchoedFields {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignored_fields: Vec<String>,
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub(super) enum Payload {
    Remembered {
        #[serde(flatten)]
        turn: Option<RestoredTurn>,
    },
    Deleted {
        removed: usize,
    },
    Error {
        error: String,
    },
    #[serde(untagged)]
    Translation {
        #[serde(flatten)]
        translation: Translation,
        /// The fields with UTF-16 ranges that the request asked for.
        #[serde(flatten)]
        ranges: Map<String, Value>,
    },
}

/// A restored turn, with the same JSON fields as a translation.
#[derive(Serialize)]
pub(super) struct RestoredTurn {
    pub text: String,
    pub from: Option<Language>,
    pub to: Language,
    pub warnings: Vec<Warning>,
    pub context: [MessageId; 0],
    pub confidence: f32,
}

impl Response {
    pub(super) fn new(echo: EchoedFields, result: anyhow::Result<Payload>) -> Self {
        let payload = result.unwrap_or_else(|error| Payload::Error { error: format!("{error:#}") });
        Self { echo, payload, evictions: EvictionReport::default() }
    }

    pub(crate) fn with_evictions(self, evictions: EvictionReport) -> Self {
        Self { evictions, ..self }
    }

    pub(crate) fn from_error(error: anyhow::Error) -> Box<Self> {
        Box::new(Self::new(EchoedFields::default(), Err(error)))
    }

    /// The error message, if the request failed.
    pub fn error(&self) -> Option<&str> {
        if let Payload::Error { error } = &self.payload { Some(error) } else { None }
    }

    pub(crate) fn is_deletion(&self) -> bool {
        matches!(self.payload, Payload::Deleted { .. })
    }

    pub(crate) fn translation(&self) -> Option<&Translation> {
        if let Payload::Translation { translation, .. } = &self.payload {
            Some(translation)
        } else {
            None
        }
    }
}
