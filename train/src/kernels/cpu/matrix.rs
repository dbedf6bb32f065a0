//! The matrix type of the CPU kernels.

use super::matmul::View;

/// A row-major f32 matrix.
#[derive(Clone, Debug)]
pub struct Matrix {
    pub(super) values: Vec<f32>,
    pub(super) column_count: usize,
}

impl Matrix {
    pub(super) fn zeros([row_count, column_count]: [usize; 2]) -> Self {
        Self { values: vec![0.0; row_count * column_count], column_count }
    }

    pub(super) fn shape(&self) -> [usize; 2] {
        [self.values.len() / self.column_count, self.column_count]
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = &[f32]> {
        self.values.chunks_exact(self.column_count)
    }

    pub(super) fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        self.values.chunks_exact_mut(self.column_count)
    }

    pub(super) fn view(&self) -> View<'_> {
        View::new(&self.values, self.shape(), self.column_count)
    }
}
