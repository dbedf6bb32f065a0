//! Dialogue translation through the full `Translator` pipeline.

use sidetalk::{Conversation, Message, TranslateError, TranslationOptions, Translator};

use crate::corpus::Turn;

/// Lazily translates `turns` in one conversation. Its history holds the reference translations if
/// `uses_references`, and the model's translations otherwise.
pub fn translate_chat(
    translator: &mut Translator,
    options: &TranslationOptions,
    turns: &[Turn],
    uses_references: bool,
) -> impl Iterator<Item = Result<String, TranslateError>> {
    let mut conversation = Conversation::new();
    turns.iter().enumerate().map(move |(index, turn)| {
        let mut message = Message::new(index.to_string(), &*turn.speaker, &turn.source);
        message.from = Some(turn.from);
        let translation = translator.translate(&mut conversation, &message, turn.to, options)?;
        if uses_references {
            conversation.restore(&message, translation.to, &turn.target, &[])?;
        }
        Ok(translation.text)
    })
}
