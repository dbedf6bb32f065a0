//! Word probabilities under a pretrained language model, with and without context.

use std::iter::zip;
use std::ops::Range;
use std::path::Path;

use candle_core::Device;
use sidetalk_eval::{ReadError, parse_json, read_text};
use tokenizers::{Encoding, Tokenizer};

use super::transformer::{Architecture, Config, Query, Transformer};
use crate::error::{Result, TrainError};

/// The files that are read from a model directory.
pub(super) const MODEL_FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];

/// A sentence to score.
#[derive(Clone, Debug)]
pub struct ScoringInput<'a> {
    /// The previous sentences, oldest first.
    pub context: Vec<&'a str>,
    pub sentence: &'a str,
    /// The byte ranges of the words to score, in order.
    pub words: Vec<Range<usize>>,
}

/// A causal (GPT-2) or masked (XLM-RoBERTa) language model.
pub struct LanguageModel {
    transformer: Transformer,
    tokenizer: Tokenizer,
    config: Config,
    /// The `<mask>` token, for XLM-RoBERTa only.
    mask_token: Option<u32>,
}

impl LanguageModel {
    /// Loads `config.json`, `tokenizer.json` and `model.safetensors` from the directory `path`.
    pub fn open(path: &Path, device: &Device) -> Result<Self> {
        let [config_path, tokenizer_path, weights_path] = MODEL_FILES.map(|name| path.join(name));
        let config: Config = parse_json(&config_path, 1, &read_text(&config_path)?)?;
        let wrap_error = |cause: tokenizers::Error| ReadError::new(&tokenizer_path, cause);
        let mut tokenizer = Tokenizer::from_file(&tokenizer_path).map_err(wrap_error)?;
        tokenizer.with_padding(None).with_truncation(None).map_err(wrap_error)?;
        // Text that spells a special token is tokenized as ordinary text.
        tokenizer.set_encode_special_tokens(true);
        let is_masked = config.architecture == Architecture::XlmRoberta;
        let mask_token = tokenizer.token_to_id("<mask>").filter(|_| is_masked);
        if is_masked && mask_token.is_none() {
            return Err(wrap_error("missing the token <mask>".into()).into());
        }
        let transformer = Transformer::load(&weights_path, config, device)
            .map_err(|cause| ReadError::new(&weights_path, cause))?;
        Ok(Self { transformer, tokenizer, config, mask_token })
    }

    /// Returns the gain of each word of each input: the largest increase that the context causes in
    /// the probability of one of its tokens. Words beyond the maximum input length get 0.
    pub fn compute_gains(&self, inputs: &[ScoringInput]) -> Result<Vec<Vec<f32>>> {
        let (mut queries, mut token_ranges) = (Vec::new(), Vec::new());
        for input in inputs {
            let sentence = self.encode_text(input.sentence)?;
            let max_length = self.transformer.max_input_length() - 2;
            let length = if input.context.is_empty() { 0 } else { sentence.len().min(max_length) };
            let (tokens, offsets) =
                (&sentence.get_ids()[..length], &sentence.get_offsets()[..length]);
            let words = Vec::from_iter(input.words.iter().map(|word| {
                let first = offsets.partition_point(|&(_, end)| end <= word.start);
                first..offsets.partition_point(|&(start, _)| start < word.end).max(first)
            }));
            let context = self.encode_context(&input.context)?;
            let context = &context[context.len().saturating_sub(max_length - length)..];
            let groups = merge_token_ranges(&words);
            for context in [context, &[]] {
                queries.extend(self.build_queries(context, tokens, &groups));
            }
            token_ranges.push((words, groups));
        }

        let mut probabilities = self.transformer.compute_probabilities(&queries)?.into_iter();
        let gains = token_ranges.into_iter().map(|(words, groups)| {
            let tokens = Vec::from_iter(groups.into_iter().flatten());
            let [with_context, without_context] =
                [(); 2].map(|()| Vec::from_iter(probabilities.by_ref().take(tokens.len())));
            let compute_gain = |word: Range<usize>| {
                let first = tokens.partition_point(|&token| token < word.start);
                let pairs = zip(&with_context[first..], &without_context[first..]).take(word.len());
                pairs.map(|(with, without)| with - without).reduce(f32::max).unwrap_or(0.0)
            };
            words.into_iter().map(compute_gain).collect()
        });
        Ok(gains.collect())
    }

    fn encode_text(&self, text: &str) -> Result<Encoding> {
        let wrap_error = |cause| TrainError::Tokenizer { key: "mask.models", cause };
        self.tokenizer.encode(text, false).map_err(wrap_error)
    }

    /// Encodes each sentence separately, so that its tokens do not depend on the context.
    fn encode_context(&self, sentences: &[&str]) -> Result<Vec<u32>> {
        // GPT-2 expects a word without a leading space only at the start of a paragraph.
        let separators: &[&str] = if self.mask_token.is_none() { &["\n", "\n"] } else { &[] };
        let mut tokens = Vec::new();
        for text in sentences.iter().flat_map(|sentence| [sentence].into_iter().chain(separators)) {
            tokens.extend(self.encode_text(text)?.get_ids());
        }
        Ok(tokens)
    }

    /// Builds the queries for the probability of each token in `groups`, in order.
    fn build_queries(
        &self,
        context: &[u32],
        tokens: &[u32],
        groups: &[Range<usize>],
    ) -> Vec<Query> {
        let (start, end) = (self.config.bos_token_id, self.config.eos_token_id);
        let first = 1 + context.len();
        let Some(mask_token) = self.mask_token else {
            let targets = groups.iter().cloned().flatten();
            let targets = Vec::from_iter(targets.map(|index| (first + index - 1, tokens[index])));
            let tokens = [&[start], context, tokens].concat();
            return Vec::from_iter((!targets.is_empty()).then_some(Query { tokens, targets }));
        };
        Vec::from_iter(groups.iter().map(|group| {
            let targets = group.clone().map(|index| (first + index, tokens[index])).collect();
            let mut tokens = [&[start], context, tokens, &[end]].concat();
            tokens[first..][group.clone()].fill(mask_token);
            Query { tokens, targets }
        }))
    }
}

/// Merges the token ranges of words that share a token. Each resulting group is masked as a whole.
fn merge_token_ranges(words: &[Range<usize>]) -> Vec<Range<usize>> {
    let mut groups: Vec<Range<usize>> = Vec::new();
    for word in words.iter().filter(|word| !word.is_empty()) {
        match groups.last_mut() {
            Some(group) if word.start < group.end => group.end = word.end,
            _ => groups.push(word.clone()),
        }
    }
    groups
}
