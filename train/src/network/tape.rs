//! Reverse-mode automatic differentiation: each operation records its backward pass.

use std::rc::Rc;

use super::parameters::{Adapter, Gradients, Linear, Norm, Parameter};
use crate::kernels::Operand::{Plain, Transposed};
use crate::kernels::{DropoutMask, Kernels, Result};

/// The output of an operation. An operation that consumes the last handle works in place.
pub(super) struct Value<K: Kernels> {
    pub matrix: Rc<K::Matrix>,
    /// The index of the operation on the tape.
    pub node: usize,
}

/// Takes the gradient of an operation's output, and accumulates the gradients of its inputs.
type Backward<'a, K> =
    Box<dyn FnOnce(<K as Kernels>::Matrix, &mut GradientBuffers<K>) -> Result<()> + 'a>;

/// The operations of one batch, in execution order.
pub(super) struct Tape<'a, K: Kernels> {
    kernels: &'a K,
    parameters: &'a [Parameter<K>],
    nodes: Vec<Backward<'a, K>>,
}

/// The gradients that the backward pass has accumulated.
pub(super) struct GradientBuffers<'a, K: Kernels> {
    kernels: &'a K,
    parameters: &'a [Parameter<K>],
    parameter_gradients: &'a mut Gradients<K>,
    value_gradients: Vec<Option<K::Matrix>>,
}

impl<'a, K: Kernels> Tape<'a, K> {
    pub fn new(kernels: &'a K, parameters: &'a [Parameter<K>]) -> Self {
        Self { kernels, parameters, nodes: Vec::new() }
    }

