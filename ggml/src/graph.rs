//! Allocates and executes a recorded graph.

use std::ops::Range;
use std::sync::atomic::Ordering;

use bytemuck::Pod;
use llama_cpp_sys_2 as sys;

use crate::builder::NodeInfo;
use crate::error::ensure;
use crate::guard::{self, get_last_error};
use crate::{Backend, Builder, DataType, Error, Node, Result, Statistics, Tensor};

const WORD_BYTES: usize = size_of::<u32>();

/// The data of one graph input for one run.
#[derive(Clone, Debug)]
pub enum InputData {
    /// For [`Builder::add_input`].
    Floats(Vec<f32>),
    /// For [`Builder::add_mask_input`], as the bits of f16 values.
    Halves(Vec<u16>),
    /// For [`Builder::add_index_input`].
    Indices(Vec<u32>),
}

/// A reusable graph, with device memory for its results.
pub struct Graph {
    builder: Builder,
    allocator: sys::ggml_gallocr_t,
    inputs: TransferBuffer,
    outputs: TransferBuffer,
    /// The backend's wait count when the last run was queued.
    queued_at: Option<usize>,
    output_state: OutputState,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum OutputState {
    Invalid,
    OnDevice,
    OnHost,
}

/// The memory of all inputs or all outputs, so that one copy transfers them.
struct TransferBuffer {
    tensor: Tensor,
    /// Each node with its range of bytes.
    nodes: Vec<(NodeInfo, Range<usize>)>,
    host_copy: Vec<u32>,
}

// SAFETY: the graph owns everything that it points to, and `guard::call` serializes device calls.
unsafe impl Send for Graph {}

impl TransferBuffer {
    /// # Safety
    /// `nodes` must be distinct, unallocated and not views. The buffer must outlive their runs.
    unsafe fn new(backend: &Backend, nodes: &[NodeInfo]) -> Result<Self> {
        let buffer_type = backend.handle.buffer_type;
        let mut size = 0;
        // SAFETY: the nodes are alive, and the buffer type belongs to the backend.
        let assign_range = |&node: &NodeInfo| unsafe {
            let (start, alignment) = (size, sys::ggml_backend_buft_get_alignment(buffer_type));
            let allocated_bytes = sys::ggml_backend_buft_get_alloc_size(buffer_type, node.raw);
            size += allocated_bytes.next_multiple_of(alignment);
            (node, start..start + sys::ggml_nbytes(node.raw))
        };
        let nodes = Vec::from_iter(nodes.iter().map(assign_range));
        let word_count = size.div_ceil(WORD_BYTES).max(1);
        let tensor = backend.allocate_zeros(DataType::F32, word_count, 1)?;
        for (node, bytes) in &nodes {
            // SAFETY: guaranteed by the caller.
            unsafe { tensor.0.bind_node(node.raw, bytes.start)? };
        }
        Ok(Self { tensor, nodes, host_copy: vec![0; word_count] })
    }
}

impl Builder {
    /// Allocates memory for all results. Only `outputs` can be read after a run. Each must be the
    /// whole result of a different operation.
    pub fn finish(self, outputs: &[Node]) -> Result<Graph> {
        let mut sources = Vec::<NodeInfo>::new();
        for &node in outputs {
            let info = self.get_info(node)?;
            let raw = info.get_unallocated_source()?;
            ensure!(sources.iter().all(|other| other.raw != raw), "duplicate output {info:?}");
            // SAFETY: `raw` belongs to this graph alone.
            unsafe { sys::ggml_set_output(raw) };
            sources.push(NodeInfo { raw, ..info });
        }
        // SAFETY: the nodes are checked, and the graph owns the buffers and the allocator.
        let graph = unsafe {
            Graph {
                inputs: TransferBuffer::new(&self.backend, &self.inputs)?,
                outputs: TransferBuffer::new(&self.backend, &sources)?,
                allocator: sys::ggml_gallocr_new(self.backend.handle.buffer_type),
                builder: self,
                queued_at: None,
                output_state: OutputState::Invalid,
            }
        };
        Statistics::update(|statistics| statistics.graph_builds += 1);
        let (allocator, Builder { backend, graph: raw, .. }) = (graph.allocator, &graph.builder);
        // SAFETY: each node fits in a buffer, and only this graph uses `allocator`.
        match backend.call(|| unsafe { guard::guarded_gallocr_alloc_graph(allocator, *raw) })? {
            true => Ok(graph),
            false => Err(get_last_error("out of device memory")),
        }
    }
}

impl Graph {
    /// Returns the device memory used by the graph, excluding the [`Tensor`]s.
    pub fn allocated_bytes(&self) -> usize {
        let transfer_words = self.inputs.host_copy.len() + self.outputs.host_copy.len();
        // SAFETY: the allocator has exactly one buffer.
        transfer_words * WORD_BYTES
            + unsafe { sys::ggml_gallocr_get_buffer_size(self.allocator, 0) }
    }

