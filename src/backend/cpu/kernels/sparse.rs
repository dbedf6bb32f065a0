//! Multiplies by transposed weights, and reads only the columns whose input code is nonzero.
//!
//! One generic loop serves every instruction set, and its results are bit-identical to the tiles'.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::_mm256_cvtph_ps;

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, u8x64, u16x32};
use half::f16;

use super::operands::{ActivationBlock, prefetch};
use crate::format::blocks::{BLOCK_SIZE, BlockKind, PANEL_ROWS, TILE_ROWS};
use crate::format::transposed::{LINE_BYTES, SCALE_BYTES};

/// The prefetch distance in blocks. The hardware cannot predict which lines are needed.
const PREFETCH_BLOCKS: usize = 8;

/// Returns whether [`multiply`] is faster than interleaving the weights and using tiles that have
/// `tile_speedup` times the relative speed of AVX2's.
pub(super) fn is_faster(
    kind: BlockKind,
    input: &[ActivationBlock],
    row_count: usize,
    tile_speedup: usize,
) -> bool {
    // Cycles for one block of a group, measured with AVX2.
    const CYCLES_PER_LINE: usize = 8;
    const INTERLEAVING_CYCLES: usize = 300;
    let (scaling_cycles, tile_cycles) =
        (kind.group_rows() / 2 + 10, kind.group_rows() / tile_speedup);
    let line_count: usize =
        input.iter().map(|block| block.nonzero_mask.count_ones() as usize).sum();
    line_count * CYCLES_PER_LINE + input.len() * scaling_cycles
        < input.len() / row_count * INTERLEAVING_CYCLES + input.len() * tile_cycles
}

/// `weights` is one transposed group. `output` has each row's sums for its first tile, then for
/// the next.
#[inline(always)]
pub(super) fn multiply<S: Simd, const BITS: usize>(
    simd: S,
    weights: &[u8],
    input: &[ActivationBlock],
    output: &mut [[f32; TILE_ROWS]],
) {
    let panel_count = 32 / BITS;
    let scales_bytes = panel_count * PANEL_ROWS * SCALE_BYTES;
    let block_bytes = scales_bytes + BLOCK_SIZE * LINE_BYTES;
    let block_count = weights.len() / block_bytes;
    let row_count = input.len() / block_count;
    output.fill([0.0; TILE_ROWS]);
    let mut later_block = PREFETCH_BLOCKS % block_count;
    for (block, weights) in weights.chunks_exact(block_bytes).enumerate() {
        let later_weights = weights.as_ptr().wrapping_add(PREFETCH_BLOCKS * block_bytes);
        let mut later_mask = 0;
        for row in 0..row_count {
            later_mask |= input[row * block_count + later_block].nonzero_mask;
        }
        later_block = if later_block + 1 == block_count { 0 } else { later_block + 1 };
        for line in 0..scales_bytes / LINE_BYTES {
            prefetch(later_weights.wrapping_add(line * LINE_BYTES));
        }
        // A fixed count per iteration makes the branch predictable. Surplus prefetches hit the
        // first line of the next block.
        while later_mask != 0 {
            for _ in 0..8 {
                let column = later_mask.trailing_zeros() as usize;
                prefetch(later_weights.wrapping_add(scales_bytes + column * LINE_BYTES));
                later_mask &= later_mask.wrapping_sub(1);
            }
        }

        let (scales, lines) = weights.split_at(scales_bytes);
        for row in 0..row_count {
            let input = &input[row * block_count + block];
            let nibble_sums = multiply_nibbles::<S, BITS>(simd, lines.as_chunks().0, input);
            for panel in 0..panel_count {
                let dots = match BITS {
                    8 => nibble_sums[2 * panel] + (nibble_sums[2 * panel + 1] << 4),
                    _ => nibble_sums[panel],
                };
                let dots: f32x16<S> = (dots + input.offset(BITS)).to_float();
                let scales = load_scales(simd, &scales.as_chunks().0[panel]);
                let sums = &mut output[panel / 2 * row_count + row].as_chunks_mut().0[panel % 2];
                (dots * input.scale)
                    .mul_add_precise(scales, f32x16::load_array_ref(simd, sums))
                    .store_array(sums);
            }
        }
    }
}

/// Returns, for each of the eight nibbles of a word, the dot products of `input` with that nibble
/// of the unsigned weights in `lines`.
#[inline(always)]
fn multiply_nibbles<S: Simd, const BITS: usize>(
    simd: S,
    lines: &[[u8; LINE_BYTES]],
    input: &ActivationBlock,
) -> [i32x16<S>; 8] {
    // Sum `k` also accumulates the nibbles above nibble `k`, modulo 2^16. That saves masking them.
    let mut sums = [u16x32::splat(simd, 0); 4];
    let mut mask = input.nonzero_mask;
    while mask != 0 {
        let column = mask.trailing_zeros() as usize;
        mask &= mask - 1;
        let bytes = u8x64::load_array_ref(simd, &lines[column]);
        let weights: u16x32<S> = if BITS == 8 { bytes ^ 0x80 } else { bytes }.bitcast();
        let code = i16::from(input.codes[column]).cast_unsigned();
        for (nibble, sum) in (0..).zip(&mut sums) {
            *sum += (weights >> (4 * nibble)) * code;
        }
    }
    let mut dots = [i32x16::splat(simd, 0); 8];
    for nibble in 0..4 {
        // The result fits in an i16, because a block's L1 norm is at most 4 * 255.
        let pairs = if nibble == 3 { sums[3] } else { sums[nibble] - (sums[nibble + 1] << 4) };
        let pairs: i32x16<S> = pairs.bitcast();
        (dots[nibble], dots[nibble + 4]) = (pairs << 16 >> 16, pairs >> 16);
    }
    dots
}

/// Converts a panel's f16 scales.
#[inline(always)]
fn load_scales<S: Simd>(simd: S, bytes: &[u8; SCALE_BYTES * PANEL_ROWS]) -> f32x16<S> {
    #[cfg(target_arch = "x86_64")]
    if simd.level().as_avx2().is_some() {
        let halves: [_; 2] = bytemuck::cast(*bytes);
        // SAFETY: the AVX2 level includes F16C.
        let halves = unsafe { [_mm256_cvtph_ps(halves[0]), _mm256_cvtph_ps(halves[1])] };
        return f32x16::load_array(simd, bytemuck::cast(halves));
    }
    #[cfg(target_arch = "aarch64")]
    if simd.level().as_neon().is_some() {
        let quarters: [[u8; 8]; 4] = bytemuck::cast(*bytes);
        let quarters = quarters.map(super::arm::convert_scales);
        // SAFETY: four vectors of 4 floats have the layout of 16 floats.
        let scales: [f32; PANEL_ROWS] = unsafe { std::mem::transmute(quarters) };
        return f32x16::load_array(simd, scales);
    }
    f32x16::from_fn(simd, |lane| f16::from_le_bytes(bytes.as_chunks().0[lane]).to_f32())
}
