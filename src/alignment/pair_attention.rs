//! Combines the cross-attention of both translation directions into a word alignment.

use std::iter::zip;
use std::ops::Range;

use super::tokenized_text::TokenizedText;
use super::word_alignment::{WordAlignment, find_max_index};
use crate::search::{
    AttentionMatrix, EncoderDecoder, MAX_SEQUENCE_TOKENS, SearchResult, compute_forced_attention,
    count_fitting_sequences,
};
use crate::{Interrupt, Language, Model};

/// Maximum number of target tokens in one decoder pass. It bounds the key-value cache.
const MAX_GROUP_TOKENS: usize = 512;
/// A prompt adds a language tag, and a start or end token, to each text.
const MAX_TEXT_TOKENS: usize = MAX_SEQUENCE_TOKENS - 2;
/// The factor on the score of two words with the same spelling, such as names and numbers.
const IDENTICAL_WORD_FACTOR: f32 = 30.0;
/// A lower bound on each score, so that no row or column sums to 0.
const MIN_SCORE: f32 = 1e-12;

/// The attention between the words of a pair, for each alignment layer.
pub struct PairAttention<'a> {
    texts: [TokenizedText<'a>; 2],
    /// From the target's words to the source's, and from the source's words to the target's.
    directions: [Vec<AttentionMatrix>; 2],
}

/// Aligns the words of each `(source, target)` in `pairs`. See [`compute_pair_attention`].
pub fn align_words(
    model: &Model,
    decoder: &mut dyn EncoderDecoder,
    pairs: &[(&str, &str)],
    from: Language,
    to: Language,
    interrupt: &Interrupt,
) -> SearchResult<Vec<Option<WordAlignment>>> {
    let attention = compute_pair_attention(model, decoder, pairs, [from, to], interrupt)?;
    Ok(attention.into_iter().map(|pair| Some(pair?.into_alignment())).collect())
}

/// Teacher-forces each `(source, target)` of `pairs` in both directions, which ends the decoder's
/// batch. A result is `None` if a text has no words or too many tokens, if `model` lacks one of the
/// languages, or if `decoder` has no attention.
pub fn compute_pair_attention<'a>(
    model: &Model,
    decoder: &mut dyn EncoderDecoder,
    pairs: &[(&'a str, &'a str)],
    [from, to]: [Language; 2],
    interrupt: &Interrupt,
) -> SearchResult<Vec<Option<PairAttention<'a>>>> {
    let texts = Vec::from_iter(pairs.iter().map(|&(source, target)| {
        [source, target].map(|text| TokenizedText::new(model.tokenizer(), text))
    }));
    let (mut pair_indices, mut sequences) = (Vec::new(), Vec::new());
    for (index, pair @ [source, target]) in texts.iter().enumerate() {
        if pair.iter().all(|text| !text.words.is_empty() && text.tokens.len() <= MAX_TEXT_TOKENS)
            && let Ok(forward) = model.build_prompt(from, to, &source.tokens)
            && let Ok(backward) = model.build_prompt(to, from, &target.tokens)
        {
            pair_indices.push(index);
            sequences.extend([(forward, &target.tokens[..]), (backward, &source.tokens[..])]);
        }
    }
    let mut attention = Vec::new();
    while attention.len() < sequences.len() {
        let remaining = &sequences[attention.len()..];
        let lengths = remaining.iter().map(|(_, target)| target.len());
        let group = &remaining[..count_fitting_sequences(lengths, MAX_GROUP_TOKENS)];
        attention.extend(compute_forced_attention(decoder, group, interrupt)?);
    }

    let first_column = model.info().prompt_layout.get_text_offset();
    let merge_layers = |layers: &[AttentionMatrix], source: &_, target: &_| {
        Vec::from_iter(layers.iter().map(|layer| merge_tokens(layer, first_column, source, target)))
    };
    let mut results = zip(pair_indices, attention.as_chunks().0).peekable();
    let build_pair = |(index, texts): (usize, [TokenizedText<'a>; 2])| {
        let (_, [forward, backward]) = results.next_if(|result| result.0 == index)?;
        let [source, target] = &texts;
        let directions =
            [merge_layers(forward, source, target), merge_layers(backward, target, source)];
        Some(PairAttention { texts, directions }).filter(|_| !forward.is_empty())
    };
    Ok(texts.into_iter().enumerate().map(build_pair).collect())
}

/// Sums `attention` over each source word's tokens, and averages it over each target word's. This
/// omits the tags, the end token and punctuation, which absorb attention that has no lexical target.
fn merge_tokens(
    attention: &AttentionMatrix,
    first_column: usize,
    source: &TokenizedText,
    target: &TokenizedText,
) -> AttentionMatrix {
    let rows = Vec::from_iter(attention.iter_rows().map(|row| &row[first_column..]));
    let mut weights = Vec::new();
    for target_tokens in &target.word_tokens {
        weights.extend(source.word_tokens.iter().map(|source_tokens| {
            let block =
                rows[target_tokens.clone()].iter().flat_map(|row| &row[source_tokens.clone()]);
            block.sum::<f32>() / target_tokens.len().max(1) as f32
        }));
    }
    AttentionMatrix { source_length: source.words.len(), weights }
}

impl PairAttention<'_> {
    /// Counts the word pairs that attend most to each other in `layers`, a range of the alignment
    /// layers. Pairs within one word of the diagonal do not count, since position alone finds them.
    pub fn count_mutual_links(&self, layers: Range<usize>) -> usize {
        let [forward, backward] = self.directions.each_ref().map(|direction| {
            let mean = direction.get(layers.clone()).and_then(AttentionMatrix::compute_mean);
            let rows = mean.iter().flat_map(AttentionMatrix::iter_rows);
            Vec::from_iter(rows.map(|row| find_max_index(row.iter().copied())))
        });
        let length_ratio = backward.len() as f32 / forward.len() as f32;
        let is_counted = |&(source, &target): &(usize, &usize)| {
            let diagonal_distance = (target as f32 + 0.5) * length_ratio - (source as f32 + 0.5);
            forward[target] == source && diagonal_distance.abs() > 1.0
        };
        backward.iter().enumerate().filter(is_counted).count()
    }

    /// Multiplies the two directions. Normalizing each source word's scores first makes the target
    /// words compete for it.
    fn into_alignment(self) -> WordAlignment {
        let [forward, backward] = self.directions.each_ref().map(|direction| {
            AttentionMatrix::compute_mean(direction).map(|mean| mean.weights).unwrap_or_default()
        });
        let [sources, targets] = self.texts.each_ref().map(TokenizedText::list_lowercase_words);
        let mut scores = vec![vec![0.0; sources.len()]; targets.len()];
        for (source, source_word) in sources.iter().enumerate() {
            let column = Vec::from_iter(targets.iter().enumerate().map(|(target, target_word)| {
                let product = forward[target * sources.len() + source]
                    * backward[source * targets.len() + target];
                let factor = if source_word == target_word { IDENTICAL_WORD_FACTOR } else { 1.0 };
                factor * product.max(MIN_SCORE)
            }));
            zip(&mut scores, normalize_scores(column)).for_each(|(row, score)| row[source] = score);
        }
        let [source_words, target_words] = self.texts.map(|text| text.words);
        let scores = scores.into_iter().map(normalize_scores).collect();
        WordAlignment { source_words, target_words, scores }
    }
}

fn normalize_scores(scores: Vec<f32>) -> Vec<f32> {
    let sum: f32 = scores.iter().sum();
    scores.into_iter().map(|score| score / sum).collect()
}
