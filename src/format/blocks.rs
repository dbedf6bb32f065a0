//! Block quantization and the interleaved block layout.
//!
//! A block holds 32 weights of one row: an f16 scale, then the codes, as in ggml's Q8_0 and Q4_0.
//! A panel holds the blocks of 16 rows in column-major order. Each block column stores its 16
//! scales, then the first four code bytes of every row, then the next four, and so on. One vector
//! load therefore feeds a four-byte dot product in each SIMD lane, with one lane per row.

use half::f16;

/// Number of weights that share a scale.
pub const BLOCK_SIZE: usize = 32;
/// Number of rows interleaved in a panel.
pub const PANEL_ROWS: usize = 16;
/// Number of rows in a kernel tile. Interleaved matrices are padded to a multiple of it.
pub const TILE_ROWS: usize = 2 * PANEL_ROWS;

const WORD_BYTES: usize = 4;

/// The quantization scheme of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockKind {
    /// ggml's Q8_0: `scale * code`, with signed codes.
    Q8,
    /// ggml's Q4_0: `scale * (code - 8)`. Byte `j` holds weights `j` and `j + 16`.
    Q4,
    /// `code - 1.5`, with no per-block scale. Byte `j` holds weights `j`, `j + 8`, `j + 16` and
    /// `j + 24`. Used only by the approximate output layer.
    Q2,
}

impl BlockKind {
    /// Bits per code, which equals the number of four-byte code words in a block.
    pub const fn bits(self) -> usize {
        match self {
            Self::Q8 => 8,
            Self::Q4 => 4,
            Self::Q2 => 2,
        }
    }

    pub const fn block_bytes(self) -> usize {
        scale_bytes(self.bits()) + self.bits() * WORD_BYTES
    }

    pub const fn row_bytes(self, column_count: usize) -> usize {
        column_count / BLOCK_SIZE * self.block_bytes()
    }

    /// Quantizes complete rows, and appends their blocks to `bytes` in the plain layout.
    pub fn quantize(self, values: &[f32], bytes: &mut Vec<u8>) {
        for block in values.as_chunks::<BLOCK_SIZE>().0 {
            let (scale, codes) = match self {
                Self::Q8 => quantize_q8_block(block),
                Self::Q4 => quantize_q4_block(block),
                Self::Q2 => (1.0, block.map(|value| round_to_byte((value + 1.5).clamp(0.0, 3.0)))),
            };
            let start = bytes.len();
            bytes.resize(start + self.block_bytes(), 0);
            self.pack_block(scale, &codes, &mut bytes[start..]);
        }
    }

    #[inline(always)]
    pub fn pack_block(self, scale: f32, codes: &[u8; BLOCK_SIZE], block: &mut [u8]) {
        let (scale_field, packed) = block.split_at_mut(scale_bytes(self.bits()));
        scale_field.copy_from_slice(&f16::from_f32(scale).to_le_bytes()[..scale_field.len()]);
        packed.fill(0);
        for (field, codes) in codes.chunks_exact(packed.len()).enumerate() {
            for (byte, code) in packed.iter_mut().zip(codes) {
                *byte |= code << (field * self.bits());
            }
        }
    }

    /// Dequantizes plain-layout blocks into `values`.
    pub fn dequantize(self, bytes: &[u8], values: &mut [f32]) {
        let blocks = bytes.chunks_exact(self.block_bytes());
        for (block, values) in blocks.zip(values.chunks_exact_mut(BLOCK_SIZE)) {
            let (scale, packed) = block.split_at(scale_bytes(self.bits()));
            let scale = scale.try_into().map_or(1.0, |scale| f16::from_le_bytes(scale).to_f32());
            for (field, values) in values.chunks_exact_mut(packed.len()).enumerate() {
                for (value, &byte) in values.iter_mut().zip(packed) {
                    *value = scale
                        * match self {
                            Self::Q8 => f32::from(byte.cast_signed()),
                            Self::Q4 => f32::from(byte >> (4 * field) & 15) - 8.0,
                            Self::Q2 => f32::from(byte >> (2 * field) & 3) - 1.5,
                        };
                }
            }
        }
    }

    /// Appends plain-layout rows to `panels`, zero-padded to a multiple of [`TILE_ROWS`].
    ///
    /// # Panics
    /// If `column_count` is less than [`BLOCK_SIZE`].
    pub fn interleave(self, plain: &[u8], column_count: usize, panels: &mut Vec<u8>) {
        let row_bytes = self.row_bytes(column_count);
        let start = panels.len();
        panels.resize(start + plain.len().next_multiple_of(TILE_ROWS * row_bytes), 0);
        for (row, bytes) in plain.chunks_exact(row_bytes).enumerate() {
            let panels = &mut panels[start..];
            self.for_each_field(row, column_count, |offset, panel_offset, length| {
                panels[panel_offset..][..length].copy_from_slice(&bytes[offset..][..length]);
            });
        }
    }

    /// Overwrites `plain` with one row of an interleaved matrix.
    pub fn extract_row(self, panels: &[u8], row: usize, column_count: usize, plain: &mut Vec<u8>) {
        plain.resize(self.row_bytes(column_count), 0);
        self.for_each_field(row, column_count, |offset, panel_offset, length| {
            plain[offset..][..length].copy_from_slice(&panels[panel_offset..][..length]);
        });
    }

