//! The public [`Translator`] type.

use std::iter::zip;
use std::mem::take;

use super::options::TranslationOptions;
use super::scheduler::{EncoderOutputs, ProgressListener, Response, translate_messages};
use super::translation::{Progress, Status, TranslateError, Translation};
use crate::conversation::StoredTranslation;
use crate::search::{self, Constraints, DEFAULT_MAX_TOKENS, DraftSource, EncoderDecoder, Request};
use crate::{Conversation, Language, Message, Model, Worker, WorkerError, WorkerOptions};

/// Translates messages, one call at a time.
///
/// It owns threads and working memory, but no conversation state. For parallel translation, create
/// one for each thread from the same [`Model`].
#[derive(Debug)]
pub struct Translator<D = Worker> {
    model: Model,
    decoder: D,
    /// A preview cannot cache a multi-encoder's outputs in its conversation, so they are kept here
    /// until the next call.
    preview_outputs: EncoderOutputs,
}

impl Translator {
    /// Creates a translator that runs on the CPU with the default thread count.
    pub fn new(model: &Model) -> Result<Self, WorkerError> {
        Ok(Self::with_decoder(model, Worker::new(model, &WorkerOptions::default())?))
    }

    /// Returns the worker that runs the model.
    pub fn worker_mut(&mut self) -> &mut Worker {
        &mut self.decoder
    }

    /// Frees the working memory, which contains data derived from the last messages. Call it under
    /// memory pressure and after a deletion.
    pub fn release_memory(&mut self) {
        self.preview_outputs = EncoderOutputs::default();
        self.decoder.release_memory();
    }
}

impl<D: EncoderDecoder> Translator<D> {
    /// Creates a translator that uses `decoder`, usually a [`Worker`], which must run `model`.
    pub fn with_decoder(model: &Model, decoder: D) -> Self {
        Self { model: model.clone(), decoder, preview_outputs: EncoderOutputs::default() }
    }

    /// Returns the model.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Translates `message` into `to`, and stores the message and the result in `conversation`.
    ///
    /// A message with a stored id and new text is an edit. After an error, `conversation` is
    /// unchanged.
    pub fn translate(
        &mut self,
        conversation: &mut Conversation,
        message: &Message,
        to: Language,
        options: &TranslationOptions,
    ) -> Result<Translation, TranslateError> {
        Ok(self.translate_each(&mut [(conversation, message)], to, options)?.remove(0))
    }

    /// Like [`translate`](Self::translate), with one result for each of `targets`. The source is
    /// encoded once, and the targets are decoded in one batch.
    pub fn translate_to_languages(
        &mut self,
        conversation: &mut Conversation,
        message: &Message,
        targets: &[Language],
        options: &TranslationOptions,
    ) -> Result<Vec<Translation>, TranslateError> {
        self.translate_and_record(&mut [(conversation, message)], targets, options, None)
    }

