//! The translation job and its result types.

use std::iter::zip;
use std::sync::Arc;

use serde::Serialize;
use sidetalk::{Entity, EntityKind, Language, Progress, Status, Translator, Warning};

use crate::error::{Result, SidetalkError};
use crate::message::JobOptions;
use crate::queue::{Execution, Job};
use crate::request::{MessageRequest, RequestMode};
use crate::span::{AlignedSpans, TranslatedEntity, convert_alignment, convert_entities};
use crate::sync::lock_mutex;

/// The result for one message.
#[derive(Clone, Debug, PartialEq, Serialize, uniffi::Record)]
pub struct Translation {
    /// Whether the message was translated.
    pub status: Status,
    /// The translation, or the source text if the message was not translated.
    pub text: String,
    /// The source language, if it was specified or detected.
    pub from: Option<String>,
    /// The model's code for the target language.
    pub to: String,
    /// The validation checks that `text` failed.
    pub warnings: Vec<Warning>,
    /// The ids of the messages used as context, the most relevant first.
    pub context: Vec<String>,
    /// Alternative translations, if requested.
    pub alternatives: Vec<String>,
    /// The estimated quality of the worst sentence, from 0 to 1.
    #[uniffi(default = 1.0)]
    pub confidence: f64,
    /// The ranges of the message's entities in `text`, sorted by start. An entity may have several.
    #[uniffi(default)]
    pub entities: Vec<TranslatedEntity>,
    /// The `entities` of each of the `alternatives`.
    #[uniffi(default)]
    pub alternative_entities: Vec<Vec<TranslatedEntity>>,
    /// The words of the message and of `text` that correspond, if requested.
    #[uniffi(default)]
    pub alignment: Vec<AlignedSpans>,
}

/// Whether a message was translated.
#[uniffi::remote(Enum)]
#[non_exhaustive]
pub enum Status {
    /// The message was translated.
    Translated,
    /// The message has no translatable text, or is already in the target language.
    Unchanged,
    /// Language detection failed, and the message was not stored. Resend it with `from`.
    NeedsLanguage,
}

/// A probable error in a translation. Store warnings together with the translation.
#[uniffi::remote(Enum)]
#[non_exhaustive]
pub enum Warning {
    /// The output contained a repetition loop, which was removed.
    Repetition,
    /// The translation is too short for its source.
    Omission,
    /// The translation is too long for its source, and may contain added content.
    Addition,
    /// A number is missing, new or different.
    ChangedNumber,
    /// The output is not in the target language, or the message is not in the source language.
    WrongLanguage,
    /// The confidence is low.
    LowConfidence,
    /// The translation has the wrong register, such as du instead of Sie.
    WrongRegister,
    /// The model omitted a glossary term, which was inserted at an estimated position.
    MisplacedTerm,
    /// The output reached the token limit.
    Truncated,
    /// Only one of the source and the translation is negated.
    ChangedNegation,
}

/// The progress of a streamed translation. Each update replaces the previous one.
#[derive(Clone, Debug, PartialEq, uniffi::Enum)]
pub enum Update {
    /// The partial text: display `settled` followed by `tentative`. It has no entities, so it is
    /// not sent for a message with a spoiler or strikethrough entity.
    Partial {
        /// The validated sentences, which no longer change.
        settled: String,
        /// The sentence that is being decoded.
        tentative: String,
    },
    /// The last update.
    Done {
        /// The final result.
        translation: Translation,
    },
}

/// Receives the progress and the result of a translation, on any thread.
#[uniffi::export(callback_interface)]
pub trait UpdateListener: Send + Sync {
    /// Called with each partial text and with the final result.
    fn on_update(&self, update: Update);
    /// Called on failure.
    fn on_error(&self, error: SidetalkError);
}

/// Receives the results for several texts or target languages, on any thread.
#[uniffi::export(callback_interface)]
pub trait BatchListener: Send + Sync {
    /// Called on success, with one translation for each target language per text.
    fn on_translations(&self, translations: Vec<Translation>);
    /// Called on failure.
    fn on_error(&self, error: SidetalkError);
}

