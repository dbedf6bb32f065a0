//! Opening a model, and the calls that need no conversation.

use std::ffi::c_char;
use std::ptr;

use sidetalk::Integrity;
use sidetalk_bindings::{BlockingCall, NativeTranslator, Options};

use crate::arguments::{StringList, Text, create_argument_error, require_argument};
use crate::call::Call;
use crate::error::{ErrorSlot, Result};
use crate::strings::{allocate_string, format_json};
use crate::update::Update;

/// A model and the threads that run it. An app needs one, for all of its conversations.
pub struct Translator(NativeTranslator);

pub fn get_translator(translator: Option<&Translator>) -> Result<&NativeTranslator> {
    Ok(&require_argument(translator, "translator")?.0)
}

/// Returns the library's version, as a static string.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_get_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Sets the directory in which this process records verified model files. Android apps should pass
/// their cache directory.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_set_cache_directory(path: Text, error: ErrorSlot) -> bool {
    error.report_success(|| path.read_required("path").map(sidetalk::set_cache_directory))
}

/// Hashes the model file at `path`, even if it was verified before, and returns whether it is
/// intact. A file of format 1 has no checksum, so the result is false without an error.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_verify_model(path: Text, error: ErrorSlot) -> bool {
    error.capture_error(|| {
        Ok(sidetalk_bindings::verify_model(path.read_required("path")?)? == Integrity::Intact)
    })
}

/// Memory-maps the model file at `path`, and verifies it on first use.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_translator_open(
    path: Text,
    options_json: Text,
    error: ErrorSlot,
) -> Option<Box<Translator>> {
    error.create_handle(|| {
        let options = options_json.parse_json("options_json")?;
        NativeTranslator::from_path(path.read_required("path")?, options).map(Translator)
    })
}

/// Like `sidetalk_translator_open`, for a range of an open file, such as an APK. `offset` must be a
/// multiple of 4. The caller may close `descriptor` afterwards. It is unavailable on Windows.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_translator_open_descriptor(
    descriptor: i32,
    offset: i64,
    length: i64,
    options_json: Text,
    error: ErrorSlot,
) -> Option<Box<Translator>> {
    error.create_handle(|| {
        let options = options_json.parse_json("options_json")?;
        NativeTranslator::from_descriptor(descriptor, offset, length, options).map(Translator)
    })
}

/// Loads the embedded English-German model. A build without the feature `starter` lacks it.
#[cfg(feature = "starter")]
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_translator_open_starter(
    options_json: Text,
    error: ErrorSlot,
) -> Option<Box<Translator>> {
    error.create_handle(|| {
        NativeTranslator::from_starter(options_json.parse_json("options_json")?).map(Translator)
    })
}

/// Returns a JSON object with the model's `name`, `licence`, `card`, `languages` and `precision`,
/// and the `kernels` and `threads` in use.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_translator_get_info(
    translator: Option<&Translator>,
    error: ErrorSlot,
) -> *mut c_char {
    error.capture_error(|| {
        Ok(allocate_string(&format_json(&get_translator(translator)?.get_info())?))
    })
}

/// Returns the language of `text`, or NULL without an error if it is unknown or the model lacks it.
/// Prefers the `likely` languages.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_translator_detect_language(
    translator: Option<&Translator>,
    text: Text,
    likely: StringList,
    error: ErrorSlot,
) -> *mut c_char {
    error.capture_error(|| {
        let (text, likely) = (text.read_required("text")?, likely.read_items("likely")?);
        let language = get_translator(translator)?.detect_language(text, likely)?;
        Ok(language.as_deref().map_or(ptr::null_mut(), allocate_string))
    })
}

/// Translates one text, and blocks until the result, which has one translation, is ready. The
/// language is detected if `from` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_translate(
    translator: Option<&Translator>,
    text: Text,
    from: Text,
    to: Text,
    error: ErrorSlot,
) -> *mut Update {
    error.capture_error(|| {
        let call = BlockingCall::submit_texts(
            get_translator(translator)?,
            vec![text.read_required("text")?],
            from.read_optional("from")?,
            vec![to.read_required("to")?],
            Options::default(),
        );
        Call(call?).wait_for_update(-1)
    })
}

/// Queues the translation of independent `texts` into each of `targets`. Each text is encoded once,
/// and its language is detected if `from` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_translator_submit_texts(
    translator: Option<&Translator>,
    texts: StringList,
    from: Text,
    targets: StringList,
    options_json: Text,
    error: ErrorSlot,
) -> Option<Box<Call>> {
    error.create_handle(|| {
        let call = BlockingCall::submit_texts(
            get_translator(translator)?,
            texts.read_items("texts")?,
            from.read_optional("from")?,
            targets.read_items("targets")?,
            options_json.parse_json("options_json")?,
        );
        call.map(Call)
    })
}

/// Queues a benchmark that runs `workload` (message, context, beam or bulk) once, and then
/// `run_count` more times.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_translator_submit_benchmark(
    translator: Option<&Translator>,
    workload: Text,
    run_count: i32,
    error: ErrorSlot,
) -> Option<Box<Call>> {
    error.create_handle(|| {
        let workload = serde_json::from_value(workload.read_required("workload")?.into())
            .map_err(|cause| create_argument_error("workload", format_args!("is an {cause}")))?;
        BlockingCall::run_benchmark(get_translator(translator)?, workload, run_count).map(Call)
    })
}

/// Frees the working memory after the running translation completes.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_translator_release_memory(translator: Option<&Translator>) {
    translator.inspect(|translator| translator.0.release_memory());
}

/// In the background, backfill pauses, and the GPU and the working memory are released.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_translator_set_background(
    translator: Option<&Translator>,
    in_background: bool,
) {
    translator.inspect(|translator| translator.0.set_background(in_background));
}

/// Frees a translator and its model, without blocking. Its calls and conversations fail with
/// `CLOSED`, and must still be freed.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_translator_free(translator: Option<Box<Translator>>) {
    translator.inspect(|translator| translator.0.shut_down());
}
