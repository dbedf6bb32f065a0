//! Activation matrices, with one row per token.

use fearless_simd::Simd;

use super::kernels::{ActivationBlock, CACHE_LINE};
use super::vector::{self, LANES};
use crate::format::blocks::BLOCK_SIZE;

/// A row-major matrix that reuses its allocation when it is reshaped.
#[derive(Default)]
pub(super) struct Activations<T = f32> {
    storage: Vec<T>,
    /// The offset of the first value, aligned so that no SIMD load crosses a cache line.
    start: usize,
    row_count: usize,
    width: usize,
}

impl<T: Clone + Default> Activations<T> {
    /// Sets the shape. If the shape changes, the values are unspecified.
    pub fn reshape(&mut self, row_count: usize, width: usize) -> &mut [T] {
        if self.storage.len() < self.start + row_count * width {
            self.storage =
                vec![T::default(); (row_count * width + LANES).max(self.storage.len() / 2 * 3)];
            self.start = self.storage.as_ptr().align_offset(CACHE_LINE).min(LANES);
        }
        (self.row_count, self.width) = (row_count, width);
        self.values_mut()
    }

    /// Replaces the values by the concatenation of `parts`, each a whole number of rows.
    pub fn assign<'a>(&mut self, width: usize, parts: impl Iterator<Item = &'a [T]> + Clone)
    where
        T: 'a,
    {
        let mut tail = self.reshape(parts.clone().map(<[T]>::len).sum::<usize>() / width, width);
        for part in parts {
            let destination;
            (destination, tail) = tail.split_at_mut(part.len());
            destination.clone_from_slice(part);
        }
    }

    pub fn row_count(&self) -> usize {
        self.row_count
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn values(&self) -> &[T] {
        &self.storage[self.start..][..self.row_count * self.width]
    }

    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.storage[self.start..][..self.row_count * self.width]
    }

    pub fn iter_rows(&self) -> impl Iterator<Item = &[T]> {
        (0..self.row_count).map(|row| self.row(row))
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[T] {
        &self.storage[self.start + row * self.width..][..self.width]
    }
}

/// A matmul input, as f32 and quantized to 8 bits.
#[derive(Default)]
pub(super) struct Operand {
    pub floats: Activations,
    pub blocks: Activations<ActivationBlock>,
}

impl Operand {
    /// Returns the fraction of nonzero codes, or NaN if there are no blocks.
    pub fn measure_density(&self) -> f32 {
        let blocks = self.blocks.values();
        let nonzero_count: u32 = blocks.iter().map(|block| block.nonzero_mask.count_ones()).sum();
        nonzero_count as f32 / (blocks.len() * BLOCK_SIZE) as f32
    }
}

/// Which activations share a quantization scale.
#[derive(Clone, Copy)]
pub(super) enum Scaling {
    PerBlock,
    /// Required by 2-bit weights, whose products accumulate as integers across blocks.
    PerRow,
}

/// Skips a partial last block: such widths occur only with f32 weights, which read the floats.
#[inline(always)]
pub(super) fn quantize_row<S: Simd>(
    simd: S,
    values: &[f32],
    scaling: Scaling,
    blocks: &mut [ActivationBlock],
) {
    let (chunks, mut max_scale_bits) = (values.as_chunks::<BLOCK_SIZE>().0, 0);
    // Two loops have shorter dependency chains than one, so more blocks are in flight.
    for (block, values) in blocks.iter_mut().zip(chunks) {
        block.scale = ActivationBlock::find_min_scale(vector::load_pair(simd, values));
        max_scale_bits = block.scale.to_bits().max(max_scale_bits);
    }
    for (block, values) in blocks.iter_mut().zip(chunks) {
        let scale = match scaling {
            Scaling::PerBlock => block.scale,
            Scaling::PerRow => f32::from_bits(max_scale_bits),
        };
        *block = ActivationBlock::new(vector::load_pair(simd, values), scale);
    }
}
