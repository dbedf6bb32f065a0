//! Graph operations. Each first validates what ggml would assert at build time or run time.

use llama_cpp_sys_2 as sys;

use crate::builder::NodeInfo;
use crate::context::is_valid_shape;
use crate::error::ensure;
use crate::{Builder, DataType, Node, Result, Shape};

/// An elementwise operation on two nodes.
#[derive(Clone, Copy, Debug)]
pub enum BinaryOp {
    /// `a + b`.
    Add,
    /// `a - b`.
    Subtract,
    /// `a * b`.
    Multiply,
}

/// A shape-preserving operation on one node.
#[derive(Clone, Copy, Debug)]
pub enum UnaryOp {
    /// `max(x, 0)`.
    Relu,
    /// `x * factor`.
    Scale(f32),
    /// `1 / (1 + exp(-x))`.
    Sigmoid,
    /// Normalizes each row to mean 0 and variance 1. The field is the variance epsilon.
    Normalize(f32),
}

impl Builder {
    /// Computes `rows * transpose(matrix)` with f32 accumulation. The planes of `matrix` are
    /// broadcast over those of `rows`.
    pub fn matmul(&mut self, matrix: Node, rows: Node) -> Result<Node> {
        let (a, b) = (self.get_info(matrix)?, self.get_info(rows)?);
        let shapes_match = a.shape[0] == b.shape[0] && b.shape[2].is_multiple_of(a.shape[2]);
        let types_match = a.dtype != DataType::I32 && b.dtype == DataType::F32;
        ensure!(shapes_match && types_match && a.has_ordered_strides(), "matmul({a:?}, {b:?})");
        // SAFETY: checked above.
        self.record_f32([a.shape[1], b.shape[1], b.shape[2]], |context| unsafe {
            let result = sys::ggml_mul_mat(context, a.raw, b.raw);
            sys::ggml_prec_set_acc(result, sys::GGML_PREC_F32);
            result
        })
    }

    /// Applies `operation` elementwise. Dimensions of size 1 in `second` are broadcast.
    pub fn apply_binary(&mut self, first: Node, operation: BinaryOp, second: Node) -> Result<Node> {
        let (a, b) = (self.get_f32_info(first)?, self.get_f32_info(second)?);
        let can_broadcast = a.shape.iter().zip(b.shape).all(|(&a, b)| b == a || b == 1);
        ensure!(can_broadcast, "{operation:?}({a:?}, {b:?})");
        let operation = match operation {
            BinaryOp::Add => sys::ggml_add,
            BinaryOp::Subtract => sys::ggml_sub,
            BinaryOp::Multiply => sys::ggml_mul,
        };
        // SAFETY: checked above.
        self.record_f32(a.shape, |context| unsafe { operation(context, a.raw, b.raw) })
    }

    /// Applies `operation` to `node`.
    pub fn apply_unary(&mut self, operation: UnaryOp, node: Node) -> Result<Node> {
        let mut a = self.get_f32_info(node)?;
        if let UnaryOp::Scale(_) = operation {
            // ggml also checks the strides of dimensions of size 1, which a reshape normalizes.
            let reshaped = self.reshape(node, a.shape)?;
            a = self.get_info(reshaped)?;
        }
        if let UnaryOp::Normalize(epsilon) = operation {
            ensure!((0.0..).contains(&epsilon), "epsilon ({epsilon}) must not be negative");
        }
        // SAFETY: checked above.
        self.record_f32(a.shape, |context| unsafe {
            match operation {
                UnaryOp::Relu => sys::ggml_relu(context, a.raw),
                UnaryOp::Scale(factor) => sys::ggml_scale(context, a.raw, factor),
                UnaryOp::Sigmoid => sys::ggml_sigmoid(context, a.raw),
                UnaryOp::Normalize(epsilon) => sys::ggml_norm(context, a.raw, epsilon),
            }
        })
    }

    /// Computes the row-wise softmax of `node * scale + mask`. All planes share `mask`.
    pub fn softmax(&mut self, node: Node, scale: f32, mask: Option<Node>) -> Result<Node> {
        let (a, mask) =
            (self.get_f32_info(node)?, mask.map(|mask| self.get_info(mask)).transpose()?);
        let shapes_match = mask.is_none_or(|mask| mask.is_mask(a.shape[0], a.shape[1]));
        ensure!(shapes_match, "softmax({a:?}, {mask:?})");
        let mask = mask.map_or(std::ptr::null_mut(), |mask| mask.raw);
        // SAFETY: checked above.
        self.record_f32(a.shape, |context| unsafe {
            sys::ggml_soft_max_ext(context, a.raw, mask, scale, 0.0)
        })
    }

