//! Records the calls of a batch, so that the CPU can continue it after a GPU failure.

use crate::backend::Result;
use crate::search::{BeamParent, DecoderInput, EncodedSource, EncoderDecoder};
use crate::{Interrupt, TokenId};

pub(super) enum Call {
    Encode(Vec<Vec<TokenId>>),
    Start(Vec<EncodedSource>),
    Decode(Vec<DecoderInput>),
    Reorder(Vec<BeamParent>),
}

impl Call {
    /// Returns the number of rows after the call, unless it leaves that unchanged.
    pub fn count_rows(&self) -> Option<usize> {
        match self {
            Self::Encode(sources) => Some(sources.len()),
            Self::Start(sources) => Some(sources.len()),
            Self::Decode(_) => None,
            Self::Reorder(parents) => Some(parents.len()),
        }
    }

    pub fn run(&self, decoder: &mut dyn EncoderDecoder, interrupt: &Interrupt) -> Result<()> {
        match self {
            Self::Encode(sources) => {
                decoder.encode(&Vec::from_iter(sources.iter().map(Vec::as_slice)), interrupt)
            }
            Self::Start(sources) => decoder.start_from_encoder_output(sources, interrupt),
            Self::Decode(inputs) => decoder.decode_tokens(inputs, interrupt),
            Self::Reorder(parents) => decoder.reorder_rows(parents),
        }
    }
}

pub(super) struct Journal {
    pub calls: Vec<Call>,
    /// The interrupt of the last call that had one.
    pub interrupt: Interrupt,
}

impl Journal {
    pub fn count_rows(&self) -> usize {
        self.calls.iter().rev().find_map(Call::count_rows).unwrap_or_default()
    }

    /// Repeats the calls on `decoder`, which reproduces the rows and hidden states.
    pub fn replay(&self, decoder: &mut dyn EncoderDecoder) -> Result<()> {
        self.calls.iter().try_for_each(|call| call.run(decoder, &self.interrupt))
    }
}
