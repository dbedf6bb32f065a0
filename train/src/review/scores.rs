//! BLEU through the chat layer, for each corpus and direction.

use std::collections::BTreeMap;
use std::iter::zip;

use sidetalk::context::Policy;
use sidetalk::{Language, TranslationOptions, Translator};
use sidetalk_eval::metrics::Metric;

use crate::error::Result;
use crate::inference::{BATCH_SIZE, split_into_sections, translate_sections};
use crate::recipe::Corpora;

/// A smaller difference in BLEU is treated as noise.
const TOLERANCE: f64 = 0.5;

/// Keyed by the corpus name and the `[source, target]` languages.
pub type Scores = BTreeMap<(String, [Language; 2]), f64>;

#[derive(Default)]
pub struct ModelScores {
    pub without_context: Scores,
    pub with_context: Scores,
}

impl ModelScores {
    pub fn compute(translator: &mut Translator, corpora: &Corpora) -> Result<Self> {
        Ok(Self {
            without_context: compute_scores(translator, corpora, Policy::None)?,
            with_context: compute_scores(translator, corpora, Policy::Both)?,
        })
    }
}

pub fn is_worse(score: f64, baseline: f64) -> bool {
    score < baseline - TOLERANCE
}

/// Omits the dialogues with a language that the model does not support.
pub fn compute_scores(
    translator: &mut Translator,
    corpora: &Corpora,
    context: Policy,
) -> Result<Scores> {
    let options = TranslationOptions { context, force_context: true, ..Default::default() };
    let model = translator.model().clone();
    let is_supported = |language| model.resolve_language(language).is_ok();
    let mut statistics: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (name, dialogues) in corpora {
        let mut sections = split_into_sections(dialogues);
        sections.retain(|turns| {
            turns.iter().all(|turn| is_supported(turn.from) && is_supported(turn.to))
        });
        for batch in sections.chunks(BATCH_SIZE) {
            let translations = translate_sections(translator, &options, batch)?;
            for (turn, translation) in zip(batch.iter().copied().flatten(), translations.concat()) {
                let counts = Metric::bleu(turn.to).count_ngrams(&translation.text, &turn.target);
                statistics.entry((name.clone(), [turn.from, turn.to])).or_default().push(counts);
            }
        }
    }
    let scores = statistics.into_iter().map(|((name, [from, to]), counts)| {
        ((name, [from, to]), Metric::bleu(to).compute_score(&counts.into_iter().sum()))
    });
    Ok(scores.collect())
}
