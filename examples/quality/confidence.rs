//! How well the confidence predicts a translation's chrF.

use std::iter::zip;

use sidetalk::{Translation, TranslationOptions};
use sidetalk_eval::corpus::Turn;
use sidetalk_eval::metrics::Metric;

use crate::evaluation::Target::{self, AtLeast};
use crate::evaluation::{Evaluation, to_percentage, translate_dialogues};

/// Compares the tenth of the turns with the lowest confidence with the other turns.
pub fn measure_confidence(evaluation: &mut Evaluation) -> anyhow::Result<()> {
    let mut corpora = evaluation.datasets.read_reference_corpora()?;
    corpora.retain(|corpus| corpus.name.ends_with("-de"));
    for corpus in corpora {
        let options = TranslationOptions::default();
        let outputs = translate_dialogues(&mut evaluation.translator, &corpus.dialogues, &options)?;
        let mut pairs = Vec::from_iter(zip(&outputs, corpus.list_turns()));
        pairs.sort_by(|(left, _), (right, _)| left.confidence.total_cmp(&right.confidence));
        let score_pairs = |pairs: &[(&Translation, &Turn)]| {
            Metric::Chrf
                .score_corpus(pairs.iter().map(|(output, turn)| (&*output.text, &*turn.target)))
        };
        let (lowest, rest) = pairs.split_at(pairs.len() / 10);
        let warning_count = outputs.iter().filter(|output| !output.warnings.is_empty()).count();
        for (label, value, target) in [
            ("chrF of the most confident nine tenths", score_pairs(rest), Target::None),
            (
                "chrF lost in the other tenth",
                score_pairs(rest) - score_pairs(lowest),
                AtLeast(15.0),
            ),
            (
                "% of turns with a warning",
                to_percentage(warning_count, outputs.len()),
                Target::None,
            ),
        ] {
            evaluation.report_goal(&format!("Confidence, {}: {label}", corpus.name), value, target);
        }
    }
    Ok(())
}
