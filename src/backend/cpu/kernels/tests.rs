use super::*;
use crate::backend::cpu::activations::{Scaling, quantize_row};
use crate::format::blocks::BLOCK_SIZE;

const KINDS: [BlockKind; 3] = [BlockKind::Q8, BlockKind::Q4, BlockKind::Q2];

fn quantize_rows(
    kernels: Kernels,
    kind: BlockKind,
    input: &[f32],
    columns: usize,
) -> Vec<ActivationBlock> {
    let scaling = if kind == BlockKind::Q2 { Scaling::PerRow } else { Scaling::PerBlock };
    let mut blocks = vec![ActivationBlock::default(); input.len() / BLOCK_SIZE];
    for (row, blocks) in input.chunks(columns).zip(blocks.chunks_mut(columns / BLOCK_SIZE)) {
        dispatch!(kernels.level(), simd => quantize_row(simd, row, scaling, blocks));
    }
    blocks
}

fn multiply(
    kernels: Kernels,
    kind: BlockKind,
    plain: &[u8],
    input: &[f32],
    columns: usize,
) -> Vec<[f32; TILE_ROWS]> {
    // Offset by 4 bytes, because a mapped file guarantees only 4-byte alignment.
    let mut panels = vec![0; 4];
    kind.interleave(plain, columns, &mut panels);
    let blocks = quantize_rows(kernels, kind, input, columns);
    let mut output = vec![[f32::NAN; TILE_ROWS]; input.len() / columns];
    kernels.multiply(kind, &panels[4..], &blocks, &mut output);
    output
}

fn assert_kernels_agree(kind: BlockKind, plain: &[u8], input: &[f32], columns: usize) {
    let expected = multiply(Kernels(Isa::Portable), kind, plain, input, columns);
    for kernels in Kernels::available() {
        assert_eq!(multiply(kernels, kind, plain, input, columns), expected, "{kernels} {kind:?}");
    }
}

#[test]
fn all_kernels_are_bit_identical_to_the_portable_kernel() {
    println!("fastest set: {}", Kernels::default());
    let mut rng = fastrand::Rng::with_seed(2);
    for kind in KINDS {
        for row_count in 1..=19 {
            let columns = BLOCK_SIZE * rng.usize(1..6);
            let mut random_values = |count| (0..count).map(|_| rng.f32() - 0.5).collect::<Vec<_>>();
            let mut plain = Vec::new();
            kind.quantize(&random_values(TILE_ROWS * columns), &mut plain);
            assert_kernels_agree(kind, &plain, &random_values(row_count * columns), columns);
        }
    }
}

/// Returns a block whose nonzero values have the same sign and similar magnitudes, so that its codes
/// reach the limit on a code, a pair or a group.
fn generate_extreme_block(rng: &mut fastrand::Rng) -> [f32; BLOCK_SIZE] {
    let (sign, density) = (if rng.bool() { 1.0 } else { -1.0 }, rng.f32() * 1.2);
    std::array::from_fn(|_| if rng.f32() < density { sign * (1.0 + 0.02 * rng.f32()) } else { 0.0 })
}

#[test]
fn extreme_codes_do_not_overflow() {
    let mut rng = fastrand::Rng::with_seed(5);
    let block_count = 45;
    for kind in KINDS {
        let mut plain = Vec::new();
        for byte in [0x00, 0x7f, 0x80, 0xff].repeat(TILE_ROWS / 4) {
            let mut block = vec![byte; kind.block_bytes()];
            let scale_bytes = crate::format::blocks::scale_bytes(kind.bits());
            block[..scale_bytes].copy_from_slice(&half::f16::ONE.to_le_bytes()[..scale_bytes]);
            plain.extend(block.repeat(block_count));
        }
        let columns = block_count * BLOCK_SIZE;
        let mut input = [1.0, -1.0, 0.0].map(|value| vec![value; columns]).concat();
        input.extend((0..20 * block_count).flat_map(|_| generate_extreme_block(&mut rng)));
        assert_kernels_agree(kind, &plain, &input, columns);
    }
}

