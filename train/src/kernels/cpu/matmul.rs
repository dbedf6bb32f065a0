//! Matrix multiplication in f32.
#![allow(unsafe_code)]

use gemm::Parallelism;

/// Adds `scale * left * right` to a contiguous matrix.
pub(super) type MatmulFn = fn(&mut [f32], f32, View, View);

/// A strided matrix view. `values` contains every element, and one of the strides is 1.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    values: &'a [f32],
    shape: [usize; 2],
    strides: [usize; 2],
}

impl<'a> View<'a> {
    /// Creates a row-major view with `stride` values between the starts of consecutive rows.
    pub(super) fn new(values: &'a [f32], shape: [usize; 2], stride: usize) -> Self {
        assert!(contains_matrix(values, shape, stride));
        Self { values, shape, strides: [stride, 1] }
    }

    pub(super) fn transposed(mut self) -> Self {
        self.shape.reverse();
        self.strides.reverse();
        self
    }

    pub(super) fn shape(self) -> [usize; 2] {
        self.shape
    }

    /// Whether the values of a row are contiguous. Otherwise those of a column are.
    #[cfg(target_arch = "x86_64")]
    pub(super) fn is_row_major(self) -> bool {
        self.strides[1] == 1
    }

    /// Returns `length` contiguous values, starting at `row` and `column`.
    #[cfg(target_arch = "x86_64")]
    pub(super) fn get_slice(self, row: usize, column: usize, length: usize) -> &'a [f32] {
        &self.values[row * self.strides[0] + column * self.strides[1]..][..length]
    }
}

fn contains_matrix(values: &[f32], [row_count, column_count]: [usize; 2], stride: usize) -> bool {
    column_count <= stride
        && (row_count == 0 || (row_count - 1) * stride + column_count <= values.len())
}

/// The f32 [`MatmulFn`], which uses all rayon threads.
pub(super) fn add_matmul_parallel(sum: &mut [f32], scale: f32, left: View, right: View) {
    run_gemm(sum, right.shape[1], scale, [left, right], Parallelism::Rayon(0));
}

/// Adds `scale * left * right` to `sum`, which has row stride `stride`, on the current thread.
pub(super) fn add_matmul(sum: &mut [f32], stride: usize, scale: f32, operands: [View; 2]) {
    run_gemm(sum, stride, scale, operands, Parallelism::None);
}

fn run_gemm(sum: &mut [f32], stride: usize, scale: f32, operands: [View; 2], threads: Parallelism) {
    let [left, right] = operands;
    let ([row_count, depth], [right_depth, column_count]) = (left.shape, right.shape);
    assert!(depth == right_depth && contains_matrix(sum, [row_count, column_count], stride));
    // SAFETY: The assertions here and in `View::new` ensure that each slice contains its whole
    // matrix. The rows of `sum` do not overlap, and `sum` is borrowed exclusively.
    unsafe {
        gemm::gemm(
            row_count,
            column_count,
            depth,
            sum.as_mut_ptr(),
            1,
            stride as isize,
            true,
            left.values.as_ptr(),
            left.strides[1] as isize,
            left.strides[0] as isize,
            right.values.as_ptr(),
            right.strides[1] as isize,
            right.strides[0] as isize,
            1.0,
            scale,
            false,
            false,
            false,
            threads,
        );
    }
}
