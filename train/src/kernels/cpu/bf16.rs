//! Matrix multiplication with AVX-512 BF16, which multiplies bf16 pairs and accumulates in f32.
//!
//! Both operands are rounded during packing. A *pair* is two adjacent values along the reduction
//! dimension, and a *lane* is a row of the left operand or a column of the right operand.
#![allow(unsafe_code)]

use std::arch::x86_64::{
    __m512, __m512bh, __m512i, _mm512_dpbf16_ps, _mm512_set1_epi32, _mm512_setzero_ps,
};
use std::iter::zip;
use std::mem::transmute;
use std::ops::Range;

use rayon::prelude::*;

use super::matmul::{MatmulFn, View};

/// An output tile occupies 24 of the 32 vector registers.
const TILE_ROWS: usize = 6;
const TILE_COLUMNS: usize = 64;
/// A block of the left operand and a panel of the right operand fit in the L1 cache together.
const BLOCK_ROWS: usize = 48;
const BLOCK_PAIRS: usize = 128;

/// One pair for each column of a tile.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Pairs([u32; TILE_COLUMNS]);

/// Returns the bf16 kernel, if this CPU supports it.
pub(super) fn select_matmul() -> Option<MatmulFn> {
    let has_bf16 = is_x86_feature_detected!("avx512bf16") && is_x86_feature_detected!("avx512bw");
    // SAFETY: The closure is returned only if the CPU has both target features.
    has_bf16.then_some(|sum, scale, lhs, rhs| unsafe { accumulate_matmul(sum, scale, lhs, rhs) })
}

#[target_feature(enable = "avx512bf16,avx512bw")]
fn accumulate_matmul(sum: &mut [f32], scale: f32, left: View, right: View) {
    let [depth, column_count] = right.shape();
    assert_eq!(left.shape()[1], depth);
    let panels: Vec<Vec<Pairs>> = (0..column_count.div_ceil(TILE_COLUMNS))
        .into_par_iter()
        .map(|panel| pack_panel(right.transposed(), panel * TILE_COLUMNS))
        .collect();
    sum.par_chunks_mut(BLOCK_ROWS * column_count).enumerate().for_each(|(block, sum)| {
        let first = block * BLOCK_ROWS;
        multiply_block(sum, scale, left, first..first + sum.len() / column_count, &panels);
    });
}

/// Accumulates the product of `rows` of `left` with all `panels` into `sum`.
#[target_feature(enable = "avx512bf16,avx512bw")]
fn multiply_block(
    sum: &mut [f32],
    scale: f32,
    left: View,
    rows: Range<usize>,
    panels: &[Vec<Pairs>],
) {
    let column_count = sum.len() / rows.len();
    let pair_count = left.shape()[1].div_ceil(2);
    let mut block = [0; BLOCK_ROWS * BLOCK_PAIRS];
    for first in (0..pair_count).step_by(BLOCK_PAIRS) {
        let pairs = first..pair_count.min(first + BLOCK_PAIRS);
        // The block keeps the storage order of `left`, so packing needs no transposition.
        let strides = if left.is_row_major() {
            for (row, packed) in zip(rows.clone(), block.chunks_mut(BLOCK_PAIRS)) {
                pack_lane(left, row, pairs.clone(), packed);
            }
            [BLOCK_PAIRS, 1]
        } else {
            for (pair, packed) in zip(pairs.clone(), block.chunks_mut(BLOCK_ROWS)) {
                pack_pair(left, rows.clone(), pair, packed);
            }
            [1, BLOCK_ROWS]
        };
        for (panel, column) in zip(panels, (0..).step_by(TILE_COLUMNS)) {
            for (tile, sum) in sum.chunks_mut(TILE_ROWS * column_count).enumerate() {
                let block = &block[tile * TILE_ROWS * strides[0]..];
                let products = multiply_tile(block, strides, &panel[pairs.clone()]);
                for (sum, products) in zip(sum.chunks_mut(column_count), &products) {
                    zip(&mut sum[column..], products)
                        .for_each(|(sum, value)| *sum += scale * value);
                }
            }
        }
    }
}

