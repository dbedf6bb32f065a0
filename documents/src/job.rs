//! Incremental, batched translation of documents.
//!
//! A unit's context includes earlier translations, so a document is split into sections that are
//! batched together. Each section's conversation starts with the preceding source texts, which
//! determine the speakers' registers and are retranslated if a pronoun needs them. Sections may
//! still choose different registers, so a second pass retranslates the units that deviate.

use std::collections::{HashMap, HashSet, VecDeque};
use std::iter::zip;
use std::ops::Range;

use sidetalk::context::Policy;
use sidetalk::internal::search::EncoderDecoder;
use sidetalk::internal::text::{find_word_ranges, is_sentence_terminator};
use sidetalk::{
    Conversation, Formality, Glossary, Language, Message, Model, Status, TranslateError,
    TranslationOptions, Translator, Warning,
};

use crate::document::Document;
use crate::duplicates::{fill_duplicates, find_duplicates};
use crate::languages::{LanguageResolver, detect_overall_language};
use crate::register::find_register_conflicts;
use crate::summary::SkipReason;
use crate::unit::UnitTranslation;

/// Units per section. It is constant so that the output is independent of the batch size.
const UNITS_PER_SECTION: usize = 16;
/// The number of preceding units that are the context of a retranslated unit.
const RETRANSLATION_CONTEXT_UNITS: usize = 3;
/// A batch accepts no more units once it reaches this size, which bounds its latency to seconds.
const MAX_BATCH_BYTES: usize = 4096;

/// The parameters of a [`TranslationJob`].
#[derive(Clone, Debug)]
pub struct JobSettings {
    /// The source language; `None` detects it for each document.
    pub from: Option<Language>,
    /// The target language.
    pub to: Language,
    /// The maximum number of units in a batch.
    pub batch_size: usize,
    /// The terms for all documents.
    pub glossary: Glossary,
    /// The translator's options.
    pub options: TranslationOptions,
}

/// The state of an incremental translation of one or more documents.
pub struct TranslationJob {
    sources: Vec<SourceDocument>,
    settings: JobSettings,
    sections: Vec<Section>,
    next_section: SectionStart,
    /// The pending source index, unit index and register of the second pass, once it has started.
    retranslations: Option<Vec<(usize, usize, Formality)>>,
    translated_count: usize,
    total_count: usize,
}

/// A document with the data needed to convert its units to messages.
struct SourceDocument {
    document: Document,
    languages: LanguageResolver,
    /// The speakers' first names.
    speaker_names: HashSet<String>,
    /// The units that are not translated themselves, each with the index of an identical one.
    duplicates: HashMap<usize, usize>,
}

struct Section {
    source_index: usize,
    /// The untranslated messages, each with its unit index.
    messages: VecDeque<(usize, Message)>,
    conversation: Conversation,
}

/// The start position and initial conversation of the next section.
#[derive(Default)]
struct SectionStart {
    source_index: usize,
    unit_index: usize,
    conversation: Conversation,
}

impl TranslationJob {
    /// Fails if there is one document, and `model` does not support its main language. Other text
    /// in an unsupported language is left untranslated, with a warning.
    pub fn new(
        documents: Vec<Document>,
        model: &Model,
        settings: JobSettings,
    ) -> Result<Self, TranslateError> {
        let to = model.resolve_language(settings.to)?;
        let needs_fallback = settings.from.is_none() && documents.len() > 1;
        let fallback =
            needs_fallback.then(|| detect_overall_language(&documents, model, to)).flatten();
        let prepare_source = |mut document: Document| {
            let languages =
                LanguageResolver::new(&mut document, model, settings.from, to, fallback);
            let from = document.language.map(|(language, _)| language);
            if let Some(from) = from.filter(|_| !needs_fallback) {
                model.resolve_language(from)?;
            }
            (document.language_change.from, document.language_change.to) =
                (from, Some(settings.to));
            let is_chat = document.is_chat();
            let speakers = document.units.iter().filter(|_| is_chat);
            let speaker_names =
                speakers.filter_map(|unit| extract_first_name(&unit.speaker)).collect();
            let duplicates = find_duplicates(&document);
            Ok(SourceDocument { document, languages, speaker_names, duplicates })
        };
        let sources: Vec<_> =
            documents.into_iter().map(prepare_source).collect::<Result<_, TranslateError>>()?;
        let total_count =
            sources.iter().map(|it| it.document.unit_count() - it.duplicates.len()).sum();
        let settings = JobSettings { to, ..settings };
        let (sections, next_section) = (Vec::new(), SectionStart::default());
        Ok(Self {
            sources,
            settings,
            sections,
            next_section,
            retranslations: None,
            translated_count: 0,
            total_count,
        })
    }

