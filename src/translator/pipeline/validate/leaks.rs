//! Detection of context that leaked into a hypothesis.

use crate::context::selection::ContextEntry;
use crate::format::ContextLayout;
use crate::text::checks::{LengthComparison, copies_context, copies_context_words};
use crate::translator::parameters::TranslationParameters;
use crate::translator::pipeline::decode::DecodingRequest;

pub fn copies_entry(entry: &ContextEntry, source: &str, output: &str) -> bool {
    copies_context([source, output], [&entry.source, &entry.target])
}

pub fn has_context_leak(
    parameters: TranslationParameters<'_>,
    DecodingRequest { strategy, context, .. }: &DecodingRequest,
    source: &str,
    output: &str,
) -> bool {
    let TranslationParameters { from, to, .. } = parameters;
    let copies_words = |entry: &ContextEntry| {
        copies_context_words([source, output], [&entry.source, &entry.target], to)
    };
    let fails_strict_checks = || {
        strategy.uses_context && !LengthComparison::new(source, from, output, to).is_typical()
            || context.iter().any(copies_words)
    };
    // The sentence layout has no separator between context and source, so it leaks more often.
    let is_strict = parameters.layout() == ContextLayout::Sentence && !context.is_empty();
    context.iter().any(|entry| copies_entry(entry, source, output))
        || is_strict && fails_strict_checks()
}
