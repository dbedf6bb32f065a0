use sidetalk::internal::format::{ContextLayout, Precision};
use sidetalk::{Conversation, Language, Message, TranslationOptions, Translator};

use crate::{NEW_MODEL, NOUNS, Project};

pub fn parse_languages() -> [Language; 2] {
    ["en", "de"].map(|code| code.parse().unwrap())
}

#[test]
fn runtime_resolves_pronouns_from_context_in_each_layout() {
    let [english, german] = parse_languages();
    for context in
        ["layout = 'k-to-k'", "layout = 'k-to-1'", "layout = 'k-to-1'\nuntranslated = true"]
    {
        let project = Project::new();
        let tables = format!("{NEW_MODEL}\n[context]\n{context}");
        let stage = "steps = 200\ndropout = 0.0\noptimizer = 'muon'";
        let model = project.convert(&project.train("out", &tables, stage).unwrap(), Precision::F32);
        assert_ne!(model.info().context, ContextLayout::Sentence);
        assert_eq!(model.info().languages, [german, english]);

        let mut translator = Translator::new(&model).unwrap();
        for [_, noun, pronoun] in NOUNS {
            let (mut conversation, options) = (Conversation::new(), TranslationOptions::default());
            let turns = [
                ("ana", format!("Wo ist {noun}?"), german, english),
                ("ben", "It is here.".to_owned(), english, german),
            ];
            let [_, reply] = turns.map(|(speaker, text, from, to)| {
                let message = Message { from: Some(from), ..Message::new(speaker, speaker, text) };
                translator.translate(&mut conversation, &message, to, &options).unwrap()
            });
            assert_eq!(reply.text, format!("{pronoun} ist hier."), "{context}: {reply:?}");
        }
    }
}
