//! Kernels for NEON, dotprod and i8mm. A register holds one 4-byte word from each of 4 weight rows,
//! a quarter of a panel. Instructions without a stable intrinsic use `asm!`.

use std::arch::aarch64::*;
use std::arch::asm;
use std::array;

use super::tile::{Microkernel, Microtile, WORDS_BYTES, for_each_step, scales_bytes};
use crate::format::blocks::{PANEL_ROWS, ROUNDING_SHIFT, TILE_ROWS};

const LANES: usize = 4;

/// An activation block loaded into registers.
#[derive(Clone, Copy)]
struct InputBlock {
    halves: [int8x16_t; 2],
    /// The initial accumulator value. It includes the bits of `ROUNDING_SHIFT`, so that a
    /// subtraction converts the sum to f32. That is faster than `scvtf`.
    offset: int32x4_t,
}

/// The loop that the Arm kernels share. `arrange_input` runs once per input block, and `dots`
/// multiplies its result by the words of 4 weight rows.
///
/// # Safety
/// `tile` must have `ROWS` rows and weights of `BITS` bits.
#[inline(always)]
unsafe fn multiply_tile<const BITS: usize, const ROWS: usize, Input>(
    tile: &Microtile<'_>,
    output: &mut [[f32; TILE_ROWS]],
    arrange_input: impl Fn([InputBlock; ROWS]) -> Input,
    dots: impl Fn(&Input, [int8x16_t; BITS]) -> [int32x4_t; ROWS],
) {
    output.fill([0.0; TILE_ROWS]);
    let output = &mut output[..ROWS];
    // SAFETY: every load is within a block column or an input block of `tile`, and each `sum`
    // points to 4 floats within a row of `output`.
    unsafe {
        for block in 0..tile.block_count {
            let inputs: [_; ROWS] = array::from_fn(|row| tile.input(row, block));
            let input_scales = inputs.map(|input| input.block_scale(BITS));
            let input = arrange_input(inputs.map(|input| InputBlock {
                halves: [vld1q_s8(input.codes.as_ptr()), vld1q_s8(input.codes.as_ptr().add(16))],
                offset: vdupq_n_s32(
                    ROUNDING_SHIFT.to_bits().cast_signed()
                        + if BITS == 8 { 0 } else { input.offset(BITS) },
                ),
            }));
            for panel in 0..2 {
                tile.prefetch::<BITS>(panel, block);
                let column = tile.column::<BITS>(panel, block);
                for lane in (0..PANEL_ROWS).step_by(LANES) {
                    let words = column.add(scales_bytes(BITS) + 4 * lane);
                    let dots = dots(
                        &input,
                        array::from_fn(|word| vld1q_s8(words.add(word * WORDS_BYTES).cast())),
                    );
                    let scales = match scales_bytes(BITS) {
                        0 => vdupq_n_f32(1.0),
                        _ => convert_scales(column.add(2 * lane).cast::<[u8; 8]>().read()),
                    };
                    for row in 0..ROWS {
                        let sum = output[row].as_mut_ptr().add(panel * PANEL_ROWS + lane);
                        let dots = vsubq_f32(
                            vreinterpretq_f32_s32(dots[row]),
                            vdupq_n_f32(ROUNDING_SHIFT),
                        );
                        let dots = vmulq_n_f32(dots, input_scales[row]);
                        vst1q_f32(sum, vfmaq_f32(vld1q_f32(sum), dots, scales));
                    }
                }
            }
        }
    }
}

/// Converts four f16 values.
#[inline(always)]
pub(super) fn convert_scales(bytes: [u8; 8]) -> float32x4_t {
    let scales;
    // SAFETY: the instruction accesses only registers, and is part of AArch64.
    unsafe {
        asm!(
            "fcvtl {:v}.4s, {:v}.4h",
            lateout(vreg) scales,
            in(vreg) vld1_u8(bytes.as_ptr()),
            options(pure, nomem, nostack),
        );
    }
    scales
}

