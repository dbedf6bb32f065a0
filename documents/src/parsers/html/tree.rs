//! Passes tokens through html5ever's tree construction, which decides what contains each of them.

use std::ops::Range;
use std::rc::Rc;

use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{self, TagKind, TokenSink, TokenSinkResult};
use html5ever::tree_builder::{TreeBuilder, TreeBuilderOpts};
use html5ever::{Attribute, LocalName, QualName, ns};
use html5gum::State;

use super::attributes::AttributeList;
use super::elements::{Exclusion, is_inline, is_void};
use super::lexer::{Tag, TokenKind, create_tokenizer};
use super::sink::{ExcludedElement, Node, Scope, ScopeSink};
use crate::error::{DocumentError, MAX_DEPTH};

/// Unclosed formatting elements are recreated in each block. This many more elements than source
/// bytes are accepted, which keeps the time linear.
const MAX_RECREATED_ELEMENTS: usize = 100_000;

pub struct Token {
    pub kind: TokenKind,
    pub range: Range<usize>,
    pub name: LocalName,
    /// The excluded element that the token is part of.
    pub excluded_by: Option<ExcludedElement>,
    /// Whether it is the start tag or the end tag of that element.
    pub is_boundary: bool,
}

/// The parser state, which is retained between the HTML blocks of a Markdown document.
pub struct HtmlTree {
    builder: TreeBuilder<Rc<Node>, ScopeSink>,
    /// The scope of the current node.
    scope: Scope,
    /// The open element whose content is raw text, such as `<script>`.
    raw_element: Option<LocalName>,
}

impl Default for HtmlTree {
    fn default() -> Self {
        // `iframe_srcdoc` selects the standards mode without a doctype.
        let options =
            TreeBuilderOpts { scripting_enabled: false, iframe_srcdoc: true, ..<_>::default() };
        let builder = TreeBuilder::new(ScopeSink::default(), options);
        Self { builder, scope: Scope::default(), raw_element: None }
    }
}

impl HtmlTree {
    /// The exclusion that applies at the end of the input so far.
    pub fn get_exclusion(&self) -> Option<Exclusion> {
        Some(self.scope.excluded_by.as_ref()?.exclusion)
    }

    /// Returns the tokens in `range` of `source`, and adds their attributes to `attributes`.
    pub fn read_tokens(
        &mut self,
        source: &str,
        range: Range<usize>,
        attributes: &mut AttributeList,
    ) -> Result<Vec<Token>, DocumentError> {
        let (mut tokens, mut cursor) = (Vec::new(), range.start);
        let mut tokenizer = create_tokenizer(source, range.clone());
        while let Some(Ok(tag)) = tokenizer.next() {
            tokens.extend(self.read_text(source, cursor..tag.range.start));
            cursor = tag.range.end;
            let (token, state) = self.read_tag(source, &tag);
            state.into_iter().for_each(|state| tokenizer.set_state(state));
            let is_allowed =
                |it: &ExcludedElement| token.is_boundary && it.exclusion != Exclusion::Marked;
            attributes.add_tag(source, &tag, token.excluded_by.as_ref().is_none_or(is_allowed));
            tokens.push(token);
            let element_count = self.builder.sink.element_count.get();
            if self.scope.depth > MAX_DEPTH || element_count > cursor + MAX_RECREATED_ELEMENTS {
                return Err(DocumentError::TooDeep(MAX_DEPTH));
            }
        }
        // The input may end inside a tag, which is not text.
        let rest = &source[cursor..range.end];
        let is_tag = |&(offset, _): &(usize, &str)| {
            rest[offset + 1..].starts_with(|next: char| next.is_ascii_alphabetic() || next == '/')
        };
        let length = rest.match_indices('<').find(is_tag).map_or(rest.len(), |(offset, _)| offset);
        tokens.extend(self.read_text(source, cursor..cursor + length));
        if let Some(name) = self.raw_element.clone() {
            self.close_element(name);
        }
        Ok(tokens)
    }

