//! Records a graph's inputs, tensors and views.

use llama_cpp_sys_2 as sys;

use crate::context::{Context, is_valid_shape};
use crate::device::read_c_string;
use crate::error::ensure;
use crate::{Backend, DataType, Error, Result, Shape, Tensor};

/// Bounds the host memory of a graph, because ggml aborts if it cannot allocate that.
const MAX_NODES: usize = 1 << 18;

/// A handle to a node of one graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node(usize);

/// The static properties of a node, which are used for validation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NodeInfo {
    pub raw: *mut sys::ggml_tensor,
    pub dtype: DataType,
    pub shape: Shape,
    pub is_contiguous: bool,
    pub is_writable: bool,
    /// For index nodes, the exclusive upper bound of the values.
    pub index_bound: usize,
}

/// Records operations in execution order.
pub struct Builder {
    pub(crate) backend: Backend,
    pub(crate) context: Context,
    pub(crate) graph: *mut sys::ggml_cgraph,
    pub(crate) inputs: Vec<NodeInfo>,
    /// Keeps the referenced tensors alive for the lifetime of the graph.
    tensors: Vec<Tensor>,
    nodes: Vec<NodeInfo>,
    /// The number of operations other than views.
    pub(crate) kernel_node_count: usize,
}

impl NodeInfo {
    /// Describes a contiguous, writable f32 node.
    pub fn new_f32(raw: *mut sys::ggml_tensor, shape: Shape) -> Self {
        let dtype = DataType::F32;
        Self { raw, dtype, shape, is_contiguous: true, is_writable: true, index_bound: 0 }
    }

    pub fn new_indices(raw: *mut sys::ggml_tensor, shape: Shape, index_bound: usize) -> Self {
        Self { dtype: DataType::I32, index_bound, ..Self::new_f32(raw, shape) }
    }

    pub fn element_count(self) -> usize {
        self.shape.iter().product()
    }

    /// Returns the tensor that owns the node's memory, if the node spans all of it and it is not
    /// allocated yet.
    pub fn get_unallocated_source(self) -> Result<*mut sys::ggml_tensor> {
        // SAFETY: the builder keeps the node and its sources alive.
        unsafe {
            let view_source = (*self.raw).view_src;
            let source = if view_source.is_null() { self.raw } else { view_source };
            let is_whole =
                self.is_contiguous && sys::ggml_nbytes(source) == sys::ggml_nbytes(self.raw);
            let is_result = (*source).data.is_null() && (*source).op != sys::GGML_OP_NONE;
            ensure!(is_whole && is_result, "not a whole, unallocated result: {self:?}");
            Ok(source)
        }
    }
}

impl Builder {
    /// Creates an empty graph for up to `max_nodes` inputs, tensors, views and operations.
    pub fn new(backend: &Backend, max_nodes: usize) -> Self {
        let size = max_nodes.clamp(1, MAX_NODES);
        // SAFETY: the context is allocated for a graph of `size` nodes.
        let (context, graph) = unsafe {
            let context = Context::new(size, sys::ggml_graph_overhead_custom(size, false));
            let graph = sys::ggml_new_graph_custom(context.raw(), size, false);
            (context, graph)
        };
        let (inputs, tensors, nodes, kernel_node_count) = Default::default();
        Self { backend: backend.clone(), context, graph, inputs, tensors, nodes, kernel_node_count }
    }

    /// Returns the shape of `node`.
    pub fn shape(&self, node: Node) -> Result<Shape> {
        Ok(self.get_info(node)?.shape)
    }

    /// Adds an f32 input, whose data each run supplies.
    pub fn add_input(&mut self, shape: Shape) -> Result<Node> {
        let raw = self.context.create_tensor(DataType::F32, shape)?;
        self.record_input(NodeInfo::new_f32(raw, shape))
    }

    /// Adds an f16 attention mask with a row for each query.
    pub fn add_mask_input(&mut self, key_count: usize, query_count: usize) -> Result<Node> {
        let (dtype, shape) = (DataType::F16, [key_count, query_count, 1]);
        let raw = self.context.create_tensor(dtype, shape)?;
        self.record_input(NodeInfo { dtype, ..NodeInfo::new_f32(raw, shape) })
    }

    /// Adds an input of `count` indices, each less than `index_bound`.
    pub fn add_index_input(&mut self, count: usize, index_bound: usize) -> Result<Node> {
        ensure!(is_valid_shape([index_bound, 1, 1]), "invalid index_bound {index_bound}");
        let raw = self.context.create_tensor(DataType::I32, [count, 1, 1])?;
        self.record_input(NodeInfo::new_indices(raw, [count, 1, 1], index_bound))
    }

    /// Adds a tensor that is already on the device.
    pub fn add_tensor(&mut self, tensor: &Tensor) -> Result<Node> {
        let storage = &tensor.0;
        ensure!(storage.backend.handle.raw == self.backend.handle.raw, "tensor of another backend");
        // The tensor has its own context, but still counts towards the graph's capacity.
        self.context.reserve_tensor()?;
        self.tensors.push(tensor.clone());
        let info = NodeInfo::new_f32(storage.raw, [tensor.columns(), tensor.rows(), 1]);
        let (is_writable, index_bound) = (storage.is_writable, storage.index_bound);
        self.record(NodeInfo { dtype: tensor.dtype(), is_writable, index_bound, ..info })
    }

