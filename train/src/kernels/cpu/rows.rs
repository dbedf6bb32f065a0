//! Row-wise loops, written to auto-vectorize and compiled for each SIMD instruction set.

use std::iter::zip;

use multiversion::multiversion;
use sidetalk::internal::network::NORM_EPSILON;

use crate::kernels::interface::*;

const LANES: usize = 16;

/// Reduces `term` in independent lanes, since the compiler cannot reorder a floating-point sum.
#[inline(always)]
fn reduce_rows(
    [left, right]: [&[f32]; 2],
    identity: f32,
    term: impl Fn(f32, f32) -> f32,
    combine: impl Fn(f32, f32) -> f32,
) -> f32 {
    let ((left, left_remainder), (right, right_remainder)) = (left.as_chunks(), right.as_chunks());
    let mut total = identity;
    if !left.is_empty() {
        let mut lanes = [identity; LANES];
        for (left, right) in zip::<&[[f32; LANES]], &[[f32; LANES]]>(left, right) {
            for lane in 0..LANES {
                lanes[lane] = combine(lanes[lane], term(left[lane], right[lane]));
            }
        }
        total = lanes.into_iter().fold(identity, &combine);
    }
    zip(left_remainder, right_remainder)
        .fold(total, |total, (&left, &right)| combine(total, term(left, right)))
}

#[inline(always)]
fn sum_terms(rows: [&[f32]; 2], term: impl Fn(f32, f32) -> f32) -> f32 {
    reduce_rows(rows, 0.0, term, |sum, term| sum + term)
}

