//! Multithreaded dense linear algebra, and summary statistics.

use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView2, Axis, s};
use rayon::prelude::*;

/// The number of result rows per parallel task.
const TASK_ROWS: usize = 256;
/// The panel width of the blocked Cholesky factorization.
const PANEL_COLUMNS: usize = 64;

pub fn matmul(left: ArrayView2<f32>, right: ArrayView2<f32>) -> Array2<f32> {
    let mut result = Array2::zeros((left.nrows(), right.ncols()));
    // Every task repacks `right`, so the task count is kept close to the thread count.
    let chunk_rows = left.nrows().div_ceil(rayon::current_num_threads()).clamp(1, 4 * TASK_ROWS);
    let outputs = result.axis_chunks_iter_mut(Axis(0), chunk_rows);
    let chunks = outputs.zip(left.axis_chunks_iter(Axis(0), chunk_rows)).par_bridge();
    chunks.for_each(|(mut output, left)| general_mat_mul(1.0, &left, &right, 0.0, &mut output));
    result
}

/// Returns `rowsᵀ * rows / row_count`. Only the lower triangle is valid.
pub fn compute_second_moments(rows: ArrayView2<f32>) -> Array2<f32> {
    let (row_count, column_count) = rows.dim();
    let mut moments = Array2::zeros((column_count, column_count));
    let chunks = moments.axis_chunks_iter_mut(Axis(0), TASK_ROWS).enumerate().rev();
    chunks.par_bridge().for_each(|(index, mut chunk)| {
        let (start, end) = (index * TASK_ROWS, index * TASK_ROWS + chunk.nrows());
        let (left, right) = (rows.slice(s![.., start..end]), rows.slice(s![.., ..end]));
        let scale = 1.0 / row_count.max(1) as f32;
        general_mat_mul(scale, &left.t(), &right, 0.0, &mut chunk.slice_mut(s![.., ..end]));
    });
    moments
}

/// Replaces the lower triangle of a positive definite matrix with its Cholesky factor.
pub fn compute_cholesky(matrix: &mut Array2<f32>) {
    let column_count = matrix.nrows();
    for start in (0..column_count).step_by(PANEL_COLUMNS) {
        let end = column_count.min(start + PANEL_COLUMNS);
        let update =
            matmul(matrix.slice(s![start.., ..start]), matrix.slice(s![start..end, ..start]).t());
        // Transposed, so that each panel column is contiguous.
        let panel = &matrix.slice(s![start.., start..end]) - &update;
        let mut panel = panel.t().as_standard_layout().into_owned();
        for index in 0..end - start {
            let (mut pivot, mut trailing) =
                panel.slice_mut(s![index.., index..]).split_at(Axis(0), 1);
            let mut column = pivot.row_mut(0);
            column /= column[0].sqrt();
            for (offset, mut trailing_column) in trailing.rows_mut().into_iter().enumerate() {
                trailing_column.scaled_add(-column[offset + 1], &column);
            }
        }
        matrix.slice_mut(s![start.., start..end]).assign(&panel.t());
    }
}

/// Returns the mean of `values` and its standard error.
pub fn compute_mean_and_error(values: &[f32]) -> (f32, f32) {
    let sample_size = values.len().max(1) as f32;
    let mean = values.iter().sum::<f32>() / sample_size;
    (mean, values.iter().map(|value| (value - mean).powi(2)).sum::<f32>().sqrt() / sample_size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cholesky_factor_reconstructs_the_second_moments() {
        let mut rng = fastrand::Rng::with_seed(1);
        let rows = Array2::from_shape_simple_fn((900, 300), || rng.f32() - 0.4);
        let mut lower = compute_second_moments(rows.view());
        compute_cholesky(&mut lower);
        (0..300).for_each(|row| lower.slice_mut(s![row, row + 1..]).fill(0.0));
        let difference = lower.dot(&lower.t()) - rows.t().dot(&rows) / 900.0;
        assert!(difference.iter().all(|value| value.abs() < 1e-5));
    }
}
