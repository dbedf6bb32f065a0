//! The operands that all kernels share.

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x16, i32x16, u64x8};

use crate::backend::cpu::vector::{add_pairs, sum_to_four_lanes};
use crate::format::blocks::{BLOCK_SIZE, ROUNDING_SHIFT, TILE_ROWS};

pub const CACHE_LINE: usize = 64;

/// Blocks with a smaller scale are quantized to zeros, because the inverse scale would overflow.
const MIN_SCALE: f32 = 1e-30;
/// The limit on a code, and on the sum of a pair of codes before rounding.
const MAX_CODE: f32 = 127.0;
/// The limit on the sum of a group's magnitudes before rounding, which adds at most 4.
const MAX_GROUP_NORM: f32 = 251.0;
/// Keeps 12 significant bits of a scale, so that its product with an offset is exact.
const SCALE_MASK: u32 = !0xfff;

/// `BLOCK_SIZE` consecutive activations, quantized to 8 bits.
///
/// A *pair* is a code at an even index and the next one. A *group* is every second pair in one half
/// of the block, which one 16-bit lane accumulates. The scale limits a pair's sum to 128 and a
/// group's L1 norm to 255, so their products with any 8-bit weights fit in 16 bits.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
pub struct ActivationBlock {
    pub(super) codes: [i8; BLOCK_SIZE],
    pub scale: f32,
    /// The initial accumulator for unsigned 2-, 4- and 8-bit weights: `-zero_point * sum(codes)`.
    offsets: [i32; 3],
    /// The 8-bit offset of each group, by half.
    pub(super) group_offsets: [[i16; 2]; 2],
    /// The exact product of `scale` and the 4-bit offset.
    pub(super) scaled_q4_offset: f32,
    /// Bit `i` is set if code `i` is not zero.
    pub nonzero_mask: u32,
}

impl ActivationBlock {
    /// Returns the smallest scale that keeps the codes of 32 values within the limits, or NaN.
    #[inline(always)]
    pub fn find_min_scale<S: Simd>([low, high]: [f32x16<S>; 2]) -> f32 {
        let norms = sum_groups(low.abs(), high.abs()) * (MAX_CODE / MAX_GROUP_NORM);
        let (first, second) = bound_pairs(low).max(bound_pairs(high)).split();
        let (first, second) = first.max(second).split();
        // An integer maximum propagates NaN from `norms`.
        let maximum = first.max(second).to_bits().max(norms.to_bits()).reduce_max();
        f32::from_bits((f32::from_bits(maximum) * MAX_CODE.recip()).to_bits() & SCALE_MASK)
    }

    /// Quantizes 32 values. `scale` is `find_min_scale` of these values or of larger ones.
    #[inline(always)]
    pub fn new<S: Simd>([low, high]: [f32x16<S>; 2], scale: f32) -> Self {
        let inverse_scale = if scale > MIN_SCALE { scale.recip() } else { 0.0 };
        let low = (low * inverse_scale).round_ties_even();
        let high = (high * inverse_scale).round_ties_even();
        let group_sums = convert_to_integers(sum_groups(low, high));
        // Truncation affects only non-finite values, whose offsets could otherwise overflow.
        let sum = i32::from(group_sums.reduce_sum() as i16);
        let group_offsets = -group_sums << 7;
        let group_offsets = group_offsets.saturating_narrow(group_offsets).to_array();
        let (low, high): (i32x16<S>, i32x16<S>) =
            (convert_to_integers(low), convert_to_integers(high));
        let (low, high) = low.saturating_narrow(high).split();
        let codes = low.saturating_narrow(high);
        Self {
            codes: codes.to_array(),
            nonzero_mask: !(codes.simd_eq(0).to_bitmask() as u32),
            scale,
            offsets: [-3 * sum / 2, -8 * sum, -128 * sum],
            group_offsets: bytemuck::cast::<_, [_; 2]>(group_offsets)[0],
            scaled_q4_offset: scale * (-8 * sum) as f32,
        }
    }

    #[inline(always)]
    pub(super) fn offset(&self, bits: usize) -> i32 {
        self.offsets[bits / 4]
    }

    /// The factor on this block's dot product. With 2-bit weights, a row is scaled once instead.
    #[inline(always)]
    pub(super) fn block_scale(&self, bits: usize) -> f32 {
        if bits == 2 { 1.0 } else { self.scale }
    }
}

/// Converts small whole numbers. It is cheaper than `to_int` on x86, which handles overflow.
#[inline(always)]
fn convert_to_integers<S: Simd, F: SimdFloat<S, Element = f32>>(
    values: F,
) -> <F::Bits as SimdInt<S>>::Signed {
    let shift = F::splat(values.token(), ROUNDING_SHIFT);
    ((values + shift).to_bits() - shift.to_bits()).cast_signed()
}

/// Returns lanes whose maximum is the largest magnitude of any value or any pair's sum.
#[inline(always)]
fn bound_pairs<S: Simd>(values: f32x16<S>) -> f32x16<S> {
    let second_values: f32x16<S> = (values.bitcast::<u64x8<S>>() >> 32).bitcast();
    values.abs().max((values + second_values).abs())
}

/// Returns the sums of the two groups in `low`, then of those in `high`.
#[inline(always)]
fn sum_groups<S: Simd>(low: f32x16<S>, high: f32x16<S>) -> f32x4<S> {
    add_pairs(sum_to_four_lanes(low), sum_to_four_lanes(high))
}

/// The operands of a multiplication of input rows by one weight tile.
pub(super) struct TileOperands<'a> {
    /// Two panels of `block_count` blocks per row.
    pub weights: &'a [u8],
    /// `block_count` blocks per row of `output`.
    pub input: &'a [ActivationBlock],
    pub block_count: usize,
    pub output: &'a mut [[f32; TILE_ROWS]],
    /// The address of as many bytes to prefetch, if they do not follow `weights`.
    pub next_weights: Option<*const u8>,
}

/// Prefetches the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

/// Like [`prefetch`], but also takes ownership of the line from other cores.
#[inline(always)]
pub fn prefetch_for_write<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults. CPUs without `prefetchw` run it as a no-op.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}