    /// Returns the number of translated units and their total, which grows by any retranslations.
    pub fn get_progress(&self) -> (usize, usize) {
        (self.translated_count, self.total_count)
    }

    /// Translates one batch. Returns whether untranslated units remain.
    pub fn translate_batch(
        &mut self,
        translator: &mut Translator<impl EncoderDecoder>,
    ) -> Result<bool, TranslateError> {
        let model = translator.model().clone();
        while self.sections.len() < self.settings.batch_size && self.open_section(&model)? {}

        let (mut batch, mut batch_bytes) = (Vec::new(), 0);
        for section in &mut self.sections {
            let next_message =
                section.messages.front_mut().filter(|_| batch_bytes < MAX_BATCH_BYTES);
            let Some((index, message)) = next_message else { break };
            let document = &mut self.sources[section.source_index].document;
            let unit = &mut document.units[*index];
            unit.warnings.clear();
            if let Some(from) = message.from.filter(|&it| model.resolve_language(it).is_err()) {
                message.from = Some(self.settings.to);
                unit.warnings.push(Warning::WrongLanguage);
                unit.skip_reason = Some(SkipReason::UnsupportedLanguage);
                document.language_change.kept.insert(from.primary());
            }
            batch_bytes += message.text.len();
            batch.push((&mut section.conversation, &*message));
        }
        let JobSettings { to, options, .. } = &self.settings;
        let translations = translator.translate_each(&mut batch, *to, options)?;

        for (section, translation) in self.sections.iter_mut().zip(translations) {
            let Some((index, _)) = section.messages.pop_front() else { break };
            let unit = &mut self.sources[section.source_index].document.units[index];
            if translation.status == Status::Unchanged {
                let is_target = translation.from.map(Language::primary) == Some(to.primary());
                let reason =
                    if is_target { SkipReason::TargetLanguage } else { SkipReason::NoProse };
                unit.skip_reason.get_or_insert(reason);
            }
            let alternatives = zip(translation.alternatives, translation.alternative_entities);
            let ranks = [(translation.text, translation.entities)].into_iter().chain(alternatives);
            unit.translations =
                ranks.map(|(text, entities)| UnitTranslation { text, entities }).collect();
            unit.warnings.extend(translation.warnings);
            unit.warnings.dedup();
            self.translated_count += 1;
        }
        self.sections.retain(|section| !section.messages.is_empty());
        if self.translated_count == self.total_count && self.retranslations.is_none() {
            let retranslations = self.list_retranslations();
            self.total_count += retranslations.len();
            self.retranslations = Some(retranslations);
        }
        Ok(self.translated_count < self.total_count)
    }

    /// Returns the documents in input order.
    pub fn into_documents(self) -> Vec<Document> {
        let finish_document = |mut source: SourceDocument| {
            fill_duplicates(&mut source.document, &source.duplicates);
            source.document
        };
        self.sources.into_iter().map(finish_document).collect()
    }

    /// Lists the units that must be retranslated to give each speaker one register.
    fn list_retranslations(&self) -> Vec<(usize, usize, Formality)> {
        let JobSettings { to, ref options, .. } = self.settings;
        let infers_register =
            options.formality == Formality::Auto && options.context != Policy::None;
        let sources = self.sources.iter().enumerate().filter(|_| infers_register);
        let list_conflicts = |(source_index, source): (usize, &SourceDocument)| {
            let from = source.document.language.map_or(to, |(language, _)| language);
            let conflicts = find_register_conflicts(&source.document.units, [from, to]).into_iter();
            conflicts.map(move |(index, formality)| (source_index, index, formality))
        };
        sources.flat_map(list_conflicts).collect()
    }