/// Returns `exp(value)` for `value <= 0`, with a relative error of about 1e-6.
#[inline(always)]
fn approximate_exp(value: f32) -> f32 {
    // Adding `SHIFT` leaves the nearest integer, plus the exponent bias, in the low mantissa bits.
    const SHIFT: f32 = (3 << 22) as f32 + 127.0;
    // Smaller inputs would produce subnormal gradients, which are slow.
    const MIN_INPUT: f32 = -60.0;
    let value = if value < MIN_INPUT { MIN_INPUT } else { value };
    let shifted = value * std::f32::consts::LOG2_E + SHIFT;
    let remainder = value - (shifted - SHIFT) * std::f32::consts::LN_2;
    let series = [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let series = series.into_iter().fold(1.0 / 720.0, |sum, factor| sum * remainder + factor);
    series * f32::from_bits(shifted.to_bits() << 23)
}

/// Replaces each value with `exp(value - max)`. Returns `max` and the sum of the results.
#[inline(always)]
fn exponentiate_row(row: &mut [f32]) -> (f32, f32) {
    let select_max = |max, value| if value > max { value } else { max };
    let max = reduce_rows([row, row], f32::MIN, |value, _| value, select_max);
    row.iter_mut().for_each(|value| *value = approximate_exp(*value - max));
    (max, sum_terms([row, row], |value, _| value))
}

/// Returns the mean of `row` and the reciprocal of its standard deviation.
#[inline(always)]
fn compute_moments(row: &[f32]) -> (f32, f32) {
    let count = row.len() as f32;
    let mean = sum_terms([row, row], |value, _| value) / count;
    let variance = sum_terms([row, row], |value, _| (value - mean) * (value - mean)) / count;
    (mean, (variance + NORM_EPSILON).sqrt().recip())
}

#[multiversion(targets = "simd")]
pub(super) fn compute_dot_product(left: &[f32], right: &[f32]) -> f32 {
    sum_terms([left, right], |left, right| left * right)
}

#[multiversion(targets = "simd")]
pub(super) fn scale_and_add(y: &mut [f32], beta: f32, x: &[f32], alpha: f32) {
    assert_eq!(y.len(), x.len());
    zip(y, x).for_each(|(y, x)| *y = beta * *y + alpha * x);
}

#[multiversion(targets = "simd")]
pub(super) fn apply_relu(values: &mut [f32]) {
    values.iter_mut().for_each(|value| *value = if *value < 0.0 { 0.0 } else { *value });
}

#[multiversion(targets = "simd")]
pub(super) fn relu_backward(gradient: &mut [f32], output: &[f32]) {
    for (gradient, &output) in zip(gradient, output) {
        *gradient = if output > 0.0 { *gradient } else { 0.0 };
    }
}

#[multiversion(targets = "simd")]
pub(super) fn apply_sigmoid(values: &mut [f32]) {
    for value in values {
        let exponential = approximate_exp(-value.abs());
        *value = if *value < 0.0 { exponential } else { 1.0 } / (1.0 + exponential);
    }
}

#[multiversion(targets = "simd")]
pub(super) fn apply_dropout(values: &mut [f32], mask: DropoutMask) {
    let scale = (1.0 - mask.rate).recip();
    for (index, value) in values.iter_mut().enumerate() {
        let is_dropped = compute_uniform_noise(mask.offset.wrapping_add(index as u32)) < mask.rate;
        *value *= if is_dropped { 0.0 } else { scale };
    }
}

#[multiversion(targets = "simd")]
pub(super) fn apply_layer_norm(row: &mut [f32], weight: &[f32], bias: &[f32]) {
    let (mean, scale) = compute_moments(row);
    for (value, (weight, bias)) in zip(row, zip(weight, bias)) {
        *value = (*value - mean) * scale * weight + bias;
    }
}

#[multiversion(targets = "simd")]
pub(super) fn layer_norm_backward(
    gradient: &mut [f32],
    input: &[f32],
    weight: &[f32],
    weight_gradient: &mut [f32],
) {
    let (mean, scale) = compute_moments(input);
    let normalize = |value: f32| (value - mean) * scale;
    let weights = zip(weight, weight_gradient);
    for ((gradient, &input), (weight, sum)) in zip(zip(&mut *gradient, input), weights) {
        *sum += *gradient * normalize(input);
        *gradient *= weight;
    }
    let count = input.len() as f32;
    let shift = sum_terms([gradient, input], |gradient, _| gradient) / count;
    let slope = sum_terms([gradient, input], |gradient, input| gradient * normalize(input)) / count;
    for (gradient, &input) in zip(gradient, input) {
        *gradient = (*gradient - shift - slope * normalize(input)) * scale;
    }
}

#[multiversion(targets = "simd")]
pub(super) fn apply_softmax(row: &mut [f32]) {
    let scale = exponentiate_row(row).1.recip();
    row.iter_mut().for_each(|value| *value *= scale);
}

#[multiversion(targets = "simd")]
pub(super) fn softmax_backward(gradient: &mut [f32], output: &[f32]) {
    let mean = sum_terms([gradient, output], |gradient, output| gradient * output);
    zip(gradient, output).for_each(|(gradient, output)| *gradient = (*gradient - mean) * output);
}

#[multiversion(targets = "simd")]
pub(super) fn compute_cross_entropy(row: &mut [f32], label: Label, smoothing: f32) -> Prediction {
    let (count, logit) = (row.len() as f32, row[label.token as usize]);
    let mean = sum_terms([row, row], |value, _| value) / count;
    let (max, total) = exponentiate_row(row);
    let (scale, smoothing_offset) = (label.weight / total, label.weight * smoothing / count);
    row.iter_mut().for_each(|value| *value = *value * scale - smoothing_offset);
    row[label.token as usize] -= label.weight * (1.0 - smoothing);
    Prediction { label_score: logit - max - total.ln(), mean_score: mean - max - total.ln() }
}

#[multiversion(targets = "simd")]
pub(super) fn apply_adam_step(
    weights: &mut [f32],
    [first, second]: [&mut [f32]; 2],
    gradient: &[f32],
    step: AdamStep,
) {
    let AdamStep { gradient_scale, corrections, learning_rate, decay } = step;
    let (step_size, correction) = (learning_rate / corrections[0], corrections[1].recip());
    for ((weight, gradient), (first, second)) in zip(zip(weights, gradient), zip(first, second)) {
        let gradient = gradient * gradient_scale;
        *first = ADAM_BETAS[0] * *first + (1.0 - ADAM_BETAS[0]) * gradient;
        *second = ADAM_BETAS[1] * *second + (1.0 - ADAM_BETAS[1]) * gradient * gradient;
        let denominator = (*second * correction).sqrt() + ADAM_EPSILON;
        *weight = decay * *weight - step_size * *first / denominator;
    }
}
