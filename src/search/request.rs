//! The inputs and results of search.

use super::error::check_result_count;
use super::{
    AttentionMatrix, Constraints, DraftSource, EncodedSource, EncoderDecoder, InvalidRequest,
    MAX_SEQUENCE_TOKENS, SearchError, SearchResult,
};
use crate::format::PromptLayout;
use crate::{Interrupt, TokenId};

/// The model's input before the first generated token.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Prompt {
    /// The encoder input, including its language tag and end token.
    pub source: Vec<TokenId>,
    /// The decoder's first tokens: the start token and the target language tag.
    pub start: Vec<TokenId>,
    /// The target prefix, which is forced after `start` and excluded from the hypotheses.
    pub prefix: Vec<TokenId>,
    /// A multi-encoder's context sentences, each formatted like `source`.
    pub context: Vec<Vec<TokenId>>,
}

/// A request to generate one sequence.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub prompt: Prompt,
    pub constraints: Constraints,
    /// A draft for speculative decoding. It affects the speed of greedy search, not the result.
    pub draft: Vec<TokenId>,
    /// Further texts in which greedy search looks up drafts.
    pub draft_sources: Vec<DraftSource>,
    /// A prompt with another source or target language, for contrastive decoding. Greedy search
    /// penalizes tokens that are likely under it, which reduces hallucination and copying.
    pub contrast: Option<Prompt>,
    /// Whether to compute [`Hypothesis::attention`].
    pub needs_attention: bool,
}

/// A generated sequence.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hypothesis {
    /// The tokens after the prefix, without the end token.
    pub tokens: Vec<TokenId>,
    /// The summed log-probability of `tokens` and the end token, without biases.
    pub log_probability: f32,
    /// Whether the end token was generated. If not, the sequence was truncated at `max_tokens`.
    pub is_finished: bool,
    /// The terms of `log_probability`.
    pub token_log_probabilities: Vec<f32>,
    /// The attention of `tokens` to the prompt's source, averaged over the alignment layers. It is
    /// `None` unless the request needs it, the sequence is finished and the decoder has attention.
    pub attention: Option<AttentionMatrix>,
}

impl Hypothesis {
    /// Appends `token`, or finishes the sequence if it is the end token.
    pub(super) fn push_token(&mut self, token: TokenId, log_probability: f32) {
        self.log_probability += log_probability;
        self.token_log_probabilities.push(log_probability);
        self.is_finished = token == TokenId::END;
        self.tokens.extend((!self.is_finished).then_some(token));
    }
}

/// Called after each step with a request's index and the tokens of its best hypothesis so far.
pub type Observer<'a> = &'a mut dyn FnMut(usize, &[TokenId]);

impl PromptLayout {
    /// Builds the prompt that translates `text`, with an empty prefix and no context.
    pub fn build_prompt(
        self,
        source_tag: TokenId,
        target_tag: TokenId,
        text: &[TokenId],
    ) -> Prompt {
        const END: TokenId = TokenId::END;
        let (source, start) = match self {
            Self::M2m100 => ([&[source_tag], text, &[END]].concat(), vec![END, target_tag]),
            Self::Small100 => ([&[target_tag], text, &[END]].concat(), vec![END]),
            Self::NllbLegacy => ([text, &[END, source_tag]].concat(), vec![END, target_tag]),
        };
        Prompt { source, start, ..Prompt::default() }
    }

    /// Returns the index of the text's first token in [`Prompt::source`].
    pub fn get_text_offset(self) -> usize {
        usize::from(self != Self::NllbLegacy)
    }
}

impl Request {
    pub(super) fn list_prompts(&self) -> impl Iterator<Item = &Prompt> {
        [&self.prompt].into_iter().chain(&self.contrast)
    }
}

impl Prompt {
    pub(super) fn forced_tokens(&self) -> impl Iterator<Item = TokenId> {
        self.start.iter().chain(&self.prefix).copied()
    }

    pub(super) fn forced_length(&self) -> usize {
        self.start.len() + self.prefix.len()
    }

    pub(super) fn validate(&self, target_length: usize) -> SearchResult<()> {
        let (source_length, start_length) = (self.source.len(), self.start.len());
        if source_length == 0 || start_length == 0 {
            return Err(InvalidRequest::EmptyPrompt { source_length, start_length }.into());
        }
        match source_length.max(self.forced_length().saturating_add(target_length)) {
            ..=MAX_SEQUENCE_TOKENS => Ok(()),
            length => Err(SearchError::SequenceTooLong(length)),
        }
    }
}

/// Encodes `prompts`, and starts a batch with one empty row for each.
pub(super) fn start_batch<'a>(
    decoder: &mut dyn EncoderDecoder,
    prompts: impl IntoIterator<Item = &'a Prompt>,
    interrupt: &Interrupt,
) -> SearchResult<()> {
    let prompts = Vec::from_iter(prompts);
    let sentences = prompts.iter().flat_map(|prompt| prompt.context.iter().chain([&prompt.source]));
    let sentences: Vec<&[TokenId]> = sentences.map(Vec::as_slice).collect();
    if prompts.iter().all(|prompt| prompt.context.is_empty()) {
        return decoder.encode(&sentences, interrupt);
    }
    let outputs = decoder.compute_encoder_output(&sentences, interrupt)?;
    check_result_count("compute_encoder_output", sentences.len(), outputs.len())?;
    let mut outputs = outputs.into_iter();
    let sources = prompts.iter().filter_map(|prompt| {
        let context = outputs.by_ref().take(prompt.context.len()).collect();
        let encoder_output = outputs.next()?;
        Some(EncodedSource { tokens: prompt.source.clone(), encoder_output, context })
    });
    decoder.start_from_encoder_output(&Vec::from_iter(sources), interrupt)
}
