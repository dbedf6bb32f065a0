//! Progress events of a run.

use crate::data::Mixture;
use crate::distillation::DistillationEvent;
use crate::masking::MaskingEvent;
use crate::recipe::Stage;

pub enum Event<'a> {
    Distillation(DistillationEvent<'a>),
    Masking(MaskingEvent),
    /// `stages[index]` starts, or resumes after `step`, and trains on `mixture`.
    StageStarted {
        index: usize,
        stages: &'a [Stage],
        step: usize,
        mixture: &'a Mixture<'a>,
    },
    /// The name and loss of each validation stream, before the first step of fine-tuning.
    BaseValidated {
        validation_losses: &'a [(String, f32)],
    },
    /// Update number `step` of the stage is done. `loss` is the mean over `token_count` labels.
    StepCompleted {
        step: usize,
        loss: f32,
        token_count: usize,
    },
    /// The run was saved. `validation_losses` has the name and loss of each validation stream.
    Saved {
        validation_losses: &'a [(String, f32)],
    },
    /// Training is complete, and the comparison with the base starts.
    ReviewStarted,
}
