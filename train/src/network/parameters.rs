//! The parameters of a model, and their initialization.

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use sidetalk::internal::network::{
    CONTEXT_MODULE, Config, ENCODER_NORM, Extension, Loader, Network, Parameter as TensorSpec,
    ParameterKind as Kind, SentencePositions, Weights,
};
use sidetalk_checkpoint::Checkpoint;

use crate::error::{Result, TrainError};
use crate::kernels::{Kernels, Operand};

/// The initial bias of both gate projections. The gate starts at `sigmoid(-4)`, about 2%.
const INITIAL_GATE_BIAS: f32 = -2.0;

/// Low-rank adapters on every linear layer (Hu et al. 2021). All other weights are frozen.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LoraConfig {
    /// The inner dimension of an adapter's two matrices.
    pub rank: usize,
    /// An adapter's output is multiplied by `alpha / rank`.
    pub alpha: f32,
}

pub struct Parameter<K: Kernels> {
    /// The name, kind and shape. Each of an adapter's matrices has its own layer name.
    pub spec: TensorSpec,
    pub trainable: bool,
    pub value: K::Matrix,
}

/// The gradient of each parameter, or `None` if it is frozen or does not affect the loss.
pub type Gradients<K> = Vec<Option<<K as Kernels>::Matrix>>;

/// The network's weights as indices into the parameters.
pub(super) struct WeightIds;

impl Weights for WeightIds {
    type Embedding = usize;
    type Linear = Linear;
    type Norm = Norm;
    type Table = usize;
}

#[derive(Clone, Copy)]
pub(super) struct Linear {
    pub weight: usize,
    pub bias: usize,
    pub adapter: Option<Adapter>,
}

/// Adds `scale * up * down` to a weight.
#[derive(Clone, Copy)]
pub(super) struct Adapter {
    pub down: usize,
    pub up: usize,
    pub scale: f32,
}

#[derive(Clone, Copy)]
pub(super) struct Norm {
    pub weight: usize,
    pub bias: usize,
}

pub struct Model<K: Kernels> {
    pub kernels: K,
    /// Every tensor, in execution order.
    pub parameters: Vec<Parameter<K>>,
    pub(super) network: Network<WeightIds>,
    /// Each adapter with the index of the weight that it adapts.
    adapters: Vec<(usize, Adapter)>,
}

impl<K: Kernels> Model<K> {
    /// Loads the weights of `checkpoint`, but with `extension`. Missing tensors and adapters are
    /// initialized from `rng`. With a context module, all other parameters are frozen.
    pub fn new(
        kernels: K,
        checkpoint: &Checkpoint,
        extension: Extension,
        lora: Option<LoraConfig>,
        rng: Rng,
    ) -> Result<Self> {
        // A position shift has no effect on a single sentence, so a multi-encoder can drop it.
        let positions = SentencePositions { shift: 0, ..checkpoint.config().sentence_positions() };
        if extension == Extension::ContextModule && positions != SentencePositions::default() {
            return Err(TrainError::BaseRequiresSegments);
        }
        let mut builder = ModelBuilder {
            kernels,
            checkpoint,
            stored_specs: TensorSpec::list_all(checkpoint.config()),
            extension,
            lora,
            rng,
            parameters: Vec::new(),
            adapters: Vec::new(),
        };
        let network = Network::load(Config { extension, ..checkpoint.config() }, &mut builder)?;
        let ModelBuilder { kernels, parameters, adapters, .. } = builder;
        Ok(Self { kernels, parameters, network, adapters })
    }

    pub fn config(&self) -> Config {
        self.network.config
    }

    /// Returns the values of the tensor `spec`, with its adapter merged if it has one.
    pub fn merge_adapter(&self, spec: &TensorSpec) -> Result<Vec<f32>> {
        let index = self.parameters.iter().position(|parameter| parameter.spec == *spec);
        let index =
            index.ok_or_else(|| candle_core::Error::CannotFindTensor { path: spec.name() })?;
        let mut merged = self.parameters[index].value.clone();
        if let Some((_, adapter)) = self.adapters.iter().find(|(weight, _)| *weight == index) {
            let get_operand = |index: usize| Operand::Plain(&self.parameters[index].value);
            let (up, down) = (get_operand(adapter.up), get_operand(adapter.down));
            self.kernels.accumulate_matmul(&mut merged, adapter.scale, up, down)?;
        }
        Ok(self.kernels.download_matrix(&merged)?)
    }
}