/// Extracts bit field number `field` from each byte.
#[inline]
#[target_feature(enable = "neon")]
fn unpack_field<const BITS: usize>(bytes: int8x16_t, field: usize) -> int8x16_t {
    let shifted = vshlq_u8(vreinterpretq_u8_s8(bytes), vdupq_n_s8(-((field * BITS) as i8)));
    vreinterpretq_s8_u8(vandq_u8(shifted, vdupq_n_u8(u8::MAX >> (8 - BITS))))
}

pub(super) struct Neon;

impl Microkernel for Neon {
    const ROWS: usize = 3;

    #[target_feature(enable = "neon")]
    unsafe fn multiply<const BITS: usize, const ROWS: usize>(
        tile: &Microtile<'_>,
        output: &mut [[f32; TILE_ROWS]],
    ) {
        let dots = |input: &[InputBlock; ROWS], words: [int8x16_t; BITS]| {
            // An i16 can accumulate half a block of 8-bit weights, or a whole block of smaller
            // ones.
            let steps_per_flush = if BITS == 8 { 4 } else { 8 };
            let mut sums16 = [[vdupq_n_s16(0); 2]; ROWS];
            let mut sums32 = [[vdupq_n_s32(0); 2]; ROWS];
            for_each_step!(BITS, |word, field, step| {
                let weights = unpack_field::<BITS>(words[word], field);
                for ((input, sums16), sums32) in input.iter().zip(&mut sums16).zip(&mut sums32) {
                    let half = vreinterpretq_s32_s8(input.halves[step / LANES]);
                    let codes = vreinterpretq_s8_s32(match step % LANES {
                        0 => vdupq_laneq_s32::<0>(half),
                        1 => vdupq_laneq_s32::<1>(half),
                        2 => vdupq_laneq_s32::<2>(half),
                        _ => vdupq_laneq_s32::<3>(half),
                    });
                    sums16[0] = vmlal_s8(sums16[0], vget_low_s8(weights), vget_low_s8(codes));
                    sums16[1] = vmlal_high_s8(sums16[1], weights, codes);
                    if (step + 1).is_multiple_of(steps_per_flush) {
                        *sums32 =
                            [vpadalq_s16(sums32[0], sums16[0]), vpadalq_s16(sums32[1], sums16[1])];
                        *sums16 = [vdupq_n_s16(0); 2];
                    }
                }
            });
            array::from_fn(|row| {
                vaddq_s32(vpaddq_s32(sums32[row][0], sums32[row][1]), input[row].offset)
            })
        };
        // SAFETY: the caller guarantees the shape of `tile`.
        unsafe { multiply_tile::<BITS, ROWS, _>(tile, output, |input| input, dots) }
    }
}

pub(super) struct Dotprod;

impl Microkernel for Dotprod {
    const ROWS: usize = 5;

    #[target_feature(enable = "dotprod")]
    unsafe fn multiply<const BITS: usize, const ROWS: usize>(
        tile: &Microtile<'_>,
        output: &mut [[f32; TILE_ROWS]],
    ) {
        let dots = |input: &[InputBlock; ROWS], words: [int8x16_t; BITS]| {
            let mut dots = input.map(|input| input.offset);
            for_each_step!(BITS, |word, field, step| {
                let weights = unpack_field::<BITS>(words[word], field);
                for (dot, input) in dots.iter_mut().zip(input) {
                    let codes = input.halves[step / LANES];
                    *dot = match step % LANES {
                        0 => sdot::<0>(*dot, weights, codes),
                        1 => sdot::<1>(*dot, weights, codes),
                        2 => sdot::<2>(*dot, weights, codes),
                        _ => sdot::<3>(*dot, weights, codes),
                    };
                }
            });
            dots
        };
        // SAFETY: the caller guarantees the shape of `tile`.
        unsafe { multiply_tile::<BITS, ROWS, _>(tile, output, |input| input, dots) }
    }
}

