//! The f32 reference network, which runs all samples as one batch.
//!
//! Each layer's weights are read just before use and dropped afterwards, so peak memory is the
//! embeddings plus one layer.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ops::Range;

use ndarray::prelude::*;
use ndarray::{ArcArray2, concatenate};
use rayon::prelude::*;
use sidetalk::TokenId;
use sidetalk::internal::network::{
    Attention, FeedForward, Loader, NORM_EPSILON, Network, Parameter, ParameterKind,
    PositionalEncoding, Stack, Sublayers, Weights,
};
use sidetalk_checkpoint::{Checkpoint, CheckpointError, Result};

use crate::algebra::matmul;
use crate::samples::Sample;

/// Receives an input matrix, and the name and weights of each linear layer that is applied to it.
pub type Observer<'a> = &'a mut dyn FnMut(ArrayView2<f32>, &[(&str, Array2<f32>)]);

type Matrix = ArcArray2<f32>;

/// Represents each weight by its layer name, so that loading is deferred.
struct LayerNames;

impl Weights for LayerNames {
    type Embedding = String;
    type Linear = String;
    type Norm = String;
    type Table = String;
}

impl Loader<Self> for LayerNames {
    type Error = Infallible;

    fn load_embedding(&mut self, name: &str, _: usize, _: usize) -> Result<String, Infallible> {
        Ok(name.to_owned())
    }

    fn load_linear(&mut self, name: &str, _: usize, _: usize) -> Result<String, Infallible> {
        Ok(name.to_owned())
    }

    fn load_norm(&mut self, name: &str, _: usize) -> Result<String, Infallible> {
        Ok(name.to_owned())
    }

    fn load_table(&mut self, name: &str, _: usize, _: usize) -> Result<String, Infallible> {
        Ok(name.to_owned())
    }
}

pub struct ReferenceNetwork<'a> {
    checkpoint: &'a Checkpoint,
    network: Network<LayerNames>,
    parameters: BTreeMap<String, Parameter>,
    tables: BTreeMap<String, Array2<f32>>,
}

impl<'a> ReferenceNetwork<'a> {
    pub fn new(checkpoint: &'a Checkpoint) -> Result<Self> {
        let Ok(network) = Network::load(checkpoint.config(), &mut LayerNames);
        let (mut parameters, mut tables) = (BTreeMap::new(), BTreeMap::new());
        for parameter in Parameter::list_all(checkpoint.config()) {
            if matches!(parameter.kind, ParameterKind::Embedding | ParameterKind::Table) {
                tables.insert(parameter.layer.clone(), checkpoint.read_matrix(&parameter)?);
            }
            parameters.insert(parameter.name(), parameter);
        }
        Ok(Self { checkpoint, network, parameters, tables })
    }

    /// Returns the decoder's hidden states: [`Sample::prediction_count`] rows per sample.
    pub fn run_forward(&self, samples: &[Sample], observer: Observer) -> Result<Array2<f32>> {
        let mut pass =
            ForwardPass { reference: self, samples, observer, positions: Array2::zeros((0, 0)) };
        let mut caches = vec![Matrix::zeros((0, 0)); self.network.decoder_layers.len()];
        self.network.encode(&mut pass, &mut caches)?;
        let states = self.network.decode(&mut pass, &mut caches)?;
        let ranges = compute_row_ranges(samples, Stack::Decoder).into_iter().zip(samples);
        let prediction_rows =
            ranges.flat_map(|(range, sample)| range.end - sample.prediction_count()..range.end);
        Ok(states.select(Axis(0), &Vec::from_iter(prediction_rows)))
    }

    pub fn get_table(&self, layer: &str) -> ArrayView2<'_, f32> {
        self.tables[layer].view()
    }

    pub fn compute_logits(&self, states: ArrayView2<f32>) -> Array2<f32> {
        states.dot(&self.get_table(self.network.output_layer()).t())
    }

    fn read_vector(&self, layer: &str, suffix: &str) -> Result<Array1<f32>> {
        Ok(self.checkpoint.read_tensor(&self.parameters[&format!("{layer}.{suffix}")])?.into())
    }
}

/// Returns the row range of each sample in the hidden states of `stack`.
fn compute_row_ranges(samples: &[Sample], stack: Stack) -> Vec<Range<usize>> {
    let mut end = 0;
    let lengths = samples.iter().map(|sample| sample.build_input_tokens(stack).len());
    let next_range = |length| {
        end += length;
        end - length..end
    };
    lengths.map(next_range).collect()
}

struct ForwardPass<'a, 'b> {
    reference: &'a ReferenceNetwork<'a>,
    samples: &'a [Sample],
    observer: Observer<'b>,
    positions: Array2<f32>,
}

impl ForwardPass<'_, '_> {
    fn apply_linear<const N: usize>(
        &mut self,
        input: &Matrix,
        layers: [&String; N],
    ) -> Result<[Array2<f32>; N]> {
        let (mut matrices, mut results) = (Vec::new(), layers.map(|_| Array2::zeros((0, 0))));
        for (layer, result) in layers.into_iter().zip(&mut results) {
            let parameter = &self.reference.parameters[&format!("{layer}.weight")];
            let matrix = self.reference.checkpoint.read_matrix(parameter)?;
            *result =
                matmul(input.view(), matrix.t()) + self.reference.read_vector(layer, "bias")?;
            matrices.push((layer.as_str(), matrix));
        }
        (self.observer)(input.view(), &matrices);
        Ok(results)
    }

