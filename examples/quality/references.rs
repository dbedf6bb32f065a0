//! The chat pipeline and its checks on human translations, in every language of the corpora.

use sidetalk::Warning;
use sidetalk::internal::text::{check_message, find_number_ranges, is_unspaced};
use sidetalk_eval::corpus::Turn;
use sidetalk_eval::metrics::compute_accuracy;
use sidetalk_eval::reference::{ReferenceResult, ReferenceTranslator};

use crate::evaluation::Evaluation;
use crate::evaluation::Target::{self, AtLeast, AtMost};

/// Measures how often the pipeline changes or flags a correct translation.
pub fn measure_damage(evaluation: &mut Evaluation) -> anyhow::Result<()> {
    let mut translator = ReferenceTranslator::new(&evaluation.datasets.load_reference_model()?);
    let corpora = evaluation.datasets.read_reference_corpora()?;
    let mut all_results = Vec::new();
    for corpus in &corpora {
        let results = translator.translate_dialogues(&corpus.dialogues)?;
        let name =
            format!("{}, {} of {} turns", corpus.name, results.len(), corpus.list_turns().count());
        let [changed, changed_words, flagged] = compute_rates(&results);
        evaluation.report_goal(&format!("{name}: % changed"), changed, AtMost(0.5));
        evaluation.report_goal(
            &format!("{name}: % with changed words"),
            changed_words,
            Target::None,
        );
        evaluation.report_goal(&format!("{name}: % with a warning"), flagged, AtMost(4.0));
        all_results.extend(results);
    }
    let [changed, changed_words, flagged] = compute_rates(&all_results);
    evaluation.report_goal("All references: % changed", changed, AtMost(0.5));
    evaluation.report_metric("All references: % with changed words", changed_words, AtMost(1.0));
    evaluation.report_metric("All references: % with a warning", flagged, AtMost(2.0));
    let count = all_results.iter().filter(|result| result.has_changed_digits).count();
    evaluation.report_goal("All references: with changed digits", count as f64, AtMost(0.0));
    Ok(())
}

/// Returns the percentages of `results` that are changed, have changed words, and have a warning.
fn compute_rates(results: &[ReferenceResult<'_>]) -> [f64; 3] {
    let predicates: [fn(&ReferenceResult<'_>) -> bool; 3] = [
        |result| result.is_changed,
        |result| result.has_changed_words,
        |result| !result.warnings.is_empty(),
    ];
    predicates.map(|predicate| compute_accuracy(&Vec::from_iter(results.iter().map(predicate))))
}

/// Appends a zero to the reference's first integer that the source has too.
fn multiply_number(Turn { source, target, .. }: &Turn) -> Option<String> {
    let range = find_number_ranges(target).find(|range| {
        let number = &target[range.clone()];
        number.parse::<u64>().is_ok_and(|value| value > 0) && source.contains(number)
    })?;
    Some([&target[..range.end], "0", &target[range.end..]].concat())
}

/// Keeps the first half of the words or, in a script without spaces, of the characters.
fn remove_second_half(Turn { target, .. }: &Turn) -> Option<String> {
    let separator = if target.contains(is_unspaced) { "" } else { " " };
    let parts = Vec::from_iter(target.split(separator));
    Some(parts[..parts.len() / 2].join(separator))
}

/// Measures how often `eval checks` flags a corrupted FLORES reference.
pub fn measure_corruptions(evaluation: &mut Evaluation) -> anyhow::Result<()> {
    type Corruption = fn(&Turn) -> Option<String>;
    let corruptions: [(&str, Corruption, Warning, f64); 3] = [
        ("A number times ten", multiply_number, Warning::ChangedNumber, 97.0),
        ("Second half cut off", remove_second_half, Warning::Omission, 90.0),
        ("Left untranslated", |turn| Some(turn.source.clone()), Warning::WrongLanguage, 97.0),
    ];
    let mut corpora = evaluation.datasets.read_reference_corpora()?;
    corpora.retain(|corpus| corpus.name.starts_with("flores"));
    for (name, corrupt, warning, min_recall) in corruptions {
        let is_flagged = |turn: &Turn| {
            Some(
                check_message(&turn.source, turn.from, &corrupt(turn)?, turn.to).contains(&warning),
            )
        };
        let results = Vec::from_iter(
            corpora.iter().map(|corpus| Vec::from_iter(corpus.list_turns().filter_map(is_flagged))),
        );
        let label = format!("{name}: % flagged, of {}", results.concat().len());
        evaluation.report_metric(&label, compute_accuracy(&results.concat()), AtLeast(min_recall));
        let recalls = results.iter().map(|results| compute_accuracy(results)).zip(&corpora);
        if let Some((recall, corpus)) = recalls.min_by(|left, right| left.0.total_cmp(&right.0)) {
            evaluation.report_metric(
                &format!("{name}: lowest %, in {}", corpus.name),
                recall,
                Target::None,
            );
        }
    }
    Ok(())
}
