//! Resolves a message's languages and hints, and handles the messages that need no model.

use crate::conversation::{HistoryTurn, HistoryView};
use crate::search::DraftSource;
use crate::text::detection::{LanguagePrior, detect_sentence_language, is_written_in};
use crate::text::register::{SourcePronouns, detect_register, has_registers};
use crate::text::sentences::{is_clause_separator, split_sentences};
use crate::text::terms::suggest_target_terms;
use crate::text::words::{find_word_ranges, split_words};
use crate::translator::options::TranslationOptions;
use crate::translator::parameters::TranslationParameters;
use crate::translator::pipeline::decode::DecodingHints;
use crate::translator::pipeline::segment::{SegmentedMessage, SourceSentence, segment_turn};
use crate::translator::translation::{Status, TranslateError, Translation};
use crate::{Language, Message, Model, Register, Warning};

/// A shorter clause in another language is usually a name or a borrowed phrase.
const MIN_FOREIGN_CLAUSE_WORDS: usize = 4;
/// The number of recent turns whose translations can supply drafts, and their maximum size.
const MAX_DRAFT_TURNS: usize = 12;
const MAX_DRAFT_TURN_BYTES: usize = 1000;

pub enum PreparedMessage<'a> {
    Complete(Translation),
    /// The warnings are those that the source text alone causes.
    NeedsDecoding(TranslationParameters<'a>, SegmentedMessage<'a>, Vec<Warning>),
}

pub fn prepare_message<'a>(
    model: &'a Model,
    view: &HistoryView<'_>,
    message: &'a Message,
    target_locale: Language,
    options: &'a TranslationOptions,
) -> Result<PreparedMessage<'a>, TranslateError> {
    options.validate()?;
    message.validate()?;
    let to = model.resolve_language(target_locale)?;
    let from = view.resolve_source_language(to, Some(&model.info().languages));
    let mut from = from.map(|from| model.resolve_language(from)).transpose()?;
    let copy_source = |status, from, has_foreign_text: bool| {
        let warnings = Vec::from_iter(has_foreign_text.then_some(Warning::WrongLanguage));
        let translation = Translation::new(status, &message.text, from, to);
        Ok(PreparedMessage::Complete(Translation { warnings, ..translation }))
    };
    let mut foreign = None;
    if from.is_none_or(|from| from == to || is_written_in(&message.text, to, from)) {
        foreign = find_foreign_language(model, view, message, from, to);
        let supported = foreign.and_then(|foreign| model.resolve_language(foreign).ok());
        if from.is_some() && supported.is_none() {
            return copy_source(Status::Unchanged, Some(to), foreign.is_some());
        }
        from = supported;
    }

    let mut segmented = segment_turn(model.tokenizer(), view, message, [from.unwrap_or(to), to]);
    let has_sentences = !segmented.sentences.is_empty();
    match from {
        Some(from) if has_sentences => {
            let parameters = TranslationParameters::new(model, options, from, to);
            if let Some(translation) = find_stored_translation(parameters, view, message) {
                return Ok(PreparedMessage::Complete(translation));
            }
            let warning = assign_sentence_languages(parameters, &mut segmented.sentences);
            for sentence in &mut segmented.sentences {
                sentence.pronouns.target_locale = Some(target_locale);
            }
            Ok(PreparedMessage::NeedsDecoding(parameters, segmented, Vec::from_iter(warning)))
        }
        None if has_sentences || segmented.has_unknown_words => {
            copy_source(Status::NeedsLanguage, None, false)
        }
        _ => copy_source(Status::Unchanged, from, segmented.has_unknown_words || foreign.is_some()),
    }
}

fn build_sentence_prior(model: &Model, from: Option<Language>, to: Language) -> LanguagePrior<'_> {
    LanguagePrior {
        conversation: Vec::from_iter(from.into_iter().chain([to])),
        supported: Some(&model.info().languages),
        ..LanguagePrior::default()
    }
}

/// Returns the language of the longest part of `message` that is clearly not in `to`. The parts
/// are its sentences and their longer clauses. `from` is the language of the whole message.
fn find_foreign_language(
    model: &Model,
    view: &HistoryView<'_>,
    message: &Message,
    from: Option<Language>,
    to: Language,
) -> Option<Language> {
    let sentences = segment_turn(model.tokenizer(), view, message, [to, to]).sentences;
    let texts = sentences.iter().map(|sentence| sentence.plain_text.as_str());
    let clauses = texts.clone().filter(|text| text.contains(is_clause_separator));
    let clauses = clauses.flat_map(|text| text.split(is_clause_separator));
    let clauses = clauses.filter(|clause| split_words(clause).count() >= MIN_FOREIGN_CLAUSE_WORDS);
    let parts = texts.filter(|_| sentences.len() > 1).chain(clauses);
    let prior = build_sentence_prior(model, from, to);
    let languages = parts.map(|part| (part.len(), detect_sentence_language(part, to, &prior)));
    languages.filter(|&(_, language)| language != to).max().map(|(_, language)| language)
}

