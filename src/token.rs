//! Token ids.

use serde::{Deserialize, Serialize};

/// An index into a model's vocabulary and embedding.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct TokenId(pub u32);

/// The four control tokens have the same ids in every supported model.
impl TokenId {
    /// `<s>`, which no prompt uses.
    pub const BEGIN: Self = Self(0);
    /// `<pad>`. It is never a model input, and search never selects it.
    pub const PAD: Self = Self(1);
    /// `</s>`, the end-of-sequence token, which is also the decoder's start token.
    pub const END: Self = Self(2);
    /// `<unk>`, for out-of-vocabulary text.
    pub const UNKNOWN: Self = Self(3);

    /// The id as an index.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}
