//! The probability of each language before the text is read.

use super::scripts::is_listed;
use crate::language::Language;

/// Log-odds that grow with a language's number of writers. Those of all other languages are 0.
const POPULATION_PRIORS: [(&str, f32); 4] = [
    ("en", 4.5),
    ("ar es hi ru", 3.7),
    ("de fr id it ja ko nl pl pt tr vi zh", 3.0),
    ("bg ca cs da fa fi he hr hu mr ms no ro sk sr sv sw tl uk ur", 1.7),
];
const SPEAKER_PRIOR: f32 = 3.5;
const LIKELY_PRIOR: f32 = 4.5;
const CONVERSATION_PRIOR: f32 = 1.5;
const TARGET_PRIOR: f32 = -1.0;
const UNSUPPORTED_PRIOR: f32 = -7.0;

/// Prior information for language detection.
#[derive(Debug, Default)]
pub struct LanguagePrior<'a> {
    /// The language of the speaker's most recent message.
    pub speaker: Option<Language>,
    /// The recent source and target languages of the conversation's other messages.
    pub conversation: Vec<Language>,
    /// The languages that the app expects in the conversation. Clear text in another language is
    /// still detected.
    pub likely: &'a [Language],
    /// The target language, which is less likely to be the source language.
    pub target: Option<Language>,
    /// The languages that the model supports, if a model is loaded. Another language is detected
    /// only on overwhelming evidence, so that the caller can report it.
    pub supported: Option<&'a [Language]>,
}

impl LanguagePrior<'_> {
    pub(super) fn compute_log_odds(&self, language: Language) -> f32 {
        let populations =
            POPULATION_PRIORS.map(|(codes, log_odds)| (is_listed(codes, language), log_odds));
        let terms = [
            (includes(self.speaker.as_slice(), language), SPEAKER_PRIOR),
            (includes(self.likely, language), LIKELY_PRIOR),
            (includes(&self.conversation, language), CONVERSATION_PRIOR),
            (includes(self.target.as_slice(), language), TARGET_PRIOR),
            (!self.is_supported(language), UNSUPPORTED_PRIOR),
        ];
        let terms = populations.into_iter().chain(terms);
        terms.filter_map(|(applies, log_odds)| applies.then_some(log_odds)).sum()
    }

    pub(super) fn is_supported(&self, language: Language) -> bool {
        self.supported.is_none_or(|languages| includes(languages, language))
    }
}

/// Whether `languages` has `language`, disregarding subtags and aliases.
pub(super) fn includes(languages: &[Language], language: Language) -> bool {
    let mut codes = language.primary().list_fallbacks();
    !languages.is_empty() && codes.any(|code| languages.iter().any(|other| other.primary() == code))
}
