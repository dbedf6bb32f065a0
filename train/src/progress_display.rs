//! Terminal output for training events.

use std::time::Instant;

use indicatif::ProgressBar;
use sidetalk_terminal::{create_item_progress_bar, print_status};
use sidetalk_train::masking::MaskingEvent;
use sidetalk_train::network::MAX_SENTENCE_CHARACTERS as MAX_LENGTH;
use sidetalk_train::{DistillationEvent, Event};

/// Shows a progress bar if stderr is a terminal, and always prints one line per save.
pub struct ProgressDisplay {
    bar: ProgressBar,
    /// Start of the interval that `token_count` and `loss_sum` cover: the last non-step event.
    interval_start: Instant,
    token_count: usize,
    loss_sum: f64,
}

impl ProgressDisplay {
    pub fn new() -> Self {
        let bar = create_item_progress_bar("Reading the corpora", 0);
        Self { bar, interval_start: Instant::now(), token_count: 0, loss_sum: 0.0 }
    }

    /// Shows the start of a task that reports no progress count.
    pub fn start_task(&self, description: String) {
        self.set_progress(0, 0);
        self.print_line(description.clone());
        self.bar.set_message(description);
    }

    pub fn show_event(&mut self, event: Event) {
        match event {
            Event::Distillation(DistillationEvent::Translating { corpus, completed, total }) => {
                self.bar.set_message(format!("The teacher translates {corpus}"));
                self.set_progress(completed, total);
            }
            Event::Distillation(DistillationEvent::Filtered { corpus, accepted, total }) => {
                self.print_line(format!(
                    "{corpus}: {accepted} of {total} translations pass the checks"
                ));
            }
            Event::Masking(MaskingEvent::Scoring { completed, total }) => {
                self.bar.set_message("Scoring sentences");
                self.set_progress(completed, total);
            }
            Event::Masking(MaskingEvent::Masked { language, masked_count, word_count }) => {
                self.print_line(format!(
                    "Masked {masked_count} of {word_count} words in {language}"
                ));
            }
            Event::StageStarted { index, stages, step, mixture } => {
                let (number, count, steps) = (index + 1, stages.len(), stages[index].steps);
                self.print_line(format!("Stage {number} of {count}, from step {step} of {steps}"));
                for (stream, probability) in mixture.streams() {
                    let (name, count) = (stream.format_name(), stream.example_count());
                    let skipped = match stream.skipped_count {
                        0 => String::new(),
                        count => format!("; {count} over {MAX_LENGTH} characters are left out"),
                    };
                    let percent = 100.0 * probability;
                    self.print_line(format!("{percent:7.1}% {name}, {count} examples{skipped}"));
                }
                self.set_progress(step, steps);
                self.bar.reset_eta();
            }
            Event::StepCompleted { step, loss, token_count } => {
                self.token_count += token_count;
                self.loss_sum += f64::from(loss) * token_count as f64;
                self.bar.set_position(step as u64);
                return self.bar.set_message(self.format_summary());
            }
            Event::BaseValidated { validation_losses } => {
                self.print_line(format!("Step 0: the base{}", format_losses(validation_losses)));
            }
            Event::Saved { validation_losses } => {
                let (step, losses) = (self.bar.position(), format_losses(validation_losses));
                self.print_line(format!("Step {step}: {}{losses}", self.format_summary()));
            }
            Event::ReviewStarted => self.start_task("Evaluating the result".to_owned()),
        }
        (self.interval_start, self.token_count, self.loss_sum) = (Instant::now(), 0, 0.0);
    }

    fn set_progress(&self, completed: usize, total: usize) {
        self.bar.set_length(total as u64);
        self.bar.set_position(completed as u64);
    }

    fn format_summary(&self) -> String {
        let (count, seconds) =
            (self.token_count as f64, self.interval_start.elapsed().as_secs_f64());
        format!("loss {:.3}, {:.0} tokens/s", self.loss_sum / count, count / seconds)
    }

    fn print_line(&self, line: String) {
        self.bar.suspend(|| print_status(line));
    }
}

fn format_losses(losses: &[(String, f32)]) -> String {
    losses.iter().map(|(name, loss)| format!("; {name} {loss:.3}")).collect()
}
