//! A position in the tokens of a text, from which the parsers read adjacent tokens.

use std::ops::Range;

use super::locale::{Locale, TermKind};
use super::numerals::Role;
use super::tokens::Token;

#[derive(Clone, Copy)]
pub struct TokenCursor<'a> {
    pub text: &'a str,
    pub tokens: &'a [Token],
    pub locale: &'static Locale,
    pub role: Role,
    /// The index of the current value's first token.
    pub start_index: usize,
    /// The index of the next token.
    pub index: usize,
}

impl<'a> TokenCursor<'a> {
    /// Runs `parse`, and consumes no token if it fails.
    pub fn try_parse<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut cursor = *self;
        let result = parse(&mut cursor)?;
        *self = cursor;
        Some(result)
    }

    /// Returns the text between the token at `index` and the previous one.
    pub fn get_gap(&self, index: usize) -> Option<&'a str> {
        let previous = self.tokens.get(index.checked_sub(1)?)?;
        Some(&self.text[previous.range.end..self.tokens.get(index)?.range.start])
    }

    /// Returns the token `distance` after the next one, if only spacing precedes it.
    pub fn peek_token(&self, distance: usize) -> Option<&'a Token> {
        let index = self.index + distance;
        let is_spacing = |gap: &str| {
            gap.trim().is_empty() || gap == "-" || self.locale.clitics.contains(&gap.trim())
        };
        let is_adjacent = index == self.start_index || self.get_gap(index).is_some_and(is_spacing);
        self.tokens.get(index).filter(|_| is_adjacent)
    }

    pub fn accept_token(&mut self, predicate: impl FnOnce(&Token) -> bool) -> Option<&'a Token> {
        let token = self.peek_token(0).filter(|token| predicate(token))?;
        self.index += 1;
        Some(token)
    }

    /// Consumes the next token if it is an exact form of a term of `kind`.
    pub fn accept_term(&mut self, kind: TermKind) -> Option<&'a Token> {
        self.accept_token(|token| token.has_kind(kind) && !token.is_inexact)
    }

    pub fn accept_amount(&mut self, kind: TermKind) -> Option<f64> {
        self.accept_term(kind)?.get_amount(kind)
    }

    /// Returns the bytes from the token at `index` to the last consumed token.
    pub fn get_range_from(&self, index: usize) -> Range<usize> {
        self.tokens[index].range.start..self.tokens[self.index - 1].range.end
    }
}
