//! The data that a conversation stores for one speaker.

use std::collections::BTreeMap;
use std::mem::take;

use serde::{Deserialize, Serialize};
use zeroize::Zeroize;

use super::encoder_cache::EncoderOutputCache;
use super::message::{Message, MessageId};
use super::recent_values::{RecentValues, TurnPosition};
use crate::sorting::CompactSort;
use crate::text::register::detect_register;
use crate::text::spans::remove_spans;
use crate::text::terms::find_content_words;
use crate::text::words::has_letters;
use crate::{Language, Register, Warning};

const MAX_TURNS_PER_SPEAKER: usize = 6;
/// The number of turns whose language and register are stored. It is above 1 so that a deletion or
/// an out-of-order message can fall back to the preceding value.
const MAX_CUE_TURNS: usize = 8;
/// The number of turns whose terms are stored.
const MAX_TERM_TURNS: usize = 32;
/// A turn with more terms stores none, because its source and target terms cannot be aligned.
const MAX_TERMS_PER_TURN: usize = 5;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Speaker {
    pub turns: RecentValues<Turn, MAX_TURNS_PER_SPEAKER>,
    /// Only the languages that were stated or detected conclusively.
    pub languages: RecentValues<Language, MAX_CUE_TURNS>,
    pub registers: RecentValues<(Language, Register), MAX_CUE_TURNS>,
    pub terms: RecentValues<TermsByLanguage, MAX_TERM_TURNS>,
}

/// A message with its translations.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Turn {
    pub text: String,
    /// `None` if the text has no words.
    pub language: Option<Language>,
    pub translations: BTreeMap<Language, StoredTranslation>,
    /// Whether the message had entities. They are not stored, but affect the translations.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_entities: bool,
    /// The codes of its texts that have a script or region subtag, such as `zh-Hant`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    variants: Vec<Language>,
    #[serde(skip)]
    pub(super) encoder_cache: EncoderOutputCache,
}

/// A translation as it was returned to the caller.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredTranslation {
    pub text: String,
    pub warnings: Vec<Warning>,
    pub context: Vec<MessageId>,
    /// `None` for a translation that was restored, or loaded from a version 1 snapshot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f32>,
}

/// The terms of one turn and of its translations.
type TermsByLanguage = BTreeMap<Language, Terms>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Terms(pub Vec<String>);

impl Drop for Turn {
    fn drop(&mut self) {
        self.text.zeroize();
    }
}

impl Drop for StoredTranslation {
    fn drop(&mut self) {
        self.text.zeroize();
    }
}

impl Drop for Terms {
    fn drop(&mut self) {
        self.0.zeroize();
    }
}

impl StoredTranslation {
    /// Without a stored confidence, returns 1 if there is no warning, and otherwise 0.
    pub fn get_confidence(&self) -> f32 {
        self.confidence.unwrap_or(f32::from(self.warnings.is_empty()))
    }
}

impl Turn {
    /// Discards `translation` if `message` has no words or is already in the language `to`.
    pub(super) fn new(
        Message { text, entities, .. }: &Message,
        from: Option<Language>,
        to: Language,
        translation: StoredTranslation,
    ) -> Self {
        let language = from.map(Language::primary).filter(|_| has_letters(&remove_spans(text)));
        let is_translated = language.is_some_and(|language| language != to.primary());
        let translations =
            BTreeMap::from_iter(is_translated.then_some((to.primary(), translation)));
        let codes = from.into_iter().chain(is_translated.then_some(to));
        let mut variants = Vec::from_iter(codes.filter(|&code| code != code.primary()));
        variants.compact_sort();
        Self {
            text: text.into(),
            language,
            translations,
            has_entities: !entities.is_empty(),
            variants,
            encoder_cache: <_>::default(),
        }
    }

    /// Returns the text in `language`: the original, or a translation without warnings.
    pub fn get_text_in(&self, language: Language) -> Option<&str> {
        if self.language == Some(language) {
            return Some(&self.text);
        }
        let translation = self.translations.get(&language)?;
        translation.warnings.is_empty().then_some(&translation.text)
    }

