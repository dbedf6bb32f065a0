//! A 2-bit approximation of the output layer, which preselects candidates for exact scoring.
//!
//! The input is `(state - center) * scale`, so that no channel dominates the quantization error.
//! The rows are scaled inversely, and `mean` is subtracted. A token's logit is then approximately
//! `input * (row_scale * row + mean) + bias`, with a standard error of `noise * norm(input)`.
//! A row is stored as two planes of signs, `first + second / 2`. The first alone is a coarser
//! approximation at half the size.

use std::iter::zip;

use super::blocks::{BLOCK_SIZE, BlockKind, PANEL_ROWS, TILE_ROWS};
use super::{
    Bytes, Config, Gguf, Linear, Matrix, ModelError, Storage, TensorKind, TensorSpec, WeightLayout,
    load_vector,
};

const CENTER: &str = "sketch.center";
const SCALE: &str = "sketch.scale";
const MEAN: &str = "sketch.mean";
const PLANE_BIAS: &str = "sketch.planes.bias";
/// The names of each plane's signs, scales and noise.
const PLANES: [[&str; 3]; 2] = [
    ["sketch.planes.0.signs", "sketch.planes.0.scales", "sketch.planes.0.noise"],
    ["sketch.planes.1.signs", "sketch.planes.1.scales", "sketch.planes.1.noise"],
];
/// The weights, scales, bias and noise of [`ApproximateWeights::Blocks`].
const BLOCKS: [&str; 4] = ["sketch.weight", "sketch.row_scales", "sketch.bias", "sketch.noise"];
/// A plane's dot products have 16 bits, which larger hidden sizes can overflow.
const MAX_HIDDEN_SIZE: usize = 4096;

/// The approximate output layer in a model file.
pub(crate) struct ApproximateOutputLayer {
    pub weights: ApproximateWeights,
    center: Bytes,
    scale: Bytes,
    pub mean: Bytes,
}

pub(crate) enum ApproximateWeights {
    Planes([BitPlane; 2]),
    /// The 2-bit blocks that version 0.1 of the converter wrote.
    Blocks {
        linear: Linear,
        noise: Bytes,
    },
}

/// One sign per weight. The other fields describe the sum of this plane and those before it.
pub(crate) struct BitPlane {
    /// For each tile and eight columns, one byte per token in the order 0, 16, 1, 17 and so on. Bit
    /// `i` is set if column `i` is positive.
    signs: Bytes,
    tile_bytes: usize,
    /// Per token, padded to whole tiles.
    pub scales: Bytes,
    pub bias: Bytes,
    /// For each tile, the maximum root mean square error of its rows.
    pub noise: Bytes,
}

impl BitPlane {
    fn load(
        file: &Gguf,
        config: &Config,
        [signs, scales, noise]: [&str; 3],
    ) -> Result<Self, ModelError> {
        let tile_count = config.vocabulary_size.div_ceil(TILE_ROWS);
        let tile_bytes = compute_tile_bytes(config.hidden_size);
        Ok(Self {
            signs: file.get_tensor_data(&TensorSpec::new(
                signs,
                TensorKind::I8,
                &[tile_count, tile_bytes],
            ))?,
            tile_bytes,
            scales: load_vector(file, scales, tile_count * TILE_ROWS)?,
            bias: load_vector(file, PLANE_BIAS, tile_count * TILE_ROWS)?,
            noise: load_vector(file, noise, tile_count)?,
        })
    }

    pub fn tile_count(&self) -> usize {
        self.noise.as_floats().len()
    }

    #[inline]
    pub fn get_signs(&self, tile: usize) -> &[u8] {
        &self.signs[tile * self.tile_bytes..][..self.tile_bytes]
    }
}

fn compute_tile_bytes(hidden_size: usize) -> usize {
    hidden_size / 8 * TILE_ROWS
}

fn supports_planes(hidden_size: usize) -> bool {
    hidden_size.is_multiple_of(BLOCK_SIZE) && hidden_size <= MAX_HIDDEN_SIZE
}

