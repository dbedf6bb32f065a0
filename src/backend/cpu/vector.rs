//! SIMD arithmetic on f32 slices, 16 lanes at a time.
//!
//! Sums have a fixed order and FMA is never implicit, so results do not depend on the CPU.
//! Every function is inlined into the caller's `dispatch!`.

use std::f32::consts::LOG2_E;

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x16, u32x16};

use crate::format::blocks::ROUNDING_SHIFT;
use crate::network::NORM_EPSILON;

pub(super) const LANES: usize = 16;

/// Copies up to `N` values and fills the remaining elements with `padding`.
#[cold]
pub(super) fn pad_array<const N: usize>(values: &[f32], padding: f32) -> [f32; N] {
    std::array::from_fn(|index| values.get(index).copied().unwrap_or(padding))
}

#[inline(always)]
pub(super) fn load_padded<S: Simd>(simd: S, values: &[f32], padding: f32) -> f32x16<S> {
    f32x16::load_array(simd, pad_array(values, padding))
}

#[inline(always)]
pub(super) fn load_pair<S: Simd>(simd: S, values: &[f32; 2 * LANES]) -> [f32x16<S>; 2] {
    [f32x16::from_slice(simd, &values[..LANES]), f32x16::from_slice(simd, &values[LANES..])]
}

/// Adds the four quarters of `values`.
#[inline(always)]
pub(super) fn sum_to_four_lanes<S: Simd>(values: f32x16<S>) -> f32x4<S> {
    let (first, second) = values.split();
    let (first, second) = (first + second).split();
    first + second
}

/// Returns the sums of adjacent lanes: two from `first`, then two from `second`.
#[inline(always)]
pub(super) fn add_pairs<S: Simd>(first: f32x4<S>, second: f32x4<S>) -> f32x4<S> {
    let (even, odd) = first.deinterleave(second);
    even + odd
}

/// Folds `values` into 16 lanes. `padding` must be an identity element of `step`.
#[inline(always)]
fn fold<S: Simd>(
    simd: S,
    values: &[f32],
    [initial, padding]: [f32; 2],
    step: impl Fn(f32x16<S>, f32x16<S>) -> f32x16<S>,
) -> f32x16<S> {
    let (chunks, remainder) = values.as_chunks::<LANES>();
    let mut lanes = f32x16::splat(simd, initial);
    for values in chunks {
        lanes = step(lanes, f32x16::load_array_ref(simd, values));
    }
    if remainder.is_empty() { lanes } else { step(lanes, load_padded(simd, remainder, padding)) }
}

/// Applies `operation` elementwise in place. Each of `others` is at least as long as `values`.
#[inline(always)]
pub(super) fn update<S: Simd, const N: usize>(
    simd: S,
    values: &mut [f32],
    others: [&[f32]; N],
    operation: impl Fn(f32x16<S>, [f32x16<S>; N]) -> f32x16<S>,
) {
    let length = values.len();
    let (chunks, remainder) = values.as_chunks_mut::<LANES>();
    let mut arguments = [f32x16::splat(simd, 0.0); N];
    for (chunk, values) in chunks.iter_mut().enumerate() {
        for (argument, other) in arguments.iter_mut().zip(others) {
            *argument = f32x16::load_array_ref(simd, &other[..length].as_chunks().0[chunk]);
        }
        operation(f32x16::load_array_ref(simd, values), arguments).store_array(values);
    }
    if !remainder.is_empty() {
        for (argument, other) in arguments.iter_mut().zip(others) {
            *argument = load_padded(simd, &other[length - remainder.len()..length], 0.0);
        }
        let result = operation(load_padded(simd, remainder, 0.0), arguments);
        remainder.copy_from_slice(&result.as_slice()[..remainder.len()]);
    }
}

#[inline(always)]
pub(super) fn sum<S: Simd>(simd: S, values: &[f32]) -> f32 {
    fold(
        simd,
        values,
        [0.0; 2],
        #[inline(always)]
        |total, values| total + values,
    )
    .reduce_sum()
}

#[inline(always)]
fn max<S: Simd>(simd: S, values: &[f32]) -> f32 {
    fold(
        simd,
        values,
        [f32::NEG_INFINITY; 2],
        #[inline(always)]
        |maximum, values| maximum.max(values),
    )
    .reduce_max()
}

