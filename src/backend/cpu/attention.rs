//! The key-value cache and scaled dot-product attention.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x4, f32x16, u32x16};

use super::activations::Activations;
use super::kernels::prefetch;
use super::matmul::{ComputeContext, TASK_ELEMENTS};
use super::vector::{self, LANES, add_pairs};

/// The head size is padded to a multiple of this value.
const CHUNK_SIZE: usize = 2 * LANES;
/// The head size of every published M2M100 model. The loops are unrolled for it.
const UNROLLED_HEAD_SIZE: usize = 2 * CHUNK_SIZE;
/// Queries per task. They are processed one head at a time, so its keys stay in the CPU cache.
const QUERIES_PER_TASK: usize = 16;
/// With fewer query-key pairs than this, a task takes more heads.
const MIN_SCORES_PER_TASK: usize = 128;
/// The lanes of a score before its horizontal sum.
const PARTIAL_SUMS: usize = LANES / 2;

type Chunk = [f32; CHUNK_SIZE];

/// A cache line, which holds one chunk of a key or value as bf16 pairs, or half a chunk as f32.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Line([u32; LANES]);

/// Keys and values by slot index. Slots are append-only, so batch rows can share them.
#[derive(Default)]
pub(super) struct KvCache {
    /// Per head: the key and then the value of each slot.
    heads: Vec<Vec<Line>>,
}

impl KvCache {
    pub fn clear(&mut self) {
        self.heads.iter_mut().for_each(Vec::clear);
    }

    /// Appends a slot per row of `projected`, whose last `2 * width` columns are the key and value.
    pub fn append(
        &mut self,
        compute: &mut ComputeContext,
        projected: &Activations,
        width: usize,
        head_count: usize,
    ) {
        let (kernels, is_bf16) = (compute.kernels, compute.use_bf16_kv_cache);
        let (head_size, key_offset) = (width / head_count, projected.width() - 2 * width);
        self.heads.resize_with(head_count, Vec::new);
        let heads_per_task = TASK_ELEMENTS.div_ceil(2 * head_size * projected.row_count().max(1));
        compute.pool.for_each(&mut self.heads, heads_per_task, |head, lines, _| {
            lines.reserve(2 * projected.row_count() * head_size.div_ceil(CHUNK_SIZE) * lines_per_chunk(is_bf16));
            dispatch!(kernels.level(), simd => {
                for row in 0..projected.row_count() {
                    for start in [key_offset, key_offset + width] {
                        let (chunks, remainder) = projected.row(row)[start + head * head_size..][..head_size].as_chunks();
                        for chunk in chunks {
                            pack_chunk(simd, is_bf16, chunk, lines);
                        }
                        if !remainder.is_empty() {
                            pack_chunk(simd, is_bf16, &vector::pad_array(remainder, 0.0), lines);
                        }
                    }
                }
            });
        });
    }

    /// Computes attention over `get_slots(row)` for the query in the first `width` columns of each
    /// row.
    pub fn attend<'a>(
        &self,
        compute: &mut ComputeContext,
        queries: &Activations,
        width: usize,
        get_slots: &(dyn Fn(usize) -> &'a [u32] + Sync),
        output: &mut Activations,
    ) {
        let (kernels, is_bf16) = (compute.kernels, compute.use_bf16_kv_cache);
        let head_size = width / self.heads.len();
        let output = output.reshape(queries.row_count(), width);
        let first_rows = 0..queries.row_count().min(QUERIES_PER_TASK);
        let score_count: usize = first_rows.map(|row| get_slots(row).len()).sum();
        let heads_per_task = MIN_SCORES_PER_TASK.div_ceil(score_count.max(1));
        let shape = [QUERIES_PER_TASK, heads_per_task * head_size];
        compute.pool.fill(output, width, shape, |mut tile, scratch| {
            let (rows, columns) = (tile.rows(), tile.columns());
            let list_queries = |head: usize| {
                let (lines, start) = (&self.heads[head][..], head * head_size);
                rows.clone()
                    .map(move |row| (row, start, CachedSlots { lines, slots: get_slots(row) }))
            };
            let heads = columns.start / head_size..columns.end / head_size;
            let mut pending = heads.flat_map(list_queries).peekable();
            dispatch!(kernels.level(), simd => {
                while let Some((row, start, cached)) = pending.next() {
                    // Rows of the same sequence share their slots, which are then in the CPU cache.
                    let next = pending.peek().map(|&(.., next)| next);
                    let next = next.filter(|next| !next.overlaps(cached)).unwrap_or_default();
                    let query = &queries.row(row)[start..][..head_size];
                    let output = &mut tile.row(row)[start - columns.start..][..head_size];
                    let head = AttentionHead { cached, next, is_bf16 };
                    head.attend(simd, query, output, &mut scratch.floats);
                }
            });
        });
    }
}