/// Adds to each lane of `sums` the dot product of its `weights` word and word `WORD` of `codes`.
#[inline]
#[target_feature(enable = "dotprod")]
fn sdot<const WORD: usize>(mut sums: int32x4_t, weights: int8x16_t, codes: int8x16_t) -> int32x4_t {
    // SAFETY: the instruction accesses only registers.
    unsafe {
        asm!(
            "sdot {:v}.4s, {:v}.16b, {:v}.4b[{}]",
            inout(vreg) sums,
            in(vreg) weights,
            in(vreg) codes,
            const WORD,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}

pub(super) struct I8mm;

/// Two input rows in the operand layout of `smmla`.
#[derive(Clone, Copy)]
struct RowPair {
    /// Each holds eight codes of the first row, then the same eight columns of the second.
    groups: [int8x16_t; 4],
    offsets: int32x4_t,
}

impl Microkernel for I8mm {
    const ROWS: usize = 4;

    #[target_feature(enable = "dotprod,i8mm")]
    unsafe fn multiply<const BITS: usize, const ROWS: usize>(
        tile: &Microtile<'_>,
        output: &mut [[f32; TILE_ROWS]],
    ) {
        if ROWS == 1 {
            // SAFETY: `I8mm` requires dotprod, and the caller guarantees the shape of `tile`.
            return unsafe { Dotprod::multiply::<BITS, ROWS>(tile, output) };
        }
        let zip_halves = |a: int32x4_t, b: int32x4_t| {
            let (a, b) = (vreinterpretq_s64_s32(a), vreinterpretq_s64_s32(b));
            [vreinterpretq_s32_s64(vzip1q_s64(a, b)), vreinterpretq_s32_s64(vzip2q_s64(a, b))]
        };
        let arrange_input = |input: [InputBlock; ROWS]| -> [RowPair; 2] {
            array::from_fn(|pair| {
                // If `ROWS` is odd, the last row is duplicated.
                let (a, b) = (input[(2 * pair).min(ROWS - 1)], input[(2 * pair + 1).min(ROWS - 1)]);
                let group = |index: usize| {
                    let half = |codes: InputBlock| vreinterpretq_s32_s8(codes.halves[index / 2]);
                    vreinterpretq_s8_s32(zip_halves(half(a), half(b))[index % 2])
                };
                RowPair {
                    groups: array::from_fn(group),
                    offsets: zip_halves(a.offset, b.offset)[0],
                }
            })
        };
        let dots = |pairs: &[RowPair; 2], words: [int8x16_t; BITS]| {
            let mut sums = pairs.map(|pair| [pair.offsets; 2]);
            for_each_step!(BITS, |word, field, step| {
                if word % 2 == 0 {
                    // Transposes two words of four rows into two registers of 2 rows by 8 bytes.
                    let (a, b) =
                        (vreinterpretq_s32_s8(words[word]), vreinterpretq_s32_s8(words[word | 1]));
                    for (half, bytes) in
                        [vzip1q_s32(a, b), vzip2q_s32(a, b)].into_iter().enumerate()
                    {
                        let weights = unpack_field::<BITS>(vreinterpretq_s8_s32(bytes), field);
                        for (sum, pair) in sums.iter_mut().zip(pairs) {
                            sum[half] = smmla(sum[half], pair.groups[step / 2], weights);
                        }
                    }
                }
            });
            array::from_fn(|row| zip_halves(sums[row / 2][0], sums[row / 2][1])[row % 2])
        };
        // SAFETY: the caller guarantees the shape of `tile`.
        unsafe { multiply_tile::<BITS, ROWS, _>(tile, output, arrange_input, dots) }
    }
}

/// Adds the product of the 2x8 matrix `codes` and the transposed 2x8 matrix `weights` to `sums`.
#[inline]
#[target_feature(enable = "i8mm")]
fn smmla(mut sums: int32x4_t, codes: int8x16_t, weights: int8x16_t) -> int32x4_t {
    // SAFETY: the instruction accesses only registers.
    unsafe {
        asm!(
            "smmla {:v}.4s, {:v}.16b, {:v}.16b",
            inout(vreg) sums,
            in(vreg) codes,
            in(vreg) weights,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}
