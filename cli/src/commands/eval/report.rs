//! Evaluation metrics, printed as text or JSON.

use serde::{Serialize, Serializer};
use serde_json::Value;
use sidetalk::Language;
use sidetalk_eval::metrics::{Metric, compute_accuracy, run_mcnemar_test};

use crate::output::{print_json, print_line};

/// The named metrics of one translation direction, in output order.
pub struct Report(Vec<(String, Value)>);

impl Report {
    pub fn new(unit: &str, count: usize) -> Self {
        Self(vec![(unit.to_owned(), count.into())])
    }

    pub fn with_direction(self, from: Language, to: Language) -> Self {
        self.with_label("direction", &format!("{from}-{to}"))
    }

    /// Inserts a text field before the metrics.
    pub fn with_label(mut self, name: &str, text: &str) -> Self {
        self.0.insert(0, (name.to_owned(), text.into()));
        self
    }

    pub fn add_metric(&mut self, name: &str, value: impl Into<Value>) {
        self.0.push((name.to_owned(), value.into()));
    }

    /// Adds BLEU and chrF.
    pub fn add_scores(&mut self, to: Language, pairs: &[(&str, &str)]) {
        for (name, metric) in list_metrics(to) {
            self.add_metric(name, metric.score_corpus(pairs.iter().copied()));
        }
    }

    /// Adds the accuracy and, if `against` has another system's results, a McNemar test.
    pub fn add_accuracy(&mut self, correct: &[bool], against: Option<&[bool]>) {
        self.add_metric("accuracy", compute_accuracy(correct));
        if let Some(against) = against {
            self.add_metric("accuracy_against", compute_accuracy(against));
            let pairs = correct.iter().copied().zip(against.iter().copied());
            self.add_metric("accuracy_p", run_mcnemar_test(pairs));
        }
    }

    pub fn print_report(&self, json: bool) -> anyhow::Result<()> {
        if json {
            return print_json(self);
        }
        let fields = self.0.iter().map(|(name, value)| match (value, value.as_f64()) {
            (Value::String(text), _) => text.clone(),
            (_, Some(p_value)) if name.ends_with("_p") => format!("{name} {p_value:.4}"),
            (_, Some(score)) if value.is_f64() => format!("{name} {score:.2}"),
            _ => format!("{name} {value}"),
        });
        print_line(fields.collect::<Vec<_>>().join("  "))
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

/// Returns the metrics for the target language `to`, with their report keys.
pub fn list_metrics(to: Language) -> [(&'static str, Metric); 2] {
    [("bleu", Metric::bleu(to)), ("chrf", Metric::Chrf)]
}
