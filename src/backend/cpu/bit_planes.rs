//! Multiplication by a matrix of signs, with table lookups instead of multiply-adds.
//!
//! Four inputs have 16 signed sums, which fit in one register. A byte shuffle looks up the sums for
//! four columns of 32 tokens at once. All sums are integers, so they do not depend on the CPU.

use std::iter::zip;

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, u8x16, u8x32, u16x16, u32x16};

use super::kernels::prefetch;
use crate::format::blocks::TILE_ROWS;

/// The number of input values per table.
const TABLE_COLUMNS: usize = 4;
/// The number of tables whose entries are added in 8 bits before the sum is widened.
const GROUP_TABLES: usize = 4;
/// The largest magnitude of an entry. It is added to each, so that entries are unsigned.
const MAX_ENTRY: u8 = u8::MAX / GROUP_TABLES as u8 / 2;
/// The size of the signs of a tile for one group of tables.
const GROUP_BYTES: usize = GROUP_TABLES * TABLE_COLUMNS * TILE_ROWS / 8;

/// One input row, as the quantized signed sums of each four values.
#[derive(Default)]
pub(super) struct SumTables {
    groups: Vec<[[u8; 16]; GROUP_TABLES]>,
    /// The value of one unit of an entry.
    step: f32,
}

impl SumTables {
    /// Replaces the tables by those of `input`, whose length must be a multiple of 16.
    #[inline(always)]
    pub fn assign<S: Simd>(&mut self, simd: S, input: &[f32]) {
        const SIGNS: [[f32; 16]; TABLE_COLUMNS] = {
            let (mut signs, mut index) = ([[-1.0; 16]; TABLE_COLUMNS], 0);
            while index < 16 * TABLE_COLUMNS {
                signs[index / 16][index % 16] += (((index % 16) >> (index / 16)) % 2 * 2) as f32;
                index += 1;
            }
            signs
        };
        let quads = input.as_chunks::<TABLE_COLUMNS>().0;
        let magnitudes = quads.iter().map(|[a, b, c, d]| (a.abs() + b.abs()) + (c.abs() + d.abs()));
        let max_sum = f32::from_bits(magnitudes.map(f32::to_bits).max().unwrap_or(0));
        self.step = (max_sum / f32::from(MAX_ENTRY)).max(f32::MIN_POSITIVE);
        let inverse_step = self.step.recip();
        self.groups.resize(quads.len() / GROUP_TABLES, Default::default());
        for (table, quad) in zip(self.groups.as_flattened_mut(), quads) {
            let mut sums = f32x16::splat(simd, 0.0);
            for (signs, &value) in zip(&SIGNS, quad) {
                sums += f32x16::load_array_ref(simd, signs) * value;
            }
            let entries: i32x16<S> = (sums * inverse_step).round_ties_even().to_int();
            let (low, high) = (entries + i32::from(MAX_ENTRY)).split();
            let (low, high) = low.saturating_narrow(high).split();
            *table = low.saturating_narrow(high).bitcast::<u8x16<S>>().to_array();
        }
    }

    /// Returns the variance that the rounding of the entries adds to a dot product.
    pub fn compute_rounding_variance(&self) -> f32 {
        (self.groups.len() * GROUP_TABLES) as f32 * self.step * self.step / 12.0
    }
}

/// Returns the dot products of each of `inputs` with the 32 rows of `tile`, whose layout
/// [`BitPlane`](crate::format::BitPlane) describes. Meanwhile it prefetches `next_tile`.
#[inline(always)]
pub(super) fn multiply_signs<S: Simd, const ROWS: usize>(
    simd: S,
    inputs: [&SumTables; ROWS],
    [tile, next_tile]: [&[u8]; 2],
) -> [[f32x16<S>; 2]; ROWS] {
    let groups = tile.as_chunks::<GROUP_BYTES>().0;
    let tables = inputs.map(|input| &input.groups[..groups.len()]);
    // A 16-bit lane holds two tokens. Their joint sum and the high byte's sum determine both.
    let mut sums = [[u16x16::splat(simd, 0); 2]; ROWS];
    for (group, bytes) in groups.iter().enumerate() {
        prefetch(next_tile.as_ptr().wrapping_add(group * GROUP_BYTES));
        let first: u16x16<S> = u8x32::from_slice(simd, &bytes[..TILE_ROWS]).bitcast();
        let second: u16x16<S> = u8x32::from_slice(simd, &bytes[TILE_ROWS..]).bitcast();
        let nibbles = [first, first >> 4, second, second >> 4];
        for ([joint_sums, high_sums], tables) in zip(&mut sums, tables) {
            let mut group_sums = u8x32::splat(simd, 0);
            for (table, nibbles) in zip(&tables[group], nibbles) {
                let table = u8x32::block_splat(u8x16::load_array_ref(simd, table));
                group_sums +=
                    table.swizzle_dyn_within_blocks((nibbles & 0x0f0f).bitcast::<u8x32<S>>());
            }
            let group_sums: u16x16<S> = group_sums.bitcast();
            *joint_sums += group_sums;
            *high_sums += group_sums >> 8;
        }
    }
    let offset = (groups.len() * GROUP_TABLES) as f32 * f32::from(MAX_ENTRY);
    let mut products = [[f32x16::splat(simd, 0.0); 2]; ROWS];
    for ((products, [joint_sums, high_sums]), input) in zip(&mut products, sums).zip(inputs) {
        for (product, sums) in zip(products, [joint_sums - (high_sums << 8), high_sums]) {
            let (low, high) = sums.widen();
            let sums: u32x16<S> = low.combine(high);
            *product = (sums.bitcast::<i32x16<S>>().to_float::<f32x16<S>>() - offset) * input.step;
        }
    }
    products
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::super::kernels::Kernels;
    use super::*;

    #[test]
    fn products_are_within_the_rounding_error_and_equal_for_all_kernels() {
        let mut rng = fastrand::Rng::with_seed(3);
        // Equal inputs and signs give the largest sums, and 4096 is the largest hidden size.
        for (width, is_uniform) in [(32, false), (384, false), (4096, false), (4096, true)] {
            let input =
                Vec::from_iter((0..width).map(|_| if is_uniform { 2.0 } else { rng.f32() - 0.5 }));
            let tile = Vec::from_iter(
                (0..4 * width).map(|_| if is_uniform { u8::MAX } else { rng.u8(..) }),
            );
            let mut tables = SumTables::default();
            let results = Vec::from_iter(Kernels::available().map(|kernels| {
                dispatch!(kernels.level(), simd => {
                    tables.assign(simd, &input);
                    let [_, products] = multiply_signs(simd, [&tables; 2], [&tile; 2]);
                    products.map(|products| products.to_array())
                })
            }));
            assert!(results.iter().all(|result| *result == results[0]));
            let tolerance = 4.0 * tables.compute_rounding_variance().sqrt();
            for (token, actual) in results[0].as_flattened().iter().enumerate() {
                let lane = token % 16 * 2 + token / 16;
                let get_sign = |column: usize| {
                    f32::from(tile[column / 8 * TILE_ROWS + lane] >> (column % 8) & 1) * 2.0 - 1.0
                };
                let expected: f32 = (0..width).map(|column| get_sign(column) * input[column]).sum();
                assert!((actual - expected).abs() < tolerance, "{actual}, {expected}");
            }
        }
    }
}
