//! The AVX-512 VNNI kernel. A register holds one 4-byte word from each of a panel's 16 rows.

use std::arch::asm;
use std::arch::x86_64::*;

use super::tile::{Microkernel, Microtile, WORDS_BYTES, for_each_step, scales_bytes};
use crate::format::blocks::{PANEL_ROWS, TILE_ROWS};

pub(super) fn is_supported() -> bool {
    is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512vnni")
}

pub(super) struct Avx512;

impl Microkernel for Avx512 {
    const ROWS: usize = 6;

    #[target_feature(enable = "avx512bw,avx512vl,avx512vnni")]
    unsafe fn multiply<const BITS: usize, const ROWS: usize>(
        tile: &Microtile<'_>,
        output: &mut [[f32; TILE_ROWS]],
    ) {
        let mut sums = [[_mm512_setzero_ps(); 2]; ROWS];
        // SAFETY: every load is within a block column or an input block of `tile`, and each store
        // writes half a row of `output`.
        unsafe {
            for block in 0..tile.block_count {
                let columns = [tile.column::<BITS>(0, block), tile.column::<BITS>(1, block)];
                for panel in 0..2 {
                    tile.prefetch::<BITS>(panel, block);
                }
                let mut dots = [[_mm512_setzero_si512(); 2]; ROWS];
                for (row, dots) in dots.iter_mut().enumerate() {
                    *dots = [_mm512_set1_epi32(tile.input(row, block).offset(BITS)); 2];
                }
                for_each_step!(BITS, |word, field, step| {
                    let offset = scales_bytes(BITS) + word * WORDS_BYTES;
                    let first =
                        unpack::<BITS>(_mm512_loadu_si512(columns[0].add(offset).cast()), field);
                    let second =
                        unpack::<BITS>(_mm512_loadu_si512(columns[1].add(offset).cast()), field);
                    for (row, dots) in dots.iter_mut().enumerate() {
                        let codes = tile.input(row, block).codes.as_ptr().cast::<i32>();
                        let codes = _mm512_set1_epi32(codes.add(step).read());
                        *dots = accumulate(*dots, [first, second], codes);
                    }
                });
                for (panel, column) in columns.into_iter().enumerate() {
                    let scales = match scales_bytes(BITS) {
                        0 => _mm512_set1_ps(1.0),
                        _ => _mm512_cvtph_ps(_mm256_loadu_si256(column.cast())),
                    };
                    for row in 0..ROWS {
                        let input_scale = _mm512_set1_ps(tile.input(row, block).block_scale(BITS));
                        let dot = _mm512_mul_ps(_mm512_cvtepi32_ps(dots[row][panel]), input_scale);
                        sums[row][panel] = _mm512_fmadd_ps(dot, scales, sums[row][panel]);
                    }
                }
            }
            for (output, sums) in output.iter_mut().zip(sums) {
                _mm512_storeu_ps(output.as_mut_ptr(), sums[0]);
                _mm512_storeu_ps(output.as_mut_ptr().add(PANEL_ROWS), sums[1]);
            }
        }
    }
}

/// Extracts bit field number `field` from each byte, as the unsigned operand of `vpdpbusd`.
#[inline]
#[target_feature(enable = "avx512bw")]
fn unpack<const BITS: usize>(bytes: __m512i, field: usize) -> __m512i {
    if BITS == 8 {
        return _mm512_xor_si512(bytes, _mm512_set1_epi8(i8::MIN));
    }
    let shifted = _mm512_srl_epi32(bytes, _mm_cvtsi32_si128((field * BITS) as i32));
    _mm512_and_si512(shifted, _mm512_set1_epi8(((1 << BITS) - 1) as i8))
}

/// Adds the dot products of each panel's `weights` with one broadcast word of `codes`.
///
/// `asm!` fixes the instruction order. With intrinsics, the compiler completes one accumulator
/// before it starts the next, and spills every word of codes to the stack.
#[inline]
#[target_feature(enable = "avx512vnni")]
fn accumulate(
    [mut first, mut second]: [__m512i; 2],
    weights: [__m512i; 2],
    codes: __m512i,
) -> [__m512i; 2] {
    // SAFETY: the instructions access only registers.
    unsafe {
        asm!(
            "vpdpbusd {0}, {2}, {4}",
            "vpdpbusd {1}, {3}, {4}",
            inout(zmm_reg) first,
            inout(zmm_reg) second,
            in(zmm_reg) weights[0],
            in(zmm_reg) weights[1],
            in(zmm_reg) codes,
            options(nostack, preserves_flags),
        );
    }
    [first, second]
}