    /// Returns the full code of the text in the primary language `language`.
    pub fn get_variant(&self, language: Language) -> Language {
        let mut variants = self.variants.iter().copied();
        variants.find(|variant| variant.primary() == language).unwrap_or(language)
    }

    /// Takes over the other translations and the encoder cache of a `previous` turn with this text.
    fn merge_previous(&mut self, mut previous: Self) {
        let is_replaced =
            |code| self.language == Some(code) || self.translations.contains_key(&code);
        let variants = previous.variants.iter().copied();
        self.variants.extend(variants.filter(|variant| !is_replaced(variant.primary())));
        self.variants.compact_sort();
        for (language, translation) in take(&mut previous.translations) {
            self.has_entities |=
                previous.has_entities && !self.translations.contains_key(&language);
            self.translations.entry(language).or_insert(translation);
        }
        self.encoder_cache = take(&mut previous.encoder_cache);
    }

    fn extract_terms(&self, language: Language) -> Option<Terms> {
        let plain_text = remove_spans(self.get_text_in(language)?);
        let words = find_content_words(&plain_text, language).take(MAX_TERMS_PER_TURN + 1);
        let terms = Terms(words.map(str::to_owned).collect());
        (1..=MAX_TERMS_PER_TURN).contains(&terms.0.len()).then_some(terms)
    }

    /// Returns the terms in all languages. If the source terms are unchanged, `previous` supplies
    /// those of translations that have been evicted.
    fn merge_terms(&self, previous: Option<TermsByLanguage>) -> Option<TermsByLanguage> {
        let language = self.language?;
        let source_terms = self.extract_terms(language)?;
        let mut terms = previous
            .filter(|terms| terms.get(&language) == Some(&source_terms))
            .unwrap_or_default();
        terms.insert(language, source_terms);
        for &target_language in self.translations.keys() {
            terms.remove(&target_language);
            terms.extend(self.extract_terms(target_language).map(|words| (target_language, words)));
        }
        (terms.len() > 1).then_some(terms)
    }
}

impl Speaker {
    /// Inserts `turn`, replacing any previous version with the same id.
    pub fn insert_turn(
        &mut self,
        position: &TurnPosition,
        mut turn: Turn,
        mut is_language_certain: bool,
    ) {
        let previous_terms = self.terms.remove(&position.id);
        if let Some(previous) = self.turns.remove(&position.id)
            && (&previous.text, previous.language) == (&turn.text, turn.language)
        {
            is_language_certain |= self.languages.get(&position.id).is_some();
            turn.merge_previous(previous);
        }
        self.remove_turn(&position.id);
        if let Some(language) = turn.language {
            let register = detect_register(&turn.text, language);
            self.languages.insert(position, is_language_certain.then_some(language));
            self.registers.insert(position, register.map(|register| (language, register)));
            self.terms.insert(position, turn.merge_terms(previous_terms));
        }
        self.turns.insert(position, Some(turn));
    }

    pub fn remove_turn(&mut self, id: &MessageId) {
        self.retain(|position| position.id != *id);
    }

    pub fn retain(&mut self, predicate: impl Fn(&TurnPosition) -> bool + Copy) {
        self.turns.retain(predicate);
        self.languages.retain(predicate);
        self.registers.retain(predicate);
        self.terms.retain(predicate);
    }

    /// Iterates over the positions of all turns that have any stored data, with duplicates.
    pub fn iter_positions(&self) -> impl Iterator<Item = &TurnPosition> {
        let cues = self.languages.iter_positions().chain(self.registers.iter_positions());
        self.turns.iter_positions().chain(cues).chain(self.terms.iter_positions())
    }

    pub fn find_latest_seq(&self) -> Option<f64> {
        self.iter_positions().map(|position| position.seq).max_by(f64::total_cmp)
    }

    pub fn is_valid(&self) -> bool {
        self.turns.is_valid()
            && self.languages.is_valid()
            && self.registers.is_valid()
            && self.terms.is_valid()
    }
}
