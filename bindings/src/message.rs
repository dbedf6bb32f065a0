//! Translation inputs and options.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde::Deserialize;
use sidetalk::context::Policy;
use sidetalk::internal::text::Utf16Offsets;
use sidetalk::{
    CancelHandle, Entity, Formality, Glossary, Interrupt, Language, Register, TranslationOptions,
};

use crate::error::{Result, SidetalkError, convert_count};
use crate::span::{TextEntity, TextSpan};

const MAX_TARGET_COUNT: usize = 256;

/// One message of a chat.
#[derive(Clone, Default, Deserialize, uniffi::Record)]
#[serde(default, deny_unknown_fields)]
pub struct Message {
    /// Unique in its conversation. The same id with a new text is an edit.
    #[serde(skip)]
    pub id: String,
    /// The id of the author.
    #[serde(skip)]
    pub speaker: String,
    /// The source text.
    #[serde(skip)]
    pub text: String,
    /// The source language, such as `en` or `pt-BR`. Detected by default.
    #[uniffi(default = None)]
    #[serde(skip)]
    pub from: Option<String>,
    /// The sort key in the conversation, such as a timestamp. By default the message is appended.
    #[uniffi(default = None)]
    pub seq: Option<f64>,
    /// The id of the message that this one replies to.
    #[uniffi(default = None)]
    pub reply_to: Option<String>,
    /// The register of the translation. Inferred from the conversation by default.
    #[uniffi(default = None)]
    pub formality: Option<Register>,
    /// Terms with their translations, which override the conversation's glossary.
    #[uniffi(default)]
    pub glossary: HashMap<String, String>,
    /// Strings that are copied untranslated wherever they occur as whole words.
    #[uniffi(default)]
    pub keep: Vec<String>,
    /// Ranges of `text` that are copied untranslated.
    #[uniffi(default)]
    pub keep_spans: Vec<TextSpan>,
    /// A draft for speculative decoding, such as the last preview. It affects only latency.
    #[uniffi(default = None)]
    pub draft: Option<String>,
    /// Formatted ranges of `text`, which may overlap. The result has their translated ranges.
    #[uniffi(default)]
    pub entities: Vec<TextEntity>,
}

/// The formality of second-person address.
#[uniffi::remote(Enum)]
pub enum Register {
    /// For example du, tu or tú.
    Informal,
    /// For example Sie, vous or usted.
    Formal,
}

/// Translation options. The defaults are for a message that is currently displayed.
#[derive(Clone, Debug, Deserialize, uniffi::Record)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// Runs at low priority, and pauses while the app is in the background. A message needs `seq`.
    #[uniffi(default = false)]
    pub backfill: bool,
    /// The speakers whose previous messages are context. Defaults to all speakers.
    #[uniffi(default = None)]
    pub context: Option<ContextPolicy>,
    /// The beam size. 1 selects greedy search.
    #[uniffi(default = 1)]
    pub beam: i32,
    /// The maximum number of alternative translations.
    #[uniffi(default = 0)]
    pub alternatives: i32,
    /// The maximum output tokens per sentence. By default it depends on the source length.
    #[uniffi(default = None)]
    pub max_tokens: Option<i32>,
    /// The timeout in milliseconds, excluding time in the queue.
    #[uniffi(default = None)]
    pub time_limit_ms: Option<i32>,
    /// Whether to compute the result's word `alignment`.
    #[uniffi(default = false)]
    pub alignment: bool,
}

/// The speakers whose previous messages are context.
#[derive(Clone, Copy, Debug, Deserialize, uniffi::Enum)]
#[serde(rename_all = "lowercase")]
pub enum ContextPolicy {
    // Not named `None`, which Swift would confuse with `Optional.none`.
    /// No context.
    Nobody,
    /// The author of the message.
    Own,
    /// All speakers except the author.
    Others,
    /// All speakers.
    Everybody,
}

