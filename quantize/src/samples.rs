//! Generates sentence pairs with the model itself, so that they cover all of its languages.

use sidetalk::internal::network::Stack;
use sidetalk::internal::search::{
    self, Constraints, DecoderInput, EncoderDecoder, Prompt, Request,
};
use sidetalk::{Interrupt, Language, Model, TokenId, Worker, WorkerOptions};

use crate::Result;
use crate::text::Sentence;

/// A source sentence and its `[from, to]` direction.
pub type DirectedSentence = (&'static str, [Language; 2]);

/// The number of sentences per inference batch.
pub const BATCH_SIZE: usize = 64;
/// Source sentences are truncated to this many pieces.
pub const MAX_PIECES: usize = 64;

/// A source prompt and its translation.
#[derive(Clone, Debug)]
pub struct Sample {
    pub from: Language,
    pub to: Language,
    pub prompt: Prompt,
    /// The maximum length of `target`.
    pub max_tokens: usize,
    pub target: Vec<TokenId>,
}

impl Sample {
    /// Creates a sample with an empty target.
    pub fn new(model: &Model, [from, to]: [Language; 2], text: &str) -> Result<Self> {
        let mut pieces = model.tokenizer().encode(text);
        pieces.truncate(MAX_PIECES);
        let prompt = model.build_prompt(from, to, &pieces)?;
        Ok(Self { from, to, prompt, max_tokens: 2 * pieces.len() + 8, target: Vec::new() })
    }

    /// Returns the input tokens of `stack`.
    pub fn build_input_tokens(&self, stack: Stack) -> Vec<TokenId> {
        match stack {
            Stack::Encoder => self.prompt.source.clone(),
            Stack::Decoder => [&self.prompt.start[..], &self.prompt.prefix, &self.target].concat(),
        }
    }

    /// The number of predictions: one per target token, and one for the token after the target.
    pub fn prediction_count(&self) -> usize {
        self.target.len() + 1
    }

    pub fn is_truncated(&self) -> bool {
        self.target.len() >= self.max_tokens
    }
}

/// A model and its CPU worker.
pub struct ModelRunner {
    /// The model.
    pub model: Model,
    /// The worker that runs `model`.
    pub worker: Worker,
}

impl ModelRunner {
    /// Creates a worker with as many threads as the rayon pool.
    pub fn new(model: Model) -> Result<Self> {
        let threads = Some(rayon::current_num_threads());
        let options = WorkerOptions { threads, ..WorkerOptions::default() };
        Ok(Self { worker: Worker::new(&model, &options)?, model })
    }

    /// Teacher-forces `target`, which leaves the worker with one hidden state per target token.
    pub fn force_decode(&mut self, source: &[TokenId], target: &[TokenId]) -> Result<()> {
        let inputs = Vec::from_iter(target.iter().map(|&token| DecoderInput { row: 0, token }));
        self.worker.encode(&[source], &Interrupt::default())?;
        Ok(self.worker.decode_tokens(&inputs, &Interrupt::default())?)
    }

    /// Creates an unconstrained request to translate `text`.
    pub fn build_request(&self, from: Language, to: Language, text: &str) -> Result<Request> {
        let prompt = self.model.build_prompt(from, to, &self.model.tokenizer().encode(text))?;
        Ok(Request { prompt, ..Request::default() })
    }

    /// Returns the tokens of the best hypothesis for each request.
    pub fn search_best(
        &mut self,
        requests: &[Request],
        beam_size: usize,
    ) -> Result<Vec<Vec<TokenId>>> {
        let (worker, interrupt, mut best) = (&mut self.worker, Interrupt::default(), Vec::new());
        for batch in requests.chunks(BATCH_SIZE) {
            let results = search::generate(worker, batch, beam_size, &interrupt, &mut |_, _| {})?;
            best.extend(results.into_iter().map(|mut hypotheses| hypotheses.swap_remove(0).tokens));
        }
        Ok(best)
    }

    /// Translates every source, cycling until there are `per_language` samples per language. Each
    /// finished translation is then back-translated.
    pub(crate) fn generate_round_trips(
        &mut self,
        sources: &[Sentence],
        per_language: usize,
    ) -> Result<Vec<Sample>> {
        let languages = &self.model.info().languages;
        let create_forward_sample = |(index, &(from, text)): (usize, &Sentence)| {
            let mut targets = (index..index + 2).map(|index| languages[index % languages.len()]);
            Sample::new(&self.model, [from, targets.find(|&to| to != from).unwrap_or(from)], text)
        };
        let sample_count = sources.len().max(per_language * languages.len());
        let sources = sources.iter().cycle().take(sample_count).enumerate();
        let mut samples = sources.map(create_forward_sample).collect::<Result<Vec<_>>>()?;
        self.complete_targets(&mut samples)?;
        let reverse_sample = |sample: &Sample| {
            let text = self.model.tokenizer().decode(&sample.target);
            let reversed = Sample::new(&self.model, [sample.to, sample.from], &text)?;
            Ok(Sample { max_tokens: sample.max_tokens, ..reversed })
        };
        let finished =
            samples.iter().filter(|sample| !sample.is_truncated() && !sample.target.is_empty());
        let mut back_translations = finished.map(reverse_sample).collect::<Result<Vec<_>>>()?;
        self.complete_targets(&mut back_translations)?;
        Ok([samples, back_translations].concat())
    }

    /// Returns the greedy translation of each of `samples`.
    pub(crate) fn translate_samples(&mut self, mut samples: Vec<Sample>) -> Result<Vec<String>> {
        self.complete_targets(&mut samples)?;
        Ok(samples.iter().map(|sample| self.model.tokenizer().decode(&sample.target)).collect())
    }

    /// Extends each sample's target by greedy search.
    pub(crate) fn complete_targets<'a>(
        &mut self,
        samples: impl IntoIterator<Item = &'a mut Sample>,
    ) -> Result<()> {
        let mut samples = Vec::from_iter(samples);
        samples.retain(|sample| !sample.is_truncated());
        samples.sort_by_key(|sample| sample.max_tokens);
        let requests = Vec::from_iter(samples.iter().map(|sample| {
            let prefix = [&sample.prompt.prefix[..], &sample.target].concat();
            // After a forced prefix, a sentence-level model would emit the end token immediately.
            let min_tokens = usize::from(!sample.prompt.prefix.is_empty());
            let max_tokens = sample.max_tokens - sample.target.len();
            let constraints = Constraints { min_tokens, max_tokens, ..Constraints::default() };
            let prompt = Prompt { prefix, ..sample.prompt.clone() };
            Request { prompt, constraints, ..Request::default() }
        }));
        for (sample, tokens) in samples.into_iter().zip(self.search_best(&requests, 1)?) {
            sample.target.extend(tokens);
        }
        Ok(())
    }
}
