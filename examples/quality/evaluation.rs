//! The state and helpers that all measurements share.

use sidetalk::{
    Conversation, Language, Message, Model, Translation, TranslationOptions, Translator,
};
use sidetalk_eval::corpus::{Dialogue, Turn};
use sidetalk_eval::metrics::Metric;

use crate::datasets::Datasets;

const BATCH_SIZE: usize = 32;

pub struct Evaluation {
    pub datasets: Datasets,
    pub translator: Translator,
    pub full_precision_model: Option<Model>,
    pub missed_target_count: usize,
}

pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    None,
}

impl Evaluation {
    /// Prints `value`, and fails the run if it misses `target`.
    pub fn report_metric(&mut self, label: &str, value: f64, target: Target) {
        self.missed_target_count += usize::from(!self.report_goal(label, value, target));
    }

    /// Prints `value`, and returns whether it meets `target`.
    pub fn report_goal(&self, label: &str, value: f64, target: Target) -> bool {
        let (target, is_met) = match target {
            Target::AtLeast(min) => (format!("at least {min:.2}"), value >= min),
            Target::AtMost(max) => (format!("at most {max:.2}"), value <= max),
            Target::None => (String::new(), true),
        };
        println!("{label:<72}{value:>9.2}  {target}{}", if is_met { "" } else { "  MISSED" });
        is_met
    }
}

pub fn build_message(id: String, speaker: &str, turn: &Turn) -> Message {
    Message { from: Some(turn.from), ..Message::new(id, speaker, &turn.source) }
}

/// Returns the translation of each turn. Each of `dialogues` is a separate conversation.
pub fn translate_dialogues(
    translator: &mut Translator,
    dialogues: &[Dialogue],
    options: &TranslationOptions,
) -> anyhow::Result<Vec<Translation>> {
    let mut outputs = Vec::new();
    for dialogue in dialogues {
        let mut conversation = Conversation::new();
        for (index, turn) in dialogue.turns.iter().enumerate() {
            let message = build_message(index.to_string(), &turn.speaker, turn);
            outputs.push(translator.translate(&mut conversation, &message, turn.to, options)?);
        }
    }
    Ok(outputs)
}

pub fn translate_texts(
    translator: &mut Translator,
    texts: &[impl AsRef<str>],
    [from, to]: [Language; 2],
    options: &TranslationOptions,
) -> anyhow::Result<Vec<String>> {
    let mut translations = Vec::new();
    for batch in texts.chunks(BATCH_SIZE) {
        let batch: Vec<&str> = batch.iter().map(AsRef::as_ref).collect();
        translations.extend(translator.translate_texts(&batch, from, to, options)?);
    }
    Ok(translations.into_iter().map(|translation| translation.text).collect())
}

pub fn compute_chrf(translations: &[impl AsRef<str>], references: &[impl AsRef<str>]) -> f64 {
    let references = references.iter().map(AsRef::as_ref);
    Metric::Chrf.score_corpus(translations.iter().map(AsRef::as_ref).zip(references))
}

pub fn to_percentage(count: usize, total: usize) -> f64 {
    100.0 * count as f64 / total as f64
}
