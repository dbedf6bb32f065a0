//! The scheduler's entry point, which takes messages from preparation to their translations.

use super::batch::{ProgressListener, decode_messages};
use super::encoder_cache::EncoderOutputs;
use super::formatting::PlainMessage;
use super::message::MessageState;
use super::prepare::{PreparedMessage, collect_hints, prepare_message};
use crate::context::Policy;
use crate::search::EncoderDecoder;
use crate::text::markup::FormattedText;
use crate::translator::options::TranslationOptions;
use crate::translator::parameters::TranslationParameters;
use crate::translator::pipeline::segment::segment_message;
use crate::translator::pipeline::select_context::{ContextCandidates, History, MissingTranslation};
use crate::translator::translation::{TranslateError, Translation};
use crate::{Conversation, Language, Message, MessageId, Model, TokenId};

/// The lowest KV cache limit of a batch, in tokens: at most 30 MB on M2M100-418M.
const MIN_CACHE_TOKENS: usize = 300;
/// The KV cache limit per message, if that gives a higher total.
const CACHE_TOKENS_PER_MESSAGE: usize = 100;
/// The highest KV cache limit. A larger batch is not faster on a CPU.
const MAX_CACHE_TOKENS: usize = 128 * CACHE_TOKENS_PER_MESSAGE;

pub struct Response {
    pub translation: Translation,
    /// The encoder inputs whose outputs the conversation should cache, each with its turn.
    pub cache_keys: Vec<(MessageId, Vec<TokenId>)>,
}

/// Translates each message of `inputs` in its conversation into its target language, with
/// shared batches.
///
/// `encoder_outputs` supplies outputs in addition to the conversations' caches. On return it
/// contains those for the responses' `cache_keys`.
pub fn translate_messages(
    model: &Model,
    decoder: &mut dyn EncoderDecoder,
    encoder_outputs: &mut EncoderOutputs,
    inputs: &[(&Conversation, &Message, Language)],
    options: &TranslationOptions,
    listener: ProgressListener<'_>,
) -> Result<Vec<Response>, TranslateError> {
    let previous_outputs = std::mem::take(encoder_outputs);
    let (mut results, mut states) = (Vec::new(), Vec::new());
    let plain_messages = inputs.iter().map(|(_, message, _)| PlainMessage::new(message));
    let plain_messages = plain_messages.collect::<Result<Vec<_>, _>>()?;
    for (&(conversation, _, to), plain) in inputs.iter().zip(&plain_messages) {
        let message = &*plain.message;
        let view = conversation.view_history(message, options.context);
        let prepared = prepare_message(model, &view, message, to, options)?;
        let (parameters, segmented, warnings) = match prepared {
            PreparedMessage::NeedsDecoding(parameters, segmented, warnings) => {
                (parameters, segmented, warnings)
            }
            PreparedMessage::Complete(translation) => {
                results.push((Some(plain.restore_original(translation)), Vec::new()));
                continue;
            }
        };
        let candidates = ContextCandidates::new(parameters, &view, &segmented.sentences);
        let supplied = match candidates.find_missing_translation() {
            Some(missing) => {
                Some(missing).zip(translate_context_turn(parameters, decoder, missing)?)
            }
            None => None,
        };
        let hints = collect_hints(parameters, &view, message, &segmented.sentences);
        let history = candidates.select_history(supplied);
        let mut state = MessageState::new(parameters, &plain.formatting, segmented, hints, history);
        state.builder.add_warnings(warnings);

        let cache_keys = state.list_cache_keys(&message.id);
        for (id, tokens) in &cache_keys {
            let cached = conversation.get_encoder_output(id, model.id(), tokens);
            let value = encoder_outputs.0.entry(tokens.clone()).or_default();
            *value = cached.or(previous_outputs.get(tokens)).cloned().or(value.take());
        }
        results.push((None, cache_keys));
        states.push(state);
    }

    let max_cache_tokens =
        (CACHE_TOKENS_PER_MESSAGE * inputs.len()).clamp(MIN_CACHE_TOKENS, MAX_CACHE_TOKENS);
    decode_messages(
        decoder,
        encoder_outputs,
        &mut states,
        max_cache_tokens,
        &options.interrupt,
        listener,
    )?;

    let mut decoded = states.into_iter().map(MessageState::into_translation);
    let responses = results.into_iter().filter_map(|(translation, cache_keys)| {
        Some(Response { translation: translation.or_else(|| decoded.next())?, cache_keys })
    });
    Ok(responses.collect())
}

/// Translates a previous turn without context. Returns `None` if the result has warnings.
fn translate_context_turn(
    TranslationParameters { model, options, .. }: TranslationParameters<'_>,
    decoder: &mut dyn EncoderDecoder,
    MissingTranslation { text, from, to, .. }: MissingTranslation<'_>,
) -> Result<Option<String>, TranslateError> {
    let options = &TranslationOptions {
        context: Policy::None,
        alternatives: 0,
        alignment: false,
        ..options.clone()
    };
    let formatting = FormattedText::parse(text, &[], &[]);
    let message = Message::new("", "", formatting.plain_text());
    let segmented = segment_message(model.tokenizer(), &message, [from, to], None);
    let parameters = TranslationParameters::new(model, options, from, to);
    let mut states =
        [MessageState::new(parameters, &formatting, segmented, Vec::new(), History::default())];
    let outputs = &mut EncoderOutputs::default();
    decode_messages(decoder, outputs, &mut states, MIN_CACHE_TOKENS, &options.interrupt, None)?;
    let [Translation { text, warnings, .. }] = states.map(MessageState::into_translation);
    Ok(warnings.is_empty().then_some(text))
}
