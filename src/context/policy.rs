//! The speaker filter for context.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Selects the speakers whose previous turns are used as context.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Policy {
    /// No context.
    None,
    /// Only the message's speaker.
    Own,
    /// Only the other speakers.
    Other,
    /// All speakers.
    #[default]
    Both,
}

/// The error from parsing an invalid [`Policy`] name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("context ({0:?}) must be none, own, other or both")]
pub struct UnknownPolicy(String);

impl Policy {
    /// Whether the turns of the message's own speaker (`is_same_speaker`) or of another are used.
    pub fn includes_speaker(self, is_same_speaker: bool) -> bool {
        match self {
            Self::None => false,
            Self::Own => is_same_speaker,
            Self::Other => !is_same_speaker,
            Self::Both => true,
        }
    }
}

impl FromStr for Policy {
    type Err = UnknownPolicy;

    fn from_str(name: &str) -> Result<Self, UnknownPolicy> {
        match name.to_ascii_lowercase().as_str() {
            "none" => Ok(Self::None),
            "own" => Ok(Self::Own),
            "other" => Ok(Self::Other),
            "both" => Ok(Self::Both),
            _ => Err(UnknownPolicy(name.to_owned())),
        }
    }
}