#[test]
fn transposed_products_are_bit_identical_at_any_density() {
    let (mut rng, mut sparse_count) = (fastrand::Rng::with_seed(6), 0);
    let case_count = 40;
    for kind in [BlockKind::Q8, BlockKind::Q4].repeat(case_count / 2) {
        let (columns, row_count, density) =
            (BLOCK_SIZE * rng.usize(1..12), rng.usize(1..12), rng.f32() * 1.2);
        let (mut plain, mut panels) = (Vec::new(), Vec::new());
        // Small magnitudes give subnormal scales.
        let magnitude = rng.f32().powi(8);
        let weights =
            Vec::from_iter((0..kind.group_rows() * columns).map(|_| magnitude * (rng.f32() - 0.5)));
        kind.quantize(&weights, &mut plain);
        kind.interleave(&plain, columns, &mut panels);
        let generate_input = |_| if rng.f32() < density { rng.f32() - 0.1 } else { 0.0 };
        let input = Vec::from_iter((0..row_count * columns).map(generate_input));
        let tiles = plain.chunks(TILE_ROWS * kind.row_bytes(columns));
        let expected = Vec::from_iter(
            tiles.flat_map(|tile| multiply(Kernels(Isa::Portable), kind, tile, &input, columns)),
        );
        let group = kind.transpose(&panels, columns);
        for kernels in Kernels::available() {
            let blocks = quantize_rows(kernels, kind, &input, columns);
            let mut actual = vec![[f32::NAN; TILE_ROWS]; expected.len()];
            kernels.multiply_transposed(kind, &group, &blocks, &mut actual, &mut Vec::new());
            assert_eq!(actual, expected, "{kernels} {kind:?}");
        }
        let blocks = quantize_rows(Kernels::default(), kind, &input, columns);
        sparse_count += usize::from(sparse::is_faster(kind, &blocks, row_count, 1));
    }
    assert!((5..case_count - 5).contains(&sparse_count), "{sparse_count} cases are sparse");
}

#[test]
fn non_finite_input_gives_non_finite_sums() {
    for (kind, value) in
        KINDS.into_iter().flat_map(|kind| [(kind, f32::NAN), (kind, f32::INFINITY)])
    {
        let (columns, mut plain) = (2 * BLOCK_SIZE, Vec::new());
        kind.quantize(&vec![1.0; TILE_ROWS * columns], &mut plain);
        let mut input = vec![1.0; columns * columns];
        input.iter_mut().step_by(columns + 1).for_each(|element| *element = value);
        for kernels in Kernels::available() {
            let sums = multiply(kernels, kind, &plain, &input, columns);
            assert!(sums.as_flattened().iter().all(|sum| !sum.is_finite()), "{kernels} {kind:?}");
        }
    }
}

#[test]
fn portable_kernel_approximates_f32_matmul() {
    let mut rng = fastrand::Rng::with_seed(3);
    let columns = 4 * BLOCK_SIZE;
    for kind in KINDS {
        let mut random_values = |count| (0..count).map(|_| rng.f32() - 0.5).collect::<Vec<_>>();
        let (mut weights, input, mut plain) =
            (random_values(TILE_ROWS * columns), random_values(columns), Vec::new());
        kind.quantize(&weights, &mut plain);
        kind.dequantize(&plain, &mut weights);
        let output = multiply(Kernels(Isa::Portable), kind, &plain, &input, columns);
        let blocks = quantize_rows(Kernels(Isa::Portable), kind, &input, columns);
        let dequantize =
            |block: &ActivationBlock| block.codes.map(|code| f32::from(code) * block.scale);
        let rounded = Vec::from_iter(blocks.iter().flat_map(dequantize));
        // In the worst case, a group of eight magnitudes of 0.5 determines the scale.
        let max_error = 0.5 * 4.0 / 251.0;
        assert!(zip(&input, &rounded).all(|(value, rounded)| (value - rounded).abs() <= max_error));
        for (row, actual) in weights.chunks(columns).zip(output[0]) {
            let expected: f32 = row.iter().zip(&rounded).map(|(a, b)| a * b).sum();
            // The 2-bit offset of each block is rounded to an integer.
            let tolerance = if kind == BlockKind::Q2 { 4.0 * max_error } else { 1e-5 };
            assert!((actual - expected).abs() < tolerance, "{kind:?}: {actual} is not {expected}");
        }
    }
}