#[target_feature(enable = "avx512bf16,avx512bw")]
#[inline(never)]
fn multiply_tile(
    left: &[u32],
    [row_stride, pair_stride]: [usize; 2],
    right: &[Pairs],
) -> [[f32; TILE_COLUMNS]; TILE_ROWS] {
    assert!((TILE_ROWS - 1) * row_stride + (right.len() - 1) * pair_stride < left.len());
    let mut sums = [[_mm512_setzero_ps(); 4]; TILE_ROWS];
    for (pair, right) in right.iter().enumerate() {
        // SAFETY: Both types have the same size, and every bit pattern is valid.
        let right = unsafe { transmute::<[u32; TILE_COLUMNS], [__m512bh; 4]>(right.0) };
        for (row, sums) in sums.iter_mut().enumerate() {
            // SAFETY: The assertion bounds the largest index. The vector types have the same size.
            let left = unsafe {
                let left = *left.get_unchecked(row * row_stride + pair * pair_stride);
                transmute::<__m512i, __m512bh>(_mm512_set1_epi32(left as i32))
            };
            for (sum, right) in zip(sums, right) {
                *sum = _mm512_dpbf16_ps(*sum, left, right);
            }
        }
    }
    // SAFETY: Both types have the same size, and every bit pattern is valid.
    unsafe { transmute::<[[__m512; 4]; TILE_ROWS], _>(sums) }
}

/// Packs up to `TILE_COLUMNS` lanes, which are rows of `operand`, starting at `first_lane`.
#[target_feature(enable = "avx512bf16,avx512bw")]
fn pack_panel(operand: View, first_lane: usize) -> Vec<Pairs> {
    let [lane_count, depth] = operand.shape();
    let lanes = first_lane..lane_count.min(first_lane + TILE_COLUMNS);
    let mut panel = vec![Pairs([0; TILE_COLUMNS]); depth.div_ceil(2)];
    if operand.is_row_major() {
        let mut packed = [0; BLOCK_PAIRS];
        for (chunk, first) in zip(panel.chunks_mut(BLOCK_PAIRS), (0..).step_by(BLOCK_PAIRS)) {
            for (lane, index) in zip(lanes.clone(), 0..TILE_COLUMNS) {
                pack_lane(operand, lane, first..first + chunk.len(), &mut packed);
                zip(&mut *chunk, &packed).for_each(|(pairs, &pair)| pairs.0[index] = pair);
            }
        }
    } else {
        for (pair, pairs) in panel.iter_mut().enumerate() {
            pack_pair(operand, lanes.clone(), pair, &mut pairs.0);
        }
    }
    panel
}

/// Packs the range `pairs` of one `lane` of a row-major operand.
#[inline(always)]
fn pack_lane(operand: View, lane: usize, pairs: Range<usize>, packed: &mut [u32]) {
    let end = operand.shape()[1].min(2 * pairs.end);
    let (start, length) = (2 * pairs.start, end - 2 * pairs.start);
    let (chunks, remainder) = operand.get_slice(lane, start, length).as_chunks();
    zip(&mut *packed, chunks).for_each(|(packed, &[low, high])| *packed = pack_bf16(low, high));
    if let [last] = *remainder {
        packed[chunks.len()] = pack_bf16(last, 0.0);
    }
}

/// Packs one `pair` of the range `lanes` of a column-major operand.
#[inline(always)]
fn pack_pair(operand: View, lanes: Range<usize>, pair: usize, packed: &mut [u32]) {
    let get_lanes = |depth| operand.get_slice(lanes.start, depth, lanes.len());
    let has_second = 2 * pair + 1 < operand.shape()[1];
    let seconds = if has_second { get_lanes(2 * pair + 1) } else { &[0.0; TILE_COLUMNS] };
    for (packed, (&first, &second)) in zip(packed, zip(get_lanes(2 * pair), seconds)) {
        *packed = pack_bf16(first, second);
    }
}

/// Rounds two values to the nearest bf16, with `first` in the low half of the result.
#[inline(always)]
fn pack_bf16(first: f32, second: f32) -> u32 {
    let [first, second] = [first, second].map(|value| value.to_bits().wrapping_add(0x8000));
    first >> 16 | second & 0xffff_0000
}
