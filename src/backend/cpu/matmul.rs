//! Parallel matrix multiplication of activations by memory-mapped weights.

use std::ops::Range;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use super::activations::{Activations, Operand, Scaling, quantize_row};
use super::epilogue::{Epilogue, TileResults};
use super::kernels::{ActivationBlock, Kernels, prefetch, prefetch_for_write};
use super::pool::{OutputTile, Scratch, ThreadPool};
use super::vector;
use crate::backend::weights::Norm;
use crate::format::blocks::{BLOCK_SIZE, TILE_ROWS};
use crate::format::{Bytes, Linear, Matrix, Storage, WeightLayout};

/// The input is processed in chunks of this size, which fit in a core's L2 cache.
const MAX_INPUT_CHUNK_BYTES: usize = 320 << 10;
/// Matrices up to this size belong to models that fit in a shared cache.
const MAX_CACHED_WEIGHT_BYTES: usize = 512 << 10;
/// The rows per thread above which every thread can read all of a larger matrix from memory.
const MIN_UNCACHED_ROWS: usize = 64;
/// Multiply-adds per task. Scheduling overhead dominates in smaller tasks.
const MIN_TASK_COST: usize = 1 << 19;
/// The cost of reading one weight from memory, in multiply-adds.
const WEIGHT_READ_COST: usize = 8;
/// The rows that each phase of an epilogue processes at a time.
const EPILOGUE_ROWS: usize = 16;
/// Elements per task for elementwise operations.
pub(super) const TASK_ELEMENTS: usize = 1 << 13;

/// The thread pool and the SIMD kernels of one worker.
pub(super) struct ComputeContext {
    pub pool: ThreadPool,
    pub kernels: Kernels,
    /// Set for quantized models, whose matmul error exceeds the rounding error of bf16.
    pub use_bf16_kv_cache: bool,
}

impl ComputeContext {
    pub fn normalize(&mut self, input: &Activations, norm: &Norm, output: &mut Activations) {
        let (kernels, width) = (self.kernels, input.width());
        let (weight, bias) = (norm.weight.as_floats(), norm.bias.as_floats());
        let shape = [TASK_ELEMENTS.div_ceil(width), width];
        self.pool.fill(output.reshape(input.row_count(), width), width, shape, |mut tile, _| {
            dispatch!(kernels.level(), simd => {
                for row in tile.rows() {
                    vector::layer_norm(simd, input.row(row), weight, bias, tile.row(row));
                }
            });
        });
    }

    /// Quantizes the floats of `operand` into its blocks, for 4-bit and 8-bit weights.
    pub fn quantize_activations(&mut self, operand: &mut Operand) {
        self.quantize_with_scaling(operand, Scaling::PerBlock);
    }

    pub fn quantize_with_scaling(
        &mut self,
        Operand { floats, blocks }: &mut Operand,
        scaling: Scaling,
    ) {
        let (kernels, width) = (self.kernels, floats.width().div_ceil(BLOCK_SIZE));
        let shape = [TASK_ELEMENTS.div_ceil(floats.width()), width];
        self.pool.fill(blocks.reshape(floats.row_count(), width), width, shape, |mut tile, _| {
            dispatch!(kernels.level(), simd => {
                for row in tile.rows() {
                    quantize_row(simd, floats.row(row), scaling, tile.row(row));
                }
            });
        });
    }

    /// Multiplies `input` by all `linears` in one job and concatenates the results by column.
    /// `output` keeps its values if its shape already matches, which the `Add` epilogue relies on.
    pub fn multiply<E: Epilogue>(
        &mut self,
        input: &Operand,
        linears: &[&Linear],
        output: &mut Activations<E::Element>,
    ) {
        let (kernels, count) = (self.kernels, input.blocks.row_count());
        let output_size: usize = linears.iter().map(|linear| linear.matrix.row_count).sum();
        let width = output_size.div_ceil(E::COLUMNS);
        let chunk_rows = self.select_chunk_rows(input, linears);
        let weight_cost = chunk_rows.max(WEIGHT_READ_COST);
        let group_rows = get_group_rows(&linears[0].matrix);
        let group_cost = group_rows * linears[0].matrix.column_count * weight_cost;
        let shape = [chunk_rows, MIN_TASK_COST.div_ceil(group_cost) * group_rows / E::COLUMNS];
        self.pool.fill(output.reshape(count, width), width, shape, |mut tile, scratch| {
            let (input, mut first_column) = (OperandRows::new(input, tile.rows()), 0);
            for linear in linears {
                fill_tile::<E>(kernels, input, linear, first_column, &mut tile, scratch);
                first_column += linear.matrix.row_count;
            }
        });
    }