/// Returns the dot product of `vector` with each of `others`, which are at least as long.
#[inline(always)]
pub(super) fn dot_products<S: Simd, const N: usize>(
    simd: S,
    vector: &[f32],
    others: [&[f32]; N],
) -> [f32; N] {
    let (chunks, remainder) = vector.as_chunks::<LANES>();
    let mut lanes = [f32x16::splat(simd, 0.0); N];
    for (chunk, values) in chunks.iter().enumerate() {
        let values = f32x16::load_array_ref(simd, values);
        for (lanes, other) in lanes.iter_mut().zip(others) {
            *lanes +=
                values * f32x16::load_array_ref(simd, &other[..vector.len()].as_chunks().0[chunk]);
        }
    }
    let mut totals = [0.0; N];
    for ((total, lanes), other) in totals.iter_mut().zip(lanes).zip(others) {
        let remainder = remainder.iter().zip(&other[chunks.len() * LANES..]);
        *total = remainder.fold(lanes.reduce_sum(), |total, (a, b)| total + a * b);
    }
    totals
}

/// Computes `e^x` for `x <= 0` with a relative error below 4e-7. Results below `e^-60` are flushed
/// to 0, because subnormal numbers would slow down later multiplications.
#[inline(always)]
pub(super) fn exp<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    // Cody-Waite split of ln 2: integer multiples of the first term are exact.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    const TAYLOR: [f32; 6] = [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let shifted = x.mul_add_precise(LOG2_E, ROUNDING_SHIFT);
    let exponent = shifted - ROUNDING_SHIFT;
    let remainder = exponent.mul_add_precise(-LN_2[1], exponent.mul_add_precise(-LN_2[0], x));
    let mut series = f32x16::splat(x.simd, 1.0 / 720.0);
    for coefficient in TAYLOR {
        series = series.mul_add_precise(remainder, coefficient);
    }
    let power: f32x16<S> = ((shifted.bitcast::<u32x16<S>>() + 127) << 23).bitcast();
    x.simd_lt(-60.0).select(f32x16::splat(x.simd, 0.0), series * power)
}

/// Replaces each value by `exp(value - maximum)` and returns the maximum.
#[inline(always)]
pub(super) fn exp_minus_max<S: Simd>(simd: S, values: &mut [f32]) -> f32 {
    let maximum = max(simd, values);
    update(
        simd,
        values,
        [],
        #[inline(always)]
        |values, []| exp(values - maximum),
    );
    maximum
}

#[inline(always)]
pub(super) fn layer_norm<S: Simd>(
    simd: S,
    input: &[f32],
    weight: &[f32],
    bias: &[f32],
    output: &mut [f32],
) {
    let count = input.len() as f32;
    let mean = sum(simd, input) / count;
    let squares = fold(
        simd,
        input,
        [0.0, mean],
        #[inline(always)]
        |total, values| total + (values - mean) * (values - mean),
    );
    let scale = 1.0 / (squares.reduce_sum() / count + NORM_EPSILON).sqrt();
    update(
        simd,
        output,
        [input, weight, bias],
        #[inline(always)]
        |_, [values, weight, bias]| (values - mean) * scale * weight + bias,
    );
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    #[test]
    fn exp_is_accurate() {
        let exp = |x: f32| dispatch!(Level::new(), simd => exp(f32x16::splat(simd, x))[0]);
        for step in 0..6000 {
            let x = step as f32 * -0.01;
            assert!((f64::from(exp(x)) / f64::from(x).exp() - 1.0).abs() < 4e-7, "{x}");
        }
        assert_eq!((exp(0.0), exp(-1e9), exp(f32::NEG_INFINITY)), (1.0, 0.0, 0.0));
        assert!(exp(f32::NAN).is_nan());
    }

    #[test]
    fn operations_include_every_element_at_any_length() {
        for length in 1..50 {
            let values: Vec<f32> = (1..=length).map(|value| -value as f32).collect();
            let mut doubled = values.clone();
            dispatch!(Level::new(), simd => {
                assert_eq!(sum(simd, &values), values.iter().sum::<f32>());
                assert_eq!(max(simd, &values), -1.0);
                assert_eq!(dot_products(simd, &values, [&values]), [values.iter().map(|value| value * value).sum::<f32>()]);
                update(simd, &mut doubled, [&values], |value, [other]| value + other);
            });
            assert_eq!(doubled, Vec::from_iter(values.iter().map(|value| 2.0 * value)));
        }
    }
}
