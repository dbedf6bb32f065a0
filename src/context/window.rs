//! Arranges tokenized context and a source sentence in a model's context layout.

use crate::TokenId;
use crate::format::ContextLayout;

/// A previous turn or sentence, tokenized in both languages.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TokenizedPair {
    /// The tokens in the source language.
    pub source: Vec<TokenId>,
    /// The tokens in the target language.
    pub target: Vec<TokenId>,
    /// Whether `target` is the original and `source` its translation.
    pub written_in_target: bool,
}

/// A source sentence with its context, without language tags or end tokens.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Window {
    /// The encoder input.
    pub source: Vec<TokenId>,
    /// The forced decoder prefix.
    pub prefix: Vec<TokenId>,
    /// The segments that a multi-encoder encodes separately, oldest first.
    pub context: Vec<ContextSegment>,
    /// The number of context pairs that fit.
    pub turn_count: usize,
}

/// One side of a [`TokenizedPair`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContextSegment {
    /// The segment's tokens.
    pub tokens: Vec<TokenId>,
    /// Whether `tokens` are in the target language.
    pub is_target_language: bool,
}

/// Prepends to `source` the newest pairs of `context` (oldest first) that fit within the turn and
/// token limits of `layout`.
pub fn build_window(
    layout: ContextLayout,
    context: &[TokenizedPair],
    source: &[TokenId],
) -> Window {
    let separator = layout.separator();
    let mut lengths = [0; 2];
    let fits_limit = |pair: &&TokenizedPair| {
        for (length, tokens) in lengths.iter_mut().zip(select_inputs(layout, pair)) {
            *length += tokens.len() + usize::from(separator.is_some());
        }
        lengths.iter().all(|&length| length <= layout.max_tokens())
    };
    let turn_count = context.iter().rev().take(layout.max_turns()).take_while(fits_limit).count();

    let mut window = Window { turn_count, ..Window::default() };
    for pair in &context[context.len() - turn_count..] {
        let [encoder_input, decoder_prefix] = select_inputs(layout, pair);
        if let ContextLayout::MultiEncoder { .. } = layout {
            let is_target_language = encodes_target_side(layout, pair);
            window
                .context
                .push(ContextSegment { tokens: encoder_input.into(), is_target_language });
        } else {
            window.source.extend(encoder_input.iter().chain(&separator));
        }
        if layout.forces_target() {
            window.prefix.extend(decoder_prefix.iter().chain(&separator));
        }
    }
    window.source.extend(source);
    window
}

/// Returns the encoder input and the decoder prefix that `pair` contributes.
fn select_inputs(layout: ContextLayout, pair: &TokenizedPair) -> [&[TokenId]; 2] {
    [
        if encodes_target_side(layout, pair) { &pair.target } else { &pair.source },
        if layout.forces_target() { &pair.target } else { &[] },
    ]
}

fn encodes_target_side(layout: ContextLayout, pair: &TokenizedPair) -> bool {
    match layout {
        ContextLayout::KToOne { untranslated, .. }
        | ContextLayout::MultiEncoder { untranslated, .. } => {
            untranslated && pair.written_in_target
        }
        ContextLayout::Sentence | ContextLayout::KToK { .. } => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn to_tokens(ids: &[u32]) -> Vec<TokenId> {
        ids.iter().copied().map(TokenId).collect()
    }

    /// Three pairs. The second was written in the target language.
    fn create_context(second_target: &[u32]) -> [TokenizedPair; 3] {
        [(10, &[20][..]), (11, second_target), (12, &[22])].map(|(source, target)| TokenizedPair {
            source: to_tokens(&[source]),
            target: to_tokens(target),
            written_in_target: source == 11,
        })
    }

    fn create_k_to_k(turns: usize) -> ContextLayout {
        ContextLayout::KToK { separator: TokenId(9), turns, tokens: 96, selective: false }
    }

    #[test]
    fn each_layout_arranges_newest_turns() {
        let separator = TokenId(9);
        let k_to_one =
            |untranslated| ContextLayout::KToOne { separator, turns: 2, tokens: 96, untranslated };
        let cases: [(ContextLayout, &[u32], &[u32]); 4] = [
            (ContextLayout::Sentence, &[11, 12, 13], &[21, 22]),
            (k_to_one(false), &[11, 9, 12, 9, 13], &[]),
            (k_to_one(true), &[21, 9, 12, 9, 13], &[]),
            (create_k_to_k(1), &[12, 9, 13], &[22, 9]),
        ];
        for (layout, source, prefix) in cases {
            let window = build_window(layout, &create_context(&[21]), &[TokenId(13)]);
            assert_eq!([window.source, window.prefix], [source, prefix].map(to_tokens));
        }
    }

    #[test]
    fn window_stops_at_turn_over_token_limit() {
        let window = build_window(create_k_to_k(3), &create_context(&[21; 96]), &[TokenId(13)]);
        assert_eq!(window.turn_count, 1);
    }
}
