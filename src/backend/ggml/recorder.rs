//! The state of a graph under construction, and its inputs and matrix products.

use sidetalk_ggml::{BinaryOp, Builder, DataType, Error, Node, Result, Tensor, UnaryOp};

use super::device_weights::DeviceWeights;
use super::folding::BIAS_INPUT;
use super::inputs::{GraphInput, InputSpec, MaskKind};
use crate::backend::weights::Norm;
use crate::format::{Config, Linear};
use crate::network::NORM_EPSILON;

/// The padded sizes that determine a pass's graph. Unused sizes are 0.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct PassSizes {
    pub tokens: usize,
    pub source_slots: usize,
    pub target_slots: usize,
    /// The total length of the context sentences.
    pub context_tokens: usize,
    /// The number of outputs of word-level attention.
    pub sentence_summaries: usize,
}

/// Builds a graph of one or more steps. Hidden states are f32, one row per token.
pub(super) struct GraphRecorder<'a> {
    pub builder: Builder,
    pub device: &'a mut DeviceWeights,
    pub sizes: PassSizes,
    pub width: usize,
    pub embedding_scale: f32,
    /// F16 if attention is fused, otherwise F32.
    pub cache_dtype: DataType,
    /// Whether to [fold](super::folding) matrices. The encoder is compute-bound, and does not.
    pub is_decoder: bool,
    /// The cross-attention keys or queries, each with its decoder layer's index.
    pub projections: Vec<(usize, Node)>,
    pub inputs: Vec<InputSpec>,
    pub step: Step,
}

/// The nodes that all layers of one step share.
#[derive(Default)]
pub(super) struct Step {
    pub index: usize,
    /// The input tokens, if the previous step selects them on the device.
    pub tokens: Option<Node>,
    pub masks: Vec<(MaskKind, Node)>,
    pub slots: Option<Node>,
    pub positions: Option<Node>,
}

/// The columns from `offset` of the first `row_count` rows of a contiguous node.
#[derive(Clone, Copy)]
pub(super) struct ColumnRange {
    pub node: Node,
    pub offset: usize,
    pub row_count: usize,
}

impl<'a> GraphRecorder<'a> {
    pub fn new(
        device: &'a mut DeviceWeights,
        max_nodes: usize,
        config: &Config,
        cache_dtype: DataType,
        sizes: PassSizes,
    ) -> Self {
        Self {
            builder: Builder::new(&device.backend, max_nodes),
            device,
            sizes,
            width: config.hidden_size,
            embedding_scale: config.embedding_scale,
            cache_dtype,
            is_decoder: false,
            projections: Vec::new(),
            inputs: Vec::new(),
            step: Step::default(),
        }
    }

    pub fn add_floats(&mut self, content: GraphInput, [columns, rows]: [usize; 2]) -> Result<Node> {
        self.describe_input(content, [columns, rows]);
        self.builder.add_input([columns, rows, 1])
    }

    pub fn add_states(&mut self, content: GraphInput, rows: usize) -> Result<Node> {
        self.add_floats(content, [self.width, rows])
    }

    pub fn add_indices(
        &mut self,
        content: GraphInput,
        length: usize,
        bound: usize,
    ) -> Result<Node> {
        self.describe_input(content, [length, 1]);
        self.builder.add_index_input(length, bound)
    }

    pub fn get_mask(&mut self, kind: MaskKind, keys: usize, queries: usize) -> Result<Node> {
        if let Some(&(_, mask)) = self.step.masks.iter().find(|entry| entry.0 == kind) {
            return Ok(mask);
        }
        self.describe_input(GraphInput::Mask(kind), [keys, queries]);
        let mask = self.builder.add_mask_input(keys, queries)?;
        self.step.masks.push((kind, mask));
        Ok(mask)
    }

    fn describe_input(&mut self, content: GraphInput, shape: [usize; 2]) {
        self.inputs.push(InputSpec { content, shape, step: self.step.index });
    }

    pub fn add(&mut self, first: Node, second: Node) -> Result<Node> {
        self.builder.apply_binary(first, BinaryOp::Add, second)
    }

    /// Returns the columns of `node` from `offset`, in all rows.
    pub fn select_columns(&self, node: Node, offset: usize) -> Result<ColumnRange> {
        Ok(ColumnRange { node, offset, row_count: self.builder.shape(node)?[1] })
    }

    /// Returns a view of the first `column_count` columns of `range`.
    pub fn view_columns(&mut self, range: ColumnRange, column_count: usize) -> Result<Node> {
        let stride = self.builder.shape(range.node)?[0];
        let shape = [column_count, range.row_count, 1];
        self.builder.view(range.node, range.offset, shape, [stride, stride * range.row_count])
    }