/// The cached keys and values of one head, and the slots that one query attends to.
#[derive(Clone, Copy, Default)]
struct CachedSlots<'a> {
    lines: &'a [Line],
    slots: &'a [u32],
}

impl CachedSlots<'_> {
    #[inline(always)]
    fn overlaps(self, other: Self) -> bool {
        std::ptr::eq(self.lines, other.lines) && self.slots.first() == other.slots.first()
    }
}

struct AttentionHead<'a> {
    cached: CachedSlots<'a>,
    /// What to prefetch for the next query.
    next: CachedSlots<'a>,
    is_bf16: bool,
}

impl AttentionHead<'_> {
    #[inline(always)]
    fn attend<S: Simd>(
        self,
        simd: S,
        query: &[f32],
        output: &mut [f32],
        scratch: &mut Activations,
    ) {
        let padded_size = query.len().next_multiple_of(CHUNK_SIZE);
        let buffer_size = (1 + PARTIAL_SUMS) * self.cached.slots.len().next_multiple_of(LANES);
        let scratch = scratch.reshape(1, 2 * padded_size + buffer_size);
        let (chunks, buffer) = scratch.split_at_mut(2 * padded_size);
        if self.is_bf16
            && let Some(&query) = query.as_array::<UNROLLED_HEAD_SIZE>()
        {
            let mut sums = [[0.0; CHUNK_SIZE]; UNROLLED_HEAD_SIZE / CHUNK_SIZE];
            self.attend_in_chunks(simd, query.as_chunks().0, query.len(), buffer, &mut sums);
            output[..UNROLLED_HEAD_SIZE].copy_from_slice(sums.as_flattened());
        } else {
            chunks.fill(0.0);
            chunks[..query.len()].copy_from_slice(query);
            let (padded_query, sums) = chunks.split_at_mut(padded_size);
            self.attend_in_chunks(
                simd,
                padded_query.as_chunks().0,
                query.len(),
                buffer,
                sums.as_chunks_mut().0,
            );
            output.copy_from_slice(&sums[..query.len()]);
        }
    }

    /// `buffer` needs `1 + PARTIAL_SUMS` elements per slot, with the slots padded to a multiple of
    /// `LANES`. `sums` must be zeroed.
    #[inline(always)]
    fn attend_in_chunks<S: Simd>(
        self,
        simd: S,
        query: &[Chunk],
        head_size: usize,
        buffer: &mut [f32],
        sums: &mut [Chunk],
    ) {
        let scale = 1.0 / (head_size as f32).sqrt();
        let CachedSlots { lines, slots } = self.cached;
        let line_count = query.len() * lines_per_chunk(self.is_bf16);
        // `part` is 0 for the key and 1 for the value.
        let get_start = |slot: u32, part: usize| (2 * slot as usize + part) * line_count;
        let get_lines =
            |slot, part| &lines[get_start(slot, part)..get_start(slot, part) + line_count];
        let prefetch_next = |index: usize, part| {
            if let Some(&slot) = self.next.slots.get(index) {
                let start = self.next.lines.as_ptr().wrapping_add(get_start(slot, part));
                (0..line_count).for_each(|line| prefetch(start.wrapping_add(line)));
            }
        };
        let (scores, partial_sums) = buffer.split_at_mut(buffer.len() / (1 + PARTIAL_SUMS));
        let partial_sums = partial_sums.as_chunks_mut::<PARTIAL_SUMS>().0;
        partial_sums[scores.len() - LANES..][..LANES].fill([f32::NEG_INFINITY; PARTIAL_SUMS]);
        // The horizontal sums have their own loop, so that both have short dependency chains.
        for (index, (partial_sums, &slot)) in partial_sums.iter_mut().zip(slots).enumerate() {
            prefetch_next(index, 0);
            let mut products = f32x16::splat(simd, 0.0);
            for (chunk, query) in query.iter().enumerate() {
                let query = vector::load_pair(simd, query);
                let key = unpack_chunk(simd, self.is_bf16, get_lines(slot, 0), chunk);
                products =
                    query[0].mul_add_precise(key[0], query[1].mul_add_precise(key[1], products));
            }
            let (first, second) = products.split();
            (first + second).store_array(partial_sums);
        }
        for (scores, partial_sums) in
            scores.as_chunks_mut().0.iter_mut().zip(partial_sums.as_chunks::<4>().0)
        {
            let mut quarters = [f32x4::splat(simd, 0.0); 4];
            for (quarter, partial_sums) in quarters.iter_mut().zip(partial_sums) {
                *quarter = f32x4::from_slice(simd, &partial_sums[..4])
                    + f32x4::from_slice(simd, &partial_sums[4..]);
            }
            let [first, second, third, fourth] = quarters;
            (add_pairs(add_pairs(first, second), add_pairs(third, fourth)) * scale)
                .store_array(scores);
        }
        vector::exp_minus_max(simd, scores);
        let inverse_sum = 1.0 / vector::sum(simd, scores);
        for (index, (&score, &slot)) in scores.iter().zip(slots).enumerate() {
            prefetch_next(index, 1);
            for (chunk, sums) in sums.iter_mut().enumerate() {
                let previous = vector::load_pair(simd, sums);
                let value = unpack_chunk(simd, self.is_bf16, get_lines(slot, 1), chunk);
                value[0].mul_add_precise(score, previous[0]).store_slice(&mut sums[..LANES]);
                value[1].mul_add_precise(score, previous[1]).store_slice(&mut sums[LANES..]);
            }
        }
        for sums in sums.as_flattened_mut().as_chunks_mut().0 {
            (f32x16::load_array_ref(simd, sums) * inverse_sum).store_array(sums);
        }
    }
}

