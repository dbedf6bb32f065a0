//! The output layer and the loss.

use std::iter::zip;

use fastrand::Rng;
use rayon::prelude::*;

use super::example::Example;
use super::parameters::{Gradients, Model};
use super::pass::{DropoutConfig, ForwardPass};
use super::plans::AttentionPlans;
use super::tape::{GradientBuffers, Tape, Value, accumulate_gradient};
use crate::kernels::Operand::{Plain, Transposed};
use crate::kernels::{Kernels, Label, Prediction, Result};

/// The maximum number of logits in memory at once: 523 rows with M2M100's vocabulary.
const MAX_LOGITS: usize = 1 << 26;
/// Each concurrent batch has its own gradient buffers. This limits their total number of values.
const MAX_CONCURRENT_GRADIENTS: usize = 1 << 28;

/// The loss and regularization settings.
#[derive(Clone, Copy, Debug, Default)]
pub struct Objective {
    /// The fraction of each label's probability that is spread uniformly over the vocabulary.
    pub label_smoothing: f32,
    /// The loss weight of a target context token. Translation tokens have weight 1.
    pub context_discount: f32,
    /// The dropout rate of each sublayer's output.
    pub dropout: f32,
    /// The probability of skipping a layer (LayerDrop).
    pub layer_drop: f32,
}

impl<K: Kernels> Model<K> {
    /// Returns the log-probability of each translation, with its end token but without context.
    pub fn score_examples(&self, examples: &[Example]) -> Result<Vec<f32>> {
        let plans = AttentionPlans::new(&self.kernels, examples)?;
        let no_dropout = DropoutConfig { dropout: 0.0, layer_drop: 0.0, rng: Rng::with_seed(0) };
        let (states, _) = self.run_forward(examples, &plans, no_dropout)?;
        let labels = collect_labels(examples, [0.0, 1.0]);
        let predictions = self.run_output_layer(&states, &labels, 0.0, None)?;
        let mut scores = predictions.iter().map(|prediction| prediction.label_score);
        let counts = examples.iter().map(Example::translation_label_count);
        Ok(counts.map(|count| scores.by_ref().take(count).sum()).collect())
    }

    /// Returns the mean loss per predicted token over all `batches`, and its gradients.
    pub fn compute_gradients(
        &self,
        batches: &[Vec<Example>],
        objective: Objective,
        rng: &mut Rng,
    ) -> Result<(f32, Gradients<K>)> {
        let label_count: usize = batches.iter().flatten().map(Example::label_count).sum();
        let scale = (label_count as f32).recip();
        let batches: Vec<_> = batches.iter().map(|batch| (batch, rng.fork())).collect();
        // Each worker sums a fixed range of batches, so that results are bit-for-bit reproducible.
        let max_workers = MAX_CONCURRENT_GRADIENTS / self.count_trainable_values();
        let worker_count = self.kernels.max_concurrent_batches().min(max_workers).max(1);
        let results = batches.par_chunks(batches.len().div_ceil(worker_count)).map(|batches| {
            let (mut loss, mut gradients) = (0.0, vec![None; self.parameters.len()]);
            for (batch, rng) in batches {
                loss += self.backpropagate_batch(batch, objective, scale, rng, &mut gradients)?;
            }
            Ok((loss, gradients))
        });
        let (mut loss, mut sums) = (0.0, vec![None; self.parameters.len()]);
        for (partial_loss, gradients) in results.collect::<Result<Vec<_>>>()? {
            loss += partial_loss;
            for (sum, gradient) in zip(&mut sums, gradients) {
                let Some(gradient) = gradient else { continue };
                accumulate_gradient(&self.kernels, sum, gradient)?;
            }
        }
        Ok((loss, sums))
    }

    fn count_trainable_values(&self) -> usize {
        let trainable = self.parameters.iter().filter(|parameter| parameter.trainable);
        trainable.map(|parameter| parameter.spec.row_count() * parameter.spec.column_count()).sum()
    }

