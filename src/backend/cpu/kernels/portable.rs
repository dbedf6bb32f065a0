//! The scalar kernel: the reference for the SIMD kernels, and the fallback for other CPUs.

use half::f16;

use super::operands::TileOperands;
use crate::format::blocks::{PANEL_ROWS, scale_bytes};

pub(super) fn multiply<const BITS: usize>(operands: TileOperands<'_>) {
    let column_bytes = PANEL_ROWS * (scale_bytes(BITS) + 4 * BITS);
    for (input, output) in operands.input.chunks_exact(operands.block_count).zip(operands.output) {
        output.fill(0.0);
        let panels = operands.weights.chunks_exact(operands.block_count * column_bytes);
        for (panel, sums) in panels.zip(output.chunks_exact_mut(PANEL_ROWS)) {
            for (column, input) in panel.chunks_exact(column_bytes).zip(input) {
                let (scales, words) = column.split_at(scale_bytes(BITS) * PANEL_ROWS);
                let mut dots = [if BITS == 8 { 0 } else { input.offset(BITS) }; PANEL_ROWS];
                for (step, codes) in input.codes.as_chunks::<4>().0.iter().enumerate() {
                    let lanes = words[step % BITS * 4 * PANEL_ROWS..].as_chunks::<4>().0;
                    for (dot, bytes) in dots.iter_mut().zip(lanes) {
                        for (&byte, &code) in bytes.iter().zip(codes) {
                            *dot += unpack_weight::<BITS>(byte, step / BITS) * i32::from(code);
                        }
                    }
                }
                for (lane, (sum, dot)) in sums.iter_mut().zip(dots).enumerate() {
                    let bytes = scales.as_chunks().0.get(lane);
                    let scale = bytes.map_or(1.0, |&bytes| f16::from_le_bytes(bytes).to_f32());
                    *sum = (dot as f32 * input.block_scale(BITS)).mul_add(scale, *sum);
                }
            }
        }
    }
}

fn unpack_weight<const BITS: usize>(byte: u8, field: usize) -> i32 {
    match BITS {
        8 => i32::from(byte.cast_signed()),
        _ => i32::from(byte) >> (field * BITS) & ((1 << BITS) - 1),
    }
}