    /// Creates empty buffers for the recorded values. Parameter gradients are added to `gradients`.
    pub fn create_buffers(&self, gradients: &'a mut Gradients<K>) -> GradientBuffers<'a, K> {
        let Self { kernels, parameters, .. } = *self;
        let value_gradients = vec![None; self.nodes.len()];
        GradientBuffers { kernels, parameters, parameter_gradients: gradients, value_gradients }
    }

    /// Backpropagates the value gradients in `buffers` to the parameters.
    pub fn backward(self, mut buffers: GradientBuffers<K>) -> Result<()> {
        for run_backward in self.nodes.into_iter().rev() {
            if let Some(gradient) = buffers.value_gradients.pop().flatten() {
                run_backward(gradient, &mut buffers)?;
            }
        }
        Ok(())
    }

    /// Removes all operations, which invalidates all existing values.
    pub fn clear(&mut self) {
        self.nodes.clear();
    }

    /// Records a value that needs no gradient.
    pub fn add_constant(&mut self, matrix: K::Matrix) -> Result<Value<K>> {
        self.record_operation(matrix, |_, _| Ok(()))
    }

    /// Returns the parameter `table` with each row left-padded with zeros to `hidden_size`.
    pub fn pad_table(&mut self, table: usize, hidden_size: usize) -> Result<Value<K>> {
        let (kernels, matrix) = (self.kernels, self.get_parameter(table));
        let [row_count, column_count] = kernels.get_shape(matrix);
        let offset = hidden_size - column_count;
        let get_entry = |index| f32::from(index % hidden_size == index / hidden_size + offset);
        let entries = (0..column_count * hidden_size).map(get_entry).collect();
        let padding = kernels.upload_matrix(entries, hidden_size)?;
        let mut output = kernels.create_zeros([row_count, hidden_size])?;
        kernels.accumulate_matmul(&mut output, 1.0, Plain(matrix), Plain(&padding))?;
        self.record_operation(output, move |gradient, buffers| {
            let Some(sum) = buffers.parameter_mut(table)? else { return Ok(()) };
            kernels.accumulate_matmul(sum, 1.0, Plain(&gradient), Transposed(&padding))
        })
    }

    pub fn gather_rows(&mut self, input: &Value<K>, indices: &[u32]) -> Result<Value<K>> {
        let (kernels, input, indices) = (self.kernels, input.clone(), indices.to_vec());
        let output = kernels.gather_rows(&input.matrix, &indices)?;
        self.record_operation(output, move |gradient, buffers| {
            kernels.scatter_add(buffers.value_mut(&input)?, &indices, &gradient, 1.0)
        })
    }

    /// Adds the rows of `input` to the rows `indices` of the constant `output`.
    pub fn scatter_add(
        &mut self,
        mut output: K::Matrix,
        indices: &'a [u32],
        input: &Value<K>,
    ) -> Result<Value<K>> {
        let (kernels, node) = (self.kernels, input.node);
        kernels.scatter_add(&mut output, indices, &input.matrix, 1.0)?;
        self.record_operation(output, move |gradient, buffers| {
            buffers.add_gradient(node, kernels.gather_rows(&gradient, indices)?)
        })
    }

    /// `source + sigmoid(logits) * (context - source)`, where `source` is constant.
    pub fn apply_gate(
        &mut self,
        source: &K::Matrix,
        context: Value<K>,
        logits: Value<K>,
    ) -> Result<Value<K>> {
        let (kernels, nodes) = (self.kernels, [context.node, logits.node]);
        let [mut delta, mut gate] = [context.matrix, logits.matrix].map(Rc::unwrap_or_clone);
        kernels.apply_sigmoid(&mut gate)?;
        kernels.scale_and_add(&mut delta, 1.0, source, -1.0)?;
        kernels.multiply_elementwise(&mut delta, &gate)?;
        let mut output = source.clone();
        kernels.scale_and_add(&mut output, 1.0, &delta, 1.0)?;
        self.record_operation(output, move |mut gradient, buffers| {
            let mut context_gradient = gradient.clone();
            kernels.multiply_elementwise(&mut context_gradient, &gate)?;
            // The sigmoid's derivative is `gate * (1 - gate)`, and `delta` includes `gate`.
            kernels.scale_and_add(&mut gradient, 1.0, &context_gradient, -1.0)?;
            kernels.multiply_elementwise(&mut gradient, &delta)?;
            buffers.add_gradient(nodes[0], context_gradient)?;
            buffers.add_gradient(nodes[1], gradient)
        })
    }

    /// `embedding[tokens] * scale + positions`.
    pub fn embed_tokens(
        &mut self,
        embedding: usize,
        tokens: Vec<u32>,
        scale: f32,
        positions: &Value<K>,
    ) -> Result<Value<K>> {
        let (kernels, node) = (self.kernels, positions.node);
        let mut output = kernels.gather_rows(self.get_parameter(embedding), &tokens)?;
        kernels.scale_and_add(&mut output, scale, &positions.matrix, 1.0)?;
        self.record_operation(output, move |gradient, buffers| {
            if let Some(sum) = buffers.parameter_mut(embedding)? {
                kernels.scatter_add(sum, &tokens, &gradient, scale)?;
            }
            buffers.add_gradient(node, gradient)
        })
    }

    pub fn apply_linear(&mut self, input: &Value<K>, layer: &Linear) -> Result<Value<K>> {
        let (kernels, &Linear { weight, bias, adapter }) = (self.kernels, layer);
        let [row_count, _] = kernels.get_shape(&input.matrix);
        let biases = kernels.repeat_row(self.get_parameter(bias), row_count)?;
        let output = self.apply_projection(biases, input, weight, Some(bias), 1.0)?;
        let Some(Adapter { down, up, scale }) = adapter else { return Ok(output) };
        let mut apply_adapter = |input: &Value<K>, weight: usize, scale| {
            let shape = [row_count, self.parameters[weight].spec.row_count()];
            self.apply_projection(kernels.create_zeros(shape)?, input, weight, None, scale)
        };
        let low_rank = apply_adapter(input, down, scale)?;
        let delta = apply_adapter(&low_rank, up, 1.0)?;
        self.add_values(output, delta)
    }

    pub fn apply_layer_norm(&mut self, input: &Value<K>, norm: &Norm) -> Result<Value<K>> {
        let (kernels, input, &Norm { weight, bias }) = (self.kernels, input.clone(), norm);
        let scale = self.get_parameter(weight);
        let output = kernels.apply_layer_norm(&input.matrix, [scale, self.get_parameter(bias)])?;
        self.record_operation(output, move |mut gradient, buffers| {
            buffers.add_bias_gradient(bias, &gradient)?;
            let scale_gradient =
                kernels.layer_norm_backward(&mut gradient, &input.matrix, scale)?;
            if let Some(sum) = buffers.parameter_mut(weight)? {
                kernels.scale_and_add(sum, 1.0, &scale_gradient, 1.0)?;
            }
            buffers.add_gradient(input.node, gradient)
        })
    }

    pub fn compute_attention(
        &mut self,
        plan: &'a K::AttentionPlan,
        head_count: usize,
        inputs: [Value<K>; 3],
    ) -> Result<Value<K>> {
        let (kernels, matrices) = (self.kernels, inputs.each_ref().map(|input| &*input.matrix));
        let output = kernels.compute_attention(plan, head_count, matrices)?;
        self.record_operation(output, move |gradient, buffers| {
            let matrices = inputs.each_ref().map(|input| &*input.matrix);
            let gradients = kernels.attention_backward(plan, head_count, matrices, &gradient)?;
            let mut pairs = inputs.iter().zip(gradients);
            pairs.try_for_each(|(input, gradient)| buffers.add_gradient(input.node, gradient))
        })
    }

    pub fn apply_relu(&mut self, Value { mut matrix, node }: Value<K>) -> Result<Value<K>> {
        let kernels = self.kernels;
        kernels.apply_relu(Rc::make_mut(&mut matrix))?;
        self.record_operation(Rc::clone(&matrix), move |mut gradient, buffers| {
            kernels.relu_backward(&mut gradient, &matrix)?;
            buffers.add_gradient(node, gradient)
        })
    }

    pub fn apply_dropout(&mut self, input: Value<K>, mask: DropoutMask) -> Result<Value<K>> {
        let (kernels, Value { mut matrix, node }) = (self.kernels, input);
        kernels.apply_dropout(Rc::make_mut(&mut matrix), mask)?;
        self.record_operation(matrix, move |mut gradient, buffers| {
            kernels.apply_dropout(&mut gradient, mask)?;
            buffers.add_gradient(node, gradient)
        })
    }

    /// Returns `first + second`, reusing the buffer of `first`.
    pub fn add_values(&mut self, mut first: Value<K>, second: Value<K>) -> Result<Value<K>> {
        self.kernels.scale_and_add(Rc::make_mut(&mut first.matrix), 1.0, &second.matrix, 1.0)?;
        let nodes = [first.node, second.node];
        self.record_operation(first.matrix, move |gradient, buffers| {
            buffers.add_gradient(nodes[0], gradient.clone())?;
            buffers.add_gradient(nodes[1], gradient)
        })
    }

    /// Adds `scale * input * weightᵀ` to `output`, whose rows are initialized to the bias or zero.
    fn apply_projection(
        &mut self,
        mut output: K::Matrix,
        input: &Value<K>,
        weight: usize,
        bias: Option<usize>,
        scale: f32,
    ) -> Result<Value<K>> {
        let (kernels, matrix, input) = (self.kernels, self.get_parameter(weight), input.clone());
        kernels.accumulate_matmul(&mut output, scale, Plain(&input.matrix), Transposed(matrix))?;
        self.record_operation(output, move |gradient, buffers| {
            bias.map_or(Ok(()), |bias| buffers.add_bias_gradient(bias, &gradient))?;
            if let Some(sum) = buffers.parameter_mut(weight)? {
                kernels.accumulate_matmul(
                    sum,
                    scale,
                    Transposed(&gradient),
                    Plain(&input.matrix),
                )?;
            }
            let sum = buffers.value_mut(&input)?;
            kernels.accumulate_matmul(sum, scale, Plain(&gradient), Plain(matrix))
        })
    }

    fn get_parameter(&self, index: usize) -> &'a K::Matrix {
        &self.parameters[index].value
    }

