//! The format-independent representation of a corpus.

use indexmap::IndexMap;
use sidetalk::Language;

/// A conversation, a document, or a single independent sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dialogue {
    /// The turns in order. Never empty.
    pub turns: Vec<Turn>,
}

/// A message and its reference translation. Neither is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turn {
    /// The speaker's name, or empty if the format has no speakers.
    pub speaker: String,
    /// The language of `source`.
    pub from: Language,
    /// The language of `target`.
    pub to: Language,
    /// The original text.
    pub source: String,
    /// The reference translation.
    pub target: String,
}

impl Turn {
    /// Swaps the source and the target.
    pub fn into_reversed(self) -> Self {
        let Self { speaker, from, to, source, target } = self;
        Self { speaker, from: to, to: from, source: target, target: source }
    }

    /// Returns the source or target text that is in `language`, if any.
    pub fn get_text_in(&self, language: Language) -> Option<&str> {
        let sides = [(self.from, &self.source), (self.to, &self.target)];
        sides.into_iter().find(|side| side.0 == language).map(|side| side.1.as_str())
    }

    pub(super) fn try_new(
        speaker: &str,
        [from, to]: [Language; 2],
        source: &str,
        target: &str,
    ) -> Result<Self, String> {
        let [speaker, source, target] =
            [speaker, source, target].map(|text| text.trim().to_owned());
        match (source.is_empty(), target.is_empty()) {
            (true, _) => Err("the source is empty".to_owned()),
            (_, true) => Err("the translation is empty".to_owned()),
            _ if from == to => Err(format!("the source and target languages are both {from}")),
            _ => Ok(Self { speaker, from, to, source, target }),
        }
    }
}

/// Groups `turns` by dialogue id, because a log may interleave dialogues.
pub(super) fn group_turns(turns: Vec<(String, Turn)>) -> Vec<Dialogue> {
    let mut dialogues: IndexMap<String, Vec<Turn>> = IndexMap::new();
    for (dialogue_id, turn) in turns {
        dialogues.entry(dialogue_id).or_default().push(turn);
    }
    dialogues.into_values().map(|turns| Dialogue { turns }).collect()
}

pub(crate) fn parse_languages(codes: [&str; 2]) -> [Language; 2] {
    codes.map(|code| code.parse().expect("built-in language codes are valid"))
}
