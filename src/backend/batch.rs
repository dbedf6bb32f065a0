//! Tracks which key-value cache slots each token of a batch attends to.

use std::ops::Range;

use super::Result;
use crate::TokenId;
use crate::network::{AttentionSpans, Config, Stack, TokenPosition};
use crate::search::{
    BeamParent, DecoderInput, EncodedSource, InvalidRequest, MAX_SEQUENCE_TOKENS, SearchError,
};

/// The initial capacity of a row, large enough that most rows never reallocate.
const TARGET_CAPACITY: usize = 64;

/// One input token of a forward pass.
pub(super) struct BatchToken {
    pub id: TokenId,
    /// The index within its sequence.
    pub index: usize,
    pub position: TokenPosition,
    pub row: usize,
}

struct Row {
    /// The slots of the source tokens.
    source: Range<usize>,
    /// The slot of each target token.
    target: Vec<u32>,
    /// The position of the first target token.
    start: TokenPosition,
}

/// The rows of a batch. Reordering copies slot indices, never keys or values.
#[derive(Default)]
pub(crate) struct Batch {
    /// The input of the current pass.
    pub(super) tokens: Vec<BatchToken>,
    /// The context module's attention spans in the current pass.
    pub attention_spans: AttentionSpans,
    rows: Vec<Row>,
    /// Allocations kept for reuse.
    spare_rows: Vec<Row>,
    spare_lists: Vec<Vec<u32>>,
    /// The slot of the first source token in the current encoder pass.
    first_encoder_slot: usize,
    /// The identity sequence, so that a range of slots can be borrowed as a slice.
    source_slots: Vec<u32>,
    /// The position that follows each target slot.
    next_positions: Vec<TokenPosition>,
}

impl Batch {
    pub fn clear(&mut self) {
        self.tokens.clear();
        self.spare_lists.extend(self.rows.drain(..).map(|row| row.target));
        self.source_slots.clear();
        self.next_positions.clear();
    }

    /// Adds a row per source and prepares an encoder pass.
    pub fn add_sources(&mut self, config: &Config, sources: &[&[TokenId]]) -> Result<()> {
        self.tokens.clear();
        self.first_encoder_slot = self.source_slots.len();
        for source in sources {
            let row = self.rows.len();
            if source.is_empty() {
                return Err(InvalidRequest::EmptySource { index: row }.into());
            } else if source.len() > MAX_SEQUENCE_TOKENS {
                return Err(SearchError::SequenceTooLong(source.len()));
            }
            let positions = config.list_positions(Stack::Encoder, source, source);
            for (index, (&id, position)) in source.iter().zip(positions).enumerate() {
                self.tokens.push(BatchToken { id, index, position, row });
            }
            let slots = self.source_slots.len()..self.source_slots.len() + source.len();
            self.source_slots.extend(slots.clone().map(|slot| slot as u32));
            let target = self.take_slot_list();
            let start = config.get_first_position(Stack::Decoder, source);
            self.rows.push(Row { source: slots, target, start });
        }
        Ok(())
    }

    /// Adds a row per source and prepares a context module pass.
    pub fn add_encoded(&mut self, config: &Config, sources: &[EncodedSource]) -> Result<()> {
        sources.iter().try_for_each(|source| source.validate(config))?;
        self.add_sources(config, &Vec::from_iter(sources.iter().map(|source| &source.tokens[..])))?;
        self.attention_spans = AttentionSpans::default();
        for EncodedSource { tokens, context, .. } in sources {
            let lengths = context.iter().map(|rows| rows.len() / config.hidden_size);
            self.attention_spans.add_source(tokens.len(), lengths);
        }
        Ok(())
    }

    /// Assigns a new slot to each of `inputs` and prepares a decoder pass.
    pub fn add_targets(&mut self, config: &Config, inputs: &[DecoderInput]) -> Result<()> {
        self.tokens.clear();
        let row_count = self.rows.len();
        for &DecoderInput { row: row_index, token: id } in inputs {
            let error = InvalidRequest::RowOutOfRange { row: row_index, row_count };
            let row = self.rows.get_mut(row_index).ok_or(error)?;
            if row.target.len() == MAX_SEQUENCE_TOKENS {
                return Err(SearchError::SequenceTooLong(MAX_SEQUENCE_TOKENS + 1));
            }
            let position =
                row.target.last().map_or(row.start, |&last| self.next_positions[last as usize]);
            self.tokens.push(BatchToken { id, index: row.target.len(), position, row: row_index });
            row.target.push(self.next_positions.len() as u32);
            self.next_positions.push(config.get_next_position(position, id));
        }
        Ok(())
    }

    pub fn reorder_rows(&mut self, parents: &[BeamParent]) -> Result<()> {
        let row_count = self.rows.len();
        for (index, &BeamParent { row, length }) in parents.iter().enumerate() {
            if self.rows.get(row).is_none_or(|parent| length > parent.target.len()) {
                let error = InvalidRequest::BeamParentOutOfRange { index, row, length, row_count };
                return Err(error.into());
            }
        }
        for &BeamParent { row, length } in parents {
            let mut target = self.take_slot_list();
            let parent = &self.rows[row];
            target.extend(&parent.target[..length]);
            self.spare_rows.push(Row { source: parent.source.clone(), target, ..*parent });
        }
        std::mem::swap(&mut self.rows, &mut self.spare_rows);
        self.spare_lists.extend(self.spare_rows.drain(..).map(|row| row.target));
        Ok(())
    }

    /// Removes the last `count` target tokens of every row. Their slots are not reused.
    pub fn remove_last_targets(&mut self, count: usize) {
        for Row { target, .. } in &mut self.rows {
            target.truncate(target.len().saturating_sub(count));
        }
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    fn take_slot_list(&mut self) -> Vec<u32> {
        let spare = self.spare_lists.pop();
        let mut list = spare.unwrap_or_else(|| Vec::with_capacity(TARGET_CAPACITY));
        list.clear();
        list
    }

    #[cfg(feature = "ggml")]
    pub fn source_slot_count(&self) -> usize {
        self.source_slots.len()
    }

    /// Includes the slots of removed rows.
    #[cfg(feature = "ggml")]
    pub fn target_slot_count(&self) -> usize {
        self.next_positions.len()
    }

    /// Returns the slots of a source token's sequence, relative to the current encoder pass.
    pub fn get_encoder_slots(&self, token_index: usize) -> &[u32] {
        let slots = &self.rows[self.tokens[token_index].row].source;
        &self.source_slots
            [slots.start - self.first_encoder_slot..slots.end - self.first_encoder_slot]
    }

    /// Returns the source slots and the target slots of `row`.
    pub fn get_row_slots(&self, row: usize) -> Option<(&[u32], &[u32])> {
        let Row { source, target, .. } = self.rows.get(row)?;
        Some((&self.source_slots[source.clone()], target))
    }

    /// Returns the slots that a target token attends to in cross-attention.
    pub fn get_source_slots(&self, token_index: usize) -> &[u32] {
        &self.source_slots[self.rows[self.tokens[token_index].row].source.clone()]
    }

    /// Returns the slots that a target token attends to in causal self-attention.
    pub fn get_target_slots(&self, token_index: usize) -> &[u32] {
        let BatchToken { index, row, .. } = self.tokens[token_index];
        &self.rows[row].target[..=index]
    }
}
