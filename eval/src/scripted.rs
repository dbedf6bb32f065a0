//! A mock decoder whose output is computed by a closure.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use sidetalk::internal::context::encode_with_fallback;
use sidetalk::internal::search::{
    AttentionMatrix, BeamParent, Candidate, DecoderInput, EncodedSource, EncoderDecoder,
    EncoderOutput, SearchError, TopKRequests,
};
use sidetalk::internal::tokenizer::Tokenizer;
use sidetalk::{Interrupt, Model, TokenId, Translator};

/// The length of the decoder prompt: the start token and the target's language tag.
const START_TOKEN_COUNT: usize = 2;
/// The log-probability of a token that replaces a banned token of the script.
const FALLBACK_LOG_PROBABILITY: f32 = -20.0;

/// The recorded input of one decoded sequence.
#[derive(Clone, Debug)]
pub struct DecoderCall {
    /// The whole source, with its context.
    pub source: String,
    /// The tokens of `source`, including its special tokens.
    pub source_tokens: Vec<TokenId>,
    /// The forced target text.
    pub prefix: String,
    /// The index of its batch.
    pub batch: usize,
    /// The batch's positively biased tokens. Only the last call of a batch records them.
    pub favored_tokens: Vec<TokenId>,
}

#[derive(Clone, Default)]
struct Row {
    source_tokens: Vec<TokenId>,
    tokens: Vec<TokenId>,
    /// The length of the forced prefix, and the tokens to generate after it.
    scripted_output: Option<(usize, Vec<TokenId>)>,
}

/// A decoder that generates the text that its script returns for each [`DecoderCall`].
pub struct ScriptedDecoder {
    model: Model,
    script: Box<dyn Fn(&DecoderCall) -> String>,
    calls: CallLog,
    get_attended_fraction: Option<fn(&str) -> f32>,
    batch_count: usize,
    rows: Vec<Row>,
    /// The row of each state, and the row's length up to the state's input.
    states: Vec<(usize, usize)>,
}

/// The calls that a [`ScriptedDecoder`] has received, in order.
pub type CallLog = Arc<Mutex<Vec<DecoderCall>>>;

/// Returns a translator whose model output is `script`, and the log of its calls.
pub fn create_scripted_translator(
    model: &Model,
    script: impl Fn(&DecoderCall) -> String + 'static,
) -> (Translator<ScriptedDecoder>, CallLog) {
    let (decoder, calls) = create_scripted_decoder(model, script);
    (Translator::with_decoder(model, decoder), calls)
}

/// Returns a decoder whose output is `script`, and the log of its calls.
pub fn create_scripted_decoder(
    model: &Model,
    script: impl Fn(&DecoderCall) -> String + 'static,
) -> (ScriptedDecoder, CallLog) {
    let calls = CallLog::default();
    let decoder = ScriptedDecoder {
        model: model.clone(),
        script: Box::new(script),
        calls: calls.clone(),
        get_attended_fraction: None,
        batch_count: 0,
        rows: Vec::new(),
        states: Vec::new(),
    };
    (decoder, calls)
}

impl ScriptedDecoder {
    /// Adds attention that is uniform over the start of the source. `get_attended_fraction` maps the
    /// output to the fraction of the source's tokens that receive any.
    pub fn with_attention(self, get_attended_fraction: fn(&str) -> f32) -> Self {
        Self { get_attended_fraction: Some(get_attended_fraction), ..self }
    }
}

/// Tokenizes `text` without the characters that the vocabulary lacks, which no model can generate.
pub(crate) fn encode_known(tokenizer: &Tokenizer, text: &str) -> Vec<TokenId> {
    let mut tokens = encode_with_fallback(tokenizer, text);
    tokens.retain(|&token| token != TokenId::UNKNOWN);
    tokens
}

impl EncoderDecoder for ScriptedDecoder {
    fn encode(&mut self, sources: &[&[TokenId]], interrupt: &Interrupt) -> Result<(), SearchError> {
        let create_row =
            |source: &&[TokenId]| Row { source_tokens: source.to_vec(), ..Row::default() };
        self.rows = sources.iter().map(create_row).collect();
        self.batch_count += 1;
        Ok(interrupt.check()?)
    }

    /// A sentence's encoder output is its token ids.
    fn compute_encoder_output(
        &mut self,
        sentences: &[&[TokenId]],
        _: &Interrupt,
    ) -> Result<Vec<EncoderOutput>, SearchError> {
        Ok(sentences
            .iter()
            .map(|tokens| tokens.iter().map(|token| token.0 as f32).collect())
            .collect())
    }

