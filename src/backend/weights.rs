//! The network with zero-copy views of the model file as its weights.

use crate::format::{
    AlignmentLayers, ApproximateOutputLayer, Bytes, Gguf, Linear, Matrix, ModelError, ModelInfo,
    Storage, load_floats, load_vector,
};
use crate::network::{self, Loader, Network, PositionalEncoding, Weights};

type Result<T> = std::result::Result<T, ModelError>;

pub(super) struct MappedWeights;

impl Weights for MappedWeights {
    type Embedding = Linear;
    type Linear = Linear;
    type Norm = Norm;
    type Table = Bytes;
}

pub(super) type Attention = network::Attention<MappedWeights>;
pub(super) type FeedForward = network::FeedForward<MappedWeights>;
pub(super) type Gate = network::Gate<MappedWeights>;

pub(super) struct Norm {
    pub weight: Bytes,
    pub bias: Bytes,
}

/// The backends' view of a model. All tensor shapes have been validated.
pub(crate) struct MappedModel {
    pub(super) network: Network<MappedWeights>,
    pub(super) positional_encoding: PositionalEncoding,
    pub(super) alignment_layers: AlignmentLayers,
    pub approximate_output_layer: Option<ApproximateOutputLayer>,
}

impl MappedModel {
    pub fn load(info: &ModelInfo, mut file: &Gguf) -> Result<Self> {
        let config = info.config;
        config.validate()?;
        let alignment_layers =
            info.alignment_layers.unwrap_or(AlignmentLayers::from_config(&config));
        alignment_layers.validate(&config)?;
        let network = Network::<MappedWeights>::load(config, &mut file)?;
        let segment_table = network.segments.as_ref().map(Bytes::as_floats);
        let positional_encoding = PositionalEncoding::new(&config, segment_table)?;
        let approximate_output_layer = ApproximateOutputLayer::load(file, &config)?;
        Ok(Self { network, positional_encoding, alignment_layers, approximate_output_layer })
    }

    /// Quantized models use 16-bit key-value caches, which adds little to their error.
    pub(super) fn is_quantized(&self) -> bool {
        self.network.embedding.matrix.storage != Storage::Floats
    }
}

impl Loader<MappedWeights> for &Gguf {
    type Error = ModelError;

    fn load_embedding(&mut self, name: &str, rows: usize, width: usize) -> Result<Linear> {
        let matrix = Matrix::load(self, &format!("{name}.weight"), rows, width)?;
        Ok(Linear { matrix, scales: None, bias: None })
    }

    fn load_linear(&mut self, name: &str, outputs: usize, inputs: usize) -> Result<Linear> {
        let bias = Some(load_vector(self, &format!("{name}.bias"), outputs)?);
        Ok(Linear { bias, ..self.load_embedding(name, outputs, inputs)? })
    }

    fn load_norm(&mut self, name: &str, width: usize) -> Result<Norm> {
        let load_part = |part| load_vector(self, &format!("{name}.{part}"), width);
        Ok(Norm { weight: load_part("weight")?, bias: load_part("bias")? })
    }

    fn load_table(&mut self, name: &str, rows: usize, width: usize) -> Result<Bytes> {
        load_floats(self, &format!("{name}.weight"), &[rows, width])
    }
}