    fn record_operation(
        &mut self,
        output: impl Into<Rc<K::Matrix>>,
        backward: impl FnOnce(K::Matrix, &mut GradientBuffers<K>) -> Result<()> + 'a,
    ) -> Result<Value<K>> {
        self.nodes.push(Box::new(backward));
        Ok(Value { matrix: output.into(), node: self.nodes.len() - 1 })
    }
}

impl<K: Kernels> Clone for Value<K> {
    fn clone(&self) -> Self {
        Self { matrix: Rc::clone(&self.matrix), node: self.node }
    }
}

impl<K: Kernels> GradientBuffers<'_, K> {
    /// Returns the gradient buffer of parameter `index`, or `None` if the parameter is frozen.
    pub fn parameter_mut(&mut self, index: usize) -> Result<Option<&mut K::Matrix>> {
        let Parameter { trainable: true, value, .. } = &self.parameters[index] else {
            return Ok(None);
        };
        get_or_insert_zeros(self.kernels, &mut self.parameter_gradients[index], value).map(Some)
    }

    pub fn value_mut(&mut self, value: &Value<K>) -> Result<&mut K::Matrix> {
        get_or_insert_zeros(self.kernels, &mut self.value_gradients[value.node], &value.matrix)
    }

    fn add_bias_gradient(&mut self, index: usize, gradient: &K::Matrix) -> Result<()> {
        let kernels = self.kernels;
        self.parameter_mut(index)?.map_or(Ok(()), |sum| kernels.accumulate_rows(sum, gradient))
    }

    fn add_gradient(&mut self, node: usize, gradient: K::Matrix) -> Result<()> {
        accumulate_gradient(self.kernels, &mut self.value_gradients[node], gradient)
    }
}

/// Adds `gradient` to `sum`, treating `None` as zero.
pub fn accumulate_gradient<K: Kernels>(
    kernels: &K,
    sum: &mut Option<K::Matrix>,
    gradient: K::Matrix,
) -> Result<()> {
    match sum {
        Some(sum) => kernels.scale_and_add(sum, 1.0, &gradient, 1.0)?,
        None => *sum = Some(gradient),
    }
    Ok(())
}

fn get_or_insert_zeros<'a, K: Kernels>(
    kernels: &K,
    sum: &'a mut Option<K::Matrix>,
    template: &K::Matrix,
) -> Result<&'a mut K::Matrix> {
    match sum {
        Some(sum) => Ok(sum),
        None => Ok(sum.insert(kernels.zeros_like(template)?)),
    }
}
