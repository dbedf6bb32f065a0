//! Glossaries: caller-defined translations of terms.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use super::casing::is_all_caps;
use super::lexicon::Lexicon;
use super::normalization::characters::normalize_characters;
use super::spans::{Span, SpanKind, find_overlapping_spans};
use super::words::{is_line_break, is_on_word_boundaries, is_word_character};
use crate::language::Language;

/// Source terms with their translations. The longest term matches, on whole words with an optional
/// plural or case suffix. Matching ignores Unicode normalization, kinds of space and letter case,
/// except that a term in capitals, such as "US", matches only capitals.
///
/// ```
/// let glossary = sidetalk::Glossary::from_iter([("ticket", "Billett")]);
/// assert_eq!(glossary.len(), 1);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "BTreeMap<String, String>")]
pub struct Glossary(BTreeMap<String, String>);

impl Glossary {
    /// Sets a term's translation. A blank term or translation is ignored.
    pub fn insert(&mut self, term: &str, translation: &str) {
        if !term.trim().is_empty() && !translation.trim().is_empty() {
            let is_acronym =
                term.matches(char::is_uppercase).count() > 1 && !term.contains(char::is_lowercase);
            let mut key = String::new();
            append_folded(&mut key, &String::from_iter(normalize_characters(term)), is_acronym);
            self.0.insert(key.trim().to_owned(), translation.trim().to_owned());
        }
    }

    /// The number of terms.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there is no term.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the end offset and the translation of the longest term at byte offset `start`.
    fn find_longest_match(
        &self,
        text: &str,
        start: usize,
        keeps_case: bool,
        lexicon: Option<&Lexicon>,
    ) -> Option<(usize, &str)> {
        let mut key = String::new();
        let mut longest_match = None;
        for (offset, grapheme) in text[start..].grapheme_indices(true) {
            append_folded(&mut key, grapheme, keeps_case);
            let entry = self.0.range::<String, _>(&key..).next();
            let Some((term, translation)) = entry.filter(|(term, _)| term.starts_with(&key)) else {
                break;
            };
            let end = start + offset + grapheme.len();
            if *term != key {
                continue;
            }
            let suffix =
                text[end..].split(|next| !is_word_character(next)).next().unwrap_or_default();
            // A short term plus a suffix is probably a different word, as "car" in "cares".
            if is_on_word_boundaries(text, &(start..end)) {
                longest_match = Some((end, translation.as_str()));
            } else if (key.len() > 3
                || suffix.eq_ignore_ascii_case("s") && key.len() == 3
                || suffix == "s" && is_all_caps(&key))
                && lexicon
                    .is_some_and(|lexicon| lexicon.noun_endings.contains(&suffix.to_lowercase()))
            {
                longest_match = Some((end + suffix.len(), translation.as_str()));
            }
        }
        longest_match
    }
}

/// Appends `text` to `key` in compatibility decomposition, with each run of spaces as one space,
/// and in lowercase unless `keeps_case`.
fn append_folded(key: &mut String, text: &str, keeps_case: bool) {
    for character in text.nfkd() {
        match character {
            _ if character.is_whitespace() && !is_line_break(character) => {
                key.extend((!key.ends_with(' ')).then_some(' '));
            }
            '\u{2010}'..='\u{2015}' => key.push('-'),
            _ if keeps_case => key.push(character),
            'ς' => key.push('σ'),
            _ => key.extend(character.to_lowercase()),
        }
    }
}

impl<Term: AsRef<str>, Translation: AsRef<str>> FromIterator<(Term, Translation)> for Glossary {
    fn from_iter<Pairs: IntoIterator<Item = (Term, Translation)>>(pairs: Pairs) -> Self {
        let mut glossary = Self::default();
        for (term, translation) in pairs {
            glossary.insert(term.as_ref(), translation.as_ref());
        }
        glossary
    }
}

impl From<BTreeMap<String, String>> for Glossary {
    fn from(pairs: BTreeMap<String, String>) -> Self {
        pairs.into_iter().collect()
    }
}

/// Finds the glossary terms in `text` that overlap no `protected` span. For matches of equal
/// length, the last of `glossaries` takes precedence.
pub fn find_terms(
    text: &str,
    language: Language,
    glossaries: &[&Glossary],
    protected: &[Span],
) -> Vec<Span> {
    let mut terms: Vec<Span> = Vec::new();
    if glossaries.iter().all(|glossary| glossary.is_empty()) {
        return terms;
    }
    let lexicon = Lexicon::for_language(language);
    for (start, first) in text.char_indices() {
        if first.is_whitespace()
            || terms.last().is_some_and(|last| start < last.range.end)
            || !is_on_word_boundaries(text, &(start..start))
        {
            continue;
        }
        let matches = glossaries.iter().flat_map(|glossary| {
            [false, true]
                .map(|keeps_case| glossary.find_longest_match(text, start, keeps_case, lexicon))
        });
        if let Some((end, translation)) = matches.flatten().max_by_key(|&(end, _)| end)
            && find_overlapping_spans(protected, &(start..end)).is_empty()
        {
            terms.push(Span { range: start..end, kind: SpanKind::Term(translation.to_owned()) });
        }
    }
    terms
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::spans;

    #[test]
    fn find_terms_selects_the_longest_whole_word_match() {
        let entries = [("Ticket", "a"), ("ticket office", "b"), ("票", "c"), ("car", "d")];
        let glossary = Glossary::from_iter(entries);
        let text = "TICKETS at the ticket office, no ticketing, #ticket, 买票, who cares for cars";
        let protected = spans::find_spans(text, Vec::new());
        let terms = find_terms(text, "en".parse().unwrap(), &[&glossary], &protected);
        let actual: Vec<&str> = terms.into_iter().map(|term| &text[term.range]).collect();
        assert_eq!(actual, ["TICKETS", "ticket office", "票", "cars"]);
    }

    #[test]
    fn terms_match_across_normalization_and_spaces_but_capitals_match_only_capitals() {
        let terms = ["US", "PC", "cafe\u{301}", "Việt", "help\u{A0}desk", "e-mail", "한국"];
        let glossary = Glossary::from_iter(terms.map(|term| (term, "a")));
        let korean = String::from_iter("한국".nfd());
        let expected =
            ["US", "PCs", "Café", "Viê\u{323}t", "help \u{202F}desk", "e\u{2011}mail", &korean];
        let text = format!("Us or us, cafe, help\ndesk: {}", expected.join(", "));
        let terms = find_terms(&text, "en".parse().unwrap(), &[&glossary], &[]);
        assert_eq!(Vec::from_iter(terms.into_iter().map(|term| &text[term.range])), expected);
    }
}
