//! Token positions and their encodings.

use std::iter::zip;

use super::Stack;
use crate::TokenId;
use crate::format::{
    Config, ConfigError, MAX_BOUNDARIES, SegmentEncoding, Segments, SentencePositions,
};

/// fairseq reserves the first two rows of the sinusoid table for padding.
const POSITION_OFFSET: usize = 2;

/// A token's position in its sequence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TokenPosition {
    /// Number of preceding tokens, plus the shift of each preceding sentence boundary.
    pub position: usize,
    /// Number of following sentence boundaries, so the current sentence is segment 0.
    pub segment: usize,
}

impl Segments {
    /// Returns the index of the segment encoding for a token at `position`.
    pub fn get_encoding_index(&self, position: TokenPosition) -> usize {
        position.segment.min(self.count - 1)
    }
}

impl Config {
    /// Returns the position of the first token of `stack`. `source` determines the segment count.
    pub fn get_first_position(&self, stack: Stack, source: &[TokenId]) -> TokenPosition {
        let boundary_count = match self.segments() {
            Some(segments) if stack == Stack::Encoder || segments.in_target => {
                source.iter().filter(|&&token| token == segments.separator).count()
            }
            _ => 0,
        };
        TokenPosition { position: 0, segment: boundary_count.min(MAX_BOUNDARIES) }
    }

    /// Returns the position that follows `token`, which is at `current`.
    pub fn get_next_position(&self, current: TokenPosition, token: TokenId) -> TokenPosition {
        let TokenPosition { position, segment } = current;
        match self.segments() {
            Some(Segments { positions, separator, .. }) if token == separator && segment > 0 => {
                TokenPosition { position: position + 1 + positions.shift, segment: segment - 1 }
            }
            _ => TokenPosition { position: position + 1, segment },
        }
    }

    /// Returns the position of each of `tokens`, which are the input of `stack`.
    pub fn list_positions(
        &self,
        stack: Stack,
        source: &[TokenId],
        tokens: &[TokenId],
    ) -> impl Iterator<Item = TokenPosition> {
        tokens.iter().scan(self.get_first_position(stack, source), |position, &token| {
            Some(std::mem::replace(position, self.get_next_position(*position, token)))
        })
    }
}

/// The lazily computed vectors that are added to token embeddings.
#[derive(Clone, Debug)]
pub struct PositionalEncoding {
    sinusoids: SinusoidTable,
    /// The segment settings and each segment's encoding, which is aligned to the last channel.
    segments: Option<(Segments, Vec<Vec<f32>>)>,
    /// Output buffer for the sum of a position encoding and a segment encoding.
    sum: Vec<f32>,
}

impl PositionalEncoding {
    /// `learned_table` is [`Network::segments`](super::Network::segments). If it is `None`, learned
    /// segment encodings are zero. Fails if `config` is invalid or the table has the wrong length.
    pub fn new(config: &Config, learned_table: Option<&[f32]>) -> Result<Self, ConfigError> {
        config.validate()?;
        let SentencePositions { segments: kind, segment_width, .. } = config.sentence_positions();
        let segments = config.segments().zip(kind).map(|(segments, kind)| {
            let size = segments.get_encoding_size(config.hidden_size);
            Ok((segments, build_segment_encodings(kind, segments.count, size, learned_table)?))
        });
        Ok(Self {
            sinusoids: SinusoidTable::new(config.hidden_size - segment_width.unwrap_or(0)),
            segments: segments.transpose()?,
            sum: vec![0.0; config.hidden_size],
        })
    }

    /// Returns the encoding of a token at `position`.
    pub fn compute_vector(&mut self, position: TokenPosition) -> &[f32] {
        let sinusoids = self.sinusoids.get_row(POSITION_OFFSET + position.position);
        let Some((segments, encodings)) = &self.segments else { return sinusoids };
        let segment = &encodings[segments.get_encoding_index(position)];
        self.sum.fill(0.0);
        self.sum[..sinusoids.len()].copy_from_slice(sinusoids);
        zip(self.sum.iter_mut().rev(), segment.iter().rev()).for_each(|(sum, value)| *sum += value);
        &self.sum
    }
}

fn build_segment_encodings(
    kind: SegmentEncoding,
    segment_count: usize,
    size: usize,
    learned_table: Option<&[f32]>,
) -> Result<Vec<Vec<f32>>, ConfigError> {
    let expected = segment_count * size;
    if let Some(table) = learned_table.filter(|table| table.len() != expected) {
        return Err(ConfigError::SegmentTableLength { actual: table.len(), expected });
    }
    let mut sinusoids = SinusoidTable::new(size);
    let encode_segment = |segment: usize| match (kind, learned_table) {
        (SegmentEncoding::OneHot, _) => {
            (0..size).map(|index| f32::from(index == segment)).collect()
        }
        (SegmentEncoding::Sinusoidal, _) => sinusoids.get_row(segment + 1).to_vec(),
        (SegmentEncoding::Learned, Some(table)) => table[segment * size..][..size].to_vec(),
        (SegmentEncoding::Learned, None) => vec![0.0; size],
    };
    Ok((0..segment_count).map(encode_segment).collect())
}

#[derive(Clone, Debug)]
struct SinusoidTable {
    frequencies: Vec<f32>,
    values: Vec<f32>,
}

impl SinusoidTable {
    /// `row_length` must be even and at least 4.
    fn new(row_length: usize) -> Self {
        let frequency_count = row_length / 2;
        let decay = -(10000_f64.ln() / (frequency_count as f64 - 1.0)) as f32;
        let frequencies = (0..frequency_count).map(|index| (index as f32 * decay).exp()).collect();
        Self { frequencies, values: Vec::new() }
    }

    /// Returns all sines followed by all cosines, and extends the table if necessary.
    fn get_row(&mut self, index: usize) -> &[f32] {
        let row_length = 2 * self.frequencies.len();
        while self.values.len() < (index + 1) * row_length {
            let row = (self.values.len() / row_length) as f32;
            self.values.extend(self.frequencies.iter().map(|frequency| (row * frequency).sin()));
            self.values.extend(self.frequencies.iter().map(|frequency| (row * frequency).cos()));
        }
        &self.values[index * row_length..][..row_length]
    }
}