/// The target languages of a message, with the listener for their results.
pub(crate) enum Targets {
    Single(Language, Box<dyn UpdateListener>),
    Multiple(Vec<Language>, Box<dyn BatchListener>),
}

pub(crate) struct TranslationJob {
    pub request: MessageRequest,
    targets: Targets,
    options: JobOptions,
}

impl TranslationJob {
    pub fn new(request: MessageRequest, targets: Targets, options: JobOptions) -> Result<Self> {
        if options.is_backfill && request.message.seq.is_none() {
            return Err(SidetalkError::InvalidArgument(
                "backfill requires message.seq: without it the message would be ordered last"
                    .to_owned(),
            ));
        }
        Ok(Self { request, targets, options })
    }
}

impl Job for TranslationJob {
    fn is_backfill(&self) -> bool {
        self.options.is_backfill
    }

    fn get_request(&self) -> Option<&MessageRequest> {
        Some(&self.request)
    }

    fn run(&self, translator: &mut Translator, execution: &Execution<'_>) -> Result<()> {
        let MessageRequest { conversation, message, mode } = &self.request;
        let options = &self.options.attach_interrupt(&execution.cancel_handle);
        let mut working_copy = lock_mutex(conversation).clone().ok_or(SidetalkError::Closed)?;
        let copy = &mut working_copy;
        let translations = match (&self.targets, mode) {
            (Targets::Multiple(targets, _), _) => {
                translator.translate_to_languages(Arc::make_mut(copy), message, targets, options)?
            }
            (&Targets::Single(to, _), RequestMode::Preview) => {
                vec![translator.preview(copy, message, to, options)?]
            }
            (Targets::Single(to, listener), RequestMode::Stream)
                if !message.entities.iter().any(affects_meaning) =>
            {
                let on_progress = |Progress { settled, tentative, .. }: Progress<'_>| {
                    let (settled, tentative) = (settled.to_owned(), tentative.to_owned());
                    listener.on_update(Update::Partial { settled, tentative });
                };
                vec![translator.stream(Arc::make_mut(copy), message, *to, options, on_progress)?]
            }
            (&Targets::Single(to, _), _) => {
                vec![translator.translate(Arc::make_mut(copy), message, to, options)?]
            }
        };
        let mut translations = Translation::convert_all(translations, &message.text);

        let mut state = lock_mutex(conversation);
        let original = state.as_mut().ok_or(SidetalkError::Closed)?;
        if execution.claim_job() {
            *original = working_copy;
            drop(state);
            match &self.targets {
                Targets::Single(_, listener) => {
                    listener.on_update(Update::Done { translation: translations.remove(0) })
                }
                Targets::Multiple(_, listener) => listener.on_translations(translations),
            }
        }
        Ok(())
    }

    fn report_error(&self, error: SidetalkError) {
        match &self.targets {
            Targets::Single(_, listener) => listener.on_error(error),
            Targets::Multiple(_, listener) => listener.on_error(error),
        }
    }
}

/// Whether displaying the text without `entity` would reveal or reassert it.
fn affects_meaning(entity: &Entity) -> bool {
    matches!(entity.kind, EntityKind::Spoiler | EntityKind::Strikethrough)
}

impl Translation {
    /// Converts the `translations` of the text `source`.
    pub(crate) fn convert_all(translations: Vec<sidetalk::Translation>, source: &str) -> Vec<Self> {
        translations.into_iter().map(|translation| Self::new(translation, source)).collect()
    }

    fn new(translation: sidetalk::Translation, source: &str) -> Self {
        let alternatives = zip(&translation.alternative_entities, &translation.alternatives);
        Self {
            confidence: translation.confidence.into(),
            entities: convert_entities(&translation.entities, &translation.text),
            alternative_entities: alternatives
                .map(|(entities, text)| convert_entities(entities, text))
                .collect(),
            alignment: convert_alignment(&translation.alignment, source, &translation.text),
            status: translation.status,
            text: translation.text,
            from: translation.from.map(String::from),
            to: translation.to.into(),
            warnings: translation.warnings,
            context: translation.context.into_iter().map(|id| id.0).collect(),
            alternatives: translation.alternatives,
        }
    }
}
