//! Length limits and logit biases.

use std::num::NonZero;

use crate::TokenId;

/// The maximum target length after the language tag in M2M100's generation config.
pub const DEFAULT_MAX_TOKENS: usize = 198;

/// Returns the default `max_tokens` for a source of `source_token_count` tokens.
pub fn compute_length_limit(source_token_count: usize) -> usize {
    3 * source_token_count + 12
}

/// The constraints of one request. They are plain data, so a back end can apply them on a GPU.
#[derive(Clone, Debug, PartialEq)]
pub struct Constraints {
    /// The end token is banned until this many tokens have been generated after the prefix.
    pub min_tokens: usize,
    /// Maximum number of generated tokens after the prefix.
    pub max_tokens: usize,
    pub sequence_biases: Vec<SequenceBias>,
    pub phrase_biases: Vec<PhraseBias>,
    /// If set, no n-gram of this size may be generated twice.
    pub no_repeat_ngram_size: Option<NonZero<usize>>,
}

/// An offset that is added to a token's log-probability for ranking.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogitBias {
    pub token: TokenId,
    /// The offset. Negative infinity bans the token. Offsets for the same token are summed.
    pub amount: f32,
}

/// A bias that applies whenever the generated tokens end with `preceding_tokens`.
#[derive(Clone, Debug, PartialEq)]
pub struct SequenceBias {
    /// If empty, the bias applies at every step.
    pub preceding_tokens: Vec<TokenId>,
    /// Whether to skip the bias when `preceding_tokens` is the entire generated sequence.
    pub skip_at_sequence_start: bool,
    pub bias: LogitBias,
}

/// A soft constraint to generate a phrase once, at any position.
#[derive(Clone, Debug, PartialEq)]
pub struct PhraseBias {
    /// Token sequences, any one of which satisfies the constraint.
    pub alternatives: Vec<Vec<TokenId>>,
    /// The bias on an alternative's first token. It is doubled for the following tokens.
    pub bonus: f32,
}

impl Default for Constraints {
    fn default() -> Self {
        Self {
            min_tokens: 0,
            max_tokens: DEFAULT_MAX_TOKENS,
            sequence_biases: Vec::new(),
            phrase_biases: Vec::new(),
            no_repeat_ngram_size: None,
        }
    }
}

impl Constraints {
    /// Lists the biases on the token that follows `generated`.
    pub fn list_biases(&self, generated: &[TokenId]) -> impl Iterator<Item = LogitBias> {
        let end_ban = (generated.len() < self.min_tokens).then_some(LogitBias::ban(TokenId::END));
        let sequence_biases = self.sequence_biases.iter().filter_map(|sequence| {
            let is_at_start = generated.strip_suffix(&sequence.preceding_tokens[..])?.is_empty();
            (!(sequence.skip_at_sequence_start && is_at_start)).then_some(sequence.bias)
        });
        let phrase_biases = self.phrase_biases.iter().flat_map(|bias| bias.list_biases(generated));
        let ngrams =
            self.no_repeat_ngram_size.iter().flat_map(|size| generated.windows(size.get()));
        let repeat_bans = ngrams.filter_map(|ngram| {
            let (&last_token, prefix) = ngram.split_last()?;
            generated.ends_with(prefix).then_some(LogitBias::ban(last_token))
        });
        // M2M100 skips padding when it assigns positions, so a pad token must never be an input.
        let bans = repeat_bans.chain(end_ban).chain([LogitBias::ban(TokenId::PAD)]);
        sequence_biases.chain(phrase_biases).chain(bans)
    }
}

impl LogitBias {
    /// Returns the bias that prevents `token` from being selected.
    pub fn ban(token: TokenId) -> Self {
        Self { token, amount: f32::NEG_INFINITY }
    }
}

impl PhraseBias {
    fn list_biases(&self, generated: &[TokenId]) -> impl Iterator<Item = LogitBias> {
        let is_satisfied = self.alternatives.iter().any(|tokens| {
            (0..=generated.len()).any(|start| generated[start..].starts_with(tokens))
        });
        self.alternatives.iter().filter(move |_| !is_satisfied).filter_map(|tokens| {
            let index = (0..tokens.len()).rfind(|&index| generated.ends_with(&tokens[..index]))?;
            let amount = if index > 0 { 2.0 * self.bonus } else { self.bonus };
            Some(LogitBias { token: tokens[index], amount })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_biases(constraints: &Constraints, generated: &[u32]) -> Vec<(u32, f32)> {
        let generated: Vec<TokenId> = generated.iter().copied().map(TokenId).collect();
        let biases = constraints.list_biases(&generated).filter(|bias| bias.token != TokenId::PAD);
        biases.map(|bias| (bias.token.0, bias.amount)).collect()
    }

    #[test]
    fn phrase_is_boosted_until_generated() {
        let alternatives = vec![vec![TokenId(7), TokenId(8)], vec![TokenId(9)]];
        let phrase_biases = vec![PhraseBias { alternatives, bonus: 1.5 }];
        let constraints = Constraints { phrase_biases, ..Constraints::default() };
        assert_eq!(list_biases(&constraints, &[5]), [(7, 1.5), (9, 1.5)]);
        assert_eq!(list_biases(&constraints, &[5, 7]), [(8, 3.0), (9, 1.5)]);
        assert_eq!(list_biases(&constraints, &[7, 8, 7]), []);
    }

    #[test]
    fn repeated_ngram_is_banned() {
        let no_repeat_ngram_size = NonZero::new(3);
        let constraints = Constraints { no_repeat_ngram_size, ..Constraints::default() };
        assert_eq!(list_biases(&constraints, &[5, 6, 7, 5]), []);
        assert_eq!(list_biases(&constraints, &[5, 6, 7, 5, 6]), [(7, f32::NEG_INFINITY)]);
    }
}
