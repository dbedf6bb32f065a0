//! The configurations with which a sentence can be decoded.

use crate::text::placeholders::PlaceholderMode;
use crate::translator::options::TranslationOptions;
use crate::translator::pipeline::segment::SourceSentence;

const WIDE_BEAM_SIZE: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DecodingStrategy {
    pub uses_context: bool,
    pub placeholders: PlaceholderMode,
    pub steering: Steering,
    pub search: SearchMode,
}

/// The strength of the bias towards the required register, in increasing order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Steering {
    #[default]
    None,
    /// A sentence in the required register is the nearest context.
    Primer,
    /// Also bans the other register's pronouns, and the formal verbs of previous hypotheses.
    Bans,
    /// Also doubles the bias towards the required register's pronouns.
    StrongBans,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SearchMode {
    /// Uses the beam size of the options.
    #[default]
    Default,
    /// Beam search that bans repeated n-grams.
    WideBeam,
    /// Contrastive decoding against an empty source, which reduces hallucination.
    SourceContrastive,
    /// Contrastive decoding against the source language as target, which reduces copying.
    LanguageContrastive,
    /// Contrastive decoding against a primer in the other register.
    RegisterContrastive,
    /// Splits at a clause boundary and decodes both halves, so that neither can be omitted.
    Bisected,
    /// Beam search that is wide enough for the requested alternatives.
    Alternatives,
}

impl DecodingStrategy {
    /// Returns the first strategies for `sentence`, which are decoded in one batch.
    pub fn list_initial(sentence: &SourceSentence, uses_context: bool) -> Vec<Self> {
        let modes = sentence.prepared.list_initial_modes().into_iter();
        modes.map(|placeholders| Self { uses_context, placeholders, ..Self::default() }).collect()
    }
}

impl SearchMode {
    pub fn get_beam_size(self, options: &TranslationOptions) -> usize {
        match self {
            Self::Default | Self::Bisected => options.beam,
            Self::WideBeam => options.beam.max(WIDE_BEAM_SIZE),
            Self::SourceContrastive | Self::LanguageContrastive | Self::RegisterContrastive => 1,
            Self::Alternatives => options.beam.max(WIDE_BEAM_SIZE).max(options.alternatives + 1),
        }
    }
}
