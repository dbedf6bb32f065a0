//! The public [`Conversation`] type.

use std::collections::BTreeSet;
use std::fmt;

use super::history_view::HistoryView;
use super::message::{MAX_MESSAGE_BYTES, Message, MessageError, MessageId, SpeakerId, check_size};
use super::speaker::{StoredTranslation, Turn};
use super::state::ConversationState;
use crate::context::Policy;
use crate::model::ModelId;
use crate::search::EncoderOutput;
use crate::text::detection::is_conclusive;
use crate::{Glossary, Language, Register, TokenId, Warning};

/// The state of one chat. It is plain data, so any [`Translator`](crate::Translator) can use it.
///
/// Its size is bounded: for each of the last 64 speakers it stores the last 6 turns, the language,
/// the register and recent terms. It also stores the last 64 turns that arrived after a newer one,
/// as when the user scrolls back. With a multi-encoder model, the latest turns also cache their
/// encoder outputs, which are deleted with their turn and are not part of a snapshot.
///
/// The texts and terms that it stores are overwritten when they are deleted, evicted or dropped.
/// Temporary copies that a translation makes are freed without being overwritten.
#[derive(Clone, Default, PartialEq)]
pub struct Conversation(pub(super) ConversationState);

impl Conversation {
    /// Creates an empty conversation.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the glossary for all translations into `to`.
    pub fn set_glossary(&mut self, to: Language, glossary: Glossary) {
        self.0.glossaries.insert(to.primary(), glossary);
        self.0.glossaries.retain(|_, glossary| !glossary.is_empty());
    }

    /// Sets the languages that messages are likely to be in. Detection prefers them, but may still
    /// return another language.
    pub fn set_languages(&mut self, languages: Vec<Language>) {
        self.0.likely_languages = BTreeSet::from_iter(languages).into_iter().collect();
    }

    /// Adds `message` with a `translation` that the app has stored, without running a model.
    /// Returns the message's language.
    ///
    /// Messages that have `seq` and `from` set may be restored in any order.
    pub fn restore(
        &mut self,
        message: &Message,
        to: Language,
        translation: &str,
        warnings: &[Warning],
    ) -> Result<Option<Language>, MessageError> {
        message.validate()?;
        check_size("translation's length in bytes", translation.len(), MAX_MESSAGE_BYTES)?;
        let from = self.view_history(message, Policy::None).resolve_source_language(to, None);
        let (text, warnings) = (translation.to_owned(), warnings.to_vec());
        let translation =
            StoredTranslation { text, warnings, context: Vec::new(), confidence: None };
        self.record_message(message, from, to, translation);
        Ok(from.map(Language::primary))
    }

    /// Removes a message and all data derived from it. Returns the number of removed turns: 1 if
    /// any of its data was stored, and otherwise 0.
    pub fn delete(&mut self, id: &MessageId) -> usize {
        let removed_count = self.0.find_message(id).iter().count();
        self.0.remove_turns(&BTreeSet::from([id.clone()]));
        removed_count
    }

    /// Removes a speaker's messages and all data derived from them. Returns the number of turns of
    /// which any data was stored.
    pub fn forget(&mut self, speaker: &SpeakerId) -> usize {
        let positions = self.0.iter_positions().filter(|(author, _)| *author == speaker);
        let ids = BTreeSet::from_iter(positions.map(|(_, position)| position.id.clone()));
        self.0.remove_turns(&ids);
        ids.len()
    }

    /// Returns the speaker's latest language that was stated or detected conclusively.
    pub fn get_speaker_language(&self, speaker: &SpeakerId) -> Option<Language> {
        let &(_, language) = self.0.speakers.get(speaker)?.languages.iter().next_back()?;
        Some(language)
    }

    /// Returns the register that the speaker last used.
    pub fn get_speaker_register(&self, speaker: &SpeakerId) -> Option<Register> {
        let &(_, (_, register)) = self.0.speakers.get(speaker)?.registers.iter().next_back()?;
        Some(register)
    }

    /// Whether the conversation stores no turns, glossaries or likely languages.
    pub fn is_empty(&self) -> bool {
        self.0.iter_records().next().is_none()
            && self.0.glossaries.is_empty()
            && self.0.likely_languages.is_empty()
    }

    pub(crate) fn view_history<'a>(
        &'a self,
        message: &'a Message,
        policy: Policy,
    ) -> HistoryView<'a> {
        HistoryView::new(&self.0, message, policy)
    }

    pub(crate) fn record_message(
        &mut self,
        message: &Message,
        from: Option<Language>,
        to: Language,
        translation: StoredTranslation,
    ) {
        let is_language_certain = from.is_some_and(|from| {
            message.from.is_some() || is_conclusive(&message.text, from.primary())
        });
        let turn = Turn::new(message, from, to, translation);
        self.0.insert_turn(message, turn, is_language_certain);
    }

    /// Returns the encoder output for `tokens`, if the turn `id` has cached it for `model`.
    pub(crate) fn get_encoder_output(
        &self,
        id: &MessageId,
        model: ModelId,
        tokens: &[TokenId],
    ) -> Option<&EncoderOutput> {
        let turn = self.0.iter_records().find_map(|(_, record)| record.turns.get(id))?;
        turn.encoder_cache.get(model, tokens)
    }

    /// Caches the encoder output for `tokens` in the turn `id`, if that turn is stored.
    pub(crate) fn cache_encoder_output(
        &mut self,
        id: &MessageId,
        model: ModelId,
        tokens: &[TokenId],
        output: &EncoderOutput,
    ) {
        if let Some((_, turn)) = self.0.iter_turns_mut().find(|(position, _)| position.id == *id) {
            turn.encoder_cache.insert(model, tokens, output);
        }
        self.0.evict_encoder_outputs();
    }
}

/// Omits message text, which must not reach logs.
impl fmt::Debug for Conversation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Conversation")
            .field("speakers", &self.0.speakers.len())
            .finish_non_exhaustive()
    }
}