    /// Computes `softmax(queries * transpose(keys) * scale + mask) * values` as one operation. The
    /// operands have a plane per head, and the result has a row per head and a plane per query.
    pub fn attend(&mut self, operands: [Node; 3], scale: f32, mask: Node) -> Result<Node> {
        let [q, k, v] = operands.map(|node| self.get_info(node));
        let (q, k, v, mask) = (q?, k?, v?, self.get_info(mask)?);
        let [head_size, query_count, head_count] = q.shape;
        let is_valid = [q.dtype, k.dtype, v.dtype] == [DataType::F32, DataType::F16, DataType::F16]
            && k.shape == [head_size, k.shape[1], head_count]
            && v.shape == k.shape
            && [q, k, v].into_iter().all(NodeInfo::has_ordered_strides)
            && mask.is_mask(k.shape[1], query_count);
        ensure!(is_valid, "attend({q:?}, {k:?}, {v:?}, {mask:?})");
        // SAFETY: checked above.
        self.record_f32([head_size, head_count, query_count], |context| unsafe {
            let result =
                sys::ggml_flash_attn_ext(context, q.raw, k.raw, v.raw, mask.raw, scale, 0.0, 0.0);
            sys::ggml_prec_set_acc(result, sys::GGML_PREC_F32);
            result
        })
    }

    /// Returns the maximum of each run of `block_size` columns.
    pub fn find_block_maxima(&mut self, node: Node, block_size: usize) -> Result<Node> {
        let a = self.get_f32_info(node)?;
        let [columns, rows, planes] = a.shape;
        ensure!(columns.is_multiple_of(block_size), "find_block_maxima({a:?}, {block_size})");
        let size = block_size as i32;
        // SAFETY: checked above.
        self.record_f32([columns / block_size, rows, planes], |context| unsafe {
            sys::ggml_pool_2d(context, a.raw, sys::GGML_OP_POOL_MAX, size, 1, size, 1, 0.0, 0.0)
        })
    }

    /// Returns a contiguous f16 copy of the f32 `node`.
    pub fn convert_to_f16(&mut self, node: Node) -> Result<Node> {
        let (a, dtype) = (self.get_info(node)?, DataType::F16);
        ensure!(a.dtype == DataType::F32, "convert_to_f16({a:?})");
        // SAFETY: the operation accepts any f32 tensor.
        let raw = unsafe { sys::ggml_cast(self.context.reserve_tensor()?, a.raw, dtype.raw()) };
        self.record(NodeInfo { dtype, ..NodeInfo::new_f32(raw, a.shape) })
    }

    /// Concatenates `first` and `second` along the column dimension.
    pub fn concat(&mut self, first: Node, second: Node) -> Result<Node> {
        let (a, b) = (self.get_f32_info(first)?, self.get_f32_info(second)?);
        ensure!(a.shape[1..] == b.shape[1..], "concat({a:?}, {b:?})");
        let shape = [a.shape[0] + b.shape[0], a.shape[1], a.shape[2]];
        // SAFETY: checked above.
        self.record_f32(shape, |context| unsafe { sys::ggml_concat(context, a.raw, b.raw, 0) })
    }

    /// Returns `node` if it is contiguous, otherwise a contiguous copy.
    pub fn make_contiguous(&mut self, node: Node) -> Result<Node> {
        let a = self.get_info(node)?;
        ensure!(a.dtype == DataType::F32, "make_contiguous({a:?})");
        if a.is_contiguous {
            return Ok(node);
        }
        // SAFETY: the operation accepts any f32 tensor.
        self.record_f32(a.shape, |context| unsafe { sys::ggml_cont(context, a.raw) })
    }

    /// Selects rows of `table`, as f32 values or as indices. Row `i` of `indices` applies to plane `i`.
    pub fn gather(&mut self, table: Node, indices: Node) -> Result<Node> {
        let (a, b) = (self.get_info(table)?, self.get_info(indices)?);
        let shape = [a.shape[0], b.shape[0], b.shape[1]];
        let shapes_match = b.shape[1..] == [a.shape[2], 1] && is_valid_shape(shape);
        ensure!(a.is_contiguous && b.can_index(a) && shapes_match, "gather({a:?}, {b:?})");
        // SAFETY: checked above.
        let raw = unsafe { sys::ggml_get_rows(self.context.reserve_tensor()?, a.raw, b.raw) };
        self.record(match a.dtype {
            DataType::I32 => NodeInfo::new_indices(raw, shape, a.index_bound),
            _ => NodeInfo::new_f32(raw, shape),
        })
    }

