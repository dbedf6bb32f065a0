//! Register accuracy by CoCoA-MT's method (Nadejde et al. 2022).
//!
//! Each sentence has a formal and an informal reference, in which `[F]…[/F]` marks the phrases
//! that differ.

const OPENING_MARKER: &str = "[F]";
const CLOSING_MARKER: &str = "[/F]";

/// Which reference's marked phrases occur in a translation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegisterMatch {
    /// Only phrases of the formal reference.
    Formal,
    /// Only phrases of the informal reference.
    Informal,
    /// Phrases of both references.
    Mixed,
    /// No marked phrase.
    Neutral,
}

/// Compares `translation` with both references. A phrase matches if all of its words occur.
pub fn match_register(translation: &str, formal: &str, informal: &str) -> RegisterMatch {
    let translation_words: Vec<&str> = split_words(translation).collect();
    let has_marked_phrase = |reference: &str| {
        let mut phrases = reference
            .split(OPENING_MARKER)
            .skip(1)
            .filter_map(|rest| rest.split_once(CLOSING_MARKER));
        phrases.any(|(phrase, _)| {
            split_words(phrase).next().is_some()
                && split_words(phrase).all(|word| translation_words.contains(&word))
        })
    };
    match (has_marked_phrase(formal), has_marked_phrase(informal)) {
        (true, false) => RegisterMatch::Formal,
        (false, true) => RegisterMatch::Informal,
        (true, true) => RegisterMatch::Mixed,
        (false, false) => RegisterMatch::Neutral,
    }
}

/// Returns `reference` without the `[F]` and `[/F]` markers.
pub fn remove_phrase_markers(reference: &str) -> String {
    reference.replace(OPENING_MARKER, "").replace(CLOSING_MARKER, "")
}

fn split_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty())
}