/// Returns initial values for `spec`, scaled so that a matmul roughly preserves its input's scale.
pub fn initialize_values(spec: &TensorSpec, rng: &mut Rng) -> Vec<f32> {
    let (count, fan_in) = (spec.row_count() * spec.column_count(), spec.column_count() as f32);
    let bound = match spec.kind {
        Kind::NormWeight => return vec![1.0; count],
        Kind::Bias | Kind::Table => return vec![0.0; count],
        Kind::Embedding => (3.0 / fan_in).sqrt(),
        Kind::Matrix => fan_in.sqrt().recip(),
    };
    (0..count).map(|_| (2.0 * rng.f32() - 1.0) * bound).collect()
}

struct ModelBuilder<'a, K: Kernels> {
    kernels: K,
    checkpoint: &'a Checkpoint,
    /// The tensors that `checkpoint` contains.
    stored_specs: Vec<TensorSpec>,
    extension: Extension,
    lora: Option<LoraConfig>,
    rng: Rng,
    parameters: Vec<Parameter<K>>,
    adapters: Vec<(usize, Adapter)>,
}

impl<K: Kernels> ModelBuilder<'_, K> {
    fn load_parameter(&mut self, layer: &str, kind: Kind, shape: &[usize]) -> Result<usize> {
        let spec = TensorSpec { layer: layer.to_owned(), kind, shape: shape.to_vec() };
        let values = self.load_values(&spec)?;
        let trainable = match self.extension {
            Extension::ContextModule => layer.starts_with(CONTEXT_MODULE),
            Extension::None | Extension::Segments(_) => self.lora.is_none() || kind == Kind::Table,
        };
        self.add_tensor(spec, values, trainable)
    }

    /// A new context module starts with a nearly closed gate. Its norms are copied from the
    /// encoder's final norm, so that its output has the scale that the decoder expects.
    fn load_values(&mut self, spec: &TensorSpec) -> Result<Vec<f32>> {
        Ok(if self.stored_specs.contains(spec) {
            self.checkpoint.read_tensor(spec)?
        } else if spec.layer.ends_with("layer_norm") {
            let encoder_norm = TensorSpec { layer: ENCODER_NORM.to_owned(), ..spec.clone() };
            self.checkpoint.read_tensor(&encoder_norm)?
        } else if spec.layer.contains(".gate.") {
            let value = if spec.kind == Kind::Bias { INITIAL_GATE_BIAS } else { 0.0 };
            vec![value; spec.row_count() * spec.column_count()]
        } else {
            initialize_values(spec, &mut self.rng)
        })
    }

    fn add_tensor(&mut self, spec: TensorSpec, values: Vec<f32>, trainable: bool) -> Result<usize> {
        let value = self.kernels.upload_matrix(values, spec.column_count())?;
        self.parameters.push(Parameter { spec, trainable, value });
        Ok(self.parameters.len() - 1)
    }
}

impl<K: Kernels> Loader<WeightIds> for ModelBuilder<'_, K> {
    type Error = TrainError;

    fn load_embedding(
        &mut self,
        name: &str,
        row_count: usize,
        hidden_size: usize,
    ) -> Result<usize> {
        self.load_parameter(name, Kind::Embedding, &[row_count, hidden_size])
    }

    fn load_linear(&mut self, name: &str, output_size: usize, input_size: usize) -> Result<Linear> {
        let weight = self.load_parameter(name, Kind::Matrix, &[output_size, input_size])?;
        let bias = self.load_parameter(name, Kind::Bias, &[output_size])?;
        let Some(LoraConfig { rank, alpha }) = self.lora else {
            return Ok(Linear { weight, bias, adapter: None });
        };
        let build_spec = |layer, shape| TensorSpec { layer, kind: Kind::Matrix, shape };
        let down = build_spec(format!("{name}.lora_down"), vec![rank, input_size]);
        let up = build_spec(format!("{name}.lora_up"), vec![output_size, rank]);
        let down_values = initialize_values(&down, &mut self.rng);
        let adapter = Adapter {
            down: self.add_tensor(down, down_values, true)?,
            up: self.add_tensor(up, vec![0.0; output_size * rank], true)?,
            scale: alpha / rank as f32,
        };
        self.adapters.push((weight, adapter));
        Ok(Linear { weight, bias, adapter: Some(adapter) })
    }

    fn load_norm(&mut self, name: &str, hidden_size: usize) -> Result<Norm> {
        let weight = self.load_parameter(name, Kind::NormWeight, &[hidden_size])?;
        Ok(Norm { weight, bias: self.load_parameter(name, Kind::Bias, &[hidden_size])? })
    }

    fn load_table(&mut self, name: &str, row_count: usize, hidden_size: usize) -> Result<usize> {
        self.load_parameter(name, Kind::Table, &[row_count, hidden_size])
    }
}
