//! The fraction of encoder self-attention that stays within the current sentence.

use std::iter::zip;

use sidetalk::internal::context::build_window;
use sidetalk::internal::format::ContextLayout;
use sidetalk::{Interrupt, Language, Model, Worker};

use crate::contrastive::ContrastiveGroup;
use crate::raw::{RawTranslationError, tokenize_context};

/// The percentage of the current sentence's attention weight that falls on its own tokens, which
/// include the language tag and the end-of-sequence token.
#[derive(Clone, Debug, PartialEq)]
pub struct AttentionStatistics {
    /// The number of groups with context. Each has equal weight.
    pub group_count: usize,
    /// The mean over tokens and heads, for each layer.
    pub layer_percentages: Vec<f64>,
    /// The percentage that uniform attention would give.
    pub uniform_percentage: f64,
}

impl AttentionStatistics {
    /// Returns `None` if `layout` adds source context to none of the `groups`.
    pub fn measure<'a>(
        model: &Model,
        worker: &mut Worker,
        layout: ContextLayout,
        [from, to]: [Language; 2],
        groups: impl IntoIterator<Item = &'a ContrastiveGroup>,
    ) -> Result<Option<Self>, RawTranslationError> {
        let empty_source = model.build_prompt(from, to, &[])?.source;
        let (mut group_count, mut uniform_sum) = (0, 0.0);
        let mut layer_sums = vec![0.0; model.info().config.encoder.layer_count];
        for ContrastiveGroup { context, source, .. } in groups {
            let pieces = model.tokenizer().encode(source);
            let window = build_window(layout, &tokenize_context(model, context), &pieces);
            let context_length = window.source.len() - pieces.len();
            if context_length == 0 {
                continue;
            }
            let source = model.build_windowed_prompt(from, to, window)?.source;
            // The window starts after the prefix that all sources have in common.
            let start = zip(&source, &empty_source).take_while(|pair| pair.0 == pair.1).count();
            let (range, interrupt) = (start..start + context_length, Interrupt::default());
            let fractions =
                worker.measure_current_sentence_attention(&source, range, &interrupt)?;
            zip(&mut layer_sums, fractions).for_each(|(sum, fraction)| *sum += f64::from(fraction));
            uniform_sum += 1.0 - context_length as f64 / source.len() as f64;
            group_count += 1;
        }
        let to_percentage = |sum: f64| 100.0 * sum / group_count as f64;
        let layer_percentages = layer_sums.into_iter().map(to_percentage).collect();
        let uniform_percentage = to_percentage(uniform_sum);
        Ok((group_count > 0).then_some(Self { group_count, layer_percentages, uniform_percentage }))
    }

    /// Returns the mean of `layer_percentages`.
    pub fn compute_mean(&self) -> f64 {
        self.layer_percentages.iter().sum::<f64>() / self.layer_percentages.len() as f64
    }
}
