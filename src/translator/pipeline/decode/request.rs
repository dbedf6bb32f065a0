//! The search requests for one attempt at a sentence.

use super::constraints::{DecodingHints, build_constraints};
use super::strategy::{DecodingStrategy, SearchMode, Steering};
use crate::context::selection::ContextEntry;
use crate::search::{DraftSource, Request};
use crate::text::sentences::bisect_at_clause;
use crate::translator::parameters::TranslationParameters;
use crate::translator::pipeline::segment::SourceSentence;
use crate::translator::pipeline::select_context::create_primer;
use crate::{Register, UnsupportedLanguage};

pub struct DecodingRequest {
    pub strategy: DecodingStrategy,
    /// One request for the sentence, or one for each of its halves or enclosures.
    pub parts: Vec<Request>,
    /// The number of tokens of each part's source text, without its context.
    pub source_token_counts: Vec<usize>,
    /// The primer and context entries that fit in the window, most relevant first.
    pub context: Vec<ContextEntry>,
}

impl DecodingRequest {
    pub fn new(
        parameters: TranslationParameters<'_>,
        sentence: &SourceSentence,
        hints: &DecodingHints,
        strategy: DecodingStrategy,
        context: &[ContextEntry],
    ) -> Result<Self, UnsupportedLanguage> {
        let parameters = TranslationParameters { from: sentence.language, ..parameters };
        let (selector, from) = (parameters.selector(), parameters.from);
        let steered_register =
            hints.required_register.filter(|_| strategy.steering > Steering::None);
        let primer = steered_register.and_then(|register| create_primer(parameters, register));
        let context = context.iter().filter(|_| strategy.uses_context).cloned();
        let mut context = Vec::from_iter(primer.into_iter().chain(context));

        let sources = sentence.prepared.list_parts(strategy.placeholders);
        let is_bisected =
            strategy.search == SearchMode::Bisected && !strategy.placeholders.separate_enclosures;
        let halves = bisect_at_clause(&sources[0]).filter(|_| is_bisected);
        let (mut parts, mut source_token_counts) = (Vec::new(), Vec::new());
        for text in halves.map_or_else(|| sources.iter().map(String::as_str).collect(), Vec::from) {
            let tokens = parameters.encode_text(text);
            let window = selector.build_window(&context, &tokens);
            context.truncate(window.turn_count);
            let contrast = match strategy.search {
                SearchMode::SourceContrastive => {
                    Some(parameters.build_prompt(selector.build_window(&context, &[]))?)
                }
                SearchMode::LanguageContrastive => {
                    Some(parameters.model.build_prompt(from, from, &tokens)?)
                }
                SearchMode::RegisterContrastive => {
                    let opposite = steered_register.map(Register::opposite);
                    let primer = opposite.and_then(|register| create_primer(parameters, register));
                    Some(
                        parameters
                            .build_prompt(selector.build_window(primer.as_slice(), &tokens))?,
                    )
                }
                _ => None,
            };
            let uses_draft = strategy.search == SearchMode::Default;
            let mut draft_sources = DraftSource::list_in_text(selector.tokenizer, &tokens);
            draft_sources.extend(hints.similar_translation.clone());
            source_token_counts.push(tokens.len());
            parts.push(Request {
                prompt: parameters.build_prompt(window)?,
                constraints: build_constraints(
                    parameters,
                    sentence,
                    hints,
                    strategy,
                    text,
                    tokens.len(),
                ),
                draft: if uses_draft { hints.draft.clone() } else { Vec::new() },
                draft_sources,
                contrast,
                needs_attention: true,
            });
        }
        Ok(Self { strategy, parts, source_token_counts, context })
    }

    /// Estimates the number of tokens that the request adds to the decoder's KV cache.
    pub fn estimate_cache_tokens(&self, beam_size: usize) -> usize {
        let estimate_part = |Request { prompt, constraints, contrast, .. }: &Request| {
            let sentence_length = prompt.source.len().saturating_sub(prompt.prefix.len());
            let output_length = (sentence_length + sentence_length / 4)
                .clamp(constraints.min_tokens, constraints.max_tokens);
            (prompt.source.len() + prompt.prefix.len() + beam_size * output_length)
                * (1 + usize::from(contrast.is_some()))
        };
        self.parts.iter().map(estimate_part).sum()
    }
}
