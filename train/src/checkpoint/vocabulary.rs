//! Trains a byte-pair encoding (BPE) vocabulary.

use sidetalk::internal::tokenizer::WORD_START;
use tokenizers::Trainer;
use tokenizers::models::bpe::{BPE, BpeTrainer};

/// SentencePiece's limit, in characters.
const MAX_PIECE_LENGTH: usize = 16;

/// Returns about `vocabulary_size` pieces: every character of `texts` and of printable ASCII, then
/// the merges in rank order.
pub fn train_bpe<'a>(
    texts: impl Iterator<Item = &'a str> + Send,
    vocabulary_size: usize,
) -> tokenizers::Result<Vec<String>> {
    let mut trainer = BpeTrainer::builder()
        .vocab_size(vocabulary_size)
        .show_progress(false)
        .max_token_length(Some(MAX_PIECE_LENGTH))
        .initial_alphabet(('!'..='~').collect())
        .build();
    trainer.feed(texts, |text| Ok(text.split_whitespace().flat_map(pretokenize_word).collect()))?;
    let mut model = BPE::default();
    trainer.train(&mut model)?;
    let mut pieces: Vec<_> = model.get_vocab().into_iter().collect();
    pieces.sort_by_key(|&(_, id)| id);
    Ok(pieces.into_iter().map(|(piece, _)| piece).collect())
}

/// Splits `word` into runs of letters and single other characters; no piece crosses these
/// boundaries. Single digits make numbers easier to copy.
fn pretokenize_word(word: &str) -> Vec<String> {
    let characters: Vec<char> = word.chars().collect();
    let runs = characters.chunk_by(|left, right| left.is_alphabetic() && right.is_alphabetic());
    let mut pretokens = Vec::from_iter(runs.map(String::from_iter));
    pretokens[0].insert(0, WORD_START);
    pretokens
}
