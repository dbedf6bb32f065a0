//! The list of a network's tensors, for converters and the trainer.

use std::convert::Infallible;
use std::num::NonZero;

use super::{Loader, Network, Weights};
use crate::format::{Config, Encoding, TensorKind, TensorSpec};

/// The description of one tensor of the network, independent of its encoding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// The layer name, as passed to a [`Loader`].
    pub layer: String,
    pub kind: ParameterKind,
    /// `[row_count, column_count]` or `[length]`.
    pub shape: Vec<usize>,
}

/// A tensor's function in its layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterKind {
    /// A matrix with one row per token: an embedding, the output layer, or both.
    Embedding,
    Matrix,
    NormWeight,
    Bias,
    Table,
}

impl Parameter {
    /// Lists every tensor of a network, in execution order.
    pub fn list_all(config: Config) -> Vec<Self> {
        let mut collector = Collector(Vec::new());
        let Ok(_) = Network::load(config, &mut collector);
        collector.0
    }

    /// The tensor's name in transformers, without the prefix `model.`.
    pub fn name(&self) -> String {
        let suffix = if self.kind == ParameterKind::Bias { "bias" } else { "weight" };
        format!("{}.{suffix}", self.layer)
    }

    /// Number of rows, which is 1 for a vector.
    pub fn row_count(&self) -> usize {
        self.shape.iter().rev().skip(1).product()
    }

    pub fn column_count(&self) -> usize {
        self.shape.last().copied().unwrap_or(1)
    }

    /// Returns the tensor's specification in a model file. Vectors and tables are always f32.
    pub fn describe_tensor(&self, encoding: Encoding) -> TensorSpec {
        if self.is_quantizable() {
            encoding.describe_tensor(&self.name(), self.row_count(), self.column_count())
        } else {
            TensorSpec::new(&self.name(), TensorKind::F32, &self.shape)
        }
    }

    /// Encodes complete rows of the tensor.
    pub fn encode(&self, encoding: Encoding, values: &[f32]) -> Vec<u8> {
        match NonZero::new(self.column_count()) {
            Some(column_count) if self.is_quantizable() => encoding.encode(values, column_count),
            _ => bytemuck::cast_slice(values).to_vec(),
        }
    }

    fn is_quantizable(&self) -> bool {
        matches!(self.kind, ParameterKind::Embedding | ParameterKind::Matrix)
    }
}

/// A loader that records each requested tensor.
struct Collector(Vec<Parameter>);

type Recorded = Result<(), Infallible>;

impl Collector {
    fn record_tensor(&mut self, layer: &str, kind: ParameterKind, shape: &[usize]) -> Recorded {
        self.0.push(Parameter { layer: layer.to_owned(), kind, shape: shape.to_vec() });
        Ok(())
    }
}

impl Weights for Collector {
    type Embedding = ();
    type Linear = ();
    type Norm = ();
    type Table = ();
}

impl Loader<Self> for Collector {
    type Error = Infallible;

    fn load_embedding(&mut self, name: &str, row_count: usize, hidden_size: usize) -> Recorded {
        self.record_tensor(name, ParameterKind::Embedding, &[row_count, hidden_size])
    }

    fn load_linear(&mut self, name: &str, output_size: usize, input_size: usize) -> Recorded {
        self.record_tensor(name, ParameterKind::Matrix, &[output_size, input_size])?;
        self.record_tensor(name, ParameterKind::Bias, &[output_size])
    }

    fn load_norm(&mut self, name: &str, hidden_size: usize) -> Recorded {
        self.record_tensor(name, ParameterKind::NormWeight, &[hidden_size])?;
        self.record_tensor(name, ParameterKind::Bias, &[hidden_size])
    }

    fn load_table(&mut self, name: &str, row_count: usize, column_count: usize) -> Recorded {
        self.record_tensor(name, ParameterKind::Table, &[row_count, column_count])
    }
}