    /// Returns the decoder output, and the tape of the operations that produced it.
    fn run_forward<'a>(
        &'a self,
        examples: &'a [Example],
        plans: &'a AttentionPlans<K>,
        dropout_config: DropoutConfig,
    ) -> Result<(Value<K>, Tape<'a, K>)> {
        let mut pass = ForwardPass::new(self, examples, plans, dropout_config);
        let network = &self.network;
        let mut caches = vec![None; network.decoder_layers.len()];
        let mut source = network.run_encoder(&mut pass)?;
        if let Some(module) = &network.context_module {
            source = pass.apply_context_module(module, &source.matrix)?;
        } else if plans.context.is_some() {
            candle_core::bail!("`context_sentences` must be empty without a context module")
        }
        network.fill_cross_attention_caches(&mut pass, &source, &mut caches)?;
        Ok((network.decode(&mut pass, &mut caches)?, pass.tape))
    }

    fn backpropagate_batch(
        &self,
        examples: &[Example],
        objective: Objective,
        scale: f32,
        rng: &Rng,
        gradients: &mut Gradients<K>,
    ) -> Result<f32> {
        let Objective { label_smoothing: smoothing, context_discount, dropout, layer_drop } =
            objective;
        let plans = AttentionPlans::new(&self.kernels, examples)?;
        let dropout_config = DropoutConfig { dropout, layer_drop, rng: rng.clone() };
        let (states, tape) = self.run_forward(examples, &plans, dropout_config)?;
        let labels = collect_labels(examples, [context_discount * scale, scale]);
        let mut buffers = tape.create_buffers(gradients);
        let predictions = self.run_output_layer(&states, &labels, smoothing, Some(&mut buffers))?;
        tape.backward(buffers)?;
        let losses =
            zip(labels, predictions).map(|((_, label), Prediction { label_score, mean_score })| {
                -label.weight * ((1.0 - smoothing) * label_score + smoothing * mean_score)
            });
        Ok(losses.sum())
    }

    /// Runs the output layer on the labeled rows of `states`. With `buffers`, the backward
    /// pass follows immediately, so that the logits need not be stored.
    fn run_output_layer(
        &self,
        states: &Value<K>,
        labels: &[(u32, Label)],
        smoothing: f32,
        mut buffers: Option<&mut GradientBuffers<K>>,
    ) -> Result<Vec<Prediction>> {
        let (kernels, index) = (&self.kernels, *self.network.output_layer());
        let embedding = &self.parameters[index].value;
        let vocabulary_size = self.config().vocabulary_size;
        let mut predictions = Vec::new();
        for chunk in labels.chunks(MAX_LOGITS / vocabulary_size) {
            let (rows, labels): (Vec<_>, Vec<_>) = chunk.iter().copied().unzip();
            let inputs = kernels.gather_rows(&states.matrix, &rows)?;
            let mut logits = kernels.create_zeros([rows.len(), vocabulary_size])?;
            kernels.accumulate_matmul(&mut logits, 1.0, Plain(&inputs), Transposed(embedding))?;
            predictions.extend(kernels.compute_cross_entropy(&mut logits, &labels, smoothing)?);
            if let Some(buffers) = &mut buffers {
                if let Some(sum) = buffers.parameter_mut(index)? {
                    kernels.accumulate_matmul(sum, 1.0, Transposed(&logits), Plain(&inputs))?;
                }
                let mut gradient = kernels.zeros_like(&inputs)?;
                kernels.accumulate_matmul(&mut gradient, 1.0, Plain(&logits), Plain(embedding))?;
                kernels.scatter_add(buffers.value_mut(states)?, &rows, &gradient, 1.0)?;
            }
        }
        Ok(predictions)
    }
}

/// Returns the decoder rows with a nonzero weight and their labels. `weights` holds the weight of
/// target context tokens and of translation tokens.
fn collect_labels(examples: &[Example], weights: [f32; 2]) -> Vec<(u32, Label)> {
    let labels = examples.iter().flat_map(|Example { target, context, .. }| {
        target.iter().enumerate().skip(1).map(move |(index, token)| {
            let weight = weights[usize::from(index >= context.end)];
            Label { token: token.0, weight: if index < context.start { 0.0 } else { weight } }
        })
    });
    (0..).zip(labels).filter(|(_, label)| label.weight > 0.0).collect()
}
