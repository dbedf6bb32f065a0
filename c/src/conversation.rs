//! The calls of a conversation.

use std::ffi::c_char;

use sidetalk_bindings::{BlockingCall, NativeConversation, RequestMode};

use crate::arguments::{
    Message, StringList, Text, create_argument_error, read_message, require_argument,
};
use crate::call::Call;
use crate::error::{ErrorSlot, Result};
use crate::strings::allocate_string;
use crate::translator::{Translator, get_translator};

/// The state of one chat, with bounded size.
pub struct Conversation(NativeConversation);

fn get_conversation(conversation: Option<&Conversation>) -> Result<&NativeConversation> {
    Ok(&require_argument(conversation, "conversation")?.0)
}

fn submit_request(
    conversation: Option<&Conversation>,
    mode: RequestMode,
    message: Option<&Message>,
    to: Text,
    options_json: Text,
) -> Result<Call> {
    let (conversation, message) = (get_conversation(conversation)?, read_message(message)?);
    let (to, options) = (to.read_required("to")?, options_json.parse_json("options_json")?);
    BlockingCall::submit_request(conversation, mode, message, to, options).map(Call)
}

/// Restores a conversation from `snapshot`, or creates an empty one if that is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_conversation_create(
    translator: Option<&Translator>,
    snapshot: Text,
    error: ErrorSlot,
) -> Option<Box<Conversation>> {
    error.create_handle(|| {
        let translator = get_translator(translator)?;
        Ok(Conversation(match snapshot.read_optional("snapshot")? {
            Some(snapshot) => translator.resume_conversation(snapshot)?,
            None => translator.create_conversation(),
        }))
    })
}

/// Queues the translation of `message` into each of `targets`, and stores the results. Pending
/// calls for a previous text with the same id fail with `SUPERSEDED`.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_conversation_submit_message(
    conversation: Option<&Conversation>,
    message: Option<&Message>,
    targets: StringList,
    options_json: Text,
    error: ErrorSlot,
) -> Option<Box<Call>> {
    error.create_handle(|| {
        let call = BlockingCall::submit_to_languages(
            get_conversation(conversation)?,
            read_message(message)?,
            targets.read_items("targets")?,
            options_json.parse_json("options_json")?,
        );
        call.map(Call)
    })
}

/// Like `sidetalk_conversation_submit_message` for one target language, with partial updates.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_conversation_submit_stream(
    conversation: Option<&Conversation>,
    message: Option<&Message>,
    to: Text,
    options_json: Text,
    error: ErrorSlot,
) -> Option<Box<Call>> {
    error.create_handle(|| {
        submit_request(conversation, RequestMode::Stream, message, to, options_json)
    })
}

/// Queues the translation of a message that is being typed, without storing it. It supersedes the
/// message's earlier previews.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_conversation_submit_preview(
    conversation: Option<&Conversation>,
    message: Option<&Message>,
    to: Text,
    options_json: Text,
    error: ErrorSlot,
) -> Option<Box<Call>> {
    error.create_handle(|| {
        submit_request(conversation, RequestMode::Preview, message, to, options_json)
    })
}

/// Stores `message` with an existing `translation`, without inference. `warnings` is the field of
/// that translation, or NULL.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_conversation_restore_message(
    conversation: Option<&Conversation>,
    message: Option<&Message>,
    to: Text,
    translation: Text,
    warnings: Text,
    error: ErrorSlot,
) -> bool {
    error.report_success(|| {
        let warnings = warnings.read_optional("warnings")?.unwrap_or_default();
        let warnings = serde_json::from_value(warnings.split_terminator(',').collect())
            .map_err(|cause| create_argument_error("warnings", format_args!("has an {cause}")))?;
        let language = get_conversation(conversation)?.restore_message(
            read_message(message)?,
            to.read_required("to")?,
            translation.read_required("translation")?,
            warnings,
        );
        language.map(drop)
    })
}

/// Removes a message and all state derived from it. Returns the number of removed turns, or -1 on
/// failure.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_conversation_delete_message(
    conversation: Option<&Conversation>,
    id: Text,
    error: ErrorSlot,
) -> i32 {
    let delete = || get_conversation(conversation)?.delete_message(id.read_required("id")?);
    error.capture_error(|| delete().map(Some)).unwrap_or(-1)
}

/// Like `sidetalk_conversation_delete_message`, for all messages of `speaker`.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_conversation_remove_speaker(
    conversation: Option<&Conversation>,
    speaker: Text,
    error: ErrorSlot,
) -> i32 {
    let remove =
        || get_conversation(conversation)?.remove_speaker(speaker.read_required("speaker")?);
    error.capture_error(|| remove().map(Some)).unwrap_or(-1)
}

/// Sets the glossary for later translations into `to`. `terms_json` is an object that maps source
/// terms to target terms, or NULL for none.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_conversation_set_glossary(
    conversation: Option<&Conversation>,
    to: Text,
    terms_json: Text,
    error: ErrorSlot,
) -> bool {
    error.report_success(|| {
        let terms = terms_json.parse_json("terms_json")?;
        get_conversation(conversation)?.set_glossary(to.read_required("to")?, terms)
    })
}

/// Sets the languages that detection prefers.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_conversation_set_languages(
    conversation: Option<&Conversation>,
    languages: StringList,
    error: ErrorSlot,
) -> bool {
    error.report_success(|| {
        get_conversation(conversation)?.set_languages(languages.read_items("languages")?)
    })
}

/// Serializes the conversation, including message text.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_conversation_create_snapshot(
    conversation: Option<&Conversation>,
    error: ErrorSlot,
) -> *mut c_char {
    error.capture_error(|| Ok(allocate_string(&get_conversation(conversation)?.create_snapshot()?)))
}

/// Frees a conversation. Its pending calls fail with `CLOSED`.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_conversation_free(conversation: Option<Box<Conversation>>) {
    conversation.inspect(|conversation| conversation.0.shut_down());
}