    /// Records the normalization of a layer norm, and its gains if `has_gains`.
    fn normalize(&mut self, states: Node, norm: &Norm, has_gains: bool) -> Result<Node> {
        let gains = has_gains.then(|| self.device.get_vector(&[&norm.weight])).transpose()?;
        let gains = gains.map(|gains| self.builder.add_tensor(&gains)).transpose()?;
        let normalized = self.builder.apply_unary(UnaryOp::Normalize(NORM_EPSILON), states)?;
        gains.map_or(Ok(normalized), |gains| {
            self.builder.apply_binary(normalized, BinaryOp::Multiply, gains)
        })
    }

    pub fn record_norm(&mut self, states: Node, norm: &Norm) -> Result<Node> {
        let bias = self.builder.add_tensor(&self.device.get_vector(&[&norm.bias])?)?;
        let scaled = self.normalize(states, norm, true)?;
        self.add(scaled, bias)
    }

    /// Applies `norm` and then `linears` as one product, whose outputs are concatenated.
    pub fn apply_linears(
        &mut self,
        input: Node,
        norm: Option<&Norm>,
        linears: &[&Linear],
    ) -> Result<Node> {
        if self.is_decoder {
            return self.apply_folded_linears(input, norm, linears);
        }
        let input = norm.map_or(Ok(input), |norm| self.record_norm(input, norm))?;
        let output = self.multiply(input, linears)?;
        let biases = Vec::from_iter(linears.iter().filter_map(|linear| linear.bias.as_ref()));
        let biases = self.builder.add_tensor(&self.device.get_vector(&biases)?)?;
        self.add(output, biases)
    }

    fn apply_folded_linears(
        &mut self,
        mut input: Node,
        norm: Option<&Norm>,
        linears: &[&Linear],
    ) -> Result<Node> {
        if let Some(norm) = norm {
            input = self.normalize(input, norm, !self.device.folds_gains(norm, linears))?;
        }
        let input = match self.builder.shape(input)? {
            [width, 1, _] => {
                self.builder.redirect_result(input, &self.device.get_input_row(width)?)?
            }
            [_, rows, _] => {
                let (columns, table) = (BIAS_INPUT.len(), self.device.get_bias_inputs()?);
                let table = self.builder.add_tensor(&table)?;
                let bias_inputs =
                    self.builder.view(table, 0, [columns, rows, 1], [columns, columns * rows])?;
                self.builder.concat(input, bias_inputs)?
            }
        };
        let parts = self.device.get_folded_matrix(norm, linears)?;
        self.multiply_parts(input, &parts, linears)
    }

    /// Multiplies by the stacked matrices of `linears`, without their biases.
    pub fn multiply(&mut self, input: Node, linears: &[&Linear]) -> Result<Node> {
        let parts = self.device.get_matrix(linears)?;
        self.multiply_parts(input, &parts, linears)
    }

    fn multiply_parts(
        &mut self,
        input: Node,
        parts: &[Tensor],
        linears: &[&Linear],
    ) -> Result<Node> {
        let mut remaining: usize = linears.iter().map(|linear| linear.matrix.row_count).sum();
        let mut result = None;
        for part in parts {
            let matrix = self.builder.add_tensor(part)?;
            let mut output = match part.dtype() {
                DataType::F32 => self.multiply_exactly(matrix, input)?,
                _ => self.builder.matmul(matrix, input)?,
            };
            if part.rows() > remaining {
                let unpadded = self.view_columns(self.select_columns(output, 0)?, remaining)?;
                output = self.builder.make_contiguous(unpadded)?;
            }
            remaining = remaining.saturating_sub(part.rows());
            result =
                Some(result.map_or(Ok(output), |previous| self.builder.concat(previous, output))?);
        }
        result.ok_or_else(|| Error::InvalidArguments("matrix has 0 rows".into()))
    }

    /// Multiplies by an f32 `matrix`, one vector at a time. The matrix-matrix kernels of GPUs round
    /// their inputs to f16 or TF32, and CUDA's would need cuBLAS.
    pub fn multiply_exactly(&mut self, matrix: Node, input: Node) -> Result<Node> {
        let builder = &mut self.builder;
        let [columns, rows, planes] = builder.shape(input)?;
        let input = builder.make_contiguous(input)?;
        let vectors = builder.reshape(input, [columns, 1, rows * planes])?;
        let output = builder.matmul(matrix, vectors)?;
        builder.reshape(output, [builder.shape(output)?[0], rows, planes])
    }
}
