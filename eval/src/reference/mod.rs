//! Runs the chat pipeline on a decoder that outputs each sentence's human translation.
//!
//! The references stand in for a perfect model, so every change or warning is the pipeline's error.

mod corpora;
mod script;

use std::cell::RefCell;
use std::rc::Rc;

pub use corpora::{ReferenceCorpus, load_reference_model, read_reference_corpora};
use sidetalk::internal::text::{detect_register, is_sentence_terminator};
use sidetalk::{
    Conversation, Formality, Message, Model, Register, TranslateError, TranslationOptions,
    Translator, Warning,
};

use self::script::ReferenceScript;
use crate::corpus::{Dialogue, Turn};
use crate::scripted::{CallLog, ScriptedDecoder, create_scripted_translator, encode_known};

/// The pipeline's output for one turn.
pub struct ReferenceResult<'a> {
    /// The turn, whose target is the reference.
    pub turn: &'a Turn,
    /// The translation.
    pub text: String,
    /// The translation's warnings.
    pub warnings: Vec<Warning>,
    /// Whether `text` differs from the reference after the tokenizer's normalization.
    pub is_changed: bool,
    /// Whether it differs in more than punctuation and spaces.
    pub has_changed_words: bool,
    /// Whether the digits of `text` differ from the reference's.
    pub has_changed_digits: bool,
}

/// A translator that uses a model's tokenizer and metadata, but not its weights.
pub struct ReferenceTranslator {
    translator: Translator<ScriptedDecoder>,
    script: Rc<RefCell<ReferenceScript>>,
    calls: CallLog,
}

impl ReferenceTranslator {
    /// Creates a translator for the languages of `model`.
    pub fn new(model: &Model) -> Self {
        let script = Rc::new(RefCell::new(ReferenceScript::default()));
        let shared_script = script.clone();
        let (translator, calls) = create_scripted_translator(model, move |call| {
            shared_script.borrow_mut().get_response(&call.source)
        });
        Self { translator, script, calls }
    }

    /// Translates each of `dialogues` as a conversation. A turn has no result if the pipeline
    /// splits it into parts for which the reference has no corresponding sentences.
    pub fn translate_dialogues<'a>(
        &mut self,
        dialogues: &'a [Dialogue],
    ) -> Result<Vec<ReferenceResult<'a>>, TranslateError> {
        let mut results = Vec::new();
        for dialogue in dialogues {
            let mut conversation = Conversation::new();
            for (index, turn) in dialogue.turns.iter().enumerate() {
                results.extend(self.translate_turn(&mut conversation, index, turn)?);
            }
        }
        Ok(results)
    }

    fn translate_turn<'a>(
        &mut self,
        conversation: &mut Conversation,
        index: usize,
        turn: &'a Turn,
    ) -> Result<Option<ReferenceResult<'a>>, TranslateError> {
        let model = self.translator.model().clone();
        let normalize = |text: &str| {
            let text = model.tokenizer().decode(&encode_known(model.tokenizer(), text));
            Vec::from_iter(text.split_whitespace()).join(" ")
        };
        self.script.replace(ReferenceScript::new(turn, normalize));
        self.calls.lock().unwrap().clear();
        let message = Message::new(index.to_string(), &*turn.speaker, &turn.source);
        // The decoder cannot be steered, so the message requests the reference's own register.
        let formality = detect_register(&turn.target, turn.to).map(|register| match register {
            Register::Formal => Formality::Formal,
            Register::Informal => Formality::Informal,
        });
        let message = Message { from: Some(turn.from), formality, ..message };
        let options = TranslationOptions::default();
        let translation = self.translator.translate(conversation, &message, turn.to, &options)?;

        let [actual, expected] = [&translation.text, &turn.target].map(|text| {
            // The translation of a message without a final mark has no final period, by design.
            let mut text = unify_marks(&normalize(text));
            if !turn.source.ends_with(is_sentence_terminator) {
                text.truncate(text.trim_end_matches(['.', ' ']).len());
            }
            text
        });
        let differ_in = |class: fn(char) -> bool| actual.matches(class).ne(expected.matches(class));
        Ok(self.script.borrow().is_aligned().then(|| ReferenceResult {
            turn,
            text: translation.text,
            warnings: translation.warnings,
            is_changed: actual != expected,
            has_changed_words: differ_in(char::is_alphanumeric),
            has_changed_digits: differ_in(char::is_numeric),
        }))
    }
}

/// Replaces the marks that the pipeline writes for Arabic, Chinese and Japanese by their ASCII forms.
fn unify_marks(text: &str) -> String {
    text.replace('،', ",").replace('؛', ";").replace('؟', "?").replace('。', ".")
}
