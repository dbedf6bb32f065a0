//! The key-value caches on the device, indexed by the slots of a [`Batch`](crate::backend::Batch).

use sidetalk_ggml::{Backend, Builder, DataType, Result, Tensor};

/// The initial capacity of every cache. Growth discards all graphs, so chats must not cause it.
const MIN_SLOTS: usize = 512;

/// The cross-attention (`source`) and self-attention (`target`) caches of one decoder layer.
///
/// A row holds a slot's key and then its value. Unused slots are masked. They hold finite values,
/// so they contribute 0 to attention.
#[derive(Default)]
pub(super) struct LayerCache {
    pub layer: usize,
    pub source: Option<Tensor>,
    pub target: Option<Tensor>,
}

/// Returns a matrix with at least `row_count` rows that starts with the rows of `old`.
pub(super) fn grow_matrix(
    old: Option<&Tensor>,
    backend: &Backend,
    dtype: DataType,
    [column_count, row_count]: [usize; 2],
) -> Result<Tensor> {
    let row_count = row_count.next_power_of_two().max(MIN_SLOTS);
    let grown = backend.allocate_zeros(dtype, column_count, row_count)?;
    if let Some(old) = old {
        let mut builder = Builder::new(backend, 4);
        let (from, to) = (builder.add_tensor(old)?, builder.add_tensor(&grown)?);
        let destination = builder.view(to, 0, builder.shape(from)?, [column_count; 2])?;
        builder.copy(from, destination)?;
        let mut graph = builder.finish(&[])?;
        graph.enqueue(&[])?;
        graph.wait_for_run()?;
    }
    Ok(grown)
}