const HIGH_16_BITS: u32 = 0xffff_0000;
const BF16_ROUNDING: u32 = 0x8000;
/// Its product with the smallest nonzero result of `vector::exp` is a normal number.
const MIN_PACKED_MAGNITUDE: f32 = 1e-10;

const fn lines_per_chunk(is_bf16: bool) -> usize {
    if is_bf16 { 1 } else { 2 }
}

/// With bf16, a word holds one value in its low half. Its high half is rounded so that the whole
/// word, read as f32, is nearest to the other value. Unpacking that value then needs no mask.
#[inline(always)]
fn pack_chunk<S: Simd>(simd: S, is_bf16: bool, chunk: &Chunk, lines: &mut Vec<Line>) {
    let [low, high] = vector::load_pair(simd, chunk);
    if is_bf16 {
        let low = (low.to_bits() + BF16_ROUNDING) >> 16;
        // The lower limit keeps the subtraction from borrowing, and the word from being subnormal.
        let magnitude = high.abs().to_bits().max(MIN_PACKED_MAGNITUDE.to_bits());
        let rounded = (magnitude + BF16_ROUNDING - low) & HIGH_16_BITS;
        lines.push(Line((rounded | (high.to_bits() & (1 << 31)) | low).to_array()));
    } else {
        lines.extend([Line(low.to_bits().to_array()), Line(high.to_bits().to_array())]);
    }
}

#[inline(always)]
fn unpack_chunk<S: Simd>(simd: S, is_bf16: bool, lines: &[Line], chunk: usize) -> [f32x16<S>; 2] {
    let first = u32x16::load_array_ref(simd, &lines[chunk * lines_per_chunk(is_bf16)].0);
    if is_bf16 {
        [(first << 16).bitcast(), first.bitcast()]
    } else {
        [first.bitcast(), u32x16::load_array_ref(simd, &lines[2 * chunk + 1].0).bitcast()]
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::Level;

    use super::*;

    #[test]
    fn bf16_packing_rounds_both_halves_to_nearest() {
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            // The lowest exponents underflow to zero.
            let chunk: Chunk =
                std::array::from_fn(|_| (rng.f32() - 0.5) * 2_f32.powi(rng.i32(-160..20)));
            let mut lines = Vec::new();
            let unpacked = dispatch!(Level::new(), simd => {
                pack_chunk(simd, true, &chunk, &mut lines);
                unpack_chunk(simd, true, &lines, 0).map(|half| half.to_array())
            });
            for (actual, expected) in unpacked.as_flattened().iter().zip(chunk) {
                let tolerance = expected.abs() / 256.0 + 2.0 * MIN_PACKED_MAGNITUDE;
                assert!((actual - expected).abs() <= tolerance, "{actual} is not {expected}");
            }
        }
    }
}