    /// Like [`translate`](Self::translate), but calls `on_progress` after each decoding step.
    pub fn stream(
        &mut self,
        conversation: &mut Conversation,
        message: &Message,
        to: Language,
        options: &TranslationOptions,
        mut on_progress: impl FnMut(Progress<'_>),
    ) -> Result<Translation, TranslateError> {
        let turns = &mut [(conversation, message)];
        Ok(self.translate_and_record(turns, &[to], options, Some(&mut on_progress))?.remove(0))
    }

    /// Translates a message that is still being typed, without storing it. Pass the last preview's
    /// text as [`Message::draft`].
    pub fn preview(
        &mut self,
        conversation: &Conversation,
        message: &Message,
        to: Language,
        options: &TranslationOptions,
    ) -> Result<Translation, TranslateError> {
        let Self { model, decoder, preview_outputs } = self;
        let inputs = &[(conversation, message, to)];
        let mut responses = run_on_unmodified_model(model, || {
            translate_messages(model, decoder, preview_outputs, inputs, options, None)
        })?;
        Ok(responses.remove(0).translation)
    }

    /// Translates one `text` without a conversation. The language is detected if `from` is `None`.
    pub fn translate_text(
        &mut self,
        text: &str,
        from: Option<Language>,
        to: Language,
        options: &TranslationOptions,
    ) -> Result<Translation, TranslateError> {
        Ok(self.translate_batch(&[text], from, &[to], options)?.remove(0).remove(0))
    }

    /// Translates independent `texts` in one batch, with the same processing as chat messages.
    /// Memory use grows with their number, so pass a few dozen at a time.
    pub fn translate_texts(
        &mut self,
        texts: &[&str],
        from: Language,
        to: Language,
        options: &TranslationOptions,
    ) -> Result<Vec<Translation>, TranslateError> {
        let translations = self.translate_batch(texts, Some(from), &[to], options)?;
        Ok(translations.into_iter().flatten().collect())
    }

    /// Like [`translate_texts`](Self::translate_texts), with one result for each of `targets` per
    /// text. Each text is encoded once, and its language is detected if `from` is `None`.
    pub fn translate_batch(
        &mut self,
        texts: &[&str],
        from: Option<Language>,
        targets: &[Language],
        options: &TranslationOptions,
    ) -> Result<Vec<Vec<Translation>>, TranslateError> {
        let create_message = |text: &&str| Message { from, ..Message::new("", "", *text) };
        let (messages, conversation) =
            (Vec::from_iter(texts.iter().map(create_message)), Conversation::new());
        let turns = messages.iter().map(|message| (&conversation, message));
        let (responses, _) = self.translate_turns(turns, targets, options, None)?;
        let mut translations = responses.into_iter().map(|response| response.translation);
        Ok(texts.iter().map(|_| translations.by_ref().take(targets.len()).collect()).collect())
    }

    /// Translates one message for each of several conversations in one batch. The results equal
    /// those of [`translate`](Self::translate). After an error, all conversations are unchanged.
    pub fn translate_each(
        &mut self,
        turns: &mut [(&mut Conversation, &Message)],
        to: Language,
        options: &TranslationOptions,
    ) -> Result<Vec<Translation>, TranslateError> {
        self.translate_and_record(turns, &[to], options, None)
    }

    /// Runs only the model on each of `texts`, as transformers does, without segmentation, span
    /// protection or checks. Uses only `beam`, `min_tokens`, `max_tokens` and `interrupt`.
    pub fn translate_raw(
        &mut self,
        texts: &[&str],
        from: Language,
        to: Language,
        options: &TranslationOptions,
    ) -> Result<Vec<String>, TranslateError> {
        options.validate()?;
        let TranslationOptions { beam, min_tokens, ref interrupt, .. } = *options;
        let (tokenizer, max_tokens) =
            (self.model.tokenizer(), options.resolve_max_tokens(DEFAULT_MAX_TOKENS));
        let build_request = |text: &&str| {
            let tokens = tokenizer.encode(text);
            let prompt = self.model.build_prompt(from, to, &tokens)?;
            let draft_sources = DraftSource::list_in_text(tokenizer, &tokens);
            let constraints = Constraints { min_tokens, max_tokens, ..Constraints::default() };
            Ok(Request { prompt, constraints, draft_sources, ..Request::default() })
        };
        run_on_unmodified_model(&self.model, || {
            let requests =
                texts.iter().map(build_request).collect::<Result<Vec<_>, TranslateError>>()?;
            let results =
                search::generate(&mut self.decoder, &requests, beam, interrupt, &mut |_, _| {})?;
            Ok(results.iter().map(|hypotheses| tokenizer.decode(&hypotheses[0].tokens)).collect())
        })
    }

    /// Returns a response for each of `targets` per turn, and the encoder outputs to cache.
    fn translate_turns<'a>(
        &mut self,
        turns: impl Iterator<Item = (&'a Conversation, &'a Message)>,
        targets: &[Language],
        options: &TranslationOptions,
        listener: ProgressListener<'_>,
    ) -> Result<(Vec<Response>, EncoderOutputs), TranslateError> {
        let Self { model, decoder, preview_outputs } = self;
        let inputs = Vec::from_iter(turns.flat_map(|(conversation, message)| {
            targets.iter().map(move |&to| (conversation, message, to))
        }));
        let mut outputs = take(preview_outputs);
        let responses = run_on_unmodified_model(model, || {
            translate_messages(model, decoder, &mut outputs, &inputs, options, listener)
        })?;
        Ok((responses, outputs))
    }

    fn translate_and_record(
        &mut self,
        turns: &mut [(&mut Conversation, &Message)],
        targets: &[Language],
        options: &TranslationOptions,
        listener: ProgressListener<'_>,
    ) -> Result<Vec<Translation>, TranslateError> {
        let inputs = turns.iter().map(|(conversation, message)| (&**conversation, *message));
        let (responses, outputs) = self.translate_turns(inputs, targets, options, listener)?;
        for ((conversation, message), responses) in
            zip(turns, responses.chunks(targets.len().max(1)))
        {
            let is_recordable = |it: &&Response| it.translation.status != Status::NeedsLanguage;
            if !responses.iter().any(|response| is_recordable(&response)) {
                // If the message is an edit, its previous text must still be removed.
                conversation.delete(&message.id);
            }
            for Response { translation, cache_keys } in responses.iter().filter(is_recordable) {
                record_translation(conversation, message, translation.clone());
                for (id, tokens) in cache_keys {
                    if let Some(output) = outputs.get(tokens) {
                        conversation.cache_encoder_output(id, self.model.id(), tokens, output);
                    }
                }
            }
        }
        Ok(responses.into_iter().map(|response| response.translation).collect())
    }
}

/// Checks the file before `operation`, which would fault on a truncated mapping, and afterwards,
/// because a concurrent write would corrupt the result.
fn run_on_unmodified_model<T>(
    model: &Model,
    operation: impl FnOnce() -> Result<T, TranslateError>,
) -> Result<T, TranslateError> {
    let result = (!model.is_file_modified()).then(operation);
    result.filter(|_| !model.is_file_modified()).unwrap_or(Err(TranslateError::ModelChanged))
}

fn record_translation(
    conversation: &mut Conversation,
    message: &Message,
    translation: Translation,
) {
    let Translation { text, from, to, warnings, context, confidence, .. } = translation;
    let stored = StoredTranslation { text, warnings, context, confidence: Some(confidence) };
    conversation.record_message(message, from, to, stored);
}
