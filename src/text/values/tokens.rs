//! Finds the numerals and the locale's terms in a text.

use std::ops::Range;

use super::locale::{Entry, Locale, Term, TermKind, fold_character};
use super::numerals::{Numeral, Role, is_digit, parse_numerals};
use super::units::Unit;
use crate::text::words::{is_combining_mark, is_unspaced};

/// The minimum length in bytes of a form that counts as the start of a longer word.
const MIN_INEXACT_BYTES: usize = 3;
/// The kinds of term that are joined into one word: "zweihundertundeins".
const COMPOUND_KINDS: [TermKind; 5] = [
    TermKind::Number,
    TermKind::Ordinal,
    TermKind::Scale,
    TermKind::SuffixOffset,
    TermKind::Conjunction,
];

#[derive(Clone, Debug, Default)]
pub struct Token {
    pub range: Range<usize>,
    pub numeral: Option<Numeral>,
    pub terms: &'static [Term],
    /// Whether the form is only the start of the word, which may be inflected or unrelated.
    pub is_inexact: bool,
}

impl Token {
    pub fn list_terms(&self, kind: TermKind) -> impl Iterator<Item = &'static Term> + use<> {
        self.terms.iter().filter(move |term| term.kind == kind)
    }

    pub fn list_units(&self, kind: TermKind) -> impl Iterator<Item = Unit> + use<> {
        self.list_terms(kind).filter_map(|term| term.unit)
    }

    pub fn get_amount(&self, kind: TermKind) -> Option<f64> {
        self.list_terms(kind).next().map(|term| term.amount)
    }

    pub fn has_kind(&self, kind: TermKind) -> bool {
        self.get_amount(kind).is_some()
    }

    pub fn get_word_amount(&self) -> Option<f64> {
        self.get_amount(TermKind::Number).or(self.get_amount(TermKind::Ordinal))
    }

    /// Returns the most probable amount of the digits or the number word.
    pub fn get_number(&self) -> Option<f64> {
        self.numeral
            .as_ref()
            .map_or(self.get_word_amount(), |numeral| numeral.amounts.first().copied())
    }

    /// Whether the word may mean none of its terms.
    pub fn is_doubtful(&self) -> bool {
        self.is_inexact || self.has_kind(TermKind::Ambiguous)
    }
}

fn is_letter(character: char) -> bool {
    character.is_alphabetic() && !is_unspaced(character) || is_combining_mark(character)
}

/// Whether a term may end at `character` although letters follow. Korean attaches its particles.
pub fn has_no_word_boundaries(character: char) -> bool {
    is_unspaced(character) || ('\u{AC00}'..='\u{D7AF}').contains(&character)
}

/// Returns the longest term at `start` that ends a word, or else the longest that starts one.
fn match_term(text: &str, start: usize, locale: &'static Locale) -> Option<Token> {
    let mut candidates: &[Entry] = &locale.entries;
    let (mut depth, mut best) = (0, None::<Token>);
    for (offset, character) in text[start..].char_indices() {
        let Some(folded) = fold_character(character) else { continue };
        let get_key = |entry: &Entry| entry.key.get(depth).copied();
        candidates =
            &candidates[candidates.partition_point(|entry| get_key(entry) < Some(folded))..];
        candidates =
            &candidates[..candidates.partition_point(|entry| get_key(entry) == Some(folded))];
        depth += 1;
        let Some(entry) = candidates.first() else { break };
        if entry.key.len() == depth {
            let rest = &text[start + offset + character.len_utf8()..];
            let rest = rest.trim_start_matches(|next| fold_character(next).is_none());
            let is_inside_word = match character {
                _ if is_digit(character) => rest.starts_with(is_digit),
                _ if has_no_word_boundaries(character) => rest.starts_with(is_combining_mark),
                _ => {
                    (is_letter(character) || character == '.')
                        && rest.starts_with(is_letter)
                        && !rest.starts_with(has_no_word_boundaries)
                }
            };
            let is_inexact = entry.is_stem || is_inside_word;
            let range = start..text.len() - rest.len();
            // "Half again" starts with "half a", but only a longer extension is an inflected word.
            let is_worse = |token: &Token| {
                token.is_inexact
                    || text[token.range.end..range.end].chars().count() > MIN_INEXACT_BYTES + 1
            };
            if !is_inexact || best.as_ref().is_none_or(is_worse) {
                best = Some(Token { range, numeral: None, terms: &entry.terms, is_inexact });
            }
        }
    }
    best
}

/// Returns the terms of the word at `start`: one, the parts of a compound, or none.
fn match_word(
    text: &str,
    start: usize,
    locale: &'static Locale,
    can_skip_clitic: bool,
) -> Vec<Token> {
    let is_compound_part = |token: &Token| {
        token.range.len() > 1 && COMPOUND_KINDS.iter().any(|&kind| token.has_kind(kind))
    };
    let mut tokens = Vec::from_iter(match_term(text, start, locale));
    while let Some(last) = tokens.last().filter(|last| last.is_inexact && is_compound_part(last))
        && text[last.range.end..].starts_with(is_letter)
        && let Some(next) = match_term(text, last.range.end, locale).filter(is_compound_part)
        && (!next.is_inexact || next.range.len() >= MIN_INEXACT_BYTES)
    {
        tokens.push(next);
    }
    let is_inexact = tokens.last().is_none_or(|last| last.is_inexact);
    if is_inexact && can_skip_clitic {
        for clitic in &locale.clitics {
            if text[start..].starts_with(clitic)
                && let rest = match_word(text, start + clitic.len(), locale, false)
                && rest.last().is_some_and(|last| {
                    !last.is_inexact || tokens.iter().all(|token| token.range.end < last.range.end)
                })
            {
                return rest;
            }
        }
    }
    tokens.iter_mut().for_each(|token| token.is_inexact = is_inexact);
    tokens.retain(|token| !is_inexact || token.range.len() >= MIN_INEXACT_BYTES);
    tokens
}

pub fn split_tokens(text: &str, locale: &'static Locale, role: Role) -> Vec<Token> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut offset = 0;
    while let Some(character) = text[offset..].chars().next() {
        let token_count = tokens.len();
        if is_digit(character)
            && match_term(text, offset, locale).is_none_or(|term| term.is_inexact)
        {
            let numerals = parse_numerals(text, offset, locale, role).into_iter();
            tokens.extend(numerals.map(|(range, numeral)| Token {
                range,
                numeral: Some(numeral),
                ..Token::default()
            }));
        } else if !character.is_whitespace() {
            tokens.extend(match_word(text, offset, locale, true));
        }
        let last = tokens[token_count..].last();
        offset = last.map_or(offset + character.len_utf8(), |token| token.range.end);
        if last.is_none_or(|token| token.is_inexact)
            && is_letter(character)
            && !is_unspaced(character)
        {
            offset = text.len() - text[offset..].trim_start_matches(is_letter).len();
        }
    }
    tokens
}
