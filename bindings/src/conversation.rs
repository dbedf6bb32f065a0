//! A conversation that any thread may modify while its messages are being translated.
//!
//! A job modifies a copy, which replaces the original on completion. Every other modification
//! therefore restarts the running job, which also keeps deleted text out of its context.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use sidetalk::{Conversation, Register, Warning};

use crate::error::{Result, SidetalkError, catch_panic};
use crate::executor::{Executor, NativeCall};
use crate::message::{Message, Options, build_glossary, parse_languages, parse_targets};
use crate::queue::{Job, RemovedJobs};
use crate::request::{MessageRequest, RequestMode, SharedConversation};
use crate::sync::lock_mutex;
use crate::translation::{BatchListener, Targets, TranslationJob, UpdateListener};

/// Implements the packages' `Conversation`, which documents each method. Not for use by apps.
#[derive(uniffi::Object)]
pub struct NativeConversation {
    executor: Arc<Executor>,
    state: SharedConversation,
}

#[uniffi::export]
impl NativeConversation {
    /// Queues the translation of `message`, and supersedes the calls for its previous text.
    pub fn submit_request(
        &self,
        mode: RequestMode,
        message: Message,
        to: String,
        options: Options,
        listener: Box<dyn UpdateListener>,
    ) -> Result<Arc<NativeCall>> {
        self.submit_job(mode, message, Targets::Single(to.parse()?, listener), options)
    }

    /// Like `submit_request` in the mode `Translate`, into each of `targets`.
    pub fn submit_to_languages(
        &self,
        message: Message,
        targets: Vec<String>,
        options: Options,
        listener: Box<dyn BatchListener>,
    ) -> Result<Arc<NativeCall>> {
        let targets = Targets::Multiple(parse_targets(&targets)?, listener);
        self.submit_job(RequestMode::Translate, message, targets, options)
    }

    /// Stores `message` with an existing `translation`, and returns the message's language.
    pub fn restore_message(
        &self,
        message: Message,
        to: String,
        translation: String,
        warnings: Vec<Warning>,
    ) -> Result<Option<String>> {
        let (message, to) = (message.try_into()?, to.parse()?);
        let language = self.update_state(
            |request| request.is_other_version_of(&message),
            |conversation| Ok(conversation.restore(&message, to, &translation, &warnings)?),
        )?;
        Ok(language.map(String::from))
    }

    /// Removes a message and all state derived from it. Returns the number of removed turns.
    pub fn delete_message(&self, message_id: String) -> Result<i32> {
        let id = message_id.into();
        self.erase_text(|request| request.message.id == id, |conversation| conversation.delete(&id))
    }

    /// Removes the messages of `speaker` and all state derived from them. Returns their number.
    pub fn remove_speaker(&self, speaker: String) -> Result<i32> {
        let speaker = speaker.into();
        self.erase_text(
            |request| request.message.speaker == speaker,
            |conversation| conversation.forget(&speaker),
        )
    }

    /// Sets the glossary for later translations into the language `to`.
    pub fn set_glossary(&self, to: String, terms: HashMap<String, String>) -> Result<()> {
        let (to, glossary) = (to.parse()?, build_glossary(terms));
        self.update_state(
            |_| false,
            |conversation| {
                conversation.set_glossary(to, glossary);
                Ok(())
            },
        )
    }

    /// Sets the languages that detection prefers.
    pub fn set_languages(&self, languages: Vec<String>) -> Result<()> {
        let languages = parse_languages(&languages)?;
        self.update_state(
            |_| false,
            |conversation| {
                conversation.set_languages(languages);
                Ok(())
            },
        )
    }

    /// Returns the language that `speaker` used most recently.
    pub fn get_speaker_language(&self, speaker: String) -> Result<Option<String>> {
        Ok(self.read_state()?.get_speaker_language(&speaker.into()).map(String::from))
    }

    /// Returns the register that `speaker` used most recently.
    pub fn get_speaker_register(&self, speaker: String) -> Result<Option<Register>> {
        Ok(self.read_state()?.get_speaker_register(&speaker.into()))
    }

    /// Serializes the conversation, including message text.
    pub fn create_snapshot(&self) -> Result<String> {
        Ok(self.read_state()?.snapshot())
    }

    /// Fails pending and future calls with `Closed`, and frees the conversation state.
    pub fn shut_down(&self) {
        lock_mutex(&self.state).take();
        self.remove_jobs(|_| true).report_error(SidetalkError::Closed);
    }
}

impl NativeConversation {
    pub(crate) fn new(executor: &Arc<Executor>, conversation: Conversation) -> Self {
        let state = Arc::new(Mutex::new(Some(Arc::new(conversation))));
        Self { executor: executor.clone(), state }
    }

    fn submit_job(
        &self,
        mode: RequestMode,
        message: Message,
        targets: Targets,
        options: Options,
    ) -> Result<Arc<NativeCall>> {
        let (conversation, message) = (self.state.clone(), message.try_into()?);
        let request = MessageRequest { conversation, message, mode };
        let job = Arc::new(TranslationJob::new(request, targets, options.try_into()?)?);
        let state = lock_mutex(&self.state);
        state.as_ref().ok_or(SidetalkError::Closed)?;
        let superseded_jobs = self.remove_jobs(|previous| job.request.supersedes(previous));
        let call = self.executor.submit_job(job);
        drop(state);
        superseded_jobs.report_error(SidetalkError::Superseded);
        call
    }

    fn read_state(&self) -> Result<Arc<Conversation>> {
        self.executor.queue.check_open()?;
        lock_mutex(&self.state).clone().ok_or(SidetalkError::Closed)
    }

    fn update_state<T>(
        &self,
        is_superseded: impl Fn(&MessageRequest) -> bool,
        update: impl FnOnce(&mut Conversation) -> Result<T>,
    ) -> Result<T> {
        self.executor.queue.check_open()?;
        let mut state = lock_mutex(&self.state);
        let conversation = state.as_mut().ok_or(SidetalkError::Closed)?;
        let result = catch_panic(|| update(Arc::make_mut(conversation)))?;
        let superseded_jobs = self.remove_jobs(is_superseded);
        self.executor.queue.restart_job_if(|job| self.find_request(job).is_some());
        drop(state);
        superseded_jobs.report_error(SidetalkError::Superseded);
        Ok(result)
    }

    /// Applies `erase`, then frees the working memory, which may still contain the erased text.
    fn erase_text(
        &self,
        is_superseded: impl Fn(&MessageRequest) -> bool,
        erase: impl FnOnce(&mut Conversation) -> usize,
    ) -> Result<i32> {
        let removed_count =
            self.update_state(is_superseded, |conversation| Ok(erase(conversation)))?;
        self.executor.queue.release_memory();
        Ok(removed_count as i32)
    }

    fn remove_jobs(&self, predicate: impl Fn(&MessageRequest) -> bool) -> RemovedJobs {
        self.executor.queue.remove_jobs(|job| self.find_request(job).is_some_and(&predicate))
    }

    /// Returns the request of `job` if it belongs to this conversation.
    fn find_request<'a>(&self, job: &'a dyn Job) -> Option<&'a MessageRequest> {
        job.get_request().filter(|request| Arc::ptr_eq(&request.conversation, &self.state))
    }
}