    /// Returns the number of input rows per task. The pool gives each thread consecutive chunks.
    fn select_chunk_rows(&self, input: &Operand, linears: &[&Linear]) -> usize {
        let (row_count, thread_count) = (input.blocks.row_count(), self.pool.thread_count());
        let mut chunk_count =
            size_of_val(input.blocks.values()).div_ceil(MAX_INPUT_CHUNK_BYTES).max(1);
        // A thread with its own rows finds them in its own cache, but reads every weight.
        let weight_bytes: usize = linears.iter().map(|linear| linear.matrix.data.len()).sum();
        let min_rows = if weight_bytes <= MAX_CACHED_WEIGHT_BYTES {
            WEIGHT_READ_COST
        } else {
            MIN_UNCACHED_ROWS
        };
        if row_count >= thread_count * min_rows {
            chunk_count = chunk_count.next_multiple_of(thread_count);
        }
        row_count.div_ceil(chunk_count).max(1)
    }
}

/// Returns the number of weight rows that one kernel call multiplies, a multiple of `TILE_ROWS`.
fn get_group_rows(matrix: &Matrix) -> usize {
    match matrix.storage {
        Storage::Transposed(kind) => kind.group_rows(),
        _ => TILE_ROWS,
    }
}

/// A row range of an [`Operand`].
#[derive(Clone, Copy)]
pub(super) struct OperandRows<'a> {
    floats: &'a [f32],
    blocks: &'a [ActivationBlock],
}

impl<'a> OperandRows<'a> {
    pub fn new(Operand { floats, blocks }: &'a Operand, rows: Range<usize>) -> Self {
        let to_range = |width| rows.start * width..rows.end * width;
        Self {
            floats: &floats.values()[to_range(floats.width())],
            blocks: &blocks.values()[to_range(blocks.width())],
        }
    }

    /// Multiplies one row by an embedding tile. Logits past the vocabulary are minus infinity.
    pub fn compute_logits(
        self,
        kernels: Kernels,
        embedding: &Matrix,
        tile: usize,
        scratch: &mut Vec<u8>,
    ) -> [f32; TILE_ROWS] {
        let mut logits = [[0.0; TILE_ROWS]];
        self.multiply(kernels, embedding, tile * TILE_ROWS, &mut logits, scratch);
        logits[0][TILE_ROWS.min(embedding.row_count - tile * TILE_ROWS)..].fill(f32::NEG_INFINITY);
        logits[0]
    }

    /// Multiplies by the group of weights at `first_row`, and fills `sums` tile by tile. Sums past
    /// the matrix are unspecified.
    fn multiply(
        self,
        kernels: Kernels,
        matrix: &Matrix,
        first_row: usize,
        sums: &mut [[f32; TILE_ROWS]],
        scratch: &mut Vec<u8>,
    ) {
        let rows = first_row..matrix.row_count.min(first_row + get_group_rows(matrix));
        let to_range = |length| rows.start * length..rows.end * length;
        match matrix.storage {
            Storage::Blocks(kind, WeightLayout::Interleaved) => {
                let row_bytes = kind.row_bytes(matrix.column_count);
                let weights = &matrix.data[first_row * row_bytes..][..TILE_ROWS * row_bytes];
                kernels.multiply(kind, weights, self.blocks, sums);
            }
            Storage::Blocks(kind, WeightLayout::Plain) => {
                let weights = &matrix.data[to_range(kind.row_bytes(matrix.column_count))];
                scratch.clear();
                kind.interleave(weights, matrix.column_count, scratch);
                kernels.multiply(kind, scratch, self.blocks, sums);
            }
            Storage::Transposed(kind) => {
                let weights = &matrix.data[to_range(kind.row_bytes(matrix.column_count))];
                kernels.multiply_transposed(kind, weights, self.blocks, sums, scratch);
            }
            Storage::Floats => {
                sums.fill([0.0; TILE_ROWS]);
                let weights = &matrix.data.as_floats()[to_range(matrix.column_count)];
                dispatch!(kernels.level(), simd => multiply_floats(simd, self.floats, weights, matrix.column_count, sums));
            }
        }
    }
}