    /// Writes `rows` to `table` at the row `indices`, in every plane, and returns the table.
    pub fn scatter(&mut self, table: Node, rows: Node, indices: Node) -> Result<Node> {
        let (a, b, c) = (self.get_info(table)?, self.get_info(rows)?, self.get_info(indices)?);

        let shapes_match =
            b.shape == [a.shape[0], c.shape[0], a.shape[2]] && c.shape[1..] == [1, 1];
        let types_match = a.can_copy_from(b) && b.dtype == DataType::F32;
        ensure!(types_match && c.can_index(a) && shapes_match, "scatter({a:?}, {b:?}, {c:?})");
        // SAFETY: checked above. Elements within a row are contiguous in every node.
        let raw =
            unsafe { sys::ggml_set_rows(self.context.reserve_tensor()?, a.raw, b.raw, c.raw) };
        self.record(NodeInfo { raw, ..a })
    }

    /// Copies `from` to `to`, which must have the same shape.
    pub fn copy(&mut self, from: Node, to: Node) -> Result<()> {
        let (from, to) = (self.get_info(from)?, self.get_info(to)?);
        ensure!(to.can_copy_from(from) && from.shape == to.shape, "copy({from:?}, {to:?})");
        // SAFETY: checked above.
        let raw = unsafe { sys::ggml_cpy(self.context.reserve_tensor()?, from.raw, to.raw) };
        self.record(NodeInfo { raw, ..to }).map(drop)
    }

    /// Returns the column indices of the `count` largest elements of each row, unordered.
    ///
    /// For an all-NaN row, a GPU can return an out-of-range index. A gather with it reads only
    /// device memory, and at worst causes a device error.
    pub fn top_k(&mut self, node: Node, count: usize) -> Result<Node> {
        let a = self.get_f32_info(node)?;
        let [columns, rows, planes] = a.shape;
        ensure!((1..=columns).contains(&count) && planes == 1, "top_k({a:?}, {count})");
        let context = self.context.reserve_tensor()?;
        // SAFETY: checked above.
        let (raw, shape) = unsafe {
            match count {
                // CUDA implements `ggml_top_k` by sorting the whole row.
                1 => (sys::ggml_argmax(context, a.raw), [rows, 1, 1]),
                _ => (sys::ggml_top_k(context, a.raw, count as i32), [count, rows, 1]),
            }
        };
        let indices = self.record(NodeInfo::new_indices(raw, shape, columns))?;
        self.reshape(indices, [count, rows, 1])
    }

    fn get_f32_info(&self, node: Node) -> Result<NodeInfo> {
        let info = self.get_info(node)?;
        ensure!(info.dtype == DataType::F32 && info.is_contiguous, "not contiguous f32: {info:?}");
        Ok(info)
    }

    /// Records an operation whose result is a new f32 tensor.
    fn record_f32(
        &mut self,
        shape: Shape,
        create_node: impl FnOnce(*mut sys::ggml_context) -> *mut sys::ggml_tensor,
    ) -> Result<Node> {
        ensure!(is_valid_shape(shape), "the result shape {shape:?} has too many elements");
        let raw = create_node(self.context.reserve_tensor()?);
        self.record(NodeInfo::new_f32(raw, shape))
    }
}

impl NodeInfo {
    fn can_copy_from(self, other: Self) -> bool {
        let is_float = |dtype| matches!(dtype, DataType::F32 | DataType::F16);
        self.is_writable && is_float(self.dtype) && is_float(other.dtype)
    }

    /// Returns whether the row stride is at least the element stride, as in any matrix operand.
    fn has_ordered_strides(self) -> bool {
        // SAFETY: the builder keeps the node alive.
        unsafe { !sys::ggml_is_transposed(self.raw) }
    }

    fn is_mask(self, key_count: usize, query_count: usize) -> bool {
        let has_shape = self.shape == [key_count, query_count, 1];
        self.dtype == DataType::F16 && self.is_contiguous && has_shape
    }

    fn can_index(self, table: Self) -> bool {
        self.dtype == DataType::I32 && self.is_contiguous && self.index_bound <= table.shape[1]
    }
}
