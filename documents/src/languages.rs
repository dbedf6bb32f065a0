//! Language detection for a document and for each message of a chat.

use std::collections::HashMap;
use std::sync::Arc;

use sidetalk::text::{LanguagePrior, detect_language, is_conclusive, rank_languages};
use sidetalk::{Language, Model};

use crate::document::Document;
use crate::unit::TranslationUnit;

/// A language and its probability.
pub type Guess = (Language, f32);

/// The maximum size of the sample used for detection.
const MAX_SAMPLE_BYTES: usize = 1000;
const MAX_SAMPLE_UNITS: usize = 16;
/// In a monolingual document, a shorter unit may be a name or a loanword.
const MIN_FOREIGN_UNIT_BYTES: usize = 20;

/// Returns the most probable language of `text` and its probability, or `None` if it has no words.
/// For ambiguous text, only the languages of `model` are considered, with a prior for English.
pub fn guess_language(text: &str, model: &Model, to: Option<Language>) -> Option<Guess> {
    let mut prior = build_prior(model, to);
    let detected = detect_language(text, &prior);
    if detected.is_none() {
        prior.conversation.extend("en".parse::<Language>());
    }
    let ranking = rank_languages(text, &prior);
    let is_acceptable = |language| {
        detected.map_or(model.resolve_language(language).is_ok(), |detected| detected == language)
    };
    ranking.iter().find(|(language, _)| is_acceptable(*language)).or(ranking.first()).copied()
}

fn build_prior(model: &Model, target: Option<Language>) -> LanguagePrior<'_> {
    LanguagePrior { target, supported: Some(&model.info().languages), ..LanguagePrior::default() }
}

/// Samples `units` evenly, since a title or licence may be in another language than the body.
fn sample_text<'a>(units: impl Iterator<Item = &'a TranslationUnit> + Clone) -> String {
    let unit_count = units.clone().count().max(1);
    let bytes_per_unit = MAX_SAMPLE_BYTES / unit_count.min(MAX_SAMPLE_UNITS);
    let texts = units.step_by(unit_count.div_ceil(MAX_SAMPLE_UNITS)).map(|unit| &unit.text);
    Vec::from_iter(texts.map(|text| &text[..text.floor_char_boundary(bytes_per_unit)])).join("\n")
}

/// Detects the dominant language across all `documents`.
pub fn detect_overall_language(
    documents: &[Document],
    model: &Model,
    to: Language,
) -> Option<Guess> {
    let text = sample_text(documents.iter().flat_map(|document| &document.units));
    guess_language(&text, model, Some(to))
}

/// Assigns a source language to each unit of a document.
pub struct LanguageResolver {
    main_language: Language,
    is_declared: bool,
    to: Language,
    /// The dominant language of each speaker; empty for a monolingual document.
    speaker_languages: HashMap<Arc<str>, Option<Language>>,
}

impl LanguageResolver {
    /// Also sets `document.language`, using `fallback` if detection is inconclusive.
    pub fn new(
        document: &mut Document,
        model: &Model,
        declared: Option<Language>,
        to: Language,
        fallback: Option<Guess>,
    ) -> Self {
        let text = sample_text(document.units.iter());
        let is_detected = || detect_language(&text, &build_prior(model, Some(to))).is_some();
        let guess_main_language = || {
            fallback.filter(|_| !is_detected()).or_else(|| guess_language(&text, model, Some(to)))
        };
        document.language = declared.map(|declared| (declared, 1.0)).or_else(guess_main_language);

        let main_language = document.language.map_or(to, |(language, _)| language);
        // A text that is mostly in the target language needs detection for each unit.
        let is_mixed = document.is_chat() || declared.is_none() && main_language == to.primary();
        let mut units_by_speaker: HashMap<&Arc<str>, Vec<&TranslationUnit>> = HashMap::new();
        for unit in document.units.iter().filter(|_| is_mixed) {
            units_by_speaker.entry(&unit.speaker).or_default().push(unit);
        }
        let speaker_languages = units_by_speaker.into_iter().map(|(speaker, units)| {
            let sample = sample_text(units.into_iter());
            (speaker.clone(), detect_language(&sample, &build_prior(model, Some(to))))
        });
        let speaker_languages = speaker_languages.collect();
        Self { main_language, is_declared: declared.is_some(), to, speaker_languages }
    }

    /// Returns the language of `unit`. A declared language overrides any detected language except
    /// the target language.
    pub fn detect_unit_language(&self, unit: &TranslationUnit, model: &Model) -> Language {
        let speaker_language = self.speaker_languages.get(&unit.speaker);
        let is_monolingual = speaker_language.is_none();
        if is_monolingual && (self.is_declared || unit.text.len() < MIN_FOREIGN_UNIT_BYTES) {
            return self.main_language;
        }
        let speaker = speaker_language.copied().flatten().or(Some(self.main_language));
        let prior = LanguagePrior { speaker, ..build_prior(model, Some(self.to)) };
        let is_accepted = |&language: &Language| match is_monolingual {
            true => language != self.main_language && is_conclusive(&unit.text, language),
            false => !self.is_declared || language == self.to.primary(),
        };
        detect_language(&unit.text, &prior).filter(is_accepted).unwrap_or(self.main_language)
    }
}