    fn read_text(&mut self, source: &str, range: Range<usize>) -> Option<Token> {
        // Only the presence of text affects the tree, not its content.
        if self.raw_element.is_none() && !source[range.clone()].trim_ascii().is_empty() {
            self.send_token(tokenizer::CharacterTokens("x".into()));
            self.update_scope();
        }
        let (kind, name) = (TokenKind::Text, LocalName::default());
        (!range.is_empty()).then(|| {
            let excluded_by = self.scope.excluded_by.clone();
            Token { kind, range, name, excluded_by, is_boundary: false }
        })
    }

    /// Also returns the tokenizer state that the tag switches to.
    fn read_tag(&mut self, source: &str, tag: &Tag) -> (Token, Option<State>) {
        let (mut excluded_by, mut is_boundary, mut state) =
            (self.scope.excluded_by.clone(), false, None);
        match tag.kind {
            TokenKind::StartTag | TokenKind::SelfClosingTag => {
                let previous_count = self.builder.sink.element_count.get();
                // The current scope remains if the tag is ignored.
                self.builder.sink.element_scope.replace(self.scope.clone());
                state = self.open_element(source, tag);
                excluded_by = self.builder.sink.element_scope.take().excluded_by;
                is_boundary = excluded_by
                    .as_ref()
                    .is_some_and(|it| it.id > previous_count && it.name == tag.name);
            }
            TokenKind::EndTag => {
                self.close_element(tag.name.clone());
                if excluded_by != self.scope.excluded_by {
                    // An ancestor's end tag also closes the element, but is not part of it.
                    is_boundary = excluded_by.take_if(|it| it.name != tag.name).is_none();
                }
            }
            TokenKind::Comment | TokenKind::Text => {}
        }
        let (kind, range, name) = (tag.kind, tag.range.clone(), tag.name.clone());
        (Token { kind, range, name, excluded_by, is_boundary }, state)
    }

    fn open_element(&mut self, source: &str, tag: &Tag) -> Option<State> {
        let attributes = Vec::from_iter(["translate", "class"].into_iter().filter_map(|name| {
            let value = source[tag.find_attribute(name)?.value.clone()].into();
            Some(Attribute { name: QualName::new(None, ns!(), name.into()), value })
        }));
        // Old pages leave thousands of `<font>` elements open, which affect nothing.
        if self.scope.depth > MAX_DEPTH / 2 && is_inline(&tag.name) && attributes.is_empty() {
            return None;
        }
        let state = self.send_tag(TagKind::StartTag, tag.name.clone(), attributes);
        let is_raw = state.is_some_and(|state| state != State::PlainText);
        self.raw_element = is_raw.then(|| tag.name.clone());
        // XHTML allows a self-closing tag for any element.
        if tag.kind == TokenKind::SelfClosingTag && !is_void(&tag.name) {
            self.close_element(tag.name.clone());
            return None;
        } else if is_raw {
            self.scope = self.builder.sink.element_scope.borrow().clone();
        } else {
            self.update_scope();
        }
        state
    }

    fn close_element(&mut self, name: LocalName) {
        self.send_tag(TagKind::EndTag, name, Vec::new());
        self.raw_element = None;
        self.update_scope();
    }

    /// Finds the current node by inserting a comment, which is valid anywhere except in raw text.
    fn update_scope(&mut self) {
        self.send_token(tokenizer::CommentToken(<_>::default()));
        self.scope = self.builder.sink.comment_scope.take();
    }

    fn send_tag(&self, kind: TagKind, name: LocalName, attrs: Vec<Attribute>) -> Option<State> {
        let tag = tokenizer::Tag {
            kind,
            name,
            attrs,
            self_closing: false,
            had_duplicate_attributes: false,
        };
        self.send_token(tokenizer::TagToken(tag))
    }

    fn send_token(&self, token: tokenizer::Token) -> Option<State> {
        match self.builder.process_token(token, 1) {
            TokenSinkResult::RawData(RawKind::Rcdata) => Some(State::RcData),
            TokenSinkResult::RawData(RawKind::Rawtext) => Some(State::RawText),
            TokenSinkResult::RawData(_) => Some(State::ScriptData),
            TokenSinkResult::Plaintext => Some(State::PlainText),
            _ => None,
        }
    }
}
