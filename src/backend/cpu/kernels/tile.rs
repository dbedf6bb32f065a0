//! Splits the input rows into microtiles whose accumulators fit in the CPU's registers.

use super::operands::{ActivationBlock, CACHE_LINE, TileOperands, prefetch};
use crate::format::blocks::{PANEL_ROWS, TILE_ROWS, scale_bytes};

/// The size in bytes of one 4-byte word from each row of a panel.
pub(super) const WORDS_BYTES: usize = 4 * PANEL_ROWS;

/// The prefetch distance in bytes when there is only one microtile.
const PREFETCH_DISTANCE: usize = 7168;

/// Returns the size of a block column's scales. If it is 0, every scale is 1.
pub(super) const fn scales_bytes(bits: usize) -> usize {
    PANEL_ROWS * scale_bytes(bits)
}

/// Returns the size of a block column: one block from each row of a panel.
pub(super) const fn column_bytes(bits: usize) -> usize {
    scales_bytes(bits) + bits * WORDS_BYTES
}

/// Up to `Microkernel::ROWS` input rows and one weight tile.
pub(super) struct Microtile<'a> {
    weights: &'a [u8],
    input: &'a [ActivationBlock],
    /// Blocks per row.
    pub block_count: usize,
    /// The address of the tile that precedes the next weights in memory.
    prefetch_base: *const u8,
    /// The first byte to prefetch, relative to the start of each panel of that tile.
    prefetch_offset: usize,
    /// Bytes to prefetch per block.
    prefetch_stride: usize,
}

impl Microtile<'_> {
    /// Returns a pointer to a block column. It is valid if `panel < 2` and `block < block_count`.
    #[inline(always)]
    pub fn column<const BITS: usize>(&self, panel: usize, block: usize) -> *const u8 {
        self.weights.as_ptr().wrapping_add((panel * self.block_count + block) * column_bytes(BITS))
    }

    /// # Safety
    /// `row` must be less than the microtile's row count, and `block < block_count`.
    #[inline(always)]
    pub unsafe fn input(&self, row: usize, block: usize) -> &ActivationBlock {
        // SAFETY: `multiply_in_tiles` supplies `block_count` input blocks per row.
        unsafe { self.input.get_unchecked(row * self.block_count + block) }
    }

    /// Prefetches `prefetch_stride` bytes of later weights, possibly past the end of the matrix.
    #[inline(always)]
    pub fn prefetch<const BITS: usize>(&self, panel: usize, block: usize) {
        let panel_bytes = self.block_count * column_bytes(BITS);
        let mut offset = self.prefetch_offset + block * self.prefetch_stride;
        // Past the end of a panel, continue in the same panel of the next weight tile.
        offset += if offset >= panel_bytes { panel_bytes } else { 0 };
        let start = self.prefetch_base.wrapping_add(panel * panel_bytes + offset);
        // The constant bound lets the compiler unroll the loop completely.
        for line in 0..column_bytes(BITS).div_ceil(CACHE_LINE) {
            prefetch(start.wrapping_add(line * CACHE_LINE));
            if (line + 1) * CACHE_LINE >= self.prefetch_stride {
                break;
            }
        }
    }
}

/// The inner matmul loop for one instruction set.
pub(super) trait Microkernel {
    /// The maximum number of input rows, at most 6.
    const ROWS: usize;

    /// # Safety
    /// The CPU must support the kernel, and `tile` must have `ROWS` rows and `BITS`-bit weights.
    unsafe fn multiply<const BITS: usize, const ROWS: usize>(
        tile: &Microtile<'_>,
        output: &mut [[f32; TILE_ROWS]],
    );
}

/// # Safety
/// The CPU must support `T`, and `operands` must have `BITS`-bit weights.
pub(super) unsafe fn multiply_in_tiles<T: Microkernel, const BITS: usize>(
    operands: TileOperands<'_>,
) {
    let TileOperands { weights, mut input, block_count, mut output, next_weights } = operands;
    let tile_count = output.len().div_ceil(T::ROWS);
    // Only the first microtile reads the weights from memory. Dividing the prefetch of the next
    // weight tile among all microtiles overlaps memory access with computation.
    let prefetch_stride = divide_evenly(column_bytes(BITS), tile_count);
    let panel_bytes = weights.len() / 2;
    let prefetch_base =
        next_weights.map_or(weights.as_ptr(), |next| next.wrapping_sub(weights.len()));
    for index in 0..tile_count {
        let row_count = divide_evenly(output.len(), tile_count - index);
        let prefetch_offset = if tile_count == 1 && next_weights.is_none() {
            PREFETCH_DISTANCE.min(panel_bytes)
        } else {
            panel_bytes + index * block_count * prefetch_stride
        };
        let (tile_input, tile_output);
        (tile_input, input) = input.split_at(row_count * block_count);
        (tile_output, output) = output.split_at_mut(row_count);
        let tile = Microtile {
            weights,
            input: tile_input,
            block_count,
            prefetch_base,
            prefetch_offset,
            prefetch_stride,
        };
        // SAFETY: the caller guarantees CPU support and `BITS`, and `tile` has `row_count` rows.
        unsafe {
            match row_count {
                2 if T::ROWS >= 2 => T::multiply::<BITS, 2>(&tile, tile_output),
                3 if T::ROWS >= 3 => T::multiply::<BITS, 3>(&tile, tile_output),
                4 if T::ROWS >= 4 => T::multiply::<BITS, 4>(&tile, tile_output),
                5 if T::ROWS >= 5 => T::multiply::<BITS, 5>(&tile, tile_output),
                6 if T::ROWS >= 6 => T::multiply::<BITS, 6>(&tile, tile_output),
                _ => T::multiply::<BITS, 1>(&tile, tile_output),
            }
        }
    }
}

/// Returns the largest of `part_count` parts. A single row of input skips the slow division.
#[inline(always)]
fn divide_evenly(total: usize, part_count: usize) -> usize {
    if part_count <= 1 { total } else { total.div_ceil(part_count) }
}

/// Unrolls `$body` over a block's eight steps of four weights, so that `$step` is a compile-time
/// constant. Steps that read the same word are adjacent.
macro_rules! for_each_step {
    ($bits:expr, |$word:ident, $field:ident, $step:ident| $body:block) => {
        for_each_step!(@each $bits, $word, $field, $step, $body, 0 1 2 3 4 5 6 7)
    };
    (@each $bits:expr, $word:ident, $field:ident, $step:ident, $body:block, $($index:literal)*) => {{
        $({
            let index: usize = $index;
            let ($word, $field) = (index / (8 / $bits), index % (8 / $bits));
            let $step = $word + $field * $bits;
            $body
        })*
    }};
}
pub(super) use for_each_step;
