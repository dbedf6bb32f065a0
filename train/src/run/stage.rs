//! The training loop of one stage.

use super::event::Event;
use super::history::{LEARNING_RATE, TRAINING_LOSS, VALIDATION_LOSS};
use super::identity::RunIdentity;
use super::state::{RunState, StageState};
use super::store::RunStore;
use crate::checkpoint;
use crate::data::{Mixture, Stream};
use crate::error::{Result, TrainError};
use crate::kernels::Kernels;
use crate::network::{Example, Model};
use crate::optimizer::Optimizer;
use crate::recipe::Stage;
use crate::rng::{STEP_DOMAIN, create_rng};

/// The logged training loss is the mean over this many steps.
const LOG_INTERVAL_STEPS: usize = 10;

/// The stage at `state.stage_index`, with its model and data.
pub struct StageRun<'a, 'data, K: Kernels> {
    pub identity: &'a RunIdentity<'a>,
    pub store: &'a RunStore,
    pub model: &'a mut Model<K>,
    pub state: &'a mut RunState,
    pub mixture: Mixture<'data>,
    pub validation: Vec<Stream<'data>>,
    pub observer: &'a mut dyn FnMut(Event),
}

impl<K: Kernels> StageRun<'_, '_, K> {
    /// Runs the stage to completion, and advances `model` and `state` to the start of the next.
    pub fn run(mut self) -> Result<()> {
        let (index, step) = (self.state.stage_index, self.state.current_stage.steps);
        let stages = &self.identity.recipe.stages;
        let stage = &stages[index];
        let mut optimizer = Optimizer::new(self.model, stage.optimizer)?;
        if step > 0 {
            self.store.load_moments(self.model, &mut optimizer)?;
            self.mixture.seek(&self.state.current_stage.cursors);
        }
        (self.observer)(Event::StageStarted { index, stages, step, mixture: &self.mixture });
        let is_base = self.state.total_steps == 0 && self.identity.recipe.model.base.is_some();
        if is_base && !self.validation.is_empty() {
            let validation_losses = &self.run_validation(stage)?;
            (self.observer)(Event::BaseValidated { validation_losses });
        }

        let mut losses = Vec::new();
        while !self.is_finished(stage) {
            losses.push(self.run_step(stage, &mut optimizer)?);
            let (step, total_steps) = (self.state.current_stage.steps, self.state.total_steps);
            let should_save = step.is_multiple_of(stage.save_every) || step == stage.steps;
            if should_save || step.is_multiple_of(LOG_INTERVAL_STEPS) {
                let history = &mut self.state.history;
                history.record_value(TRAINING_LOSS, total_steps, compute_mean(losses.drain(..)));
                history.record_value(LEARNING_RATE, total_steps, stage.compute_learning_rate(step));
            }
            if should_save {
                let validation_losses = self.run_validation(stage)?;
                self.state.current_stage.cursors = self.mixture.cursors();
                self.save_checkpoint(&optimizer.moments)?;
                (self.observer)(Event::Saved { validation_losses: &validation_losses });
            }
        }

        self.store.load_average(self.model, self.state)?;
        self.state.stage_index += 1;
        self.state.current_stage = StageState::default();
        self.save_checkpoint(&[])
    }

    fn is_finished(&self, stage: &Stage) -> bool {
        let StageState { steps, stale_validation_count, .. } = self.state.current_stage;
        steps >= stage.steps || stage.patience.is_some_and(|limit| stale_validation_count >= limit)
    }

    fn run_step(&mut self, stage: &Stage, optimizer: &mut Optimizer<K>) -> Result<f32> {
        self.state.current_stage.steps += 1;
        self.state.total_steps += 1;
        let (step, total_steps) = (self.state.current_stage.steps, self.state.total_steps);
        let mut rng = create_rng(&[self.identity.recipe.seed, STEP_DOMAIN, total_steps as u64]);
        let batches = self.mixture.sample_batches(&mut rng);
        let objective = stage.build_objective();
        let (loss, gradients) = self.model.compute_gradients(&batches, objective, &mut rng)?;
        let config = stage.build_update_config(step);
        if !optimizer.update_parameters(self.model, gradients, config)? || !loss.is_finite() {
            return Err(TrainError::Diverged(step));
        }
        let token_count = batches.iter().flatten().map(Example::label_count).sum();
        (self.observer)(Event::StepCompleted { step, loss, token_count });
        Ok(loss)
    }

    /// Returns the mean loss per translation token of each validation stream. After the first step,
    /// saves a snapshot if their mean is among the `stage.average` lowest.
    fn run_validation(&mut self, stage: &Stage) -> Result<Vec<(String, f32)>> {
        let (mut losses, total_steps) = (Vec::new(), self.state.total_steps);
        for stream in &self.validation {
            let mut examples = stream.iter_clean_examples().peekable();
            let (mut score_sum, mut token_count) = (0.0, 0);
            while examples.peek().is_some() {
                let batch = Example::take_batch(&mut examples, stage.batch_tokens);
                let scores = self.model.score_examples(&batch)?;
                score_sum += scores.into_iter().map(f64::from).sum::<f64>();
                token_count += batch.iter().map(Example::translation_label_count).sum::<usize>();
            }
            let loss = (-score_sum / token_count as f64) as f32;
            if !loss.is_finite() {
                return Err(TrainError::Diverged(self.state.current_stage.steps));
            }
            let name = stream.format_name();
            self.state.history.record_value(&format!("validation/{name}"), total_steps, loss);
            losses.push((name, loss));
        }
        if !losses.is_empty() {
            let loss = compute_mean(losses.iter().map(|&(_, loss)| loss));
            self.state.history.record_value(VALIDATION_LOSS, total_steps, loss);
            let state = &mut self.state.current_stage;
            if state.steps > 0 && state.record_validation(loss, total_steps, stage.average) {
                self.store.save_snapshot(self.model, total_steps)?;
            }
        }
        Ok(losses)
    }

    /// Writes the checkpoint before the state, so the checkpoint is never older than the state.
    fn save_checkpoint(&mut self, moments: &[Vec<K::Matrix>]) -> Result<()> {
        checkpoint::write_model(&self.identity.recipe.output, self.model)?;
        self.state.identity = self.identity.serialize_started_stages(self.state);
        self.store.save_state(self.model, moments, self.state)
    }
}

fn compute_mean(values: impl ExactSizeIterator<Item = f32>) -> f32 {
    let count = values.len() as f32;
    values.sum::<f32>() / count
}
