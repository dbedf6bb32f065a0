//! Word alignment between a sentence and its translation, from the model's cross-attention.

mod pair_attention;
mod tokenized_text;
mod word_alignment;

pub use pair_attention::{PairAttention, align_words, compute_pair_attention};
pub use word_alignment::WordAlignment;