    /// Makes the operation that computes `node` write to the start of `tensor`, and returns all of
    /// `tensor`. This concatenates `node` with the rest of `tensor` without running a kernel.
    pub fn redirect_result(&mut self, node: Node, tensor: &Tensor) -> Result<Node> {
        let (from, added) = (self.get_info(node)?, self.add_tensor(tensor)?);
        let to = self.get_info(added)?;
        let is_valid = to.is_writable
            && [from.dtype, to.dtype] == [DataType::F32; 2]
            && from.element_count() <= to.element_count();
        ensure!(is_valid, "redirect_result({from:?}, {to:?})");
        // SAFETY: the graph keeps `tensor` alive.
        unsafe { tensor.0.bind_node(from.get_unallocated_source()?, 0)? };
        // Vulkan reuses its converted copy of a matmul input if the next input is the same node.
        self.reshape(added, to.shape)
    }

    /// Returns a view of the contiguous `node` with a new `shape`.
    pub fn reshape(&mut self, node: Node, shape: Shape) -> Result<Node> {
        let info = self.get_info(node)?;
        let has_same_size = is_valid_shape(shape) && info.element_count() == shape.iter().product();
        let is_viewable = info.is_contiguous && info.dtype.row_bytes(1).is_some();
        ensure!(is_viewable && has_same_size, "reshape({info:?}, {shape:?})");
        let [columns, rows, planes] = shape.map(|size| size as i64);
        let context = self.context.reserve_tensor()?;
        // SAFETY: the source is contiguous and has the same element count.
        let raw = unsafe { sys::ggml_reshape_3d(context, info.raw, columns, rows, planes) };
        self.record(NodeInfo { raw, shape, ..info })
    }

    /// Returns a view into the contiguous `node`, with `offset` and the row and plane `strides` in
    /// elements.
    pub fn view(
        &mut self,
        node: Node,
        offset: usize,
        shape: Shape,
        strides: [usize; 2],
    ) -> Result<Node> {
        let info = self.get_info(node)?;
        let Some(element_bytes) = info.dtype.row_bytes(1).filter(|_| info.is_contiguous) else {
            return Err(Error::InvalidArguments(format!("view of quantized or strided {info:?}")));
        };
        let is_valid = is_valid_shape(shape)
            && strides.iter().chain([&offset]).all(|&size| size <= info.element_count());
        ensure!(is_valid, "view({info:?}, {offset}, {shape:?}, {strides:?})");
        let [columns, rows, planes] = shape.map(|size| size as i64);
        let end = columns + (rows - 1) * strides[0] as i64 + (planes - 1) * strides[1] as i64;
        let is_in_bounds =
            end.max(columns * rows * planes) <= (info.element_count() - offset) as i64;
        ensure!(is_in_bounds, "view({info:?}, {offset}, {shape:?}, {strides:?})");
        let [nb1, nb2, offset] = [strides[0], strides[1], offset].map(|size| size * element_bytes);
        let context = self.context.reserve_tensor()?;
        // SAFETY: the view is within the bounds of the source.
        let (raw, is_contiguous) = unsafe {
            let raw = sys::ggml_view_3d(context, info.raw, columns, rows, planes, nb1, nb2, offset);
            (raw, sys::ggml_is_contiguous(raw))
        };
        self.record(NodeInfo { raw, shape, is_contiguous, ..info })
    }

    pub(crate) fn get_info(&self, node: Node) -> Result<NodeInfo> {
        ensure!(node.0 < self.nodes.len(), "{node:?} belongs to another graph");
        Ok(self.nodes[node.0])
    }

    fn record_input(&mut self, info: NodeInfo) -> Result<Node> {
        // SAFETY: the caller has just created `info.raw` in this context.
        unsafe { sys::ggml_set_input(info.raw) };
        let node = self.record(info)?;
        self.inputs.push(info);
        Ok(node)
    }

    /// Appends a new node to the graph, if the device supports its size and operation.
    pub(crate) fn record(&mut self, info: NodeInfo) -> Result<Node> {
        // SAFETY: `context` or `tensors` keeps the node and its sources alive. Each was counted by
        // `reserve_tensor`, and the graph has the same capacity as the context.
        unsafe {
            let (bytes, limit) = (sys::ggml_nbytes(info.raw), self.backend.max_tensor_bytes());
            if bytes > limit {
                return Err(Error::TooLarge { bytes, limit });
            }
            if !self.backend.handle.supports(info.raw)? {
                let operation = read_c_string(sys::ggml_op_desc(info.raw));
                return Err(Error::Unsupported(format!("{operation} of {:?}", info.shape)));
            }
            sys::ggml_build_forward_expand(self.graph, info.raw);
            let views = [sys::GGML_OP_NONE, sys::GGML_OP_RESHAPE, sys::GGML_OP_VIEW];
            self.kernel_node_count += usize::from(!views.contains(&(*info.raw).op));
        }
        self.nodes.push(info);
        Ok(Node(self.nodes.len() - 1))
    }
}