#[inline(always)]
fn multiply_floats<S: Simd>(
    simd: S,
    input: &[f32],
    weights: &[f32],
    columns: usize,
    sums: &mut [[f32; TILE_ROWS]],
) {
    const GROUP_SIZE: usize = 4;
    for (group, weights) in weights.chunks(GROUP_SIZE * columns).enumerate() {
        let row =
            |index: usize| &weights[(index * columns).min(weights.len() - columns)..][..columns];
        let rows = [row(0), row(1), row(2), row(3)];
        for (input, sums) in input.chunks_exact(columns).zip(&mut *sums) {
            sums.as_chunks_mut::<GROUP_SIZE>().0[group] = vector::dot_products(simd, input, rows);
        }
    }
}

/// Computes the columns of `tile` that belong to one linear layer, whose output starts at
/// `first_column`. For quantized layers that is tile-aligned, because fused layers are square.
fn fill_tile<E: Epilogue>(
    kernels: Kernels,
    input: OperandRows<'_>,
    Linear { matrix, scales, bias }: &Linear,
    first_column: usize,
    tile: &mut OutputTile<'_, E::Element>,
    scratch: &mut Scratch,
) {
    let start = tile.columns().start * E::COLUMNS;
    let end = (tile.columns().end * E::COLUMNS).min(first_column + matrix.row_count);
    let (row_count, group_rows) = (tile.rows().len(), get_group_rows(matrix));
    let group_sums = scratch.floats.reshape(row_count, group_rows).as_chunks_mut::<TILE_ROWS>().0;
    let (bias, scales) =
        (bias.as_ref().map(Bytes::as_floats), scales.as_ref().map(Bytes::as_floats));
    for column in (start.max(first_column)..end).step_by(TILE_ROWS) {
        let (first_row, count) = (column - first_column, TILE_ROWS.min(end - column));
        let elements = (column - start) / E::COLUMNS..(column - start + count).div_ceil(E::COLUMNS);
        // The output's row stride is too large for the hardware prefetcher.
        for row in tile.rows() {
            let elements = &tile.row(row)[elements.clone()];
            prefetch_for_write(&elements[0]);
            prefetch_for_write(&elements[elements.len() - 1]);
        }
        let bias = bias.map_or(&[0.0; TILE_ROWS][..], |bias| &bias[first_row..]);
        let scales = scales.map_or(&[1.0; TILE_ROWS][..], |scales| &scales[first_row..]);
        for index in [0, count / 2, count - 1] {
            prefetch(&bias[index]);
            prefetch(&scales[index]);
        }
        // `group_rows` is a power of two.
        let tile_index = (first_row & (group_rows - 1)) / TILE_ROWS;
        if tile_index == 0 {
            input.multiply(kernels, matrix, first_row, group_sums, &mut scratch.bytes);
        }
        let sums = &group_sums[tile_index * row_count..][..row_count];
        let pad_to_tile = |values: &[f32], padding| {
            values.try_into().unwrap_or_else(|_| vector::pad_array(values, padding))
        };
        let (bias, scales) =
            (pad_to_tile(&bias[..count], f32::NEG_INFINITY), pad_to_tile(&scales[..count], 1.0));
        dispatch!(kernels.level(), simd => {
            let (bias, scales) = (vector::load_pair(simd, &bias), vector::load_pair(simd, &scales));
            let mut reductions = [0.0; EPILOGUE_ROWS];
            for (group, sums) in sums.chunks(EPILOGUE_ROWS).enumerate() {
                let group_start = tile.rows().start + group * EPILOGUE_ROWS;
                for (sums, reduction) in sums.iter().zip(&mut reductions) {
                    *reduction = E::reduce(compute_results(sums, scales, bias));
                }
                for (row, (sums, reduction)) in sums.iter().zip(reductions).enumerate() {
                    let row = group_start + row;
                    let output = &mut tile.row(row)[elements.clone()];
                    E::apply(compute_results(sums, scales, bias), reduction, output);
                }
            }
        });
    }
}

#[inline(always)]
fn compute_results<S: Simd>(
    sums: &[f32; TILE_ROWS],
    scales: TileResults<S>,
    bias: TileResults<S>,
) -> TileResults<S> {
    let sums = vector::load_pair(bias[0].simd, sums);
    [sums[0].mul_add_precise(scales[0], bias[0]), sums[1].mul_add_precise(scales[1], bias[1])]
}
