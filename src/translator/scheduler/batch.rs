//! Decodes the sentences of any number of messages in shared batches.

use super::encoder_cache::{CachingEncoderDecoder, EncoderOutputs};
use super::formatting::align_sentences;
use super::message::MessageState;
use crate::search::{self, EncoderDecoder};
use crate::sorting::CompactSort;
use crate::translator::pipeline::decode::DecodingRequest;
use crate::translator::pipeline::validate::restore_partial_output;
use crate::translator::translation::{Progress, TranslateError};
use crate::{Interrupt, TokenId};

/// The number of a message's uncommitted sentences that are considered for a batch.
const MAX_LOOKAHEAD_SENTENCES: usize = 64;
/// The number of pending sentences of all messages that are considered for a batch.
const MAX_CANDIDATE_SENTENCES: usize = 256;

pub type ProgressListener<'a> = Option<&'a mut dyn FnMut(Progress<'_>)>;

struct Batch {
    beam_size: usize,
    entries: Vec<BatchEntry>,
}

struct BatchEntry {
    message_index: usize,
    sentence_index: usize,
    request: DecodingRequest,
}

/// Decodes until all sentences of `messages` are committed. A batch's estimated KV cache size is
/// at most `max_cache_tokens`, unless the batch has a single request.
pub fn decode_messages(
    decoder: &mut dyn EncoderDecoder,
    encoder_outputs: &mut EncoderOutputs,
    mut messages: &mut [MessageState<'_>],
    max_cache_tokens: usize,
    interrupt: &Interrupt,
    mut listener: ProgressListener<'_>,
) -> Result<(), TranslateError> {
    let mut caching_decoder;
    // A source recurs as a multi-encoder's context, and once for each target language.
    let repeats_sources = messages.iter().any(|MessageState { parameters, .. }| {
        parameters.is_multi_encoder() || parameters.to != messages[0].parameters.to
    });
    let decoder: &mut dyn EncoderDecoder = if repeats_sources {
        caching_decoder = CachingEncoderDecoder::new(decoder, encoder_outputs);
        &mut caching_decoder
    } else {
        decoder
    };
    while !messages.is_empty() {
        if let Some(batch) = build_batch(messages, max_cache_tokens)? {
            decode_batch(decoder, messages, &batch, interrupt, &mut listener)?;
            for entry in &batch.entries {
                commit_and_notify(decoder, &mut messages[entry.message_index], &mut listener)?;
            }
        } else {
            // The next sentences are decoded already, or have no words to decode.
            for message in messages.iter_mut() {
                commit_and_notify(decoder, message, &mut listener)?;
            }
        }
        let complete_count = messages.iter().take_while(|message| message.is_complete()).count();
        messages = &mut messages[complete_count..];
    }
    Ok(())
}

/// Collects the first pending sentence, and those with the same beam size and the closest lengths.
/// Their rows finish at about the same step, so few steps run on a nearly empty batch.
fn build_batch(
    messages: &[MessageState<'_>],
    max_cache_tokens: usize,
) -> Result<Option<Batch>, TranslateError> {
    let pending = messages.iter().enumerate().flat_map(|(message_index, message)| {
        let uncommitted = message.committed_count()..message.sentences.len();
        let unblocked =
            uncommitted.take(MAX_LOOKAHEAD_SENTENCES).filter(|&index| !message.is_blocked(index));
        unblocked.filter_map(move |sentence_index| {
            let sentence = &message.sentences[sentence_index];
            let search = sentence.get_pending_strategies().first()?.search;
            let beam_size = search.get_beam_size(message.parameters.options);
            Some((beam_size, sentence.source.range.len(), message_index, sentence_index))
        })
    });
    let mut pending = Vec::from_iter(pending.take(MAX_CANDIDATE_SENTENCES));
    let Some(&(beam_size, first_length, ..)) = pending.first() else { return Ok(None) };
    pending.retain(|&(size, ..)| size == beam_size);
    pending.compact_sort_by_key(|&(_, length, ..)| length.abs_diff(first_length));

    let (mut entries, mut cache_tokens) = (Vec::new(), 0);
    'fill: for (.., message_index, sentence_index) in pending {
        for request in messages[message_index].build_requests(sentence_index)? {
            cache_tokens += request.estimate_cache_tokens(beam_size);
            if cache_tokens > max_cache_tokens && !entries.is_empty() {
                break 'fill;
            }
            entries.push(BatchEntry { message_index, sentence_index, request });
        }
    }
    Ok(Some(Batch { beam_size, entries }))
}

/// Runs the search, and passes each entry's hypotheses to its sentence.
fn decode_batch(
    decoder: &mut dyn EncoderDecoder,
    messages: &mut [MessageState<'_>],
    Batch { beam_size, entries }: &Batch,
    interrupt: &Interrupt,
    listener: &mut ProgressListener<'_>,
) -> Result<(), TranslateError> {
    let requests = Vec::from_iter(entries.iter().flat_map(|entry| &entry.request.parts).cloned());
    // Only the first request can belong to the sentence that follows the committed text.
    let mut report_tokens = |request_index: usize, tokens: &[TokenId]| {
        let BatchEntry { message_index, sentence_index, request } = &entries[0];
        let message = &messages[*message_index];
        let source = &message.sentences[*sentence_index].source;
        if let Some(listener) = listener
            && request_index == 0
            && *sentence_index == message.committed_count()
            && message.builder.allows_tentative(source)
            && let Some(text) = restore_partial_output(message.parameters, source, request, tokens)
        {
            listener(message.builder.get_progress(&text));
        }
    };
    let results = search::generate(decoder, &requests, *beam_size, interrupt, &mut report_tokens)?;

    let mut offset = 0;
    for BatchEntry { message_index, sentence_index, request } in entries {
        let message = &mut messages[*message_index];
        let request_results = &results[offset..][..request.parts.len()];
        message.sentences[*sentence_index].record_results(
            message.parameters,
            request,
            request_results,
        );
        offset += request.parts.len();
    }
    Ok(())
}

fn commit_and_notify(
    decoder: &mut dyn EncoderDecoder,
    message: &mut MessageState<'_>,
    listener: &mut ProgressListener<'_>,
) -> Result<(), TranslateError> {
    if message.commit_sentences() {
        align_sentences(decoder, message.parameters, &mut message.builder)?;
        if let Some(listener) = listener {
            message.builder.update_progress();
            listener(message.builder.get_progress(""));
        }
    }
    Ok(())
}