    /// Calls `visit(plain_offset, panel_offset, length)` for each scale and code word of `row`.
    #[inline(always)]
    fn for_each_field(
        self,
        row: usize,
        column_count: usize,
        mut visit: impl FnMut(usize, usize, usize),
    ) {
        let row_bytes = self.row_bytes(column_count);
        let scale_bytes = scale_bytes(self.bits());
        let (panel, lane) = (row / PANEL_ROWS * PANEL_ROWS * row_bytes, row % PANEL_ROWS);
        for block in (0..row_bytes).step_by(self.block_bytes()) {
            visit(block, panel + block * PANEL_ROWS + lane * scale_bytes, scale_bytes);
            for word in 0..self.bits() {
                let offset = block + scale_bytes + word * WORD_BYTES;
                visit(offset, panel + offset * PANEL_ROWS + lane * WORD_BYTES, WORD_BYTES);
            }
        }
    }
}

/// Size in bytes of a block's scale, given the bits per code.
pub const fn scale_bytes(bits: usize) -> usize {
    if bits == 2 { 0 } else { 2 }
}

/// Compares bit patterns instead of floats, so that the loop vectorizes.
fn find_max_magnitude(block: &[f32; BLOCK_SIZE]) -> f32 {
    f32::from_bits(block.iter().fold(0, |max_bits, value| value.abs().to_bits().max(max_bits)))
}

fn quantize_q8_block(block: &[f32; BLOCK_SIZE]) -> (f32, [u8; BLOCK_SIZE]) {
    let scale = find_max_magnitude(block) / 127.0;
    let inverse_scale = invert_or_zero(scale);
    let mut codes = [0; BLOCK_SIZE];
    for (code, value) in codes.iter_mut().zip(block) {
        *code = round_to_byte(value * inverse_scale);
    }
    (scale, codes)
}

fn quantize_q4_block(block: &[f32; BLOCK_SIZE]) -> (f32, [u8; BLOCK_SIZE]) {
    // The weight of maximum magnitude maps to -8, the only level without a positive counterpart.
    let max_magnitude = find_max_magnitude(block);
    let scale =
        if block.contains(&max_magnitude) { max_magnitude / -8.0 } else { max_magnitude / 8.0 };
    let inverse_scale = invert_or_zero(scale);
    (scale, block.map(|value| round_to_byte(value * inverse_scale + 8.0).min(15)))
}

#[inline(always)]
fn invert_or_zero(value: f32) -> f32 {
    if value.is_normal() { 1.0 / value } else { 0.0 }
}

/// Rounds to the nearest integer, as a two's-complement byte. Vectorizes on every target.
#[inline(always)]
fn round_to_byte(value: f32) -> u8 {
    (value + ROUNDING_SHIFT).to_bits() as u8
}

/// 1.5 * 2^23. Adding it to a small float leaves the nearest integer in the low mantissa bits.
pub const ROUNDING_SHIFT: f32 = 12_582_912.0;

#[cfg(test)]
mod tests {
    use super::*;

    const KINDS: [(BlockKind, f32); 3] =
        [(BlockKind::Q8, 0.005), (BlockKind::Q4, 0.08), (BlockKind::Q2, 0.35)];

    fn generate_values(count: usize) -> Vec<f32> {
        let mut rng = fastrand::Rng::with_seed(1);
        (0..count).map(|_| 4.0 * rng.f32() - 2.0).collect()
    }

    #[test]
    fn quantization_error_is_within_tolerance() {
        let mut values = generate_values(64 * BLOCK_SIZE);
        values[..BLOCK_SIZE].fill(0.0);
        for (kind, tolerance) in KINDS {
            let (mut bytes, mut decoded) = (Vec::new(), vec![1.0; values.len()]);
            kind.quantize(&values, &mut bytes);
            kind.dequantize(&bytes, &mut decoded);
            let error: f32 = values.iter().zip(&decoded).map(|(a, b)| (a - b).powi(2)).sum();
            let energy: f32 = values.iter().map(|value| value * value).sum();
            assert!((error / energy).sqrt() < tolerance, "{kind:?}");
            assert!(kind == BlockKind::Q2 || decoded[..BLOCK_SIZE] == [0.0; BLOCK_SIZE]);
        }
    }

    #[test]
    fn interleaving_round_trips() {
        let (row_count, column_count) = (37, 3 * BLOCK_SIZE);
        for (kind, _) in KINDS {
            let (mut plain, mut panels, mut decoded) = (Vec::new(), Vec::new(), Vec::new());
            kind.quantize(&generate_values(row_count * column_count), &mut plain);
            kind.interleave(&plain, column_count, &mut panels);
            assert_eq!(panels.len(), 2 * TILE_ROWS * kind.row_bytes(column_count));
            for (row, expected) in plain.chunks(kind.row_bytes(column_count)).enumerate() {
                kind.extract_row(&panels, row, column_count, &mut decoded);
                assert_eq!(decoded, expected);
            }
        }
    }
}
