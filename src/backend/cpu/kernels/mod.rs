//! Quantized matmul kernels, one implementation per instruction set.
//!
//! All are bit-identical: each block's dot product is an exact integer. It is multiplied by the
//! input's scale, and one FMA with the weights' scale adds it to the sum, in block order. Results
//! do not depend on the CPU, the thread count or the batch.
#![allow(unsafe_code)]

#[cfg(target_arch = "aarch64")]
mod arm;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod operands;
mod portable;
mod sparse;
#[cfg(test)]
mod tests;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod tile;

use std::fmt;
use std::iter::zip;

use fearless_simd::{Level, dispatch};

use self::operands::TileOperands;
pub(super) use self::operands::{ActivationBlock, CACHE_LINE, prefetch, prefetch_for_write};
use crate::format::blocks::{BlockKind, TILE_ROWS};

/// An instruction set architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(dead_code, reason = "each target constructs only its own instruction sets")]
enum Isa {
    Avx512,
    Avx2,
    I8mm,
    Dotprod,
    Neon,
    Portable,
}

/// The kernels for one instruction set that this CPU supports. The default is the fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernels(Isa);

impl Kernels {
    /// Lists the kernels that this CPU supports, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "aarch64")]
        use std::arch::is_aarch64_feature_detected;
        let isas = [
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx512, avx512::is_supported()),
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx2, avx2::is_supported()),
            #[cfg(target_arch = "aarch64")]
            (
                Isa::I8mm,
                is_aarch64_feature_detected!("i8mm") && is_aarch64_feature_detected!("dotprod"),
            ),
            #[cfg(target_arch = "aarch64")]
            (Isa::Dotprod, is_aarch64_feature_detected!("dotprod")),
            #[cfg(target_arch = "aarch64")]
            (Isa::Neon, is_aarch64_feature_detected!("neon")),
            (Isa::Portable, true),
        ];
        isas.into_iter().filter_map(|(isa, is_supported)| is_supported.then_some(Self(isa)))
    }

    /// Returns `avx512`, `avx2`, `i8mm`, `dotprod`, `neon` or `portable`.
    pub fn name(self) -> &'static str {
        match self.0 {
            Isa::Avx512 => "avx512",
            Isa::Avx2 => "avx2",
            Isa::I8mm => "i8mm",
            Isa::Dotprod => "dotprod",
            Isa::Neon => "neon",
            Isa::Portable => "portable",
        }
    }

    /// Multiplies each row of `input` by the 32 rows of the interleaved tile `weights`. For
    /// [`BlockKind::Q2`], all blocks of an input row must have the same scale.
    pub(super) fn multiply(
        self,
        kind: BlockKind,
        weights: &[u8],
        input: &[ActivationBlock],
        output: &mut [[f32; TILE_ROWS]],
    ) {
        self.multiply_tile(kind, weights, input, output, None);
        if kind == BlockKind::Q2 {
            let block_count = weights.len() / (TILE_ROWS * BlockKind::Q2.block_bytes());
            for (row, sums) in output.iter_mut().enumerate() {
                let blocks = &input[row * block_count..][..block_count];
                let scale = blocks[0].scale;
                debug_assert!(blocks.iter().all(|block| block.scale.total_cmp(&scale).is_eq()));
                sums.iter_mut().for_each(|sum| *sum *= scale);
            }
        }
    }

    /// Multiplies each row of `input` by one transposed `group`. `output` receives every row's sums
    /// for the group's first tile, then for the next.
    pub(super) fn multiply_transposed(
        self,
        kind: BlockKind,
        group: &[u8],
        input: &[ActivationBlock],
        output: &mut [[f32; TILE_ROWS]],
        scratch: &mut Vec<u8>,
    ) {
        let tile_count = kind.group_rows() / TILE_ROWS;
        let (row_count, tile_bytes) = (output.len() / tile_count, group.len() / tile_count);
        let has_dot_product = matches!(self.0, Isa::Avx512 | Isa::I8mm | Isa::Dotprod);
        if sparse::is_faster(kind, input, row_count, if has_dot_product { 2 } else { 1 }) {
            return dispatch!(self.level(), simd => match kind {
                BlockKind::Q8 => sparse::multiply::<_, 8>(simd, group, input, output),
                _ => sparse::multiply::<_, 4>(simd, group, input, output),
            });
        }
        scratch.resize(scratch.len().max(group.len() + CACHE_LINE), 0);
        let start = scratch.as_ptr().align_offset(CACHE_LINE).min(CACHE_LINE);
        let panels = &mut scratch[start..][..group.len()];
        kind.convert_group::<false>(self.level(), group, panels);
        let tiles = zip(panels.chunks(tile_bytes), group.chunks(tile_bytes));
        for ((weights, source), output) in tiles.zip(output.chunks_mut(row_count)) {
            let next_weights = source.as_ptr().wrapping_add(group.len());
            self.multiply_tile(kind, weights, input, output, Some(next_weights));
        }
    }

    #[inline(always)]
    fn multiply_tile(
        self,
        kind: BlockKind,
        weights: &[u8],
        input: &[ActivationBlock],
        output: &mut [[f32; TILE_ROWS]],
        next_weights: Option<*const u8>,
    ) {
        let block_count = weights.len() / (TILE_ROWS * kind.block_bytes());
        assert_eq!(input.len(), output.len() * block_count);
        assert_eq!(weights.len(), TILE_ROWS * kind.block_bytes() * block_count);
        let operands = TileOperands { weights, input, block_count, output, next_weights };
        match kind {
            BlockKind::Q8 => self.multiply_bits::<8>(operands),
            BlockKind::Q4 => self.multiply_bits::<4>(operands),
            BlockKind::Q2 => self.multiply_bits::<2>(operands),
        }
    }

    fn multiply_bits<const BITS: usize>(self, operands: TileOperands<'_>) {
        match self.0 {
            // SAFETY: `Kernels` is constructed only for instruction sets that the CPU supports.
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => unsafe { tile::multiply_in_tiles::<avx512::Avx512, BITS>(operands) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => unsafe { tile::multiply_in_tiles::<avx2::Avx2, BITS>(operands) },
            // SAFETY: as above.
            #[cfg(target_arch = "aarch64")]
            Isa::I8mm => unsafe { tile::multiply_in_tiles::<arm::I8mm, BITS>(operands) },
            // SAFETY: as above.
            #[cfg(target_arch = "aarch64")]
            Isa::Dotprod => unsafe { tile::multiply_in_tiles::<arm::Dotprod, BITS>(operands) },
            // SAFETY: as above.
            #[cfg(target_arch = "aarch64")]
            Isa::Neon => unsafe { tile::multiply_in_tiles::<arm::Neon, BITS>(operands) },
            _ => portable::multiply::<BITS>(operands),
        }
    }

    /// Returns the matching SIMD level for f32 arithmetic.
    pub(super) fn level(self) -> Level {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => Level::new().as_avx2().map_or(Level::baseline(), Level::Avx2),
            Isa::Portable => Level::baseline(),
            _ => Level::new(),
        }
    }
}

impl Default for Kernels {
    fn default() -> Self {
        Self::available().next().unwrap_or(Self(Isa::Portable))
    }
}

impl fmt::Display for Kernels {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}
