//! Computes the input of the encoder and decoder on the host, for every backend.

use super::batch::BatchToken;
use super::{MappedModel, Result};
use crate::TokenId;
use crate::format::Matrix;
use crate::network::PositionalEncoding;
use crate::search::SearchError;

pub(super) struct Embedder {
    positions: PositionalEncoding,
    scale: f32,
    hidden_size: usize,
    scratch: Vec<u8>,
}

impl Embedder {
    pub fn new(model: &MappedModel) -> Self {
        let config = &model.network.config;
        Self {
            positions: model.positional_encoding.clone(),
            scale: config.embedding_scale,
            hidden_size: config.hidden_size,
            scratch: Vec::new(),
        }
    }

    /// Writes `embedding * scale + positional_encoding` to one of `rows` per token.
    pub fn embed(&mut self, table: &Matrix, tokens: &[BatchToken], rows: &mut [f32]) -> Result<()> {
        for (token, row) in tokens.iter().zip(rows.chunks_exact_mut(self.hidden_size)) {
            if token.id == TokenId::PAD || token.id.index() >= table.row_count {
                return Err(SearchError::InvalidToken(token.id));
            }
            table.read_embedding(token.id.index(), row, &mut self.scratch);
            row.iter_mut().for_each(|value| *value *= self.scale);
        }
        self.add_positions(tokens, rows);
        Ok(())
    }

    pub fn add_positions(&mut self, tokens: &[BatchToken], rows: &mut [f32]) {
        for (token, row) in tokens.iter().zip(rows.chunks_exact_mut(self.hidden_size)) {
            let encoding = self.positions.compute_vector(token.position);
            for (value, term) in row.iter_mut().zip(encoding) {
                *value += term;
            }
        }
    }
}
