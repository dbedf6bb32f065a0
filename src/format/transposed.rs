//! The transposed block layout, in which a product can skip the weights of an input that is zero.
//!
//! A group holds as many rows as have one code each in a 64-byte line. For each block of 32
//! columns, it stores the rows' scales and then one line per column. Word `w` of a line holds rows
//! `w`, `w + 16`, `w + 32` and so on, starting at the low bits. The codes and scales are those of
//! the other layouts.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use half::f16;

use super::blocks::{BLOCK_SIZE, BlockKind, PANEL_ROWS};

/// The size of a line: one 4-byte word for each row of a panel.
pub const LINE_BYTES: usize = 4 * PANEL_ROWS;
/// The size of a scale. The layout is not defined for [`BlockKind::Q2`], which has none.
pub const SCALE_BYTES: usize = 2;

impl BlockKind {
    pub const fn group_rows(self) -> usize {
        8 * LINE_BYTES / self.bits()
    }

    /// The fraction of nonzero inputs up to which this layout slows no batch with AVX2.
    pub(super) fn max_input_density(self) -> f32 {
        if self == Self::Q8 { 0.08 } else { 0.2 }
    }

    /// Converts whole groups of rows from the interleaved layout to the transposed one.
    pub(crate) fn transpose(self, panels: &[u8], column_count: usize) -> Vec<u8> {
        let (group_bytes, mut groups) =
            (self.group_rows() * self.row_bytes(column_count), panels.to_vec());
        for (source, destination) in panels.chunks(group_bytes).zip(groups.chunks_mut(group_bytes))
        {
            self.convert_group::<true>(Level::new(), source, destination);
        }
        groups
    }

    /// Converts one group from the interleaved layout to the transposed one, or back.
    pub(crate) fn convert_group<const TO_TRANSPOSED: bool>(
        self,
        level: Level,
        source: &[u8],
        destination: &mut [u8],
    ) {
        dispatch!(level, simd => match self {
            Self::Q8 => copy_group::<_, 8, TO_TRANSPOSED>(simd, source, destination),
            _ => copy_group::<_, 4, TO_TRANSPOSED>(simd, source, destination),
        })
    }

    /// Overwrites `plain` with one row of a transposed matrix.
    pub(super) fn extract_transposed_row(
        self,
        groups: &[u8],
        row: usize,
        column_count: usize,
        plain: &mut Vec<u8>,
    ) {
        let (group_rows, row_bytes) = (self.group_rows(), self.row_bytes(column_count));
        let (group, index) =
            (&groups[row / group_rows * group_rows * row_bytes..], row % group_rows);
        let bit = index % PANEL_ROWS * 32 + index / PANEL_ROWS * self.bits();
        plain.resize(row_bytes, 0);
        let blocks = group.chunks_exact(group_rows * self.block_bytes());
        for (block, plain) in blocks.zip(plain.chunks_exact_mut(self.block_bytes())) {
            let (scales, lines) = block.split_at(group_rows * SCALE_BYTES);
            let scale = f16::from_le_bytes(scales.as_chunks().0[index]).to_f32();
            let get_code = |column| {
                lines[column * LINE_BYTES + bit / 8] >> (bit % 8) & u8::MAX >> (8 - self.bits())
            };
            self.pack_block(scale, &std::array::from_fn(get_code), plain);
        }
    }
}

/// Copies a group between the two layouts. Word `w` of the panels' blocks holds the same codes as
/// one line per code of that word, so each direction transposes square matrices of bit fields.
#[inline(always)]
fn copy_group<S: Simd, const BITS: usize, const TO_TRANSPOSED: bool>(
    simd: S,
    source: &[u8],
    destination: &mut [u8],
) {
    const SCALES_BYTES: usize = SCALE_BYTES * PANEL_ROWS;
    let (panel_count, column_bytes) = (32 / BITS, SCALES_BYTES + BITS * LINE_BYTES);
    let panel_bytes = source.len() / panel_count;
    for block in 0..panel_bytes / column_bytes {
        // Each offset is a pair: in the interleaved layout, and in the transposed one.
        let (from, to) = (usize::from(!TO_TRANSPOSED), usize::from(TO_TRANSPOSED));
        let start = [block * column_bytes, block * column_bytes * panel_count];
        for panel in 0..panel_count {
            let offsets = [start[0] + panel * panel_bytes, start[1] + panel * SCALES_BYTES];
            destination[offsets[to]..][..SCALES_BYTES]
                .copy_from_slice(&source[offsets[from]..][..SCALES_BYTES]);
        }
        for word in 0..BITS {
            let get_offsets = |index: usize| {
                let column = 4 * word
                    + if BITS == 8 { index } else { index / 2 + index % 2 * BLOCK_SIZE / 2 };
                [
                    start[0] + index * panel_bytes + SCALES_BYTES + word * LINE_BYTES,
                    start[1] + panel_count * SCALES_BYTES + column * LINE_BYTES,
                ]
            };
            for lane in 0..LINE_BYTES / S::u8s::LEN {
                let lane = lane * S::u8s::LEN;
                let mut words = [S::u32s::splat(simd, 0); 8];
                for (index, words) in words[..panel_count].iter_mut().enumerate() {
                    let offset = get_offsets(index)[from] + lane;
                    *words =
                        S::u8s::from_slice(simd, &source[offset..offset + S::u8s::LEN]).bitcast();
                }
                transpose_fields::<S, BITS>(&mut words);
                for (index, words) in words[..panel_count].iter().enumerate() {
                    let offset = get_offsets(index)[to] + lane;
                    words.to_bytes().store_slice(&mut destination[offset..offset + S::u8s::LEN]);
                }
            }
        }
    }
}

/// In each lane, swaps bit field `i` of `words[j]` with bit field `j` of `words[i]`.
#[inline(always)]
fn transpose_fields<S: Simd, const BITS: usize>(words: &mut [S::u32s; 8]) {
    swap_fields::<S, BITS>(words, 16, 0x0000_ffff);
    swap_fields::<S, BITS>(words, 8, 0x00ff_00ff);
    if BITS == 4 {
        swap_fields::<S, BITS>(words, 4, 0x0f0f_0f0f);
    }
}

#[inline(always)]
fn swap_fields<S: Simd, const BITS: usize>(words: &mut [S::u32s; 8], shift: u32, mask: u32) {
    let distance = shift as usize / BITS;
    for pair in 0..16 / BITS {
        let index = pair + pair / distance * distance;
        let difference = ((words[index] >> shift) ^ words[index + distance]) & mask;
        words[index] ^= difference << shift;
        words[index + distance] ^= difference;
    }
}
