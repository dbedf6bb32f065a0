//! Attention within each sequence of a packed batch.

use std::iter::zip;

use rayon::prelude::*;

use super::matmul::{View, add_matmul};
use super::matrix::Matrix;
use super::rows;
use crate::kernels::AttentionLayout;

const QUERIES: usize = 0;
const KEYS: usize = 1;

/// The inputs of one attention head for one sequence.
struct Head<'a> {
    queries: View<'a>,
    keys: View<'a>,
    values: View<'a>,
    offset: usize,
    /// The multiplier of attention scores, `1 / sqrt(head_size)`.
    scale: f32,
}

pub(super) fn forward(layout: &AttentionLayout, head_count: usize, inputs: [&Matrix; 3]) -> Matrix {
    let stride = inputs[0].column_count;
    let mut output = Matrix::zeros(inputs[0].shape());
    let tasks = (compute_starts(layout), &layout.lengths, split_rows(&mut output, layout, QUERIES));
    tasks.into_par_iter().for_each(|(starts, &lengths, output)| {
        for head in Head::list_all(inputs, head_count, starts, lengths) {
            let weights = head.compute_weights(layout.is_causal);
            add_matmul(&mut output[head.offset..], stride, 1.0, [weights.view(), head.values]);
        }
    });
    output
}

/// Recomputes the attention weights, which is cheaper than storing them.
pub(super) fn backward(
    layout: &AttentionLayout,
    head_count: usize,
    inputs: [&Matrix; 3],
    gradient: &Matrix,
) -> [Matrix; 3] {
    let stride = gradient.column_count;
    let mut gradients = inputs.map(|input| Matrix::zeros(input.shape()));
    let [queries, keys, values] = &mut gradients;
    let [keys, values] = [keys, values].map(|matrix| split_rows(matrix, layout, KEYS));
    let outputs = (split_rows(queries, layout, QUERIES), keys, values);
    let tasks = (compute_starts(layout), &layout.lengths, outputs);
    tasks.into_par_iter().for_each(|(starts, &lengths, (queries, keys, values))| {
        for head in Head::list_all(inputs, head_count, starts, lengths) {
            let Head { offset, scale, .. } = head;
            let gradient = view_block(gradient, starts[QUERIES], offset, head.queries.shape());
            let weights = head.compute_weights(layout.is_causal);
            let mut scores = matmul(1.0, [gradient, head.values.transposed()]);
            for (scores, weights) in zip(scores.rows_mut(), weights.rows()) {
                rows::softmax_backward(scores, weights);
            }
            let (weights, scores) = (weights.view(), scores.view());
            add_matmul(&mut queries[offset..], stride, scale, [scores, head.keys]);
            add_matmul(&mut keys[offset..], stride, scale, [scores.transposed(), head.queries]);
            add_matmul(&mut values[offset..], stride, 1.0, [weights.transposed(), gradient]);
        }
    });
    gradients
}

impl<'a> Head<'a> {
    fn list_all(
        [queries, keys, values]: [&'a Matrix; 3],
        head_count: usize,
        starts: [usize; 2],
        lengths: [usize; 2],
    ) -> impl Iterator<Item = Self> {
        let head_size = queries.column_count / head_count;
        (0..queries.column_count).step_by(head_size).map(move |offset| {
            let view = |matrix, side: usize| {
                view_block(matrix, starts[side], offset, [lengths[side], head_size])
            };
            Self {
                queries: view(queries, QUERIES),
                keys: view(keys, KEYS),
                values: view(values, KEYS),
                offset,
                scale: (head_size as f32).sqrt().recip(),
            }
        })
    }

    /// Returns the attention weights, with one row per query.
    fn compute_weights(&self, is_causal: bool) -> Matrix {
        let mut scores = matmul(self.scale, [self.queries, self.keys.transposed()]);
        for (query, row) in scores.rows_mut().enumerate() {
            let (visible, masked) = row.split_at_mut(if is_causal { query + 1 } else { row.len() });
            rows::apply_softmax(visible);
            masked.fill(0.0);
        }
        scores
    }
}

fn matmul(scale: f32, operands: [View; 2]) -> Matrix {
    let mut output = Matrix::zeros([operands[0].shape()[0], operands[1].shape()[1]]);
    add_matmul(&mut output.values, output.column_count, scale, operands);
    output
}

fn view_block(matrix: &Matrix, row: usize, column: usize, shape: [usize; 2]) -> View<'_> {
    View::new(&matrix.values[row * matrix.column_count + column..], shape, matrix.column_count)
}

/// Returns the row index of the first query and the first key of each sequence.
fn compute_starts(layout: &AttentionLayout) -> Vec<[usize; 2]> {
    let mut next = [0, 0];
    let advance_start = |lengths: &[usize; 2]| {
        let start = next;
        next = [QUERIES, KEYS].map(|side| start[side] + lengths[side]);
        start
    };
    layout.lengths.iter().map(advance_start).collect()
}

/// Splits `matrix` into the rows of each sequence. `side` is `QUERIES` or `KEYS`.
fn split_rows<'a>(
    matrix: &'a mut Matrix,
    layout: &AttentionLayout,
    side: usize,
) -> Vec<&'a mut [f32]> {
    let mut remaining = &mut matrix.values[..];
    let sizes = layout.lengths.iter().map(|lengths| lengths[side] * matrix.column_count);
    sizes.map(|size| remaining.split_off_mut(..size).expect("`layout` matches `matrix`")).collect()
}