    /// Applies multi-head attention and adds the residual. `stacks` is the stack of the queries and
    /// the stack of the keys.
    fn compute_attention(
        &mut self,
        states: Matrix,
        weights: &Attention<LayerNames>,
        [queries, keys, values]: [Array2<f32>; 3],
        stacks: [Stack; 2],
    ) -> Result<Matrix> {
        let head_size = queries.ncols() / weights.head_count;
        let [query_ranges, key_ranges] =
            stacks.map(|stack| compute_row_ranges(self.samples, stack));
        let attend_sample = |(query_rows, key_rows): (Range<usize>, Range<usize>)| {
            let mut output = Array2::zeros((query_rows.len(), queries.ncols()));
            for head in 0..weights.head_count {
                let columns = head * head_size..(head + 1) * head_size;
                let query = queries.slice(s![query_rows.clone(), columns.clone()]);
                let key_slice = s![key_rows.clone(), columns.clone()];
                let mut scores = query.dot(&keys.slice(key_slice).t()) / (head_size as f32).sqrt();
                for (index, mut row) in scores.rows_mut().into_iter().enumerate() {
                    if stacks[1] == Stack::Decoder {
                        row.slice_mut(s![index + 1..]).fill(f32::NEG_INFINITY);
                    }
                    softmax(row);
                }
                output.slice_mut(s![.., columns]).assign(&scores.dot(&values.slice(key_slice)));
            }
            output
        };
        let outputs: Vec<_> =
            (query_ranges, key_ranges).into_par_iter().map(attend_sample).collect();
        let output = concatenate(Axis(0), &Vec::from_iter(outputs.iter().map(|rows| rows.view())));
        let output = output.expect("samples is not empty").into();
        let [result] = self.apply_linear(&output, [&weights.out_proj])?;
        Ok(states + result)
    }
}

pub fn softmax(mut row: ArrayViewMut1<f32>) {
    let max_value = row.fold(f32::NEG_INFINITY, |max_value, &value| max_value.max(value));
    row.mapv_inplace(|value| (value - max_value).exp());
    row /= row.iter().map(|&value| f64::from(value)).sum::<f64>() as f32;
}

impl Sublayers<LayerNames> for ForwardPass<'_, '_> {
    type HiddenStates = Matrix;
    /// The encoder output, which is projected to keys and values on use.
    type Cache = Matrix;
    type Error = CheckpointError;

    fn embed(&mut self, stack: Stack, embedding: &String) -> Result<Matrix> {
        let Network { config, segments, .. } = &self.reference.network;
        let learned_table =
            segments.as_ref().and_then(|layer| self.reference.tables[layer].as_slice());
        let mut encoding =
            PositionalEncoding::new(config, learned_table).expect("the table shape was checked");
        let mut rows = Vec::new();
        self.positions = Array2::zeros((0, config.hidden_size));
        for sample in self.samples {
            let tokens = sample.build_input_tokens(stack);
            for position in config.list_positions(stack, &sample.prompt.source, &tokens) {
                let vector = ArrayView1::from(encoding.compute_vector(position));
                self.positions.push_row(vector).expect("the vector has hidden_size elements");
            }
            rows.extend(tokens.into_iter().map(TokenId::index));
        }
        let embedded = self.reference.get_table(embedding).select(Axis(0), &rows);
        self.add_positions((embedded * config.embedding_scale).into())
    }

    fn add_positions(&mut self, states: Matrix) -> Result<Matrix> {
        Ok(states + &self.positions)
    }

    fn apply_self_attention(
        &mut self,
        states: Matrix,
        weights: &Attention<LayerNames>,
        cache: Option<&mut Matrix>,
    ) -> Result<Matrix> {
        let input = self.apply_norm(states.clone(), &weights.norm)?;
        let projected =
            self.apply_linear(&input, [&weights.q_proj, &weights.k_proj, &weights.v_proj])?;
        let stack = cache.map_or(Stack::Encoder, |_| Stack::Decoder);
        self.compute_attention(states, weights, projected, [stack; 2])
    }

    fn cache_cross_attention_kv(
        &mut self,
        source: &Matrix,
        _: &Attention<LayerNames>,
        cache: &mut Matrix,
    ) -> Result<()> {
        *cache = source.clone();
        Ok(())
    }

    fn apply_cross_attention(
        &mut self,
        states: Matrix,
        weights: &Attention<LayerNames>,
        source: &Matrix,
    ) -> Result<Matrix> {
        let input = self.apply_norm(states.clone(), &weights.norm)?;
        let [queries] = self.apply_linear(&input, [&weights.q_proj])?;
        let [keys, values] = self.apply_linear(source, [&weights.k_proj, &weights.v_proj])?;
        let stacks = [Stack::Decoder, Stack::Encoder];
        self.compute_attention(states, weights, [queries, keys, values], stacks)
    }

    fn apply_feed_forward(
        &mut self,
        states: Matrix,
        weights: &FeedForward<LayerNames>,
    ) -> Result<Matrix> {
        let input = self.apply_norm(states.clone(), &weights.norm)?;
        let [hidden] = self.apply_linear(&input, [&weights.fc1])?;
        let [result] =
            self.apply_linear(&hidden.mapv_into(|value| value.max(0.0)).into(), [&weights.fc2])?;
        Ok(states + result)
    }

    fn apply_norm(&mut self, mut states: Matrix, layer: &String) -> Result<Matrix> {
        let hidden_size = states.ncols() as f32;
        for mut row in states.rows_mut() {
            row -= row.sum() / hidden_size;
            row /= (row.dot(&row) / hidden_size + NORM_EPSILON).sqrt();
        }
        let read_vector = |suffix| self.reference.read_vector(layer, suffix);
        Ok(states * read_vector("weight")? + read_vector("bias")?)
    }
}