impl TryFrom<Message> for sidetalk::Message {
    type Error = SidetalkError;

    fn try_from(message: Message) -> Result<Self> {
        let offsets = LazyCell::new(|| Utf16Offsets::new(&message.text));
        let spans = message.keep_spans.iter();
        let keep_ranges =
            spans.map(|span| span.to_byte_range(&offsets, "keepSpans")).collect::<Result<_>>()?;
        let convert_entity = |&TextEntity { span, kind }| {
            Ok(Entity { range: span.to_byte_range(&offsets, "entities")?, kind })
        };
        let entities = message.entities.iter().map(convert_entity).collect::<Result<_>>()?;
        drop(offsets);
        Ok(Self {
            from: message.from.as_deref().map(str::parse).transpose()?,
            seq: message.seq,
            reply_to: message.reply_to.map(Into::into),
            formality: message.formality.map(|register| match register {
                Register::Informal => Formality::Informal,
                Register::Formal => Formality::Formal,
            }),
            glossary: build_glossary(message.glossary),
            keep: message.keep,
            keep_ranges,
            entities,
            draft: message.draft,
            ..Self::new(message.id, message.speaker, message.text)
        })
    }
}

/// Sorts `terms` first, so that conflicts between spellings of one term resolve deterministically.
pub(crate) fn build_glossary(terms: HashMap<String, String>) -> Glossary {
    let mut terms = Vec::from_iter(terms);
    terms.sort();
    Glossary::from_iter(terms)
}

pub(crate) fn parse_languages(codes: &[String]) -> Result<Vec<Language>> {
    codes.iter().map(|code| Ok(code.parse()?)).collect()
}

pub(crate) fn parse_targets(codes: &[String]) -> Result<Vec<Language>> {
    match codes.len() {
        1..=MAX_TARGET_COUNT => parse_languages(codes),
        count => Err(SidetalkError::InvalidArgument(format!(
            "the number of target languages ({count}) must be 1 to {MAX_TARGET_COUNT}"
        ))),
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            backfill: false,
            context: None,
            beam: 1,
            alternatives: 0,
            max_tokens: None,
            time_limit_ms: None,
            alignment: false,
        }
    }
}

/// Validated [`Options`].
pub(crate) struct JobOptions {
    translation: TranslationOptions,
    timeout: Option<Duration>,
    pub is_backfill: bool,
}

impl TryFrom<Options> for JobOptions {
    type Error = SidetalkError;

    fn try_from(options: Options) -> Result<Self> {
        let convert_limit =
            |name, limit: Option<i32>| limit.map(|limit| convert_count(name, limit)).transpose();
        let translation = TranslationOptions {
            context: match options.context {
                Some(ContextPolicy::Nobody) => Policy::None,
                Some(ContextPolicy::Own) => Policy::Own,
                Some(ContextPolicy::Others) => Policy::Other,
                Some(ContextPolicy::Everybody) | None => Policy::Both,
            },
            alignment: options.alignment,
            beam: convert_count("beam", options.beam)?,
            alternatives: convert_count("alternatives", options.alternatives)?,
            max_tokens: convert_limit("maxTokens", options.max_tokens)?,
            ..TranslationOptions::default()
        };
        translation.validate()?;
        let timeout_ms = convert_limit("timeLimitMs", options.time_limit_ms)?;
        let timeout = timeout_ms.map(|timeout_ms| Duration::from_millis(timeout_ms as u64));
        Ok(Self { translation, timeout, is_backfill: options.backfill })
    }
}

impl JobOptions {
    /// Returns the options for one run, whose timeout starts now.
    pub fn attach_interrupt(&self, cancel_handle: &CancelHandle) -> TranslationOptions {
        let deadline = self.timeout.map(|timeout| Instant::now() + timeout);
        let interrupt = Interrupt { cancel: Some(cancel_handle.clone()), deadline };
        TranslationOptions { interrupt, ..self.translation.clone() }
    }
}
