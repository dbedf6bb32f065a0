//! A tokenized training example.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use sidetalk::TokenId;
use sidetalk::internal::network::Stack;
use sidetalk::internal::search::Prompt;

/// Longer sentences are skipped, because attention memory is quadratic in the length.
pub const MAX_SENTENCE_CHARACTERS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Example {
    pub source: Vec<TokenId>,
    /// The decoder start tokens, the target context, the translation and the end token.
    pub target: Vec<TokenId>,
    /// The range of the target context in `target`. The start tokens before it are not predicted.
    pub context: Range<usize>,
    /// Multi-encoder only: the previous sentences, each in the format of `source`.
    #[serde(default)]
    pub context_sentences: Vec<Vec<TokenId>>,
}

impl Example {
    /// Creates the example whose expected output for `prompt` is `translation`.
    pub fn new(prompt: Prompt, translation: &[TokenId]) -> Self {
        let Prompt { source, start, prefix, context: context_sentences } = prompt;
        let target = [&start, &prefix, translation, &[TokenId::END]].concat();
        Self { source, target, context: start.len()..start.len() + prefix.len(), context_sentences }
    }

    /// The number of predicted tokens, including the target context.
    pub fn label_count(&self) -> usize {
        self.target.len() - self.context.start
    }

    /// The number of predicted tokens after the target context.
    pub fn translation_label_count(&self) -> usize {
        self.target.len() - self.context.end
    }

    /// Takes examples until the lengths of their longer sides sum to at least `min_tokens`.
    pub fn take_batch(examples: &mut impl Iterator<Item = Self>, min_tokens: usize) -> Vec<Self> {
        let (mut batch, mut token_count) = (Vec::new(), 0);
        while token_count < min_tokens
            && let Some(example) = examples.next()
        {
            let context_length: usize = example.context_sentences.iter().map(Vec::len).sum();
            token_count += (context_length + example.source.len()).max(example.target.len());
            batch.push(example);
        }
        batch
    }
}

/// Iterates over the `(source, input)` sequences of `stack`. The encoder's inputs are all sources,
/// followed by all context sentences.
pub(super) fn iter_inputs(
    examples: &[Example],
    stack: Stack,
) -> impl Iterator<Item = (&[TokenId], &[TokenId])> {
    let inputs = examples.iter().map(move |Example { source, target, .. }| match stack {
        Stack::Encoder => (&source[..], &source[..]),
        Stack::Decoder => (&source[..], &target[..target.len() - 1]),
    });
    let encoded = if stack == Stack::Encoder { examples } else { &[] };
    let context_sentences = encoded.iter().flat_map(|example| &example.context_sentences);
    inputs.chain(context_sentences.map(|sentence| (&sentence[..], &sentence[..])))
}
