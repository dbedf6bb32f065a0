//! Language detection accuracy on customer-support chats. `Conversation::restore` runs the same
//! detection as translation, over all languages and without a model.

use sidetalk::{Conversation, Message};
use sidetalk_eval::metrics::compute_accuracy;

use crate::evaluation::Evaluation;
use crate::evaluation::Target::{self, AtLeast};

/// The minimum word count of a message in which a language switch must be detected.
const MIN_SWITCH_WORDS: usize = 6;

pub fn measure_language_detection(evaluation: &mut Evaluation) -> anyhow::Result<()> {
    let (mut all_results, mut switch_results) = (Vec::new(), Vec::new());
    for code in ["de", "fr", "ko", "nl", "pt"] {
        let mut results = Vec::new();
        for dialogue in evaluation.datasets.read_wmt_chat(code)? {
            let mut conversation = Conversation::new();
            for (index, turn) in dialogue.turns.iter().enumerate() {
                let message = Message::new(index.to_string(), &turn.speaker, &turn.source);
                let mut switched = conversation.clone();
                let detected = conversation.restore(&message, turn.to, &turn.target, &[])?;
                results.push(detected == Some(turn.from.primary()));
                // Simulate a language switch: the speaker sends the translation instead.
                if turn.target.split(' ').count() >= MIN_SWITCH_WORDS
                    && switched.get_speaker_language(&message.speaker) == Some(turn.from.primary())
                {
                    let message = Message { text: turn.target.clone(), ..message };
                    let detected = switched.restore(&message, turn.to, &turn.target, &[])?;
                    switch_results.push(detected == Some(turn.to.primary()));
                }
            }
        }
        let label = format!("Language, en-{code}: % right, of {}", results.len());
        evaluation.report_metric(&label, compute_accuracy(&results), Target::None);
        all_results.extend(results);
    }
    let label = format!("Language, all: % right, of {}", all_results.len());
    evaluation.report_metric(&label, compute_accuracy(&all_results), AtLeast(97.0));
    let label = format!("Language: % of {} switches followed at once", switch_results.len());
    evaluation.report_metric(&label, compute_accuracy(&switch_results), AtLeast(97.0));
    Ok(())
}