impl ApproximateOutputLayer {
    pub fn load(file: &Gguf, config: &Config) -> Result<Option<Self>, ModelError> {
        let Config { vocabulary_size, hidden_size, .. } = *config;
        let [weight, scales, bias, noise] = BLOCKS;
        let weights = if file.get_tensor(PLANE_BIAS).is_some() && supports_planes(hidden_size) {
            let [first, second] = PLANES.map(|names| BitPlane::load(file, config, names));
            ApproximateWeights::Planes([first?, second?])
        } else if file.get_tensor(bias).is_some() {
            let storage = Storage::Blocks(BlockKind::Q2, WeightLayout::Interleaved);
            let linear = Linear {
                matrix: Matrix::load_as(&[storage], file, weight, [vocabulary_size, hidden_size])?,
                scales: Some(load_vector(file, scales, vocabulary_size)?),
                bias: Some(load_vector(file, bias, vocabulary_size)?),
            };
            let noise = load_vector(file, noise, vocabulary_size.div_ceil(TILE_ROWS))?;
            ApproximateWeights::Blocks { linear, noise }
        } else {
            return Ok(None);
        };
        Ok(Some(Self {
            weights,
            center: load_vector(file, CENTER, hidden_size)?,
            scale: load_vector(file, SCALE, hidden_size)?,
            mean: load_vector(file, MEAN, hidden_size)?,
        }))
    }

    /// Centers and scales the decoder's hidden `state` into `input`.
    pub fn transform_input(&self, state: &[f32], input: &mut [f32]) {
        let channels = state.iter().zip(self.center.as_floats()).zip(self.scale.as_floats());
        for (input, ((state, center), scale)) in zip(input, channels) {
            *input = (state - center) * scale;
        }
    }
}

/// Builds the approximate output layer from chunks of the exact one.
pub struct ApproximateOutputLayerBuilder {
    center: Vec<f32>,
    gains: Vec<f32>,
    mean: Vec<f32>,
}

/// The quantized form of a chunk of consecutive rows.
#[derive(Default)]
pub struct ApproximateRows {
    planes: [PlaneRows; 2],
    bias: Vec<f32>,
}

/// The fields of a [`BitPlane`] for a chunk of rows.
#[derive(Default)]
struct PlaneRows {
    signs: Vec<u8>,
    scales: Vec<f32>,
    noise: Vec<f32>,
}

impl ApproximateOutputLayerBuilder {
    /// Calibrates on a `sample` of output layer rows and the decoder's final layer norm. Returns
    /// `None` if the sizes are inconsistent or the hidden size is not supported.
    pub fn new(sample: &[f32], norm_weight: &[f32], norm_bias: &[f32]) -> Option<Self> {
        let hidden_size = norm_weight.len();
        let is_consistent =
            (1..=sample.len()).contains(&hidden_size) && norm_bias.len() == hidden_size;
        if !is_consistent || !supports_planes(hidden_size) {
            return None;
        }
        let (mut mean, deviation) = compute_channel_statistics(sample, hidden_size);
        // The error is minimal when a channel has equal magnitude in the states and the rows.
        let compute_gain = |(weight, deviation): (&f32, &f32)| {
            Some((weight.abs() / deviation).sqrt()).filter(|gain| gain.is_normal()).unwrap_or(1.0)
        };
        let gains: Vec<f32> = norm_weight.iter().zip(&deviation).map(compute_gain).collect();
        mean.iter_mut().zip(&gains).for_each(|(mean, gain)| *mean *= gain);
        Some(Self { center: norm_bias.to_vec(), gains, mean })
    }

    /// Quantizes a chunk of `rows`. Except in the last chunk, their count must be a multiple of
    /// [`Encoding::ROW_GROUP_SIZE`](super::Encoding::ROW_GROUP_SIZE).
    pub fn quantize_rows(&self, rows: &[f32]) -> ApproximateRows {
        let (hidden_size, mut chunk) = (self.gains.len(), ApproximateRows::default());
        let row_count = (rows.len() / hidden_size).next_multiple_of(TILE_ROWS);
        chunk.bias.resize(row_count, f32::NEG_INFINITY);
        for plane in &mut chunk.planes {
            plane.signs.resize(row_count * hidden_size / 8, 0);
            plane.scales.resize(row_count, 0.0);
            plane.noise.resize(row_count / TILE_ROWS, 0.0);
        }
        let (mut transformed, mut levels) = (Vec::new(), vec![0.0; hidden_size]);
        for (index, row) in rows.chunks_exact(hidden_size).enumerate() {
            chunk.bias[index] = dot(row, &self.center);
            let channels = zip(row, &self.gains).zip(&self.mean);
            transformed.clear();
            transformed.extend(channels.map(|((weight, gain), mean)| weight * gain - mean));
            levels.fill(0.0);
            for (plane, magnitude) in zip(&mut chunk.planes, [1.0, 0.5]) {
                plane.quantize_row(index, &transformed, magnitude, &mut levels);
            }
        }
        chunk
    }

