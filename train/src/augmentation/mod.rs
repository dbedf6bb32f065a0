//! Data augmentation: synthetic dialogues, sentence splitting and noise.

mod bare_nouns;
mod derive;
mod noise;
mod pronouns;
mod split;
mod words;

pub use derive::Derivation;
pub use noise::NoiseConfig;
pub use split::SplitRule;
