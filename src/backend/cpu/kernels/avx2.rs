//! The AVX2 kernel. A register holds one 4-byte word from each of 8 weight rows, half a panel.
//!
//! The instruction count limits its speed. Products therefore accumulate in 16-bit lanes for as
//! long as the limits of [`ActivationBlock`](super::ActivationBlock) rule out overflow.

use std::arch::asm;
use std::arch::x86_64::*;
use std::ops::Range;

use super::tile::{Microkernel, Microtile, WORDS_BYTES, for_each_step, scales_bytes};
use crate::format::blocks::TILE_ROWS;

const LANES: usize = 8;
/// The number of 2-bit blocks that fit in a 16-bit lane. Each adds at most 3 * 510.
const Q2_BLOCKS_PER_SUM: usize = 16;

pub(super) fn is_supported() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("f16c")
}

pub(super) struct Avx2;

impl Microkernel for Avx2 {
    const ROWS: usize = 5;

    #[target_feature(enable = "avx2,fma,f16c")]
    unsafe fn multiply<const BITS: usize, const ROWS: usize>(
        tile: &Microtile<'_>,
        output: &mut [[f32; TILE_ROWS]],
    ) {
        let output = &mut output[..ROWS];
        output.fill([0.0; TILE_ROWS]);
        let blocks_per_sum = if BITS == 2 { Q2_BLOCKS_PER_SUM } else { 1 };
        for index in 0..tile.block_count.div_ceil(blocks_per_sum) {
            let start = index * blocks_per_sum;
            let blocks = start..start + (tile.block_count - start).clamp(1, blocks_per_sum);
            // SAFETY: the caller guarantees the shape of `tile`, which contains `blocks`.
            unsafe {
                // With few rows, the registers hold the sums of both panels.
                if ROWS <= 2 {
                    add_products::<BITS, ROWS, 4>(tile, 0, blocks, output);
                } else {
                    add_products::<BITS, ROWS, 2>(tile, 0, blocks.clone(), output);
                    add_products::<BITS, ROWS, 2>(tile, 1, blocks, output);
                }
            }
        }
    }
}

/// The sums of `ROWS` input rows with `HALVES` half panels.
type Sums<const ROWS: usize, const HALVES: usize> = [[__m256i; HALVES]; ROWS];

/// Adds the products of `blocks` to `output`, for `HALVES` half panels from `first_panel` on.
///
/// # Safety
/// The CPU must support the kernel, and `tile` must have `ROWS` rows and contain those panels and
/// `blocks`. Unless `BITS` is 2, `blocks` must have one element.
#[inline(always)]
unsafe fn add_products<const BITS: usize, const ROWS: usize, const HALVES: usize>(
    tile: &Microtile<'_>,
    first_panel: usize,
    blocks: Range<usize>,
    output: &mut [[f32; TILE_ROWS]],
) {
    // SAFETY: every load is within a block column or an input block of `tile`, and each `sum`
    // points to 8 floats within a row of `output`.
    unsafe {
        let zeros = [[_mm256_setzero_si256(); HALVES]; ROWS];
        let (mut sums16, mut sums32, mut offsets) = (zeros, zeros, [0; ROWS]);
        for block in blocks.clone() {
            add_block::<BITS, ROWS, HALVES>(tile, first_panel, block, &mut sums16, &mut sums32);
            for (row, offset) in offsets.iter_mut().enumerate() {
                *offset += tile.input(row, block).offset(BITS);
            }
        }
        let mut scales = [_mm256_set1_ps(1.0); HALVES];
        for (half, scales) in scales.iter_mut().enumerate().filter(|_| scales_bytes(BITS) > 0) {
            let column = tile.column::<BITS>(first_panel + half / 2, blocks.start);
            *scales = _mm256_cvtph_ps(_mm_loadu_si128(column.cast::<__m128i>().add(half % 2)));
        }
        for (row, output) in output[..ROWS].iter_mut().enumerate() {
            let input = tile.input(row, blocks.start);
            let scale = _mm256_set1_ps(input.block_scale(BITS));
            let offset = if BITS == 2 { offsets[row] as f32 } else { input.scaled_q4_offset };
            for half in 0..HALVES {
                let dots = widen(sums16[row][half]);
                let dots = if BITS == 8 {
                    let dots = _mm256_add_epi32(dots, sums32[row][half]);
                    _mm256_mul_ps(_mm256_cvtepi32_ps(dots), scale)
                } else {
                    // `offset` is exact, so this rounds as an integer offset would.
                    _mm256_fmadd_ps(_mm256_cvtepi32_ps(dots), scale, _mm256_set1_ps(offset))
                };
                let sum = output.as_mut_ptr().add((2 * first_panel + half) * LANES);
                _mm256_storeu_ps(sum, _mm256_fmadd_ps(dots, scales[half], _mm256_loadu_ps(sum)));
            }
        }
    }
}

