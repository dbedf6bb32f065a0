//! A turn's cached encoder outputs, which a multi-encoder reuses as context.

use std::sync::Arc;

use zeroize::Zeroize;

use crate::TokenId;
use crate::model::ModelId;
use crate::search::EncoderOutput;

/// A turn has one entry for each language in which it is used as context.
const MAX_ENTRIES: usize = 4;

/// Entries are keyed by model and tokens, so they affect only the running time. They are neither
/// compared nor serialized.
#[derive(Clone, Default)]
pub(super) struct EncoderOutputCache(Vec<CacheEntry>);

#[derive(Clone)]
struct CacheEntry {
    model: ModelId,
    tokens: Vec<TokenId>,
    output: EncoderOutput,
}

/// The tokens and the output both reveal the text. A shared output is left to its last owner.
impl Drop for CacheEntry {
    fn drop(&mut self) {
        self.tokens.iter_mut().for_each(|token| token.0.zeroize());
        Arc::get_mut(&mut self.output).into_iter().for_each(Zeroize::zeroize);
    }
}

impl EncoderOutputCache {
    pub fn get(&self, model: ModelId, tokens: &[TokenId]) -> Option<&EncoderOutput> {
        let entry = self.0.iter().find(|entry| entry.model == model && entry.tokens == tokens)?;
        Some(&entry.output)
    }

    /// Adds an entry, and drops the entries of all other models.
    pub fn insert(&mut self, model: ModelId, tokens: &[TokenId], output: &EncoderOutput) {
        self.0.retain(|entry| entry.model == model && entry.tokens != tokens);
        self.0.insert(0, CacheEntry { model, tokens: tokens.to_vec(), output: output.clone() });
        self.0.truncate(MAX_ENTRIES);
    }

    pub fn byte_size(&self) -> usize {
        self.0.iter().map(|entry| size_of_val(&*entry.output)).sum()
    }
}

impl PartialEq for EncoderOutputCache {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