    fn start_from_encoder_output(
        &mut self,
        sources: &[EncodedSource],
        interrupt: &Interrupt,
    ) -> Result<(), SearchError> {
        let concatenate_tokens = |source: &EncodedSource| {
            let values =
                source.context.iter().chain([&source.encoder_output]).flat_map(|output| &**output);
            Vec::from_iter(values.map(|&value| TokenId(value as u32)))
        };
        let sources = Vec::from_iter(sources.iter().map(concatenate_tokens));
        self.encode(&Vec::from_iter(sources.iter().map(Vec::as_slice)), interrupt)
    }

    fn decode_tokens(
        &mut self,
        inputs: &[DecoderInput],
        interrupt: &Interrupt,
    ) -> Result<(), SearchError> {
        self.states.clear();
        for &DecoderInput { row, token } in inputs {
            self.rows[row].tokens.push(token);
            self.states.push((row, self.rows[row].tokens.len()));
        }
        for row in self.rows.iter_mut().filter(|row| row.scripted_output.is_none()) {
            let prefix = self.model.tokenizer().decode(&row.tokens[START_TOKEN_COUNT..]);
            let call = DecoderCall {
                source: self.model.tokenizer().decode(&row.source_tokens),
                source_tokens: row.source_tokens.clone(),
                prefix,
                batch: self.batch_count - 1,
                favored_tokens: Vec::new(),
            };
            row.scripted_output = Some((
                row.tokens.len(),
                encode_known(self.model.tokenizer(), &(self.script)(&call)),
            ));
            self.calls.lock().unwrap().push(call);
        }
        Ok(interrupt.check()?)
    }

    /// Returns the scripted token or, if it is banned, the end token or a period.
    fn select_top_k(
        &mut self,
        requests: &TopKRequests,
        count: usize,
        candidates: &mut Vec<Candidate>,
    ) -> Result<(), SearchError> {
        candidates.clear();
        let period = self.model.tokenizer().get_token_id(".").unwrap();
        for (state, biases) in requests.iter() {
            let (row, length) = self.states[state];
            let favored_tokens =
                biases.iter().filter(|bias| bias.amount > 0.0).map(|bias| bias.token);
            self.calls.lock().unwrap().last_mut().unwrap().favored_tokens.extend(favored_tokens);
            let (prefix_length, tokens) = self.rows[row].scripted_output.as_mut().unwrap();
            // The first pass may end with a draft, which is not part of the prefix.
            *prefix_length = length.min(*prefix_length);
            let next = tokens.get(length - *prefix_length).copied().unwrap_or(TokenId::END);
            let is_allowed = |token: &TokenId| {
                !biases.iter().any(|bias| bias.token == *token && bias.amount.is_infinite())
            };
            let token = [next, TokenId::END, period]
                .into_iter()
                .find(is_allowed)
                .unwrap_or(TokenId::UNKNOWN);
            let is_scripted = token == next || next == TokenId::END;
            let log_probability = if is_scripted { -0.1 } else { FALLBACK_LOG_PROBABILITY };
            candidates.push(Candidate { token, log_probability, score: log_probability });
            let banned =
                Candidate { token: TokenId::PAD, log_probability: -99.0, score: f32::NEG_INFINITY };
            candidates.extend(std::iter::repeat_n(banned, count - 1));
        }
        Ok(())
    }

    fn score_tokens(&mut self, tokens: &[(usize, TokenId)]) -> Result<Vec<f32>, SearchError> {
        Ok(vec![-99.0; tokens.len()])
    }

    fn compute_attention(
        &mut self,
        row: usize,
        tokens: Range<usize>,
    ) -> Result<Vec<AttentionMatrix>, SearchError> {
        let Row { source_tokens, tokens: output, .. } = &self.rows[row];
        let source_length = source_tokens.len();
        let create_matrix = |get_fraction: fn(&str) -> f32| {
            let count = source_length as f32 * get_fraction(&self.model.tokenizer().decode(output));
            let weights =
                (0..source_length).map(|column| f32::from((column as f32) < count) / count);
            AttentionMatrix { source_length, weights: Vec::from_iter(weights).repeat(tokens.len()) }
        };
        Ok(Vec::from_iter(self.get_attended_fraction.map(create_matrix)))
    }

    fn reorder_rows(&mut self, parents: &[BeamParent]) -> Result<(), SearchError> {
        let copy_row = |&BeamParent { row, length }| {
            let mut row = self.rows[row].clone();
            row.tokens.truncate(length);
            row
        };
        self.rows = parents.iter().map(copy_row).collect();
        Ok(())
    }
}