/// Marks the sentences of a mixed message that are in a third language that the model supports.
/// Returns a warning if any sentence is in one that the model lacks.
fn assign_sentence_languages(
    TranslationParameters { model, from, to, .. }: TranslationParameters<'_>,
    sentences: &mut [SourceSentence],
) -> Option<Warning> {
    let (has_several_sentences, mut warning) = (sentences.len() > 1, None);
    let prior = build_sentence_prior(model, Some(from), to);
    for sentence in sentences {
        let language = detect_sentence_language(&sentence.plain_text, from, &prior);
        match model.resolve_language(language) {
            Ok(language) if has_several_sentences && language != from && language != to => {
                sentence.language = language;
                sentence.pronouns = SourcePronouns::detect(&sentence.plain_text, language);
            }
            Ok(_) => {}
            Err(_) => warning = Some(Warning::WrongLanguage),
        }
    }
    warning
}

/// Returns the hints for each of the `sentences` of `message`.
pub fn collect_hints(
    parameters: TranslationParameters<'_>,
    view: &HistoryView<'_>,
    message: &Message,
    sentences: &[SourceSentence],
) -> Vec<DecodingHints> {
    let TranslationParameters { from, to, .. } = parameters;
    let required_register = resolve_register(parameters, view, message);
    let terms = view.list_terms(from.primary(), to.primary());
    // For an edit, the previous version's translation is the default draft.
    let stored = view.get_previous_version().and_then(|turn| turn.translations.get(&to.primary()));
    let draft = message.draft.as_ref().or(stored.map(|stored| &stored.text));
    let mut drafts = draft.into_iter().flat_map(|draft| split_sentences(draft, to));
    let turns = view.list_turns([from, to]);
    let create_hints = |sentence: &SourceSentence| DecodingHints {
        required_register,
        suggested_terms: suggest_target_terms(&sentence.plain_text, from, &terms),
        banned_verbs: Vec::new(),
        draft: drafts.next().map(|draft| parameters.encode_text(draft)).unwrap_or_default(),
        similar_translation: find_similar_translation(parameters, &turns, &sentence.plain_text),
    };
    sentences.iter().map(create_hints).collect()
}

/// Returns the translation of the turn that shares the most word pairs with `sentence`, if that is
/// at least a third of them.
fn find_similar_translation(
    parameters: TranslationParameters<'_>,
    turns: &[HistoryTurn<'_>],
    sentence: &str,
) -> Option<DraftSource> {
    let words = Vec::from_iter(find_word_ranges(sentence));
    let word_pairs = words.windows(2).map(|pair| &sentence[pair[0].start..pair[1].end]);
    let candidates =
        turns.iter().take(MAX_DRAFT_TURNS).filter_map(|HistoryTurn { turn, .. }| {
            let [source, target] = [parameters.from, parameters.to].map(|language| {
                turn.get_text_in(language.primary())
                    .filter(|text| text.len() <= MAX_DRAFT_TURN_BYTES)
            });
            let (source, target) = source.zip(target)?;
            Some((word_pairs.clone().filter(|pair| source.contains(pair)).count(), target))
        });
    let (_, target) =
        candidates.filter(|(count, _)| *count > 0 && 3 * count >= word_pairs.len()).max()?;
    Some(DraftSource { tokens: parameters.encode_text(target), min_match_length: 1 })
}

/// Returns the stored translation if `message` is a duplicate without overrides.
fn find_stored_translation(
    parameters: TranslationParameters<'_>,
    view: &HistoryView<'_>,
    message: &Message,
) -> Option<Translation> {
    let TranslationParameters { from, to, options, .. } = parameters;
    let has_overrides = message.formality.is_some()
        || !message.glossary.is_empty()
        || !message.keep.is_empty()
        || !message.keep_ranges.is_empty()
        || !message.entities.is_empty()
        || options.alignment
        || options.alternatives > 0;
    let turn = view.get_previous_version()?;
    let is_duplicate =
        turn.text == message.text && turn.language == Some(from.primary()) && !turn.has_entities;
    let stored = turn.translations.get(&to.primary())?;
    let requested_register = options.formality.to_register().filter(|_| has_registers(to));
    let matches_register = requested_register
        .is_none_or(|register| detect_register(&stored.text, to) == Some(register));
    let matches_target = matches_register && parameters.matches_target_variant(turn);
    (is_duplicate && !has_overrides && matches_target).then(|| Translation {
        warnings: stored.warnings.clone(),
        context: stored.context.clone(),
        confidence: stored.get_confidence(),
        ..Translation::new(Status::Translated, &stored.text, Some(from), to)
    })
}

/// Returns the requested register, or else that of the source text, or else the conversation's.
fn resolve_register(
    TranslationParameters { model, options, from, to, .. }: TranslationParameters<'_>,
    view: &HistoryView<'_>,
    message: &Message,
) -> Option<Register> {
    if !has_registers(to) {
        return None;
    }
    let requested = message.formality.unwrap_or(options.formality).to_register();
    if !model.info().is_register_steering_on(from, to) {
        return requested;
    }
    // The stated code has the region, which the model's code lacks.
    let source_language = message.from.filter(|code| code.primary() == from).unwrap_or(from);
    requested
        .or_else(|| detect_register(&message.text, source_language))
        .or_else(|| view.infer_register(to.primary()))
}
