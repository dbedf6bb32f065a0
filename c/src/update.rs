//! The results that C reads.

use std::ffi::c_char;
use std::ptr;

use sidetalk_bindings::CallEvent;

use crate::error::Result;
use crate::strings::{encode_string, format_json};

/// Whether a text was translated.
#[repr(C)]
pub enum Status {
    /// The text was translated.
    Translated,
    /// The text has nothing to translate, or is already in the target language.
    Unchanged,
    /// Language detection failed. Repeat the call with `from`.
    NeedsLanguage,
}

/// The result for one text and target language.
#[repr(C)]
pub struct Translation {
    /// Whether the text was translated.
    status: Status,
    /// The translation, or the source text if it was not translated.
    text: *const c_char,
    /// The source language, or NULL if it is unknown.
    from: *const c_char,
    /// The model's code for the target language.
    to: *const c_char,
    /// The comma-separated names of the checks that `text` failed. It is empty if there are none.
    warnings: *const c_char,
    /// The estimated quality of the worst sentence, from 0 to 1.
    confidence: f64,
    /// A JSON object with these fields, and the context, alternatives, entities and alignment.
    json: *const c_char,
}

/// The progress or the result of a call. It owns its translations and strings.
#[repr(C)]
pub struct Update {
    /// False for the partial text of a stream: display `settled` followed by `tentative`.
    is_final: bool,
    /// The sentences that no longer change, or NULL if `is_final`.
    settled: *const c_char,
    /// The sentence that is being decoded, or NULL if `is_final`.
    tentative: *const c_char,
    /// One translation for each target language per text.
    translations: *const Translation,
    /// The length of `translations`, which is 0 unless `is_final`.
    translation_count: usize,
    /// A benchmark's report for `sidetalk bench --compare`, and otherwise NULL.
    report_json: *const c_char,
}

/// An `Update` followed by the allocations that it points to.
#[repr(C)]
struct OwnedUpdate {
    update: Update,
    translations: Vec<Translation>,
    strings: StringArena,
}

#[derive(Default)]
struct StringArena(Vec<Vec<u8>>);

impl StringArena {
    fn store_string(&mut self, text: &str) -> *const c_char {
        self.0.push(encode_string(text).into_bytes_with_nul());
        self.0[self.0.len() - 1].as_ptr().cast()
    }

    fn store_translation(
        &mut self,
        source: &sidetalk_bindings::Translation,
    ) -> Result<Translation> {
        let warnings = format_json(&source.warnings)?.replace(['[', '"', ']'], "");
        Ok(Translation {
            status: match source.status {
                sidetalk::Status::Translated => Status::Translated,
                sidetalk::Status::NeedsLanguage => Status::NeedsLanguage,
                _ => Status::Unchanged,
            },
            text: self.store_string(&source.text),
            from: source.from.as_ref().map_or(ptr::null(), |from| self.store_string(from)),
            to: self.store_string(&source.to),
            warnings: self.store_string(&warnings),
            confidence: source.confidence,
            json: self.store_string(&format_json(source)?),
        })
    }
}

/// Returns a pointer for [`sidetalk_update_free`].
pub fn allocate_update(event: &CallEvent) -> Result<*mut Update> {
    let (mut strings, mut translations) = (StringArena::default(), Vec::new());
    let [mut settled, mut tentative, mut report_json] = [ptr::null(); 3];
    match event {
        CallEvent::Partial { settled: prefix, tentative: suffix } => {
            [settled, tentative] = [prefix, suffix].map(|text| strings.store_string(text));
        }
        CallEvent::Translated { translations: results } => {
            let results = results.iter().map(|result| strings.store_translation(result));
            translations = results.collect::<Result<_>>()?;
        }
        CallEvent::Measured { timing } => report_json = strings.store_string(&timing.json),
    }
    let update = Update {
        is_final: settled.is_null(),
        settled,
        tentative,
        translations: translations.as_ptr(),
        translation_count: translations.len(),
        report_json,
    };
    Ok(Box::into_raw(Box::new(OwnedUpdate { update, translations, strings })).cast())
}

/// Frees an update, with its translations and strings.
#[unsafe(no_mangle)]
#[allow(clippy::missing_safety_doc, reason = "the header's preamble has the contract")]
pub unsafe extern "C" fn sidetalk_update_free(update: *mut Update) {
    if !update.is_null() {
        // SAFETY: `update` came from `allocate_update`, and is freed once.
        drop(unsafe { Box::from_raw(update.cast::<OwnedUpdate>()) });
    }
}