    /// Starts the next section. Returns `false` if none remains.
    fn open_section(&mut self, model: &Model) -> Result<bool, TranslateError> {
        let section = match self.retranslations.as_mut().and_then(Vec::pop) {
            Some(retranslation) => Some(self.build_retranslation(retranslation, model)?),
            None => self.build_next_section(model)?,
        };
        let Some(mut section) = section else { return Ok(false) };
        section.conversation.set_glossary(self.settings.to, self.settings.glossary.clone());
        self.sections.extend((!section.messages.is_empty()).then_some(section));
        Ok(true)
    }

    fn build_retranslation(
        &self,
        (source_index, index, formality): (usize, usize, Formality),
        model: &Model,
    ) -> Result<Section, TranslateError> {
        let (source, mut conversation) = (&self.sources[source_index], Conversation::new());
        for previous in index.saturating_sub(RETRANSLATION_CONTEXT_UNITS)..index {
            store_context(&mut conversation, &source.build_message(previous, model), model)?;
        }
        let message = Message { formality: Some(formality), ..source.build_message(index, model) };
        Ok(Section { source_index, messages: [(index, message)].into(), conversation })
    }

    fn build_next_section(&mut self, model: &Model) -> Result<Option<Section>, TranslateError> {
        let next = &mut self.next_section;
        let get_unit_count = |index: usize| Some(self.sources.get(index)?.document.unit_count());
        while get_unit_count(next.source_index) == Some(next.unit_index) {
            *next = SectionStart { source_index: next.source_index + 1, ..SectionStart::default() };
        }
        let Some(source) = self.sources.get(next.source_index) else { return Ok(None) };
        let continues_chat =
            |index: usize| source.document.units.get(index).is_some_and(|unit| !unit.starts_chat);
        let (start, max_end) = (next.unit_index, next.unit_index + UNITS_PER_SECTION);
        let end = (start + 1..max_end).find(|&index| !continues_chat(index)).unwrap_or(max_end);
        let indices = (start..end).filter(|index| !source.duplicates.contains_key(index));
        let messages = indices.map(|index| (index, source.build_message(index, model)));
        let messages = VecDeque::from_iter(messages);
        let conversation = std::mem::take(&mut next.conversation);
        if continues_chat(end) {
            next.conversation = conversation.clone();
            for (_, message) in &messages {
                store_context(&mut next.conversation, message, model)?;
            }
        }
        next.unit_index = end;
        Ok(Some(Section { source_index: next.source_index, messages, conversation }))
    }
}

/// Adds `message` to `conversation` without a translation, if `model` supports its language.
fn store_context(
    conversation: &mut Conversation,
    message: &Message,
    model: &Model,
) -> Result<(), TranslateError> {
    if let Some(from) = message.from.filter(|&from| model.resolve_language(from).is_ok()) {
        conversation.restore(message, from, "", &[])?;
    }
    Ok(())
}

impl SourceDocument {
    /// Builds the message for unit `index`.
    fn build_message(&self, index: usize, model: &Model) -> Message {
        let unit = &self.document.units[index];
        let text = unit.text.as_str();
        let is_name = |word: &Range<usize>| {
            // A sentence-initial word, as in "Will you come?", is not treated as a name.
            let prefix = text[..word.start].trim_end();
            let starts_sentence = prefix.is_empty() || prefix.ends_with(is_sentence_terminator);
            self.speaker_names.contains(&text[word.clone()])
                && !(starts_sentence && text[word.end..].starts_with(' '))
        };
        let names = find_word_ranges(text).filter(is_name);
        let from = self.languages.detect_unit_language(unit, model);
        Message {
            from: Some(model.resolve_language(from).unwrap_or(from)),
            reply_to: unit.reply_to.map(|parent| parent.to_string().into()),
            keep_ranges: unit.find_placeholders().chain(names).collect(),
            entities: unit.list_entities(),
            ..Message::new(index.to_string(), &*unit.speaker, text)
        }
    }
}

fn extract_first_name(speaker: &str) -> Option<String> {
    let name = &speaker[find_word_ranges(speaker).next()?];
    (name.starts_with(char::is_uppercase) && name.chars().count() > 2).then(|| name.to_owned())
}