    /// Concatenates `chunks`, which must be in row order, and returns the tensors to store.
    pub fn finish(self, chunks: Vec<ApproximateRows>) -> Vec<(TensorSpec, Vec<u8>)> {
        let describe_vector = |name, values: Vec<f32>| {
            let spec = TensorSpec::new(name, TensorKind::F32, &[values.len()]);
            (spec, bytemuck::cast_slice(&values).to_vec())
        };
        let tile_bytes = compute_tile_bytes(self.gains.len());
        let mut tensors = vec![
            describe_vector(
                PLANE_BIAS,
                chunks.iter().flat_map(|chunk| &chunk.bias).copied().collect(),
            ),
            describe_vector(CENTER, self.center),
            describe_vector(SCALE, self.gains.iter().map(|gain| gain.recip()).collect()),
            describe_vector(MEAN, self.mean),
        ];
        for (index, [signs, scales, noise]) in PLANES.into_iter().enumerate() {
            let mut merged = PlaneRows::default();
            for plane in chunks.iter().map(|chunk| &chunk.planes[index]) {
                merged.signs.extend(&plane.signs);
                merged.scales.extend(&plane.scales);
                merged.noise.extend(&plane.noise);
            }
            let spec = TensorSpec::new(signs, TensorKind::I8, &[merged.noise.len(), tile_bytes]);
            tensors.push((spec, merged.signs));
            tensors.extend([
                describe_vector(scales, merged.scales),
                describe_vector(noise, merged.noise),
            ]);
        }
        tensors
    }
}

impl PlaneRows {
    /// Stores the signs of the difference between `row` and `levels` at `index`, and adds them to
    /// `levels` with `magnitude`.
    fn quantize_row(&mut self, index: usize, row: &[f32], magnitude: f32, levels: &mut [f32]) {
        // The optimal step for four levels on a normal distribution is its standard deviation.
        let energy = dot(row, row);
        let step = (energy / row.len() as f32).sqrt();
        let (tile, lane) = (index / TILE_ROWS, index % PANEL_ROWS * 2 + index / PANEL_ROWS % 2);
        let bytes =
            self.signs[tile * compute_tile_bytes(row.len()) + lane..].iter_mut().step_by(TILE_ROWS);
        for (byte, (values, levels)) in
            zip(bytes, zip(row.chunks_exact(8), levels.chunks_exact_mut(8)))
        {
            for (bit, (&value, level)) in zip(values, levels).enumerate() {
                let is_positive = value > *level * step;
                *byte |= u8::from(is_positive) << bit;
                *level += magnitude * (2.0 * f32::from(is_positive) - 1.0);
            }
        }
        // This scale makes the error orthogonal to the row, so high logits are not biased toward zero.
        let scale = energy / dot(row, levels).max(f32::MIN_POSITIVE);
        let squared_error = (scale * scale * dot(levels, levels) - energy).max(0.0);
        self.scales[index] = scale;
        self.noise[tile] = self.noise[tile].max((squared_error / row.len() as f32).sqrt());
    }
}

fn dot(left: &[f32], right: &[f32]) -> f32 {
    // Separate partial sums let the compiler vectorize the loop.
    let mut sums = [0.0; BLOCK_SIZE];
    for (left, right) in zip(left.chunks(BLOCK_SIZE), right.chunks(BLOCK_SIZE)) {
        zip(&mut sums, zip(left, right)).for_each(|(sum, (left, right))| *sum += left * right);
    }
    sums.iter().sum()
}

/// Returns each column's mean and standard deviation.
fn compute_channel_statistics(matrix: &[f32], hidden_size: usize) -> (Vec<f32>, Vec<f32>) {
    let (mut sums, mut squares) = (vec![0.0; hidden_size], vec![0.0; hidden_size]);
    for row in matrix.chunks_exact(hidden_size) {
        for ((sum, square), &value) in sums.iter_mut().zip(&mut squares).zip(row) {
            *sum += f64::from(value);
            *square += f64::from(value).powi(2);
        }
    }
    let row_count = (matrix.len() / hidden_size) as f64;
    let compute_moments = |(sum, square): (f64, f64)| {
        let mean = sum / row_count;
        (mean as f32, (square / row_count - mean.powi(2)).sqrt() as f32)
    };
    sums.into_iter().zip(squares).map(compute_moments).unzip()
}
