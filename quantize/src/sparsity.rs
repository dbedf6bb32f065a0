//! Measures the decoder's ReLU sparsity, and transposes the `fc2` matrices that gain from it.

use std::fmt;

use sidetalk::internal::format::{Matrix, TransposedMatrix};
use sidetalk::internal::search::{self, Constraints, DecoderInput, EncoderDecoder, Request};
use sidetalk::{Interrupt, Model, Worker, WorkerOptions};

use crate::Result;
use crate::approximate_output::build_prompts;

const SENTENCE_COUNT: usize = 8;
const MAX_TOKENS: usize = 12;

/// The sparsity of the decoder's feed-forward sublayers.
#[derive(Clone, Debug)]
pub struct SparsityCheck {
    /// Each layer's fraction of nonzero values after the ReLU, or NaN if it is not quantized.
    pub densities: Vec<f32>,
    /// The number of layers whose `fc2` is transposed, so that the CPU skips the zeros.
    pub transposed_count: usize,
}

impl SparsityCheck {
    /// Translates built-in sentences with `model`. Also returns the matrices to store transposed.
    pub(crate) fn measure(model: &Model) -> Result<(Self, Vec<TransposedMatrix>)> {
        let (densities, config) = (measure_densities(model)?, model.info().config);
        let mut matrices = Vec::new();
        for (layer, &density) in densities.iter().enumerate() {
            let name = format!("decoder.layers.{layer}.fc2.weight");
            let matrix = Matrix::load(
                model.file(),
                &name,
                config.hidden_size,
                config.decoder.feed_forward_size,
            )?;
            matrices.extend(matrix.transpose_if_faster(&name, density));
        }
        Ok((Self { densities, transposed_count: matrices.len() }, matrices))
    }
}

fn measure_densities(model: &Model) -> Result<Vec<f32>> {
    let options =
        WorkerOptions { threads: Some(rayon::current_num_threads()), ..WorkerOptions::default() };
    let (mut worker, interrupt) = (Worker::new(model, &options)?, Interrupt::default());
    let constraints = Constraints { max_tokens: MAX_TOKENS, ..Constraints::default() };
    let to_request =
        |prompt| Request { prompt, constraints: constraints.clone(), ..Request::default() };
    let requests = Vec::from_iter(build_prompts(model, SENTENCE_COUNT).into_iter().map(to_request));
    let hypotheses = search::generate(&mut worker, &requests, 1, &interrupt, &mut |_, _| {})?;
    let mut inputs = Vec::new();
    for (row, (request, best)) in requests.iter().zip(hypotheses.iter().flatten()).enumerate() {
        let tokens = request.prompt.start.iter().chain(&best.tokens);
        inputs.extend(tokens.map(|&token| DecoderInput { row, token }));
    }
    let sources = Vec::from_iter(requests.iter().map(|request| &request.prompt.source[..]));
    worker.encode(&sources, &interrupt)?;
    Ok(worker.measure_relu_densities(&inputs, &interrupt)?)
}

impl fmt::Display for SparsityCheck {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let percentages = self.densities.iter().map(|density| match density.is_nan() {
            true => "unmeasured".to_owned(),
            false => format!("{:.0}%", 100.0 * density),
        });
        write!(
            formatter,
            "Nonzero values after the decoder's ReLUs: {}; {} of {} layers skip the zeros",
            Vec::from_iter(percentages).join(" "),
            self.transposed_count,
            self.densities.len()
        )
    }
}
