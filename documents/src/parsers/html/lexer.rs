//! HTML tokenization with source ranges.

use std::convert::Infallible;
use std::ops::Range;

use html5ever::LocalName;
use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Emitter, Reader, Span, Tokenizer};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TokenKind {
    #[default]
    StartTag,
    SelfClosingTag,
    EndTag,
    /// A comment, a doctype or a processing instruction.
    Comment,
    /// The text between two other tokens. The tokenizer omits it.
    Text,
}

#[derive(Default)]
pub struct Tag {
    pub kind: TokenKind,
    pub range: Range<usize>,
    pub name: LocalName,
    pub attributes: Vec<Attribute>,
}

pub struct Attribute {
    pub name: String,
    /// The source range of the value, without quotes.
    pub value: Range<usize>,
    pub quote: Option<char>,
}

impl Tag {
    /// Returns the first tag or comment in `range`.
    pub fn parse(source: &str, range: Range<usize>) -> Option<Self> {
        create_tokenizer(source, range).flatten().next()
    }

    pub fn find_attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }
}

pub fn create_tokenizer(
    source: &str,
    range: Range<usize>,
) -> Tokenizer<impl Reader<Error = Infallible>, impl Emitter<Token = Tag>> {
    let (source, mut tag, mut cursor) = (&source[..range.end], Tag::default(), range.start);
    let emitter = CallbackEmitter::new(move |event: CallbackEvent<'_>, span: Span<usize>| {
        let [start, end] = [span.start, span.end].map(|offset| {
            source.floor_char_boundary(range.start.saturating_add(offset)).max(cursor)
        });
        let create_tag = |kind, name| {
            let name = LocalName::from(String::from_utf8_lossy(name));
            Tag { kind, range: start..end.max(start), name, attributes: Vec::new() }
        };
        let completed = match event {
            CallbackEvent::OpenStartTag { name } => {
                tag = create_tag(TokenKind::StartTag, name);
                return None;
            }
            // An end tag's attributes are reported too, and added to the discarded `tag`.
            CallbackEvent::AttributeName { name } => {
                tag.attributes.extend(parse_attribute(source, start, name));
                return None;
            }
            CallbackEvent::CloseStartTag { self_closing } => {
                let kind = if self_closing { TokenKind::SelfClosingTag } else { tag.kind };
                Tag { kind, range: tag.range.start.min(end)..end, ..std::mem::take(&mut tag) }
            }
            CallbackEvent::EndTag { name } => create_tag(TokenKind::EndTag, name),
            CallbackEvent::Comment { .. }
            | CallbackEvent::Doctype { .. }
            | CallbackEvent::ProcessingInstruction { .. } => create_tag(TokenKind::Comment, b""),
            _ => return None,
        };
        cursor = completed.range.end;
        Some(completed)
    });
    Tokenizer::new_with_emitter(&source[range.start..], emitter)
}

/// Locates the value of the attribute `name` at `start`. The tokenizer reports no quotes, and no
/// range for an empty value.
fn parse_attribute(source: &str, start: usize, name: &[u8]) -> Option<Attribute> {
    let name = String::from_utf8_lossy(name).into_owned();
    let after_name = source.get(start + name.len()..)?;
    let value = after_name.trim_ascii_start().strip_prefix('=').map(str::trim_ascii_start);
    let Some(value) = value else {
        return Some(Attribute { name, value: start..start, quote: None });
    };
    let quote = value.chars().next().filter(|first| ['"', '\''].contains(first));
    let start = source.len() - value.len() + usize::from(quote.is_some());
    let length = match quote {
        Some(quote) => source[start..].find(quote)?,
        None => value.find(|next: char| next.is_ascii_whitespace() || next == '>')?,
    };
    Some(Attribute { name, value: start..start + length, quote })
}
