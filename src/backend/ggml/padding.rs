//! Rounds sizes up, so that a few graphs serve most passes.

/// The row count of a matmul's left operand must be a multiple of this, unless both operands have
/// fewer rows. Otherwise lavapipe, and possibly other drivers, leave part of the result unwritten.
pub(super) const ROW_ALIGNMENT: usize = 8;
/// The most tokens in a decoder graph. It limits the latency of cancellation.
pub(super) const MAX_DECODER_TOKENS: usize = 256;
/// The smallest padded row count of a launch-bound device.
const MIN_COARSE_ROWS: usize = 32;

/// Counts up to `ROW_ALIGNMENT` are unchanged, because GPUs have fast matrix-vector kernels for them.
pub(super) fn pad_row_count(rows: usize, is_launch_bound: bool) -> usize {
    if rows <= ROW_ALIGNMENT { rows } else { pad_key_count(rows, is_launch_bound) }
}

/// Pads rows that are also attention keys, to a multiple of `ROW_ALIGNMENT`.
pub(super) fn pad_key_count(rows: usize, is_launch_bound: bool) -> usize {
    let power_of_two = rows.next_power_of_two();
    match power_of_two / 4 * 3 {
        _ if is_launch_bound => power_of_two.max(MIN_COARSE_ROWS),
        smaller if rows <= smaller => smaller.next_multiple_of(ROW_ALIGNMENT),
        _ => power_of_two.max(ROW_ALIGNMENT),
    }
}

/// Padding slots and index lists is cheap. The minimum covers almost every message, and CUDA's
/// attention kernel for a single query needs a multiple of it.
pub(super) fn pad_slot_count(slots: usize) -> usize {
    slots.next_power_of_two().max(256)
}
