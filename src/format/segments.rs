//! Sentence position encodings for context windows (Lupo, Dinarelli and Besacier 2023).

use serde::{Deserialize, Serialize};

use super::error::{ConfigError, check_range};
use crate::TokenId;

// These two limits bound the size of the positional encoding table.
const MAX_SHIFT: usize = 256;
pub(crate) const MAX_BOUNDARIES: usize = 32;

/// How a token's positional encoding identifies its sentence. By default it does not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SentencePositions {
    /// The offset that each sentence boundary adds to all later positions.
    pub shift: usize,
    /// The encoding of the sentence index, which is added to the positional encoding.
    pub segments: Option<SegmentEncoding>,
    /// If set, the segment encoding is concatenated instead, as this many trailing channels.
    pub segment_width: Option<usize>,
    /// Whether the encodings are added before every layer, instead of only the first.
    pub persistent: bool,
}

/// The encoding of a sentence index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SegmentEncoding {
    OneHot,
    /// A sinusoidal encoding, with the current sentence at index 1.
    Sinusoidal,
    /// A row of a learned table, shared by the encoder and the decoder.
    Learned,
}

/// [`SentencePositions`] with the properties of the context layout that they depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Segments {
    pub positions: SentencePositions,
    /// The token that ends each context sentence.
    pub separator: TokenId,
    /// Number of distinct segment encodings. Older sentences share the last one.
    pub count: usize,
    /// Whether the target sequence contains the context sentences too.
    pub in_target: bool,
}

impl Segments {
    pub fn get_encoding_size(&self, hidden_size: usize) -> usize {
        self.positions.segment_width.unwrap_or(hidden_size)
    }

    pub(super) fn validate(&self, hidden_size: usize) -> Result<(), ConfigError> {
        let SentencePositions { shift, segments, segment_width, .. } = self.positions;
        check_range("shift", shift, 0, MAX_SHIFT)?;
        let turn_count = self.count.wrapping_sub(1);
        if turn_count > MAX_BOUNDARIES {
            return Err(ConfigError::TooManyTurns { turn_count, max: MAX_BOUNDARIES });
        }
        if let Some(value) = segment_width {
            segments.ok_or(ConfigError::SegmentWidthWithoutSegments(value))?;
            // Both concatenated encodings may be sinusoidal, and each then needs two frequencies.
            check_range("`segment_width`", value, 4, hidden_size - 4)?;
            if !value.is_multiple_of(2) {
                return Err(ConfigError::OddSize { parameter: "`segment_width`", value });
            }
        }
        let channel_count = self.get_encoding_size(hidden_size);
        if segments == Some(SegmentEncoding::OneHot) && channel_count < self.count {
            return Err(ConfigError::OneHotSegments { segment_count: self.count, channel_count });
        }
        Ok(())
    }
}
