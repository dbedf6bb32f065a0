//! A read-only view of the turns that precede one message.

use std::collections::BTreeSet;

use super::message::{Message, MessageId};
use super::recent_values::{RecentValues, TurnPosition};
use super::speaker::{Speaker, Turn};
use super::state::ConversationState;
use crate::context::Policy;
use crate::sorting::CompactSort;
use crate::text::detection::{LanguagePrior, detect_language};
use crate::text::register::detect_register;
use crate::{Glossary, Language, Register};

pub(crate) struct HistoryView<'a> {
    state: &'a ConversationState,
    message: &'a Message,
    position: TurnPosition,
    policy: Policy,
}

pub(crate) struct HistoryTurn<'a> {
    pub id: &'a MessageId,
    pub turn: &'a Turn,
    pub is_same_speaker: bool,
}

impl<'a> HistoryView<'a> {
    pub(super) fn new(state: &'a ConversationState, message: &'a Message, policy: Policy) -> Self {
        Self { state, message, position: state.compute_position(message), policy }
    }

    pub fn get_glossary(&self, to: Language) -> Option<&Glossary> {
        self.state.glossaries.get(&to.primary())
    }

    /// Returns the ids of the conversation's speakers and of the message's author.
    pub fn list_participants(&self) -> Vec<&str> {
        let ids = self.state.iter_records().map(|(id, _)| id).chain([&self.message.speaker]);
        BTreeSet::from_iter(ids.map(|id| id.0.as_str())).into_iter().collect()
    }

    /// Returns the stored turn that has the message's id and speaker.
    pub fn get_previous_version(&self) -> Option<&Turn> {
        self.iter_own_records().find_map(|record| record.turns.get(&self.message.id))
    }

    /// Returns the message's stated language, or else the detected one. Ignores the policy.
    pub fn resolve_source_language(
        &self,
        target: Language,
        supported: Option<&[Language]>,
    ) -> Option<Language> {
        let previous = self.get_previous_version();
        let duplicate = previous.filter(|turn| turn.text == self.message.text);
        self.message.from.or(duplicate.and_then(|turn| turn.language)).or_else(|| {
            let prior =
                LanguagePrior { target: Some(target), supported, ..self.build_language_prior() };
            detect_language(&self.message.text, &prior)
        })
    }

    /// Returns all speakers' candidates for context: a reply's parent, then the others, newest
    /// first. Omits turns whose translation into one of `languages` has a warning.
    pub fn list_turns(&self, languages: [Language; 2]) -> Vec<HistoryTurn<'_>> {
        let mut turns = self.merge_entries(|speaker| &speaker.turns);
        turns.compact_sort_by_key(|((position, _), _)| {
            Some(&position.id) != self.message.reply_to.as_ref()
        });
        turns.retain(|((_, turn), _)| {
            let mut translations =
                languages.iter().filter_map(|language| turn.translations.get(&language.primary()));
            turn.language.is_some() && translations.all(|stored| stored.warnings.is_empty())
        });
        Vec::from_iter(turns.into_iter().map(|((position, turn), is_same_speaker)| HistoryTurn {
            id: &position.id,
            turn,
            is_same_speaker,
        }))
    }

    /// Returns the register for a translation into `to`.
    ///
    /// Speakers are ranked by whether they write in `to`, are the author of the reply's parent,
    /// and differ from the message's speaker, and then by recency. If no speaker has used a
    /// register, that of the speaker's latest translation applies, so that it stays consistent.
    pub fn infer_register(&self, to: Language) -> Option<Register> {
        if self.policy == Policy::None {
            return None;
        }
        let parent = self.message.reply_to.as_ref().and_then(|id| self.state.find_message(id));
        let cues = self.state.iter_records().filter_map(|(id, speaker)| {
            let (position, (language, register)) =
                speaker.registers.iter_before(&self.position).next()?;
            let is_other = *id != self.message.speaker;
            let is_addressee = is_other && parent.is_some_and(|(author, _)| author == id);
            Some(((*language == to, is_addressee, is_other), position, *register))
        });
        let best_cue = cues.max_by(|a, b| a.0.cmp(&b.0).then_with(|| a.1.total_cmp(b.1)));
        best_cue.map(|(.., register)| register).or_else(|| {
            let turns = self.merge_entries(|speaker| &speaker.turns).into_iter();
            let mut own_turns = turns.filter(|&(_, is_same_speaker)| is_same_speaker);
            own_turns.find_map(|((_, turn), _)| detect_register(turn.get_text_in(to)?, to))
        })
    }

    /// Returns the `[from, to]` terms of each turn that the policy includes, newest first.
    pub fn list_terms(&self, from: Language, to: Language) -> Vec<[&[String]; 2]> {
        self.merge_entries(|speaker| &speaker.terms)
            .into_iter()
            .filter(|&(_, is_same_speaker)| self.policy.includes_speaker(is_same_speaker))
            .filter_map(|((_, terms), _)| Some([&terms.get(&from)?.0[..], &terms.get(&to)?.0]))
            .collect()
    }

    /// Builds the detection prior from each speaker's latest turn and certain language.
    fn build_language_prior(&self) -> LanguagePrior<'_> {
        let mut prior = LanguagePrior { likely: &self.state.likely_languages, ..<_>::default() };
        for (id, record) in self.state.iter_records() {
            let is_other = *id != self.message.speaker;
            if let Some((_, turn)) = record.turns.iter_before(&self.position).next() {
                prior.conversation.extend(turn.language);
                let certain = record.languages.iter_before(&self.position).next();
                let languages =
                    turn.translations.keys().chain(certain.map(|(_, language)| language));
                prior.conversation.extend(languages.filter(|_| is_other));
            }
        }
        prior.conversation.compact_sort();
        prior.conversation.dedup();
        prior.speaker = self.find_speaker_language();
        prior
    }

    /// Returns the certain language of the message's previous version, or else of the speaker's
    /// preceding turn, or else, for a message older than all of those, of the following turn.
    fn find_speaker_language(&self) -> Option<Language> {
        let entries = self.iter_own_records().flat_map(|record| record.languages.iter());
        let mut entries = Vec::from_iter(entries);
        entries.compact_sort_by(|a, b| a.0.total_cmp(&b.0));
        let previous_version = entries.iter().find(|(position, _)| position.id == self.position.id);
        let preceding = entries.iter().rfind(|(other, _)| other.total_cmp(&self.position).is_lt());
        previous_version.or(preceding).or(entries.first()).map(|(_, language)| *language)
    }

    fn iter_own_records(&self) -> impl Iterator<Item = &Speaker> {
        let records = self.state.iter_records();
        records.filter(|(id, _)| **id == self.message.speaker).map(|(_, record)| record)
    }

    /// Merges one list of all speakers, newest first. The flag marks the message's own speaker.
    fn merge_entries<Value, const LIMIT: usize>(
        &self,
        get_list: impl Fn(&Speaker) -> &RecentValues<Value, LIMIT>,
    ) -> Vec<(&(TurnPosition, Value), bool)> {
        let mut entries = Vec::new();
        for (id, speaker) in self.state.iter_records() {
            let previous = get_list(speaker).iter_before(&self.position);
            entries.extend(previous.map(|entry| (entry, *id == self.message.speaker)));
        }
        entries.compact_sort_by(|((a, _), _), ((b, _), _)| b.total_cmp(a));
        entries.dedup_by_key(|&mut ((position, _), _)| &position.id);
        entries
    }
}