/// Adds the products of `block` with unsigned weights to `sums16`. With 8-bit weights, it instead
/// stores the signed sums of the block's first half in `sums32`, and of its second in `sums16`.
///
/// # Safety
/// As for [`add_products`].
#[inline(always)]
unsafe fn add_block<const BITS: usize, const ROWS: usize, const HALVES: usize>(
    tile: &Microtile<'_>,
    first_panel: usize,
    block: usize,
    sums16: &mut Sums<ROWS, HALVES>,
    sums32: &mut Sums<ROWS, HALVES>,
) {
    for panel in 0..HALVES / 2 {
        tile.prefetch::<BITS>(first_panel + panel, block);
    }
    // SAFETY: every load is within a block column or an input block of `tile`.
    unsafe {
        for_each_step!(BITS, |word, field, step| {
            let mut weights = [_mm256_setzero_si256(); HALVES];
            for (half, weights) in weights.iter_mut().enumerate() {
                let column = tile.column::<BITS>(first_panel + half / 2, block);
                let words = column.add(scales_bytes(BITS) + word * WORDS_BYTES).cast::<__m256i>();
                *weights = unpack::<BITS>(_mm256_loadu_si256(words.add(half % 2)), field);
            }
            for row in 0..ROWS {
                let input = tile.input(row, block);
                if BITS == 8 && step.is_multiple_of(4) {
                    // A group's sum wraps around, and ends in range because of this offset.
                    let offsets = input.group_offsets.as_ptr().cast::<i32>();
                    sums16[row] = [_mm256_set1_epi32(offsets.add(step / 4).read()); HALVES];
                }
                let codes = _mm256_set1_epi32(input.codes.as_ptr().cast::<i32>().add(step).read());
                for half in 0..HALVES {
                    let products = _mm256_maddubs_epi16(weights[half], codes);
                    sums16[row][half] = pin(_mm256_add_epi16(sums16[row][half], products));
                    if BITS == 8 && step == 3 {
                        // A volatile write keeps these sums in memory, so that no others spill.
                        (&raw mut sums32[row][half]).write_volatile(widen(sums16[row][half]));
                    }
                }
            }
        });
    }
}

/// Adds adjacent 16-bit lanes into 32-bit lanes.
#[inline]
#[target_feature(enable = "avx2")]
fn widen(pairs: __m256i) -> __m256i {
    _mm256_madd_epi16(pairs, _mm256_set1_epi16(1))
}

/// Prevents the compiler from reassociating sums and hoisting loads, which spills registers.
#[inline]
#[target_feature(enable = "avx2")]
fn pin(mut sums: __m256i) -> __m256i {
    // SAFETY: the `asm!` is empty.
    unsafe { asm!("/* {} */", inout(ymm_reg) sums, options(nostack, preserves_flags)) };
    sums
}

/// Extracts bit field number `field` from each byte, as the unsigned operand of `vpmaddubsw`.
#[inline]
#[target_feature(enable = "avx2")]
fn unpack<const BITS: usize>(bytes: __m256i, field: usize) -> __m256i {
    if BITS == 8 {
        return _mm256_xor_si256(bytes, _mm256_set1_epi8(i8::MIN));
    }
    let shifted = _mm256_srl_epi32(bytes, _mm_cvtsi32_si128((field * BITS) as i32));
    _mm256_and_si256(shifted, _mm256_set1_epi8(((1 << BITS) - 1) as i8))
}
