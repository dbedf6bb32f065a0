//! Word-level helpers for edits that preserve the rest of a sentence.

use std::ops::Range;

use sidetalk::Register;
use sidetalk::internal::text::detect_register;
use sidetalk_eval::corpus::Turn;

/// A run of letters and digits, with its byte offset.
#[derive(Clone, Copy, Debug)]
pub struct Word<'a> {
    pub text: &'a str,
    pub start: usize,
}

impl Word<'_> {
    pub fn range(self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    pub fn is_capitalized(self) -> bool {
        self.text.starts_with(char::is_uppercase)
    }

    /// Whether `list`, which holds space-separated lowercase words, contains this word.
    pub fn is_in(self, list: &str) -> bool {
        let lowercase = self.text.to_lowercase();
        list.as_bytes().split(|&byte| byte == b' ').any(|entry| entry == lowercase.as_bytes())
    }
}

pub fn split_words(text: &str) -> Vec<Word<'_>> {
    let runs = text.split(|character: char| !character.is_alphanumeric());
    let get_start = |run: &str| run.as_ptr().addr() - text.as_ptr().addr();
    runs.filter(|run| !run.is_empty())
        .map(|run| Word { text: run, start: get_start(run) })
        .collect()
}

pub fn capitalize_first(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

pub fn lowercase_first(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_lowercase).chain(characters).collect()
}

pub fn detect_turn_register(turn: &Turn) -> Option<Register> {
    detect_register(&turn.target, turn.to).or_else(|| detect_register(&turn.source, turn.from))
}
