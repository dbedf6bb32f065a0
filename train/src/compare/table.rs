//! Computes metrics from model outputs, and formats them as Markdown.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::zip;

use sidetalk::Language;
use sidetalk_eval::corpus::Dialogue;
use sidetalk_eval::formality::FormalityResults;
use sidetalk_eval::metrics::{
    Metric, NgramStatistics, compute_accuracy, run_mcnemar_test, run_randomization_test,
};

use super::measure::{EvaluationData, ModelOutputs};
use crate::markdown::format_markdown;

const CONTRASTIVE: &str = "Contrastive";
const OTHER_CONTEXT: &str = "other context";

/// A metric, with the per-item results that its significance test needs.
enum Score {
    Bleu(Metric, Vec<NgramStatistics>),
    Accuracy(Vec<bool>),
    Scalar(f64),
}

/// The scores of one model.
#[derive(Default)]
pub struct Column {
    pub name: String,
    scores: BTreeMap<String, Score>,
    /// For each control condition, the metric of the same model that it is tested against.
    controls: BTreeMap<String, String>,
}

impl Score {
    fn compute_value(&self) -> f64 {
        match self {
            Self::Bleu(metric, segments) => metric.compute_score(&segments.iter().copied().sum()),
            Self::Accuracy(correct) => compute_accuracy(correct),
            Self::Scalar(value) => *value,
        }
    }

    /// Returns the p-value of the difference from `other`, if the metric has a significance test.
    fn compute_p_value(&self, other: &Self) -> Option<f64> {
        match (self, other) {
            (Self::Bleu(metric, left), Self::Bleu(_, right)) => {
                let segments = Vec::from_iter(zip(left, right).map(|(&a, &b)| [a, b]));
                Some(run_randomization_test(*metric, &segments))
            }
            (Self::Accuracy(left), Self::Accuracy(right)) => {
                Some(run_mcnemar_test(zip(left.iter().copied(), right.iter().copied())))
            }
            _ => None,
        }
    }
}

impl Column {
    pub fn new(name: &str, data: &EvaluationData, outputs: ModelOutputs) -> Self {
        let mut column = Self { name: name.to_owned(), ..Self::default() };
        for (direction, score) in measure_bleu(&data.dialogues, &outputs.translations) {
            column.scores.insert(format_bleu_name(direction), score);
        }
        let doubled_turns = ("twice the turns", &outputs.with_doubled_turns);
        for (control, texts) in [(OTHER_CONTEXT, &outputs.with_other_context), doubled_turns] {
            for (direction, score) in measure_bleu(&data.dialogues, texts) {
                column.add_control(&format_bleu_name(direction), control, score);
            }
        }
        let masked = measure_bleu(&data.masked, &outputs.masked).into_iter();
        for (direction, score) in masked.filter(|([from, _], _)| data.is_masked(*from)) {
            let name = format_bleu_name(direction);
            column.scores.insert(format!("{name}, masked sample"), score);
        }
        if let Some(set) = &data.contrastive {
            let categories = set.compute_accuracy_by_category(&outputs.contrastive);
            column.scores.insert(CONTRASTIVE.to_owned(), Score::Accuracy(outputs.contrastive));
            for (category, accuracy) in categories {
                column.add_metric(&format!("{CONTRASTIVE}, {category}"), accuracy);
            }
        }
        if !outputs.contrastive_with_other_context.is_empty() {
            let score = Score::Accuracy(outputs.contrastive_with_other_context);
            column.add_control(CONTRASTIVE, OTHER_CONTEXT, score);
        }
        if !data.register.is_empty() {
            let correct = FormalityResults::new(&data.register, &outputs.register).correct;
            column.scores.insert("Register".to_owned(), Score::Accuracy(correct));
        }
        column
    }

    /// Adds a metric that has no significance test.
    pub fn add_metric(&mut self, name: &str, value: f64) {
        self.scores.insert(name.to_owned(), Score::Scalar(value));
    }

    fn add_control(&mut self, metric_name: &str, control: &str, score: Score) {
        self.controls.insert(format!("{metric_name}, {control}"), metric_name.to_owned());
        self.scores.insert(format!("{metric_name}, {control}"), score);
    }

    fn format_cell(&self, name: &str, baseline: &Self) -> String {
        let Some(score) = self.scores.get(name) else { return String::new() };
        let other = match self.controls.get(name) {
            Some(metric_name) => self.scores.get(metric_name),
            None => baseline.scores.get(name).filter(|_| self.name != baseline.name),
        };
        match (score.compute_value(), other.and_then(|other| score.compute_p_value(other))) {
            (value, Some(..0.001)) => format!("{value:.1} (p < 0.001)"),
            (value, Some(p_value)) => format!("{value:.1} (p = {p_value:.3})"),
            (value, None) => format!("{value:.1}"),
        }
    }
}

fn format_bleu_name([from, to]: [Language; 2]) -> String {
    format!("BLEU {from}-{to}")
}

/// Returns the BLEU of each translation direction.
fn measure_bleu(dialogues: &[Dialogue], translations: &[String]) -> Vec<([Language; 2], Score)> {
    let mut directions: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (turn, text) in zip(dialogues.iter().flat_map(|dialogue| &dialogue.turns), translations) {
        let statistics = Metric::bleu(turn.to).count_ngrams(text, &turn.target);
        directions.entry((turn.from, turn.to)).or_default().push(statistics);
    }
    let scores = directions.into_iter();
    scores.map(|((from, to), counts)| ([from, to], Score::Bleu(Metric::bleu(to), counts))).collect()
}

/// Formats a table with one row per metric and one column per model.
pub fn format_results(columns: &[Column], baseline: &Column) -> String {
    let names = BTreeSet::from_iter(columns.iter().flat_map(|column| column.scores.keys()));
    let rows = names.into_iter().map(|name| {
        let cells = columns.iter().map(|column| column.format_cell(name, baseline));
        [name.clone()].into_iter().chain(cells).collect()
    });
    let header = [""].into_iter().chain(columns.iter().map(|column| &*column.name));
    format!(
        "{}\nEach p is against {}; that of other context or twice the turns is against the same \
         model's usual figure.\n",
        format_markdown(&Vec::from_iter(header), rows),
        baseline.name
    )
}