    /// Queues a run, and waits only for the graph's own previous run. Runs execute in order.
    /// `data` has one element per input, in order of creation.
    pub fn enqueue(&mut self, data: &[InputData]) -> Result<()> {
        self.output_state = OutputState::Invalid;
        let (actual, expected) = (data.len(), self.inputs.nodes.len());
        ensure!(actual == expected, "data has {actual} inputs, but the graph has {expected}");
        self.wait_for_run()?;
        let TransferBuffer { tensor, nodes, host_copy } = &mut self.inputs;
        let packed: &mut [u8] = bytemuck::cast_slice_mut(host_copy);
        for ((input, range), data) in nodes.iter().zip(data) {
            let (is_valid, bytes): (_, &[u8]) = match data {
                InputData::Floats(floats) => {
                    (input.dtype == DataType::F32, bytemuck::cast_slice(floats))
                }
                InputData::Halves(halves) => {
                    (input.dtype == DataType::F16, bytemuck::cast_slice(halves))
                }
                InputData::Indices(indices) => (
                    indices.iter().all(|&index| (index as usize) < input.index_bound),
                    bytemuck::cast_slice(indices),
                ),
            };
            let has_same_size = bytes.len() == range.len();
            ensure!(is_valid && has_same_size, "data does not match the input {input:?}");
            packed[range.clone()].copy_from_slice(bytes);
        }
        let Builder { backend, graph, kernel_node_count, .. } = &self.builder;
        // SAFETY: `tensor` has exactly `packed.len()` bytes, and no queued run reads it.
        backend.call(|| unsafe {
            guard::guarded_backend_tensor_set(tensor.0.raw, packed.as_ptr(), 0, packed.len());
        })?;
        let status = backend.call(|| {
            self.queued_at = Some(backend.handle.wait_count.load(Ordering::Relaxed));
            // SAFETY: the device supports every node, all indices are in range, and `drop` waits.
            unsafe { guard::guarded_backend_graph_compute_async(backend.handle.raw, *graph) }
        })?;
        if status != sys::GGML_STATUS_SUCCESS || guard::has_logged_error() {
            return Err(get_last_error("the device rejected the graph"));
        }
        self.output_state = OutputState::OnDevice;
        Statistics::update(|statistics| {
            statistics.graph_runs += 1;
            statistics.kernel_nodes += kernel_node_count;
        });
        Ok(())
    }

    /// Waits until the last queued run has finished.
    pub fn wait_for_run(&mut self) -> Result<()> {
        let result = self.queued_at.take().map(|count| self.builder.backend.wait_for_runs(count));
        result.unwrap_or(Ok(())).inspect_err(|_| self.output_state = OutputState::Invalid)
    }

    /// Reads the f32 output at `index` of the list given to [`Builder::finish`].
    pub fn read_floats(&mut self, index: usize) -> Result<Vec<f32>> {
        self.read_output(index, DataType::F32)
    }

    /// Reads an output of [`Builder::top_k`]. A faulty device can return out-of-range indices.
    pub fn read_indices(&mut self, index: usize) -> Result<Vec<u32>> {
        self.read_output(index, DataType::I32)
    }

    /// The first read after a run waits for it and downloads all outputs.
    fn read_output<T: Pod>(&mut self, index: usize, dtype: DataType) -> Result<Vec<T>> {
        self.wait_for_run()?;
        let TransferBuffer { tensor, nodes, host_copy } = &mut self.outputs;
        let has_run = self.output_state != OutputState::Invalid;
        let Some((_, range)) = nodes.get(index).filter(|(node, _)| node.dtype == dtype && has_run)
        else {
            return Err(Error::InvalidArguments(format!("no computed {dtype:?} output {index}")));
        };
        let packed: &mut [u8] = bytemuck::cast_slice_mut(host_copy);
        if self.output_state == OutputState::OnDevice {
            // SAFETY: `tensor` has exactly `packed.len()` bytes.
            self.builder.backend.call(|| unsafe {
                guard::guarded_backend_tensor_get(
                    tensor.0.raw,
                    packed.as_mut_ptr(),
                    0,
                    packed.len(),
                );
            })?;
            self.output_state = OutputState::OnHost;
            Statistics::update(|statistics| statistics.downloads += 1);
        }
        Ok(bytemuck::cast_slice(&packed[range.clone()]).to_vec())
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let _ = self.wait_for_run();
        // SAFETY: the graph cannot run after it is dropped.
        let _ =
            self.builder.backend.call(|| unsafe { guard::guarded_gallocr_free(self.allocator) });
    }
}
